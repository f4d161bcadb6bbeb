"""The numbers that change from one replay of sweeps to the next.

A graph freezes its arguments, so these lie in the card's memory.
"""

import threading
from functools import lru_cache
from typing import Any

import numpy as np

from boltzmann.backends.cuda.launching import Kernel
from boltzmann.backends.cuda.toolchain import cuda, cupy


class Clock:
    """The number of a request's first sweep, how many are done, and how many it has."""

    def __init__(self) -> None:
        self.cells = cupy.empty(3, np.int64)
        self._launch = _set.on_threads(1, 0, 0, 0, self.cells)

    def set(self, first_sweep: int, n_done: int, n_sweeps: int) -> None:
        """Set it for the work that follows on the current stream."""
        self._launch.slots[:3] = [first_sweep, n_done, n_sweeps]
        self._launch()


def current_clock() -> Clock:
    """Return a clock that no other thread or stream can move."""
    stream = cupy.cuda.get_current_stream().ptr
    return _clock_of(cupy.cuda.runtime.getDevice(), stream, threading.get_ident())


@lru_cache(64)
def _clock_of(card: int, stream: int, thread: int) -> Clock:
    return Clock()


@Kernel
def _set(first_sweep: int, n_done: int, n_sweeps: int, cells: Any) -> None:
    if cuda.grid(1) == 0:
        cells[0], cells[1], cells[2] = first_sweep, n_done, n_sweeps
