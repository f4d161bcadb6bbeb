"""Run trials on held-out rows, remember them, and pick up after an interruption."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Purpose
from boltzmann.support.progress import part
from boltzmann.training.examples import Examples
from boltzmann.training.history import Trial
from boltzmann.training.loop import Loop, Scored, Validation, best_of
from boltzmann.training.methods.chains import PCD
from boltzmann.training.monitor import Monitor
from boltzmann.training.recipe import Recipe
from boltzmann.training.scores import MOST_ANNEALED_ROWS
from boltzmann.training.tuning.defaults import Plan
from boltzmann.training.tuning.priors import Prior, Search
from boltzmann.training.tuning.visible_part import lifted

_HELD_OUT_SHARE = 0.25
_TRIAL_SHARE, _SHORTEST_TRIAL, _LONGEST_TRIAL, _TRIAL_ITERATIONS = 1 / 3, 600, 1500, 150
_SHORTEST_BRIEF_TRIAL = 40
# A branch goes on from the trunk for this share of its length.
_BRANCH_SHARE = 1 / 3
# A short AIS run raises many false alarms, which would mislead the search.
_WIDEST_MARGIN = 0.3
_UNRECORDED = Monitor(2**31 - 1, ())


class Trials:
    """Runs loops one after another. Each depends only on the seed and the earlier scores.

    They are of `model`, or of its visible part. A machine's first trial is its trunk.

    Attributes
    ----------
    done : list of Trial
    best : Scored or None
        The best model of all trials, which `best_recipe` gave.
    loop : Loop or None
        The latest one to have begun.
    """

    def __init__(
        self, model: BoltzmannMachine, examples: Examples, validation: Examples | None,
        plan: Plan, setting: Setting, pause: Callable[[], None],
    ) -> None:  # fmt: skip
        self._model, self._examples, self._validation = model, examples, validation
        self._plan, self._setting, self._pause = plan, setting, pause
        self.done: list[Trial] = []
        self.best: Scored | None = None
        self.loop: Loop | None = None
        self._best_trial = self._n_before_loop = 0
        # The first trial, and then six branches, and with hidden units two more fresh starts.
        n_trials = 1 + plan.chooses_penalty * (6 * _BRANCH_SHARE + 2 * bool(model.n_hidden))
        self._n_expected = (4 if plan.is_brief else n_trials) * self._shortened(
            plan.recipe
        ).n_updates
        self._saved: dict[str, Any] = {"trials": [], "loop": None}
        # By hidden units: the trunk's number, and the lowest that a branch of it can have.
        self._trunks: dict[int, tuple[int, int]] = {}
        # By number: the parameters at the end of a trial that may become a trunk.
        self._ends: dict[int, Floats] = {}

    @property
    def best_recipe(self) -> Recipe:
        """The recipe of the best trial."""
        return self.done[self._best_trial].recipe

    @property
    def held_out(self) -> Examples:
        """The rows on which all runs are scored."""
        return self._split[1]

    @property
    def share_of_work(self) -> float:
        """A guess at the share of all updates that trials take."""
        return self._n_expected / (self._n_expected + self._plan.recipe.n_updates)

    def first(self, model: BoltzmannMachine, recipe: Recipe) -> Trial:
        """Run a short trial from the start, under the prior at which a search begins."""
        prior = Search.of(model, self._examples.n_effective).first(bool(recipe.optimizer))
        trial = self.afresh(model, recipe, prior)
        if (number := self.done.index(trial)) not in self._ends:
            assert self.loop
            self._ends[number] = self.loop.model.parameters
        self._trunks.setdefault(model.n_hidden, (number, number))
        return trial

    def make_trunk(self, trial: Trial) -> None:
        """Let later branches go on from another result of `first`."""
        self._trunks[trial.n_hidden] = self.done.index(trial), len(self.done)

    def trunk_of(self, model: BoltzmannMachine) -> BoltzmannMachine:
        """Return a machine as its trunk left it."""
        return model.with_parameters(self._ends[self._trunks[model.n_hidden][0]])

    def afresh(self, model: BoltzmannMachine, recipe: Recipe, prior: Prior) -> Trial:
        """Run a short trial from the start."""
        return self._try(model, self._under(prior, model, self._shortened(recipe)))

    def branch(self, model: BoltzmannMachine, recipe: Recipe, prior: Prior) -> Trial:
        """Go on from the trunk. All branches are as long, so that they compare."""
        if model.n_hidden not in self._trunks:
            self.first(model, recipe)
        recipe = self._under(prior, model, self._shortened(recipe))
        recipe = replace(recipe, n_updates=math.ceil(_BRANCH_SHARE * recipe.n_updates))
        return self._try(self.trunk_of(model), recipe, since=self._trunks[model.n_hidden][1])

    def in_full(self, model: BoltzmannMachine, recipe: Recipe) -> Trial:
        """Run a whole recipe, and score it as a final run is scored."""
        return self._try(model, recipe, Validation(self.held_out, 2, is_thorough=True))

    def complete(self, loop: Loop, label: str) -> None:
        """Run a loop to its end, from where the restored state left it."""
        if self._saved["loop"]:
            loop.restore(self._saved["loop"])
        self.loop, self._n_before_loop, self._saved["loop"] = loop, len(self.done), None
        loop.run(label, self._pause)

    def _shortened(self, recipe: Recipe) -> Recipe:
        shortest = _SHORTEST_BRIEF_TRIAL if self._plan.is_brief else _SHORTEST_TRIAL
        wanted = min(max(shortest, int(_TRIAL_SHARE * recipe.n_updates)), _LONGEST_TRIAL)
        # With a branch, it is no longer than the run that was asked for.
        most = max(1, int(recipe.n_updates / (1 + _BRANCH_SHARE)))
        n_updates = min(most, wanted if recipe.optimizer else _TRIAL_ITERATIONS)
        return replace(recipe, n_updates=n_updates, is_in_epochs=False)

    def _under(self, prior: Prior, model: BoltzmannMachine, recipe: Recipe) -> Recipe:
        if not self._plan.chooses_penalty:
            return recipe
        return replace(recipe, penalty=prior.penalty(self._split[0].n_effective, model))

    def _try(
        self, model: BoltzmannMachine, recipe: Recipe, validation: Validation | None = None,
        since: int = 0,
    ) -> Trial:  # fmt: skip
        """Run a trial, unless it has been run."""
        wanted = _by_any_sweeps(recipe), model.n_hidden
        for trial in self.done[since:]:
            if (_by_any_sweeps(trial.recipe), trial.n_hidden) == wanted:
                return trial
        if len(self.done) < len(self._saved["trials"]):
            self.done.append(Trial(recipe, *self._saved["trials"][len(self.done)]))
            return self.done[-1]
        validation = validation or Validation(self.held_out, 1)
        loop = Loop(model, self._split[0], recipe, self._setting, validation, _UNRECORDED)
        # A search has no fixed length, so a few more branches are always expected.
        n_left = self._n_expected - sum(each.recipe.n_updates for each in self.done)
        with part(recipe.n_updates / max(n_left, 2 * recipe.n_updates)):
            self.complete(loop, f"trial {len(self.done) + 1}")
        assert loop.best and loop.latest
        stretches = loop.driver.stretches
        late = [each.get("chain_overlap", 0) for each in stretches[3 * len(stretches) // 4 :]]
        margin = min(loop.latest.margin, _WIDEST_MARGIN)
        score = max(loop.best.score, loop.latest.value - margin)
        if best_of(self.best, loop.best) is loop.best:
            self.best = loop.best._replace(model=lifted(loop.best.model, self._model))
            self._best_trial = len(self.done)
        self.done.append(Trial(recipe, score, float(np.mean(late or 0)), model.n_hidden, margin))
        return self.done[-1]

    @cached_property
    def _split(self) -> tuple[Examples, Examples]:
        examples, held_out = self._examples, self._validation
        if held_out is None:
            generator = self._setting.stream(Purpose.SHUFFLE).round(0).generator()
            held_out, examples = examples.split(_HELD_OUT_SHARE, generator)
        # Joined hidden units can afford few rows, and their rival must be scored on the same.
        if self._model.hidden_sum.n_enumerated and len(held_out) > MOST_ANNEALED_ROWS:
            held_out = Examples(held_out.typical(MOST_ANNEALED_ROWS), MOST_ANNEALED_ROWS)
        return examples, held_out

    def state(self) -> dict[str, Any]:
        """Hand over all that `restore` needs."""
        best = self.best
        return {
            "trials": [trial[1:] for trial in self.done[: self._n_before_loop]],
            "best": best and (self._best_trial, *best[:2], best.model.parameters),
            "ends": list(self._ends.items()),
            "loop": self.loop and self.loop.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a state, which may be empty."""
        self._saved |= state
        self._ends = dict(state.get("ends", ()))
        # The latest loop is not counted yet, even if it had ended.
        if state.get("best") and state["best"][0] < len(state["trials"]):
            self._best_trial, value, margin, parameters = state["best"]
            self.best = Scored(value, margin, self._model.with_parameters(parameters))


def _by_any_sweeps(recipe: Recipe) -> Recipe:
    """Sweeps are cut only where that changes no score, so no trial is run again for it."""
    method = recipe.method
    return replace(recipe, method=replace(method, k=1)) if isinstance(method, PCD) else recipe
