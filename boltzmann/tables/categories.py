"""Read columns as categories, and refuse those of identifiers or measurements."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from boltzmann.structure.categorical import MOST_LEVELS
from boltzmann.support.wording import listed, quoted
from boltzmann.tables.cells import Cells
from boltzmann.tables.coding import Column, SharedCoding
from boltzmann.tables.options import Options, match_columns
from boltzmann.tables.spelling import Value, unescape, value_of

# Beyond so many values, numbers are categories only if whole; and then only if they count up.
_MOST_FRACTIONS, _MOST_NUMBERS = 12, 32
# With three values, a column may well be a binary one with a mark for gaps.
_CLEARLY_LEVELS = 4


def has_many_levels(columns: list[Column]) -> bool:
    """Tell whether most columns are clearly not binary."""
    return 2 * sum(len(each.spelled) >= _CLEARLY_LEVELS for each in columns) > len(columns)


def categorical_frame(columns: list[Column], names: Any, cells: Cells, options: Options) -> Any:
    """Make a frame of Categorical columns, with the stored levels if there are any."""
    import pandas as pd

    stored: Sequence[Any] = [None] * len(columns)
    if options.levels:
        stored = match_columns(options.levels, names)
    faults = {
        each.label: _kind(each) for each, known in zip(columns, stored, strict=True) if not known
    }
    if faults := {label: fault for label, fault in faults.items() if fault}:
        label, fault = next(iter(faults.items()))
        others = f" So do {listed(list(faults)[1:])}." * (len(faults) > 1)
        cure = "Cut numbers at thresholds, or merge rare values"
        if len(faults) < len(columns):
            cure += f", or leave out what is no category with drop=[{listed(list(faults), 30)}]"
        raise ValueError(f"The column {label!r} has {fault}.{others} {cure}.")
    arrays = []
    for column, known in zip(columns, stored, strict=True):
        labels = list(known or _labels(column))
        arrays.append(pd.Categorical.from_codes(_numbers(column, labels, cells), labels))
    frame = pd.DataFrame(dict(enumerate(arrays))).set_axis(names, axis=1)
    pairs = zip(names, arrays, strict=True)
    frame.attrs["coding"] = SharedCoding(
        {str(n): {"levels": a.categories.tolist()} for n, a in pairs}
    )
    return frame


def _key(text: str) -> Value:
    """Reduce a cell to its level. Case is ignored, except in a lone letter other than y and n."""
    value = value_of(text)
    is_letter = isinstance(value, str) and len(value) == 1 and value not in "yn"
    return text.strip() if is_letter else value


def _labels(column: Column) -> list[Hashable]:
    """Sort a column's levels: as numbers if all are, and else each in its first spelling."""
    spelled: dict[Any, str] = {}
    for text, value in zip(column.texts, column.values, strict=True):
        if value is not None:
            spelled.setdefault(_key(text), unescape(text))
    keys = sorted(spelled, key=lambda key: (isinstance(key, str), key))
    # A number with a leading zero is a code.
    if any(isinstance(key, str) or re.match(r"0\d", spelled[key]) for key in keys):
        return [spelled[key] for key in keys]
    return [int(key) for key in keys] if all(key.is_integer() for key in keys) else keys


def _kind(column: Column) -> str | None:
    """Say what a column holds, if that is not categories."""
    labels = _labels(column)
    n, n_known = len(labels), int((~column.holds(None)).sum())
    found = f"{n:,} different values, such as {listed(labels[:3])}, which look like"
    if not n:
        return "no value"
    if isinstance(labels[0], float) and n > _MOST_FRACTIONS:
        return f"{found} measurements"
    if n > _MOST_FRACTIONS and n == n_known:
        return f"{found} identifiers"
    is_counted = labels in (list(range(n)), list(range(1, n + 1)))
    if isinstance(labels[0], int) and n > _MOST_NUMBERS and not is_counted:
        return f"{found} measurements"
    return f"{found} identifiers: the limit is {MOST_LEVELS} levels" if n > MOST_LEVELS else None


def _numbers(column: Column, labels: list[Hashable], cells: Cells) -> Any:
    number = {_key(str(label)): i for i, label in enumerate(labels)}
    places = []
    for i, (text, value) in enumerate(zip(column.texts, column.values, strict=True)):
        if value is not None and _key(text) not in number:
            place = f"{cells.row_word} {cells.row_numbers[(column.codes == i).argmax()]}"
            raise ValueError(
                f"The column {column.label!r} has {quoted(text)} in {place}, a level that the "
                f"coding lacks: it has {listed(labels, 12)}. Correct the value, or pass "
                f"missing=[{quoted(text)}] to treat it as a gap."
            )
        places.append(-1 if value is None else number[_key(text)])
    return np.array(places, np.int8)[column.codes]
