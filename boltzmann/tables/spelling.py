"""What the text of one cell means, and how text is kept from becoming a formula."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np

#: A cell without its spelling: a number, a word in lower case, or None if it is missing.
Value = float | str | None
#: The values for on and for off. An off of None is a blank cell.
Pair = tuple[Value, Value]
#: The texts for on and for off. Off may be "".
Spelling = tuple[str, str]

#: The codings that need no option, with their usual spellings.
STANDARD: dict[Pair, Spelling] = {
    (1.0, 0.0): ("1", "0"),
    (1.0, -1.0): ("1", "-1"),
    ("y", "n"): ("y", "n"),
    ("true", "false"): ("true", "false"),
}

_STANDARD_VALUES = frozenset(value for pair in STANDARD for value in pair)
_MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})
_SYNONYMS: dict[str, Value] = {"yes": "y", "no": "n", "(1)": -1.0, "1-": -1.0}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


@lru_cache(maxsize=4096)
def value_of(text: str) -> Value:
    """Reduce a cell to its value, so that ``1``, ``1.0`` and ``1,0`` are equal."""
    text = unicodedata.normalize("NFKC", text).strip().casefold().replace("−", "-")
    if text.startswith("'") and _is_formula(text[1:]):
        text = text[1:]
    if text in _MISSING:
        return None
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    return _SYNONYMS.get(text, text)


def text_of(item: Any) -> str:
    """Write a number or any other item as a cell, a whole number without its point."""
    return str(item).removesuffix(".0") if isinstance(item, float | np.floating) else str(item)


def factorized(column: Any) -> tuple[Any, list[str]]:
    """Return a column as codes, of which -1 is a missing cell, and the text of each code."""
    import pandas as pd

    # Text first for mixed objects, since 1, 1.0 and True would count as one value.
    is_mixed = column.dtype == object
    codes, values = pd.factorize(column.map(text_of, na_action="ignore") if is_mixed else column)
    # An index would hand out float32 as Python floats, with spurious digits.
    return codes, list(map(text_of, np.asarray(values) if values.dtype.kind == "f" else values))


def escape(text: str, *, as_name: bool = False) -> str:
    """Put an apostrophe before text that a spreadsheet would run or the reader would alter.

    With `as_name`, text that could pass for a value gets one too.
    """
    # Text that already looks escaped is escaped again, so that `unescape` is an exact inverse.
    bare = text.lstrip("'")
    return f"'{text}" if _is_fragile(bare, as_name or bare != text) else text


def unescape(text: str) -> str:
    """Undo `escape`, or else remove the padding around the text."""
    if text.startswith("'") and _is_fragile(text.lstrip("'"), as_name=True):
        return text[1:]
    return text.strip()


def _is_formula(text: str) -> bool:
    return text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text)


def _is_fragile(text: str, as_name: bool) -> bool:
    if _is_formula(text) or text != text.strip() or re.match(r"#+\s|#$", text):
        return True
    value = value_of(text)
    return as_name and (not isinstance(value, str) or value in _STANDARD_VALUES)
