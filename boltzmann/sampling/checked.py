"""Weigh one problem's basins, check that in reverse, and lengthen the run until it holds."""

import math
from typing import NamedTuple

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.annealing import Schedule, log_mean_exp, log_sum_exp
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.survey import FIRST_TEMPERATURES, MOST_UNSEEN, survey, unseen_share
from boltzmann.sampling.weighing import Mixture, Weighing
from boltzmann.structure.links import Indices
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Purpose, Stream
from boltzmann.support.progress import part, whole_part

#: The most steps of any default run.
MOST_TEMPERATURES = 100_000
# A run that could grow by less than this has spent the budget.
_LEAST_GROWTH, _MOST_GROWTH = 1.5, 12
# For the bar: what the search for basins is worth in steps, and a last forward run's share.
_SURVEY_STEPS, _FORWARD_SHARE = 1000, 0.6
_REVERSE_PER_KIND, _MOST_REPEATS = 6, 12
# With log weights that vary less than this, a doubled length no longer halves the variance.
_VARIANCE_IN_A_BASIN = 0.35
# The checks.
_FEWEST_EFFECTIVE, _LEAST_EFFECTIVE_SHARE, _WIDEST_SPREAD = 10, 0.15, 2.0
_ALLOWED_GAP, _ALLOWED_OUTLIER = 0.15, 3.0
# What float32 sums may be off by, relative to the size of the log weights.
_ROUNDING = 2e-6


class Effort(NamedTuple):
    """How hard to try. With `is_fixed`, the run has exactly `most_temperatures` equal steps."""

    n_chains: int
    precision: float
    most_temperatures: int
    is_fixed: bool = False


class Checked(NamedTuple):
    """A forward run, and what its checks found."""

    weighing: Weighing
    stderr: float
    #: How much higher a reverse run that failed its check puts log Z, or else 0.
    gap: float
    problems: tuple[str, ...]
    n_temperatures: int
    #: Each chain's own estimate of log Z, under "forward" or the kind of its origin.
    per_chain: dict[str, Floats]
    #: The share of Z that may lie in basins which were not found.
    unseen: float = 0.0


def weigh_and_check(
    model: BoltzmannMachine, clamp: States, origins: dict[str, States], effort: Effort,
    setting: Setting,
) -> Checked:  # fmt: skip
    """Estimate the sum over the free units of one state."""
    n_chains, precision, budget, is_fixed = effort
    with whole_part(_SURVEY_STEPS / (_SURVEY_STEPS + budget), "finding modes"):
        probes, priorities, kinds, _ = survey(model, clamp, origins, n_chains, budget, setting)
    is_early = np.arange(len(kinds)) < (kinds[:, None] == kinds).argmax(axis=1) + _REVERSE_PER_KIND
    schedule = Schedule.linear(budget if is_fixed else min(FIRST_TEMPERATURES, budget))
    is_expected_last = False
    for attempt in range(2**16):
        stream, steps = setting.stream(Purpose.FORWARD).round(attempt), schedule.n_temperatures
        # A first run seldom is the last. A later one is as long as seems to be needed.
        with part(_FORWARD_SHARE * (1 if is_expected_last else steps / budget)):
            mixture = Mixture(model, probes, priorities, n_chains, setting)
            weighing = mixture.forward(schedule, stream)
        more_steps, more_chains = _shortfalls(weighing, precision)
        # No longer run finds a basin that the survey missed.
        unseen = unseen_share(weighing, kinds)
        left = budget * effort.n_chains / (steps * weighing.weights.shape[1])
        is_precise = max(more_steps, more_chains) <= 1
        is_last = left < _LEAST_GROWTH or (is_precise and unseen > MOST_UNSEEN)
        probes, priorities = weighing.merged(), weighing.priorities()
        if is_last or is_precise:
            chosen = np.flatnonzero(is_early | weighing.mixture.probes.is_leader[0])
            stream = setting.stream(Purpose.REVERSE).round(attempt)
            with part(0.8):
                result, too_high = _check(weighing, chosen, kinds[chosen], effort, schedule, stream)
            if is_last or not result.problems:
                break
            # A probe that finds more than its basin's chains is in a basin of its own.
            probes.leaders[0, too_high], priorities[0, too_high] = too_high, priorities.max()
            more_steps = 1.5 if len(too_high) else 4
        if more_steps > 1:
            steps = min(budget, round(steps * _growth(more_steps, left)))
        elif more_chains > 1:
            # A basin can hide slow modes of its own, so the steps grow too.
            growth = _growth(more_chains, left)
            longer = min(budget, round(steps * math.sqrt(growth)))
            n_chains, steps = round(n_chains * growth * steps / longer), longer
        is_expected_last = max(more_steps, more_chains) <= _MOST_GROWTH
        schedule = schedule.refined(weighing.segment_variances(), steps)
    problems = result.problems
    if unseen > MOST_UNSEEN:
        problems += (
            f"Basins that only one random start found hold {unseen:.0%} of the weight, so there "
            "are probably more.",
        )
    return result._replace(unseen=unseen, problems=problems)


def _shortfalls(weighing: Weighing, precision: float) -> tuple[float, float]:
    """Say by what factors the steps and the chains fall short of a precision."""
    variance, n_chains = weighing.log_variances[0], weighing.weights.shape[1]
    if weighing.shares.shape[1] == 1:
        return variance / math.log1p(n_chains * precision**2), 0.0
    # In a longer run more chains leave their basins, so more chains are the better buy.
    return variance / _VARIANCE_IN_A_BASIN, (weighing.errors[0] / precision) ** 2


def _growth(shortfall: float, left: float) -> float:
    """Choose by how much to enlarge a run, which may grow `left` times in all."""
    wanted = min(max(2, 1.3 * shortfall), _MOST_GROWTH)
    return left if 2 * wanted > left else wanted


def _check(
    weighing: Weighing, chosen: Indices, kinds: np.ndarray, effort: Effort, schedule: Schedule,
    stream: Stream,
) -> tuple[Checked, Indices]:  # fmt: skip
    """Run some probes in reverse, and judge the forward run by them."""
    reverse = weighing.mixture.reverse(chosen, schedule, stream)[0]
    result, too_high = _judge(weighing, reverse, chosen, kinds, effort, schedule)
    if not len(too_high):
        return result, too_high
    # One chain can stray into a trap, but a missed mode shows in every repeat.
    n_repeats = min(max(effort.n_chains // len(too_high), 2), _MOST_REPEATS)
    again = weighing.mixture.reverse(too_high.repeat(n_repeats), schedule, stream.round(0))
    reverse[chosen.searchsorted(too_high)] = -log_mean_exp(-again.reshape(-1, n_repeats))
    return _judge(weighing, reverse, chosen, kinds, effort, schedule)


def _judge(
    weighing: Weighing, reverse: Floats, chosen: Indices, kinds: np.ndarray, effort: Effort,
    schedule: Schedule,
) -> tuple[Checked, Indices]:  # fmt: skip
    """Run the checks, and list the probes whose reverse runs fail them."""
    value, n = weighing.log_totals[0], weighing.weights.shape[1]
    # The weights that were drawn can look even while a basin is known to be poorly weighed.
    ess = min(weighing.ess[0], 1 / max(weighing.errors[0] ** 2, 1 / n))
    spread, problems = math.sqrt(weighing.log_variances[0]), []
    # What happens to one chain in n may not have shown.
    stderr = math.hypot(weighing.errors[0], 1 / n) + _ROUNDING * (1 + abs(float(value)))
    enough = max(_FEWEST_EFFECTIVE, _LEAST_EFFECTIVE_SHARE * effort.n_chains)
    if ess < enough or spread > _WIDEST_SPREAD:
        problems.append(
            f"The importance weights are too uneven: {ess:.1f} effective chains of {n}, and log "
            f"weights that spread by {spread:.3g}."
        )

    # A chain speaks for its own basin, and takes the others' parts as the forward run has them.
    parts, basins = weighing.log_parts[0], weighing.mixture.members[0][:, chosen].argmax(axis=0)
    others = log_sum_exp(np.where(np.eye(len(parts), dtype=bool), -np.inf, parts))
    reverse = np.logaddexp(others[basins], reverse + weighing.log_stays[0, basins])
    per_chain = {"forward": np.logaddexp(others[weighing.sources[0]], weighing.log_weights[0])}
    per_chain |= {str(kind): reverse[kinds == kind] for kind in dict.fromkeys(kinds)}

    # A reverse run overestimates the part of Z near its start, so only a higher value speaks.
    excess = reverse - value
    gaps = np.where(excess > _ALLOWED_OUTLIER + spread**2 / 2 + 4 * spread, excess, 0)
    for kind, basin in set(zip(kinds, basins, strict=True)):
        alike = (kinds == kind) & (basins == basin)
        gap = -float(log_mean_exp(-reverse[alike])) - value
        if gap > _ALLOWED_GAP + 3 * stderr * math.sqrt(1 + n / alike.sum()):
            gaps[alike] = gap
    if gaps.any():
        problems.append(
            f"Reverse runs from {kinds[gaps.argmax()]} put log Z {gaps.max():.3g} nats higher, so "
            "the forward run may have missed a mode."
        )
    gap, steps = float(gaps.max()), schedule.n_temperatures
    return Checked(weighing, stderr, gap, tuple(problems), steps, per_chain), chosen[gaps > 0]
