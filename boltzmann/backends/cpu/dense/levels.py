"""Draw a tile of categorical variables.

A variable takes the level at which β · field plus Gumbel noise is highest, which is a draw from
the softmax.
"""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.dense.tiling import TILE
from boltzmann.backends.cpu.request import Request, beta_at
from boltzmann.backends.cpu.thresholds import fill_gumbel
from boltzmann.backends.cpu.toolkit.compiler import inline, keep_apart, routine
from boltzmann.backends.cpu.toolkit.simd import (
    convert,
    largest,
    load,
    lowest_one,
    select,
    store,
    with_width,
)
from boltzmann.backends.cpu.toolkit.words import ONE, low_ones, read_word

#: Rows of `Interleaved.words`.
STATE, FREE, SLOT = range(3)
#: Beyond this, float32 would turn β · 0 into NaN.
HIGHEST_BETA = 1e30


@inline
def next_variable(firsts: Any, size: int) -> tuple[Any, Any]:
    """Take the lowest variable off a tile's word of first units. Returns its units and the rest."""
    rest = firsts & (firsts - ONE)
    stop = np.int64(lowest_one(rest)) if rest else size
    return low_ones(stop) & ~((firsts ^ rest) - ONE), rest


def _chooser(lanes: int) -> Any:
    """Make the function that picks a level, for variables that fit so many lanes."""

    @inline
    def choose(fields: Any, noise: Any, m: Any, beta: float, units: Any) -> Any:
        at = min(lowest_one(units), np.uint64(TILE - lanes))
        own, values = units >> at, load(fields, (m, at), lanes)
        # Measured from the highest field, the noise breaks ties however large β is.
        scores = (values - largest(select(own, values, -np.inf))) * beta
        scores = select(own, scores + load(noise, (m, at), lanes), -np.inf)
        # The last level stands in if a diverged model has made all scores NaN.
        return at + lowest_one(((scores == largest(scores)) & own) | (own & ~(own >> ONE)))

    return choose


_FEW, _MANY = 8, 32
_of_few, _of_many, _of_most = map(_chooser, (_FEW, _MANY, TILE))


@routine
def _draw_in_order(few: Any, n_chains: int, firsts: Any, size: int, blocks: Any, k: int) -> None:
    """Draw each variable in all chains, which hides the latency from one variable to the next."""
    keep_apart()
    fields, noise = with_width(few.fields, TILE), with_width(few.thresholds, TILE)
    while firsts:
        units, firsts = next_variable(firsts, size)
        shifted = units >> lowest_one(units)
        for m in range(np.uint64(n_chains)):
            if not few.words[FREE, m] & units:
                continue
            beta, state = few.betas[m], few.words[STATE, m]
            if not shifted >> np.uint64(_FEW):
                new = _of_few(fields, noise, m, beta, units)
            elif not shifted >> np.uint64(_MANY):
                new = _of_many(fields, noise, m, beta, units)
            else:
                new = _of_most(fields, noise, m, beta, units)
            few.words[STATE, m] = (state & ~units) | (ONE << new)
            if k >= 0:
                change = load(blocks, (k, new, 0), TILE)
                if state & units:
                    change -= load(blocks, (k, lowest_one(state & units), 0), TILE)
                store(fields, (m, 0), load(fields, (m, 0), TILE) + change)


@inline
def draw_levels(
    firsts: Any, few: Any, sums: Any, states: Any, chains: tuple[int, int], tile: Any, step: int,
    blocks: Any, request: Request, importance: Any,
) -> None:  # fmt: skip
    """Draw a tile of a few chains, leaving the result in their words and fields."""
    (first, n), t, start, size = chains, tile.number, tile.start, tile.n_units
    chain, sweep = request.first_chain + first, request.first_sweep + step
    fill_gumbel(few.noise, n, size, t * TILE, chain, sweep, request.stream)
    for m in range(np.uint64(n)):
        c, noise = first + np.int64(m), convert(load(few.noise, (m, 0), TILE), sums.dtype)
        beta = beta_at(request.betas, step, c)
        if importance is not None:
            noise += load(importance.bases, (importance.which[c], t, 0), TILE) * (1.0 - beta)
        store(few.thresholds, (m, 0), noise)
        store(few.fields, (m, 0), load(sums, (few.words[SLOT, m], 0), TILE))
        few.betas[m], few.words[STATE, m] = min(beta, HIGHEST_BETA), states[c]
        few.words[FREE, m] = read_word(request.free, min(c, len(request.free) - 1), start, size)
    _draw_in_order(few, n, firsts, size, blocks, tile.inner_block)
