"""The optimiser's step on a run of adjacent parameters."""

from typing import Any

from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import inline
from boltzmann.backends.cpu.toolkit.simd import as_vectors, prefetch
from boltzmann.backends.interface import Ascent
from boltzmann.backends.rules import update_parameter

_update = inline(update_parameter)


def _updater(lanes: int) -> Any:
    """Make the function that moves so many parameters at once."""

    @inline
    def update(at: int, parameters: Any, ascent: Ascent, penalised: bool) -> None:
        velocities, squares, averages = ascent.memory
        memory = (
            as_vectors(velocities, at, lanes),
            as_vectors(squares, at, lanes),
            as_vectors(averages, at, lanes),
        )
        values, slopes = as_vectors(parameters, at, lanes), as_vectors(ascent.gradient, at, lanes)
        _update(0, values, slopes, memory, ascent.step, penalised)

    return update


_update_many, _update_one = map(_updater, (LANES, 1))


@inline
def update_range(first: int, last: int, parameters: Any, ascent: Ascent, penalised: bool) -> None:
    """Move the parameters from `first` to `last`."""
    while first + LANES <= last:
        _update_many(first, parameters, ascent, penalised)
        first += LANES
    for at in range(first, last):
        _update_one(at, parameters, ascent, penalised)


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
