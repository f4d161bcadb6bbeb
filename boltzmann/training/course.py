"""One run of one recipe: its records, its callbacks and its best model so far."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.support.progress import progress_bar
from boltzmann.training.examples import Examples
from boltzmann.training.history import Fit, History
from boltzmann.training.interrupts import Shield
from boltzmann.training.lbfgs import Descent
from boltzmann.training.monitor import Judge, Monitor
from boltzmann.training.recipe import Recipe
from boltzmann.training.stochastic import Trainer

Callback = Callable[[Fit], Any]

_RECORDS, _MOST_EPOCH_RECORDS, _ITERATIONS_PER_RECORD = 40, 200, 10
#: The share of a run's work that one held-out score may take, and that all of them may.
JUDGING_SHARE, _ALL_JUDGING_SHARE = 0.04, 0.2
_FREE_JUDGING_WORK = 2e10  # about a second, which even a short run may spend
_MOST_LOOKS = 4
_MOST_DOUBT_AS_GUIDE = 0.3


class Course:
    """Drives a recipe. With `validation` it scores the model now and then, and keeps the best."""

    def __init__(
        self,
        model: BoltzmannMachine,
        examples: Examples,
        recipe: Recipe,
        setting: Setting,
        validation: Examples | None = None,
        callbacks: Sequence[Callback] = (),
        *,
        is_trial: bool = False,
    ) -> None:
        self.recipe, self._setting, self._callbacks = recipe, setting, callbacks
        self.records: list[dict[str, float]] = []
        self.best: tuple[float, BoltzmannMachine] | None = None
        self.is_stopped = False
        #: The latest score, as a guide to the settings.
        self.guide = -math.inf
        self._started = time.perf_counter()
        self.driver: Trainer | Descent
        if recipe.batch_size is None:
            self.driver = Descent(model, examples, recipe, setting.seed)
            self._interval = _ITERATIONS_PER_RECORD
        else:
            self.driver = Trainer(model, examples, recipe, setting)
            self._interval = -(-len(examples) // recipe.batch_size)
            epochs, left_over = divmod(recipe.n_updates, self._interval)
            if left_over or epochs > _MOST_EPOCH_RECORDS or not recipe.is_in_epochs:
                self._interval = -(-recipe.n_updates // _RECORDS)
        self.work = recipe.n_updates * recipe.work_per_update(model, examples)
        n_records = -(-recipe.n_updates // self._interval)
        sets = {"train": examples} | ({"validation": validation} if validation else {})
        self.monitor = None if is_trial else Monitor(model, sets, self.work / n_records)
        self._judge, self._records_per_look = None, 1
        if validation:
            self._judge = judge = Judge(model, validation, JUDGING_SHARE * self.work, setting)
            n_looks = int(max(_ALL_JUDGING_SHARE * self.work, _FREE_JUDGING_WORK) / judge.work)
            n_looks = 1 if is_trial else n_looks
            if not (self.monitor and self.monitor.is_exact and validation.rows.missing is None):
                self._records_per_look = math.ceil(n_records / min(max(n_looks, 1), _MOST_LOOKS))

    def run(self, label: str, pause: Callable[[], None]) -> None:
        """Run to the end. `pause` is called between updates, when the state is whole."""
        driver, n_updates, shield = self.driver, self.recipe.n_updates, Shield()

        def after_step(is_last: bool) -> bool:
            bar.update(driver.n_done - bar.n)
            if is_last or (driver.n_done and driver.n_done % self._interval == 0):
                if not self.records or self.records[-1]["update"] < driver.n_done:
                    with shield:
                        self._record()
                    self.is_stopped = self._call_back()
                if is_last or self.is_stopped or len(self.records) % self._records_per_look == 0:
                    self._look(is_last)
            pause()
            return self.is_stopped

        with (
            progress_bar(self._setting.progress, label, n_updates, "update") as bar,
            shield.installed(),
        ):
            driver.run(after_step, shield)

    def fit(self) -> Fit:
        """Sum up the run as it stands."""
        return Fit(
            self.driver.model(), History(list(self.records)), self.recipe, self._setting.seed
        )

    @property
    def late_overlap(self) -> float:
        """The mean `chain_overlap` of the last quarter of the records."""
        late = self.records[3 * len(self.records) // 4 :]
        return float(np.mean([record.get("chain_overlap", 0) for record in late]))

    def score(self, model: BoltzmannMachine, is_thorough: bool) -> tuple[float, float]:
        """Score a model on the validation rows: warily, and as a guide to the settings.

        Forward AIS flatters a model, so doubt about log Z counts against it. But a short run
        raises many false alarms, which would mislead a search, so there the doubt is capped.
        """
        assert self._judge
        estimate = self._judge(model, is_thorough)
        doubt = estimate.below / 2
        return estimate.value - doubt, estimate.value - min(doubt, _MOST_DOUBT_AS_GUIDE)

    def _record(self) -> None:
        model = self.driver.model()
        edges = model.parameters[model.n_units :]
        record = {"update": self.driver.n_done, "seconds": time.perf_counter() - self._started}
        record |= self.driver.measurements(model)
        if isinstance(self.driver, Trainer):
            self.driver.adapt()
        record["coupling_rms"] = np.sqrt(np.square(edges).sum() / max(1, len(edges)))
        record |= self.monitor.scores(model) if self.monitor else {}
        self.records.append({name: float(value) for name, value in record.items()})

    def _call_back(self) -> bool:
        stop = False
        for callback in self._callbacks:
            answer = callback(self.fit())
            if isinstance(answer, Mapping):
                self.records[-1] |= {str(name): float(value) for name, value in answer.items()}
            stop |= answer is True or answer is np.True_
        return stop

    def _look(self, is_last: bool) -> None:
        if self._judge and "validation_score" not in self.records[-1]:
            model = self.driver.model()
            is_thorough = is_last and self.monitor is not None and self.recipe.chooses_penalty
            score, self.guide = self.score(model, is_thorough)
            if self.best is None or score >= self.best[0]:
                self.best = score, model
            self.records[-1]["validation_score"] = score
