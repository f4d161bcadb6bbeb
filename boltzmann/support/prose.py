"""Counts and lists in sentences."""

from collections.abc import Sequence


def counted(n: int, noun: str) -> str:
    """Put a number before a noun, in the plural if need be."""
    return f"{n:,} {noun}{'s' * (n != 1)}"


def joined(words: Sequence[str], last: str = "and") -> str:
    """Separate words by commas, and the last two by a word."""
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
