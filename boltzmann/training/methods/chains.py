"""The methods whose model term is a mean over Gibbs chains."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from boltzmann.backends.host import count_set
from boltzmann.backends.interface import Array, Chains, Phase
from boltzmann.sampling.ladder import Ladder
from boltzmann.sampling.start import CLAMPED_SWEEPS
from boltzmann.support.arguments import whole_number
from boltzmann.support.noise import Purpose, Stream
from boltzmann.training.batches import Batch
from boltzmann.training.methods.interface import Estimator, Method
from boltzmann.training.sampler import Sampler

#: Chains count as stuck above this `chain_overlap`.
STUCK = 0.2


@dataclass(frozen=True)
class _Gibbs(Method):
    k: int = 1
    _: KW_ONLY
    clamped_sweeps: int = CLAMPED_SWEEPS

    def __post_init__(self) -> None:
        whole_number("k", self.k)
        whole_number("clamped_sweeps", self.clamped_sweeps)

    def sweeps(self, batch_rows: int) -> tuple[int, int]:
        return self.n_sampled(batch_rows), self.k


@dataclass(frozen=True)
class CD(_Gibbs):
    """Contrastive divergence: the model term is k sweeps on from the data term's states.

    Parameters
    ----------
    k : int
        Sweeps per update. The gradient is biased, less so as k grows.
    clamped_sweeps : int
        Sweeps for the data term, where it has to be sampled.
    """

    def estimator(self, sampler: Sampler) -> Estimator:
        """Begin a run."""
        return _Restarted(sampler, self.k)


@dataclass(frozen=True)
class PCD(_Gibbs):
    """Persistent contrastive divergence: the model term's chains carry on between updates.

    Parameters
    ----------
    k : int
        Sweeps per update.
    n_chains : int, optional
        By default as many as a batch has rows. They start at random rows of the data.
    clamped_sweeps : int
        Sweeps for the data term, where it has to be sampled.
    calibrate : bool
        Let `train` end by weighing the model's far-apart modes, if it has any, and moving the
        biases until each has its share of the data. Runs of under about 75 updates skip that.
        On the way, chains that fail to mix start again from the data.
    """

    n_chains: int | None = None
    _: KW_ONLY
    calibrate: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_chains is not None:
            whole_number("n_chains", self.n_chains)

    def n_sampled(self, batch_rows: int) -> int:
        """Count the chains whose states make up the model term."""
        return self.n_chains or batch_rows

    def estimator(self, sampler: Sampler) -> Estimator:
        """Begin a run."""
        kind = _Tethered if self.calibrate else _Persistent
        return kind(sampler, self.k, self.n_sampled(sampler.batches.largest), np.ones(1))


@dataclass(frozen=True)
class Tempering(PCD):
    """Persistent chains with parallel tempering, for data on which plain chains stop mixing.

    Each chain has replicas from β = 1 down to 0, and neighbours may swap before each update's
    sweeps. The ladder tunes itself during the run.

    Parameters
    ----------
    k : int
        Sweeps of every replica per update.
    n_chains : int
        Chains at each temperature.
    n_temperatures : int
    clamped_sweeps, calibrate
        As for `PCD`.
    """

    n_chains: int | None = 128
    n_temperatures: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("n_temperatures", self.n_temperatures, minimum=2)

    def sweeps(self, batch_rows: int) -> tuple[int, int]:
        """Count the replicas that an update sweeps, and their sweeps."""
        return self.n_sampled(batch_rows) * self.n_temperatures, self.k

    def estimator(self, sampler: Sampler) -> Estimator:
        """Begin a run, on an even ladder."""
        betas = np.linspace(1, 0, self.n_temperatures)
        return _Tempered(sampler, self.k, self.n_sampled(sampler.batches.largest), betas)


def _write_difference(sampler: Sampler, chains: Chains, out: Array) -> None:
    """Each term is a mean over its own rows."""
    data = sampler.data
    phases = Phase(data, 1 / len(data.bits)), Phase(chains, -1 / len(chains.bits))
    sampler.kernels.moments(phases, out)


class _Restarted(Estimator):
    chains: Chains

    def __init__(self, sampler: Sampler, k: int) -> None:
        self._sampler, self._k = sampler, k
        self.chains = self._room = sampler.new_chains(sampler.batches.largest)
        self._start_at(sampler.data.bits)

    def estimate(self, batch: Batch, update: int, out: Array) -> None:
        self._start_at(self._sampler.data.bits)
        self._sampler.sweep(self.chains, self._k, update)
        _write_difference(self._sampler, self.chains, out)

    def state(self) -> dict[str, Any]:
        return {"chains": self.chains.bits.copy()}

    def restore(self, state: dict[str, Any]) -> None:
        self._start_at(self._sampler.backend.to_device(state["chains"]))

    def _start_at(self, bits: Array) -> None:
        if len(bits) > len(self._room.bits):
            self._room = self._sampler.new_chains(len(bits))
        if len(bits) != len(self.chains.bits):
            self.chains = self._room.rows(slice(len(bits)))
        self.chains.bits[...] = bits


class _Persistent(Estimator):
    chains: Chains

    def __init__(self, sampler: Sampler, k: int, n_chains: int, betas: Array) -> None:
        self._sampler, self._k = sampler, k
        self._replicas = sampler.first_chains(n_chains, betas)
        self.chains = self._replicas.rows(slice(n_chains))
        self._last_seen = sampler.states(self.chains)

    def estimate(self, batch: Batch, update: int, out: Array) -> None:
        self._sampler.sweep(self.chains, self._k, update)
        _write_difference(self._sampler, self.chains, out)

    def adapt(self, n_done: int) -> dict[str, float]:
        """Say how little chains have moved: 1 if not at all, 0 if as far as two rows lie apart."""
        sampler, n = self._sampler, self._sampler.graph.n_visible
        before, self._last_seen = self._last_seen, sampler.states(self.chains)
        data = sampler.states(sampler.data)
        means = count_set(data.bits, n) / len(data)
        apart = 2 * (means * (1 - means)).sum()
        moved = count_set(before.flipped(self._last_seen).bits, n).sum() / len(before)
        return {"chain_overlap": 1 - moved / apart if apart else 0.0} if len(before) > 1 else {}

    def state(self) -> dict[str, Any]:
        return {"replicas": self._replicas.bits.copy(), "last_seen": self._last_seen.bits}

    def restore(self, state: dict[str, Any]) -> None:
        self._replicas.bits[...] = self._sampler.backend.to_device(state["replicas"])
        self._last_seen = self._last_seen.with_bits(state["last_seen"])


class _Tethered(_Persistent):
    """Chains that cannot cross keep a wrong share, which drives the modes' weights ever further."""

    def adapt(self, n_done: int) -> dict[str, float]:
        measures, sampler, bits = super().adapt(n_done), self._sampler, self.chains.bits
        overlap = measures.get("chain_overlap", 0)
        if overlap > STUCK and (n_stuck := int(overlap * len(bits))):
            fresh = sampler.chains_at_data(n_stuck, n_done)
            bits[...] = sampler.backend.xp.concatenate((bits[n_stuck:], fresh.bits))
            self._last_seen = sampler.states(self.chains)
        return measures


class _Tempered(_Persistent):
    def __init__(self, sampler: Sampler, k: int, n_chains: int, betas: Array) -> None:
        super().__init__(sampler, k, n_chains, betas)
        stream = Stream.of(sampler.seed, Purpose.SWAPS)
        self._ladder = Ladder(sampler.backend, betas, n_chains, stream)

    def estimate(self, batch: Batch, update: int, out: Array) -> None:
        self._ladder.swap(self._sampler.kernels, self._replicas, update)
        self._sampler.sweep(self._replicas, self._k, update, self._ladder.per_replica)
        _write_difference(self._sampler, self.chains, out)

    def adapt(self, n_done: int) -> dict[str, float]:
        lowest = np.fmin.reduce(self._ladder.swap_rates())
        self._ladder.tune()
        return super().adapt(n_done) | {"swap_rate": lowest}

    def state(self) -> dict[str, Any]:
        ladder = self._ladder
        return super().state() | {"betas": ladder.betas, "tallies": ladder.tallies.copy()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._ladder.move_to(state["betas"])
        self._ladder.tallies[...] = self._sampler.backend.to_device(state["tallies"])
