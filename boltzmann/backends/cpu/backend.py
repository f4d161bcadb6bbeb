"""The CPU as a device."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.backends.cpu.sparse import SparseMachine
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.tiled import TiledMachine
from boltzmann.backends.interface import Backend, Frame
from boltzmann.graph import Graph

#: A graph this small leaves most of a tile empty, so many chains do better across the lanes.
MOST_EDGES_IN_LANES = 600


class CpuBackend(Backend):
    """NumPy arrays and vectorised Numba kernels on a thread pool."""

    xp = np
    speed = 2e10
    sweep_overhead = 5e3

    def to_device(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return the array in the one layout that kernels are compiled for."""
        return np.require(array, requirements=["C", "W", "A", "E"])

    def to_host(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return the array itself."""
        return array

    def wait(self) -> None:
        """Return at once: CPU kernels finish before they return."""

    def machine(
        self, graph: Graph, frame: Frame, dtype: DTypeLike, n_chains: int = 1
    ) -> SparseMachine | TiledMachine:
        """Make a machine with no parameters loaded."""
        is_tiny = graph.n_edges <= MOST_EDGES_IN_LANES and n_chains >= LANES
        if graph.is_sparse or is_tiny:
            return SparseMachine(graph, frame, dtype)
        return TiledMachine(graph, frame, dtype, n_chains)
