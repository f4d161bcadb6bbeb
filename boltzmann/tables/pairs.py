"""The pairs of values that may stand for on and off, and the options that name them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from boltzmann.tables.spelling import STANDARD, Pair, value_of

#: For each column, the file's spelling of "on" and of "off".
FileCoding = Mapping[str, Mapping[str, str]]
#: The texts for on and for off. Off may be "", a blank cell.
Spelling = tuple[str, str]


def checked_spellings(on: Any, off: Any, missing: Sequence[str] = ()) -> tuple[Spelling, ...]:
    """Pair each `on` with its `off`, as text, or raise if they cannot name two states."""
    ons, offs = as_list(on), as_list(off)
    if not ons and offs == [""]:
        ons = ["1"]
    if not ons or not offs:
        raise ValueError("Give on and off together, as in on='2', off='1'.")
    if 1 in (len(ons), len(offs)):
        ons, offs = ons * len(offs), offs * len(ons)
    if len(ons) != len(offs):
        raise ValueError(
            f"on has {len(ons)} values and off has {len(offs)}. Give one of each per coding."
        )
    for name, values in (("on", ons), ("off", offs)):
        for value in values:
            if not isinstance(value, str) and not np.isscalar(value):
                raise TypeError(f"{name} must be a text or a number, or a list, not {value!r}.")
            is_blank_off = name == "off" and value == "" and "" not in missing
            if value_of(str(value)) in {None, *map(value_of, missing)} and not is_blank_off:
                raise ValueError(
                    f"{name}={value!r} marks a missing cell. Write another value in those cells."
                )
    off_by_value = {value_of(str(value)): value for value in offs}
    for value in ons:
        if (same := off_by_value.get(value_of(str(value)))) is not None:
            raise ValueError(f"on={value!r} and off={same!r} are the same value. Give two.")
    return tuple(dict.fromkeys(zip(map(str, ons), map(str, offs), strict=True)))


def as_list(items: Any) -> list[Any]:
    """Read an option that is one item, several or none."""
    if items is None:
        return []
    return [items] if isinstance(items, str) or not isinstance(items, Iterable) else list(items)


def checked_coding(coding: FileCoding) -> dict[str, Spelling]:
    """Return each column's spelling from a stored coding, or raise if it is malformed."""
    if not isinstance(coding, Mapping) or not all(
        isinstance(entry, Mapping) and {"on", "off"} <= entry.keys() for entry in coding.values()
    ):
        raise TypeError("coding must look like {'column': {'on': 'y', 'off': 'n'}}.")
    return {str(name): checked_spellings([e["on"]], [e["off"]])[0] for name, e in coding.items()}


def match_columns(
    spellings: Mapping[str, Spelling], names: Sequence[Hashable]
) -> list[Spelling | None]:
    """Find each column's spelling: by name, or by position if either side has no names."""
    keys = [str(name) for name in names]
    numbered = [str(i) for i in range(len(spellings))]
    by_position = set(spellings) == set(numbered)
    if set(keys) == set(spellings) or not (by_position or list(names) == list(range(len(names)))):
        return [spellings.get(key) for key in keys]
    if len(keys) != len(spellings):
        raise ValueError(
            f"The table has {len(keys)} columns, but the coding has {len(spellings)}, and "
            "there are no names to match them by. Give the same columns in the same order."
        )
    return [spellings[key] for key in (numbered if by_position else spellings)]


def pair_of(spelling: Spelling) -> Pair:
    """Reduce a spelling to its two values. A blank off is None."""
    return value_of(spelling[0]), value_of(spelling[1])


@lru_cache(maxsize=256)
def allowed_pairs(told: tuple[Spelling, ...]) -> list[Pair]:
    """List the pairs that a column may use, the preferred first."""
    pairs = [pair_of(spelling) for spelling in told]
    # Beside 2/1, a column of yes/no is clear. One of 1/0 is not: its 1 could be either state.
    taken = {value for pair in pairs if pair[1] is not None for value in pair}
    ticks = {on for on, off in pairs if off is None}
    standard = [pair for pair in STANDARD if taken.isdisjoint(pair) and pair[1] not in ticks]
    blanks = [(on, None) for on, _ in standard if ticks]
    return list(dict.fromkeys([*pairs, *blanks, *standard]))
