"""One call of `train`: trial runs that choose the penalty, the final run, and its checks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boltzmann.backends.costs import QUICK_TERMS, Pace
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.models.storage import Contents
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import can_be_weighed
from boltzmann.sampling.origins import basins_of
from boltzmann.support.noise import Purpose
from boltzmann.training.checkpoint import Keeper
from boltzmann.training.course import Callback, Course
from boltzmann.training.examples import Examples
from boltzmann.training.history import Fit, Interrupted, Trial
from boltzmann.training.recipe import Recipe
from boltzmann.training.search import WEAK_PRECISION, best_prior, penalty_for
from boltzmann.training.start import lifted, visible_part
from boltzmann.training.stochastic import Trainer
from boltzmann.training.verdict import problems_of

_HELD_OUT_SHARE = 0.25
# Chains count as stuck above this `chain_overlap`.
_STUCK = 0.2
# A lead of fewer nats per row than this may be noise.
_CLEARLY = 0.1
# The search for basins takes about this share of the work, and ranks at least so many rows.
_SEARCH_SHARE, _FEWEST_RANKED = 0.02, 2000


class Session:
    """Runs courses one after another. Each depends only on the seed and the earlier scores."""

    def __init__(
        self,
        model: BoltzmannMachine,
        examples: Examples,
        validation: Examples | None,
        recipe: Recipe,
        setting: Setting,
        keeper: Keeper | None = None,
    ) -> None:
        self._model, self._examples, self._validation = model, examples, validation
        self._recipe, self._setting, self._keeper = recipe, setting, keeper
        self._trials: list[Trial] = []
        self._best: tuple[float, BoltzmannMachine, int] | None = None
        self._course: Course | None = None
        self._stage = 0
        self._found = keeper.found if keeper else None
        if self._found and self._found.notes["best"]:
            score, number = self._found.notes["best"]
            self._best = (
                score,
                model.with_parameters(self._found.arrays["best"], offset=model.offset),
                number,
            )

    def run(self, callbacks: Sequence[Callback] = ()) -> Fit:
        """Train. On Ctrl-C, save and raise `Interrupted` with the fit so far."""
        try:
            recipe = self._chosen_recipe() if self._recipe.chooses_penalty else self._recipe
            course = None if self._take_saved_trial(recipe) else self._final(recipe, callbacks)
            if course and self._fell_apart(course):
                self._count_as_trial(course)
                course = None
            course = course or self._final(recipe.steadier(), callbacks)
            fit = self._fit(course)
            fit = replace(fit, model=self._with_basins(fit.model, course.work))
            self._save(fit.model)
            problems = problems_of(fit, course, self._examples, self._validation, self._setting)
            return replace(fit, problems=problems)
        except KeyboardInterrupt:
            if self._course is None:
                raise
            self._save()
            raise Interrupted(self._fit(self._course)) from None

    def run_unjudged(self) -> Fit:
        """Run the recipe as it is, with no trial and no check: for one batch of a stream."""
        return self._fit(self._final(self._recipe, ()))

    def _final(self, recipe: Recipe, callbacks: Sequence[Callback]) -> Course:
        start = self._best[1].as_untrained() if recipe.visible_first and self._best else self._model
        course = Course(start, self._examples, recipe, self._setting, self._validation, callbacks)
        if recipe.visible_first and self._best:
            # Scores with and without hidden units are on different rows.
            self._best = course.score(self._best[1], is_thorough=True)[0], *self._best[1:]
        return self._complete(course, "training")

    def _fell_apart(self, course: Course) -> bool:
        """Tell whether a long sampled run ended below a short one."""
        recipe = course.recipe
        if (
            not (self._trials and course.best and recipe.optimizer)
            or recipe.visible_first
            or course.is_stopped
        ):
            return False
        is_long = recipe.n_updates > recipe.shortened().n_updates
        return is_long and course.best[0] < max(trial.score for trial in self._trials) - _CLEARLY

    def _take_saved_trial(self, recipe: Recipe) -> bool:
        """Take the next trial from the checkpoint, and say whether it had been finished."""
        earlier = self._found.notes["trials"][len(self._trials) :] if self._found else []
        self._trials += [Trial(recipe, *figures) for figures in earlier[:1]]
        return bool(earlier)

    def needs_tempering(self) -> bool:
        """Make a trial run with a weak penalty, and see whether its chains get stuck."""
        recipe = self._recipe.visible_first or self._recipe
        is_allowed = self._recipe.may_temper and recipe.may_temper
        return is_allowed and self._try(recipe.shortened(), WEAK_PRECISION, 0.0).overlap > _STUCK

    def _chosen_recipe(self) -> Recipe:
        recipe = self._recipe.tempered(self._model) if self.needs_tempering() else self._recipe
        short = (recipe.visible_first or recipe).shortened()
        prior = best_prior(lambda *prior: self._try(short, *prior).score)
        if recipe.visible_first:
            self._try(recipe.visible_first, *prior, is_short=False)
        return self._with_prior(recipe, self._examples, *prior)

    def _try(self, recipe: Recipe, precision: float, rate: float, is_short: bool = True) -> Trial:
        number, examples, held_out = len(self._trials), self._examples, self._validation
        if held_out is None:
            stream = self._setting.stream(Purpose.SHUFFLE).round(0)
            order = stream.generator().permutation(len(examples))
            held_out, examples = map(
                examples.take, np.split(order, [int(_HELD_OUT_SHARE * len(order))])
            )
        recipe = self._with_prior(recipe, examples, precision, rate)
        if tried := [trial for trial in self._trials if trial.recipe == recipe]:
            return tried[0]
        if self._take_saved_trial(recipe):
            return self._trials[-1]
        model = visible_part(self._model) if self._recipe.visible_first else self._model
        course = Course(model, examples, recipe, self._setting, held_out, is_trial=is_short)
        return self._count_as_trial(self._complete(course, f"trial {number + 1}"))

    def _count_as_trial(self, course: Course) -> Trial:
        assert course.best
        score, model = course.best
        self._trials.append(Trial(course.recipe, max(score, course.guide), course.late_overlap))
        if self._validation and (self._best is None or score > self._best[0]):
            self._best = score, lifted(model, self._model), len(self._trials) - 1
        return self._trials[-1]

    def _with_prior(
        self, recipe: Recipe, examples: Examples, precision: float, rate: float
    ) -> Recipe:
        penalty = penalty_for(examples.n_effective, self._model.unit_type.scale, precision, rate)
        return replace(recipe, penalty=penalty)

    def _complete(self, course: Course, label: str) -> Course:
        if self._found and "n_done" in self._found.arrays and isinstance(course.driver, Trainer):
            notes, arrays = self._found.notes, self._found.arrays
            course.driver.restore(arrays)
            course.records = notes["records"]
            course.guide = notes["guide"]
            if "course_best" in arrays:
                course.best = (
                    notes["course_best"],
                    course.driver.template.with_parameters(
                        arrays["course_best"], offset=self._model.offset
                    ),
                )
        self._found, self._course, self._stage = None, course, len(self._trials)
        course.run(label, lambda: self._save() if self._keeper and self._keeper.is_due else None)
        return course

    def _fit(self, course: Course) -> Fit:
        fit = replace(course.fit(), trials=tuple(self._trials))
        if self._best and (course.best is None or self._best[0] > course.best[0]):
            return replace(fit, model=self._best[1], recipe=self._trials[self._best[2]].recipe)
        return replace(fit, model=lifted(course.best[1] if course.best else fit.model, self._model))

    def _with_basins(self, model: BoltzmannMachine, work: float) -> BoltzmannMachine:
        """Note where the data's basins lie, so that the model needs no data later."""
        is_exact = Elimination.of_all(model.on_bits).n_terms <= QUICK_TERMS
        if is_exact or not can_be_weighed(model, self._setting):
            return model.with_basins(None)
        work *= _SEARCH_SHARE
        rows = self._examples.typical(max(_FEWEST_RANKED, int(work / Pace().work(model.graph, 1))))
        return model.with_basins(basins_of(model, rows, self._setting, work))

    def _save(self, model: BoltzmannMachine | None = None) -> None:
        if not (self._keeper and (course := self._course)):
            return
        arrays: dict[str, Any] = course.driver.state()
        notes = {
            "seed": self._setting.seed,
            "pace": self._recipe.pace,
            "most_prior_rows": self._recipe.most_prior_rows,
            "trials": [trial[1:] for trial in self._trials[: self._stage]],
            "records": course.records,
            "guide": course.guide,
            "best": self._best and (self._best[0], self._best[2]),
            "course_best": course.best and course.best[0],
        }
        for name, best in (("best", self._best), ("course_best", course.best)):
            arrays |= {name: best[1].parameters} if best else {}
        self._keeper.save(Contents(model or self._fit(course).model, notes, arrays))
