"""Show users' items in messages."""

from collections.abc import Sequence
from typing import Any


def listed(items: Sequence[Any], most: int = 8) -> str:
    """List the first few items for a message."""
    shown = ", ".join(map(quoted, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def quoted(item: Any) -> str:
    """Show one item in a message, cut short if it is long."""
    return repr(f"{item[:60]}..." if isinstance(item, str) and len(item) > 63 else item)
