"""Complete rows without repeats, and the independent groups that they came in."""

import numpy as np

from boltzmann.inference.basins import is_empty
from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.pairs import Pairs
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats
from boltzmann.training.examples import Examples


def counts_of(examples: Examples) -> Floats:
    """Say how many independent rows each example is worth."""
    if examples.shares is None:
        return np.ones(len(examples))
    return examples.shares * examples.n_effective


def without_empty_rows(examples: Examples) -> Examples:
    """Leave out the rows in which every cell is missing."""
    kept = np.flatnonzero(~is_empty(examples.rows))
    return examples if len(kept) == len(examples) else examples.take(kept)


def n_groups_of(examples: Examples) -> float:
    """Count the independent groups, as if they had equal weights (Kish 1965)."""
    if examples.groups is None:
        return examples.n_effective
    totals = np.bincount(examples.groups, counts_of(examples))
    return float(totals.sum() ** 2 / (totals @ totals))


def design_effects(model: BoltzmannMachine, pairs: Pairs, examples: Examples) -> Floats:
    """Estimate how many times more each pair's covariance varies than with independent rows.

    Few groups make that noisy, so none is put below the mean of all.
    """
    if examples.groups is None:
        return np.ones(len(pairs))
    counts, levels = counts_of(examples), examples.rows.levels()
    means = examples.independent(model.unit_type).chances
    codes = np.nan_to_num(levels - means) @ pairs.coding
    at, weighted = (pairs.first_codes, pairs.second_codes), codes * counts[:, None]
    mean = (weighted.T @ codes)[at] / counts.sum()
    alone = ((weighted * codes).T @ codes**2)[at] - counts.sum() * mean**2
    order = np.argsort(examples.groups, kind="stable")
    together = np.zeros(len(mean))
    for rows in np.split(order, np.flatnonzero(np.diff(examples.groups[order])) + 1):
        together += ((weighted[rows].T @ codes[rows])[at] - counts[rows].sum() * mean) ** 2
    sums = [np.bincount(pairs.owners, each, len(pairs)) for each in (together, alone)]
    n_groups = n_groups_of(examples)
    ratios = sums[0] / np.maximum(sums[1], 1e-9) * n_groups / max(n_groups - 1, 1)
    return ratios.clip(max(ratios.mean(), 1))


class Observations:
    """The distinct ones among `states`, which are the examples with their gaps filled.

    Attributes
    ----------
    states : States
    weights : ndarray, shape (n_distinct,)
        They add up to the number of independent rows that the examples are worth.
    design_effect : float
        How many of the examples are worth one independent row.
    """

    def __init__(self, examples: Examples, states: States, design_effect: float = 1.0) -> None:
        from scipy import sparse

        self.states, which = states.distinct()
        counts, self.design_effect = counts_of(examples), design_effect
        self.weights = np.bincount(which, counts) / design_effect
        self._n_groups = n_groups_of(examples)
        if examples.groups is None:
            # Rows can be worth more than their number only if their weights count repeats.
            squares = counts if examples.n_effective > len(examples) else counts**2
            self._sums = sparse.diags_array(np.bincount(which, squares) ** 0.5 / design_effect)
        else:
            groups = np.unique(examples.groups, return_inverse=True)[1]
            self._sums = sparse.csr_array((counts / design_effect, (groups, which)))

    def by_group(self, values: Floats) -> Floats:
        """Add up values, shape (n_distinct, ...), into independent parts of their weighted sum."""
        return self._sums @ values

    def noise(self, generator: np.random.Generator) -> Floats:
        """Draw a standard normal for each of those parts."""
        return generator.standard_normal(self._sums.shape[0])

    def widening(self, n_coefficients: int) -> float:
        """Say by how much a regression's residuals understate its variances."""
        n = self.weights.sum()
        return n / max(n - n_coefficients, n / 4) * self._n_groups / max(self._n_groups - 1, 1)
