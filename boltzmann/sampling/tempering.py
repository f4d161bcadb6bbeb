"""Sampling with parallel tempering."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boltzmann.backends import rules
from boltzmann.backends.interface import Array, Backend, Chains, Kernels, Sweeps
from boltzmann.sampling.ladder import Ladder, mean_chances
from boltzmann.structure.bits import Bits
from boltzmann.support.arguments import Floats, finite_array, whole_number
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
    request: tuple[float, ...] = ()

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

    def __init__(self, backend: Backend, kernels: Kernels, replicas: Replicas, seed: int) -> None:
        self._backend, self._kernels, self._seed = backend, kernels, seed
        self._n_chains, self._request = len(replicas.round_trips), replicas.request
        self._all = kernels.chains(backend.to_device(replicas.bits.copy()))
        self._headings = backend.to_device(replicas.headings.copy())
        self._round_trips = backend.to_device(replicas.round_trips.copy())
        self._ladder = Ladder(
            backend, replicas.betas, self._n_chains, Stream.of(seed, Purpose.SWAPS)
        )
        self._ladder.tallies += backend.to_device(replicas.tallies)
        self.chains = Chains(self._all.bits[: self._n_chains], ())

    @classmethod
    def tuned(
        cls, backend: Backend, kernels: Kernels, bits: Bits, betas: Floats, free: Array,
        n_sweeps: int, seed: int,
    ) -> Replicas:  # fmt: skip
        """Copy states to every rung, and tune the ladder."""
        headings, trips = np.zeros((len(betas), len(bits)), np.uint8), np.zeros(len(bits), np.int64)
        fresh = Replicas(
            betas, trips, np.tile(bits, (len(betas), 1)), headings, np.zeros((2, len(betas) - 1))
        )
        own_seed = Stream.of(seed, Purpose.SWAPS).round(0).key
        run, done = cls(backend, kernels, fresh, own_seed), 0
        while done < n_sweeps:
            count = max(_FIRST_ROUND, done)
            count = count if done + 2 * count <= n_sweeps else n_sweeps - done
            stream = Stream.of(own_seed, Purpose.GIBBS)
            run.sweep(
                Sweeps(stream=stream, first_sweep=done, n_sweeps=count, betas=None, free=free)
            )
            run._ladder.tune()
            done += count
        return replace(
            fresh, betas=run._ladder.betas, bits=run.replicas().bits, request=(*betas, n_sweeps)
        )

    def sweep(self, sweeps: Sweeps) -> None:
        """Alternate swaps and sweeps."""
        xp, free = self._backend.xp, sweeps.free
        free = free if len(free) == 1 else xp.tile(free, (len(self._ladder.betas), 1))
        one = sweeps._replace(
            n_sweeps=1, betas=self._ladder.per_replica, free=free, resume=False, draws=None
        )
        draws: Any = sweeps.draws
        draw_steps = sweeps.draw_steps
        trips = self._round_trips, self._headings, self._headings.size - self._n_chains
        for step in range(sweeps.n_sweeps):
            number = sweeps.first_sweep + step
            self._ladder.swap(self._kernels, self._all, number, self._headings)
            self._backend.for_each(rules.count_round_trip, (1, self._n_chains), *trips)
            self._kernels.sweep(self._all, one._replace(first_sweep=number))
            if step in draw_steps:
                draws[:, draw_steps.index(step)] = self.chains.bits

    def replicas(self) -> Replicas:
        """Copy out the state."""
        arrays = self._round_trips, self._all.bits, self._headings, self._ladder.tallies
        trips, bits, headings, tallies = map(self._backend.to_host, arrays)
        return Replicas(self._ladder.betas, trips, bits, headings, tallies, self._request)
