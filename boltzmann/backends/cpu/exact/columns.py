"""Central moments of chosen columns, over the rows in which all of them are known."""

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.cpu.exact.pair_counts import histories_of
from boltzmann.structure.bits import all_units
from boltzmann.structure.rows import Rows
from boltzmann.support.arguments import Floats

_WORDS_AT_ONCE = 2**15


class Columns:
    """Rows turned round, so that a product over rows is an AND and a count of bits."""

    def __init__(self, rows: Rows) -> None:
        known = all_units(rows.n_units).repeat(len(rows.on), axis=0)
        self._on = histories_of(rows.on)
        self._known = histories_of(known if rows.missing is None else known & ~rows.missing)

    def central_moments(self, index: NDArray[np.intp]) -> Floats:
        """Compute the mean of each unit, or the central moment of each pair or triplet."""
        step = max(1, _WORDS_AT_ONCE // (index.shape[1] * self._on.shape[1]))
        return np.concatenate(
            [self._part(index[at : at + step].T) for at in range(0, len(index), step)]
        )

    def _part(self, units: NDArray[np.intp]) -> Floats:
        known = np.bitwise_and.reduce(self._known[units])
        on, n_known = self._on[units] & known, np.bitwise_count(known).sum(axis=1)

        def mean(*which: int) -> Floats:
            counts = np.bitwise_count(np.bitwise_and.reduce(on[list(which)])).sum(axis=1)
            return counts / np.where(n_known, n_known, np.nan)

        if len(units) == 1:
            return mean(0)
        a, b = mean(0), mean(1)
        if len(units) == 2:
            return mean(0, 1) - a * b
        c = mean(2)
        return mean(0, 1, 2) - a * mean(1, 2) - b * mean(0, 2) - c * mean(0, 1) + 2 * a * b * c
