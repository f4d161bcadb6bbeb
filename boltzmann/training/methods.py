"""Ways to estimate the model term by sampling."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from boltzmann.backends.interface import Chains
from boltzmann.sampling.ladder import Ladder
from boltzmann.support.arguments import whole_number
from boltzmann.support.noise import Purpose
from boltzmann.training.phases import Phases, SampledMethod


@dataclass(frozen=True)
class CD(SampledMethod):
    """Contrastive divergence: the model term is k sweeps on from the data term's states.

    Parameters
    ----------
    k : int
        Sweeps per update. The gradient is biased, less so as k grows.
    clamped_sweeps : int
        Sweeps for the data term, where it has to be sampled.
    """

    k: int = 1
    is_persistent: ClassVar[bool] = False

    def begin(self, phases: Phases) -> Chains:
        """Make room for one chain per row of a batch."""
        return phases.new_chains(phases.batches.largest)

    def advance(self, phases: Phases, data: Chains, update: int) -> None:
        """Restart the chains at the data and sweep them."""
        chains = phases.latest[1]
        chains.bits[...] = data.bits
        phases.sweep(chains, update)


@dataclass(frozen=True)
class PCD(SampledMethod):
    """Persistent contrastive divergence: the model term's chains carry on between updates.

    Parameters
    ----------
    k : int
        Sweeps per update.
    n_chains : int, optional
        By default as many as a batch has rows. They start at random rows of the data.
    clamped_sweeps : int
        Sweeps for the data term, where it has to be sampled.
    """

    k: int = 1
    n_chains: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_chains is not None:
            whole_number("n_chains", self.n_chains)

    def n_sampled(self, batch_rows: int) -> int:
        """Count the chains whose states make up the model term."""
        return self.n_chains or batch_rows

    def begin(self, phases: Phases) -> Chains:
        """Start the chains at the data."""
        return phases.chains_from_data(self.n_sampled(phases.batches.largest))

    def advance(self, phases: Phases, data: Chains, update: int) -> None:
        """Sweep the chains from where they are."""
        phases.sweep(phases.chains, update)


@dataclass(frozen=True)
class Tempering(PCD):
    """Persistent chains with parallel tempering, for data on which plain chains stop mixing.

    Each chain has replicas from β = 1 down to 0, and neighbours may swap before each update's
    sweeps. The ladder tunes itself at each record of the history.

    Parameters
    ----------
    k : int
        Sweeps of every replica per update.
    n_chains : int
        Chains at each temperature.
    n_temperatures : int
    clamped_sweeps : int
        Sweeps for the data term, where it has to be sampled.
    """

    n_chains: int | None = 128
    n_temperatures: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("n_temperatures", self.n_temperatures, minimum=2)

    def sweeps_per_update(self, batch_rows: int) -> int:
        """Count the sweeps of all replicas in one update."""
        return super().sweeps_per_update(batch_rows) * self.n_temperatures

    def begin(self, phases: Phases) -> Chains:
        """Start all replicas at the data, on an even ladder."""
        n_chains = self.n_sampled(phases.batches.largest)
        chains = phases.chains_from_data(n_chains * self.n_temperatures)
        betas = np.linspace(1, 0, self.n_temperatures)
        phases.ladder = Ladder(phases.backend, betas, n_chains, phases.streams[Purpose.SWAPS])
        return chains

    def advance(self, phases: Phases, data: Chains, update: int) -> None:
        """Swap, then sweep."""
        assert phases.ladder
        phases.ladder.swap(phases.kernels, phases.chains, update)
        phases.sweep(phases.chains, update, phases.ladder.per_replica)
