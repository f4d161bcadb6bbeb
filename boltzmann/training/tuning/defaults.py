"""Check the options of `train`, and choose those that were left out."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from boltzmann.backends.costs import REPEATED_TERMS, Pace
from boltzmann.models.model import BoltzmannMachine
from boltzmann.support.arguments import real_number, whole_number
from boltzmann.training.coordinates import frozen_flags
from boltzmann.training.examples import Examples
from boltzmann.training.methods.interface import checked_method
from boltzmann.training.methods.model_term import ModelTerm
from boltzmann.training.methods.objectives import Exact, PseudoLikelihood
from boltzmann.training.optimizers import checked_optimizer
from boltzmann.training.penalty import Penalty, checked_penalty
from boltzmann.training.recipe import Recipe
from boltzmann.training.tuning.priors import Prior, is_wide
from boltzmann.training.tuning.sizes import QUICK, TEMPERING, THOROUGH, defaults_for
from boltzmann.training.tuning.visible_part import has_full_part, visible_part

# In a wide model, the exact gradient is worth a fit of about a minute.
_WIDE_TERMS = 2**26
_FEWEST_TO_SPLIT = 20
# With no validation rows, this many make the usual penalty safe.
_PLENTY_OF_ROWS = 20_000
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
    #: Whether there is time only for a few trials, along one kind of penalty.
    is_brief: bool = False


def usual_method(model: BoltzmannMachine, examples: Examples, options: Options, device: str) -> Any:
    """Choose the method that `train` uses by default."""
    limit = _WIDE_TERMS if is_wide(model) else REPEATED_TERMS
    may_be_exact = not (options.need_updates or examples.grey) and device == "cpu"
    if may_be_exact and Exact.n_terms(model, examples, limit) <= limit:
        return Exact()
    if options.optimizer or not options.frees_biases:
        return replace(THOROUGH, calibrate=False)
    defaults = defaults_for(model, examples)
    return defaults.chains(_is_whole_fit(model, options) and len(examples) >= _FEWEST_TO_SPLIT)


def _is_whole_fit(model: BoltzmannMachine, options: Options) -> bool:
    return options.epochs is None and not model.is_trained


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
    defaults, is_pseudo = defaults_for(model, examples), isinstance(method, PseudoLikelihood)
    is_tiny = model.n_hidden and len(examples) * model.n_visible < _FEWEST_CELLS
    is_whole_fit = _is_whole_fit(model, options)
    can_split = is_whole_fit and len(examples) >= _FEWEST_TO_SPLIT and defaults.affords_a_search
    needs_search = examples.n_effective < _PLENTY_OF_ROWS and not (model.levels and is_pseudo)
    is_free = options.penalty is None and options.optimizer is None
    chooses = is_free and (has_validation or (can_split and needs_search and not is_tiny))
    is_sampled, n_rows = method.is_sampled(examples), examples.n_effective
    if model.n_hidden and is_sampled and not chooses:
        n_rows = min(n_rows, _MOST_PRIOR_ROWS)
    prior = defaults.prior(is_pseudo)
    if is_tiny and prior == Prior():
        prior = Prior.for_hidden_units(model.n_visible)
    penalty = prior.penalty(n_rows, model) if is_free else options.penalty or Penalty()
    recipe = Recipe(method, None, penalty, 1, None, options.shuffle, frozen=options.frozen)
    # The bounds of L-BFGS cannot set whole blocks to zero.
    needs_steps = not defaults.affords_lbfgs or (model.levels and penalty.l1)
    if not (is_sampled or options.need_updates or needs_steps):
        if device != "cpu":
            raise ValueError(
                f"{type(method).__name__} runs on the CPU. Leave device out, or use bz.PCD."
            )
        return Plan(replace(recipe, n_updates=method.max_iterations), chooses)

    batch_size, is_in_epochs = (
        options.batch_size or defaults.batch_size(method),
        bool(options.epochs),
    )
    recipe = replace(recipe, batch_size=batch_size, is_in_epochs=is_in_epochs, pace=pace)
    if is_in_epochs:
        n_updates = math.ceil(options.epochs * -(-len(examples) // batch_size))
    else:
        n_updates = defaults.n_updates(recipe)
    recipe = replace(recipe, n_updates=n_updates)
    recipe = replace(recipe, optimizer=options.optimizer or defaults.optimizer(recipe))
    plan = Plan(recipe, chooses)
    if defaults.is_brief:
        return plan._replace(is_brief=True)
    rest = examples, has_validation, options, device, pace
    suits_any_graph = options.frozen is None and not isinstance(method, ModelTerm)
    if chooses and is_whole_fit and model.n_hidden and has_full_part(model) and suits_any_graph:
        plan = plan._replace(visible_only=make_plan(visible_part(model), *rest).recipe)
    if options.method is None and method in (QUICK, THOROUGH) and (chooses or can_split):
        tempered = examples, has_validation, options._replace(method=TEMPERING), device, pace
        plan = plan._replace(if_stuck=make_plan(model, *tempered))
    return plan
