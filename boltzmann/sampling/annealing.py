"""One pass of annealed importance sampling, in either direction."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.backends.interface import Annealing, Array, Sweeps
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting, short_calls, sweeps_per_call
from boltzmann.structure.links import Indices
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats
from boltzmann.support.jobs import chain_pieces, run_jobs
from boltzmann.support.noise import Stream
from boltzmann.support.progress import progress_bar

_SEGMENTS, _FEWEST_IN_SEGMENT = 24, 6
_MOST_STEPS_PER_CALL = 4096


class Schedule(NamedTuple):
    """β as a piecewise linear function of the step, with each segment's weights kept apart."""

    steps: Floats  # whole numbers from 0 to the number of temperatures
    betas: Floats

    @classmethod
    def linear(cls, n_temperatures: int) -> "Schedule":
        """Raise β from 0 to 1 in equal steps."""
        n_segments = min(_SEGMENTS, -(-n_temperatures // _FEWEST_IN_SEGMENT))
        steps = np.linspace(0, n_temperatures, n_segments + 1).round()
        return cls(steps, steps / n_temperatures)

    @property
    def n_temperatures(self) -> int:
        """Number of steps."""
        return int(self.steps[-1])

    def refined(self, variances: Floats, n_temperatures: int) -> "Schedule":
        """Spend more steps where the segments' log weights varied more."""
        # A segment's variance falls as 1 / steps, so the best share goes as √(variance · steps).
        lengths = np.sqrt(variances * np.diff(self.steps)) + 1e-12
        lengths = 0.8 * lengths / lengths.sum() + 0.2 * np.diff(self.betas)
        even = Schedule.linear(n_temperatures)
        betas = np.interp(even.betas, np.r_[0, lengths.cumsum()], self.betas)
        return Schedule(even.steps, np.r_[betas[:-1], 1.0])

    def reversed(self) -> "Schedule":
        """Go from β = 1 down to 0."""
        return Schedule(self.steps[-1] - self.steps[::-1], self.betas[::-1])


def anneal(
    model: BoltzmannMachine, states: States, bases: Floats, which: Indices, schedule: Schedule,
    stream: Stream, setting: Setting,
) -> tuple[Floats, States]:  # fmt: skip
    """Move states along log f = (1 - β) base·x + β harmony, each with ``bases[which]``.

    Returns the (segment, chain) log weights and the end states.
    """
    n, device = len(states), setting.device
    jobs = (
        (model, states.take(rows), bases, which[rows], schedule, stream, device, rows.start, n)
        for rows in chain_pieces(n, setting.executor, *get_backend(device).pieces)
    )
    direction = "forward" if schedule.betas[-1] else "reverse"
    label = f"{direction} AIS of {schedule.n_temperatures:,} steps"
    with progress_bar(setting.progress, label) as bar:
        log_weights, ends = zip(*run_jobs(_anneal_piece, jobs, setting.executor, bar), strict=True)
    return np.hstack(log_weights), states.with_bits(np.concatenate(ends))


def _anneal_piece(
    model: BoltzmannMachine, states: States, bases: Floats, which: Indices, schedule: Schedule,
    stream: Stream, device: str, first_chain: int, n_chains: int, report: Callable[[float], None],
) -> tuple[Floats, Array]:  # fmt: skip
    backend = get_backend(device)
    per_call = min(_MOST_STEPS_PER_CALL, sweeps_per_call(backend, model.graph, n_chains))
    kernels = model.on_bits.sampler(backend, model.on_bits.sampling_dtype(1.0), n_chains)
    chains = kernels.chains(backend.to_device(states.bits.copy()))
    bases, which, free = map(backend.to_device, (bases, which, states.free))
    log_weights = backend.xp.zeros((len(schedule.steps) - 1, len(states)))
    for segment, (start, stop) in enumerate(pairwise(schedule.steps.astype(int).tolist())):
        whole = Sweeps(stream, start, stop - start, None, free, first_chain, resume=start > 0)
        whole = whole._replace(annealing=Annealing(bases, which, log_weights[segment]))
        for piece in short_calls(backend, whole, per_call):
            betas = np.interp(piece.first_sweep + np.arange(piece.n_sweeps + 1), *schedule)
            kernels.sweep(chains, piece._replace(betas=backend.to_device(betas[:, None])))
            report(piece.n_sweeps / schedule.n_temperatures)
    return backend.to_host(log_weights), backend.to_host(chains.bits)


def log_sum_exp(values: Floats) -> Floats:
    """Add along the last axis, in the exponent. A sum of nothing but -inf is -inf."""
    return np.logaddexp.reduce(values, axis=-1)


def log_mean_exp(values: Floats) -> Floats:
    """Average along the last axis, in the exponent."""
    return log_sum_exp(values) - np.log(values.shape[-1])
