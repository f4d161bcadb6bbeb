"""Weigh the basins of many rows, each with its own units clamped."""

import math
from collections.abc import Iterator
from typing import NamedTuple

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
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Purpose, Stream

_FEWEST_CHAINS, _MOST_CHAINS, _CHAINS_IN_ALL = 8, 512, 4096
# A row has few chains to lose, so its basins are joined readily.
_LEAST_KEPT = 0.75
# A row whose error is so many times the aim is run again, with so many times the chains.
_TIMES_THE_AIM, _MORE_CHAINS = 1.5, 4
_CHECKED_ROWS, _CELLS_AT_ONCE = 100, 2**23
_FIRST_TEMPERATURES, _FEWEST_IN_BUDGET, _MOST_TEMPERATURES = 25, 50, 25_600
_SETTLING_SWEEPS, _SURVEY_CHAINS = 36, 128
#: The bias of a row's log sum, in nats, to aim for and to accept.
_AIM, _ALLOWED_GAP = 0.02, 0.15
# With eight chains, weights that spread more leave a bias of half that.
_WIDEST_SPREAD = 0.77


class Part(NamedTuple):
    """The forward run of some rows."""

    rows: Indices
    weighing: Weighing
    #: How much higher reverse runs put a row's log sum, on average. It bounds the bias.
    gap: float
    n_temperatures: int
    #: The share of the unclamped model's weight in basins that no probe began in.
    unseen: float


class RowErrors:
    """The errors of all rows, gathered part by part."""

    def __init__(self, n_rows: int) -> None:
        self.errors, self.log_variances, self.ess, self.unseen = np.zeros((4, n_rows))
        self.gap, self.n_temperatures = 0.0, 0

    def add(self, part: Part) -> None:
        """Take in some rows."""
        rows, weighing, self.gap, self.n_temperatures, unseen = part
        # Where the clamps send all probes to the same few basins, no others are left to miss.
        self.unseen[rows] = min(unseen, 1) * weighing.lone_shares()
        self.errors[rows], self.ess[rows] = weighing.errors, weighing.ess
        self.log_variances[rows] = weighing.log_variances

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


def chains_for(n_rows: int, fewest: int = _FEWEST_CHAINS) -> int:
    """Choose the chains for each row: few rows can afford many."""
    return min(max(_CHAINS_IN_ALL // n_rows, fewest), _MOST_CHAINS)


def weigh_rows(
    model: BoltzmannMachine, clamps: States, n_chains: int, precision: float,
    work_budget: float, setting: Setting,
) -> Iterator[Part]:  # fmt: skip
    """Anneal every row's free units, aiming at a standard error of `precision` in its log sum.

    A forward estimate is biased low on every row, and the bias does not average out. The first
    rows are also run in reverse, which is biased high. They set the length for the others.
    A few rows that fall far short come again, with more chains, in a part that overrides theirs.
    """
    stream = setting.stream(Purpose.ROWS)
    origins, unseen = _origins(model, work_budget, setting)
    # The rows with most free units are the likeliest to have several basins.
    n_at_once = max(1, _CELLS_AT_ONCE // (model.n_units * max(len(origins), n_chains)))
    by_freedom = np.argsort(-clamps.n_free, kind="stable")
    checked = by_freedom[evenly_spaced(len(clamps), min(_CHECKED_ROWS, n_at_once))]

    def probed(rows: Indices, stream: Stream) -> Probes:
        arguments = clamps.take(rows), origins, _SETTLING_SWEEPS
        return find_basins(model, *arguments, stream.round(0), setting.device)

    affordable = work_budget / setting.pace.work(
        model.graph, len(clamps) * n_chains + 12 * len(checked)
    )
    budget = min(max(int(affordable), _FEWEST_IN_BUDGET), _MOST_TEMPERATURES)
    probes, schedule = probed(checked, stream), Schedule.linear(_FIRST_TEMPERATURES)
    useful = probes.is_leader.any(axis=0)
    probes, priorities = _piloted(model, probes, n_chains, stream, setting)
    for attempt in range(2, 2**16, 2):
        mixture = Mixture(model, probes, priorities, n_chains, setting)
        weighing = mixture.forward(schedule, stream.round(attempt))
        spread = math.sqrt(weighing.log_variances.mean())
        noise = spread / math.sqrt(min(n_chains, _FEWEST_CHAINS))
        gap = _gap(weighing, schedule, stream.round(attempt + 1), noise)
        allowed = min(_AIM + 4 * noise / math.sqrt(len(checked)), _ALLOWED_GAP)
        shortfall = max(gap / allowed, (spread / precision) ** 2 / n_chains)
        if shortfall <= 1 or schedule.n_temperatures >= budget:
            break
        n_temperatures = min(budget, int(schedule.n_temperatures * min(max(2, shortfall), 8)))
        schedule = schedule.refined(weighing.segment_variances(), n_temperatures)
        probes, priorities = weighing.merged(_LEAST_KEPT), weighing.priorities()

    def parts(rows: Indices, weighing: Weighing, stream: Stream) -> Iterator[Part]:
        yield Part(rows, weighing, gap, schedule.n_temperatures, unseen)
        is_poor = weighing.errors > _TIMES_THE_AIM * precision
        if 0 < is_poor.mean() <= 1 / _MORE_CHAINS:
            probes = weighing.merged(_LEAST_KEPT).take(is_poor)
            priorities = weighing.priorities()[is_poor]
            mixture = Mixture(model, probes, priorities, _MORE_CHAINS * n_chains, setting)
            again = mixture.forward(schedule, stream.round(2**32))
            yield Part(rows[is_poor], again, gap, schedule.n_temperatures, unseen)

    yield from parts(checked, weighing, stream)

    # An origin that led none of those rows to a basin of its own is not tried again.
    origins, others = origins.take(useful), by_freedom[~np.isin(by_freedom, checked)]
    n_at_once = max(1, _CELLS_AT_ONCE // (model.n_units * max(len(origins), n_chains)))
    for first in range(0, len(others), n_at_once):
        rows, own = others[first : first + n_at_once], stream.round(2**16 + first)
        probes, priorities = _piloted(model, probed(rows, own), n_chains, own, setting)
        weighing = Mixture(model, probes, priorities, n_chains, setting).forward(schedule, own)
        yield from parts(rows, weighing, own)


def _origins(model: BoltzmannMachine, work_budget: float, setting: Setting) -> tuple[States, float]:
    """Make a state in each heavy basin of the unclamped model, and a few far from each other.

    Also returns the share of that model's weight which they may leave out.
    """
    n_temperatures = max(int(work_budget / setting.pace.work(model.graph, _SURVEY_CHAINS)), 1)
    kinds, unclamped = (
        origins_of(model, None, setting, n_temperatures),
        States.off(1, model.n_units),
    )
    found = survey(model, unclamped, kinds, _SURVEY_CHAINS, n_temperatures, setting)
    (members,), leaders = found.probes.basins()[0], np.flatnonzero(found.probes.is_leader[0])
    weights = members @ found.priorities[0]
    kept, dropped = np.split(np.argsort(-weights), [MOST_BASINS])
    states = [
        found.probes.states.take(0, leaders[kept]),
        *(each.take([0]) for each in kinds.values()),
    ]
    return States.joined(states), found.unseen + weights[dropped].sum() / weights.sum()


def _piloted(
    model: BoltzmannMachine, probes: Probes, n_chains: int, stream: Stream, setting: Setting
) -> tuple[Probes, Floats]:
    """Make a short run that joins and ranks the basins, if a row has several."""
    priorities = probes.is_leader.astype(np.float64)
    if priorities.sum() == len(priorities):
        return probes, priorities
    schedule = Schedule.linear(_FIRST_TEMPERATURES)
    pilot = Mixture(model, probes, priorities, n_chains, setting).forward(schedule, stream.round(1))
    return pilot.merged(_LEAST_KEPT), pilot.priorities()


def _gap(weighing: Weighing, schedule: Schedule, stream: Stream, noise: float) -> float:
    members = weighing.mixture.members
    reverse = weighing.mixture.reverse(np.arange(members.shape[2]), schedule, stream)
    inverses = log_sum_exp(np.where(members, -reverse[:, None], -np.inf))
    parts = np.log(np.maximum(members.sum(axis=2), 1)) - inverses + weighing.log_stays
    gaps = log_sum_exp(np.where(weighing.mixture.exists, parts, -np.inf)) - weighing.log_totals
    # Other rows' noise must not hide the few in which a mode was missed.
    return float(max(gaps.mean(), np.maximum(gaps - 6 * noise, 0).mean()))
