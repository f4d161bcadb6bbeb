"""What goes into the history, and when."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzmann.inference.pseudo import pseudo_likelihoods
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.support.arguments import whole_number
from boltzmann.support.wording import listed
from boltzmann.training.examples import Examples
from boltzmann.training.history import History
from boltzmann.training.scores import CURVE_ROWS, Likelihood, QuickScore

_ALWAYS = ("update", "epoch", "seconds")
_SCORES = [
    f"{rows}_{kind}_likelihood" for rows in ("train", "validation") for kind in ("log", "pseudo")
]
_MEASURES = (
    *("learning_rate", "coupling_rms", "data_energy", "model_energy", "hidden_activity"),
    *("chain_overlap", "swap_rate", "objective", "validation_score", *_SCORES),
)


@dataclass(frozen=True)
class Monitor:
    """What `train` records in the history. It never changes the fit.

    Parameters
    ----------
    every : int, optional
        Updates between entries. There is also one at the start and one at the end. By default
        it is an epoch if up to 200 whole `epochs` were given, 10 iterations of L-BFGS, or else a
        fortieth of the run, and with levels at least 50.
    measures : sequence of str, optional
        Names from `History`; by default all that are cheap. A likelihood that you name is taken
        whatever it costs, on up to 2,000 rows, and by a short AIS run if it cannot be exact.
    keep_models : bool
        Keep the model of each entry, in ``history.models``.
    """

    every: int | None = None
    measures: Sequence[str] | None = None
    keep_models: bool = False

    def __post_init__(self) -> None:
        if self.every is not None:
            whole_number("every", self.every)
        if self.measures is not None:
            names = (self.measures,) if isinstance(self.measures, str) else tuple(self.measures)
            if unknown := [name for name in names if name not in (*_ALWAYS, *_MEASURES)]:
                raise ValueError(
                    f"There is no measure {listed(unknown)}. There are: {', '.join(_MEASURES)}. "
                    "For one of your own, pass a callback that returns a dict."
                )
            object.__setattr__(self, "measures", names)


class Recorder:
    """One run's history."""

    def __init__(
        self, monitor: Monitor, model: BoltzmannMachine, sets: dict[str, Examples],
        quick: QuickScore | None, setting: Setting,
    ) -> None:  # fmt: skip
        self.records: list[dict[str, float]] = []
        self.models: list[BoltzmannMachine] = []
        self._monitor, self._started = monitor, time.perf_counter()
        self._quick = quick if monitor.measures is None else None
        self._unscored: BoltzmannMachine | None = None
        self._named = {
            name: _named_score(name, model, sets, setting)
            for name in monitor.measures or ()
            if name in _SCORES
        }

    @property
    def history(self) -> History:
        """The records so far."""
        return History(list(self.records), tuple(self.models), self._score_start)

    def is_at(self, update: int) -> bool:
        """Tell whether the latest record is of this update."""
        return bool(self.records) and self.records[-1]["update"] == update

    def wants(self, name: str) -> bool:
        """Tell whether a measure is to be recorded."""
        return self._monitor.measures is None or name in (*_ALWAYS, *self._monitor.measures)

    def measure(self, model: BoltzmannMachine, driver: Any) -> dict[str, float]:
        """Make the record of a driver's present model."""
        record = {"update": driver.n_done, "seconds": time.perf_counter() - self._started}
        with_energies = self.wants("data_energy") or self.wants("model_energy")
        record |= driver.measures(model, with_energies) | record
        edges = model.parameters[model.n_units :]
        record["coupling_rms"] = np.sqrt(np.einsum("e,e", edges, edges) / max(1, len(edges)))
        record |= self._quick(model) if self._quick and driver.n_done else {}
        record |= {name: score(model) for name, score in self._named.items()}
        return {name: float(value) for name, value in record.items() if self.wants(name)}

    def add(self, record: dict[str, float], model: BoltzmannMachine) -> None:
        """Keep an entry."""
        if self._quick and not self.records:
            self._unscored = model
        self.records.append(record)
        self.models += [model] * self._monitor.keep_models

    def _score_start(self) -> None:
        """Score update 0 only once it is asked for: that can take as long as a short run."""
        if self._quick and (model := self._unscored):
            self.records[0] |= {name: float(value) for name, value in self._quick(model).items()}
            self._unscored = None

    def restore(self, records: list[dict[str, float]], models: list[BoltzmannMachine]) -> None:
        """Go on from earlier records."""
        self.records, self.models = records, models
        self._started -= records[-1]["seconds"] if records else 0


def _named_score(
    name: str, model: BoltzmannMachine, sets: dict[str, Examples], setting: Setting
) -> Callable[[BoltzmannMachine], float]:
    which, kind = name.split("_", 1)
    if which not in sets:
        raise ValueError(f"The measure {name!r} needs validation rows.")
    if kind == "log_likelihood":
        likelihood = Likelihood(model, sets[which], np.inf, setting, CURVE_ROWS)
        return lambda model: likelihood(model).value
    states = sets[which].typical(CURVE_ROWS).complete().states(model.n_units)
    if not len(states):
        raise ValueError(f"The measure {name!r} needs complete rows.")
    model.hidden_sum.require(
        len(states) * model.graph.n_visible, name, "Ask for the log-likelihood."
    )
    return lambda model: pseudo_likelihoods(model, states).mean()
