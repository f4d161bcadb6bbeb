"""What all sweeping kernels share: their request, their noise and their importance weights."""

import math
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cuda.instructions import lane_sum, warp_and_lane
from boltzmann.backends.cuda.launching import WARP, Kernel, inline
from boltzmann.backends.cuda.toolchain import cuda
from boltzmann.backends.interface import Array
from boltzmann.backends.philox import philox, sweep_words

_ZERO, _ONE = np.float32(0), np.float32(1)
_STEP, _HALF_STEP, _LOG_2 = np.float32(2.0**-32), np.float32(2.0**-33), np.float32(math.log(2))


class States(NamedTuple):
    """Packed states, one chain to a row."""

    bits: Array
    n_chains: int
    n_words: int


class Span(NamedTuple):
    """Adjacent units."""

    first: int
    stop: int


class Table(NamedTuple):
    """A matrix whose column 0 is of the unit `first`."""

    cells: Array
    width: int
    first: int


class Request(NamedTuple):
    """`Sweeps`, with a stride of 0 for whatever all chains or all sweeps share."""

    clock: Array  # see `Clock`
    key: np.uint64
    purpose: int
    first_chain: int  # even
    free: Array
    free_stride: int
    betas: Array
    sweep_stride: int
    chain_stride: int


class Importance(NamedTuple):
    """Where annealed sweeps keep their parts of the log weights."""

    bases: Array
    n_units: int
    which: Array
    parts: Array  # float64 (row, chain); each cell has one writer, so sums are repeatable
    first_summed: int  # units from this one on are summed out of the weights


class Moment(NamedTuple):
    """Where a sweep stands: the last two words of its noise's counter, and rows of the betas."""

    c2: Any
    c3: Any
    row: int
    last_row: int


class Betas(NamedTuple):
    """Inverse temperatures. Units that are summed out are drawn one step ahead."""

    before: Any
    now: Any
    last: Any
    is_summed: bool


@inline
def cell(table: Table, row: int, unit: int) -> int:
    """Find the index of a cell."""
    return row * table.width + unit - table.first


@inline
def is_set(words: Any, first_word: int, unit: int) -> bool:
    """Read a unit's bit in the packed row that begins at `first_word`."""
    return words[first_word + (unit >> 6)] >> np.uint64(unit & 63) & np.uint64(1) != 0


@inline
def moment_of(request: Request, step: int) -> Moment:
    """Read the clock."""
    row = request.clock[1] + step
    c2, c3 = sweep_words(request.clock[0] + row, request.purpose)
    return Moment(c2, c3, row, request.clock[2])


@inline
def noise_words(request: Request, moment: Moment, unit: int, chain: int) -> Any:
    """Make the noise of two units in two chains: word ``unit % 2 + 2 * (chain % 2)`` is ours."""
    pair = np.uint64((request.first_chain + chain) >> 1)
    return philox(np.uint64(unit >> 1), pair, moment.c2, moment.c3, request.key)


@inline
def own_word(words: Any, unit: int, chain: int) -> Any:
    """Pick one of `noise_words`."""
    w0, w1, w2, w3 = words
    return (w3 if unit & 1 else w2) if chain & 1 else (w1 if unit & 1 else w0)


@inline
def betas_of(
    request: Request,
    importance: Importance | None,
    moment: Moment,
    units: Span,
    chain: int,
    like: Any,
) -> Betas:
    """Look up a chain's inverse temperatures, as the type of `like`."""
    column, stride = chain * request.chain_stride, request.sweep_stride
    before = now = last = type(like)(request.betas[column + moment.row * stride])
    is_summed = False
    if importance is not None:
        is_summed = units.first >= importance.first_summed
        now = type(like)(request.betas[column + (moment.row + is_summed) * stride])
        last = type(like)(request.betas[column + moment.last_row * stride])
    return Betas(before, now, last, is_summed)


@inline
def base_of(importance: Importance | None, unit: int, chain: int, like: Any) -> Any:
    """Look up a unit's log odds at β = 0, as the type of `like`."""
    if importance is None:
        return type(like)(_ZERO)
    return type(like)(importance.bases[importance.which[chain] * importance.n_units + unit])


@inline
def is_on(betas: Betas, base: Any, field: Any, noise: Any) -> bool:
    """Draw a unit."""
    return cuda.fma(betas.now, field - base, base) > noise


@inline
def half_uniform(word: Any) -> Any:
    """Turn 31 bits of a word's low half into a uniform in (0, 1/2]."""
    return cuda.fma(np.float32(np.int32(np.uint32(word) >> 1)), _STEP, _HALF_STEP)


@inline
def logistic(word: Any) -> Any:
    """Turn a word's low half into logistic noise: 31 bits for the size, one for the sign."""
    uniform = half_uniform(word)
    size = cuda.libdevice.fast_log2f(_ONE - uniform) - cuda.libdevice.fast_log2f(uniform)
    return size * (-_LOG_2 if word & 1 else _LOG_2)


@inline
def weight_part(betas: Betas, base: Any, field: Any, old: bool, new: bool) -> Any:
    """Compute what drawing a free unit adds to the log weight, by the end of the request.

    The weight is Σ (β' - β) (harmony - base·x). A flip changes that by ± (field - base) for the
    rest of the way, and `add_log_weights` counts its first value.
    """
    field -= base
    part = zero = type(field)(_ZERO)
    if betas.is_summed:
        before, now = cuda.fma(betas.before, field, base), cuda.fma(betas.now, field, base)
        part = max(now, zero) - max(before, zero) + (_softplus_tail(now) - _softplus_tail(before))
        part = cuda.fma(betas.before - betas.now, field if old else zero, part)
    return cuda.fma(betas.last - betas.now, zero if old == new else field if new else -field, part)


@inline
def _softplus_tail(x: Any) -> Any:
    return math.log1p(math.exp(-abs(np.float32(x))))


@Kernel
def add_log_weights(
    log_weights: Any, harmonies: Any, first_states: States, request: Request,
    importance: Importance, n_rows: int, like: Any,
) -> None:  # fmt: skip
    """Finish the log weights, given the first states and their harmonies. A warp takes a chain."""
    (chain, lane), (bits, n_chains, n_words) = warp_and_lane(), first_states
    if chain < n_chains:
        column, n_sweeps = chain * request.chain_stride, request.clock[2]
        first, last = request.betas[column], request.betas[column + n_sweeps * request.sweep_stride]
        rise, total = np.float64(type(like)(last)) - type(like)(first), 0.0
        for unit in range(lane, importance.n_units, WARP):
            base = base_of(importance, unit, chain, like)
            total -= rise * base if is_set(bits, chain * n_words, unit) else 0.0
        for row in range(lane, n_rows, WARP):
            total += importance.parts[row * n_chains + chain]
        total = lane_sum(total, WARP)
        if lane == 0:
            log_weights[chain] += total + rise * harmonies[chain]
