"""The result of sampling."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.bits import Bits, unit_values
from boltzmann.model import BoltzmannMachine


@dataclass(frozen=True, eq=False)
class Resumable:
    """What a machine kept between sweeps, and the settings under which that is valid."""

    cache: tuple[NDArray[Any], ...]
    free: Bits
    kernel: tuple[str, str]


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
    """

    model: BoltzmannMachine
    seed: int
    n_sweeps: int
    energies: NDArray[np.float64] | None
    draw_sweeps: range
    bits: Bits
    draw_bits: Bits | None
    resumable: Resumable | None = field(default=None)

    @property
    def n_chains(self) -> int:
        """Number of chains."""
        return len(self.bits)

    @cached_property
    def states(self) -> NDArray[np.float32]:
        """The last state of each chain, shape (n_chains, n_units)."""
        return unit_values(self.bits, self.model.n_units, self.model.coding)

    @property
    def visible(self) -> NDArray[np.float32]:
        """The visible part of `states`, shape (n_chains, n_visible)."""
        return self.states[:, : self.model.n_visible]

    @property
    def hidden(self) -> NDArray[np.float32]:
        """The hidden part of `states`, shape (n_chains, n_hidden)."""
        return self.states[:, self.model.n_visible :]

    @cached_property
    def draws(self) -> NDArray[np.float32] | None:
        """The recorded states, shape (chain, draw, unit), if ``draws=True`` was given."""
        if self.draw_bits is None:
            return None
        return unit_values(self.draw_bits, self.model.n_units, self.model.coding)

    def __repr__(self) -> str:
        return f"Run({self.n_chains:,} chains, {self.n_sweeps:,} sweeps, seed {self.seed})"
