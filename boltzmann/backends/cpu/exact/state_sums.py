"""Run the enumeration kernels: split the work, and put the pieces together in a fixed order."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from boltzmann.backends.costs import TABLE_WORK
from boltzmann.backends.cpu.exact import enumeration
from boltzmann.backends.cpu.exact.enumeration import Tallies
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.threads import in_order
from boltzmann.structure.bits import Bits, unpack
from boltzmann.support.arguments import Floats

_TERMS_PER_PIECE = 2**23
_PIECES_IN_MEMORY = 64
_ROWS_IN_CACHE = 16


class StateSums:
    """Sums over n units, of which all but the first few share no edge.

    Parameters
    ----------
    couplings : ndarray, shape (n_enumerated, n)
        Couplings of the enumerated units with all units.
    """

    def __init__(self, couplings: Floats) -> None:
        self._n_enumerated, self._n = couplings.shape
        self._terms = enumeration.terms_for(couplings)
        self._n_steps = 2 ** (self._n_enumerated - len(self._terms.lane_states))
        self._step_terms = LANES * (self._n - self._n_enumerated + 4)

    def log_totals(self, biases: Floats) -> Floats:
        """Compute log Σ exp(harmony) for each row of biases."""
        if not self._n_enumerated:
            out = np.empty(len(biases))
            enumeration.sum_softplus(out, biases)
            return out
        return added_up(self._pieces(biases, lambda rows: None), len(biases))

    def moments(
        self, biases: Floats, row_weights: Floats, with_totals: bool = False
    ) -> tuple[Any, Floats, Floats]:
        """Compute each row's log total and means, and Σ row weight · ⟨x_e x_j⟩ for enumerated e.

        The log totals may be None unless asked for.
        """
        pairs = np.zeros((self._n_enumerated, self._n))
        log_totals: Any = self.log_totals(biases) if self._n_enumerated or with_totals else None
        if not self._n_enumerated:
            means = biases.copy()
            enumeration.apply_sigmoid(means.reshape(-1))
            return log_totals, means, pairs

        def tallies_for(rows: slice) -> Tallies:
            values, running = np.zeros((2, self._n, LANES))
            by_lane = np.zeros((*pairs.shape, LANES))
            means = np.empty_like(biases[rows])
            return Tallies(log_totals[rows], row_weights[rows], means, by_lane, values, running)

        means = np.zeros_like(biases)
        for rows, _, tallies in self._pieces(biases, tallies_for):
            means[rows] += tallies.means
            pairs += tallies.pairs.sum(axis=2)
        return log_totals, means.clip(0, 1), pairs

    def _pieces(self, biases: Floats, tallies_for: Any) -> Any:
        """Yield (rows, log totals, tallies)."""

        def run(rows: slice, first: int, last: int) -> Any:
            out, tallies = np.empty(len(biases[rows])), tallies_for(rows)
            space = np.zeros((3, self._n + LANES))
            enumeration.enumerate_states(
                out, biases[rows], self._terms, space, first, last, tallies
            )
            return rows, out, tallies

        return in_pieces(run, len(biases), self._n_steps, self._step_terms)


def added_up(pieces: Iterator[Any], n_rows: int) -> Floats:
    """Put the log totals of some pieces together, row by row."""
    out = np.full(n_rows, -np.inf)
    for rows, log_totals, _ in pieces:
        out[rows] = np.logaddexp(out[rows], log_totals)
    return out


def in_pieces(
    run: Callable[[slice, int, int], Any], n_rows: int, n_steps: int, step_terms: int
) -> Iterator[Any]:
    """Yield ``run(rows, first step, last step)``, for pieces that depend only on the request."""
    steps = min(n_steps, max(1, _TERMS_PER_PIECE // step_terms))
    height, per_row = max(1, _TERMS_PER_PIECE // (steps * step_terms)), -(-n_steps // steps)
    work = min(height, n_rows) * steps * step_terms * TABLE_WORK

    def one(piece: int) -> Any:
        row, first = piece // per_row * height, piece % per_row * steps
        return run(slice(row, row + height), first, min(first + steps, n_steps))

    return in_order(one, per_row * -(-n_rows // height), work, _PIECES_IN_MEMORY)


def flipped_sums(couplings: Floats) -> Callable[[Bits, Floats], Floats] | None:
    """Prepare Σ_j softplus(a_j ± w_ij), with + where bit i is off, for an (i, j) array w.

    The result maps packed rows and their a to those sums. It is None if w is too large to tabulate.
    """
    if np.abs(couplings).max() >= enumeration.LOG_RANGE - 1:
        return None
    table, run = enumeration.padded(np.exp(couplings)), enumeration.run_length(couplings)
    totals = couplings.sum(axis=1)

    def sums(bits: Bits, biases: Floats) -> Floats:
        out, fields = np.empty((len(bits), len(table))), enumeration.padded(biases)
        for start in range(0, len(bits), _ROWS_IN_CACHE):
            rows = slice(start, start + _ROWS_IN_CACHE)
            space = np.empty((_ROWS_IN_CACHE, 2, table.shape[1]))
            enumeration.sum_flipped_softplus(out[rows], bits[rows], fields[rows], table, run, space)
        return out - unpack(bits, len(table)) * totals

    return sums
