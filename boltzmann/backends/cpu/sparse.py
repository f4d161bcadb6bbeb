"""The CPU machine for sparse or tiny graphs. Time and memory are linear in the edges."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.backends.adjacency import Adjacency, adjacency_of
from boltzmann.backends.cpu import sparse_gibbs
from boltzmann.backends.cpu.ascent import update_range
from boltzmann.backends.cpu.compiler import kernel
from boltzmann.backends.cpu.request import request_for
from boltzmann.backends.cpu.simd import count_ones
from boltzmann.backends.cpu.threads import WORK_PER_PIECE, for_ranges
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.words import NONE, transpose_words
from boltzmann.backends.interface import Ascent, Chains, Frame, Machine, Phase, Sweeps
from boltzmann.bits import Bits, n_words
from boltzmann.graph import Graph

# Up to this many chains, sweeping them singly beats filling a few lanes.
_FEW_CHAINS = 3


class SparseMachine(Machine):
    """Couplings in the order of each unit's neighbours. Chains keep nothing but their bits."""

    def __init__(self, graph: Graph, frame: Frame, dtype: DTypeLike) -> None:
        super().__init__(graph, frame, dtype)
        adjacency = adjacency_of(graph)
        self._weights = (
            adjacency,
            np.empty(2 * graph.n_edges, dtype),
            np.empty(graph.n_units, dtype),
        )
        self._edges, self._work = graph.edges(), 6 * graph.n_edges + 30 * graph.n_units

    def load(self, parameters: NDArray[Any], ascent: Ascent | None = None) -> None:
        """Take new parameters."""
        _fill(*self._weights, parameters, float(self.frame.scale), self.frame.centres, ascent)

    def chains(self, bits: Bits) -> Chains:
        """Wrap packed states."""
        return Chains(bits, ())

    def sweep(self, chains: Chains, sweeps: Sweeps) -> None:
        """Run Gibbs sweeps."""
        bits, n_units = chains.bits, 64 * n_words(self.graph.n_units)

        def singly(start: int, stop: int) -> None:
            space = np.empty(n_units, self.dtype), np.empty(sparse_gibbs.NOISE, np.float32)
            request = request_for(sweeps.rows(slice(start, stop)))
            sparse_gibbs.sweep_singly(bits[start:stop], *self._weights, space, request)

        def in_lanes(rows: slice) -> None:
            part, ledger = sweeps.rows(rows), None
            if part.annealing:
                ledger = (
                    part.annealing.base,
                    self._padded_scores(bits[rows]),
                    part.annealing.log_weights,
                )
            sparse_gibbs.sweep_lanes(
                bits[rows], *self._weights, self._space(), request_for(part), ledger
            )

        # A later piece of a split request is never the whole of a small one.
        if len(bits) <= _FEW_CHAINS and not sweeps.first_chain and not sweeps.annealing:
            for_ranges(singly, len(bits), 4 * self._work * sweeps.count)
        else:
            self._for_lanes(in_lanes, len(bits), sweeps.count)

    def scores(self, bits: Bits) -> NDArray[np.float64]:
        """Compute the score of each packed state."""
        out = np.empty(len(bits))

        def run(rows: slice) -> None:
            out[rows] = self._padded_scores(bits[rows])[: len(out[rows])]

        self._for_lanes(run, len(bits), 0.5)
        return out

    def fields(self, bits: Bits, units: range, out: NDArray[Any], is_many: bool = False) -> None:
        """Write b + J x for some units, on the calling thread."""
        sparse_gibbs.compute_fields(out, units.start, bits, *self._weights, self._space())

    def moments(self, phases: Sequence[Phase], out: NDArray[Any]) -> None:
        """Write the weighted moments of the phases."""
        graph, (scale, centres) = self.graph, self.frame
        lower, higher = self._edges
        soft = graph.hidden if graph.hidden_are_independent else range(graph.n_units, graph.n_units)
        sums, square = np.zeros(graph.n_parameters), np.empty(64, np.uint64)
        histories = np.empty(64 * n_words(graph.n_units), np.uint64)
        for (bits, _), weight in phases:
            for first in range(0, len(bits), 64):
                bundle = bits[first : first + 64]
                means = np.empty((len(bundle), len(soft)))
                if soft:
                    self.fields(bundle, soft, means)
                    means = 0.5 + 0.5 * np.tanh(0.5 * means)
                _add_bundle(sums, weight, bundle, means, lower, higher, histories, square)
        # Σ w (x_i - m_i)(x_j - m_j) = Σ w x_i x_j - m_i Σ w x_j - m_j Σ w x_i, as Σ w = 0.
        firsts, pairs = sums[: graph.n_units], sums[graph.n_units :]
        pairs -= centres[lower] * firsts[higher] + centres[higher] * firsts[lower]
        out[: graph.n_units], out[graph.n_units :] = scale * firsts, scale**2 * pairs

    def _for_lanes(self, task: Any, n_chains: int, n_sweeps: float) -> None:
        def run(start: int, stop: int) -> None:
            task(slice(LANES * start, LANES * stop))

        # Lanes share nothing, so small pieces cost little and let the threads finish together.
        work = LANES * self._work * n_sweeps
        for_ranges(run, -(-n_chains // LANES), work, 1 + int(WORK_PER_PIECE / 8 / work))

    def _padded_scores(self, bits: Bits) -> NDArray[np.float64]:
        out = np.empty(len(bits) + LANES)
        sparse_gibbs.compute_scores(out, bits, *self._weights, self._space())
        return out

    def _space(self) -> tuple[NDArray[Any], ...]:
        lanes, free = np.empty((2, 64 * n_words(self.graph.n_units)), np.uint16)
        noise = np.empty(sparse_gibbs.NOISE, np.float32)
        return lanes, free, np.empty(64, np.uint64), noise, np.empty(LANES, self.dtype)


@kernel
def _fill(
    graph: Adjacency, couplings: Any, biases: Any, parameters: Any, scale: float, centres: Any,
    ascent: Any,
) -> None:  # fmt: skip
    if ascent is not None:
        update_range(0, len(biases), parameters, ascent, False)
        update_range(len(biases), len(parameters), parameters, ascent, True)
    for unit in range(len(biases)):
        bias = parameters[unit] * scale
        for entry in range(graph.first_entry[unit], graph.first_entry[unit + 1]):
            couplings[entry] = parameters[graph.places[entry]] * scale * scale
            bias -= couplings[entry] * centres[graph.neighbours[entry]]
        biases[unit] = bias


@kernel
def _add_bundle(
    sums: Any, weight: float, bits: Any, means: Any, lower: Any, higher: Any, histories: Any,
    square: Any,
) -> None:  # fmt: skip
    """Add the moments of up to 64 chains. The last units enter through `means`."""
    n = len(sums) - len(lower)
    n_hard = n - means.shape[1]
    for w in range(bits.shape[1]):
        for c in range(64):
            square[c] = bits[c, w] if c < len(bits) else NONE
        transpose_words(square)
        for i in range(64):
            histories[64 * w + i] = square[i]
    for unit in range(n_hard):
        sums[unit] += weight * count_ones(histories[unit])
    for c in range(len(means)):
        for unit in range(n_hard, n):
            sums[unit] += weight * means[c, unit - n_hard]
    for edge in range(len(lower)):
        history, other = histories[lower[edge]], higher[edge]
        if other < n_hard:
            sums[n + edge] += weight * count_ones(history & histories[other])
        else:
            for c in range(len(means)):
                sums[n + edge] += (
                    weight * means[c, other - n_hard] * ((history >> np.uint64(c)) & 1)
                )
