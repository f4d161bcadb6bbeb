"""The settings of one training run."""

from dataclasses import dataclass, field
from typing import Any

from boltzmann.backends.costs import TERM_WORK, Pace
from boltzmann.models.model import BoltzmannMachine
from boltzmann.training.optimizers import Optimizer
from boltzmann.training.penalty import Penalty
from boltzmann.training.trainer import N_STRETCHES

_MOST_EPOCH_STRETCHES, _ITERATIONS_PER_STRETCH = 200, 10
# Around its sweeps, an update has the fixed cost of so many more.
_OVERHEADS_PER_UPDATE = 12
# What it costs to move one coupling and lay it out.
_STEP_WORK = 100
_HUGE = 2**20
# Adapting a huge model lays out all its couplings afresh.
_SHORTEST_HUGE_STRETCH = 10


def is_huge(model: BoltzmannMachine) -> bool:
    """Tell whether a model is so large that each pass over its parameters counts."""
    return model.graph.n_parameters > _HUGE


@dataclass(frozen=True)
class Recipe:
    """The settings that a fit used.

    Attributes
    ----------
    method, optimizer, penalty, batch_size, shuffle, frozen
        As for `train`. An L-BFGS run has no optimizer and no batch size.
    n_updates : int
        Updates, or the most iterations of L-BFGS.
    is_in_epochs : bool
        Whether the length was given in epochs.
    pace : Pace
        The speed of the device for which the length was chosen.
    """

    method: Any
    optimizer: Optimizer | None
    penalty: Penalty
    n_updates: int
    batch_size: int | None
    shuffle: bool = True
    is_in_epochs: bool = False
    frozen: Any = field(default=None, repr=False, compare=False)
    pace: Pace = field(default_factory=Pace, repr=False, compare=False)

    def stretch(self, model: BoltzmannMachine, n_rows: int) -> int:
        """Count the updates after which the run adapts, and by default takes a record."""
        if self.batch_size is None:
            return _ITERATIONS_PER_STRETCH
        per_epoch = -(-n_rows // self.batch_size)
        epochs, left_over = divmod(self.n_updates, per_epoch)
        is_by_epoch = self.is_in_epochs and not left_over and epochs <= _MOST_EPOCH_STRETCHES
        if is_by_epoch:
            return per_epoch
        return max(-(-self.n_updates // N_STRETCHES), _SHORTEST_HUGE_STRETCH * is_huge(model))

    def work_per_update(self, model: BoltzmannMachine, n_rows: int) -> float:
        """Estimate the cost of an update."""
        graph, pace = model.graph, self.pace
        if self.batch_size is None:
            return n_rows * (graph.n_edges + TERM_WORK * graph.n_units)
        rows = min(self.batch_size, n_rows)
        n_chains, k = self.method.sweeps(rows)
        fixed = pace.work(graph, 0, k) + _OVERHEADS_PER_UPDATE * pace.overhead
        # States are then so sparse, or memory so slow, that the step rivals the sweeps.
        if graph.levels or is_huge(model):
            fixed += _STEP_WORK * graph.n_edges / pace.speedup
        return pace.work(graph, 2 * rows + n_chains * k) + fixed
