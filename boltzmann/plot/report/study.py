"""The numbers behind a report, which its sentences, tables and figures all share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.costs import SECOND
from boltzmann.evaluation.check import Check, check
from boltzmann.inference.basins import Basins, basins
from boltzmann.inference.estimate import Estimate
from boltzmann.inference.information import multi_information
from boltzmann.inference.likelihood import log_likelihood
from boltzmann.inference.thermodynamics import thermodynamics
from boltzmann.models.elimination import TooLargeError
from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.edges import table_of
from boltzmann.networks.effective import effective_on, pairwise_machine
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import can_be_weighed
from boltzmann.sampling.run import Run
from boltzmann.sampling.typical import typical_run, visible_rows
from boltzmann.structure.frames import one_per_row
from boltzmann.support.progress import part
from boltzmann.support.reliability import ReliabilityWarning
from boltzmann.training.examples import Examples, read_examples
from boltzmann.training.history import Fit

_SAMPLES, _EFFORT = 20_000, 0.25
_BETAS = np.linspace(0.4, 1.6, 13)
# A page is worth about a minute of regressions, and a matrix of so many units.
_EDGE_WORK, _MOST_PAIRWISE_UNITS = 15 * SECOND, 4000


class Tables(NamedTuple):
    """The rows of a report. The weights are as for `check`, and `groups` are of the train rows."""

    train: Any = None
    test: Any = None
    sample_weight: Any = None
    test_weight: Any = None
    groups: Any = None

    def examples(self, model: BoltzmannMachine) -> Examples | None:
        """Read the train rows, if there are any."""
        if self.train is None:
            if any(each is not None for each in self):
                raise ValueError(
                    "test, weights and groups go with train. For one table, pass it as train."
                )
            return None
        return read_examples(model, "train", self.train, self.sample_weight, groups=self.groups)

    def scores(self, model: BoltzmannMachine, setting: Setting) -> dict[str, Estimate]:
        """Score each table, with its weights."""
        scores, log_z = {}, None
        for name, weights in (("train", self.sample_weight), ("test", self.test_weight)):
            if (rows := getattr(self, name)) is not None:
                score = log_likelihood(model, rows, method=log_z, **setting.keywords)
                per_row, log_z = np.asarray(score.per_row), score.log_partition
                if weights is not None:
                    weights = one_per_row(f"The {name} weights", weights, rows, len(per_row))
                scores[name] = replace(score, value=float(np.average(per_row, weights=weights)))
        return scores


@dataclass(frozen=True)
class Study:
    """What is known of one machine. What it is too large for is None."""

    model: BoltzmannMachine
    fit: Fit | None
    scores: dict[str, Estimate]
    run: Run
    checked: Check | None
    #: The machine with no hidden units that has its effective couplings.
    pairwise: BoltzmannMachine | None
    basins: Basins | None = None
    information: Estimate | None = None
    heat: Any = None

    @property
    def problems(self) -> list[str]:
        """All checks that failed."""
        parts = self.fit, *self.scores.values(), self.checked or self.run, self.basins
        found = [problem for each in parts if each is not None for problem in each.problems]
        found += self.information.problems if self.information else ()
        if self.heat is not None and (failed := self.heat["problems"][~self.heat["reliable"]]).size:
            found.append(f"At {len(failed)} of {len(self.heat)} temperatures: {failed.iloc[0]}")
        return found


def study(
    model: BoltzmannMachine, fit: Fit | None, scores: dict[str, Estimate], tables: Tables,
    setting: Setting,
) -> Study:  # fmt: skip
    """Sample a machine, and ask all that a report answers."""
    examples, checked, pairwise = tables.examples(model), None, None
    rows = examples.rows if examples else None
    with _quietly():
        with part(0.3, "sampling"):
            run = typical_run(model, rows, _SAMPLES, setting)
        if examples:
            weights = {"sample_weight": tables.sample_weight, "test_weight": tables.test_weight}
            checked = check(run, tables.train, tables.test, **weights, seed=setting.seed)
        if model.graph.n_visible <= _MOST_PAIRWISE_UNITS or model.levels:
            with part(0.1, "couplings"):
                drawn = Examples(drawn_rows := visible_rows(run), drawn_rows.n_rows)
                pairwise = _pairwise(model, examples or drawn, setting)
        found = Study(model, fit, scores, run, checked, pairwise)
        if not can_be_weighed(model, setting):
            return found
        options = setting.keywords | {"data": tables.train}
        with part(0.3):
            found = replace(
                found, basins=basins(model, sample_weight=tables.sample_weight, **options)
            )
        with part(0.3):
            found = replace(found, information=multi_information(model, effort=_EFFORT, **options))
        return replace(found, heat=thermodynamics(model, _BETAS, effort=_EFFORT, **options))


def edges_of(model: BoltzmannMachine, tables: Tables, setting: Setting) -> Any:
    """Make the edge table, or None if there are no rows or that would take long."""
    if (examples := tables.examples(model)) and model.n_visible > 1:
        with suppress(TooLargeError), _quietly():
            return table_of(model, examples, 0.95, setting, _EDGE_WORK)
    return None


def _pairwise(
    model: BoltzmannMachine, examples: Examples, setting: Setting
) -> BoltzmannMachine | None:
    if not model.n_hidden:
        return model
    if model.graph.n_visible > _MOST_PAIRWISE_UNITS or model.n_visible < 2:
        return None
    couplings = effective_on(model, examples, setting).couplings
    return pairwise_machine(model, couplings / model.unit_type.scale**2)


@contextmanager
def _quietly() -> Iterator[None]:
    """Leave failed checks to the page, which shows each result's own."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ReliabilityWarning)
        yield
