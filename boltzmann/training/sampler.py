"""Gibbs sweeps on a model whose parameters move."""

from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import DTypeLike

from boltzmann.backends import rules
from boltzmann.backends.interface import Array, Backend, Chains, Kernels, Sweeps
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import sweep_in_short_calls, sweeps_per_call
from boltzmann.structure.independent import Independent
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats, require_chains
from boltzmann.support.noise import Purpose, Stream
from boltzmann.training.batches import Batch, Batches
from boltzmann.training.coordinates import Coordinates

_MOST_GUESSES = 1024
_DIVERGED = 1e9


class Sampler:
    """Parameters on a device, with the kernels that sweep under them. Methods are written on it.

    Attributes
    ----------
    parameters : device array
        In the `coordinates`. After a change, ``kernels.load`` must be given them.
    data : Chains
        The states of the latest data term.
    """

    def __init__(
        self, backend: Backend, coordinates: Coordinates, batches: Batches, n_chains: int,
        clamped_sweeps: int, seed: int, dtype: DTypeLike = np.float32,
    ) -> None:  # fmt: skip
        self.backend, self.coordinates, self.batches, self.seed = (
            backend,
            coordinates,
            batches,
            seed,
        )
        self.graph, self._n_chains = coordinates.template.graph, n_chains
        self.parameters = backend.to_device(coordinates.first(seed).astype(dtype))
        self.kernels = self.loaded(self.parameters)
        state = States.off(1, self.graph.n_units)
        self._everything = backend.to_device(state.free)
        self._hidden = backend.to_device(state.freeing(self.graph.hidden).free)
        self._beta_one, self._clamped_sweeps = backend.to_device(np.ones((1, 1))), clamped_sweeps
        self._streams = [Stream.of(seed, each) for each in (Purpose.DATA_TERM, Purpose.MODEL_TERM)]
        self._per_call = cache(partial(sweeps_per_call, backend, self.graph))
        self.data = self._room = self.new_chains(batches.largest)

    def loaded(self, parameters: Array) -> Kernels:
        """Make kernels for some parameters, in the present coordinates."""
        centring = self.coordinates.centring
        kernels = self.backend.kernels(self.graph, centring, parameters.dtype, self._n_chains)
        kernels.load(parameters)
        return kernels

    def model(self, parameters: Array | None = None) -> BoltzmannMachine:
        """Make the model that is being swept, or that of other parameters."""
        values = self.backend.to_host(self.parameters if parameters is None else parameters)
        if values.dtype == np.float32 and not np.abs(values).max() < _DIVERGED:
            raise FloatingPointError(
                "Training diverged: parameters were no longer finite, or were beyond 1e9. Lower "
                "the learning rate or the weight decay."
            )
        return self.coordinates.model(values)

    def states(self, chains: Chains) -> States:
        """Copy the chains' states to the host."""
        return States.packed(self.backend.to_host(chains.bits).copy(), self.graph.n_units)

    def new_chains(self, n_chains: int) -> Chains:
        """Allocate chains with every unit off."""
        require_chains(n_chains, self.graph.n_units)
        shape = n_chains, self._everything.shape[1]
        return self.kernels.chains(self.backend.xp.zeros(shape, np.uint64))

    def first_chains(self, n_chains: int, betas: Floats) -> Chains:
        """Start so many chains for each temperature."""
        return self.chains_at_data(n_chains * len(betas), 0)

    def chains_at_data(self, n_chains: int, update: int) -> Chains:
        """Start chains at random rows of the data."""
        chains, stream = self.new_chains(n_chains), Stream.of(self.seed, Purpose.START)
        stream = stream.round(update) if update else stream
        self._complete(chains, self.batches.random(len(chains.bits), stream.generator()), stream, 0)
        return chains

    def sweep(self, chains: Chains, k: int, update: int, betas: Array | None = None) -> None:
        """Run an update's k sweeps, with every unit free."""
        betas = self._beta_one if betas is None else betas
        sweeps = Sweeps(self._streams[1], update * k, k, betas, self._everything)
        self._run(chains, sweeps)

    def draw_data(self, batch: Batch, update: int) -> None:
        """Set `data` to the batch's rows, with their unknown units drawn."""
        self.resize_data(len(batch.on))
        self._complete(self.data, batch, self._streams[0], update)

    def resize_data(self, n_rows: int) -> None:
        """Make `data` so long. Its memory is reused, which lets a GPU replay its launches."""
        if n_rows > len(self._room.bits):
            self._room = self.new_chains(n_rows)
        if n_rows != len(self.data.bits):
            self.data = self._room.rows(slice(n_rows))

    def hidden_activity(self) -> Array:
        """Compute how often each hidden unit is on in `data`, on the device."""
        words, shifts = self._hidden_places
        return ((self.data.bits.take(words, axis=1) >> shifts) & 1).mean(axis=0)

    @cached_property
    def _hidden_places(self) -> list[Array]:
        words, shifts = np.divmod(np.arange(self.graph.n_visible, self.graph.n_units), 64)
        return [self.backend.to_device(each) for each in (words, shifts.astype(np.uint64))]

    @cached_property
    def _guesses(self) -> Array:
        """Independent draws, from which unknown units start."""
        visible = self.batches.examples.independent(self.coordinates.template.unit_type)
        chances = np.r_[visible.chances, np.full(self.graph.n_hidden, 0.5)]
        shape = min(2 * self.batches.largest, _MOST_GUESSES), len(chances)
        units = Independent(visible.unit_type, np.broadcast_to(chances, shape))
        return self.backend.to_device(units.draw(self._streams[0].generator()).bits)

    def _complete(self, chains: Chains, batch: Batch, stream: Stream, update: int) -> None:
        bits, (on, missing, _), free, count = chains.bits, batch, self._hidden, 1
        if missing is None and self.graph.hidden_are_independent:
            # One sweep draws these hidden units exactly, whatever they were, and gives their means.
            bits[:, : on.shape[1]] = on
        else:
            free = free if missing is None else self.backend.xp.empty_like(bits)
            known, count = (self._hidden, on, missing, on.shape[1]), self._clamped_sweeps
            # A prime stride gives a row another guess at each update.
            guesses = self._guesses, len(self._guesses), 101 * update
            arguments = bits, free, bits.shape[1], *known, *guesses
            self.backend.for_each(rules.hold_known_units, bits.shape, *arguments)
        if self.graph.n_hidden or missing is not None:
            sweeps = Sweeps(stream, update * self._clamped_sweeps, count, self._beta_one, free)
            self._run(chains, sweeps)

    def _run(self, chains: Chains, sweeps: Sweeps) -> None:
        # Working out that a request is short takes a tenth as long as the request.
        if sweeps.n_sweeps <= self._per_call(len(chains.bits)):
            self.kernels.sweep(chains, sweeps)
        else:
            sweep_in_short_calls(self.backend, self.kernels, chains, sweeps)
