"""Gibbs noise, a vector at a time."""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.toolkit.compiler import inline, keep_apart, routine
from boltzmann.backends.cpu.toolkit.simd import (
    convert,
    lane_numbers,
    load,
    reinterpret,
    select,
    splat,
    store,
)
from boltzmann.backends.cpu.toolkit.vector_math import log_ratio32, polynomial
from boltzmann.backends.philox import LOW, philox, sweep_words

#: Lanes in the vectors that do arithmetic: a quarter of a tile.
LANES = 16
_HALF = LANES // 2
_philox, _sweep_words = inline(philox), inline(sweep_words)


@inline
def _half_uniform(words: Any) -> Any:
    # 31 bits give a uniform in (0, 1/2], which float32 resolves well near 0. One picks the tail.
    return convert(reinterpret(words >> 1, np.int32), np.float32) * 2.0**-32 + 2.0**-33


@inline
def gumbel(words: Any) -> Any:
    """Turn uint32 words into standard Gumbel noise -log(-log u), from -3.1 to 22.9."""
    uniform, ones = _half_uniform(words), splat(np.float32(1), LANES)
    # -log(1 - u) = 2 artanh(u / (2 - u)), which keeps its digits for a small u.
    s = uniform / (2.0 - uniform)
    small = s * polynomial(s * s, (2 / 13, 2 / 11, 2 / 9, 2 / 7, 2 / 5, 2 / 3, 2.0))
    return log_ratio32(ones, select((words & 1) == 0, small, log_ratio32(ones, uniform)))


@inline
def logistic(words: Any) -> Any:
    """Turn uint32 words into standard logistic noise, with both tails out to 22.9."""
    uniform = _half_uniform(words)
    size = log_ratio32(1.0 - uniform, uniform)
    return reinterpret(reinterpret(size, np.uint32) ^ (words << 31), np.float32)


@inline
def _fill_words(
    out: Any, n: int, count: int, first: int, chain: int, sweep: int, stream: Any
) -> None:
    key, purpose = stream
    low, high = _sweep_words(sweep, purpose)
    c2, c3 = splat(low, _HALF), splat(high, _HALF)
    for at in range(0, count, 2 * LANES):
        c0 = convert(lane_numbers(_HALF) + ((first + at) >> 2), np.uint64)
        for m in range(n):
            r0, r1, r2, r3 = _philox(c0, splat(np.uint64(chain + m), _HALF), c2, c3, key)
            store(out, (m, at), reinterpret((r0 & LOW) | (r1 << 32), np.float32))
            store(out, (m, at + LANES), reinterpret((r2 & LOW) | (r3 << 32), np.float32))


@routine
def fill_gumbel(
    out: Any, n: int, count: int, first: int, chain: int, sweep: int, stream: Any
) -> None:
    """Do as `fill_logistic`, for the levels of variables."""
    keep_apart()
    _fill_words(out, n, count, first, chain, sweep, stream)
    for at in range(0, count, LANES):
        for m in range(n):
            store(out, (m, at), gumbel(reinterpret(load(out, (m, at), LANES), np.uint32)))


@routine
def fill_logistic(
    out: Any, n: int, count: int, first: int, chain: int, sweep: int, stream: Any
) -> None:
    """Write noise for the units ``first, first + 1, ...`` to the float32 ``out[:n, :count]``.

    Row m is for the chain ``chain + m``. `first` is a multiple of 32. `stream` is (key, purpose).
    """
    keep_apart()
    _fill_words(out, n, count, first, chain, sweep, stream)
    # A pass of its own: in one loop the two long chains of instructions would not overlap.
    for at in range(0, count, LANES):
        for m in range(n):
            store(out, (m, at), logistic(reinterpret(load(out, (m, at), LANES), np.uint32)))
