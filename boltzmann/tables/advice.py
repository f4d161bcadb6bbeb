"""Say why columns cannot be read, and offer only options that leave a table worth modelling."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from boltzmann.support.wording import listed, quoted
from boltzmann.tables.cells import Cells
from boltzmann.tables.pairs import Spelling, allowed_pairs, pair_of
from boltzmann.tables.spelling import Value

#: No more of a column's texts are looked at, since by then it is plainly not binary.
MOST_TEXTS = 1000
# Dropping is advised if it keeps this many columns that vary, or as many as it drops.
_ENOUGH_COLUMNS = 3
_MOST_LISTED, _MOST_COUNTED = 30, 100


class Column(NamedTuple):
    """A column to read."""

    position: int
    #: What the column is called in messages and in `drop`.
    label: Hashable
    #: The codings that the caller gave for it.
    told: tuple[Spelling, ...]


#: A column, with the first code of each of its values.
Seen = tuple[Column, dict[Value, int]]


def ticks_or_gaps(
    cells: Cells, ticked: list[Seen], others: list[Seen], told: Sequence[Spelling]
) -> str:
    """Ask what the blanks mean in columns that never say off. The `others` are sound."""
    columns = [column for column, _ in ticked]
    by_value = {
        value: cells.texts[code].strip() for _, first in ticked for value, code in first.items()
    }
    standard = {on for on, _ in allowed_pairs(told)}
    as_off = _options([*told, *((tick, "") for tick in by_value.values())])
    as_missing = "missing=['']"
    drop = ""
    if unusual := [(tick, "0") for value, tick in by_value.items() if value not in standard]:
        as_missing = f"{_options([*told, *unusual])}, {as_missing}"
        drop = _or_drop(columns, others)  # it may be a column of remarks
    return (
        f"{_subject(columns)} only {listed(list(by_value.values()), 4)} and blanks, so a blank "
        f"could mean off or missing. Pass {as_off} if it means off, or {as_missing} if it means "
        f"missing{drop}."
    )


def not_binary(
    cells: Cells, faults: list[Seen], sound: list[Seen], told: Sequence[Spelling]
) -> str:
    """Name the columns that are not binary, and the options that would cure them."""
    columns = [column for column, _ in faults]
    drop = _or_drop(columns, sound)
    # The options on and off would put a stored coding out of use.
    if (told or not columns[0].told) and (found := _shared_coding(cells, faults, sound, told)):
        (on, off), coded = found
        mostly = "mostly " if any(len(first) > 2 for _, first in coded) else ""
        return (
            f"{_subject([column for column, _ in coded])} {mostly}coded {quoted(off)} and "
            f"{quoted(on)}. Say which is on, as in "
            f"{_options([*told, (on, off)])}{drop if len(coded) == len(faults) else ''}."
        )

    column, first = next((fault for fault in faults if len(fault[1]) > 2), faults[0])
    texts = {value: cells.texts[code].strip() for value, code in first.items()}
    holder = "it" if len(faults) == 1 else quoted(column.label)
    nearest = max(allowed_pairs(column.told), key=lambda pair: len(first.keys() & set(pair)))
    strays = [value for value in first if value not in nearest]
    if not strays:
        return f"{_subject(columns)} not binary: {holder} has over {MOST_TEXTS} spellings. Tidy it."
    stray = strays[0]
    others = [text for value, text in texts.items() if value != stray]
    fault = f"{holder} has {quoted(texts[stray])} in {cells.place(column.position, first[stray])}"
    fault += f", beside {listed(others, 4)}" if others else ""
    if column.told:
        fault += f", and the coding is {' or '.join(f'{a!r}/{b!r}' for a, b in column.told)}"
    if first.keys() <= {value for spelling in told for value in pair_of(spelling)}:
        cure = "A column can use only one coding, so recode it"
    elif len(strays) == 1 and first.keys() >= set(nearest) - {None}:
        cure = f"Correct the value, or pass missing=[{quoted(texts[stray])}] if it marks a gap"
    elif drop:
        cure = "Recode the values"
    else:
        cure = (
            "Each unit needs a column of two values, so recode the table: cut numbers at a "
            "threshold, and give each category its own column, as pandas.get_dummies does"
        )
    return f"{_subject(columns)} not binary: {fault}. {cure}{drop}."


def _shared_coding(
    cells: Cells, faults: list[Seen], sound: list[Seen], told: Sequence[Spelling]
) -> tuple[Spelling, list[Seen]] | None:
    """Find a pair that most faulty columns use, and that would spoil no sound column."""
    known = [set(pair) for pair in allowed_pairs(told)]
    counts = Counter(
        _commonest_two(cells, column, first)
        for column, first in faults[:_MOST_COUNTED]
        if len(first) in (2, 3) and not any(pair <= first.keys() for pair in known)
    )
    together = {value: code for _, first in faults for value, code in first.items()}
    if not counts and len(together) != 2:
        return None
    pair = counts.most_common(1)[0][0] if counts else frozenset(together)
    low, high = sorted(pair, key=lambda value: (isinstance(value, str), value))
    spelling = cells.texts[together[high]].strip(), cells.texts[together[low]].strip()
    # A third value may be a mark for gaps, which the next message deals with.
    coded = [
        (column, first)
        for column, first in faults
        if first.keys() <= pair or (len(first) == 3 and first.keys() > pair)
    ]
    is_usual = together.keys() == pair or (len(coded) > 1 and 2 * len(coded) > len(faults))
    is_new = pair.isdisjoint(value for each in told for value in pair_of(each))
    pairs = allowed_pairs([*told, spelling])
    spoils = any(not any(first.keys() <= set(each) for each in pairs) for _, first in sound)
    return (spelling, coded) if is_usual and is_new and not spoils else None


def _commonest_two(cells: Cells, column: Column, first: dict[Value, int]) -> frozenset[Value]:
    codes = cells.codes[column.position]
    return frozenset(sorted(first, key=lambda value: -np.count_nonzero(codes == first[value]))[:2])


def _or_drop(columns: list[Column], sound: list[Seen]) -> str:
    """Offer to drop columns, if enough would be left."""
    n_varying = sum(len(first) > 1 or _has_blank_off(column) for column, first in sound)
    if n_varying < min(len(columns), _ENOUGH_COLUMNS):
        return ""
    labels = [column.label for column in columns]
    shown = listed(labels, _MOST_LISTED)
    shown = shown if len(labels) <= _MOST_LISTED else f"{listed(labels[:3])}, ..."
    return f", or leave {'it' if len(labels) == 1 else 'them'} out with drop=[{shown}]"


def _has_blank_off(column: Column) -> bool:
    return any(off == "" for _, off in column.told)


def _subject(columns: Sequence[Column]) -> str:
    labels = listed([column.label for column in columns])
    return f"The column {labels} is" if len(columns) == 1 else f"The columns {labels} are"


def _options(spellings: Sequence[Spelling]) -> str:
    on, off = map(list, zip(*spellings, strict=True))
    return f"on={on[0]!r}, off={off[0]!r}" if len(on) == 1 else f"on={on!r}, off={off!r}"
