"""The kernel for categorical variables, which take the level with the highest noisy field."""

import math
from typing import Any

import numpy as np

from boltzmann.backends.cuda import drawing
from boltzmann.backends.cuda.drawing import Importance, Request, Span, States, Table, cell, is_set
from boltzmann.backends.cuda.instructions import (
    ALL_LANES,
    flip_bit,
    lane_max,
    lane_sum,
    view,
    warp_and_lane,
)
from boltzmann.backends.cuda.launching import WARP, Kernel, inline
from boltzmann.backends.cuda.toolchain import cuda

_LOWEST, _HIGHEST_BETA = np.float32(-np.inf), np.float32(1e30)


@inline
def _gumbel(word: Any) -> Any:
    """Turn a word's low half into -log(-log u): 31 bits for the size, one for the tail."""
    uniform = drawing.half_uniform(word)
    return -math.log(-math.log(uniform) if word & 1 else -math.log1p(-uniform))


@inline
def _flagged(units: Span, in_first_round: bool, in_second_round: bool) -> int:
    """Find a unit that the warp's lanes flag, or return -1."""
    first = cuda.ffs(cuda.ballot_sync(ALL_LANES, in_first_round))
    second = cuda.ffs(cuda.ballot_sync(ALL_LANES, in_second_round))
    lane = np.int64(first if first else second) - 1
    return -1 if lane < 0 else _own_unit(units.first, lane) + (0 if first else WARP)


@inline
def _own_unit(first: int, lane: int) -> int:
    """Find a lane's lowest unit from `first` on. A unit always has the same lane."""
    return first + ((lane - first) & (WARP - 1))


@Kernel
def draw_levels(
    step: int, states: States, request: Request, importance: Importance | None, variables: Span,
    starts: Any, biases: Any, given: Table, matrix: Table, are_joined: int,
) -> None:  # fmt: skip
    """Draw some variables in turn, given their J x, which is used up. A warp takes a chain."""
    chain, lane = warp_and_lane()
    if chain >= states.n_chains:
        return
    real, moment, row = type(biases[0]), drawing.moment_of(request, step), chain * states.n_words
    betas = drawing.betas_of(request, importance, moment, Span(0, 0), chain, biases[0])
    beta, part = min(betas.now, _HIGHEST_BETA), 0.0
    fields, scores = cuda.local.array(2, real), cuda.local.array(2, real)
    for variable in range(variables.first, variables.stop):
        units = Span(starts[variable], starts[variable + 1])
        if not is_set(request.free, chain * request.free_stride, units.first):
            continue
        own, last = _own_unit(units.first, lane), units.stop - 1
        for i in range(2):
            unit = own + WARP * i
            fields[i] = (
                given.cells[cell(given, chain, unit)] + biases[unit] if unit <= last else _LOWEST
            )
        # Measured from the highest field, the noise breaks ties however large β is.
        peak = lane_max(max(fields[0], fields[1]))
        for i in range(2):
            unit, scores[i] = own + WARP * i, _LOWEST
            if unit <= last:
                words = drawing.noise_words(request, moment, unit, chain)
                base = drawing.base_of(importance, unit, chain, peak)
                noise = _gumbel(drawing.own_word(words, unit, chain)) + (base - beta * base)
                scores[i] = cuda.fma(beta, fields[i] - peak, noise)
        best = lane_max(max(scores[0], scores[1]))
        new = max(_flagged(units, scores[0] == best, scores[1] == best), units.first)
        old = _flagged(
            units,
            own <= last and is_set(states.bits, row, min(own, last)),
            own + WARP <= last and is_set(states.bits, row, min(own + WARP, last)),
        )
        if new == old:
            continue
        for i in range(2):
            unit = own + WARP * i
            if unit == new or unit == old:  # noqa: SIM109
                flip_bit(view(states.bits, np.uint32), 2 * row + (unit >> 5), unit & 31)
                if importance is not None:
                    base = drawing.base_of(importance, unit, chain, peak)
                    part += drawing.weight_part(betas, base, fields[i], unit == old, unit == new)
        stop = given.first + given.width if are_joined else 0
        for unit in range(_own_unit(units.stop, lane), stop, WARP):
            change = matrix.cells[cell(matrix, new, unit)]
            if old >= 0:
                change -= matrix.cells[cell(matrix, old, unit)]
            given.cells[cell(given, chain, unit)] += change
    if importance is not None:
        part = lane_sum(part, WARP)
        if lane == 0:
            importance.parts[chain] += part
