"""Weigh the basins of many rows, each with its own units clamped."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.annealing import Schedule, log_sum_exp
from boltzmann.sampling.basins import MOST_BASINS, Probes, find_basins
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.origins import origins_of
from boltzmann.sampling.survey import MOST_UNSEEN, survey
from boltzmann.sampling.weighing import Mixture, Weighing
from boltzmann.structure.links import Indices
from boltzmann.structure.rows import evenly_spaced
from boltzmann.structure.states import States
from boltzmann.support.noise import Purpose, Stream
from boltzmann.support.progress import part, whole_part

_FEWEST_CHAINS, _MOST_CHAINS, _CHAINS_IN_ALL = 8, 512, 4096
# A row has few chains to lose, so its basins are joined readily.
_LEAST_KEPT = 0.75
# A row whose error is so many times the aim is run again, with so many times the chains.
_TIMES_THE_AIM, _MORE_CHAINS = 1.5, 4
_CHECKED_ROWS, _FIRST_COST, _CELLS_AT_ONCE = 100, 4, 2**23
_FIRST_SCHEDULE, _FEWEST_IN_BUDGET, _MOST_TEMPERATURES = Schedule.linear(25), 50, 25_600
_SETTLING_SWEEPS, _SURVEY_CHAINS = 36, 128
#: The bias of a row's log sum, in nats, to aim for and to accept.
_AIM, _ALLOWED_GAP = 0.02, 0.15
# With eight chains, weights that spread more leave a bias of half that.
_WIDEST_SPREAD = 0.77


def chains_for(n_rows: int, fewest: int = _FEWEST_CHAINS) -> int:
    """Choose the chains for each row: few rows can afford many."""
    return min(max(_CHAINS_IN_ALL // n_rows, fewest), _MOST_CHAINS)


class RowRuns:
    """Anneals every row's free units, aiming at a standard error of `precision` in its log sum.

    Iterating yields row numbers with their forward run, and fills in the errors. A few rows that
    fall far short come again, with more chains, in a run that overrides theirs.

    A forward estimate is biased low on every row, and the bias does not average out. The first
    rows are also run in reverse, which is biased high. They set the length for the others.
    """

    def __init__(
        self, model: BoltzmannMachine, clamps: States, n_chains: int, precision: float,
        work_budget: float, setting: Setting,
    ) -> None:  # fmt: skip
        self._model, self._clamps, self._setting = model, clamps, setting
        self._n_chains, self._precision, self._work_budget = n_chains, precision, work_budget
        with whole_part(0.02, "finding modes"):
            self._origins, self._left_out = _origins(model, work_budget, setting)
        self.errors, self.log_variances, self.ess, self.unseen = np.zeros((4, len(clamps)))
        #: How much higher reverse runs put a row's log sum, on average. It bounds the bias.
        self.gap = 0.0
        self.schedule = _FIRST_SCHEDULE

    def __iter__(self) -> Iterator[tuple[Indices, Weighing]]:
        # The rows with most free units are the likeliest to have several basins.
        by_freedom = np.argsort(-self._clamps.n_free, kind="stable")
        checked = by_freedom[evenly_spaced(len(by_freedom), min(_CHECKED_ROWS, self._n_at_once))]
        stream = self._setting.stream(Purpose.ROWS)
        # With their reverse and repeated runs, these rows take several times their share.
        with part(_FIRST_COST / (_FIRST_COST - 1 + len(by_freedom) / len(checked))):
            probes = self._probes(checked, stream)
            run = self._lengthened(probes, stream)
        yield from self._with_repeats(checked, run, stream)

        # An origin that led none of those rows to a basin of its own is not tried again.
        self._origins = self._origins.take(probes.is_leader.any(axis=0))
        others = by_freedom[~np.isin(by_freedom, checked)]
        for first in range(0, len(others), self._n_at_once):
            rows, own = others[first : first + self._n_at_once], stream.round(2**16 + first)
            with part(0.9 * len(rows) / (len(others) - first)):
                mixture = self._piloted(self._probes(rows, own), own)
                run = mixture.forward(self.schedule, own)
            yield from self._with_repeats(rows, run, own)

    @property
    def problems(self) -> tuple[str, ...]:
        """The checks that failed."""
        spread = math.sqrt(self.log_variances.mean())
        n_lost = np.count_nonzero(self.unseen > MOST_UNSEEN)
        checks = {
            f"{n_lost:,} of the rows have more basins than could be found.": n_lost > 0,
            f"Reverse runs put each row's sum over its unknown units {self.gap:.3g} nats higher on "
            "average.": self.gap > _ALLOWED_GAP,
            f"The importance weights of each row's sum are too uneven: their logs spread by "
            f"{spread:.3g}.": spread > _WIDEST_SPREAD,
        }
        return tuple(problem for problem, has_failed in checks.items() if has_failed)

    @property
    def _n_at_once(self) -> int:
        cells = self._model.n_units * max(len(self._origins), self._n_chains)
        return max(1, _CELLS_AT_ONCE // cells)

    def _probes(self, rows: Indices, stream: Stream) -> Probes:
        clamps, own, device = self._clamps.take(rows), stream.round(0), self._setting.device
        return find_basins(self._model, clamps, self._origins, _SETTLING_SWEEPS, own, device)

    def _piloted(self, probes: Probes, stream: Stream) -> Mixture:
        """Make a short run that joins and ranks the basins, if a row has several."""
        priorities = probes.is_leader.astype(np.float64)
        mixture = Mixture(self._model, probes, priorities, self._n_chains, self._setting)
        if priorities.sum() == len(priorities):
            return mixture
        with part(0.1):
            return self._improved(mixture.forward(_FIRST_SCHEDULE, stream.round(1)))

    def _improved(self, run: Weighing, rows: Any = slice(None), times: int = 1) -> Mixture:
        """Join and rank some rows' basins by what a run found, for so many times the chains."""
        probes, priorities = run.merged(_LEAST_KEPT).take(rows), run.priorities()[rows]
        return Mixture(self._model, probes, priorities, times * self._n_chains, self._setting)

    def _lengthened(self, probes: Probes, stream: Stream) -> Weighing:
        """Lengthen the schedule until these rows' forward and reverse runs agree."""
        n_rows, n_chains, pace = len(probes.states), self._n_chains, self._setting.pace
        work = pace.work(self._model.graph, len(self._clamps) * n_chains + 12 * n_rows)
        budget = min(max(int(self._work_budget / work), _FEWEST_IN_BUDGET), _MOST_TEMPERATURES)
        mixture = self._piloted(probes, stream)
        for attempt in range(2, 2**16, 2):
            with part(0.3):
                run = mixture.forward(self.schedule, stream.round(attempt))
            spread, steps = math.sqrt(run.log_variances.mean()), self.schedule.n_temperatures
            noise = spread / math.sqrt(min(n_chains, _FEWEST_CHAINS))
            with part(0.3):
                self.gap = _gap(run, self.schedule, stream.round(attempt + 1), noise)
            allowed = min(_AIM + 4 * noise / math.sqrt(n_rows), _ALLOWED_GAP)
            shortfall = max(self.gap / allowed, (spread / self._precision) ** 2 / n_chains)
            if shortfall <= 1 or steps >= budget:
                break
            steps = min(budget, int(steps * min(max(2, shortfall), 8)))
            self.schedule = self.schedule.refined(run.segment_variances(), steps)
            mixture = self._improved(run)
        return run

    def _with_repeats(
        self, rows: Indices, run: Weighing, stream: Stream
    ) -> Iterator[tuple[Indices, Weighing]]:
        """Yield a run, and then another of its poor rows if they are few. Notes their errors."""
        runs, is_poor = [(rows, run)], run.errors > _TIMES_THE_AIM * self._precision
        if 0 < is_poor.mean() <= 1 / _MORE_CHAINS:
            mixture = self._improved(run, is_poor, _MORE_CHAINS)
            with part(0):
                runs.append((rows[is_poor], mixture.forward(self.schedule, stream.round(2**32))))
        for rows, run in runs:
            self.errors[rows], self.ess[rows] = run.errors, run.ess
            self.log_variances[rows] = run.log_variances
            # Where the clamps send all probes to the same few basins, no others are left to miss.
            self.unseen[rows] = min(self._left_out, 1) * run.lone_shares()
            yield rows, run


def _origins(model: BoltzmannMachine, work_budget: float, setting: Setting) -> tuple[States, float]:
    """Make a state in each heavy basin of the unclamped model, and a few far from each other.

    Also returns the share of that model's weight which they may leave out.
    """
    n_temperatures = max(int(work_budget / setting.pace.work(model.graph, _SURVEY_CHAINS)), 1)
    kinds = origins_of(model, None, setting, n_temperatures)
    unclamped = States.off(1, model.n_units)
    found = survey(model, unclamped, kinds, _SURVEY_CHAINS, n_temperatures, setting)
    (members,), leaders = found.probes.basins()[0], np.flatnonzero(found.probes.is_leader[0])
    weights = members @ found.priorities[0]
    kept, dropped = np.split(np.argsort(-weights), [MOST_BASINS])
    heavy = found.probes.states.take(0, leaders[kept])
    far_apart = [each.take([0]) for each in kinds.values()]
    return States.joined([heavy, *far_apart]), found.unseen + weights[dropped].sum() / weights.sum()


def _gap(weighing: Weighing, schedule: Schedule, stream: Stream, noise: float) -> float:
    members = weighing.mixture.members
    reverse = weighing.mixture.reverse(np.arange(members.shape[2]), schedule, stream)
    inverses = log_sum_exp(np.where(members, -reverse[:, None], -np.inf))
    parts = np.log(np.maximum(members.sum(axis=2), 1)) - inverses + weighing.log_stays
    gaps = log_sum_exp(np.where(weighing.mixture.exists, parts, -np.inf)) - weighing.log_totals
    # Other rows' noise must not hide the few in which a mode was missed.
    return float(max(gaps.mean(), np.maximum(gaps - 6 * noise, 0).mean()))
