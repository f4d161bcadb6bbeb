"""Decide which value of each column is on and which is off."""

import re
import warnings
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.tables.advice import not_binary, ticks_or_gaps
from boltzmann.tables.cells import Cells
from boltzmann.tables.columns import Column
from boltzmann.tables.pairs import Spelling, pair_of
from boltzmann.tables.spelling import STANDARD, Lexicon


class SharedCoding(dict[str, dict[str, str]]):
    """A coding that frames share, since pandas deep-copies `attrs` even to take one column."""

    def __deepcopy__(self, memo: Any) -> "SharedCoding":
        return self


def decode(
    cells: Cells, columns: list[Column], lexicon: Lexicon, told: tuple[Spelling, ...]
) -> NDArray[np.float32]:
    """Return the columns as 0, 1 and NaN, with shape (columns, rows).

    `told` is what the options on and off gave, as opposed to a stored coding.
    """
    _check_ticks(columns, lexicon, told)
    if not all(column.pairs for column in columns):
        raise ValueError(not_binary(cells, columns, told))
    states = np.empty((len(columns), cells.codes.shape[1]), np.float32)
    state_of = np.empty(len(cells.texts), np.float32)
    for out, column in zip(states, columns, strict=True):
        _check_thousands(column)
        # Pairs that fit differ only in a value not seen, and in blanks, where the first decides.
        on, off = column.pairs[0]
        for code, value in column.values.items():
            is_gap = value is None and not (off is None and code in column.blanks)
            state_of[code] = np.nan if is_gap else value == on
        out[:] = state_of[column.codes]
    return states


def _check_ticks(columns: list[Column], lexicon: Lexicon, told: tuple[Spelling, ...]) -> None:
    """Refuse columns of one value and blanks, unless the table or an option names their off."""
    shown = {value for column in columns if column.pairs for value in column.spelled}
    paired = {value for column in columns if len(column.spelled) == 2 for value in column.spelled}

    def is_open(column: Column) -> bool:
        if len(column.spelled) != 1 or not column.blanks or column.spelled.keys() <= paired:
            return False
        if not column.pairs:  # Under a stored coding, an unknown value is a fault and not a tick.
            return bool(told) or not column.told
        on, off = pair = column.pairs[0]
        has_off = off is None or any(each in shown for _, each in column.pairs)
        is_settled = has_off or pair in map(pair_of, told) or lexicon.blank_is_missing
        return on in column.spelled and not is_settled

    if not (ticked := list(filter(is_open, columns))):
        return
    others = [column for column in columns if column.pairs and not is_open(column)]
    question = ticks_or_gaps(ticked, others, told)
    if not all(each.pairs and each.pairs[0] in map(pair_of, each.told) for each in ticked):
        raise ValueError(question)
    # A few rows that are to be filled in can well lack an off.
    if all(column.pairs for column in columns):
        warnings.warn(f"{question} The stored coding reads it as missing.", stacklevel=6)


def _check_thousands(column: Column) -> None:
    one = column.spelled.get(1, "")
    if not column.told and column.spelled.get(0) == "0" and re.fullmatch(r"1[.,]000", one):
        raise ValueError(
            f"In the column {column.label!r}, {one!r} beside '0' could be one or a thousand. "
            f"Pass on={one!r}, off='0' if it means on, or else recode it."
        )


def coding_of(columns: list[Column], names: Any) -> SharedCoding:
    """Spell both states of each column, borrowing from other columns one that it never shows."""
    votes = Counter(column.pairs[0] for column in columns if len(column.pairs) == 1)
    elsewhere = {value: text for each in columns[::-1] for value, text in each.spelled.items()}
    coding = SharedCoding()
    for name, column in zip(names, columns, strict=True):
        told, texts = {pair_of(spelling): spelling for spelling in column.told}, column.spelled
        if (pair := column.pairs[0]) in told or pair[1] is None:
            on, off = told.get(pair, ("", ""))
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
