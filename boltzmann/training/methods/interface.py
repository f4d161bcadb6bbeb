"""What the training loop asks of a method."""

from abc import ABC, abstractmethod
from typing import Any

from boltzmann.backends.interface import Array, Chains
from boltzmann.sampling.start import CLAMPED_SWEEPS
from boltzmann.support.arguments import optional
from boltzmann.training.batches import Batch
from boltzmann.training.examples import Examples
from boltzmann.training.sampler import Sampler


class Estimator(ABC):
    """One run's use of a method. It owns all that the method carries from update to update."""

    #: The states of the latest model term, if it has any.
    chains: Chains | None = None

    @abstractmethod
    def estimate(self, batch: Batch, update: int, out: Array) -> None:
        """Write the gradient, in the sampler's coordinates. Its `data` holds the batch, drawn."""

    def adapt(self, n_done: int) -> dict[str, float]:
        """End a stretch of updates: tune the method, and say how the stretch went."""
        return {}

    def state(self) -> dict[str, Any]:
        """Copy all that `restore` needs. It is asked for at each update, so it must be quick."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Go back to a state, whose arrays are now on the host."""


class Method(ABC):
    """A way to get the gradient of the mean log-likelihood, or of a stand-in for it."""

    #: Sweeps for the data term, where it has to be sampled.
    clamped_sweeps: int = CLAMPED_SWEEPS
    #: Whether the run ends by setting the weights of far-apart modes.
    calibrate: bool = False

    @abstractmethod
    def estimator(self, sampler: Sampler) -> Estimator:
        """Begin a run."""

    def is_sampled(self, examples: Examples) -> bool:
        """Tell whether the gradient on these rows depends on draws."""
        return True

    def n_sampled(self, batch_rows: int) -> int:
        """Count the chains whose states make up the model term."""
        return batch_rows

    def sweeps(self, batch_rows: int) -> tuple[int, int]:
        """Count the chains that an update sweeps for its model term, and their sweeps."""
        return batch_rows, 1


def checked_method(method: Any) -> Any:
    """Check a ``method=`` argument, which may be None."""
    return optional("method", method, Method, "bz.CD(k), bz.PCD(k) or bz.Exact()")
