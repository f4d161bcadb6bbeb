"""Decide which value of each column is on and which is off."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.tables.options import Options, Told
from boltzmann.tables.spelling import STANDARD, Pair, Spelling, Value, unescape


class SharedCoding(dict[str, dict[str, Any]]):
    """A coding that frames share, since pandas deep-copies `attrs` even to take one column."""

    def __deepcopy__(self, memo: Any) -> "SharedCoding":
        return self


class Column:
    """A column to read: its values, and the codings that fit them."""

    def __init__(
        self, label: Hashable, codes: NDArray[Any], texts: list[str], told: Told, options: Options
    ) -> None:
        import pandas as pd

        self.label, self.told = label, told
        #: For each row, the place of its cell among the column's own texts and values.
        self.codes, used = pd.factorize(codes)
        self.codes = self.codes.astype(np.min_scalar_type(len(used)))
        self.texts = [texts[code].strip() for code in used]
        self.values = [options.value(text) for text in self.texts]
        #: The first spelling of each value that is not missing.
        self.spelled: dict[Value, str] = {}
        for text, value in zip(self.texts, self.values, strict=True):
            if value is not None:
                self.spelled.setdefault(value, unescape(text).strip())
        self.pairs = [pair for pair in allowed_pairs(told) if self.spelled.keys() <= set(pair)]

    def holds(self, value: Value) -> NDArray[np.bool_]:
        """Flag the rows that have a value."""
        return np.array([each == value for each in self.values])[self.codes]

    def states(self) -> NDArray[np.float32]:
        """Return the column as 0, 1 and NaN."""
        # Pairs that fit differ only in a value not seen, and in blanks, where the first decides.
        on, off = self.pairs[0]
        states = np.array([np.nan if v is None else v == on for v in self.values], np.float32)
        if off is None:
            states[[not text for text in self.texts]] = 0
        return states[self.codes]


def allowed_pairs(told: Iterable[Pair]) -> list[Pair]:
    """List the pairs that a column may use, the preferred first."""
    # Beside 2/1, a column of yes/no is clear. One of 1/0 is not: its 1 could be either state.
    taken = {value for pair in told if pair[1] is not None for value in pair}
    ticks = {on for on, off in told if off is None}
    standard = [pair for pair in STANDARD if taken.isdisjoint(pair) and pair[1] not in ticks]
    blanks = [(on, None) for on, _ in standard if ticks]
    return list(dict.fromkeys([*told, *blanks, *standard]))


def coding_of(columns: list[Column], names: Any) -> SharedCoding:
    """Spell both states of each column, borrowing from other columns one that it never shows."""
    votes = Counter(column.pairs[0] for column in columns if len(column.pairs) == 1)
    elsewhere = {value: text for each in columns[::-1] for value, text in each.spelled.items()}
    coding = SharedCoding()
    for name, column in zip(names, columns, strict=True):
        texts = column.spelled
        if (pair := column.pairs[0]) in column.told or pair[1] is None:
            on, off = column.told.get(pair, ("", ""))
        else:
            pair = max(column.pairs, key=votes.__getitem__)
            shown = [elsewhere[value] for value in pair if value in elsewhere]
            on, off = _in_style(STANDARD[pair], next(iter([*texts.values(), *shown]), ""))
            if isinstance(pair[0], float):
                on, off = elsewhere.get(pair[0], on), elsewhere.get(pair[1], off)
        coding[str(name)] = {"on": texts.get(pair[0], on), "off": texts.get(pair[1], off)}
    return coding


def _in_style(spelling: Spelling, example: str) -> Spelling:
    """Give 'Yes' the partner 'No', and 'Y' the partner 'N'."""
    on, off = ("yes", "no") if example.casefold() in ("yes", "no") else spelling
    style = str.upper if example.isupper() else str.title if example.istitle() else str.lower
    return style(on), style(off)
