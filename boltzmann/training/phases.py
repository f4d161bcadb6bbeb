"""The two terms of the likelihood gradient, ⟨x_i x_j⟩_data - ⟨x_i x_j⟩_model."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from boltzmann.backends import rules
from boltzmann.backends.interface import Array, Backend, Chains, Kernels, Phase, Sweeps
from boltzmann.sampling.engine import sweep_in_short_calls
from boltzmann.sampling.ladder import Ladder
from boltzmann.sampling.start import CLAMPED_SWEEPS
from boltzmann.structure.bits import all_units, mask_of, n_words, pack
from boltzmann.structure.units import BINARY
from boltzmann.support.arguments import require_chains, whole_number
from boltzmann.support.noise import Purpose, Stream
from boltzmann.training.batches import Batch, Batches

_MOST_GUESSES = 1024


@dataclass(frozen=True)
class SampledMethod(ABC):
    """A way to draw the states of the model term."""

    k: int
    _: KW_ONLY
    clamped_sweeps: int = CLAMPED_SWEEPS
    is_persistent: ClassVar[bool] = True

    def __post_init__(self) -> None:
        whole_number("k", self.k)
        whole_number("clamped_sweeps", self.clamped_sweeps)

    def n_sampled(self, batch_rows: int) -> int:
        """Count the chains whose states make up the model term."""
        return batch_rows

    def sweeps_per_update(self, batch_rows: int) -> int:
        """Count the sweeps of all chains in one update."""
        return self.k * self.n_sampled(batch_rows)

    @abstractmethod
    def begin(self, phases: "Phases") -> Chains:
        """Make the method's chains, with those of the model term first."""

    @abstractmethod
    def advance(self, phases: "Phases", data: Chains, update: int) -> None:
        """Move ``phases.chains`` on."""


class Phases:
    """Estimates gradients for one kernels from batches of data.

    Attributes
    ----------
    chains : Chains
        The method's chains.
    ladder : Ladder or None
        Their temperatures, if the method has several.
    latest : tuple of Chains
        The states behind the last estimate: the data term's, then the model term's.
    """

    def __init__(
        self, backend: Backend, kernels: Kernels, method: SampledMethod, batches: Batches, seed: int
    ) -> None:
        self.backend, self.kernels, self.method, self.batches = backend, kernels, method, batches
        self.streams = {purpose: Stream.of(seed, purpose) for purpose in Purpose}
        graph = kernels.graph
        self._hidden = backend.to_device(mask_of(graph.hidden, graph.n_units))
        self._everything = backend.to_device(all_units(graph.n_units))
        self._beta_one = backend.to_device(np.ones((1, 1)))
        self._data = self.new_chains(batches.largest)
        # Unknown units start from these independent draws, and are then swept.
        means = np.r_[batches.examples.independent(BINARY).chances, np.full(graph.n_hidden, 0.5)]
        self._is_sampled = (
            batches.examples.rows.missing is not None or not graph.hidden_are_independent
        )
        shape = (min(2 * batches.largest, _MOST_GUESSES) if self._is_sampled else 1), graph.n_units
        guesses = self.streams[Purpose.DATA_TERM].generator().random(shape) < means
        self._guesses = backend.to_device(pack(guesses))
        self.ladder: Ladder | None = None
        self.chains = method.begin(self)
        self._n_rows = 0
        self.point_at(0)

    def arrays(self) -> list[Array]:
        """List the arrays that one update hands on to the next, or to a record."""
        return [self._data.bits, self.chains.bits, *([self.ladder.tallies] if self.ladder else [])]

    def point_at(self, update: int) -> None:
        """Let `latest` show the chains that an update uses."""
        n_rows = self.batches.size_of(update)
        if n_rows != self._n_rows:
            method, self._n_rows = self.method, n_rows
            n_chains = method.n_sampled(self.batches.largest if method.is_persistent else n_rows)
            self.latest = self._data.rows(slice(n_rows)), self.chains.rows(slice(n_chains))

    def new_chains(self, n_chains: int) -> Chains:
        """Allocate chains with every unit off."""
        n = self.kernels.graph.n_units
        require_chains(n_chains, n)
        return self.kernels.chains(self.backend.xp.zeros((n_chains, n_words(n)), np.uint64))

    def chains_from_data(self, n_chains: int) -> Chains:
        """Start chains at random rows of the data."""
        chains, stream = self.new_chains(n_chains), self.streams[Purpose.START]
        self._clamp(chains, self.batches.random(n_chains, stream.generator()), stream, 0)
        return chains

    def sweep(self, chains: Chains, update: int, betas: Array | None = None) -> None:
        """Run the method's k free sweeps for an update."""
        betas, k = self._beta_one if betas is None else betas, self.method.k
        stream = self.streams[Purpose.MODEL_TERM]
        sweeps = Sweeps(
            stream=stream, first_sweep=update * k, n_sweeps=k, betas=betas, free=self._everything
        )
        sweep_in_short_calls(self.backend, self.kernels, chains, sweeps)

    def estimate(self, update: int, out: Array) -> None:
        """Write the gradient for an update's batch. Each term is a mean over its own rows."""
        self.point_at(update)
        data, model = self.latest
        self._clamp(data, self.batches[update], self.streams[Purpose.DATA_TERM], update)
        self.method.advance(self, data, update)
        self.kernels.moments(
            [Phase(data, 1 / len(data.bits)), Phase(model, -1 / len(model.bits))], out
        )

    def _clamp(self, chains: Chains, batch: Batch, stream: Stream, update: int) -> None:
        """Hold the known units at the batch's rows, and draw the rest."""
        bits, guesses = chains.bits, self._guesses if self._is_sampled else None
        free = self._hidden if batch.missing is None else self.backend.xp.empty_like(bits)
        known = self._hidden, *batch, batch.on.shape[1]
        # A prime stride gives a row another guess at each update.
        unknown = guesses, len(self._guesses), 101 * update
        arguments = bits, free, bits.shape[1], *known, *unknown
        self.backend.for_each(rules.hold_known_units, bits.shape, *arguments)
        if batch.missing is None and not self.kernels.graph.n_hidden:
            return
        sweeps = Sweeps(
            stream=stream,
            first_sweep=update * self.method.clamped_sweeps,
            # One sweep gives independent hidden units their exact conditional means.
            n_sweeps=self.method.clamped_sweeps if self._is_sampled else 1,
            betas=self._beta_one,
            free=free,
        )
        sweep_in_short_calls(self.backend, self.kernels, chains, sweeps)
