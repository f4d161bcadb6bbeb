"""Sampling with parallel tempering."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boltzmann.backends import get_backend, rules
from boltzmann.backends.interface import Backend, Chains, Kernels, Sweeps
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.ladder import Ladder, mean_chances
from boltzmann.structure.bits import Bits
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats, finite_array, require_chains, whole_number
from boltzmann.support.noise import Purpose, Stream

_FIRST_ROUND = 8


@dataclass(frozen=True, eq=False)
class ParallelTempering:
    """Give each chain of `sample` replicas at higher temperatures, with which it swaps states.

    Parameters
    ----------
    n_temperatures : int
        Rungs, from the `beta` of `sample` down to `hottest` times that.
    tuning_sweeps : int
        Sweeps before the run proper, in rounds of doubling length. After each round the inner
        rungs move so that all pairs swap equally often. They then stay fixed.
    hottest : float
        From 0, where units are fair coins, up to but not including 1.
    ladder : array_like, optional
        Your own rungs to start from, as factors on `beta` that fall from 1.
    """

    n_temperatures: int = 16
    tuning_sweeps: int = 500
    hottest: float = 0.0
    ladder: ArrayLike | None = None

    def __post_init__(self) -> None:
        whole_number("n_temperatures", self.n_temperatures, minimum=2, maximum=10_000)
        whole_number("tuning_sweeps", self.tuning_sweeps, minimum=0)
        factors = self.factors
        is_row = factors.ndim == 1 and len(factors) > 1
        if not is_row or factors[0] != 1 or factors[-1] < 0 or (np.diff(factors) >= 0).any():
            raise ValueError(f"A ladder must fall from 1 to no less than 0, and this is {factors}.")

    @property
    def factors(self) -> Floats:
        """The first rungs, as factors on β."""
        even = np.linspace(1, self.hottest, self.n_temperatures)
        return finite_array("ladder", even if self.ladder is None else self.ladder, None)


@dataclass(frozen=True, eq=False, repr=False)
class Replicas:
    """How tempering went, after tuning.

    Attributes
    ----------
    betas : ndarray, shape (n_temperatures,)
        The ladder, coldest first.
    swap_rates : ndarray, shape (n_temperatures - 1,)
        The mean chance of a swap between each pair of rungs.
    round_trips : ndarray of int, shape (n_chains,)
        How often a replica went from the coldest rung to the hottest and back.
    """

    betas: Floats
    round_trips: NDArray[np.int64]
    bits: Bits
    headings: NDArray[np.uint8]
    tallies: Floats
    #: The first rungs and the tuning sweeps that were asked for.
    request: tuple[float, ...]

    @property
    def swap_rates(self) -> Floats:
        """The mean chance of a swap between each pair of rungs."""
        return mean_chances(self.tallies)

    def __repr__(self) -> str:
        return (
            f"Replicas({len(self.betas)} temperatures, swap rates {self.swap_rates.min():.2f} to "
            f"{self.swap_rates.max():.2f}, {self.round_trips.mean():.1f} round trips per chain)"
        )


class Tempered:
    """Runs requests for sweeps on whole ladders, and shows only the coldest rung."""

    def __init__(self, backend: Backend, kernels: Kernels, start: Replicas, stream: Stream) -> None:
        self._backend, self._kernels = backend, kernels
        self._n_chains, self._request = len(start.round_trips), start.request
        self._all = kernels.chains(backend.to_device(start.bits.copy()))
        self._headings = backend.to_device(start.headings.copy())
        self._round_trips = backend.to_device(start.round_trips.copy())
        swaps = Stream(stream.key, int(Purpose.SWAPS))
        self.ladder = Ladder(backend, start.betas, self._n_chains, swaps)
        self.ladder.tallies += backend.to_device(start.tallies)
        self.chains = Chains(self._all.bits[: self._n_chains], ())

    def sweep(self, sweeps: Sweeps) -> None:
        """Alternate swaps and sweeps."""
        xp, free = self._backend.xp, sweeps.free
        free = free if len(free) == 1 else xp.tile(free, (len(self.ladder.betas), 1))
        one = sweeps._replace(
            n_sweeps=1, betas=self.ladder.per_replica, free=free, resume=False, draws=None
        )
        draws: Any = sweeps.draws
        draw_steps = sweeps.draw_steps
        trips = self._round_trips, self._headings, self._headings.size - self._n_chains
        for step in range(sweeps.n_sweeps):
            number = sweeps.first_sweep + step
            self.ladder.swap(self._kernels, self._all, number, self._headings)
            self._backend.for_each(rules.count_round_trip, (1, self._n_chains), *trips)
            self._kernels.sweep(self._all, one._replace(first_sweep=number))
            if step in draw_steps:
                draws[:, draw_steps.index(step)] = self.chains.bits

    def replicas(self) -> Replicas:
        """Copy out the state."""
        arrays = self._round_trips, self._all.bits, self._headings, self.ladder.tallies
        trips, bits, headings, tallies = map(self._backend.to_host, arrays)
        return Replicas(self.ladder.betas, trips, bits, headings, tallies, self._request)


def replicas_for(
    model: BoltzmannMachine, tempering: Any, betas: Floats, states: States,
    before: Replicas | None, setting: Setting,
) -> Replicas | None:  # fmt: skip
    """Go on with an earlier run's replicas if they fit, or else make and tune new ones."""
    if tempering is False or tempering is None:
        return None
    tempering = ParallelTempering() if tempering is True else tempering
    if not isinstance(tempering, ParallelTempering):
        raise TypeError(f"tempering must be True or bz.ParallelTempering(...), not {tempering!r}.")
    if len(betas) > 1:
        raise ValueError("Tempering needs one beta, not a schedule.")
    rungs, n_sweeps = betas[0, 0] * tempering.factors, tempering.tuning_sweeps
    if before and before.request == (*rungs, n_sweeps):
        return before
    require_chains(len(rungs) * len(states), model.n_units)
    return _tuned(model, states, rungs, n_sweeps, setting)


def _tuned(
    model: BoltzmannMachine, states: States, rungs: Floats, n_sweeps: int, setting: Setting
) -> Replicas:
    """Copy states to every rung, and tune the ladder."""
    bits, round_trips = np.tile(states.bits, (len(rungs), 1)), np.zeros(len(states), np.int64)
    headings, tallies = np.zeros(len(bits), np.uint8), np.zeros((2, len(rungs) - 1))
    fresh = Replicas(rungs, round_trips, bits, headings, tallies, (*rungs, n_sweeps))
    backend = get_backend(setting.device)
    kernels = model.on_bits.sampler(backend, model.on_bits.sampling_dtype(rungs[0]), len(bits))
    stream = Stream.of(setting.stream(Purpose.SWAPS).round(0).key, Purpose.GIBBS)
    run, free, done = Tempered(backend, kernels, fresh, stream), backend.to_device(states.free), 0
    while done < n_sweeps:
        count = max(_FIRST_ROUND, done)
        count = count if done + 2 * count <= n_sweeps else n_sweeps - done
        run.sweep(Sweeps(stream, done, count, None, free))
        run.ladder.tune()
        done += count
    return replace(fresh, betas=run.ladder.betas, bits=run.replicas().bits)
