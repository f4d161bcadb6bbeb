"""Scores taken during training, at a cost that is small beside the training's own."""

from typing import Any

import numpy as np

from boltzmann.backends.costs import QUICK_TERMS, REPEATED_TERMS, TABLE_WORK, TERM_WORK, Pace
from boltzmann.inference.ais import AIS, ROUGH_SIZE, rough_log_partition
from boltzmann.inference.estimate import Estimate
from boltzmann.inference.likelihood import log_sums, normalised, partition
from boltzmann.inference.mean_field import fit_mean_field
from boltzmann.inference.pseudo import pseudo_likelihoods
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.structure.rows import Rows
from boltzmann.support.blas import one_blas_thread
from boltzmann.training.examples import Examples
from boltzmann.training.recipe import is_huge

#: The share of a run's work that one held-out score may take.
SCORING_SHARE = 0.04
#: The most rows behind a curve of the history.
CURVE_ROWS = 2000
_FEWEST_ROWS, _MOST_HELD_OUT_ROWS, MOST_ANNEALED_ROWS = 8, 10_000, 1000
_CURVE_SHARE, _FREE_TERMS = 0.03, 2 * REPEATED_TERMS
_CHAINS, _FEWEST_TEMPERATURES, _MOST_TEMPERATURES = 128, 200, 4000
# A thorough score may take so many times the steps.
_THOROUGH = 8


class QuickScore:
    """The score of fixed complete rows: the likelihood if cheap, else the pseudo-likelihood.

    Attributes
    ----------
    kind : str
        The ending of its names in the history.
    rows : dict of Rows
        By the name of their set. A set with too few complete rows is left out.
    """

    def __init__(self, model: BoltzmannMachine, sets: dict[str, Examples], work: float) -> None:
        budget = max(_FREE_TERMS, _CURVE_SHARE * work / TABLE_WORK)
        per_row: float = max(model.hidden_sum.n_terms, model.n_units)
        self._plan = Elimination.of_all(model.on_bits)
        self.is_exact = self._plan.n_terms <= budget and per_row * CURVE_ROWS <= 8 * budget
        self.kind = "log_likelihood" if self.is_exact else "pseudo_likelihood"
        if not self.is_exact and model.n_hidden:
            per_row = max(per_row, model.hidden_sum.n_terms * model.graph.n_visible)
            budget = max(_FREE_TERMS, budget / 3)  # it only draws a curve, and chooses nothing
        if not self.is_exact and model.levels:  # nothing is tabulated, and there are many edges
            per_row = max(per_row * TERM_WORK // TABLE_WORK, Pace().work(model.graph, 1))
        n_rows = CURVE_ROWS if self.is_exact else int(min(CURVE_ROWS, budget / per_row))
        picked = {name: each.typical(CURVE_ROWS).complete() for name, each in sets.items()}
        self.rows = {
            name: rows.spread(n_rows)
            for name, rows in picked.items()
            if min(n_rows, rows.n_rows) >= min(_FEWEST_ROWS, len(sets[name]))
        }
        self._latest: tuple[Any, dict[str, float]] = None, {}

    def __call__(self, model: BoltzmannMachine) -> dict[str, float]:
        """Score each set of rows."""
        if model.on_bits is not self._latest[0]:
            log_total = self._plan.for_model(model.on_bits).log_total() if self.is_exact else 0.0
            self._latest = model.on_bits, {
                f"{name}_{self.kind}": self._per_row(model, rows).mean() - log_total
                for name, rows in self.rows.items()
            }  # fmt: skip
        return self._latest[1]

    def _per_row(self, model: BoltzmannMachine, rows: Rows) -> Any:
        states = rows.states(model.n_units)
        if self.is_exact:
            return model.hidden_sum.log_sums(states)
        return pseudo_likelihoods(model, states)


class Likelihood:
    """The log-likelihood of fixed rows: exact where that is quick, and otherwise by a short AIS.

    Attributes
    ----------
    work : float
        Roughly what one score costs.
    """

    def __init__(
        self, model: BoltzmannMachine, examples: Examples, work: float, setting: Setting,
        most_rows: int = _MOST_HELD_OUT_ROWS,
    ) -> None:  # fmt: skip
        is_quick = not examples.rows.has_gaps and not model.hidden_sum.n_enumerated
        self._is_quick = is_quick
        self.rows = examples.typical(most_rows if is_quick else min(most_rows, MOST_ANNEALED_ROWS))
        self._setting, self._method = Setting(setting.seed, setting.device), None
        n_terms, self._is_rough = Elimination.of_all(model.on_bits).n_terms, False
        self.work = n_terms * TABLE_WORK
        if n_terms > QUICK_TERMS:
            per_step = setting.pace.work(model.graph, _CHAINS, 2)
            steps = int(np.clip(work / per_step, _FEWEST_TEMPERATURES, _MOST_TEMPERATURES))
            self._method, self.work = AIS(_CHAINS, max_temperatures=steps), per_step * steps
            if is_huge(model) and not model.levels and self.work > work:
                self._is_rough = True
                self.work = setting.pace.work(model.graph, *ROUGH_SIZE)
        pace, n_sweeps = (Pace(), 1) if is_quick else (setting.pace, 500)  # exact sums use the CPU
        self.work += pace.work(model.graph, self.rows.n_rows, n_sweeps)

    def __call__(
        self, model: BoltzmannMachine, is_thorough: bool = False, enough: float = np.inf
    ) -> Estimate:
        """Score a model. If `is_thorough`, a run that fails a check gives way to a long one.

        A lower bound that is above `enough` stands in for costly sums over unknown units.
        """
        if self._is_rough:
            log_z = rough_log_partition(model, self.rows, self._setting)
        else:
            log_z = partition(model, self.rows, self._method, self._setting)
        if is_thorough and self._method and not log_z.reliable:
            longer = AIS(_CHAINS, None, _THOROUGH * (self._method.max_temperatures or 0), 0.1)
            log_z = partition(model, self.rows, longer, self._setting)
        if not self._is_quick and (self._is_rough or enough < np.inf):
            with one_blas_thread():
                per_row = fit_mean_field(model, self.rows.levels())[0]
            sums = Estimate(0.0, "mean field", per_row=per_row)
            if (
                bound := normalised(model, self.rows, sums, log_z)
            ).value > enough or self._is_rough:
                return bound
        sums = log_sums(model, self.rows, self._setting, QUICK_TERMS, work_budget=4 * self.work)
        return normalised(model, self.rows, sums, log_z)
