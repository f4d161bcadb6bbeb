"""The CUDA machine. Nothing here waits for the card."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from boltzmann.backends.cuda import kernels
from boltzmann.backends.cuda.toolchain import prepare, xp
from boltzmann.backends.cuda.wiring import DenseWiring, SparseWiring, Stage
from boltzmann.backends.interface import Array, Ascent, Chains, Frame, Machine, Phase, Sweeps
from boltzmann.graph import Graph

# Chains are unpacked this many cells at a time, so that any number of them fits.
CELLS_AT_ONCE = 2**27


class CudaMachine(Machine):
    """Each stage of a sweep is a product for the fields and one kernel for the draw.

    Fields are computed afresh every time, so chains keep nothing but their bits.
    """

    def __init__(self, graph: Graph, frame: Frame, dtype: DTypeLike) -> None:
        super().__init__(graph, frame, dtype)
        self._wiring = (SparseWiring if graph.is_sparse else DenseWiring)(graph, self.dtype)
        self._biases, self._no_base = xp.zeros((2, graph.n_units), self.dtype)
        self._centres = xp.asarray(frame.centres[:, None], self.dtype)

    def load(self, parameters: Array, ascent: Ascent | None = None) -> None:
        """Take new parameters."""
        n, scale = self.graph.n_units, self.frame.scale
        if ascent is not None:
            arguments = parameters, ascent.gradient, *ascent.memory, ascent.step, n
            prepare(kernels.ascend, *arguments, n_threads=len(parameters))()
        self._wiring.load(parameters, scale**2)
        xp.multiply(parameters[:n], scale, out=self._biases)
        if self.frame.centres.any():
            self._biases -= self._fields(self._centres)[:, 0]

    def chains(self, bits: Array) -> Chains:
        """Wrap packed states."""
        return Chains(bits, ())

    def sweep(self, chains: Chains, sweeps: Sweeps) -> None:
        """Run Gibbs sweeps."""
        for rows in self._slabs(len(chains.bits)):
            self._sweep_slab(chains.bits[rows], sweeps.rows(rows))

    def _sweep_slab(self, bits: Array, sweeps: Sweeps) -> None:
        states, annealing = self._unpack(bits), sweeps.annealing
        narrow = sweeps._replace(betas=sweeps.betas.astype(self.dtype, order="C"))
        *updates, last_update = (self._update(each, states, narrow) for each in self._wiring.stages)
        n_threads = len(bits) * bits.shape[1]
        if draw_steps := sweeps.draw_steps:
            record = prepare(kernels.pack_states, states, sweeps.draws, n_threads=n_threads)
        summed = self._unpack(sweeps.free)[self.graph.last_block.start :] if annealing else None
        for step in range(sweeps.n_sweeps):
            for update in updates:
                update(step, step)
            if annealing and self.graph.last_block:
                self._weigh(states, summed, sweeps, step)
                last_update(step, step + 1)
            else:
                last_update(step, step)
                if annealing:
                    self._weigh(states, summed, sweeps, step)
            if step in draw_steps:
                record(draw_steps.index(step))
        packed = bits.reshape(len(bits), 1, bits.shape[1])
        prepare(kernels.pack_states, states, packed, n_threads=n_threads)(0)

    def _update(self, stage: Stage, states: Array, sweeps: Sweeps) -> Callable[[int, int], None]:
        """Make the function of (step, row of betas) that draws a stage."""
        size, n_chains = len(stage.units), states.shape[1]
        fields = xp.empty((size, n_chains), self.dtype)
        base = sweeps.annealing.base.astype(self.dtype) if sweeps.annealing else self._no_base
        key, purpose = sweeps.stream
        source = np.uint64(key), purpose, sweeps.first_chain, sweeps.first_sweep
        common = states, fields, stage.units, self._biases, base, sweeps.free, sweeps.betas, source
        if stage.inner is None:
            draw = prepare(kernels.draw_block, *common, n_threads=-(-size // 4) * n_chains)
        else:
            draw = prepare(
                kernels.draw_in_order, *common, stage.inner, n_threads=fields.size, block=size
            )
        compute_fields = stage.bind(fields, states)

        def update(step: int, beta_row: int) -> None:
            compute_fields()
            draw(step, beta_row)

        return update

    def _weigh(self, states: Array, summed: Array, sweeps: Sweeps, step: int) -> None:
        """Add a step's log weights, with the last block's `summed` units summed out."""
        assert sweeps.annealing
        (base, log_weights), block = sweeps.annealing, slice(self.graph.last_block.start, None)
        beta, next_beta = sweeps.betas[step], sweeps.betas[step + 1]
        if self.graph.last_block:
            states[block] *= 1 - summed
        fields = self._fields(states)
        log_weights += (next_beta - beta) * self._scores(states, fields)
        if self.graph.last_block:
            g = fields[block] + self._biases[block, None]
            now, then = (xp.logaddexp(0, base[block, None] + b * g) for b in (beta, next_beta))
            log_weights += (summed * (then - now)).sum(axis=0)

    def scores(self, bits: Array) -> Array:
        """Compute the score of each packed state."""
        out = xp.empty(len(bits), np.float64)
        for rows in self._slabs(len(bits)):
            states = self._unpack(bits[rows])
            out[rows] = self._scores(states, self._fields(states))
        return out

    def moments(self, phases: Sequence[Phase], out: Array) -> None:
        """Write the weighted moments of the phases."""
        graph = self.graph
        values = self._unpack(xp.concatenate([phase.chains.bits for phase in phases]))
        if graph.n_hidden and graph.hidden_are_independent:
            hidden = slice(graph.n_visible, None)
            fields = self._fields(values, only_hidden=True)[hidden] + self._biases[hidden, None]
            values[hidden] = 0.5 + 0.5 * xp.tanh(0.5 * fields)
        values = ((values - self._centres) * self.frame.scale).astype(np.float32, copy=False)
        weights = [xp.full(len(chains.bits), weight, np.float32) for chains, weight in phases]
        weighted = values * xp.concatenate(weights)
        out[: graph.n_units] = weighted.sum(axis=1, dtype=np.float64)
        self._wiring.products(weighted, values, out)

    def _scores(self, states: Array, fields: Array) -> Array:
        return (states * (0.5 * fields + self._biases[:, None])).sum(axis=0, dtype=np.float64)

    def _fields(self, states: Array, only_hidden: bool = False) -> Array:
        """Compute J · states. With `only_hidden`, the visible units' rows may be left unset."""
        fields, stages = xp.empty(states.shape, self.dtype), self._wiring.stages
        for stage in stages[-1:] if only_hidden and len(self.graph.groups) == 2 else stages:
            part = xp.empty((len(stage.units), states.shape[1]), self.dtype)
            stage.bind(part, states)()
            fields[stage.units] = part
        return fields

    def _unpack(self, bits: Array) -> Array:
        states = xp.empty((self.graph.n_units, len(bits)), self.dtype)
        prepare(kernels.unpack_states, states, bits, n_threads=states.size)()
        return states

    def _slabs(self, n_chains: int) -> Iterator[slice]:
        step = max(1, CELLS_AT_ONCE // self.graph.n_units)
        return (slice(start, start + step) for start in range(0, n_chains, step))
