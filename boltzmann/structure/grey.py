"""Rows that may hold grey levels: each unit's chance of being on, in either coding."""

from typing import Any

import numpy as np

from boltzmann.structure.frames import as_array
from boltzmann.structure.labels import Names
from boltzmann.structure.rows import Rows, check_shape, read_rows
from boltzmann.structure.units import UnitType
from boltzmann.support.arguments import Floats, is_sparse


def read_rows_or_grey(
    name: str, table: Any, width: int, unit_type: UnitType, names: Names | None,
    no_missing: str | None = None,
) -> Rows | Floats:  # fmt: skip
    """Do as `read_rows`, but return a table of grey levels as an array of its own shape.

    A table is grey if all values lie from 0 to 1, and some between. So 0/1 rows for spins are
    still refused as a mix-up.
    """
    try:
        return read_rows(name, table, [width], unit_type, names, no_missing=no_missing)
    except ValueError as error:
        if unit_type.levels:
            raise
        refusal = error
    levels = as_array(name, table, names)
    check_shape(name, levels.shape, [width])
    levels = levels.toarray() if is_sparse(levels) else levels
    if ((levels < 0) | (levels > 1)).any() or not ((levels > 0) & (levels < 1)).any():
        raise refusal
    if no_missing and np.isnan(levels).any():
        raise ValueError(f"{name} has nan among its grey levels. {no_missing}")
    return levels
