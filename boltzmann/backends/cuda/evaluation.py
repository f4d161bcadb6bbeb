"""Kernels that turn states and their fields into scores, and into the two sides of moments."""

import math
from typing import Any

import numpy as np

from boltzmann.backends.cuda.drawing import States, Table, cell, is_set
from boltzmann.backends.cuda.instructions import lane_sum, warp_and_lane
from boltzmann.backends.cuda.launching import WARP, Kernel
from boltzmann.backends.cuda.toolchain import cuda

_HALF = np.float32(0.5)


@Kernel
def sum_scores(out: Any, states: States, fields: Table, biases: Any) -> None:
    """Write each chain's score, given J x for all units. A warp takes a chain."""
    chain, lane = warp_and_lane()
    if chain < states.n_chains:
        total = 0.0
        for unit in range(lane, fields.width, WARP):
            share = 0.5 * fields.cells[cell(fields, chain, unit)] + biases[unit]
            total += share if is_set(states.bits, chain * states.n_words, unit) else 0.0
        out[chain] = lane_sum(total, WARP)


@Kernel
def write_values(
    values: Table, weighted: Any, weights: Any, weight: np.float32, states: States, fields: Table,
    biases: Any, scale: float, centres: Any,
) -> None:  # fmt: skip
    """Write the units' variables in a frame, and the same times `weight`.

    The units of `fields` enter by their conditional means.
    """
    chain, unit = divmod(np.uint64(cuda.grid(1)), np.uint64(values.width))
    chain, unit = np.int64(chain), np.int64(unit)
    if chain < states.n_chains:
        if unit >= fields.first:
            field = np.float32(fields.cells[cell(fields, chain, unit)] + biases[unit])
            mean = _HALF + _HALF * math.tanh(_HALF * field)
        else:
            mean = np.float32(is_set(states.bits, chain * states.n_words, unit))
        value = (mean - np.float32(centres[unit])) * np.float32(scale)
        at = cell(values, chain, unit)
        values.cells[at], weighted[at] = value, weight * value
        if unit == 0:
            weights[chain] = weight
