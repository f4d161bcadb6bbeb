"""Name a table's columns, pick those to drop, and note what each of the others holds."""

import difflib
from collections import Counter
from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np

from boltzmann.support.wording import listed
from boltzmann.tables.cells import Cells
from boltzmann.tables.pairs import Spelling, allowed_pairs
from boltzmann.tables.spelling import Lexicon, Value, unescape


class Column:
    """A column to read: its values, and the codings that fit them."""

    def __init__(
        self, cells: Cells, lexicon: Lexicon, at: int, label: Hashable, told: tuple[Spelling, ...]
    ) -> None:
        import pandas as pd

        #: What the column is called in messages and in `drop`, and the codings given for it.
        self.label, self.told = label, told
        self.codes = cells.codes[at]
        #: The value of each code, in the order of first appearance.
        self.values = {
            code: lexicon.value(cells.texts[code]) for code in pd.unique(self.codes).tolist()
        }
        self.blanks = [code for code in self.values if not cells.texts[code].strip()]
        #: The first spelling of each value that is not missing.
        self.spelled: dict[Value, str] = {}
        for code, value in self.values.items():
            if value is not None and value not in self.spelled:
                self.spelled[value] = unescape(cells.texts[code]).strip()
        self.pairs = [pair for pair in allowed_pairs(told) if self.spelled.keys() <= set(pair)]

    def holds(self, value: Value) -> Any:
        """Flag the rows that have a value."""
        return np.isin(self.codes, [code for code, each in self.values.items() if each == value])


def dropped_positions(labels: list[Hashable], drop: list[Any], n_coded: int | None) -> set[int]:
    """Find the columns to drop. Under a stored coding of `n_coded` columns, they may be absent."""
    by_name: dict[str, list[int]] = {}
    for i, label in enumerate(labels):
        by_name.setdefault(str(label).strip(), []).append(i)
    positions: set[int] = set()
    typed = []  # positions as a command line gives them
    for item in drop:
        if isinstance(item, bool) or not isinstance(item, str | Integral):
            raise TypeError(f"drop must hold names or positions of columns, not {item!r}.")
        name = str(item).strip()
        if name not in by_name:  # Letter case matters only where it tells columns apart.
            alike = [other for other in by_name if other.casefold() == name.casefold()]
            name = alike[0] if len(alike) == 1 else name
        if name in by_name and (isinstance(item, str) or int(item) >= len(labels)):
            positions.update(by_name[name])
        elif not isinstance(item, str) and -len(labels) <= int(item) < len(labels):
            positions.add(int(item) % len(labels))
        elif name.isdecimal() and int(name) < len(labels):
            typed.append(int(name))
        elif n_coded is None:
            close = difflib.get_close_matches(name, by_name, n=1) if name[:1].isalpha() else []
            cure = f"Did you mean {close[0]!r}?" if close else f"It has {listed(labels)}."
            raise ValueError(f"It has no column {item!r} to drop. {cure}")
    # In a file that already lacks the column, its position would point at another.
    return positions if len(labels) - len(positions) == n_coded else positions.union(typed)


def kept_names(cells: Cells, labels: list[Hashable]) -> Any:
    """Return the index of the columns that are kept."""
    import pandas as pd

    if cells.names is None or labels == [str(i) for i in range(len(labels))]:
        return pd.RangeIndex(len(labels))
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(
            f"The column names {listed(repeated)} appear more than once. Rename them, or pass "
            "header=False if the first row is data."
        )
    return pd.Index(labels)
