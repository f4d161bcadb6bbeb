"""One pass of annealed importance sampling, in either direction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boltzmann.arguments import Floats
from boltzmann.backends import get_backend
from boltzmann.backends.interface import Annealing, Sweeps
from boltzmann.bits import WORD, Bits, pack, unpack
from boltzmann.model import BoltzmannMachine
from boltzmann.noise import Stream
from boltzmann.progress import progress_bar
from boltzmann.sampling.engine import Setting, sweeps_per_call
from boltzmann.workers import chain_pieces, run_jobs

_SEGMENTS = 24
_MOST_STEPS_PER_CALL = 4096
_CELLS_AT_ONCE = 2**22


class Schedule(NamedTuple):
    """β as a piecewise linear function of the step, with each segment's weights kept apart."""

    steps: Floats  # whole numbers from 0 to the number of temperatures
    betas: Floats

    @classmethod
    def linear(cls, n_temperatures: int) -> "Schedule":
        """Raise β from 0 to 1 in equal steps."""
        steps = np.linspace(0, n_temperatures, min(_SEGMENTS, n_temperatures) + 1).round()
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


@dataclass(frozen=True)
class AnnealingPath:
    """The distributions between independent units and a model: log f = (1 - β) base·x + β score.

    Attributes
    ----------
    base : ndarray, shape (n_units,)
        The independent units' log odds.
    rest : BoltzmannMachine
        The model with `base` taken from its biases.
    """

    base: Floats
    rest: BoltzmannMachine

    @classmethod
    def matched(cls, model: BoltzmannMachine, marginals: Floats) -> "AnnealingPath":
        """Begin at the independent units that are on with these probabilities."""
        base, parameters = np.log(marginals / (1 - marginals)), model.parameters.copy()
        parameters[: model.n_units] -= base / model.coding.scale
        return cls(base, model.with_parameters(parameters))

    def _base_states(self, given: Bits, free: Bits, generator: np.random.Generator) -> Bits:
        """Draw the free units of packed states at β = 0."""
        n, chance = len(self.base), 1 / (1 + np.exp(-self.base))
        step = max(1, _CELLS_AT_ONCE // max(n, WORD))
        sizes = (min(step, len(given) - start) for start in range(0, len(given), step))
        drawn = np.concatenate([pack(generator.random((size, n)) < chance) for size in sizes])
        return (given & ~free) | (drawn & free)

    def base_log_sums(self, given: Bits, free: Bits) -> Floats:
        """Compute log Σ f over the free units at β = 0."""
        n = len(self.base)
        summed = np.einsum("ri,i->r", unpack(free, n), np.logaddexp(0, self.base))
        return summed + np.einsum("ri,i->r", unpack(given & ~free, n), self.base)

    def forward(
        self, given: Bits, free: Bits, schedule: Schedule, stream: Stream, setting: Setting
    ) -> tuple[Floats, Bits]:
        """Anneal from β = 0. Returns the (segment, chain) log weights and the end states."""
        start = self._base_states(given, free, stream.generator())
        return self._anneal(start, free, schedule, stream, setting)

    def reverse(
        self, bits: Bits, free: Bits, schedule: Schedule, stream: Stream, setting: Setting
    ) -> Floats:
        """Anneal states of the model down to β = 0. Returns each chain's log weight."""
        return self._anneal(bits, free, schedule.reversed(), stream, setting)[0].sum(axis=0)

    def _anneal(
        self, bits: Bits, free: Bits, schedule: Schedule, stream: Stream, setting: Setting
    ) -> tuple[Floats, Bits]:
        backend = get_backend(setting.device)
        per_call = min(_MOST_STEPS_PER_CALL, sweeps_per_call(backend, self.rest.graph, len(bits)))
        request = Sweeps(
            stream=stream, first_sweep=0, n_sweeps=per_call, betas=np.ones((1, 1)), free=free
        )
        jobs = (
            (self, bits[rows], request.rows(rows), schedule, setting.device, len(bits))
            for rows in chain_pieces(len(bits), setting.executor, *backend.pieces)
        )
        direction = "forward" if schedule.betas[-1] else "reverse"
        with progress_bar(
            setting.progress, f"{direction} AIS, {schedule.n_temperatures:,} steps"
        ) as bar:
            log_weights, ends = zip(
                *run_jobs(_anneal_piece, jobs, setting.executor, bar), strict=True
            )
        return np.hstack(log_weights), np.concatenate(ends)


def _anneal_piece(
    path: AnnealingPath, bits: Bits, request: Sweeps, schedule: Schedule, device: str,
    n_chains: int, report: Callable[[float], None],
) -> tuple[Floats, Bits]:  # fmt: skip
    backend, model = get_backend(device), path.rest.on_bits
    machine = model.sampler(backend, model.sampling_dtype(1.0), n_chains)
    chains = machine.chains(backend.to_device(bits.copy()))
    base, free = backend.to_device(path.base), backend.to_device(request.free)
    log_weights = backend.xp.zeros((len(schedule.steps) - 1, len(bits)))
    steps = schedule.steps.astype(int).tolist()
    for segment, stop in enumerate(steps[1:]):
        for first in range(steps[segment], stop, request.n_sweeps):
            count = min(request.n_sweeps, stop - first)
            betas = np.interp(np.arange(first, first + count + 1), *schedule)
            sweeps = request._replace(
                first_sweep=first,
                n_sweeps=count,
                betas=backend.to_device(betas[:, None]),
                free=free,
                resume=first > 0,
                annealing=Annealing(base, log_weights[segment]),
            )
            machine.sweep(chains, sweeps)
            # Short segments are queued together, so that a card never waits for the next.
            if (first + count) // request.n_sweeps > first // request.n_sweeps:
                backend.wait()
            report(count / steps[-1])
    return backend.to_host(log_weights), backend.to_host(chains.bits)


def log_mean_exp(values: Floats) -> Floats:
    """Average along the last axis, in the exponent."""
    peak = values.max(axis=-1, keepdims=True)
    return peak[..., 0] + np.log(np.exp(values - peak).mean(axis=-1))
