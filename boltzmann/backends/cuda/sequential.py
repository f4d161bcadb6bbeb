"""The kernel for dense units that share edges."""

from typing import Any

import numpy as np

from boltzmann.backends.cuda import drawing
from boltzmann.backends.cuda.drawing import Importance, Request, Span, States, Table, cell
from boltzmann.backends.cuda.instructions import ALL_LANES, lane_sum, view, warp_and_lane
from boltzmann.backends.cuda.launching import WARP, Kernel
from boltzmann.backends.cuda.toolchain import cuda

_ROUNDS = 8
#: The most units that one launch updates. Panels end at multiples of this.
PANEL = _ROUNDS * WARP


@Kernel
def draw_in_order(
    step: int, states: States, request: Request, importance: Importance | None, units: Span,
    biases: Any, given: Table, matrix: Table, first_row: int,
) -> None:  # fmt: skip
    """Run sequential Gibbs on a panel, given its J x. A warp takes a chain, 32 units at a time.

    All lanes compare their fields with their noise at once. The first that wants to flip does,
    and the rest of the panel adds its row of `matrix`. So the cost is per flip.
    """
    chain, lane = warp_and_lane()
    if chain >= states.n_chains:
        return
    first_half, stop_half = units.first >> 5, (units.stop + WARP - 1) >> 5
    fields = cuda.local.array(_ROUNDS, type(biases[0]))
    for later in range(_ROUNDS):
        unit = min(max(WARP * (first_half + later) + lane, units.first), units.stop - 1)
        fields[later] = given.cells[cell(given, chain, unit)] + biases[unit]
    halves, free = view(states.bits, np.uint32), view(request.free, np.uint32)
    moment = drawing.moment_of(request, step)
    betas = drawing.betas_of(request, importance, moment, units, chain, fields[0])
    for half in range(first_half, stop_half):
        unit, at = WARP * half + lane, 2 * states.n_words * chain + half
        old, is_free = halves[at], free[2 * request.free_stride * chain + half] >> lane & 1 != 0
        is_pending = is_free and units.first <= unit < units.stop
        unit = min(unit, units.stop - 1)
        word = drawing.own_word(drawing.noise_words(request, moment, unit, chain), unit, chain)
        noise, base = drawing.logistic(word), drawing.base_of(importance, unit, chain, fields[0])
        was_on, flips, seen = old >> lane & 1 != 0, np.uint32(0), fields[0]
        row_0, n_left = cell(matrix, WARP * half - first_row, WARP * half + lane), stop_half - half
        while True:
            wants = is_pending & (drawing.is_on(betas, base, fields[0], noise) != was_on)
            first = cuda.ffs(cuda.ballot_sync(ALL_LANES, wants)) - np.int32(1)
            if first < 0:
                break
            flips = np.uint32(flips | 1 << first)
            seen, is_pending = fields[0] if is_pending else seen, is_pending & (lane > first)
            sign, row = type(seen)(-1 if old >> first & 1 else 1), row_0 + first * matrix.width
            for later in range(_ROUNDS):
                if later < n_left:
                    fields[later] = cuda.fma(sign, matrix.cells[row + WARP * later], fields[later])
        if lane == 0:
            halves[at] = old ^ flips
        if importance is not None:
            part = type(seen)(0)
            if flips >> lane & 1:
                part = drawing.weight_part(betas, base, seen, was_on, not was_on)
            part = lane_sum(part, WARP)
            if lane == 0:
                importance.parts[4 * half * states.n_chains + chain] += part
        for later in range(_ROUNDS - 1):
            fields[later] = fields[later + 1]
