"""Decide which value of each column is on and which is off."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.cpu.cell_codes import list_distinct, translate
from boltzmann.tables.cells import Cells
from boltzmann.tables.spelling import STANDARD, Lexicon, Pair, Value, unescape, value_of
from boltzmann.wording import listed, quoted

#: For each column, the file's spelling of "on" and of "off".
FileCoding = Mapping[str, Mapping[str, str]]
#: The texts for on and for off.
Spelling = tuple[str, str]

# No more of a column's texts are looked at, since by then it is plainly not binary.
_MOST_TEXTS = 1000
_MAYBE_THOUSAND = re.compile(r"-?1[.,]000")


class SharedCoding(dict[str, dict[str, str]]):
    """A coding that frames share.

    pandas deep-copies `attrs` at every step, even to take one column, which for hundreds of
    columns would cost far more than the step itself.
    """

    def __deepcopy__(self, memo: Any) -> "SharedCoding":
        return self


class Column(NamedTuple):
    """A column to read."""

    position: int
    #: What the column is called in messages and in `drop`.
    label: Hashable
    #: The coding that the caller gave for it.
    told: Spelling | None


def checked_spelling(on: Any, off: Any, missing: Sequence[str] = ()) -> Spelling:
    """Return `on` and `off` as text, or raise if they cannot name two states."""
    if on is None or off is None:
        raise ValueError("Give on and off together, as in on='2', off='1'.")
    for name, value in (("on", on), ("off", off)):
        if not isinstance(value, str) and not np.isscalar(value):
            raise TypeError(f"{name} must be one text or number, not {value!r}.")
        if value_of(str(value)) in {None, *map(value_of, missing)}:
            raise ValueError(
                f"{name}={value!r} marks a missing cell. Write another value in those cells."
            )
    if value_of(str(on)) == value_of(str(off)):
        raise ValueError(f"on={on!r} and off={off!r} are the same value. Give two.")
    return str(on), str(off)


def checked_coding(coding: FileCoding) -> dict[str, Spelling]:
    """Return each column's spelling from a stored coding, or raise if it is malformed."""
    if not isinstance(coding, Mapping) or not all(
        isinstance(entry, Mapping) and {"on", "off"} <= entry.keys() for entry in coding.values()
    ):
        raise TypeError("coding must look like {'column': {'on': 'y', 'off': 'n'}}.")
    return {str(name): checked_spelling(e["on"], e["off"]) for name, e in coding.items()}


def match_columns(
    spellings: Mapping[str, Spelling], names: Sequence[Hashable]
) -> list[Spelling | None]:
    """Find each column's spelling: by name, or by position if either side has no names."""
    keys = [str(name) for name in names]
    numbered = [str(i) for i in range(len(spellings))]
    by_position = set(spellings) == set(numbered)
    if not by_position and list(names) != list(range(len(names))):
        return [spellings.get(key) for key in keys]
    if len(keys) != len(spellings):
        raise ValueError(
            f"The table has {len(keys)} columns, but the coding has {len(spellings)}, and "
            "there are no names to match them by. Give the same columns in the same order."
        )
    return [spellings[key] for key in (numbered if by_position else spellings)]


def pair_of(spelling: Spelling) -> Pair:
    """Reduce a spelling to its two values."""
    return value_of(spelling[0]), value_of(spelling[1])


def decode(
    cells: Cells, columns: list[Column], lexicon: Lexicon
) -> tuple[NDArray[np.float32], list[Spelling]]:
    """Return the columns as 0, 1 and NaN, with shape (columns, rows), and their spellings."""
    states = np.empty((len(columns), cells.codes.shape[1]), np.float32)
    state_of, is_listed = np.empty(len(cells.texts), np.float32), np.zeros(len(cells.texts), bool)
    listing = np.empty(_MOST_TEXTS + 1, np.int64)
    # Columns are many, and most show the same few texts.
    judge = lru_cache(256)(partial(_judge, cells.texts, lexicon))
    found: list[tuple[list[Pair], dict[Value, str]]] = []
    faults: list[tuple[Column, dict[Value, int]]] = []
    for i, column in enumerate(columns):
        codes = cells.codes[column.position]
        distinct = listing[: list_distinct(listing, is_listed, codes)]
        verdict = judge(tuple(distinct.tolist()), column.told)
        if not verdict.pairs:
            faults.append((column, verdict.first))
            continue
        _check_thousands(column, verdict.spelled)
        found.append((verdict.pairs, verdict.spelled))
        state_of[distinct] = verdict.states
        translate(states[i], state_of, codes)
    if faults:
        raise ValueError(_explain(cells, faults, len(columns)))
    return states, _spellings(columns, found)


class _Verdict(NamedTuple):
    """What the distinct texts of a column mean."""

    #: The first code of each value, and its text.
    first: dict[Value, int]
    spelled: dict[Value, str]
    #: The codings that fit and, if there is one, the state of each text.
    pairs: list[Pair]
    states: list[float]


def _judge(
    texts: list[str], lexicon: Lexicon, distinct: tuple[int, ...], told: Spelling | None
) -> _Verdict:
    values = {code: lexicon.value(texts[code]) for code in distinct[:_MOST_TEXTS]}
    first: dict[Value, int] = {}
    for code, value in values.items():
        if value is not None:
            first.setdefault(value, code)
    pairs = [pair for pair in _allowed(told) if first.keys() <= set(pair)]
    if not pairs or len(distinct) > _MOST_TEXTS:
        return _Verdict(first, {}, [], [])
    spelled = {value: unescape(texts[code]).strip() for value, code in first.items()}
    # Every pair that fits gives the same states: they differ only in a value not seen.
    states = [np.nan if value is None else value == pairs[0][0] for value in values.values()]
    return _Verdict(first, spelled, pairs, states)


def _allowed(told: Spelling | None) -> list[Pair]:
    if told is None:
        return list(STANDARD)
    # Beside 2/1, a column of yes/no is clear. One of 1/0 is not: its 1 could be either state.
    pair = pair_of(told)
    return [pair, *(other for other in STANDARD if set(other).isdisjoint(pair))]


def _check_thousands(column: Column, texts: dict[Value, str]) -> None:
    if (
        column.told is None
        and texts.get(0.0) == "0"
        and _MAYBE_THOUSAND.fullmatch(texts.get(1, ""))
    ):
        raise ValueError(
            f"In the column {column.label!r}, {texts[1]!r} beside '0' could be one or a thousand. "
            f"Pass on={texts[1]!r}, off='0' if it means on, or else drop=[{column.label!r}]."
        )


def _spellings(
    columns: list[Column], found: list[tuple[list[Pair], dict[Value, str]]]
) -> list[Spelling]:
    """Spell both states of each column, borrowing from other columns one that it never shows."""
    votes = Counter(pairs[0] for pairs, _ in found if len(pairs) == 1)
    elsewhere = {value: text for _, texts in found[::-1] for value, text in texts.items()}
    spellings = []
    for column, (pairs, texts) in zip(columns, found, strict=True):
        if column.told is not None and pairs[0] == pair_of(column.told):
            pair, usual = pairs[0], column.told
        else:
            pair = max(pairs, key=votes.__getitem__)
            shown = [elsewhere[value] for value in pair if value in elsewhere]
            usual = _in_style(STANDARD[pair], next(iter([*texts.values(), *shown]), ""))
            if isinstance(pair[0], float):
                usual = elsewhere.get(pair[0], usual[0]), elsewhere.get(pair[1], usual[1])
        spellings.append((texts.get(pair[0], usual[0]), texts.get(pair[1], usual[1])))
    return spellings


def _in_style(spelling: Spelling, example: str) -> Spelling:
    """Give 'Yes' the partner 'No', and 'Y' the partner 'N'."""
    on, off = ("yes", "no") if example.casefold() in ("yes", "no") else spelling
    style = str.upper if example.isupper() else str.title if example.istitle() else str.lower
    return style(on), style(off)


def _explain(cells: Cells, faults: list[tuple[Column, dict[Value, int]]], n_columns: int) -> str:
    """Name the columns that are not binary, and the option that would cure them."""
    labels = [column.label for column, _ in faults]
    column, first = faults[0]
    texts = {value: cells.texts[code].strip() for value, code in first.items()}
    together = {value: code for _, values in faults for value, code in values.items()}
    subject = f"The column {listed(labels)} is"
    if len(labels) > 1:
        subject = f"The columns {listed(labels)} are"
    shown = listed(labels, 30) if len(labels) <= 30 else f"{listed(labels[:3])}, ..."
    drop = f"leave {'it' if len(labels) == 1 else 'them'} out with drop=[{shown}]"

    if column.told is None and len(together) == 2:
        ordered = sorted(together, key=lambda v: (isinstance(v, str), v))
        off, on = (cells.texts[together[value]].strip() for value in ordered)
        cure = f"Say which is on, as in on={quoted(on)}, off={quoted(off)}"
        cure += "." if len(labels) == n_columns > 1 else f", or {drop}."
        return f"{subject} coded {quoted(off)} and {quoted(on)}. {cure}"

    holder = "it" if len(labels) == 1 else quoted(column.label)
    nearest = max(_allowed(column.told), key=lambda pair: len(first.keys() & set(pair)))
    stray = next((value for value in first if value not in nearest), None)
    if stray is None:
        return f"{subject} not binary: {holder} has over {_MOST_TEXTS} spellings. Tidy it."
    others = [text for value, text in texts.items() if value != stray]
    fault = f"{holder} has {quoted(texts[stray])} in {cells.place(column.position, first[stray])}"
    fault += f", beside {listed(others, 4)}" if others else ""
    if column.told is not None:
        fault += f", and on is {column.told[0]!r} and off is {column.told[1]!r}"
    cure = f"Recode the values, or {drop}"
    if len(first) <= 3 and not first.keys().isdisjoint(nearest):
        cure = (
            f"Correct the value, pass missing=[{quoted(texts[stray])}] if it marks a gap, or {drop}"
        )
    return f"{subject} not binary: {fault}. {cure}."
