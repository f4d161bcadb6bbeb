"""Short runs that choose the method and the penalty, and the final run."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Purpose
from boltzmann.training.examples import Examples
from boltzmann.training.history import Fit, Trial
from boltzmann.training.loop import Callback, Loop, Scored, Validation, best_of
from boltzmann.training.methods.objectives import DeterministicMethod
from boltzmann.training.monitor import Monitor
from boltzmann.training.recipe import Recipe
from boltzmann.training.scores import MOST_ANNEALED_ROWS, SCORING_SHARE, Likelihood
from boltzmann.training.tuning.defaults import (
    TEMPERING,
    Options,
    Plan,
    make_plan,
    usual_method,
    visible_part,
)
from boltzmann.training.tuning.priors import WIDE, Prior, Search

_HELD_OUT_SHARE = 0.25
_TRIAL_SHARE, _SHORTEST_TRIAL, _LONGEST_TRIAL, _TRIAL_ITERATIONS = 1 / 3, 600, 1500, 150
# A branch goes on from the first trial of its machine, for this share of its length.
_BRANCH_SHARE = 1 / 3
# Chains count as stuck above this `chain_overlap`. Those of wide models sweep more.
_STUCK, _STUCK_IF_WIDE = 0.2, 0.1
# A lead of fewer nats per row than this may be noise.
_CLEARLY = 0.1
# By so many nats per row, the trial of a run that wins in the end can still trail.
_SLOW_START = 0.3
# A short AIS run raises many false alarms, which would mislead the search.
_WIDEST_MARGIN = 0.3
_UNRECORDED = Monitor(2**31 - 1, ())


class Tuner:
    """Runs loops one after another. Each depends only on the seed and the earlier scores.

    Attributes
    ----------
    loop : Loop or None
        The latest one to have begun.
    """

    def __init__(
        self, model: BoltzmannMachine, examples: Examples, validation: Examples | None, plan: Plan,
        setting: Setting, pause: Callable[[], None] = lambda: None,
    ) -> None:  # fmt: skip
        self._model, self._examples, self._validation = model, examples, validation
        self._plan, self._setting, self._pause = plan, setting, pause
        self.loop: Loop | None = None
        self._trials: list[Trial] = []
        self._best: Scored | None = None
        self._best_trial = self._n_before_loop = 0
        self._counts_trials = bool(validation)
        self._saved: dict[str, Any] = {"trials": [], "loop": None, "start": None}
        # The numbers of the trunks, by their hidden units, and where trials ended, by number.
        self._trunks: dict[int, int] = {}
        self._ends: dict[int, Floats] = {}

    def run(self, monitor: Monitor, callbacks: Sequence[Callback]) -> Loop:
        """Train, and return the final run."""
        if self._plan.if_stuck and self.prefers_tempering():
            self._plan = self._plan.if_stuck
        model, recipe, start = self._chosen()
        examples = self._examples if start is None else self._as_before(self._examples)
        start = start if self._saved["start"] is None else self._saved["start"]
        if start is not None and model is self._model:
            model = model.with_parameters(start)
        validation = None
        if self._validation:
            # Under a chosen penalty, an early point is seldom the best.
            is_tuned = self._plan.chooses_penalty
            validation = Validation(self._split[1], 2 if is_tuned else 4, is_tuned)
        if model.graph != self._model.graph:
            callbacks = [lambda fit, call=call: call(self._whole(fit)) for call in callbacks]
        loop = Loop(model, examples, recipe, self._setting, validation, monitor, callbacks)
        self._completed(loop, "training")
        if self._best and self._validation and best_of(loop.best, self._best) is self._best:
            # The best of many quick scores is flattered, so it has to hold up.
            self._best = loop.scored(self._best.model, True)
            if self._trials[self._best_trial].recipe.n_updates < recipe.n_updates // 2:
                self._best = self._best._replace(margin=self._best.margin + _CLEARLY)
        elif self._best and not self._validation and recipe.optimizer and not loop.is_stopped:
            # This run has seen the held-out rows, so it trails a trial only if it fell apart.
            held_out = Likelihood(model, self._split[1], SCORING_SHARE * loop.work, self._setting)
            self._counts_trials = held_out(loop.model).high < self._best.score - _SLOW_START
        return loop

    def fit(self) -> Fit:
        """Sum up the work so far, with the best model of all runs."""
        assert self.loop
        fit = replace(self.loop.fit(), trials=tuple(self._trials))
        best = best_of(self.loop.best, self._best if self._counts_trials else None)
        if best and best is self._best:
            fit = replace(fit, recipe=self._trials[self._best_trial].recipe)
        return self._whole(replace(fit, model=(best or fit).model))

    @property
    def problems(self) -> tuple[str, ...]:
        """What went wrong that only the trials show."""
        if self._validation or not self._counts_trials:
            return ()
        return (
            "The final run fell apart, so the model is that of a short trial on three quarters of "
            "the rows. Try method=bz.Tempering(calibrate=True), or a stronger penalty.",
        )

    def _whole(self, fit: Fit) -> Fit:
        history = copy.copy(fit.history) if fit.history.models else fit.history
        history.models = tuple(_lifted(each, self._model) for each in history.models)
        return replace(fit, model=_lifted(fit.model, self._model), history=history)

    def prefers_tempering(self) -> bool:
        """Tell whether a trial's chains get stuck, and tempering can help."""
        assert self._plan.if_stuck
        model, recipe = self._model, self._plan.if_stuck.recipe
        plain, is_wide = self._afresh(model, self._plan.recipe), model.n_units > WIDE
        if plain.overlap <= (_STUCK_IF_WIDE if is_wide else _STUCK):
            return False
        if not (is_wide or self._plan.chooses_penalty):
            return True
        first = self._search(model).first(is_sampled=True)
        branch = self._branch(model, recipe, first) if self._plan.chooses_penalty else plain
        tempered = self._afresh(model, recipe)
        # Stuck chains can do well in a trial and fall apart later, so scores decide only where
        # the rungs may be too few.
        if is_wide and tempered.score < plain.score - _SLOW_START:
            return False
        if tempered.score > branch.score:
            self._trunks[model.n_hidden] = self._trials.index(tempered)
        return True

    def _best_prior(self, model: BoltzmannMachine, recipe: Recipe) -> tuple[Prior, Trial]:
        branch, afresh = (partial(run, model, recipe) for run in (self._branch, self._afresh))
        # Hidden units take on sparse or dense features early in a run, and a branch keeps them.
        afresh = afresh if model.n_hidden and recipe.optimizer else branch
        return self._search(model).best(branch, afresh)

    def _search(self, model: BoltzmannMachine) -> Search:
        return Search.of(model, self._examples.n_effective)

    def _chosen(self) -> tuple[BoltzmannMachine, Recipe, Floats | None]:
        """Choose the final run's machine, its recipe and, unless it begins afresh, its start."""
        model, recipe, n_rows = self._model, self._plan.recipe, self._examples.n_effective
        if not self._plan.chooses_penalty:
            return model, recipe, None
        (prior, best), start = self._best_prior(model, recipe), None
        # From the start, the penalty may hold hidden units at zero. The trunk has left that saddle.
        if model.n_hidden and not (
            recipe.optimizer and self._afresh(model, recipe, prior).score > best.score - _SLOW_START
        ):
            start = self._ends[self._trunks[model.n_hidden]]
        # Hidden units must never leave a machine worse than it is without them.
        if its_recipe := self._plan.visible_only:
            part = visible_part(model)
            if self._branch(part, its_recipe, prior).score > best.score - _CLEARLY:
                its_prior, its_best = self._best_prior(part, its_recipe)
                its_recipe = replace(its_recipe, penalty=its_prior.penalty(n_rows, part))
                if self._validation:
                    self._try(part, its_recipe, Validation(self._split[1], 2, True))
                elif its_best.score > best.score + _CLEARLY:
                    return part, its_recipe, None
        return model, replace(recipe, penalty=prior.penalty(n_rows, model)), start

    def _afresh(self, model: BoltzmannMachine, recipe: Recipe, prior: Prior | None = None) -> Trial:
        """Run a short trial from the start. A machine's first is the trunk of its branches."""
        recipe, first = _shortened(recipe), self._search(model).first(bool(recipe.optimizer))
        if self._plan.chooses_penalty:
            recipe = self._under(prior or first, model, recipe)
        trial = self._try(model, recipe)
        number = self._trials.index(trial)
        self._trunks.setdefault(model.n_hidden, number)
        if number not in self._ends:
            assert self.loop
            self._ends[number] = self.loop.model.parameters
        return trial

    def _branch(self, model: BoltzmannMachine, recipe: Recipe, prior: Prior) -> Trial:
        """Go on from the trunk under a prior. All branches are as long, so that they compare."""
        if model.n_hidden not in self._trunks:
            self._afresh(model, recipe)
        recipe = self._under(prior, model, _shortened(recipe))
        recipe = replace(recipe, n_updates=math.ceil(_BRANCH_SHARE * recipe.n_updates))
        trunk = self._trunks[model.n_hidden]
        return self._try(model.with_parameters(self._ends[trunk]), recipe, since=trunk)

    def _as_before(self, examples: Examples) -> Examples:
        return replace(examples, began_the_model=not self._model.is_trained)

    def _under(self, prior: Prior, model: BoltzmannMachine, recipe: Recipe) -> Recipe:
        return replace(recipe, penalty=prior.penalty(self._split[0].n_effective, model))

    def _try(
        self,
        model: BoltzmannMachine,
        recipe: Recipe,
        validation: Validation | None = None,
        since: int = 0,
    ) -> Trial:
        """Run a trial, unless it has been run."""
        for trial in self._trials[since:]:
            if (trial.recipe, trial.n_hidden) == (recipe, model.n_hidden):
                return trial
        if not self._replayed(recipe):
            examples, held_out = self._split
            examples = self._as_before(examples)
            validation = validation or Validation(held_out, 1)
            loop = Loop(model, examples, recipe, self._setting, validation, _UNRECORDED)
            self._count_as_trial(self._completed(loop, f"trial {len(self._trials) + 1}"))
        return self._trials[-1]

    @cached_property
    def _split(self) -> tuple[Examples, Examples]:
        """The rows on which trials train, and those on which all runs are scored."""
        examples, held_out = self._examples, self._validation
        if held_out is None:
            generator = self._setting.stream(Purpose.SHUFFLE).round(0).generator()
            n_held_out = int(_HELD_OUT_SHARE * len(examples))
            held_out, examples = map(
                examples.take, np.split(generator.permutation(len(examples)), [n_held_out])
            )
        # Joined hidden units can afford few rows, and their rival must be scored on the same.
        if self._model.hidden_sum.n_enumerated and len(held_out) > MOST_ANNEALED_ROWS:
            held_out = Examples(held_out.typical(MOST_ANNEALED_ROWS), MOST_ANNEALED_ROWS)
        return examples, held_out

    def _completed(self, loop: Loop, label: str) -> Loop:
        if self._saved["loop"]:
            loop.restore(self._saved["loop"])
        self.loop, self._n_before_loop, self._saved["loop"] = loop, len(self._trials), None
        loop.run(label, self._pause)
        return loop

    def _count_as_trial(self, loop: Loop) -> None:
        assert loop.best and loop.latest
        stretches = loop.driver.stretches
        late = [each.get("chain_overlap", 0) for each in stretches[3 * len(stretches) // 4 :]]
        margin = min(loop.latest.margin, _WIDEST_MARGIN)
        score = max(loop.best.score, loop.latest.value - margin)
        if best_of(self._best, loop.best) is loop.best:
            self._best = loop.best._replace(model=_lifted(loop.best.model, self._model))
            self._best_trial = len(self._trials)
        self._trials.append(
            Trial(loop.recipe, score, float(np.mean(late or 0)), loop.model.n_hidden, margin)
        )

    def _replayed(self, recipe: Recipe) -> bool:
        """Take the next trial from the restored state, and say whether it had been finished."""
        figures = self._saved["trials"][len(self._trials) :][:1]
        self._trials += [Trial(recipe, *each) for each in figures]
        return bool(figures)

    def state(self) -> dict[str, Any]:
        """Hand over all that `restore` needs."""
        best = self._best
        return {
            "trials": [trial[1:] for trial in self._trials[: self._n_before_loop]],
            "best": best and (self._best_trial, *best[:2], best.model.parameters),
            "ends": list(self._ends.items()),
            "loop": self.loop and self.loop.state(),
            "start": self._saved["start"],
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Take a state, or only a ``start``: the parameters from which the final run begins."""
        self._saved |= state
        self._ends = dict(state.get("ends", ()))
        if state.get("best") and state["best"][0] < len(state["trials"]):
            self._best_trial, value, margin, parameters = state["best"]
            self._best = Scored(value, margin, self._model.with_parameters(parameters))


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
    return TEMPERING if any(tuner.prefers_tempering() for tuner in tuners) else method


def _shortened(recipe: Recipe) -> Recipe:
    wanted = min(max(_SHORTEST_TRIAL, int(_TRIAL_SHARE * recipe.n_updates)), _LONGEST_TRIAL)
    # With a branch, it is no longer than the run that was asked for.
    most = max(1, int(recipe.n_updates / (1 + _BRANCH_SHARE)))
    n_updates = min(most, wanted if recipe.optimizer else _TRIAL_ITERATIONS)
    return replace(recipe, n_updates=n_updates, is_in_epochs=False)


def _lifted(part: BoltzmannMachine, whole: BoltzmannMachine) -> BoltzmannMachine:
    """Give a full machine the parameters of its `visible_part`, with idle hidden units."""
    if part.graph == whole.graph:
        return part
    parameters, n = np.zeros(whole.n_parameters), part.n_units
    parameters[:n] = part.biases
    parameters[whole.n_units :][whole.graph.edges()[1] < n] = part.parameters[n:]
    return whole.with_parameters(parameters)
