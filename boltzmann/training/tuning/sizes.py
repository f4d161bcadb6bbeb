"""The default settings of a run, for each size of model."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzmann.backends.costs import SECOND
from boltzmann.models.model import BoltzmannMachine
from boltzmann.training.batches import BATCH_SIZE
from boltzmann.training.examples import Examples
from boltzmann.training.methods.chains import PCD, Tempering
from boltzmann.training.methods.objectives import PseudoLikelihood
from boltzmann.training.optimizers import Adam
from boltzmann.training.penalty import Penalty
from boltzmann.training.recipe import Recipe, is_huge
from boltzmann.training.tuning.coherence import n_in_step
from boltzmann.training.tuning.priors import Prior, is_wide
from boltzmann.training.tuning.visible_part import has_full_part

# Few sweeps do as well as many where chains mix, so they serve if a trial can see that they do.
QUICK, THOROUGH = (PCD(k, 128, clamped_sweeps=10, calibrate=True) for k in (3, 10))
#: Takes over where their chains get stuck.
TEMPERING = Tempering(1, 128, 12, clamped_sweeps=10, calibrate=True)
_NARROW, _MANY_PARAMETERS = 32, 2**18
_CAREFUL_RATE, _BOLD_RATE = 0.02, 0.04
# Epochs, and the most updates. Tempering takes smaller steps, at a higher cost.
_LENGTH, _TEMPERED_LENGTH = (600, 15_000), (800, 7500)
_FEWEST_UPDATES, _FEWEST_IN_BUDGET = 1500, 500
# The work of the longest default run.
_WORK_BUDGET = 150 * SECOND
# The pseudo-likelihood of many levels: the fewest and the most updates, and what they may cost.
_PSEUDO_UPDATES, _PSEUDO_WORK, _PSEUDO_BATCH = (150, 600), 5 * SECOND, 1024
_PSEUDO_RATE, _PSEUDO_BIAS_RATE = 2.5, 0.3
# A huge model gets so many epochs, or more if they take less than this work.
_HUGE_EPOCHS, _HUGE_WORK = 60, 15 * SECOND
_MOST_RATE_FACTOR = 3


@dataclass(frozen=True)
class Usual:
    """The defaults of a model that can afford trials, and long runs."""

    model: BoltzmannMachine
    examples: Examples

    #: Whether rows may be split for trials, and whether L-BFGS fits in memory.
    affords_a_search = affords_lbfgs = True
    #: See `Plan`.
    is_brief = False

    def chains(self, is_checked: bool) -> PCD:
        """Choose the sampled method, given whether a trial checks that its chains mix."""
        return QUICK if is_checked and not is_wide(self.model) else THOROUGH

    def prior(self, is_pseudo: bool) -> Prior:
        """Give the prior that holds where none is searched for."""
        model, graph = self.model, self.model.graph
        if model.levels and graph.count_edges_among(graph.visible):
            return Prior.for_levels(model, is_pseudo)
        return Prior()

    def batch_size(self, method: Any) -> int:
        """Choose the rows of an update."""
        return BATCH_SIZE if method.is_sampled(self.examples) else len(self.examples)

    def n_updates(self, recipe: Recipe) -> int:
        """Choose the length of the final run."""
        assert recipe.batch_size
        epochs, most = _TEMPERED_LENGTH if recipe.method == TEMPERING else _LENGTH
        wanted = max(epochs * self.examples.n_effective / recipe.batch_size, _FEWEST_UPDATES)
        is_narrow = self.model.n_visible <= _NARROW
        if recipe.penalty == Penalty() and recipe.method.calibrate and is_narrow:
            wanted = most  # the optimum lies far out, and steps are cheap
        affordable = max(self._affordable(_WORK_BUDGET, recipe), _FEWEST_IN_BUDGET)
        return int(min(wanted, most, affordable))

    def optimizer(self, recipe: Recipe) -> Adam:
        """Choose the steps of a recipe whose length is known."""
        # Persistent chains lag behind the model, and momentum would make the two oscillate.
        return Adam(self._rate(recipe), beta1=0.0, average=0.3)

    def _rate(self, recipe: Recipe, factor: float = 1) -> float:
        model, graph, degree = self.model, self.model.graph, self._degree
        # Visible edges can learn hard constraints, at which large steps trap the chains.
        may_trap = graph.count_edges_among(graph.visible) or recipe.method == TEMPERING
        rate = _CAREFUL_RATE if may_trap else _BOLD_RATE
        # All of a unit's couplings move at once, so the rate falls with their number. But far-off
        # pixels do not push in step, and would hold back the strong couplings of near ones. A run
        # in epochs has a weak penalty, and slow steps keep it from fitting noise.
        if is_wide(model) and has_full_part(model) and not (model.levels or recipe.is_in_epochs):
            degree = min(degree, max(1, n_in_step(self.examples) + model.n_hidden))
        # A coupling between spins acts four times as strongly as one between 0/1 units.
        return min(factor * rate * min(1, 125 / degree), _BOLD_RATE) / model.unit_type.scale**2

    @property
    def _degree(self) -> float:
        degrees = self.model.graph.variables.degrees()
        return max(1, math.sqrt(np.square(degrees, dtype=float).mean()))

    def _affordable(self, work: float, recipe: Recipe) -> float:
        return work / recipe.work_per_update(self.model, len(self.examples))


class ManyLevels(Usual):
    """So many levels that trials would take many minutes, and L-BFGS gigabytes."""

    affords_a_search = affords_lbfgs = False

    def chains(self, is_checked: bool) -> PCD:
        """Take many sweeps, since no trial checks the chains."""
        return THOROUGH

    def prior(self, is_pseudo: bool) -> Prior:
        """Give the usual prior for sequences."""
        return Prior.for_levels(self.model, is_pseudo)

    def batch_size(self, method: Any) -> int:
        """Choose the rows of an update."""
        return _PSEUDO_BATCH if isinstance(method, PseudoLikelihood) else super().batch_size(method)

    def n_updates(self, recipe: Recipe) -> int:
        """Choose the length of the run."""
        if isinstance(recipe.method, PseudoLikelihood):
            return int(np.clip(self._affordable(_PSEUDO_WORK, recipe), *_PSEUDO_UPDATES))
        return super().n_updates(recipe)

    def optimizer(self, recipe: Recipe) -> Adam:
        """Speed up the biases: those of rare levels have far to go in few updates."""
        if isinstance(recipe.method, PseudoLikelihood):
            rate = min(_PSEUDO_RATE / self._degree, _PSEUDO_BIAS_RATE)
            return Adam(rate, 0.5, average=0.3, bias_factor=_PSEUDO_BIAS_RATE / rate)
        return Adam(self._rate(recipe) / 3, 0.0, average=0.3, bias_factor=20)


class Huge(Usual):
    """Millions of couplings, and fewer cells, so that a strong penalty keeps the optimum near."""

    is_brief = True

    def chains(self, is_checked: bool) -> PCD:
        """Take few sweeps, since each costs so much."""
        return QUICK

    def n_updates(self, recipe: Recipe) -> int:
        """Cut the usual length to what the rows need, or to what is cheap if that is more."""
        assert recipe.batch_size
        needed = _HUGE_EPOCHS * math.ceil(self.examples.n_effective / recipe.batch_size)
        cheap, most = (self._affordable(work, recipe) for work in (_HUGE_WORK, _WORK_BUDGET))
        return int(min(max(min(needed, most), cheap, _HUGE_EPOCHS), super().n_updates(recipe)))

    def optimizer(self, recipe: Recipe) -> Adam:
        """Make up for a short run with longer steps."""
        factor = 1 if recipe.is_in_epochs else math.sqrt(_FEWEST_UPDATES / recipe.n_updates)
        rate = self._rate(recipe, float(np.clip(factor, 1, _MOST_RATE_FACTOR)))
        return Adam(rate, beta1=0.0, average=0.3)


def defaults_for(model: BoltzmannMachine, examples: Examples) -> Usual:
    """Pick the defaults that suit a model's size."""
    if model.levels and model.graph.n_parameters > _MANY_PARAMETERS:
        return ManyLevels(model, examples)
    has_few_rows = examples.n_effective * model.n_visible < model.graph.n_parameters
    return (Huge if is_huge(model) and has_few_rows else Usual)(model, examples)
