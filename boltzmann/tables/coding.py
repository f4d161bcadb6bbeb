"""Decide which value of each column is on and which is off."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.cpu.cell_codes import list_distinct, translate
from boltzmann.tables.advice import MOST_TEXTS, Column, Seen, not_binary, ticks_or_gaps
from boltzmann.tables.cells import Cells
from boltzmann.tables.pairs import Spelling, allowed_pairs, pair_of
from boltzmann.tables.spelling import STANDARD, Lexicon, Pair, Value, unescape

_MAYBE_THOUSAND = re.compile(r"-?1[.,]000")


class SharedCoding(dict[str, dict[str, str]]):
    """A coding that frames share.

    pandas deep-copies `attrs` at every step, even to take one column, which for hundreds of
    columns would cost far more than the step itself.
    """

    def __deepcopy__(self, memo: Any) -> "SharedCoding":
        return self


def decode(
    cells: Cells, columns: list[Column], lexicon: Lexicon, told: Sequence[Spelling]
) -> tuple[NDArray[np.float32], list[Spelling]]:
    """Return the columns as 0, 1 and NaN, with shape (columns, rows), and their spellings.

    `told` is what the options on and off gave, as opposed to a stored coding.
    """
    states = np.empty((len(columns), cells.codes.shape[1]), np.float32)
    state_of, is_listed = np.empty(len(cells.texts), np.float32), np.zeros(len(cells.texts), bool)
    listing = np.empty(MOST_TEXTS + 1, np.int64)
    # Columns are many, and most show the same few texts.
    judge = lru_cache(256)(partial(_judge, cells.texts, lexicon))
    judged: list[tuple[Column, _Verdict]] = []
    for i, column in enumerate(columns):
        codes = cells.codes[column.position]
        distinct = listing[: list_distinct(listing, is_listed, codes)]
        verdict = judge(tuple(distinct.tolist()), column.told)
        judged.append((column, verdict))
        if verdict.pairs:
            _check_thousands(column, verdict.spelled)
            state_of[distinct] = verdict.states
            translate(states[i], state_of, codes)
    _check_ticks(cells, judged, lexicon, told)
    faults: list[Seen] = [(column, each.first) for column, each in judged if not each.pairs]
    if faults:
        sound = [(column, each.first) for column, each in judged if each.pairs]
        raise ValueError(not_binary(cells, faults, sound, told))
    return states, _spellings(columns, [(each.pairs, each.spelled) for _, each in judged])


class _Verdict(NamedTuple):
    """What the distinct texts of a column mean."""

    #: The first code of each value, and its text.
    first: dict[Value, int]
    spelled: dict[Value, str]
    #: The codings that fit and, if there is one, the state of each text.
    pairs: list[Pair]
    states: list[float]
    has_blanks: bool


def _judge(
    texts: list[str], lexicon: Lexicon, distinct: tuple[int, ...], told: tuple[Spelling, ...]
) -> _Verdict:
    values = {code: lexicon.value(texts[code]) for code in distinct[:MOST_TEXTS]}
    blanks = {code for code in values if not texts[code].strip()}
    first: dict[Value, int] = {}
    for code, value in values.items():
        if value is not None:
            first.setdefault(value, code)
    pairs = [pair for pair in allowed_pairs(told) if first.keys() <= set(pair)]
    if not pairs or len(distinct) > MOST_TEXTS:
        return _Verdict(first, {}, [], [], bool(blanks))
    spelled = {value: unescape(texts[code]).strip() for value, code in first.items()}
    # Pairs that fit differ only in a value not seen, and in blanks, where the first one decides.
    (on, off), states = pairs[0], list[float]()
    for code, value in values.items():
        is_gap = value is None and not (off is None and code in blanks)
        states.append(np.nan if is_gap else value == on)
    return _Verdict(first, spelled, pairs, states, bool(blanks))


def _check_ticks(
    cells: Cells, judged: list[tuple[Column, _Verdict]], lexicon: Lexicon, told: Sequence[Spelling]
) -> None:
    """Refuse columns of one value and blanks, unless the table or an option names their off."""
    shown = {value for _, verdict in judged if verdict.pairs for value in verdict.first}
    among_others = {value for _, each in judged if len(each.first) == 2 for value in each.first}
    settled = {pair_of(spelling) for spelling in told}
    ticked: list[Seen] = []
    others: list[Seen] = []
    are_stored = True
    for column, verdict in judged:
        value, pairs = next(iter(verdict.first), None), verdict.pairs
        is_open = len(verdict.first) == 1 and verdict.has_blanks and value not in among_others
        if is_open and pairs:
            has_off = pairs[0][1] is None or any(off in shown for _, off in pairs)
            is_settled = has_off or pairs[0] in settled or lexicon.blank_is_missing
            is_open = value == pairs[0][0] and not is_settled
        # Under a stored coding, an unknown value is a fault and not a tick.
        if is_open and (pairs or told or not column.told):
            ticked.append((column, verdict.first))
            are_stored &= bool(pairs) and pairs[0] in map(pair_of, column.told)
        elif pairs:
            others.append((column, verdict.first))
    if not ticked:
        return
    question = ticks_or_gaps(cells, ticked, others, told)
    if not are_stored:
        raise ValueError(question)
    # A few rows that are to be filled in can well lack an off.
    if all(verdict.pairs for _, verdict in judged):
        warnings.warn(f"{question} The stored coding reads it as missing.", stacklevel=6)


def _check_thousands(column: Column, texts: dict[Value, str]) -> None:
    if not column.told and texts.get(0.0) == "0" and _MAYBE_THOUSAND.fullmatch(texts.get(1, "")):
        raise ValueError(
            f"In the column {column.label!r}, {texts[1]!r} beside '0' could be one or a thousand. "
            f"Pass on={texts[1]!r}, off='0' if it means on, or else recode it."
        )


def _spellings(
    columns: list[Column], found: list[tuple[list[Pair], dict[Value, str]]]
) -> list[Spelling]:
    """Spell both states of each column, borrowing from other columns one that it never shows."""
    votes = Counter(pairs[0] for pairs, _ in found if len(pairs) == 1)
    elsewhere = {value: text for _, texts in found[::-1] for value, text in texts.items()}
    spellings = []
    for column, (pairs, texts) in zip(columns, found, strict=True):
        told = {pair_of(spelling): spelling for spelling in column.told}
        if pairs[0] in told or pairs[0][1] is None:
            pair, usual = pairs[0], told.get(pairs[0], ("", ""))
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
