"""A CUDA card as a device."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.backends.cuda import toolchain
from boltzmann.backends.cuda.machine import CudaMachine
from boltzmann.backends.cuda.wiring import DenseWiring, SparseWiring
from boltzmann.backends.interface import Array, Backend, Frame
from boltzmann.graph import Graph


class CudaBackend(Backend):
    """CuPy arrays on CuPy's current device and stream."""

    xp = toolchain.xp
    speed = 2e12
    sweep_overhead = 4e8

    def __init__(self) -> None:
        toolchain.require_gpu()

    def to_device(self, array: NDArray[Any]) -> Array:
        """Copy an array to the card."""
        return self.xp.array(array, order="C")

    def to_host(self, array: Array) -> NDArray[Any]:
        """Copy an array from the card."""
        return np.array(array) if toolchain.SIMULATED else self.xp.asnumpy(array)

    def wait(self) -> None:
        """Return once the card is idle."""
        if not toolchain.SIMULATED:
            self.xp.cuda.get_current_stream().synchronize()

    def machine(
        self, graph: Graph, frame: Frame, dtype: DTypeLike, n_chains: int = 1
    ) -> CudaMachine:
        """Make a machine with no parameters loaded."""
        needed = (SparseWiring if graph.is_sparse else DenseWiring).n_bytes(graph, np.dtype(dtype))
        if needed > (free := toolchain.free_bytes()):
            raise MemoryError(
                f"{graph} would need {needed / 1e9:,.1f} GB of GPU memory, and {free / 1e9:,.1f} "
                'GB are free. Free the card, use fewer units, or use device="cpu".'
            )
        return CudaMachine(graph, frame, dtype)
