"""The two terms of the likelihood gradient, ⟨x_i x_j⟩_data - ⟨x_i x_j⟩_model."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass

import numpy as np

from boltzmann.arguments import require_memory, whole_number
from boltzmann.backends.interface import Array, Backend, Chains, Machine, Phase, Sweeps
from boltzmann.bits import mask_of, n_words
from boltzmann.noise import Purpose, Stream
from boltzmann.sampling.start import CLAMPED_SWEEPS
from boltzmann.training.batches import Batch, Batches


@dataclass(frozen=True)
class SampledMethod(ABC):
    """A way to draw the states of the model term."""

    k: int
    _: KW_ONLY
    clamped_sweeps: int = CLAMPED_SWEEPS

    def __post_init__(self) -> None:
        whole_number("k", self.k)
        whole_number("clamped_sweeps", self.clamped_sweeps)

    @abstractmethod
    def begin(self, phases: "Phases") -> Chains:
        """Make the method's chains."""

    @abstractmethod
    def advance(self, phases: "Phases", data: Chains, update: int) -> Chains:
        """Move ``phases.chains`` on, and return those that make up the model term."""


class Phases:
    """Estimates gradients for one machine from batches of data.

    Attributes
    ----------
    chains : Chains
        The method's chains.
    latest : tuple of Chains
        The states behind the last estimate: the data term's, then the model term's.
    """

    def __init__(
        self, backend: Backend, machine: Machine, method: SampledMethod, batches: Batches, seed: int
    ) -> None:
        self.backend, self.machine, self.method, self.batches = backend, machine, method, batches
        self.streams = {purpose: Stream.of(seed, purpose) for purpose in Purpose}
        graph = machine.graph
        self._hidden = backend.to_device(mask_of(graph.hidden, graph.n_units))
        self._everything = backend.to_device(mask_of(range(graph.n_units), graph.n_units))
        self._beta_one = backend.to_device(np.ones((1, 1)))
        self._data = self.new_chains(batches.largest)
        self.chains = method.begin(self)
        self.latest = self._data, self.chains

    def new_chains(self, n_chains: int) -> Chains:
        """Allocate chains with every unit off."""
        n = self.machine.graph.n_units
        require_memory(
            f"{n_chains:,} chains of {n:,} units", 12 * n_chains * (n + 64), "Use fewer."
        )
        return self.machine.chains(self.backend.xp.zeros((n_chains, n_words(n)), np.uint64))

    def chains_from_data(self, n_chains: int) -> Chains:
        """Start chains at random rows of the data."""
        chains, stream = self.new_chains(n_chains), self.streams[Purpose.START]
        self._clamp(chains, self.batches.random(n_chains, stream.generator()), stream, 0)
        return chains

    def sweep(self, chains: Chains, update: int, betas: Array | None = None) -> None:
        """Run the method's k free sweeps for an update."""
        sweeps = Sweeps(
            stream=self.streams[Purpose.MODEL_TERM],
            first_sweep=update * self.method.k,
            count=self.method.k,
            betas=self._beta_one if betas is None else betas,
            free=self._everything,
        )
        self.machine.sweep(chains, sweeps)

    def estimate(self, update: int, out: Array) -> None:
        """Write the gradient for an update's batch. Each term is a mean over its own rows."""
        batch = self.batches[update]
        data = self._data.rows(slice(len(batch.on)))
        self._clamp(data, batch, self.streams[Purpose.DATA_TERM], update)
        model = self.method.advance(self, data, update)
        phases = Phase(data, 1 / len(data.bits)), Phase(model, -1 / len(model.bits))
        self.machine.moments(phases, out)
        self.latest = data, model

    def _clamp(self, chains: Chains, batch: Batch, stream: Stream, update: int) -> None:
        """Hold the visible units at the batch's rows, and draw the rest."""
        graph, width = self.machine.graph, batch.on.shape[1]
        chains.bits[:, :width] = batch.on
        if not graph.n_hidden:
            return
        chains.bits[:, width:] = 0
        sweeps = Sweeps(
            stream=stream,
            first_sweep=update * self.method.clamped_sweeps,
            # One sweep gives independent hidden units their exact conditional means.
            count=1 if graph.hidden_are_independent else self.method.clamped_sweeps,
            betas=self._beta_one,
            free=self._hidden,
        )
        self.machine.sweep(chains, sweeps)
