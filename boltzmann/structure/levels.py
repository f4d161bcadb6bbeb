"""Read a ``levels=`` argument, and go between the labels of levels and their numbers."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.structure.categorical import MOST_LEVELS, Categorical
from boltzmann.structure.frames import as_array, as_pandas, column_names, column_order
from boltzmann.structure.labels import Names, is_a, is_frame, labels_of, order_of
from boltzmann.support.arguments import is_sparse, numeric_array, whole_number
from boltzmann.support.reliability import warn
from boltzmann.support.wording import listed

_AS_FRAME = "An array holds the numbers of levels, from 0. For labels, pass a DataFrame."
# So many level numbers would hardly all miss the first level.
_CLEARLY_LABELS = 100


def names_in(levels: Any) -> Names | None:
    """Return the names that a ``levels=`` argument gives to the variables."""
    return tuple(levels) if isinstance(levels, Mapping) else column_names(levels)


def read_levels(levels: Any, n_variables: int | None, wanted: Names | None = None) -> Categorical:
    """Check a count or an alphabet for all variables, counts or labels for each, or a table.

    Levels that have names are put in the `wanted` order.
    """
    if isinstance(levels, Categorical):
        return levels
    names = names_in(levels)
    if is_frame(levels):
        levels = [_categories_in(column) for _, column in as_pandas(levels).items()]
    elif isinstance(levels, np.ndarray) and levels.ndim == 2:
        raise TypeError("levels must be counts or a DataFrame. For an array, give the counts.")
    elif isinstance(levels, str) or not isinstance(levels, Iterable):
        levels = [list(levels) if isinstance(levels, str) else levels] * (n_variables or 1)
    levels = list(levels.values() if isinstance(levels, Mapping) else levels)
    if words := [each for each in levels if isinstance(each, str)]:
        raise TypeError(
            f"levels needs a count or a list of labels for each variable, not {words[0]!r}. For "
            "the same labels in all, pass [labels] * n_visible."
        )
    if wanted and (order := order_of("levels", names, wanted, "columns", "Give the model's.")):
        names, levels = wanted, [levels[i] for i in order]
    if len(levels) != (n_variables or len(levels) or 1):
        raise ValueError(
            f"levels describes {len(levels):,} variables, but the model has {n_variables}."
        )
    labels = [_known(each) if isinstance(each, Iterable) else None for each in levels]
    counts = []
    for name, given, own in zip(names or range(len(levels)), levels, labels, strict=True):
        counts.append(whole_number("A count of levels", given, 0) if own is None else len(own))
        if not 1 <= counts[-1] <= MOST_LEVELS:
            raise ValueError(
                f"The variable {name!r} has {counts[-1]:,} levels, and there can be 1 to "
                f"{MOST_LEVELS}. Merge its levels, or leave it out."
            )
        if own and len(set(map(_key, own))) < len(own):
            raise ValueError(f"The variable {name!r} has a level twice: {listed(own)}.")
    categories = tuple(own or tuple(range(n)) for own, n in zip(labels, counts, strict=True))
    return Categorical(levels=tuple(counts), categories=categories if any(labels) else None)


def level_numbers(name: str, table: Any, variables: Categorical, names: Names | None) -> Any:
    """Do as `as_array`, with the labels in a frame or in rows of text replaced by numbers."""
    import pandas as pd

    if is_a(table, "pandas", "Series"):
        return level_numbers(name, table.to_frame().T, variables, names)[0]
    if isinstance(table, str):
        table = list(table)
    elif isinstance(table, list | tuple) and any(_is_own_table(row, variables) for row in table):
        return numeric_array(name, [level_numbers(name, row, variables, names) for row in table])
    if not is_frame(table):
        if (cells := _cells_of_text(table)) is None:
            array = as_array(name, table, names)
            array = array.toarray() if is_sparse(array) else array
            _warn_if_labels(name, array, variables)
            return array
        frame = pd.DataFrame(cells.reshape(-1, cells.shape[-1]))
        return level_numbers(name, frame, variables, None).reshape(cells.shape)
    frame = as_pandas(table)
    if (order := column_order(name, table, names, "or rename them")) is not None:
        frame = frame.iloc[:, order]
    numbers, categories = np.zeros(frame.shape, np.float32), labels_of_levels(variables)
    # The caller refuses a table that is too narrow.
    for i, (label, column) in enumerate(frame.items() if frame.shape[1] >= len(categories) else ()):
        own = categories[i] if i < len(categories) else (0, 1)
        numbers[:, i] = _numbers_in(name, label, column, own)
    return numbers


def require_levels(
    name: str, array: NDArray[Any], variables: Categorical, names: Sequence[Hashable] | None
) -> None:
    """Check that rows hold level numbers or NaN, and then 0 and 1 in any further columns."""
    limits = np.r_[variables.levels, np.full(array.shape[1] - len(variables.levels), 2)]
    is_faulty = (array < 0) | (array >= limits)
    if array.dtype.kind == "f":
        is_faulty |= np.floor(array) < array
    if is_faulty.any():
        row, column = divmod(int(is_faulty.argmax()), len(limits))
        label = names[column] if names and column < len(names) else column
        raise ValueError(
            f"{name} has {array[row, column]:g} in row {row}, column {label!r}, whose levels are "
            f"0 to {limits[column] - 1}. {_AS_FRAME}"
        )


def labels_of_levels(variables: Categorical) -> tuple[tuple[Hashable, ...], ...]:
    """List each variable's labels, which are numbers if it has none."""
    return variables.categories or tuple(tuple(range(n)) for n in variables.levels)


def labelled_frame(numbers: NDArray[Any], variables: Categorical, names: Names | None) -> Any:
    """Make a pandas DataFrame of Categorical columns from rows of level numbers and NaN."""
    import pandas as pd

    codes = np.nan_to_num(numbers.T, nan=-1).astype(np.int8)
    columns = map(pd.Categorical.from_codes, codes, map(list, labels_of_levels(variables)))
    frame = pd.DataFrame(dict(enumerate(columns)))
    return frame.set_axis(pd.Index(names, tupleize_cols=False), axis=1) if names else frame


def _known(labels: Iterable[Any]) -> tuple[Hashable, ...]:
    import pandas as pd

    return tuple(_plain(label) for label in labels if pd.isna(label) is not True)


def _warn_if_labels(name: str, array: NDArray[Any], variables: Categorical) -> None:
    """Catch the array of a frame whose labels are numbers too, such as 1 to 6."""
    categories = variables.categories or ()
    shifted = [i for i, own in enumerate(categories) if 0 not in own and isinstance(own[0], Real)]
    if shifted and array.shape[-1:] == (len(categories),):
        known = {i: array[..., i][~np.isnan(array[..., i])] for i in shifted}
        is_long = sum(map(len, known.values())) >= _CLEARLY_LABELS
        if is_long and all(set(known[i].tolist()) <= set(categories[i]) for i in shifted):
            warn(f"{name} has no 0, so it may hold labels. {_AS_FRAME}", stacklevel=2)


def _categories_in(column: Any) -> list[Any]:
    return column.astype("category").cat.categories.tolist()


def _is_own_table(item: Any, variables: Categorical) -> bool:
    """Tell whether an item of a list has labelled columns, or is a whole row of letters."""
    if not isinstance(item, str):
        return labels_of(item, -1) is not None
    is_row = len(item) == len(variables.levels) > 1
    return is_row and all(
        len(str(label)) == 1 for own in labels_of_levels(variables) for label in own
    )


def _cells_of_text(table: Any) -> NDArray[np.object_] | None:
    is_text = isinstance(table, np.ndarray) and table.dtype.kind in "OU" and table.ndim
    if is_text or isinstance(table, list | tuple):
        cells = np.array(table, object)
        return cells if any(isinstance(cell, str) for cell in cells.flat) else None
    return None


def _numbers_in(name: str, label: Hashable, column: Any, labels: Sequence[Hashable]) -> Any:
    import pandas as pd

    codes, values = pd.factorize(column)
    number = {_key(each): i for i, each in enumerate(labels)}
    keys = [_key(_plain(value)) for value in values]
    # Where all labels are words, a number can only be that of a level.
    if all(isinstance(value, Real) for value in values) and not any(map(_is_number, number)):
        number |= {str(i): i for i in range(len(labels))}
    if unseen := [key for key in keys if key not in number]:
        raise ValueError(
            f"The column {label!r} of {name} has {listed(unseen, 4)}, but the model's levels there "
            f"are {listed(labels, 12)}. Correct it, make it missing, or make the model with "
            "levels= a table that has all levels."
        )
    return np.array([*map(number.__getitem__, keys), np.nan], np.float32)[codes]


def _plain(label: Any) -> Any:
    """Make a label one that a file can keep."""
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label if isinstance(label, str | Integral | float) else str(label)


def _key(label: Hashable) -> str:
    """Let 3 match '3', since one stray word makes a library read a whole column as text."""
    return str(label)


def _is_number(key: str) -> bool:
    return key.lstrip("-").replace(".", "", 1).isdecimal()
