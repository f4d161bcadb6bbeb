"""Kernels for dense units that share no edge. A warp takes some tiles of 16 chains by 8 units.

Tiles begin at the bytes of the packed states, so chains are swept where they lie. Bits that
change under another warp's eyes have no coupling to that warp's units.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cuda import drawing
from boltzmann.backends.cuda.drawing import Importance, Moment, Request, Span, States, Table, cell
from boltzmann.backends.cuda.instructions import ALL_LANES, lane_sum, unrolled, view
from boltzmann.backends.cuda.launching import WARPS, Kernel, inline
from boltzmann.backends.cuda.tensor_cores import N_DIGITS, Digits, Place, Room, multiply
from boltzmann.backends.cuda.toolchain import cuda

_DIGIT_WORDS = 4 * N_DIGITS


class Shape(NamedTuple):
    """A warp's work: tiles down the chains, up to 4 across the units, and words loaded together."""

    high: int
    wide: int
    deep: int
    n_resident: int  # see `Kernel`

    def grid(self, units: Span, n_chains: int) -> tuple[int, int]:
        """Count the blocks across the units, and down the chains."""
        n_bytes = -(-units.stop // 8) - units.first // 8
        return -(-n_bytes // self.wide), -(-n_chains // (16 * self.high * WARPS))


class _Stage(NamedTuple):
    states: States
    request: Request
    units: Span
    biases: Any  # with room past the last unit for a whole warp's
    place: Place


@inline
def _place(units: Span, high: int, wide: int) -> Place:
    warp, lane = WARPS * cuda.blockIdx.y + (cuda.threadIdx.x >> 5), cuda.threadIdx.x & 31
    byte = (units.first >> 3) + wide * cuda.blockIdx.x
    return Place(16 * high * warp + 2 * (lane >> 2), byte, lane & 3)


@inline
def _find_movable(movable: Any, stage: _Stage, wide: int) -> bool:
    """Flag the free units in this lane's byte, the t-th. Tell whether the warp has any."""
    (chain, byte, t), units, found = stage.place, stage.units, 0
    first, free = 8 * (byte + t), view(stage.request.free, np.uint8)
    ours = (1 << min(max(units.stop - first, 0), 8)) - (1 << min(max(units.first - first, 0), 8))
    for m in range(len(movable)):
        for c in range(2):
            row, flags = chain + 16 * m + c, 0
            if t < wide and ours and row < stage.states.n_chains:
                flags = free[8 * row * stage.request.free_stride + byte + t] & ours
            movable[m, c] = flags
            found |= flags
    return cuda.any_sync(ALL_LANES, found != 0)


@inline
def _draw_row(
    m: int,
    ns: Any,
    fields: Any,
    movable: Any,
    stage: _Stage,
    importance: Importance | None,
    moment: Moment,
) -> None:
    """Draw the tiles that hold the same 16 chains, given this lane's J x."""
    states, request, units, _, (chain, byte, t) = stage
    chain, octets, like = chain + 16 * m, view(states.bits, np.uint8), fields[0, 0, 0]
    at, stride, last = (
        8 * states.n_words * chain + byte + t,
        8 * states.n_words,
        states.n_chains - 1,
    )
    old = (
        np.int32(octets[at] if movable[m, 0] else np.uint8(0)),
        np.int32(octets[at + stride] if movable[m, 1] else np.uint8(0)),
    )
    betas = (
        drawing.betas_of(request, importance, moment, units, min(chain, last), like),
        drawing.betas_of(request, importance, moment, units, min(chain + 1, last), like),
    )
    new = cuda.local.array(2, np.int32)
    new[0] = new[1] = 0
    unrolled(
        ns, _draw_tile, (chain, new, old, movable[m], fields[m], betas, stage, importance, moment)
    )
    for c in range(2):
        drawn = lane_sum(new[c], 4) >> 8 * t
        if movable[m, c]:
            octets[at + c * stride] = old[c] ^ (old[c] ^ drawn) & movable[m, c]


@inline
def _draw_tile(
    n: int, chain: int, new: Any, old: Any, movable: Any, fields: Any, betas: Any, stage: _Stage,
    importance: Importance | None, moment: Moment,
) -> None:  # fmt: skip
    """Set this lane's bits in `new`. Lane t holds the t-th byte of `old` and of `movable`."""
    _, byte, t = stage.place
    unit = 8 * (byte + n) + 2 * t
    words = drawing.noise_words(stage.request, moment, unit, chain)
    for c in range(2):
        part, row = fields.dtype.type(0), min(chain + c, stage.states.n_chains - 1)
        if importance is not None:
            owner = np.int32(cuda.threadIdx.x & 28 | n)
            flags = cuda.shfl_sync(ALL_LANES, np.int32(old[c] | movable[c] << 8), owner) >> 2 * t
        for u in range(2):
            field = fields[n, 2 * c + u] + stage.biases[unit + u]
            base = drawing.base_of(importance, min(unit + u, stage.units.stop - 1), row, field)
            noise = drawing.logistic(drawing.own_word(words, u, c))
            on = drawing.is_on(betas[c], base, field, noise)
            new[c] |= np.int32(on) << 8 * n + u << 2 * t
            if importance is not None:
                gain = drawing.weight_part(betas[c], base, field, flags >> u & 1 != 0, on)
                part += gain if flags >> 8 + u & 1 else fields.dtype.type(0)
        if importance is not None:
            part = lane_sum(part, 4)
            if t == n and movable[c]:
                importance.parts[(byte + n) * stage.states.n_chains + chain + c] += part


@inline
def _store_row(m: int, fields: Any, out: Table, n_chains: int, units: Span, place: Place) -> None:
    for n in range(fields.shape[1]):
        for i in range(4):
            row, unit = (
                place.chain + 16 * m + (i >> 1),
                8 * (place.byte + n) + 2 * place.t + (i & 1),
            )
            if (row < n_chains) & (units.first <= unit) & (unit < units.stop):
                out.cells[cell(out, row, unit)] = fields[m, n, i]


@cache
def kernels_for(high: int, wide: int, deep: int, n_resident: int) -> tuple[Kernel, Kernel]:
    """Make a shape's kernels: a whole half-sweep, and one that only writes J x to a table."""
    shape = ms, ns, _ = tuple(tuple(range(size)) for size in (high, wide, deep))

    def multiply_and_draw(
        step: int, states: States, request: Request, importance: Importance | None, units: Span,
        biases: Any, digits: Digits,
    ) -> None:  # fmt: skip
        stage = _Stage(states, request, units, biases, _place(units, high, wide))
        movable, moment = cuda.local.array((high, 2), np.int32), drawing.moment_of(request, step)
        if _find_movable(movable, stage, wide):
            fields = cuda.local.array((high, wide, 4), np.float32)
            room = Room(
                cuda.local.array((high, wide, 8), np.int32),
                cuda.local.array((deep, high, 2), np.int32),
                cuda.local.array((deep, wide, _DIGIT_WORDS), np.int32),
            )
            multiply(fields, room, shape, digits, states, stage.place)
            unrolled(ms, _draw_row, (ns, fields, movable, stage, importance, moment))

    def multiply_and_store(out: Table, states: States, units: Span, digits: Digits) -> None:
        place = _place(units, high, wide)
        if cuda.any_sync(ALL_LANES, place.chain < states.n_chains):
            fields = cuda.local.array((high, wide, 4), np.float32)
            room = Room(
                cuda.local.array((high, wide, 8), np.int32),
                cuda.local.array((deep, high, 2), np.int32),
                cuda.local.array((deep, wide, _DIGIT_WORDS), np.int32),
            )
            multiply(fields, room, shape, digits, states, place)
            unrolled(ms, _store_row, (fields, out, states.n_chains, units, place))

    for function in (multiply_and_draw, multiply_and_store):
        function.__qualname__ = f"{function.__name__}_{high}_{wide}_{deep}_{n_resident}"
    return Kernel(multiply_and_draw, n_resident), Kernel(multiply_and_store, n_resident)


@Kernel
def draw_block(
    step: int, states: States, request: Request, importance: Importance | None, units: Span,
    biases: Any, given: Table,
) -> None:  # fmt: skip
    """Draw one tile to a warp, with J x given."""
    stage = _Stage(states, request, units, biases, _place(units, 1, 1))
    movable, (chain, byte, t) = cuda.local.array((1, 2), np.int32), stage.place
    if _find_movable(movable, stage, 1):
        fields = cuda.local.array((1, 1, 4), type(biases[0]))
        for i in range(4):
            row = min(chain + (i >> 1), states.n_chains - 1)
            unit = min(max(8 * byte + 2 * t + (i & 1), units.first), units.stop - 1)
            fields[0, 0, i] = given.cells[cell(given, row, unit)]
        _draw_row(0, (0,), fields, movable, stage, importance, drawing.moment_of(request, step))
