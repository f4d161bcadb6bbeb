"""The reader's options: check them, and say what they make of a cell or a column."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from boltzmann.structure.labels import is_count
from boltzmann.support.arguments import whole_number
from boltzmann.support.wording import listed
from boltzmann.tables.spelling import STANDARD, Pair, Spelling, Value, value_of

#: For each column, the file's spelling of "on" and of "off", or its "levels".
FileCoding = Mapping[str, Mapping[str, Any]]
#: The codings that the caller gives, each with its spelling.
Told = dict[Pair, Spelling]
#: A space stands for any run of spaces and tabs, and "" for one character a cell.
SEPARATORS = ("\t", ";", ",", "|", " ", "")


@dataclass
class Options:
    """The options of `read_table`."""

    on: Any = None
    off: Any = None
    drop: Any = ()
    missing: Any = ()
    coding: FileCoding | None = None
    header: bool | None = None
    skip: int = 0
    separator: str | None = None
    key: str | None = None
    #: None reads a table as categorical only if it clearly is.
    categorical: bool | None = False

    def __post_init__(self) -> None:
        self.skip = whole_number("skip", self.skip, minimum=0)
        if not isinstance(self.header, bool | None):
            raise TypeError(f"header must be True, False or None, not {self.header!r}.")
        if self.separator not in (None, *SEPARATORS):
            raise ValueError(f"separator {self.separator!r} is none of {listed(SEPARATORS)}.")
        self.missing = [str(mark).strip() for mark in as_list(self.missing)]
        self._gaps = set(map(value_of, self.missing))
        self.on, self.off = as_list(self.on), as_list(self.off)
        self.told = _paired(self.on, self.off, self.missing)
        if not isinstance(self.categorical, bool | None):
            raise TypeError(f"categorical must be True or False, not {self.categorical!r}.")
        #: Each column's labels, if the stored coding is of categories.
        self.levels = _stored_levels(self.coding)
        self.categorical = True if self.levels else self.categorical
        if self.categorical and (self.told or (self.coding and not self.levels)):
            raise ValueError("A categorical table has no on and off. Leave one of the two out.")
        self._stored = None if self.coding is None or self.levels else checked_coding(self.coding)
        self._pairs = {*STANDARD, *(self.told or map(pair_of, (self._stored or {}).values()))}
        #: The values of all codings, and those of the caller's own.
        self.binary = {value for pair in self._pairs for value in pair} - {None}
        self.named = {value for pair in self._pairs - set(STANDARD) for value in pair}
        self.blank_is_off = None in self.named

    def value(self, text: str) -> Value:
        """Return the value of a cell, which is None if it is missing."""
        value = value_of(text)
        return None if value in self._gaps else value

    def is_word(self, text: str) -> bool:
        """Tell whether a cell is text with no meaning as a number, a state or a gap."""
        value = self.value(text)
        return isinstance(value, str) and value not in self.binary

    def with_partners(self, values: set[Value]) -> set[Value]:
        """Return both values of every coding that one of `values` belongs to."""
        states = values & self.binary
        return {value for pair in self._pairs if states & set(pair) for value in pair} - {None}

    def spellings_for(self, names: Sequence[Hashable]) -> list[Told]:
        """Return the codings given for each column: by on and off, or else by a stored coding."""
        if self.told or self._stored is None:
            return [self.told] * len(names)
        return [{pair_of(s): s} if s else {} for s in match_columns(self._stored, names)]

    def dropped_positions(self, labels: list[Hashable]) -> list[int]:
        """Find the columns to drop. Under a stored coding, they may be absent."""
        names = np.array([str(label).strip() for label in labels], object)
        folded = np.array([name.casefold() for name in names], object)
        positions: set[int] = set()
        typed = []  # positions as a command line gives them
        for item in as_list(self.drop):
            if isinstance(item, bool) or not isinstance(item, str | Integral):
                raise TypeError(f"drop must hold names or positions of columns, not {item!r}.")
            name = str(item).strip()
            named = np.flatnonzero(folded == name.casefold())
            if len(named) > 1:  # Letter case matters only where it tells columns apart.
                named = np.flatnonzero(names == name)
            if not isinstance(item, str) and -len(labels) <= int(item) < len(labels):
                positions.add(int(item) % len(labels))
            elif len(named):
                positions.update(named.tolist())
            elif name.isdecimal() and int(name) < len(labels):
                typed.append(int(name))
            elif self.coding is None:
                raise ValueError(f"It has no column {item!r} to drop. It has {listed(labels)}.")
        # In a file that already lacks the column, its position would point at another.
        is_complete = self.coding is not None and len(labels) - len(positions) == len(self.coding)
        return sorted(positions if is_complete else positions.union(typed))


def as_list(items: Any) -> list[Any]:
    """Read an option that is one item, several or none."""
    if items is None:
        return []
    return [items] if isinstance(items, str) or not isinstance(items, Iterable) else list(items)


def pair_of(spelling: Spelling) -> Pair:
    """Reduce a spelling to its two values. A blank off is None."""
    return value_of(spelling[0]), value_of(spelling[1])


def _paired(ons: list[Any], offs: list[Any], missing: Sequence[str] = ()) -> Told:
    """Pair each on with its off, or raise if they cannot name two states."""
    ons, offs = list(map(str, ons or ([1] if offs == [""] else []))), list(map(str, offs))
    if ons and offs and 1 in (len(ons), len(offs)):
        ons, offs = ons * len(offs), offs * len(ons)
    if len(ons) != len(offs):
        raise ValueError("Give on and off together, one of each per coding, as in on='2', off='1'.")
    gaps = {None, *map(value_of, missing)}
    for text in [*ons, *(off for off in offs if off or "" in missing)]:
        if value_of(text) in gaps:
            raise ValueError(
                f"{text!r} marks a missing cell, so it cannot be on or off. Recode it."
            )
    if same := [on for on in ons if value_of(on) in map(value_of, offs)]:
        raise ValueError(f"on and off have the same value, {same[0]!r}. Give two.")
    return {pair_of(spelling): spelling for spelling in zip(ons, offs, strict=True)}


def checked_coding(coding: FileCoding) -> dict[str, Spelling]:
    """Return each column's spelling from a stored coding, or raise if it is malformed."""
    try:
        spellings = {str(name): (str(e["on"]), str(e["off"])) for name, e in coding.items()}
    except (AttributeError, KeyError, TypeError):
        raise TypeError("coding must look like {'column': {'on': 'y', 'off': 'n'}}.") from None
    for on, off in set(spellings.values()):
        _paired([on], [off])
    return spellings


def _stored_levels(coding: Any) -> dict[str, list[Any]]:
    try:
        return {str(name): list(entry["levels"]) for name, entry in coding.items()}
    except (AttributeError, KeyError, TypeError):
        return {}


def match_columns(spellings: Mapping[str, Any], names: Sequence[Hashable]) -> list[Any]:
    """Find each column's spelling: by name, or by position if either side has no names."""
    keys = [str(name) for name in names]
    numbered = [str(i) for i in range(len(spellings))]
    by_position = set(spellings) == set(numbered)
    if set(keys) == set(spellings) or not (by_position or is_count(tuple(names))):
        return [spellings.get(key) for key in keys]
    if len(keys) != len(spellings):
        raise ValueError(
            f"The table has {len(keys)} columns, but the coding has {len(spellings)}, and "
            "there are no names to match them by. Give the same columns in the same order."
        )
    return [spellings[key] for key in (numbered if by_position else spellings)]
