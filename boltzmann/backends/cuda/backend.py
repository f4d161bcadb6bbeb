"""A CUDA card as a device."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.backends.costs import Pace
from boltzmann.backends.cuda import known_answers, looping, toolchain
from boltzmann.backends.cuda.dense import DenseWiring, TensorWiring
from boltzmann.backends.cuda.kernels import CudaKernels
from boltzmann.backends.cuda.sparse import SparseWiring
from boltzmann.backends.cuda.toolchain import cupy
from boltzmann.backends.interface import Array, Backend, Centring
from boltzmann.structure.graph import Graph

# From an H100, against the two CPU cores that `backends.costs` describes. Block sweeps do four
# times better, but a budget must also hold for sequential and sparse ones.
_SPEEDUP_PER_MULTIPROCESSOR, _OVERHEADS = 0.75, (5e5, 6e3)


class CudaBackend(Backend):
    """CuPy arrays on one card, and work on CuPy's current stream."""

    xp = cupy
    # Fewer chains leave most of a card idle, and workers often share one.
    pieces = 8192, 8

    def __init__(self) -> None:
        n_multiprocessors = cupy.cuda.Device().attributes["MultiProcessorCount"]
        self.pace = Pace(_SPEEDUP_PER_MULTIPROCESSOR * n_multiprocessors, *_OVERHEADS)
        self._checked: set[tuple[type, np.dtype[Any], bool]] = set()

    def to_device(self, array: NDArray[Any]) -> Array:
        """Copy an array to the card."""
        return cupy.array(array, order="C")

    def to_host(self, array: Array) -> NDArray[Any]:
        """Copy an array from the card."""
        return cupy.asnumpy(array)

    def wait(self) -> None:
        """Return once the card is idle."""
        cupy.cuda.get_current_stream().synchronize()

    def for_each(self, rule: Callable[..., None], shape: tuple[int, int], *arguments: Any) -> None:
        """Run a rule with one thread for each cell."""
        looping.for_each(rule, shape, *arguments)

    def kernels(
        self, graph: Graph, centring: Centring, dtype: DTypeLike, n_chains: int = 1
    ) -> CudaKernels:
        """Make kernels with no parameters loaded."""
        dtype = np.dtype(dtype)
        dense = TensorWiring if TensorWiring.suits(graph, dtype) else DenseWiring
        wiring = SparseWiring if graph.is_sparse else dense
        if (needed := wiring.n_bytes(graph, dtype)) > (free := toolchain.free_bytes()):
            raise MemoryError(
                f"{graph} would need {needed / 1e9:,.1f} GB of GPU memory, and {free / 1e9:,.1f} "
                'GB are free. Free the card, use fewer units, or use device="cpu".'
            )
        if (kind := (wiring, dtype, bool(graph.levels))) not in self._checked:
            known_answers.check(*kind)
            self._checked.add(kind)
        return CudaKernels(graph, centring, dtype, wiring)


def current_backend() -> CudaBackend:
    """Return the back end of CuPy's current device."""
    return _backend_of(toolchain.current_card())


@cache
def _backend_of(card: int) -> CudaBackend:
    return CudaBackend()
