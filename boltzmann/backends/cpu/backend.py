"""The CPU as a device."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.backends.costs import Pace
from boltzmann.backends.cpu.dense.kernels import TiledKernels
from boltzmann.backends.cpu.sparse.kernels import SparseKernels
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import kernel
from boltzmann.backends.interface import Backend, Centring
from boltzmann.structure.graph import Graph

#: A graph this small leaves most of a tile empty, so many chains do better across the lanes.
MOST_EDGES_IN_LANES = 600


class CpuBackend(Backend):
    """NumPy arrays and vectorised Numba kernels on a thread pool."""

    xp = np
    pace = Pace()
    # At multiples of 32, chains keep their vector lanes and their noise.
    pieces = 32, 64

    def to_device(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return the array in the one layout that kernels are compiled for."""
        is_plain = type(array) is np.ndarray and array.flags.carray
        return array if is_plain else np.array(array, order="C")

    def to_host(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return the array itself."""
        return array

    def wait(self) -> None:
        """Return at once: CPU kernels finish before they return."""

    def for_each(self, rule: Callable[..., None], shape: tuple[int, int], *arguments: Any) -> None:
        """Run a rule on the calling thread."""
        flat = [each.ravel() if isinstance(each, np.ndarray) else each for each in arguments]
        _loop_of(rule)(*shape, *flat)

    def kernels(
        self, graph: Graph, centring: Centring, dtype: DTypeLike, n_chains: int = 1
    ) -> SparseKernels | TiledKernels:
        """Make kernels with no parameters loaded."""
        is_tiny = graph.n_edges <= MOST_EDGES_IN_LANES and n_chains >= LANES and not graph.levels
        if graph.is_sparse or is_tiny:
            return SparseKernels(graph, centring, dtype)
        return TiledKernels(graph, centring, dtype, n_chains)


@cache
def _loop_of(rule: Callable[..., None]) -> Any:
    def loop(n_rows: int, n_columns: int, *arguments: Any) -> None:
        for row in range(n_rows):
            for column in range(n_columns):
                rule(row, column, *arguments)

    loop.__qualname__ = rule.__name__
    return kernel(loop)
