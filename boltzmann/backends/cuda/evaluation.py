"""Kernels that turn states and their fields into harmonies, and into the two sides of moments."""

import math
from typing import Any

import numpy as np

from boltzmann.backends.cuda.drawing import States, Table, cell, is_set
from boltzmann.backends.cuda.instructions import lane_sum, warp_and_lane
from boltzmann.backends.cuda.launching import THREADS, WARP, Kernel
from boltzmann.backends.cuda.toolchain import cuda

_HALF, _CHAINS = np.float32(0.5), 4


@Kernel
def sum_harmonies(out: Any, states: States, fields: Table, biases: Any) -> None:
    """Write each chain's harmony, given J x for all units. A warp takes a chain."""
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
    """Write the units' variables in a centring, and the same times `weight`.

    The units of `fields` enter by their conditional means.
    """
    across = np.uint32((values.width + THREADS - 1) // THREADS)
    down = np.uint32(np.uint32(cuda.blockIdx.x) // across)
    unit = THREADS * (cuda.blockIdx.x - np.int64(down * across)) + cuda.threadIdx.x
    if unit >= values.width:
        return
    centre, bias, means = (
        np.float32(centres[unit]),
        biases[unit],
        cuda.local.array(_CHAINS, np.float32),
    )
    for i in range(_CHAINS):
        chain = min(_CHAINS * int(down) + i, states.n_chains - 1)
        if unit >= fields.first:
            field = np.float32(fields.cells[cell(fields, chain, unit)] + bias)
            means[i] = _HALF + _HALF * math.tanh(_HALF * field)
        else:
            means[i] = np.float32(is_set(states.bits, chain * states.n_words, unit))
    for i in range(_CHAINS):
        chain = min(_CHAINS * int(down) + i, states.n_chains - 1)
        at, value = cell(values, chain, unit), (means[i] - centre) * np.float32(scale)
        values.cells[at], weighted[at] = value, weight * value
        if unit == 0:
            weights[chain] = weight


def values_grid(n_chains: int, n_units: int) -> tuple[int, int]:
    """Count the blocks of `write_values`, in which a thread takes a unit in a few chains."""
    return -(-n_chains // _CHAINS) * -(-n_units // THREADS), 1
