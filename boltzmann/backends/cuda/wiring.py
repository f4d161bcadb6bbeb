"""What the CUDA kernels need of a graph's couplings, however they are laid out."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from boltzmann.backends.cuda.drawing import Importance, Request, States, Table
from boltzmann.backends.cuda.launching import Work
from boltzmann.backends.interface import Array


class Source(NamedTuple):
    """A parameter vector and its `Centring`."""

    parameters: Array
    scale: float
    centres: Array  # float64


class Wiring(ABC):
    """Couplings and biases on bits. Each method plans work, and launches nothing.

    `room` is scratch memory of the kernels' type, with `room_per_chain` cells for each chain.
    """

    biases: Array
    room_per_chain: int
    #: How many rows `Importance.parts` needs.
    n_importance_rows: int

    @abstractmethod
    def load(self, source: Source) -> list[Work]:
        """Take new parameters."""

    @abstractmethod
    def sweep(
        self, states: States, request: Request, importance: Importance | None, room: Array
    ) -> list[Work]:
        """Run one sweep."""

    @abstractmethod
    def fields(self, out: Table, states: States, first_unit: int, room: Array) -> list[Work]:
        """Write J x for the units from `first_unit` on."""

    @abstractmethod
    def products(self, out: Array, weighted: Array, values: Array, spare: Array) -> list[Work]:
        """Write Σ over chains of weighted_i · values_j at each edge's place in the parameters.

        The sides are float32 (chain, unit). `spare` has `n_spare` float32 cells.
        """

    n_spare = 0
