"""How often the data show each pair of variables together, and in which states."""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.observations import counts_of
from boltzmann.networks.pairs import Pairs
from boltzmann.structure.categorical import Categorical
from boltzmann.structure.links import Indices
from boltzmann.structure.units import Flags
from boltzmann.support.arguments import Floats
from boltzmann.training.examples import Examples

#: With fewer rows, no approximation of an error holds.
FEWEST_ROWS = 10
_CELLS_AT_ONCE = 2**22


class Coverage(NamedTuple):
    """Arrays with one value for each pair.

    Attributes
    ----------
    n_rows : ndarray
        The effective rows in which both variables are known.
    varies : ndarray of bool
        Whether both take more than one value in those rows.
    cells : ndarray, shape (2, 2, n_pairs)
        The effective rows in which the first and the second are so: off, or on. With levels,
        infinite.
    """

    n_rows: Floats
    varies: Flags
    cells: Floats

    @property
    def is_enough(self) -> Flags:
        """Flags of the pairs whose coupling can be estimated at all."""
        return self.varies & (self.n_rows >= FEWEST_ROWS)


def coverage_of(model: BoltzmannMachine, pairs: Pairs, examples: Examples) -> Coverage:
    """Count the rows behind each pair."""
    values, counts = examples.rows.values(model.unit_type).T, counts_of(examples)
    is_known, values = ~np.isnan(values), np.nan_to_num(values).clip(0)
    known = is_known.astype(np.float32)

    def sums(left: Any, right: Any) -> Any:
        return _products(left, right, pairs.first, pairs.second)

    def margins(weights: Any) -> tuple[Floats, ...]:
        ends = (known, known), (values, known), (known, values), (values, values)
        return tuple(sums(left * weights, right) for left, right in ends)

    def cells_of(n: Floats, first: Floats, second: Floats, both: Floats) -> Floats:
        return np.array([[n - first - second + both, second - both], [first - both, both]])

    # Whole numbers add up exactly, so what is empty or constant is told without weights.
    n, first, second, _ = plain = margins(1)
    varies = (n * sums(values**2, known) > first**2) & (n * sums(known, values**2) > second**2)
    weighted = plain if examples.shares is None else margins(counts)
    cells = np.where(cells_of(*plain) > 0, cells_of(*weighted).clip(1), 0)
    return Coverage(weighted[0], varies, np.full_like(cells, np.inf) if model.levels else cells)


def common_levels(model: BoltzmannMachine, examples: Examples) -> Flags:
    """Flag each variable's two commonest levels, and those that chance would show with any such."""
    if not isinstance(variables := model.unit_type, Categorical):
        return np.ones(model.n_visible, bool)
    counts = examples.counts[0]
    commonest = variables.likeliest(counts)
    second = variables.likeliest(np.where(commonest, -1, counts)) & (counts > 0)
    return commonest | second | (counts**2 >= examples.n_effective)


def _products(left: Floats, right: Floats, first: Indices, second: Indices) -> Floats:
    """Compute ``left[first] · right[second]``."""
    if 16 * len(first) > len(left) ** 2:
        return np.matmul(left, right.T, dtype=np.float64)[first, second]
    parts = np.array_split(np.arange(len(first)), 1 + len(first) * left.shape[1] // _CELLS_AT_ONCE)
    return np.concatenate(
        [np.einsum("pr,pr->p", left[first[p]], right[second[p]], dtype=np.float64) for p in parts]
    )
