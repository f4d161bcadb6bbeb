"""log Z by annealed importance sampling, checked in reverse and lengthened until it holds."""

import math
from dataclasses import dataclass

import numpy as np

from boltzmann.arguments import Floats, real_number, require_chains, whole_number
from boltzmann.bits import all_units
from boltzmann.data import Rows
from boltzmann.likelihood.annealing import AnnealingPath, Schedule, log_mean_exp
from boltzmann.likelihood.estimate import Estimate
from boltzmann.likelihood.probes import DATA, Probes, corner_states, states_at
from boltzmann.model import BoltzmannMachine
from boltzmann.noise import Purpose
from boltzmann.sampling.engine import Setting

_FIRST_TEMPERATURES, _MOST_TEMPERATURES, _FEWEST_IN_BUDGET = 200, 100_000, 2000
#: The work of the longest default run, in couplings added: about half a minute on two cores.
WORK_BUDGET = 1.2e12
_SETTLING_SWEEPS = 400
_FEWEST_PER_GROUP = 8
# The checks.
_FEWEST_EFFECTIVE, _LEAST_EFFECTIVE_SHARE, _WIDEST_SPREAD = 10, 0.15, 2.0
_ALLOWED_GAP, _ALLOWED_OUTLIER = 0.15, 3.0
# What float32 sums may be off by, relative to the size of the log weights.
_ROUNDING = 2e-6


@dataclass(frozen=True)
class AIS:
    """Annealed importance sampling (Neal 2001) from independent units to the model.

    Parameters
    ----------
    n_chains : int
        Forward chains. Reverse runs add about half as many.
    n_temperatures : int, optional
        Equal steps from β = 0 to 1, one sweep each. By default the run is lengthened, and its
        steps are moved to where they are needed, until the checks pass and `precision` is
        reached, or the budget is spent.
    max_temperatures : int, optional
        The budget. By default 100,000, or fewer for large models: about 24,000 for an RBM of
        784 × 500, and never under 2,000.
    precision : float
        The standard error to aim for, in nats.
    """

    n_chains: int = 128
    n_temperatures: int | None = None
    max_temperatures: int | None = None
    precision: float = 0.03

    def __post_init__(self) -> None:
        whole_number("n_chains", self.n_chains, minimum=2)
        real_number("precision", self.precision, at_least=1e-9)
        for name in ("n_temperatures", "max_temperatures"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), maximum=2**40)


def estimate_log_total(
    model: BoltzmannMachine, rows: Rows | None, method: AIS, setting: Setting
) -> Estimate:
    """Estimate log Σ exp(score), which is log Z plus the energy of the all-off state."""
    n, n_chains = model.n_units, method.n_chains
    require_chains(n_chains, n)
    affordable = int(WORK_BUDGET / setting.pace.work(model.graph, AIS.n_chains, 1.4))
    budget = min(max(affordable, _FEWEST_IN_BUDGET), _MOST_TEMPERATURES)
    budget = method.n_temperatures or method.max_temperatures or budget
    free = all_units(n)
    starts = corner_states(max(_FEWEST_PER_GROUP, n_chains // 12), n, setting)
    if rows is not None:
        starts[DATA] = states_at(model, rows, max(_FEWEST_PER_GROUP, n_chains // 5), setting)
    probes = Probes(model, starts, free, min(_SETTLING_SWEEPS, 100 + budget // 20), setting)

    matched = set(starts) if rows is None else {DATA}
    schedule = Schedule.linear(method.n_temperatures or min(_FIRST_TEMPERATURES, budget))
    for attempt in range(2**16):
        path = AnnealingPath.matched(model, probes.marginals(matched))
        is_last = schedule.n_temperatures >= budget
        stream, given = setting.stream(Purpose.FORWARD).round(attempt), np.zeros_like(free)
        by_segment, _ = path.forward(given.repeat(n_chains, 0), free, schedule, stream, setting)
        base = path.base_log_sums(given, free)
        estimates = {"forward": base + by_segment.sum(axis=0)}
        # The variance of the log weights falls in proportion to the steps.
        shortfall = estimates["forward"].var() / math.log1p(n_chains * method.precision**2)
        if shortfall <= 1 or is_last:
            stream = setting.stream(Purpose.REVERSE).round(attempt)
            reverse = base - path.reverse(probes.bits, free, schedule, stream, setting)
            estimates |= {name: reverse[group] for name, group in probes.groups.items()}
            result, disagreeing = _judge(estimates, schedule.n_temperatures, setting.seed)
            if result.reliable or is_last:
                break
            matched, shortfall = matched | disagreeing, 4
        wanted = schedule.n_temperatures * min(max(2, 1.3 * shortfall), 12)
        n_temperatures = budget if 2 * wanted > budget else int(wanted)
        schedule = schedule.refined(by_segment.var(axis=1), n_temperatures)
    return result


def _judge(
    estimates: dict[str, Floats], n_temperatures: int, seed: int
) -> tuple[Estimate, set[str]]:
    """Combine each chain's own estimate, and name the reverse runs that disagree."""
    forward = estimates["forward"]
    value, spread, n = float(log_mean_exp(forward)), float(forward.std(ddof=1)), len(forward)
    weights = np.exp(forward - value)
    ess = float(n / np.mean(weights**2))
    # A sample's own variance misses the heavy tail that log-normal weights have.
    variance = max(float(weights.var(ddof=1)), math.expm1(min(spread, 1.0) ** 2))
    stderr = math.sqrt(variance / n) + _ROUNDING * (1 + abs(value))

    problems, gaps = [], {}
    if ess < max(_FEWEST_EFFECTIVE, _LEAST_EFFECTIVE_SHARE * n) or spread > _WIDEST_SPREAD:
        problems.append(
            f"The importance weights are too uneven: {ess:.1f} effective chains of {n}, and log "
            f"weights that spread by {spread:.3g}."
        )
    # A reverse run overestimates the part of Z near its start, so only a higher value speaks.
    for name, reverse in estimates.items():
        if name != "forward":
            gap, outlier = -float(log_mean_exp(-reverse)) - value, float(reverse.max()) - value
            if gap > _ALLOWED_GAP + 3 * math.sqrt(stderr**2 + variance / len(reverse)):
                gaps[name] = gap
            elif outlier > _ALLOWED_OUTLIER + spread**2 / 2 + 4 * spread:
                gaps[name] = outlier
    if gaps:
        worst = max(gaps, key=gaps.__getitem__)
        problems.append(
            f"Reverse runs from {worst} put log Z {gaps[worst]:.3g} nats higher, so the forward "
            "run may have missed a mode."
        )
    half_width = (1.96 + 2.4 / (n - 1)) * stderr
    estimate = Estimate(
        value,
        "AIS",
        stderr=stderr,
        below=half_width,
        above=max([half_width, *gaps.values()]),
        ess=ess,
        problems=tuple(problems),
        seed=seed,
        n_temperatures=n_temperatures,
        per_chain=estimates,
    )
    return estimate, set(gaps)
