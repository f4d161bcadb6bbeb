"""Labels that mark rows as depending on each other."""

from typing import Any

import numpy as np

from boltzmann.structure.frames import one_per_row
from boltzmann.structure.links import Indices


def read_groups(groups: Any, table: Any, n_rows: int, row: str = "row") -> Indices:
    """Turn the rows' labels into numbers from 0. A Series is aligned with the table's index."""
    import pandas as pd

    labels = pd.Series(groups) if getattr(groups, "ndim", 1) == 1 else ()
    if np.isscalar(groups) or not len(labels):
        raise ValueError(
            f"groups must have one label for each {row}. For stretches of a time series, pass "
            "np.arange(n_rows) // length."
        )
    numbers = pd.factorize(labels)[0]
    if isinstance(groups, pd.Series):
        numbers = pd.Series(numbers, groups.index)
    numbers = one_per_row(f"groups (one label for each {row})", numbers, table, n_rows)
    if numbers.min() < 0:
        raise ValueError(f"groups has no label for {row} {numbers.argmin()}.")
    return numbers.astype(np.intp)
