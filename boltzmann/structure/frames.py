"""Turn labelled tables into arrays in a model's order, and results back into such tables."""

from typing import Any

import numpy as np

from boltzmann.structure.labels import (
    Names,
    is_a,
    is_count,
    is_frame,
    is_numbers,
    labels_of,
    order_of,
    require_distinct,
)
from boltzmann.support.arguments import Floats, finite_array, is_sparse, numeric_array
from boltzmann.support.wording import listed

_BY_POSITION = "or pass .to_numpy() to go by position"


def column_names(table: Any) -> Names | None:
    """Return a table's column names, or None if it has none beyond 0, 1, 2, ..."""
    if _lists_labelled_rows(table):
        return next(filter(None, map(column_names, table)), None)
    names = labels_of(table, -1)
    if names is None or is_count(names):
        return None
    return require_distinct("the table", names, "column names")


def as_array(name: str, table: Any, names: Names | None = None) -> Any:
    """Turn a table into an array or CSR matrix, with its columns in the order of `names`."""
    if type(table) is np.ndarray:  # the usual case in a loop, where microseconds count
        return numeric_array(name, table)
    if is_sparse(table):
        return table.tocsr()
    if _lists_labelled_rows(table):
        if names is None and (first := column_names(table)) and not is_numbers(first):
            names = first
        return numeric_array(name, [as_array(name, row, names) for row in table])
    order = column_order(name, table, names)
    array = _frame_values(name, as_pandas(table)) if is_frame(table) else numeric_array(name, table)
    return array if order is None else array[..., order]


def as_pandas(frame: Any) -> Any:
    """Turn another library's frame into that of pandas, with the same columns."""
    import pandas as pd

    if isinstance(frame, pd.DataFrame):
        return frame
    if is_a(frame, "pyarrow", "Table", "RecordBatch"):
        return frame.to_pandas(ignore_metadata=True)
    # The `to_pandas` of polars would need pyarrow.
    return pd.DataFrame({label: np.asarray(frame[label]) for label in labels_of(frame, 1) or ()})


def one_per_row(name: str, values: Any, table: Any, n_rows: int) -> Floats:
    """Read one number for each row of a table: by label if both have labels."""
    array, given, wanted = numeric_array(name, values), labels_of(values, 0), labels_of(table, 0)
    if array.ndim == 1 and given is not None and wanted is not None and given != wanted:
        # As in pandas, any index counts here, and the table may be a part or a resample.
        place = {label: i for i, label in enumerate(given)}
        absent = [label for label in wanted if label not in place]
        if absent or len(place) < len(given):
            fault = f"lacks the rows {listed(absent)}" if absent else "has repeated labels"
            raise ValueError(f"{name} {fault}. Give it the data's index, {_BY_POSITION}.")
        array = array[[place[label] for label in wanted]]
    return finite_array(name, array, (n_rows,))


def labelled_like(table: Any, names: Names | None, values: Floats) -> Any:
    """Undo `as_array`: give values the kind, the labels and the column order of `table`."""
    if _lists_labelled_rows(table):
        names = names or column_names(table)
        return [labelled_like(row, names, each) for row, each in zip(table, values, strict=True)]
    if (order := column_order("table", table, names)) is not None:
        values = values[..., np.argsort(order)]
    if is_a(table, "pandas", "DataFrame", "Series"):
        return type(table)(values, *table.axes)
    if is_a(table, "xarray", "DataArray"):
        return table.copy(data=values)
    if is_a(table, "polars", "DataFrame"):
        return type(table)(values, table.columns, orient="row")
    if is_a(table, "pyarrow", "Table", "RecordBatch"):
        return type(table).from_arrays(list(values.T), table.column_names)
    return values


def column_order(
    name: str, table: Any, names: Names | None, otherwise: str = _BY_POSITION
) -> list[int] | None:
    """Find where each of `names` is among a table's columns. None leaves them as they are."""
    given = labels_of(table, -1)
    # The shape alone does not give away a square table that lies on its side.
    could_be = names and getattr(table, "ndim", 0) == 2 and table.shape[0] == len(names)
    rows = labels_of(table, 0) if could_be else None
    if rows and not is_numbers(rows) and set(rows) == set(names or ()) != set(given or ()):
        raise ValueError(f"{name} has the units in its rows. Transpose it: examples go there.")
    cure = f"Give exactly the model's columns, {otherwise}."
    return order_of(name, given, names, "columns", cure)


def _lists_labelled_rows(table: Any) -> bool:
    return isinstance(table, list | tuple) and any(
        labels_of(row, -1) is not None for row in {type(row): row for row in table}.values()
    )


def _frame_values(name: str, frame: Any) -> Any:
    kinds = set(frame.dtypes)
    if len(kinds) == 1 and isinstance(kind := kinds.pop(), np.dtype) and kind.kind in "biuf":
        return frame.to_numpy()
    array = np.empty(frame.shape, np.float32)
    for i, (label, column) in enumerate(frame.items()):
        try:
            array[:, i] = column.to_numpy(dtype=np.float32, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The column {label!r} of {name} is not numeric ({error}). Recode or drop it."
            ) from None
    return array
