"""Read columns as categories, and refuse those of identifiers or measurements."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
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
_EMPTY = "no value"
# In fewer rows, a word that occurs once may well be a level.
_FEW_ROWS = 20
_CODE = re.compile(r"0\d+|\d{16,}")


def has_many_levels(columns: list[Column]) -> bool:
    """Tell whether most columns are clearly not binary."""
    return 2 * sum(len(each.spelled) >= _CLEARLY_LEVELS for each in columns) > len(columns)


def categorical_frame(columns: list[Column], names: Any, cells: Cells, options: Options) -> Any:
    """Make a frame of Categorical columns, with the stored levels if there are any."""
    import pandas as pd

    _refuse_a_second_header(columns, cells)
    stored: Sequence[Any] = [None] * len(columns)
    if options.levels:
        stored = match_columns(options.levels, names)
    faults = {
        each.label: _kind(each) for each, known in zip(columns, stored, strict=True) if not known
    }
    if faults := {label: fault for label, fault in faults.items() if fault}:
        label, fault = next(iter(faults.items()))
        others = f" So do {listed(list(faults)[1:])}." * (len(faults) > 1)
        cure = "Fill it" if fault == _EMPTY else "Cut numbers at thresholds, or merge rare values"
        if len(faults) < len(columns):
            cure += f", or leave out what is no category with drop=[{listed(list(faults), 30)}]"
        raise ValueError(f"The column {label!r} has {fault}.{others} {cure}.")
    arrays = []
    for column, known in zip(columns, stored, strict=True):
        labels = list(known or _labels(column))
        if not known:
            _refuse_a_stray_word(column, cells)
        arrays.append(pd.Categorical.from_codes(_numbers(column, labels, cells), labels))
    frame = pd.DataFrame(dict(enumerate(arrays))).set_axis(names, axis=1)
    pairs = zip(names, arrays, strict=True)
    frame.attrs["coding"] = SharedCoding(
        {str(n): {"levels": a.categories.tolist()} for n, a in pairs}
    )
    return frame


def _refuse_a_second_header(columns: list[Column], cells: Cells) -> None:
    is_name = np.logical_and.reduce([
        np.array([unescape(text) == str(each.label) for text in each.texts])[each.codes]
        for each in columns
    ])  # fmt: skip
    if cells.names is not None and is_name.any():
        raise ValueError(
            f"Its header comes again in {cells.row_word} {cells.row_numbers[is_name.argmax()]}. "
            "Delete that, or pass header=False if both are data."
        )


def _refuse_a_stray_word(column: Column, cells: Cells) -> None:
    """Keep a slip, or a spreadsheet's #DIV/0!, from becoming a level among numbers."""
    words = [value for value in column.spelled if isinstance(value, str)]
    if len(column.spelled) - len(words) < _CLEARLY_LEVELS - 1 or len(column.codes) < _FEW_ROWS:
        return
    for word in words:
        if (holds := column.holds(word)).sum() == 1 or word.startswith("#"):
            text = quoted(column.spelled[word])
            raise ValueError(
                f"The column {column.label!r} has {text} in {cells.row_word} "
                f"{cells.row_numbers[holds.argmax()]}, among numbers. Correct the value, or pass "
                f"missing=[{text}] if it marks a gap."
            )


def _keys(texts: Iterable[str]) -> dict[str, Value]:
    """Reduce each text to its level, so that 'Agree' and 'agree' are one, and 1 and 1.0.

    Case counts in a column of short or oddly cased words, as the genotypes AA, Aa and aa are. So
    do the leading zeros and the last digits of a code.
    """
    values = {text: value_of(text) for text in texts}
    words = [
        text for text, value in values.items() if isinstance(value, str) and value not in ("y", "n")
    ]
    counts = Counter(map(values.__getitem__, words))
    variants = (word for word in words if counts[values[word]] > 1)
    has_cases = any(
        len(word) < 3 or word not in (word.lower(), word.upper(), word.title(), word.capitalize())
        for word in variants
    )
    kept = {*(words if has_cases else ()), *filter(_CODE.fullmatch, values)}
    return {text: text if text in kept else value for text, value in values.items()}


def _labels(column: Column) -> list[Hashable]:
    """Sort a column's levels: as numbers if all are, and else each in its first spelling."""
    pairs = zip(column.texts, column.values, strict=True)
    spelled: dict[Any, str] = {}
    for text, key in _keys(unescape(text) for text, value in pairs if value is not None).items():
        spelled.setdefault(key, text)
    keys = sorted(spelled, key=lambda key: (isinstance(key, str), key))
    if any(isinstance(key, str) for key in keys):
        return [spelled[key] for key in keys]
    return [int(key) for key in keys] if all(key.is_integer() for key in keys) else keys


def _kind(column: Column) -> str | None:
    """Say what a column holds, if that is not categories."""
    labels = _labels(column)
    n, n_known = len(labels), int((~column.holds(None)).sum())
    found = f"{n:,} different values, such as {listed(labels[:3])}, which look like"
    if not n:
        return _EMPTY
    if isinstance(labels[0], float) and n > _MOST_FRACTIONS:
        return f"{found} measurements"
    if n > _MOST_FRACTIONS and n == n_known:
        return f"{found} identifiers"
    is_counted = labels in (list(range(n)), list(range(1, n + 1)))
    if isinstance(labels[0], int) and n > _MOST_NUMBERS and not is_counted:
        return f"{found} measurements"
    return f"{found} identifiers: the limit is {MOST_LEVELS} levels" if n > MOST_LEVELS else None


def _numbers(column: Column, labels: list[Hashable], cells: Cells) -> Any:
    """Find each cell's level. A label as it is spelled goes before all else, even before NA."""
    exact, texts = (
        {str(label): i for i, label in enumerate(labels)},
        list(map(unescape, column.texts)),
    )
    keys, places = _keys([*exact, *texts]), []
    number = {keys[label]: i for label, i in exact.items()}
    for i, (text, value) in enumerate(zip(texts, column.values, strict=True)):
        places.append(exact.get(text, -1 if value is None else number.get(keys[text])))
        if places[-1] is None:
            place = f"{cells.row_word} {cells.row_numbers[(column.codes == i).argmax()]}"
            raise ValueError(
                f"The column {column.label!r} has {quoted(text)} in {place}, a level that the "
                f"coding lacks: it has {listed(labels, 12)}. Correct the value, or pass "
                f"missing=[{quoted(text)}] to treat it as a gap."
            )
    return np.array(places, np.int8)[column.codes]
