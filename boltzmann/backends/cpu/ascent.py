"""The optimiser's step on a run of adjacent parameters."""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.toolkit.compiler import inline
from boltzmann.backends.cpu.toolkit.simd import prefetch
from boltzmann.backends.interface import Ascent
from boltzmann.backends.rules import update_parameter


@inline
def update_range(first: int, last: int, parameters: Any, ascent: Ascent, penalised: bool) -> None:
    """Move the parameters from `first` to `last`."""
    for i in range(np.uint64(first), np.uint64(last)):
        update_parameter(i, parameters, ascent.gradient, ascent.memory, ascent.step, penalised)


@inline
def prefetch_range(first: int, count: int, parameters: Any, ascent: Ascent) -> None:
    """Start fetching what `update_range` will need."""
    step, (velocities, squares, averages) = ascent.step, ascent.memory
    for i in range(first, first + count + 1, 16):
        prefetch(parameters, i)
        prefetch(ascent.gradient, i)
        if step.momentum:
            prefetch(velocities, i)
        if step.square_decay:
            prefetch(squares, i)
        if step.averaging:
            prefetch(averages, i)
