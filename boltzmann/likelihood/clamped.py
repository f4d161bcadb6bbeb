"""Each row's sum over its unknown units, by AIS with the known ones clamped."""

import math

import numpy as np

from boltzmann.arguments import Floats
from boltzmann.bits import Bits
from boltzmann.data import evenly_spaced
from boltzmann.likelihood.annealing import AnnealingPath, Schedule, log_mean_exp
from boltzmann.likelihood.estimate import Estimate
from boltzmann.likelihood.probes import Probes, corner_states
from boltzmann.links import Indices
from boltzmann.model import BoltzmannMachine
from boltzmann.noise import Purpose, Stream
from boltzmann.sampling.engine import Setting

_CHAINS, _REVERSE_CHAINS = 8, 4
_CHECKED_ROWS, _ROWS_AT_ONCE = 100, 1024
_FIRST_TEMPERATURES, _FEWEST_IN_BUDGET, _MOST_TEMPERATURES = 25, 50, 25_600
_SETTLING_SWEEPS = 100
#: The bias, in nats per row, to aim for and to accept.
_AIM, _ALLOWED_GAP = 0.02, 0.15


def estimate_log_sums(
    model: BoltzmannMachine, given: Bits, free: Bits, setting: Setting, work_budget: float
) -> Estimate:
    """Estimate log Σ exp(score) over each row's free units, as ``per_row``.

    The forward estimate is biased low on every row, and the bias does not average out. Reverse
    runs on some of the rows are biased high, so the gap bounds it and sets the run's length.
    """
    n_rows, free = len(given), np.broadcast_to(free, given.shape)
    checked = evenly_spaced(n_rows, _CHECKED_ROWS)
    their_given, their_free = (x[checked].repeat(_REVERSE_CHAINS, axis=0) for x in (given, free))
    starts = corner_states(len(their_given), model.n_units, setting)
    starts = {name: their_given | (bits & their_free) for name, bits in starts.items()}
    probe_free = np.tile(their_free, (len(starts), 1))
    probes = Probes(model, starts, probe_free, _SETTLING_SWEEPS, setting)
    path = AnnealingPath.matched(model, probes.marginals(set(starts)))
    base = path.base_log_sums(given, free)

    def forward(rows: Indices | slice, schedule: Schedule, stream: Stream) -> Floats:
        known, unknown = (x[rows].repeat(_CHAINS, axis=0) for x in (given, free))
        log_weights, _ = path.forward(known, unknown, schedule, stream, setting)
        return log_weights.reshape(len(log_weights), -1, _CHAINS)

    n_chains = n_rows * _CHAINS + len(probes.bits)
    affordable = int(work_budget / setting.pace.work(model.graph, n_chains))
    budget = min(max(affordable, _FEWEST_IN_BUDGET), _MOST_TEMPERATURES)
    schedule, stream = Schedule.linear(_FIRST_TEMPERATURES), setting.stream(Purpose.ROWS)
    for attempt in range(0, 2**16, 2):
        by_segment = forward(checked, schedule, stream.round(attempt))
        reverse = path.reverse(
            probes.bits, probe_free, schedule, stream.round(attempt + 1), setting
        )
        reverse = reverse.reshape(len(starts), len(checked), _REVERSE_CHAINS)
        # Per row, only the start that finds most matters, as each sees the mode near it.
        gaps = -log_mean_exp(reverse) - log_mean_exp(by_segment.sum(axis=0))
        noise = math.sqrt(by_segment.sum(axis=0).var(axis=-1, ddof=1).mean() / _REVERSE_CHAINS)
        gap = float(
            max(gaps.mean(axis=1).max(), np.maximum(gaps.max(axis=0) - 4 * noise, 0).mean())
        )
        shortfall = max(
            gap / (_AIM + 2 * noise / math.sqrt(len(checked))),
            noise**2 / _AIM,
            noise / math.sqrt(n_rows) / _AIM,
        )
        if shortfall <= 1 or schedule.n_temperatures >= budget:
            break
        n_temperatures = min(budget, int(schedule.n_temperatures * min(max(2, shortfall), 8)))
        schedule = schedule.refined(by_segment.var(axis=-1).mean(axis=-1), n_temperatures)

    parts = (
        forward(slice(first, first + _ROWS_AT_ONCE), schedule, stream.round(2**16 + first))
        for first in range(0, n_rows, _ROWS_AT_ONCE)
    )
    log_weights = np.concatenate([part.sum(axis=0) for part in parts])
    log_means = log_mean_exp(log_weights)
    weights = np.exp(log_weights - log_means[:, None])
    stderr = math.sqrt(weights.var(axis=1, ddof=1).mean() / weights.size)
    problem = (
        f"Reverse runs put each row's sum over its unknown units {gap:.3g} nats higher on average."
    )
    return Estimate(
        float(np.mean(base + log_means)),
        "clamped AIS",
        stderr=stderr,
        below=2 * stderr,
        above=2 * stderr + max(gap, noise**2 / 4),
        ess=float(np.mean(_CHAINS / np.mean(weights**2, axis=1))),
        problems=(problem,) if max(gap, noise**2) > _ALLOWED_GAP else (),
        per_row=base + log_means,
        n_temperatures=schedule.n_temperatures,
    )
