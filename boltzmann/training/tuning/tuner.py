"""Decide from trials on the method, the penalty and the start, and on which run's model to keep."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.support.arguments import Floats
from boltzmann.support.progress import part
from boltzmann.training.examples import Examples
from boltzmann.training.history import Fit, Trial
from boltzmann.training.loop import Callback, Loop, Validation, best_of
from boltzmann.training.methods.objectives import DeterministicMethod
from boltzmann.training.monitor import Monitor
from boltzmann.training.recipe import Recipe
from boltzmann.training.scores import SCORING_SHARE, Likelihood
from boltzmann.training.tuning.defaults import Options, Plan, make_plan, usual_method
from boltzmann.training.tuning.priors import Prior, Search, brief_search, is_wide
from boltzmann.training.tuning.sizes import QUICK, TEMPERING
from boltzmann.training.tuning.trials import Trials
from boltzmann.training.tuning.visible_part import lifted, visible_part

# Up to this `chain_overlap`, restarting some chains did better on real data than tempering. The
# chains of wide models sweep more, so there a lower one counts as stuck.
_STUCK, _STUCK_IF_WIDE = 0.25, 0.1
# Below this, fewer sweeps gave the same scores on real data: one, or with hidden units two.
_MIXED = 0.08
# A lead of fewer nats per row than this may be noise.
_CLEARLY = 0.1
# By so many nats per row, the trial of a run that wins in the end can still trail.
_SLOW_START = 0.3


class Tuner:
    """Carries out a plan.

    Attributes
    ----------
    trials : Trials
    """

    def __init__(
        self, model: BoltzmannMachine, examples: Examples, validation: Examples | None, plan: Plan,
        setting: Setting, pause: Callable[[], None] = lambda: None,
    ) -> None:  # fmt: skip
        self._model, self._examples, self._is_validated = model, examples, bool(validation)
        self._plan, self._setting = plan, setting
        self.trials = Trials(model, examples, validation, plan, setting, pause)
        self._start: Floats | None = None
        self._fell_apart = False

    def run(self, monitor: Monitor, callbacks: Sequence[Callback]) -> Loop:
        """Train, and return the final run."""
        has_trials = self._plan.if_stuck or self._plan.chooses_penalty
        with part(self.trials.share_of_work if has_trials else 0):
            if self._plan.if_stuck:
                self._take_up(self.suited_method())
            (model, recipe), is_tuned = self._chosen(), self._plan.chooses_penalty
        if model.graph != self._model.graph:
            callbacks = [lambda fit, call=call: call(self._whole(fit)) for call in callbacks]
        elif self._start is not None:
            model = model.with_parameters(self._start)
        validation = None
        if self._is_validated:
            # Under a chosen penalty, an early point is seldom the best.
            validation = Validation(self.trials.held_out, 2 if is_tuned else 4, is_tuned)
        loop = Loop(model, self._examples, recipe, self._setting, validation, monitor, callbacks)
        with part(0.97):
            self.trials.complete(loop, "final run" if has_trials else "")
        self._set_against_trials(loop)
        return loop

    def fit(self) -> Fit:
        """Sum up the work so far, with the best model of all runs."""
        loop, trials = self.trials.loop, self.trials
        assert loop
        fit = replace(loop.fit(), trials=tuple(trials.done))
        best = best_of(loop.best, trials.best if self._is_validated or self._fell_apart else None)
        if best and best is trials.best:
            fit = replace(fit, recipe=trials.best_recipe)
        return self._whole(replace(fit, model=(best or fit).model))

    @property
    def problems(self) -> tuple[str, ...]:
        """What went wrong that only the trials show."""
        return (
            "The final run fell apart, so the model is that of a short trial on three quarters of "
            "the rows. Try method=bz.Tempering(calibrate=True), or a stronger penalty.",
        ) * self._fell_apart

    def suited_method(self) -> Any:
        """Choose the method for the other runs by how well the chains of a first trial mix."""
        plain, method = self.trials.first(self._model, self._plan.recipe), self._plan.recipe.method
        if self._needs_tempering(plain):
            return TEMPERING
        if method == QUICK and plain.overlap <= _MIXED:
            return replace(method, k=2 if self._model.n_hidden else 1)
        return method

    def _take_up(self, method: Any) -> None:
        plan = self._plan
        if plan.if_stuck and method == TEMPERING:
            self._plan = plan.if_stuck
            self._leave_a_broken_trunk()
        else:
            self._plan = plan._replace(recipe=replace(plan.recipe, method=method))

    def _needs_tempering(self, plain: Trial) -> bool:
        assert self._plan.if_stuck
        # Stuck chains can do well in a trial and fall apart later, so scores decide only where
        # the temperatures may be too few, and have not freed the chains.
        if not is_wide(self._model):
            return plain.overlap > _STUCK
        if plain.overlap <= _STUCK_IF_WIDE:
            return False
        tempered = self.trials.first(self._model, self._plan.if_stuck.recipe)
        is_freed = tempered.overlap < plain.overlap - _STUCK_IF_WIDE
        return is_freed or tempered.score >= plain.score - _SLOW_START

    def _leave_a_broken_trunk(self) -> None:
        """Tempering learns slowly, so it goes on from the stuck trial unless that did harm."""
        if self._plan.chooses_penalty:
            model, recipe = self._model, self._plan.recipe
            branch = self.trials.branch(
                model, recipe, self._search(model, recipe).first(is_sampled=True)
            )
            if (tempered := self.trials.first(model, recipe)).score > branch.score:
                self.trials.make_trunk(tempered)

    def _chosen(self) -> tuple[BoltzmannMachine, Recipe]:
        """Choose the final run's recipe, and the machine as it starts."""
        model, recipe, trials = self._model, self._plan.recipe, self.trials
        if not self._plan.chooses_penalty:
            return model, recipe
        if self._plan.is_brief:
            prior, _ = brief_search(model, self._examples, partial(trials.afresh, model, recipe))
            return model, self._under(prior, recipe)
        prior, best = self._best_prior(model, recipe)
        # From the start, the penalty may hold hidden units at zero. The trunk has left that saddle.
        needs_trunk = model.n_hidden and not (
            recipe.optimizer
            and trials.afresh(model, recipe, prior).score > best.score - _SLOW_START
        )
        # Hidden units must never leave a machine worse than it is without them.
        if its_recipe := self._plan.visible_only:
            rival = visible_part(model)
            if trials.branch(rival, its_recipe, prior).score > best.score - _CLEARLY:
                its_prior, its_best = self._best_prior(rival, its_recipe)
                its_recipe = self._under(its_prior, its_recipe)
                if self._is_validated:
                    trials.in_full(rival, its_recipe)
                elif its_best.score > best.score + _CLEARLY:
                    return rival, its_recipe
        return trials.trunk_of(model) if needs_trunk else model, self._under(prior, recipe)

    def _best_prior(self, model: BoltzmannMachine, recipe: Recipe) -> tuple[Prior, Trial]:
        branch = partial(self.trials.branch, model, recipe)
        # Hidden units take on sparse or dense features early in a run, and a branch keeps them.
        remembers = model.n_hidden and recipe.optimizer
        afresh = partial(self.trials.afresh, model, recipe) if remembers else branch
        return self._search(model, recipe).best(branch, afresh)

    def _search(self, model: BoltzmannMachine, recipe: Recipe) -> Search:
        search = Search.of(model, self._examples.n_effective, recipe.method == TEMPERING)
        return search._replace(has_l1=bool(recipe.optimizer or not model.levels))

    def _under(self, prior: Prior, recipe: Recipe) -> Recipe:
        return replace(recipe, penalty=prior.penalty(self._examples.n_effective, self._model))

    def _set_against_trials(self, loop: Loop) -> None:
        trials, best = self.trials, self.trials.best
        if best and self._is_validated and best_of(loop.best, best) is best:
            # The best of many quick scores is flattered, so it has to hold up.
            best = loop.scored(best.model, is_thorough=True)
            is_short = trials.best_recipe.n_updates < loop.recipe.n_updates // 2
            trials.best = best._replace(margin=best.margin + _CLEARLY * is_short)
        elif best and not self._is_validated and loop.recipe.optimizer and not loop.is_stopped:
            # This run has seen the held-out rows, so it trails a trial only if it fell apart.
            work = SCORING_SHARE * loop.work
            score = Likelihood(loop.model, trials.held_out, work, self._setting)(loop.model)
            self._fell_apart = bool(score.high < best.score - _SLOW_START)

    def _whole(self, fit: Fit) -> Fit:
        history = copy.copy(fit.history) if fit.history.models else fit.history
        history.models = tuple(lifted(each, self._model) for each in history.models)
        return replace(fit, model=lifted(fit.model, self._model), history=history)

    def state(self) -> dict[str, Any]:
        """Hand over all that `restore` needs."""
        return self.trials.state() | {"start": self._start}

    def restore(self, state: dict[str, Any]) -> None:
        """Take a state, or only a ``start``: the parameters from which the final run begins."""
        self.trials.restore(state)
        self._start = state.get("start")


def method_for_all(
    models: Sequence[BoltzmannMachine], examples: Examples, validation: Examples | None,
    options: Options, setting: Setting,
) -> Any:  # fmt: skip
    """Choose the one method that suits all models, and refuse now what would fail later."""
    each = [(model, options.checked(model)) for model in models]
    if isinstance(options.method, DeterministicMethod):
        for model, own in each:
            # Steps draw grey levels afresh, so only L-BFGS has to refuse them.
            own.method.objective(
                model, replace(examples, grey=None) if own.need_updates else examples
            )
    usual = (usual_method(model, examples, own, setting.device) for model, own in each)
    # Sampling serves every model, and more sweeps serve where few do.
    method = options.method or max(usual, key=lambda each: getattr(each, "k", 0))
    tuners = []
    for model, own in each:
        common = model, examples, bool(validation)
        plan = make_plan(*common, own, setting.device, setting.pace, method)
        if plan.if_stuck:
            tuners.append(Tuner(model, examples, validation, plan, setting))
    return TEMPERING if any(each.suited_method() == TEMPERING for each in tuners) else method
