"""Ways to estimate the model term by sampling."""

from dataclasses import dataclass

from boltzmann.arguments import whole_number
from boltzmann.backends.interface import Chains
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

    def begin(self, phases: Phases) -> Chains:
        """Make room for one chain per row of a batch."""
        return phases.new_chains(phases.batches.largest)

    def advance(self, phases: Phases, data: Chains, update: int) -> Chains:
        """Restart the chains at the data and sweep them."""
        chains = phases.chains.rows(slice(len(data.bits)))
        chains.bits[...] = data.bits
        phases.sweep(chains, update)
        return chains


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

    def begin(self, phases: Phases) -> Chains:
        """Start the chains at the data."""
        return phases.chains_from_data(self.n_chains or phases.batches.largest)

    def advance(self, phases: Phases, data: Chains, update: int) -> Chains:
        """Sweep the chains from where they are."""
        phases.sweep(phases.chains, update)
        return phases.chains
