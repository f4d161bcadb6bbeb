"""The CUDA kernels. Nothing here waits for the card."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from boltzmann.backends import rules
from boltzmann.backends.cuda import blas, evaluation
from boltzmann.backends.cuda.clock import current_clock
from boltzmann.backends.cuda.drawing import Importance, Request, States, Table, add_log_weights
from boltzmann.backends.cuda.launching import WARP, Scripts, Work
from boltzmann.backends.cuda.looping import for_each
from boltzmann.backends.cuda.toolchain import cupy
from boltzmann.backends.cuda.wiring import Source, Wiring
from boltzmann.backends.interface import Array, Ascent, Centring, Chains, Kernels, Phase, Sweeps
from boltzmann.structure.bits import WORD, n_words
from boltzmann.structure.graph import Graph

#: Chains are taken this many cells at a time, so that the scratch memory of any number fits.
CELLS_AT_ONCE = 2**27
_LAUNCHES_PER_GRAPH = 64


class CudaKernels(Kernels):
    """Fields are computed afresh for every draw, so chains keep nothing but their bits.

    Scratch memory belongs to a call, so that threads can share the kernels.
    """

    def __init__(
        self, graph: Graph, centring: Centring, dtype: DTypeLike, wiring: type[Any]
    ) -> None:
        super().__init__(graph, centring, dtype)
        self._wiring: Wiring = wiring(graph, self.dtype)
        self._scripts, width = Scripts(), WORD * n_words(graph.n_units)
        self._centres = cupy.asarray(np.pad(centring.centres, (0, width - graph.n_units)))
        self._no_room = cupy.empty(0, self.dtype)
        # Even, since two chains share their noise. The rows of a grid limit it too.
        self._slab_size = 2 * max(1, min(CELLS_AT_ONCE // width, 2**21) // 2)

    def load(self, parameters: Array, ascent: Ascent | None = None) -> None:
        """Take new parameters."""
        if ascent is not None:
            arguments = parameters, *ascent, self.graph.n_units
            for_each(rules.ascend, (1, len(parameters)), *arguments)
        source = Source(parameters, float(self.centring.scale), self._centres)
        self._scripts.get(("load", parameters.data.ptr), lambda: self._wiring.load(source)).run()

    def chains(self, bits: Array) -> Chains:
        """Wrap packed states."""
        return Chains(bits, ())

    def sweep(self, chains: Chains, sweeps: Sweeps) -> None:
        """Run Gibbs sweeps."""
        if len(chains.bits) <= self._slab_size:
            return self._sweep_slab(chains.bits, sweeps)
        for rows in self._slabs(len(chains.bits)):
            self._sweep_slab(chains.bits[rows], sweeps.rows(rows))

    def _sweep_slab(self, bits: Array, sweeps: Sweeps) -> None:
        n_chains, wiring, importance = len(bits), self._wiring, None
        clock, room = current_clock(), self._room(n_chains)
        arrays = [bits, room, clock.cells, sweeps.free, sweeps.betas]
        if annealing := sweeps.annealing:
            harmonies, first = self.harmonies(bits), States(bits.copy(), *bits.shape)
            parts, (bases, which, _) = cupy.zeros((wiring.n_importance_rows, n_chains)), annealing
            importance = Importance(
                bases, self.graph.n_units, which, parts, self.graph.last_block.start
            )
            arrays += bases, which, parts

        def plan() -> list[Work]:
            request = _request(sweeps, clock.cells)
            return wiring.sweep(States(bits, *bits.shape), request, importance, room)

        shapes = n_chains, len(sweeps.free), min(len(sweeps.betas), 2), sweeps.betas.shape[1]
        key = "sweep", sweeps.stream, sweeps.first_chain, shapes, _addresses(arrays)
        script, done = self._scripts.get(key, plan), 0
        longest = max(1, _LAUNCHES_PER_GRAPH // len(script.work))

        def run_until(stop: int) -> int:
            for start in range(done, stop, longest):
                clock.set(sweeps.first_sweep, start, sweeps.n_sweeps)
                script.run(min(longest, stop - start))
            return stop

        if sweeps.draws is not None:
            for draw, step in enumerate(sweeps.draw_steps):
                done = run_until(step + 1)
                sweeps.draws[:, draw] = bits
        if run_until(sweeps.n_sweeps) and annealing:
            request, like = _request(sweeps, clock.cells), self.dtype.type(0)
            arguments = (
                annealing.log_weights,
                harmonies,
                first,
                request,
                importance,
                len(parts),
                like,
            )
            add_log_weights.on_threads(WARP * n_chains, *arguments)()

    def harmonies(self, bits: Array) -> Array:
        """Compute the harmony of each packed state."""
        out = cupy.empty(len(bits), np.float64)
        for rows in self._slabs(len(bits)):
            self._harmony_slab(bits[rows], out[rows])
        return out

    def _harmony_slab(self, bits: Array, out: Array) -> None:
        n_chains, n, wiring = len(bits), self.graph.n_units, self._wiring
        cells, room = cupy.empty(n_chains * n, self.dtype), self._room(n_chains)

        def plan() -> list[Work]:
            states, fields = States(bits, *bits.shape), Table(cells, n, 0)
            arguments = out, states, fields, wiring.biases
            total = evaluation.sum_harmonies.on_threads(WARP * n_chains, *arguments)
            return [*wiring.fields(fields, states, 0, room), total]

        self._scripts.get(("harmonies", n_chains, _addresses([bits, out, cells, room])), plan).run()

    def moments(self, phases: Sequence[Phase], out: Array) -> None:
        """Write the weighted moments of the phases."""
        graph, wiring = self.graph, self._wiring
        n, sizes = graph.n_units, [len(phase.chains.bits) for phase in phases]
        first_mean = graph.n_visible if graph.hidden_are_independent else n
        total, most = sum(sizes), min(max(sizes), self._slab_size)
        scratch = cupy.empty(total * (2 * n + 1) + wiring.n_spare, np.float32)
        cells, room = cupy.empty(most * (n - first_mean), self.dtype), self._room(most)

        def parts() -> tuple[Array, ...]:
            values, weighted, weights, spare = cupy.split(
                scratch, np.array([n, 2 * n, 2 * n + 1]) * total
            )
            return values.reshape(total, n), weighted.reshape(total, n), weights, spare

        def plan_sides() -> list[Work]:
            (values, weighted, weights, _), work, row = parts(), [], 0
            fields, centring = (
                Table(cells, n - first_mean, first_mean),
                (float(self.centring.scale), self._centres),
            )
            for chains, weight in phases:
                for bits in (chains.bits[rows] for rows in self._slabs(len(chains.bits))):
                    states, grid = States(bits, *bits.shape), evaluation.values_grid(len(bits), n)
                    work += wiring.fields(fields, states, first_mean, room) if fields.width else []
                    sides = (
                        Table(values[row:], n, 0),
                        weighted[row:],
                        weights[row:],
                        np.float32(weight),
                    )
                    arguments = *sides, states, fields, wiring.biases, *centring
                    work.append(evaluation.write_values.on_blocks(grid, *arguments))
                    row += len(bits)
            return work

        def plan_products() -> list[Work]:
            values, weighted, weights, spare = parts()
            means = blas.product(weights[None], values, out[None, :n])
            return [means, *wiring.products(out, weighted, values, spare)]

        arrays = [out, scratch, cells, room, *(phase.chains.bits for phase in phases)]
        key = *sizes, *(phase.weight for phase in phases), _addresses(arrays)
        self._scripts.get(("sides", key), plan_sides).run()
        self._scripts.get(("products", key), plan_products).run()

    def _room(self, n_chains: int) -> Array:
        size = n_chains * self._wiring.room_per_chain
        return cupy.empty(size, self.dtype) if size else self._no_room

    def _slabs(self, n_chains: int) -> Iterator[slice]:
        size = self._slab_size
        return (slice(start, start + size) for start in range(0, n_chains, size))


def _request(sweeps: Sweeps, clock: Array) -> Request:
    assert sweeps.first_chain % 2 == 0
    (key, purpose), free, (n_rows, n_columns) = sweeps.stream, sweeps.free, sweeps.betas.shape
    return Request(
        clock,
        np.uint64(key),
        purpose,
        sweeps.first_chain,
        free,
        free.shape[1] if len(free) > 1 else 0,
        sweeps.betas,
        n_columns if n_rows > 1 else 0,
        int(n_columns > 1),
    )


def _addresses(arrays: list[Array]) -> tuple[int, ...]:
    return tuple([array.data.ptr for array in arrays])
