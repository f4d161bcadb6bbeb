"""The result of sampling."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.host import for_ranges
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.tempering import Replicas
from boltzmann.structure.bits import Bits, unpack
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats

_CELL_WORK, _CELLS_AT_ONCE = 10, 2**18


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """Averages over all chains and recorded sweeps, kept in place of the draws.

    Attributes
    ----------
    n_draws : int
        Recorded sweeps per chain.
    chain_energies, chain_energy_variances : ndarray, shape (n_chains,)
        The mean and the variance of E in each chain.
    """

    model: BoltzmannMachine
    n_draws: int
    chain_energies: Floats
    chain_energy_variances: Floats
    # The upper triangle of all pairs, or else a vector in the order of the parameters.
    counts: NDArray[np.int64]

    @property
    def energy(self) -> float:
        """⟨E⟩."""
        return float(self.chain_energies.mean())

    @property
    def energy_variance(self) -> float:
        """⟨E²⟩ - ⟨E⟩²."""
        return float(self.chain_energy_variances.mean() + self.chain_energies.var())

    @property
    def means(self) -> Floats:
        """⟨x_i⟩, shape (n_units,)."""
        return self.model.unit_type.mean(self._on)

    @property
    def pairs(self) -> Floats:
        """⟨x_i x_j⟩, shape (n_units, n_units)."""
        if self.counts.ndim == 1:
            raise ValueError('With moments="edges" there is only .edge_pairs. Use moments=True.')
        return self._products(self.counts + np.triu(self.counts, 1).T, self._on[:, None], self._on)

    @property
    def covariances(self) -> Floats:
        """⟨x_i x_j⟩ - ⟨x_i⟩⟨x_j⟩, shape (n_units, n_units)."""
        return self.pairs - np.outer(self.means, self.means)

    @property
    def edge_pairs(self) -> Floats:
        """⟨x_i x_j⟩ for each of ``model.graph.edges()``, shape (n_edges,)."""
        (lower, higher), n = self.model.graph.edges(), self.model.n_units
        counts = self.counts[n:] if self.counts.ndim == 1 else self.counts[lower, higher]
        return self._products(counts, self._on[lower], self._on[higher])

    @property
    def _on(self) -> Floats:
        n = self.model.n_units
        counts = self.counts[:n] if self.counts.ndim == 1 else self.counts.diagonal()
        return counts / (self.n_draws * len(self.chain_energies))

    def _products(self, counts: Any, first: Floats, second: Floats) -> Floats:
        both = counts / (self.n_draws * len(self.chain_energies))
        return self.model.unit_type.mean_product(both, first, second)

    def __add__(self, other: "Moments") -> "Moments":
        """Pool with the moments of other chains of the same run."""
        return replace(
            self,
            chain_energies=np.r_[self.chain_energies, other.chain_energies],
            chain_energy_variances=np.r_[self.chain_energy_variances, other.chain_energy_variances],
            counts=self.counts + other.counts,
        )

    def __repr__(self) -> str:
        return f"Moments({len(self.chain_energies):,} chains, {self.n_draws:,} draws each)"


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """Chains after some sweeps. Pass it as ``start=`` to continue them.

    Attributes
    ----------
    model : BoltzmannMachine
    seed : int
        The seed that was given or drawn.
    n_sweeps : int
        Sweeps since the chains began, earlier runs included.
    energies : ndarray of shape (chain, draw), or None
        E(x) at each draw, without the factor β, if ``energies=True`` was given.
    draw_sweeps : range
        The number of sweeps after which each draw was taken.
    moments : Moments or None
        Means, pair products and energies, if ``moments`` was given.
    tempering : Replicas or None
        The ladder, its swap rates and its round trips, if ``tempering`` was given.
    equilibrium_beta : float or None
        The β at which the chains are in equilibrium, if they began as checked draws from the model
        and have stayed at it. `from_equilibrium` says whether there is one.
    problems : tuple of str
        The checks that failed.
    """

    model: BoltzmannMachine
    seed: int
    n_sweeps: int
    draw_sweeps: range
    bits: Bits
    free: Bits
    draw_bits: Bits | None = None
    energies: Floats | None = None
    moments: Moments | None = None
    tempering: Replicas | None = None
    # What the kernels kept between sweeps, and the device and float type for which that is valid.
    cache: tuple[NDArray[Any], ...] = ()
    kernel: tuple[str, type] | None = None
    equilibrium_beta: float | None = None
    problems: tuple[str, ...] = ()

    @property
    def from_equilibrium(self) -> bool:
        """Whether the states are known to be draws from the model."""
        return self.equilibrium_beta is not None

    @property
    def reliable(self) -> bool:
        """Whether no check of the chains' start failed. A start that was given has no checks."""
        return not self.problems

    @property
    def n_chains(self) -> int:
        """Number of chains."""
        return len(self.bits)

    @cached_property
    def states(self) -> NDArray[np.float32]:
        """The last state of each chain, shape (n_chains, n_visible + n_hidden)."""
        return self._values(self.bits)

    @property
    def visible(self) -> NDArray[np.float32]:
        """The visible part of `states`, shape (n_chains, n_visible)."""
        return self.states[:, : self.model.n_visible]

    @property
    def hidden(self) -> NDArray[np.float32]:
        """The hidden part of `states`, shape (n_chains, n_hidden)."""
        return self.states[:, self.model.n_visible :]

    def to_frame(self) -> Any:
        """Return `visible` as a pandas DataFrame, with the model's names and labels."""
        return self.model.to_frame(
            Rows.visible_in(
                States.packed(self.bits, self.model.n_units), self.model.graph.n_visible
            )
        )

    @cached_property
    def draws(self) -> NDArray[np.float32] | None:
        """The recorded states, shape (chain, draw, unit), if ``draws=True`` was given."""
        return None if self.draw_bits is None else self._values(self.draw_bits)

    @property
    def kept(self) -> States:
        """The draws, or else the last states, packed. Not part of the public interface."""
        return States.packed(
            self.bits if self.draw_bits is None else self.draw_bits, self.model.n_units
        )

    def _values(self, bits: Bits) -> NDArray[np.float32]:
        """Unpack on all threads, since fresh memory can cost as much as a few sweeps."""
        model, rows = self.model, bits.reshape(-1, bits.shape[-1])
        out = np.empty((len(rows), model.n_visible + model.n_hidden), np.float32)

        def fill(start: int, stop: int) -> None:
            out[start:stop] = model.unit_type.decode(unpack(rows[start:stop], model.n_units))

        for_ranges(fill, len(rows), _CELL_WORK * model.n_units, 1 + _CELLS_AT_ONCE // model.n_units)
        return out.reshape(*bits.shape[:-1], out.shape[1])

    def __repr__(self) -> str:
        text = f"Run({self.n_chains:,} chains, {self.n_sweeps:,} sweeps, seed {self.seed})"
        return text if self.reliable else f"{text} UNRELIABLE: {' '.join(self.problems)}"
