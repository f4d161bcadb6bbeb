"""The plain loop: one run of one recipe. It chooses no setting, and writes no file."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.costs import SECOND
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.support.progress import progress_bar
from boltzmann.training.calibration import calibrated
from boltzmann.training.examples import Examples
from boltzmann.training.history import Fit
from boltzmann.training.interrupts import deferring_interrupts, uninterrupted
from boltzmann.training.lbfgs import Lbfgs
from boltzmann.training.monitor import Monitor, Recorder
from boltzmann.training.recipe import Recipe, is_huge
from boltzmann.training.scores import SCORING_SHARE, Likelihood, QuickScore
from boltzmann.training.trainer import Trainer

Callback = Callable[[Fit], Any]

# All held-out scores may take this share of a run's work, or what even a short run may spend.
_ALL_SCORING_SHARE, _FREE_SCORING_WORK = 0.2, SECOND / 2
# Noise counts against a model up to so many nats. A mode that was missed counts in full.
_MOST_NOISE = 0.3
# With levels, or in a huge model, a record lays out so many couplings that it costs many updates.
_FEWEST_BETWEEN_RECORDS = 50
_CLOSING_SHARE = 0.05


class Scored(NamedTuple):
    """A model and its held-out log-likelihood."""

    value: float
    #: Half the way to the low end of the interval. Forward AIS flatters a model.
    margin: float
    model: BoltzmannMachine

    @property
    def score(self) -> float:
        """What models are chosen by."""
        return self.value - self.margin


def best_of(*candidates: Scored | None) -> Any:
    """Return the candidate with the highest score, the earliest of equals, or None."""
    return max(filter(None, candidates), key=lambda each: each.score, default=None)


class Validation(NamedTuple):
    """Held-out rows, how often they may be scored by AIS, and how hard the last score tries."""

    examples: Examples
    most_scores: int
    is_thorough: bool = False


class Loop:
    """Updates a model, keeps its history, and with `validation` keeps the best model.

    Attributes
    ----------
    work : float
        Roughly what all updates cost.
    latest : Scored or None
    """

    def __init__(
        self, model: BoltzmannMachine, examples: Examples, recipe: Recipe, setting: Setting,
        validation: Validation | None, monitor: Monitor, callbacks: Sequence[Callback] = (),
    ) -> None:  # fmt: skip
        self.recipe, self._setting, self._callbacks = recipe, setting, callbacks
        self._validation, self._start, self.is_stopped = validation, model, False
        self._best: Scored | None = None
        self._at_stop: Scored | None = None
        self.latest: Scored | None = None
        self._scored_at, self._model = -1, (0 if model.is_trained else -1, model)
        self._examples, stretch = examples, recipe.stretch(model, len(examples))
        self.driver: Trainer | Lbfgs
        if recipe.batch_size is None:
            self.driver = Lbfgs(model, examples, recipe, setting.seed)
        else:
            names = "method", "optimizer", "penalty", "n_updates", "frozen", "batch_size", "shuffle"
            options = {name: getattr(recipe, name) for name in names}
            where: dict[str, Any] = {"seed": setting.seed, "device": setting.device}
            self.driver = Trainer(model, examples, adapt_every=stretch, **options, **where)
        self.work = recipe.n_updates * recipe.work_per_update(model, len(examples))
        n_stretches = -(-recipe.n_updates // stretch)
        sets = {"train": examples} | ({"validation": validation.examples} if validation else {})
        self.quick_score = QuickScore(model, sets, self.work / n_stretches)
        self._recorder = Recorder(monitor, model, sets, self.quick_score, setting)
        self._record_every, self._score_every = monitor.every or stretch, stretch
        is_costly = model.levels or is_huge(model)
        if is_costly and recipe.batch_size and not (monitor.every or recipe.is_in_epochs):
            self._record_every *= -(-_FEWEST_BETWEEN_RECORDS // stretch)
        if validation:
            held_out, most, _ = validation
            self._likelihood = Likelihood(model, held_out, SCORING_SHARE * self.work, setting)
            if most == 1 or not self.quick_score.is_exact or held_out.rows.has_gaps:
                work = max(_ALL_SCORING_SHARE * self.work, _FREE_SCORING_WORK)
                n_scores = min(max(int(work / self._likelihood.work), 1), most)
                self._score_every *= math.ceil(n_stretches / n_scores)

    def run(self, label: str, pause: Callable[[], None]) -> None:
        """Run to the end. `pause` is called between updates, when the state is whole."""
        driver, n_updates, method = self.driver, self.recipe.n_updates, self.recipe.method

        # Calibration and the last score are worth so many updates.
        n_closing = _CLOSING_SHARE * n_updates * bool(self._validation or method.calibrate)

        def after_step(is_last: bool) -> bool:
            bar.update(driver.n_done - bar.n)
            if is_last or driver.n_done % self._record_every == 0:
                self._record()
            if is_last and method.calibrate:
                self._calibrate()
            is_due = driver.n_done and driver.n_done % self._score_every == 0
            if self._validation and (is_last or is_due):
                self._validate(is_last and self._validation.is_thorough)
            elif self._validation and self.is_stopped:
                # Kept apart, since a run that resumes must choose as if it had not stopped.
                self._at_stop = self.scored(self.model, False)
            pause()
            return is_last or self.is_stopped

        with (
            progress_bar(False, label, n_updates + n_closing) as bar,
            deferring_interrupts(),
        ):
            if isinstance(driver, Lbfgs):
                return driver.run(after_step)
            while not after_step(driver.n_done == n_updates):
                driver.step()

    @property
    def model(self) -> BoltzmannMachine:
        """The model as it stands."""
        if self._model[0] != self.driver.n_done:
            self._release()
            self._model = self.driver.n_done, self.driver.model
        return self._model[1]

    def _release(self) -> None:
        """Free the kernels of a model that is outdated, but that scores may still hold."""
        if self._model[1] is not self._start:
            self._model[1].on_bits.release()

    @property
    def best(self) -> Scored | None:
        """The model with the best held-out score so far."""
        return best_of(self._best, self._at_stop)

    def fit(self) -> Fit:
        """Sum up the run as it stands."""
        return Fit(self.model, self._recorder.history, self.recipe, self._setting.seed)

    def scored(self, model: BoltzmannMachine, is_thorough: bool) -> Scored:
        """Score a model on the validation rows."""
        estimate = self._likelihood(model, is_thorough)
        return Scored(
            estimate.value, estimate.below / 2 - max(estimate.stderr - _MOST_NOISE, 0), model
        )

    def _record(self) -> None:
        if self._recorder.is_at(self.driver.n_done):
            return
        record = self._recorder.measure(self.model, self.driver)
        with uninterrupted:
            self._recorder.add(record, self.model)
        for callback in self._callbacks:
            answer = callback(self.fit())
            if isinstance(answer, Mapping):
                record |= {str(name): float(value) for name, value in answer.items()}
            self.is_stopped |= answer is True or answer is np.True_

    def _calibrate(self) -> None:
        model = calibrated(self.model, self._examples, self._setting, self.work)
        self._model = self.driver.n_done, model

    def _validate(self, is_thorough: bool) -> None:
        if self._scored_at == self.driver.n_done:
            return
        scored, recorder = self.scored(self.model, is_thorough), self._recorder
        with uninterrupted:
            self._best, self.latest = best_of(scored, self._best), scored
            self._scored_at = self.driver.n_done
            if recorder.is_at(self._scored_at) and recorder.wants("validation_score"):
                recorder.records[-1]["validation_score"] = scored.score

    def state(self) -> dict[str, Any] | None:
        """Hand over the run. SciPy keeps its memory to itself, so L-BFGS cannot go on midway."""
        if isinstance(self.driver, Lbfgs) and not self.driver.is_finished:
            return None
        return {
            "trainer": self.driver.state(),
            "records": self._recorder.history.records,
            "models": [model.parameters for model in self._recorder.models],
            "scored": [
                each and (*each[:2], each.model.parameters) for each in (self._best, self.latest)
            ],
            "scored_at": self._scored_at,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a state."""
        self.driver.restore(state["trainer"])
        rebuilt = self._start.with_parameters
        self._recorder.restore(state["records"], list(map(rebuilt, state["models"])))
        self._best, self.latest = (
            each and Scored(each[0], each[1], rebuilt(each[2])) for each in state["scored"]
        )
        self._scored_at = state["scored_at"]
