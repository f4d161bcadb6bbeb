"""Exact sums over categorical variables, in float64.

The enumerated variables count up like an odometer, and each of the others gives a sum of
exponentials. A lone 0/1 unit is a variable whose first level has no couplings.
"""

import math
from typing import Any

import numpy as np

from boltzmann.backends.cpu.exact.enumeration import Tallies, padded
from boltzmann.backends.cpu.exact.state_sums import added_up, in_pieces
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import inline, kernel
from boltzmann.backends.cpu.toolkit.simd import load, store
from boltzmann.backends.cpu.toolkit.vector_math import exp64
from boltzmann.structure.links import Indices
from boltzmann.support.arguments import Floats

_NEAR_OVERFLOW, _TERMS_PER_UNIT = 1e300, 8


class LevelSums:
    """As `StateSums`, for variables of so many `sizes` in units, and so many states."""

    def __init__(self, couplings: Floats, sizes: Indices, n_states: Indices) -> None:
        self._starts = np.r_[0, n_states.cumsum()]
        self._n_counted = int(np.r_[0, sizes.cumsum()].searchsorted(len(couplings)))
        #: Where each unit lies among the levels.
        self._places = np.arange(sizes.sum()) + (n_states - sizes).cumsum().repeat(sizes)
        self._rows = self._places[: len(couplings)]
        self._couplings = np.zeros((self._starts[self._n_counted], self._starts[-1]))
        self._couplings[np.ix_(self._rows, self._places)] = couplings
        self._n_steps = math.prod(n_states[: self._n_counted].tolist())

    def log_totals(self, biases: Floats) -> Floats:
        """Compute log Σ exp(harmony) for each row of biases."""
        return added_up(self._pieces(biases, lambda rows: None), len(biases))

    def moments(
        self, biases: Floats, row_weights: Floats, with_totals: bool = False
    ) -> tuple[Any, Floats, Floats]:
        """Compute each row's log total and means, and Σ row weight · ⟨x_e x_j⟩ for enumerated e."""
        log_totals, pairs = self.log_totals(biases), np.zeros_like(self._couplings)
        means = np.zeros((len(biases), self._starts[-1]))

        def tallies_for(rows: slice) -> Tallies:
            sums = np.zeros_like(means[rows]), np.zeros_like(pairs)
            return Tallies(log_totals[rows], row_weights[rows], *sums, None, None)

        for rows, _, tallies in self._pieces(biases, tallies_for):
            means[rows] += tallies.means
            pairs += tallies.pairs
        means = means.take(self._places, axis=1).clip(0, 1)
        return log_totals, means, pairs[np.ix_(self._rows, self._places)]

    def _pieces(self, biases: Floats, tallies_for: Any) -> Any:
        def run(rows: slice, first: int, last: int) -> Any:
            spread = np.zeros((len(biases[rows]), self._starts[-1]))
            spread[:, self._places] = biases[rows]
            out, tallies = np.empty(len(spread)), tallies_for(rows)
            space = padded(spread[:1])[0], np.empty(self._n_counted, np.int64)
            _enumerate(out, spread, self._couplings, self._starts, *space, first, last, tallies)
            return rows, out, tallies

        return in_pieces(run, len(biases), self._n_steps, _TERMS_PER_UNIT * int(self._starts[-1]))


@inline
def _turn(fields: Any, couplings: Any, level: int, sign: float) -> Any:
    """Turn a level on (+1) or off (-1), and return the change in harmony."""
    row = couplings[level]
    for j in range(np.uint64(len(fields))):
        fields[j] += sign * row[j]
    return sign * fields[level]


@inline
def _closed_form(chances: Any, fields: Any, starts: Any, tallies: Any) -> float:
    """Return the log sum over variables that share no edge. With `tallies`, leave their chances."""
    log_sum, factor = 0.0, 1.0
    for v in range(len(starts) - 1):
        peak = fields[starts[v]]
        for j in range(np.uint64(starts[v]), np.uint64(starts[v + 1])):
            peak = fields[j] if fields[j] > peak else peak
        for j in range(np.uint64(starts[v]), np.uint64(starts[v + 1])):
            chances[j] = fields[j] - peak
        log_sum += peak
    for at in range(starts[0], starts[-1], LANES):
        store(chances, (at,), exp64(load(chances, (at,), LANES)))
    for v in range(len(starts) - 1):
        own = 0.0
        for j in range(np.uint64(starts[v]), np.uint64(starts[v + 1])):
            own += chances[j]
        if tallies is not None:
            for j in range(np.uint64(starts[v]), np.uint64(starts[v + 1])):
                chances[j] /= own
        factor *= own
        if factor > _NEAR_OVERFLOW:
            log_sum, factor = log_sum + math.log(factor), 1.0
    for j in range(starts[-1], len(chances)):
        chances[j] = 0.0
    return log_sum + math.log(factor)


@inline
def _tally(tallies: Tallies, row: int, probability: float, chances: Any, levels: Any) -> None:
    n = np.uint64(tallies.means.shape[1])
    for j in range(len(tallies.pairs)):
        chances[j] = 0.0
    for level in levels:
        chances[level] = 1.0
    for j in range(n):
        tallies.means[row, j] += probability * chances[j]
    weight = probability * tallies.row_weights[row]
    for level in levels:
        pairs = tallies.pairs[level]
        for j in range(n):
            pairs[j] += weight * chances[j]


@kernel
def _enumerate(
    out: Any, biases: Any, couplings: Any, starts: Any, chances: Any, levels: Any, first: int,
    last: int, tallies: Any,
) -> None:  # fmt: skip
    """Do as `enumerate_states`. The biases are used up. `levels` gets each digit's level."""
    for row in range(len(biases)):
        fields, harmony, number, peak, mass = biases[row], 0.0, first, -np.inf, 0.0
        for v in range(len(levels)):
            number, digit = divmod(number, starts[v + 1] - starts[v])
            levels[v] = starts[v] + digit
            harmony += _turn(fields, couplings, levels[v], 1.0)
        for step in range(first, last):
            for v in range(len(levels) if step > first else 0):
                harmony += _turn(fields, couplings, levels[v], -1.0)
                levels[v] = levels[v] + 1 if levels[v] + 1 < starts[v + 1] else starts[v]
                harmony += _turn(fields, couplings, levels[v], 1.0)
                if levels[v] > starts[v]:
                    break
            term = harmony + _closed_form(chances, fields, starts[len(levels) :], tallies)
            if tallies is None:
                ratio = math.exp(-abs(term - peak))
                peak, mass = (term, mass * ratio + 1.0) if term > peak else (peak, mass + ratio)
            else:
                _tally(tallies, row, math.exp(term - tallies.log_totals[row]), chances, levels)
        out[row] = peak + math.log(mass)
