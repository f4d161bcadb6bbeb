"""The CPU as a device."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.backends.cpu.compiler import kernel
from boltzmann.backends.cpu.threads import for_ranges
from boltzmann.backends.cpu.tiled import TiledMachine
from boltzmann.backends.interface import Backend, Frame, Step
from boltzmann.backends.rules import update_parameter
from boltzmann.graph import Graph


@kernel
def _update(parameters: Any, gradient: Any, memory: Any, step: Step, first: int, last: int) -> None:
    for i in range(np.uint64(first), np.uint64(last)):
        update_parameter(i, parameters, gradient, memory, step)


class CpuBackend(Backend):
    """NumPy arrays and vectorised Numba kernels on a thread pool."""

    xp = np
    speed = 2e10

    def to_device(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return the array in the one layout that kernels are compiled for."""
        return np.require(array, requirements=["C", "W", "A", "E"])

    def to_host(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return the array itself."""
        return array

    def wait(self) -> None:
        """Return at once: CPU kernels finish before they return."""

    def machine(self, graph: Graph, frame: Frame, dtype: DTypeLike) -> TiledMachine:
        """Make a machine with no parameters loaded."""
        return TiledMachine(graph, frame, dtype)

    def step(self, parameters: Any, gradient: Any, memory: Any, step: Step, part: range) -> None:
        """Update some of the parameters."""

        def run(first: int, last: int) -> None:
            _update(parameters, gradient, memory, step, part.start + first, part.start + last)

        for_ranges(run, len(part), 12 if step.square_decay else 5)
