"""Importance weights, kept up to date inside a sweep from the fields that it has at hand."""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import inline, kernel
from boltzmann.backends.cpu.toolkit.simd import (
    convert,
    load,
    lowest_one,
    select,
    splat,
    total,
)
from boltzmann.backends.cpu.toolkit.vector_math import exp32, log_ratio32, minus_abs


class Importance(NamedTuple):
    """The running totals of a range of annealed chains."""

    bases: Any  # (base, tile, 64)
    which: Any
    first_summed: int  # tiles from this one on are summed out of the weights
    harmonies: Any  # less base·x, which is what β multiplies
    log_weights: Any

    def rows(self, chains: slice) -> "Importance":
        """View the part that concerns some of the chains."""
        bases, which, first_summed, *totals = self
        return Importance(bases, which[chains], first_summed, *(each[chains] for each in totals))


@kernel
def subtract_bases(harmonies: Any, bits: Any, bases: Any, which: Any) -> None:
    """Take each chain's base·x from its harmony."""
    for c in range(len(bits)):
        for w in range(bits.shape[1]):
            word = bits[c, w]
            while word:
                harmonies[c] -= bases[which[c], 64 * w + np.int64(lowest_one(word))]
                word &= word - np.uint64(1)


@inline
def harmony_change(before: Any, after: Any, base: Any, old: Any, new: Any, size: int) -> Any:
    """Compute the change in harmony - base·x when a tile goes from `old` to `new`.

    The harmony is quadratic, so the mean of the fields before and after gives it exactly.
    """
    change = splat(before.dtype.type(0), LANES)
    for at in range(0, size, LANES):
        fields = load(before, (at,), LANES) + load(after, (at,), LANES)
        fields -= load(base, (at,), LANES) * 2.0
        change += select((new & ~old) >> np.uint64(at), fields, 0.0)
        change -= select((old & ~new) >> np.uint64(at), fields, 0.0)
    return 0.5 * total(change)


@inline
def summed_out_weight(
    fields: Any, base: Any, state: Any, summed: Any, size: int, beta: float, next_beta: float
) -> Any:
    """Compute what summing out some of a tile's units adds to one step's log weight.

    That is softplus(base + β' g) - softplus(base + β g) - (β' - β) x g for each unit, where g is
    its field less its base.
    """
    linear = splat(fields.dtype.type(0), LANES)
    above = below = splat(np.float32(1), LANES)
    for at in range(0, size, LANES):
        start, lanes = load(base, (at,), LANES), summed >> np.uint64(at)
        g = load(fields, (at,), LANES) - start
        now, then = start + g * beta, start + g * next_beta
        counted = select(state >> np.uint64(at), g * (next_beta - beta), 0.0)
        linear += select(lanes, max(then, 0.0) - max(now, 0.0) - counted, 0.0)
        above += above * select(lanes, _decay(then), 0.0)
        below += below * select(lanes, _decay(now), 0.0)
    return total(linear) + total(log_ratio32(above, below))


@inline
def _decay(x: Any) -> Any:
    return exp32(convert(minus_abs(x), np.float32))
