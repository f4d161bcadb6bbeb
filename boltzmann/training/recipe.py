"""The settings of a training run: checked, with defaults filled in."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from boltzmann.backends import get_backend
from boltzmann.backends.costs import TERM_WORK, Pace
from boltzmann.models.model import BoltzmannMachine
from boltzmann.support.arguments import real_number, whole_number
from boltzmann.training.examples import Examples
from boltzmann.training.methods import PCD, Tempering
from boltzmann.training.objectives import DeterministicMethod, Exact
from boltzmann.training.optimizers import Adam, Optimizer
from boltzmann.training.penalty import Penalty
from boltzmann.training.phases import SampledMethod
from boltzmann.training.search import penalty_for
from boltzmann.training.start import visible_part

_BATCH_SIZE = 256
_USUAL_METHOD = PCD(10, 128, clamped_sweeps=10)
# Takes over where its chains get stuck, on models that are small enough for so few rungs.
_TEMPERING, _MOST_UNITS_TO_TEMPER = Tempering(1, 128, 12, clamped_sweeps=10), 400
_CAREFUL_RATE, _BOLD_RATE = 0.02, 0.04
_CHEAP_TERMS = 2**22
_EPOCHS, _FEWEST_UPDATES, _MOST_UPDATES, _FEWEST_IN_BUDGET = 600, 1500, 15_000, 500
#: The work of the longest default run, in couplings added: about two minutes on two cores.
_WORK_BUDGET = 6e12
# Around its sweeps, an update has the fixed cost of so many more.
_OVERHEADS_PER_UPDATE = 12
_TRIAL_SHARE, _SHORTEST_TRIAL, _LONGEST_TRIAL, _TRIAL_ITERATIONS = 1 / 3, 600, 1500, 150
# With no validation rows, this many make the usual penalty safe; too few cannot be split.
_PLENTY_OF_ROWS, _FEWEST_TO_SPLIT = 20_000, 20
#: More rows than this do not weaken the fixed penalty of a sampled machine with hidden units.
#: Under a weaker one, modes grow far from the data, where no chain goes to remove them.
MOST_PRIOR_ROWS = 10_000


class Wishes(NamedTuple):
    """The arguments of `train` that make up a recipe, as they were given."""

    method: Any = None
    optimizer: Any = None
    penalty: Any = None
    epochs: Any = None
    batch_size: Any = None
    shuffle: bool = True

    @property
    def need_batches(self) -> bool:
        """Whether some wish makes sense only for a sampled method."""
        given = (
            self.optimizer,
            self.epochs,
            self.batch_size,
            getattr(self.penalty, "sparsity_target", None),
        )
        return any(each is not None for each in given)


@dataclass(frozen=True)
class Recipe:
    """The settings that a fit used.

    Attributes
    ----------
    method, optimizer, penalty, batch_size, shuffle
        As for `train`. A deterministic method has no optimizer and no batch size.
    n_updates : int
        Updates, or the most iterations of a deterministic method.
    chooses_penalty : bool
        Whether the penalty comes from trial runs.
    is_in_epochs : bool
        Whether the length was given in epochs.
    may_temper : bool
        Whether `Tempering` takes the method's place if the chains of a trial run get stuck.
    visible_first : Recipe or None
        For a full machine with hidden units: the recipe of the one without, which it starts from.
    pace : Pace
        The speed of the device for which the lengths were chosen.
    most_prior_rows : float
        The most rows that counted towards a fixed default penalty.
    """

    method: Any
    optimizer: Optimizer | None
    penalty: Penalty
    n_updates: int
    batch_size: int | None
    shuffle: bool
    chooses_penalty: bool
    is_in_epochs: bool = False
    may_temper: bool = False
    visible_first: "Recipe | None" = None
    pace: Pace = field(default_factory=Pace, repr=False, compare=False)
    most_prior_rows: float = field(default=MOST_PRIOR_ROWS, repr=False, compare=False)

    def shortened(self) -> "Recipe":
        """Make the recipe of a trial run."""
        wanted = min(max(_SHORTEST_TRIAL, int(_TRIAL_SHARE * self.n_updates)), _LONGEST_TRIAL)
        n_updates = min(self.n_updates, wanted if self.batch_size else _TRIAL_ITERATIONS)
        return replace(self, n_updates=n_updates, is_in_epochs=False)

    def steadier(self) -> "Recipe":
        """Make the recipe with which to repeat a run that fell apart."""
        assert self.optimizer
        optimizer = replace(self.optimizer, learning_rate=self.optimizer.learning_rate / 2)
        penalty = replace(
            self.penalty, weight_decay=4 * self.penalty.weight_decay, l1=4 * self.penalty.l1
        )
        return replace(self, optimizer=optimizer, penalty=penalty)

    def tempered(self, model: BoltzmannMachine) -> "Recipe":
        """Make the recipe for data on which plain chains get stuck."""
        n_updates = self.n_updates if self.is_in_epochs else min(self.n_updates, _MOST_UPDATES // 2)
        optimizer = _usual_optimizer(model, _CAREFUL_RATE)
        first = self.visible_first and self.visible_first.tempered(visible_part(model))
        return replace(
            self,
            visible_first=first,
            method=_TEMPERING,
            optimizer=optimizer,
            n_updates=n_updates,
            may_temper=False,
        )

    def work_per_update(self, model: BoltzmannMachine, examples: Examples) -> float:
        """Estimate the cost of an update, in couplings added."""
        if self.batch_size is None:
            return len(examples) * (model.graph.n_edges + TERM_WORK * model.n_units)
        rows = min(self.batch_size, len(examples))
        work = self.pace.work(model.graph, 2 * rows + self.method.sweeps_per_update(rows))
        fixed = self.pace.work(model.graph, 0, self.method.k)
        return work + fixed + _OVERHEADS_PER_UPDATE * self.pace.overhead

    def outline(self) -> str:
        """Describe the recipe in a way that is the same in every process."""
        optimizer = self.optimizer
        if optimizer is None or not callable(optimizer.schedule):
            return repr(self)
        rates = [optimizer.rate(update, 100) for update in range(100)]
        return repr((replace(self, optimizer=replace(optimizer, schedule="constant")), rates))


def usual_method(model: BoltzmannMachine, examples: Examples, wishes: Wishes, device: str) -> Any:
    """Choose the method that `train` uses by default."""
    if wishes.need_batches or examples.grey or device != "cpu":
        return _USUAL_METHOD
    return (
        Exact() if Exact.n_terms(model, examples, _CHEAP_TERMS) <= _CHEAP_TERMS else _USUAL_METHOD
    )


def make_recipe(
    model: BoltzmannMachine,
    examples: Examples,
    has_validation: bool,
    wishes: Wishes,
    device: str,
    usual: Any = None,
    pace: Pace | None = None,
    most_prior_rows: float = MOST_PRIOR_ROWS,
) -> Recipe:
    """Check the arguments of `train`, and choose the others, by default for the device's pace."""
    method, optimizer, penalty, epochs, batch_size, shuffle = wishes
    _check_kind("optimizer", optimizer, Optimizer, "bz.SGD(...) or bz.Adam(...)")
    _check_kind("penalty", penalty, Penalty, "bz.Penalty(weight_decay=..., l1=...)")
    method = check_method(method) or usual or usual_method(model, examples, wishes, device)
    if penalty and penalty.sparsity_target is not None and not model.n_hidden:
        raise ValueError(f"A sparsity target needs hidden units, and {model} has none.")

    can_split = len(examples) >= _FEWEST_TO_SPLIT and examples.n_effective < _PLENTY_OF_ROWS
    is_free = penalty is None and optimizer is None
    chooses = is_free and (
        has_validation or (can_split and epochs is None and not model.is_trained)
    )
    if penalty is None:
        n_rows = examples.n_effective
        if model.n_hidden and not chooses and isinstance(method, SampledMethod):
            n_rows = min(n_rows, most_prior_rows)
        penalty = penalty_for(n_rows, model.unit_type.scale) if is_free else Penalty()
    if isinstance(method, DeterministicMethod):
        if wishes.need_batches or device != "cpu":
            raise ValueError(
                f"{type(method).__name__} runs L-BFGS on all rows on the CPU, so it takes no "
                "optimizer, epochs, batch_size, sparsity target or other device. Leave them out, "
                "or use bz.PCD."
            )
        return Recipe(method, None, penalty, method.max_iterations, None, shuffle, chooses)

    batch_size = _BATCH_SIZE if batch_size is None else whole_number("batch_size", batch_size)
    # Edges between visible units can learn hard constraints, at which large steps trap the chains.
    highest = _CAREFUL_RATE if model.graph.count_edges_among(model.graph.visible) else _BOLD_RATE
    optimizer = optimizer or _usual_optimizer(model, highest)
    recipe = Recipe(method, optimizer, penalty, 1, batch_size, shuffle, chooses, epochs is not None)
    recipe = replace(recipe, pace=pace or get_backend(device).pace, most_prior_rows=most_prior_rows)
    if chooses and wishes.method is None and model.n_units <= _MOST_UNITS_TO_TEMPER:
        recipe = replace(recipe, may_temper=True)
    if epochs is None:
        wanted = min(
            max(_EPOCHS * examples.n_effective / batch_size, _FEWEST_UPDATES), _MOST_UPDATES
        )
        affordable = max(_WORK_BUDGET / recipe.work_per_update(model, examples), _FEWEST_IN_BUDGET)
        recipe = replace(recipe, n_updates=int(min(wanted, affordable)))
        if (
            chooses
            and has_validation
            and model.n_hidden
            and model.graph.is_full
            and not model.is_trained
        ):
            first = make_recipe(visible_part(model), examples, True, wishes, device, usual, pace)
            return replace(recipe, n_updates=recipe.n_updates // 2, visible_first=first)
        return recipe
    if not real_number("epochs", epochs):
        raise ValueError("epochs must be above 0.")
    return replace(recipe, n_updates=math.ceil(epochs * -(-len(examples) // batch_size)))


def _usual_optimizer(model: BoltzmannMachine, highest: float) -> Adam:
    # All of a unit's couplings move at once, so the rate falls with their number. A coupling
    # between spins acts four times as strongly as one between 0/1 units.
    rate = highest * min(1, 125 / max(1, model.graph.mean_degree)) / model.unit_type.scale**2
    # Persistent chains lag behind the model, and momentum would make the two oscillate.
    return Adam(rate, beta1=0.0, average=0.3)


def check_method(method: Any) -> Any:
    """Check a ``method=`` argument, which may be None."""
    kinds = SampledMethod, DeterministicMethod
    return _check_kind("method", method, kinds, "bz.CD(k), bz.PCD(k) or bz.Exact()")


def _check_kind(name: str, value: Any, kind: Any, example: str) -> Any:
    if value is not None and not isinstance(value, kind):
        raise TypeError(f"{name} must be an object such as {example}, not {value!r}.")
    return value
