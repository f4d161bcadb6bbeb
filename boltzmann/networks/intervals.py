"""Turn the pairs' estimates into intervals and tests, and say where those cannot be had."""

from typing import Any

import numpy as np

from boltzmann.networks.coverage import FEWEST_ROWS, Coverage
from boltzmann.networks.pairs import Pairs
from boltzmann.networks.pooling import Pooled
from boltzmann.networks.regression import PRIOR_VARIANCE
from boltzmann.structure.units import Flags
from boltzmann.support.arguments import Floats

# The data inform a coupling if they remove at least three quarters of the prior's variance.
_MOST_VARIANCE = PRIOR_VARIANCE / 4
_EMPTY_CELLS = ("never both off", "second never on alone", "first never on alone", "never both on")


class Intervals:
    """One value for each pair. Until `fill` is called, nothing is known of any."""

    def __init__(self, fitted: Floats, has_levels: bool, level: float) -> None:
        self._has_levels, self._level, self._least = has_levels, level, 0 if has_levels else -np.inf
        self.coupling, self.p_value = fitted.copy(), np.ones(len(fitted))
        self.stderr, self.high = np.full((2, len(fitted)), np.inf)
        self.low = np.full(len(fitted), self._least, np.float64)
        self._is_confounded, self._is_unsound = np.zeros((2, len(fitted)), bool)

    def fill(self, is_seen: Flags, pairs: Pairs, found: Pooled) -> None:
        """Take the estimates of the pairs that `is_seen` flags."""
        from scipy.special import fdtrc, stdtrit

        self._is_unsound[is_seen] = ~found.is_sound
        for size, own in pairs.by_size().items():
            at, blocks = np.flatnonzero(is_seen)[own], found.entries[pairs.entries_of(own)]
            variances, axes = np.linalg.eigh(found.covariances[size])
            self._is_confounded[at] = variances[:, 0] > _MOST_VARIANCE
            # Along an axis that the data do not inform, there is only the prior's noise.
            is_used = (variances <= _MOST_VARIANCE) | (np.arange(size) == 0)
            squares = np.einsum("pe,pea->pa", blocks, axes) ** 2 * is_used
            reach, n_used = stdtrit(found.freedom[own], (1 + self._level) / 2), is_used.sum(axis=1)
            if self._has_levels:
                value, low, high = _norms(squares, variances * is_used, reach)
            else:
                value, error = blocks[:, 0], variances[:, 0] ** 0.5
                low, high = value - reach * error, value + reach * error
            self.coupling[at], self.low[at], self.high[at] = value, low, high
            self.stderr[at] = (high - low) / (2 * reach)
            wald = (squares / variances).sum(axis=1) / n_used
            self.p_value[at] = fdtrc(n_used, found.freedom[own], wald)

    def respect_thin_cells(self, cells: Floats) -> None:
        """Be no surer of a coupling than of the count in its thinnest cell (Garwood 1936).

        A lower coupling would make the agreeing cells rarer, and a higher one the others. The
        normal approximation takes one coincidence of two rare units for proof.
        """
        from scipy.special import gammainc, gammaincinv

        for sign, counts in ((1, cells[[0, 1], [0, 1]]), (-1, cells[[0, 1], [1, 0]])):
            count, size = counts.min(axis=0), sign * self.coupling
            with np.errstate(divide="ignore"):
                fewest = np.where(count, gammaincinv(count, (1 - self._level) / 2), 0)
                bound = size + np.log(fewest / (count + 0.5))
            end = self.low if sign > 0 else self.high
            end[:] = sign * np.minimum(sign * end, bound)
            tail = np.where(count, gammainc(count, (count + 0.5) * np.exp(-size.clip(0))), 1)
            self.p_value = np.maximum(self.p_value, np.minimum(2 * tail, 1) * (size > 0))

    def flags(self, coverage: Coverage) -> tuple[Flags, Any]:
        """Open the ends that are not known. Tell which pairs are informed, and what is amiss."""
        is_clear, is_empty = self.p_value < 1 - self._level, coverage.cells.reshape(4, -1) == 0
        self.high[self._is_unsound & ~(is_clear & (self.coupling < 0))] = np.inf
        self.low[self._is_unsound & ~(is_clear & (self.coupling > 0))] = self._least
        silent = {
            "never known together": coverage.n_rows == 0,
            "too few rows": coverage.n_rows < FEWEST_ROWS,
            "constant": ~coverage.varies,
            "confounded": self._is_confounded & ~is_empty.any(axis=0),
        }
        one_sided = dict(zip(_EMPTY_CELLS, is_empty, strict=True))
        one_sided["too few surprises"] = self._is_unsound
        # A bound on one side is news only if it excludes zero.
        is_unbounded = np.any(list(one_sided.values()), axis=0) & ~is_clear
        reasons = silent | one_sided
        is_informed = ~np.any([*silent.values(), is_unbounded], axis=0)
        return is_informed, np.select(list(reasons.values()), list(reasons), "")


def _norms(squares: Floats, variances: Floats, reach: Floats) -> tuple[Floats, Floats, Floats]:
    """Estimate blocks' norms, from their squares and variances along independent axes.

    The squared norm less its noise has the mean t and the variance 4 s t + 2 Σ variance², with s
    the variance along the block. The interval has each t within `reach` errors of it.
    """
    value = (squares - variances).sum(axis=1)
    along = (squares * variances).sum(axis=1) / np.maximum(squares.sum(axis=1), 1e-300)
    centre, kept = value.clip(0) + 2 * reach**2 * along, value.clip(0)
    half = np.sqrt(centre**2 - kept**2 + 2 * reach**2 * (variances**2).sum(axis=1))
    return kept**0.5, (centre - half).clip(0) ** 0.5, (centre + half) ** 0.5
