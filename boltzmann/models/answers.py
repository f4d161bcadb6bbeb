"""Give results the form and the labels of the table that they answer."""

from typing import Any

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.categorical import Categorical
from boltzmann.structure.frames import as_pandas, column_names, labelled_like
from boltzmann.structure.labels import is_a, is_frame
from boltzmann.structure.levels import labelled_frame
from boltzmann.support.arguments import Floats


def like_table(model: BoltzmannMachine, table: Any, values: Floats) -> Any:
    """Label visible rows. A frame gets a pandas frame of the labels of levels, if there are any."""
    if not (isinstance(model.unit_type, Categorical) and _has_labels(table)):
        if model.levels and isinstance(table, list | tuple) and any(map(_has_labels, table)):
            return [like_table(model, *each) for each in zip(table, values, strict=True)]
        return labelled_like(table, model.names, values)
    frame, given = (
        labelled_frame(np.atleast_2d(values), model.unit_type, model.names),
        _as_frame(table),
    )
    if model.names and column_names(given):
        frame = frame[list(given.columns)]
    frame = frame.set_axis(given.index).set_axis(given.columns, axis=1)
    return frame.iloc[0].rename(table.name) if values.ndim == 1 else frame


def by_unit(model: BoltzmannMachine, table: Any, values: Floats) -> Any:
    """Label a value for each visible unit by its variable and level, if the table has labels."""
    import pandas as pd

    if not _has_labels(table):
        return values
    given = _as_frame(table)
    named = model if model.names else model.with_names(given.columns)
    columns = pd.MultiIndex.from_tuples(named.visible_names, names=["variable", "level"])
    if values.ndim == 1:
        return pd.Series(values, columns, name=table.name)
    return pd.DataFrame(values, given.index, columns)


def _has_labels(table: Any) -> bool:
    return is_frame(table) or is_a(table, "pandas", "Series")


def _as_frame(table: Any) -> Any:
    return as_pandas(table) if is_frame(table) else table.to_frame().T
