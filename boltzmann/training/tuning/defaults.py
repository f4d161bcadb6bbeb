"""Check the options of `train`, and choose those that were left out."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.costs import REPEATED_TERMS, SECOND, Pace
from boltzmann.models.model import BoltzmannMachine
from boltzmann.support.arguments import real_number, whole_number
from boltzmann.training.batches import BATCH_SIZE
from boltzmann.training.coordinates import frozen_flags
from boltzmann.training.examples import Examples
from boltzmann.training.methods.chains import PCD, Tempering
from boltzmann.training.methods.interface import checked_method
from boltzmann.training.methods.model_term import ModelTerm
from boltzmann.training.methods.objectives import Exact, PseudoLikelihood
from boltzmann.training.optimizers import Adam, checked_optimizer
from boltzmann.training.penalty import Penalty, checked_penalty
from boltzmann.training.recipe import Recipe
from boltzmann.training.tuning.priors import Prior, is_wide
from boltzmann.training.tuning.visible_part import visible_part

# Few sweeps do as well as many where chains mix, so they serve if a trial can see that they do.
_QUICK, _THOROUGH = (PCD(k, 128, clamped_sweeps=10, calibrate=True) for k in (3, 10))
#: Takes over where their chains get stuck.
TEMPERING = Tempering(1, 128, 12, clamped_sweeps=10, calibrate=True)
# In a wide model, the exact gradient is worth a fit of about a minute.
_WIDE_TERMS = 2**26
_NARROW, _MOST_PARAMETERS = 32, 2**18
_CAREFUL_RATE, _BOLD_RATE = 0.02, 0.04
# Epochs, and the most updates. Tempering takes smaller steps, at a higher cost.
_LENGTH, _TEMPERED_LENGTH = (600, 15_000), (800, 7500)
# The pseudo-likelihood of a large model: the fewest and the most updates, and what they may cost.
_PSEUDO_UPDATES, _PSEUDO_WORK, _PSEUDO_BATCH = (150, 600), 5 * SECOND, 1024
_PSEUDO_RATE, _PSEUDO_BIAS_RATE = 2.5, 0.3
_FEWEST_UPDATES, _FEWEST_IN_BUDGET = 1500, 500
#: The work of the longest default run.
_WORK_BUDGET = 150 * SECOND
# With no validation rows, this many make the usual penalty safe; too few cannot be split.
_PLENTY_OF_ROWS, _FEWEST_TO_SPLIT = 20_000, 20
# Hidden units learn nothing from a part of a table with fewer cells, so it is not split for them.
_FEWEST_CELLS = 600
# More rows than this do not weaken the fixed penalty of a sampled machine with hidden units.
# Under a weaker one, modes grow far from the data, where no chain goes to remove them.
_MOST_PRIOR_ROWS = 10_000


class Options(NamedTuple):
    """The arguments of `train` that make up a recipe, with None for a default."""

    method: Any = None
    optimizer: Any = None
    penalty: Any = None
    epochs: Any = None
    batch_size: Any = None
    shuffle: bool = True
    frozen: Any = None

    def checked(self, model: BoltzmannMachine) -> "Options":
        """Check each option on its own."""
        if self.epochs is not None and not real_number("epochs", self.epochs):
            raise ValueError("epochs must be above 0.")
        return Options(
            checked_method(self.method),
            checked_optimizer(self.optimizer),
            checked_penalty(model, self.penalty),
            None if self.epochs is None else float(self.epochs),
            None if self.batch_size is None else whole_number("batch_size", self.batch_size),
            bool(self.shuffle),
            frozen_flags(model, self.frozen),
        )

    @property
    def need_updates(self) -> bool:
        """Whether some option has no meaning for L-BFGS."""
        sparsity = self.penalty and self.penalty.sparsity_target
        return any(
            each is not None for each in (self.optimizer, self.epochs, self.batch_size, sparsity)
        )

    @property
    def frees_biases(self) -> bool:
        """Whether nothing but the likelihood decides the biases."""
        penalty = self.penalty or Penalty()
        return self.frozen is None and not penalty.function and penalty.sparsity_target is None


class Plan(NamedTuple):
    """A recipe, and what trial runs may change in it."""

    recipe: Recipe
    chooses_penalty: bool
    #: What takes the plan's place if the chains of a trial get stuck.
    if_stuck: "Plan | None" = None
    #: The recipe of the machine without the hidden units, if that is a full one. It is a rival.
    visible_only: Recipe | None = None


def usual_method(model: BoltzmannMachine, examples: Examples, options: Options, device: str) -> Any:
    """Choose the method that `train` uses by default."""
    limit = _WIDE_TERMS if is_wide(model) else REPEATED_TERMS
    may_be_exact = not (options.need_updates or examples.grey) and device == "cpu"
    if may_be_exact and Exact.n_terms(model, examples, limit) <= limit:
        return Exact()
    if options.optimizer or not options.frees_biases:
        return replace(_THOROUGH, calibrate=False)
    return _QUICK if not is_wide(model) and _has_trials(model, examples, options) else _THOROUGH


def _has_trials(model: BoltzmannMachine, examples: Examples, options: Options) -> bool:
    is_whole_fit = options.epochs is None and not model.is_trained
    return is_whole_fit and len(examples) >= _FEWEST_TO_SPLIT and not _is_large(model)


def _is_large(model: BoltzmannMachine) -> bool:
    """Tell whether a model has so many levels that trials would take many minutes."""
    return bool(model.levels) and model.graph.n_parameters > _MOST_PARAMETERS


def make_plan(
    model: BoltzmannMachine, examples: Examples, has_validation: bool, options: Options,
    device: str, pace: Pace, usual: Any = None,
) -> Plan:  # fmt: skip
    """Fill in checked options, with lengths that suit a device of that pace."""
    method = options.method or usual or usual_method(model, examples, options, device)
    if method.calibrate and not options.frees_biases:
        raise ValueError(
            "calibrate moves the biases, so it cannot go with frozen, a sparsity target or a "
            "penalty function."
        )
    is_tiny = model.n_hidden and len(examples) * model.n_visible < _FEWEST_CELLS
    can_split = len(examples) >= _FEWEST_TO_SPLIT and examples.n_effective < _PLENTY_OF_ROWS
    is_pseudo = isinstance(method, PseudoLikelihood)
    can_split &= not (_is_large(model) or bool(model.levels and is_pseudo))
    is_whole_fit = options.epochs is None and not model.is_trained
    is_free = options.penalty is None and options.optimizer is None
    chooses = is_free and (has_validation or (can_split and is_whole_fit and not is_tiny))
    is_sampled, n_rows = method.is_sampled(examples), examples.n_effective
    if model.n_hidden and is_sampled and not chooses:
        n_rows = min(n_rows, _MOST_PRIOR_ROWS)
    prior = Prior.for_hidden_units(model.n_visible) if is_tiny else Prior()
    if _is_large(model) or (model.levels and model.graph.count_edges_among(model.graph.visible)):
        prior = Prior.for_levels(model, is_pseudo)
    penalty = prior.penalty(n_rows, model) if is_free else options.penalty or Penalty()
    recipe = Recipe(method, None, penalty, 1, None, options.shuffle, frozen=options.frozen)
    # L-BFGS would need gigabytes, and its bounds cannot set whole blocks to zero.
    needs_steps = _is_large(model) or (model.levels and penalty.l1)
    if not (is_sampled or options.need_updates or needs_steps):
        if device != "cpu":
            raise ValueError(
                f"{type(method).__name__} runs on the CPU. Leave device out, or use bz.PCD."
            )
        return Plan(replace(recipe, n_updates=method.max_iterations), chooses)

    recipe = replace(
        recipe,
        optimizer=options.optimizer or _usual_optimizer(model, method),
        batch_size=options.batch_size or _usual_batch(model, examples, method),
        is_in_epochs=options.epochs is not None,
        pace=pace,
    )
    n_updates = _length(model, examples, recipe, options.epochs)
    plan, graph = Plan(replace(recipe, n_updates=n_updates), chooses), model.graph.variables
    rest = examples, has_validation, options, device, pace
    has_full_part = graph.count_edges_among(graph.visible) == math.comb(graph.n_visible, 2) > 0
    suits_any_graph = options.frozen is None and not isinstance(method, ModelTerm)
    if chooses and is_whole_fit and graph.n_hidden and has_full_part and suits_any_graph:
        plan = plan._replace(visible_only=make_plan(visible_part(model), *rest).recipe)
    has_trials = chooses or _has_trials(model, examples, options)
    if options.method is None and method in (_QUICK, _THOROUGH) and has_trials:
        tempered = examples, has_validation, options._replace(method=TEMPERING), device, pace
        plan = plan._replace(if_stuck=make_plan(model, *tempered))
    return plan


def _usual_batch(model: BoltzmannMachine, examples: Examples, method: Any) -> int:
    if _is_large(model) and isinstance(method, PseudoLikelihood):
        return _PSEUDO_BATCH
    return BATCH_SIZE if method.is_sampled(examples) else len(examples)


def _length(model: BoltzmannMachine, examples: Examples, recipe: Recipe, epochs: Any) -> int:
    assert recipe.batch_size
    if epochs is not None:
        return math.ceil(epochs * -(-len(examples) // recipe.batch_size))
    if _is_large(model) and isinstance(recipe.method, PseudoLikelihood):
        return int(
            np.clip(_PSEUDO_WORK / recipe.work_per_update(model, len(examples)), *_PSEUDO_UPDATES)
        )
    epochs, most = _TEMPERED_LENGTH if recipe.method == TEMPERING else _LENGTH
    wanted = max(epochs * examples.n_effective / recipe.batch_size, _FEWEST_UPDATES)
    if recipe.penalty == Penalty() and recipe.method.calibrate and model.n_visible <= _NARROW:
        wanted = most  # the optimum lies far out, and steps are cheap
    affordable = _WORK_BUDGET / recipe.work_per_update(model, len(examples))
    return int(min(wanted, most, max(affordable, _FEWEST_IN_BUDGET)))


def _usual_optimizer(model: BoltzmannMachine, method: Any) -> Adam:
    # Edges between visible units can learn hard constraints, at which large steps trap the chains.
    may_trap = model.graph.count_edges_among(model.graph.visible) or method == TEMPERING
    rate = _CAREFUL_RATE if may_trap else _BOLD_RATE
    # All of a unit's couplings move at once, so the rate falls with their number. A coupling
    # between spins acts four times as strongly as one between 0/1 units.
    degree = math.sqrt(np.square(model.graph.variables.degrees(), dtype=float).mean())
    rate = rate * min(1, 125 / max(1, degree)) / model.unit_type.scale**2
    # In a large model, the biases of rare levels have far to go in few updates.
    if _is_large(model) and isinstance(method, PseudoLikelihood):
        rate = min(_PSEUDO_RATE / max(1, degree), _PSEUDO_BIAS_RATE)
        return Adam(rate, 0.5, average=0.3, bias_factor=_PSEUDO_BIAS_RATE / rate)
    if _is_large(model):
        return Adam(rate / 3, 0.0, average=0.3, bias_factor=20)
    # Persistent chains lag behind the model, and momentum would make the two oscillate.
    return Adam(rate, beta1=0.0, average=0.3)
