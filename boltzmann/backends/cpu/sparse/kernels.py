"""The CPU kernels for sparse or tiny graphs. Time and memory are linear in the edges."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.backends.adjacency import Adjacency, adjacency_of
from boltzmann.backends.costs import listed_work
from boltzmann.backends.cpu.annealing import subtract_bases
from boltzmann.backends.cpu.ascent import update_range
from boltzmann.backends.cpu.exact.pair_counts import histories_of
from boltzmann.backends.cpu.request import request_for
from boltzmann.backends.cpu.sparse import gibbs as sparse_gibbs
from boltzmann.backends.cpu.sparse import moments as sparse_moments
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import kernel
from boltzmann.backends.cpu.toolkit.threads import WORK_PER_PIECE, for_ranges
from boltzmann.backends.interface import Ascent, Centring, Chains, Kernels, Phase, Sweeps
from boltzmann.structure.bits import Bits, n_words
from boltzmann.structure.graph import Graph

# Up to this many chains, sweeping them singly beats filling a few lanes.
_FEW_CHAINS = 3
_CHAINS_AT_ONCE = 128


class SparseKernels(Kernels):
    """Couplings in the order of each unit's neighbours. Chains keep nothing but their bits."""

    def __init__(self, graph: Graph, centring: Centring, dtype: DTypeLike) -> None:
        super().__init__(graph, centring, dtype)
        couplings, biases = np.empty(2 * graph.n_edges, dtype), np.empty(graph.n_units, dtype)
        self._weights = adjacency_of(graph), couplings, biases
        self._edges, self._work = graph.edges(), listed_work(graph)
        self._n_words = n_words(graph.n_units)
        self._centring = float(centring.scale), centring.centres

    def load(self, parameters: NDArray[Any], ascent: Ascent | None = None) -> None:
        """Take new parameters."""
        _fill(*self._weights, parameters, *self._centring, ascent)

    def chains(self, bits: Bits) -> Chains:
        """Wrap packed states."""
        return Chains(bits, ())

    def sweep(self, chains: Chains, sweeps: Sweeps) -> None:
        """Run Gibbs sweeps."""
        bits = chains.bits

        def singly(start: int, stop: int) -> None:
            space = np.empty(64 * self._n_words, self.dtype), np.empty((1, 512), np.float32)
            request = request_for(sweeps.rows(slice(start, stop)))
            sparse_gibbs.sweep_singly(bits[start:stop], *self._weights, space, request)

        def in_lanes(rows: slice) -> None:
            is_whole = not rows.start and rows.stop >= len(bits)
            part, importance = sweeps if is_whole else sweeps.rows(rows), None
            if part.annealing:
                bases, which, log_weights = part.annealing
                harmonies = self._padded_harmonies(bits[rows])
                subtract_bases(harmonies, bits[rows], bases, which)
                room = np.empty((self.graph.n_units, LANES), self.dtype)
                importance = room, bases, which, harmonies, log_weights
            sparse_gibbs.sweep_lanes(
                bits[rows], *self._weights, self._space(), request_for(part), importance
            )

        # A later piece of a split request is never the whole of a small one.
        if len(bits) <= _FEW_CHAINS and not sweeps.first_chain and not sweeps.annealing:
            for_ranges(singly, len(bits), 4 * self._work * sweeps.n_sweeps)
        else:
            self._for_lanes(in_lanes, len(bits), sweeps.n_sweeps)

    def harmonies(self, bits: Bits) -> NDArray[np.float64]:
        """Compute the harmony of each packed state."""
        out = np.empty(len(bits))

        def run(rows: slice) -> None:
            out[rows] = self._padded_harmonies(bits[rows])[: len(out[rows])]

        self._for_lanes(run, len(bits), 0.5)
        return out

    def fields(self, bits: Bits, units: range, out: NDArray[Any], is_many: bool = False) -> None:
        """Write b + J x for some units, on the calling thread."""
        sparse_gibbs.compute_fields(out, units.start, bits, *self._weights, self._space())

    def moments(self, phases: Sequence[Phase], out: NDArray[Any]) -> None:
        """Write the weighted moments of the phases."""
        graph, sums = self.graph, np.zeros(self.graph.n_parameters)
        n_soft = graph.n_hidden if graph.hidden_are_independent else 0
        means = np.empty((n_soft, _CHAINS_AT_ONCE), np.float32)
        for (bits, _), weight in phases:
            for first in range(0, len(bits), _CHAINS_AT_ONCE):
                part = bits[first : first + _CHAINS_AT_ONCE]
                sparse_moments.add_phase(
                    sums, weight, len(part), histories_of(part), means, self._edges, *self._weights
                )
        sparse_moments.write_in_centring(out, sums, self._edges, *self._centring)

    def _for_lanes(self, task: Any, n_chains: int, n_sweeps: float) -> None:
        def run(start: int, stop: int) -> None:
            task(slice(LANES * start, LANES * stop))

        # Lanes share nothing, so small pieces cost little and let the threads finish together.
        work = LANES * self._work * n_sweeps
        for_ranges(run, -(-n_chains // LANES), work, 1 + int(WORK_PER_PIECE / 8 / work))

    def _padded_harmonies(self, bits: Bits) -> NDArray[np.float64]:
        out = np.empty(len(bits) + LANES)
        sparse_gibbs.compute_harmonies(out, bits, *self._weights, self._space())
        return out

    def _space(self) -> tuple[NDArray[Any], ...]:
        return sparse_gibbs.space_for(self._n_words, self.dtype)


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
