"""Collect what a run was asked to record."""

from typing import NamedTuple

import numpy as np

from boltzmann.backends.host import count_pairs
from boltzmann.backends.interface import Array, Backend, Kernels
from boltzmann.models.couplings import MAX_DENSE_UNITS
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.run import Moments
from boltzmann.structure.bits import n_words
from boltzmann.support.arguments import require_memory, whole_number

_WORDS_PER_CALL = 2**20


class Wanted(NamedTuple):
    """What to record, and after which sweeps."""

    sweeps: range
    draws: bool
    energies: bool
    moments: bool | str

    @classmethod
    def checked(
        cls,
        first_sweep: int,
        n_sweeps: int,
        thin: int,
        burn_in: int,
        draws: bool,
        energies: bool,
        moments: bool | str,
    ) -> "Wanted":
        """Check the arguments of `sample`."""
        thin = whole_number("thin", thin)
        burn_in = whole_number("burn_in", burn_in, minimum=0, maximum=n_sweeps)
        kinds = {"draws": draws, "energies": energies, "moments": moments}
        for name, flag in kinds.items():
            if not isinstance(flag, bool | np.bool_) and (name, flag) != ("moments", "edges"):
                raise TypeError(f"{name} must be True or False; thin= sets how many are taken.")
        first = ((first_sweep + burn_in) // thin + 1) * thin
        sweeps = range(first, first_sweep + n_sweeps + 1, thin) if any(kinds.values()) else range(0)
        if moments and not sweeps:
            raise ValueError("Moments need at least one recorded sweep. Lower thin or burn_in.")
        return cls(sweeps, bool(draws), bool(energies), moments)

    @property
    def all_pairs(self) -> bool:
        """Whether moments are wanted beyond the edges."""
        return bool(self.moments) and self.moments != "edges"

    def require_room(self, model: BoltzmannMachine, n_chains: int) -> None:
        """Refuse a record that cannot fit in memory."""
        require_memory(
            f"{n_chains:,} chains with {len(self.sweeps):,} draws each",
            n_chains * len(self.sweeps) * (5 * model.n_units * self.draws + 8 * self.energies),
            "Raise thin, use fewer chains, or ask for moments=True in their place.",
        )
        if self.all_pairs and model.n_units > MAX_DENSE_UNITS // 2:
            raise MemoryError(
                f"The moments of all pairs of {model.n_units:,} units would need "
                f'{24e-9 * model.n_units**2:,.1f} GB. Ask for moments="edges".'
            )

    def longest_call(self, model: BoltzmannMachine, n_chains: int) -> int:
        """Count the most sweeps whose draws may wait on the device."""
        words = n_chains * n_words(model.n_units)
        if self.all_pairs:
            words *= 1 + model.n_units // 256
        return self.sweeps.step * max(1, _WORDS_PER_CALL // words) if self.sweeps else 2**62


class Recorder:
    """Draws, energies and moments, filled in call by call."""

    def __init__(self, model: BoltzmannMachine, n_chains: int, wanted: Wanted) -> None:
        self._model, self._wanted, self._taken = model, wanted, 0
        shape, n = (n_chains, len(wanted.sweeps)), model.n_units
        self.draws = np.empty((*shape, n_words(n)), np.uint64) if wanted.draws else None
        self.energies = np.empty(shape) if wanted.energies else None
        self._pairs, self._counts = None, np.zeros((n, n) if wanted.all_pairs else 0, np.int64)
        if wanted.moments == "edges":
            # A unit is counted as a pair with itself.
            self._pairs = [np.r_[np.arange(n), ends] for ends in model.graph.edges()]
            self._counts = np.zeros(model.graph.n_parameters, np.int64)
        self._energy_sums = np.zeros((3, n_chains))

    def due(self, last_sweep: int) -> range:
        """List the sweeps up to `last_sweep` that are still to be recorded."""
        left = self._wanted.sweeps[self._taken :]
        return range(left.start, min(left.stop, last_sweep + 1), left.step)

    def take(self, backend: Backend, kernels: Kernels, drawn: Array) -> None:
        """Record the next packed draws, shape (chain, draw, word)."""
        n_chains, count, words = drawn.shape
        if not count:
            return
        where, wanted = slice(self._taken, self._taken + count), self._wanted
        self._taken += count
        if wanted.draws or wanted.moments:
            bits = backend.to_host(drawn)
        if wanted.energies or wanted.moments:
            harmonies = backend.to_host(kernels.harmonies(drawn.reshape(-1, words)))
            energies = self._model.on_bits.constant - harmonies.reshape(n_chains, count)
        if self.draws is not None:
            self.draws[:, where] = bits
        if self.energies is not None:
            self.energies[:, where] = energies
        if wanted.moments:
            count_pairs(bits.reshape(-1, words), self._counts, self._pairs)
            # Sums are taken from each chain's first energy, so that the variance keeps its digits.
            origin, total, squares = self._energy_sums
            origin[:] = origin if where.start else energies[:, 0]
            total += (energies - origin[:, None]).sum(axis=1)
            squares += np.square(energies - origin[:, None]).sum(axis=1)

    def moments(self) -> Moments | None:
        """Turn the sums into averages."""
        if not self._wanted.moments:
            return None
        origin, mean, square = self._energy_sums / [[1], [self._taken], [self._taken]]
        return Moments(self._model, self._taken, origin + mean, square - mean**2, self._counts)
