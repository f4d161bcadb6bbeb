"""Tell whether columns depend on each other, with no model."""

import numpy as np

from boltzmann.structure.categorical import Categorical
from boltzmann.structure.rows import evenly_spaced
from boltzmann.structure.units import UnitType
from boltzmann.training.examples import Examples

_MOST_ROWS, _MOST_COLUMNS = 2000, 200
# Independent units must lose at least so many nats per row, beyond what chance would suggest.
_LEAST_LOSS = 0.2


def lowest_order(examples: Examples, unit_type: UnitType) -> int | None:
    """Return 2 if pairs of columns are clearly dependent, 3 if only larger sets are, or None."""
    rows = examples.typical(_MOST_ROWS).complete()
    n = min(rows.n_rows, examples.n_effective)
    if n < 2:
        return None
    states = rows.states(rows.n_units)
    on, is_on = examples.independent(unit_type).chances, states.is_on
    agreements = on**2 + (1 - on) ** 2
    if isinstance(unit_type, Categorical):
        # A variable's own units always depend on each other, so its commonest level stands for it.
        is_on, agreements = is_on[:, unit_type.likeliest(on)], unit_type.totals(on**2)
    columns = is_on[:, evenly_spaced(is_on.shape[1], _MOST_COLUMNS)]
    columns = columns[:, columns.std(axis=0) > 0]
    if columns.shape[1] > 1:
        # A pair's information is about r² / 2. Chance gives each n r² a mean of 1.
        squares = np.square(
            np.atleast_2d(np.corrcoef(columns.T))[np.triu_indices(columns.shape[1], 1)]
        )
        if (squares - 4 * np.log(2 * len(squares)) / n).clip(0).sum() / 2 > _LEAST_LOSS:
            return 2
    # Rows that are equal far more often than independent units would make them.
    counts = np.bincount(states.distinct()[1])
    n_equal, n_pairs = (counts * (counts - 1)).sum() / 2, rows.n_rows * (rows.n_rows - 1) / 2
    expected = n_pairs * np.prod(agreements)
    is_clear = n_equal > np.exp(2 * _LEAST_LOSS) * expected and counts.mean() > 10
    return 3 if is_clear and n == rows.n_rows else None
