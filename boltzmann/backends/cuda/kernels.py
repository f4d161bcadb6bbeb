"""CUDA kernels. States and fields are (unit, chain) arrays, so a warp reads adjacent chains."""

import math
from typing import Any

import numpy as np

from boltzmann.backends.cuda.toolchain import cuda
from boltzmann.backends.interface import Step
from boltzmann.backends.philox import LOW, philox, sweep_words
from boltzmann.backends.rules import update_parameter

#: The most units that one block updates in order, one per thread.
PANEL = 512
_NO_FLIP = 2 * PANEL
_ONE = np.uint64(1)
_ONE_F, _HALF_F, _STEP_F = np.float32(1), np.float32(0.5), np.float32(2.0**-32)


@cuda.jit(device=True)
def _logistic(word: Any) -> Any:
    """Turn a word's low half into logistic noise: 31 bits for the size, one for the sign."""
    uniform = (np.float32(np.int32((word & LOW) >> _ONE)) + _HALF_F) * _STEP_F
    size = np.float32(math.log((_ONE_F - uniform) / uniform))
    return -size if word & _ONE else size


@cuda.jit(device=True)
def _noise(counter: int, chain: int, step: int, source: Any) -> Any:
    key, purpose, first_chain, first_sweep = source
    c2, c3 = sweep_words(first_sweep + step, purpose)
    return philox(np.uint64(counter), np.uint64(first_chain + chain), c2, c3, key)


@cuda.jit(device=True)
def _is_set(bits: Any, row: int, unit: int) -> Any:
    return (bits[min(row, bits.shape[0] - 1), unit >> 6] >> np.uint64(unit & 63)) & _ONE != 0


@cuda.jit(device=True)
def _beta(betas: Any, row: int, chain: int) -> Any:
    return betas[min(row, betas.shape[0] - 1), min(chain, betas.shape[1] - 1)]


@cuda.jit
def draw_block(
    states: Any, fields: Any, units: Any, biases: Any, base: Any, free: Any, betas: Any,
    source: Any, step: int, beta_row: int,
) -> None:  # fmt: skip
    """Draw units that share no edge. A thread uses one Philox call for four of them."""
    quad, chain = divmod(cuda.grid(1), states.shape[1])
    if 4 * quad >= len(units):
        return
    beta = _beta(betas, beta_row, chain)
    w0, w1, w2, w3 = _noise(units[4 * quad], chain, step, source)
    for k in range(4 * quad, min(4 * quad + 4, len(units))):
        unit = units[k]
        if _is_set(free, chain, unit):
            on = beta * (fields[k, chain] + biases[unit]) + base[unit] > _logistic(w0)
            states[unit, chain] = np.float32(on)
        w0, w1, w2 = w1, w2, w3


@cuda.jit
def draw_in_order(
    states: Any, fields: Any, units: Any, biases: Any, base: Any, free: Any, betas: Any,
    source: Any, inner: Any, step: int, beta_row: int,
) -> None:  # fmt: skip
    """Run sequential Gibbs on a panel of units, with one block per chain.

    Each thread keeps one unit's field. All compare at once, the first that wants to flip does,
    and those after it add its row of `inner`. So the cost is per flip.
    """
    # Three slots in turn let one barrier per flip do: one is written, one read, one cleared.
    first_flip = cuda.shared.array(3, np.int32)
    chain, k = cuda.blockIdx.x, cuda.threadIdx.x
    if chain >= states.shape[1]:
        return
    unit, beta = units[k], _beta(betas, beta_row, chain)
    field, pending = fields[k, chain] + biases[unit], _is_set(free, chain, unit)
    threshold = _logistic(_noise(unit, chain, step, source)[0]) - base[unit]
    on = states[unit, chain] > _HALF_F
    if k == 0:
        first_flip[0] = first_flip[1] = _NO_FLIP
    cuda.syncthreads()
    slot, next_slot, spare_slot = 0, 1, 2
    while True:
        if pending and (beta * field > threshold) != on:
            cuda.atomic.min(first_flip, slot, np.int32(2 * k + (0 if on else 1)))
        cuda.syncthreads()
        flip = first_flip[slot]
        if flip == _NO_FLIP:
            break
        if k == 0:
            first_flip[spare_slot] = _NO_FLIP
        slot, next_slot, spare_slot = next_slot, spare_slot, slot
        if k == flip >> 1:
            on = not on
        pending = pending and k > flip >> 1
        if pending:
            field += inner[flip >> 1, k] if flip & 1 else -inner[flip >> 1, k]
    states[unit, chain] = np.float32(on)


@cuda.jit
def sparse_fields(
    fields: Any, states: Any, units: Any, first_entry: Any, neighbours: Any, couplings: Any
) -> None:
    """Set ``fields[k, chain]`` to J x for the unit ``units[k]``."""
    k, chain = divmod(cuda.grid(1), states.shape[1])
    if k < len(units):
        field = np.float32(0)
        for entry in range(first_entry[units[k]], first_entry[units[k] + 1]):
            field += couplings[entry] * states[neighbours[entry], chain]
        fields[k, chain] = field


@cuda.jit
def unpack_states(states: Any, bits: Any) -> None:
    """Spread packed rows out."""
    unit, chain = divmod(cuda.grid(1), states.shape[1])
    if unit < states.shape[0]:
        states[unit, chain] = np.float32(_is_set(bits, chain, unit))


@cuda.jit
def pack_states(states: Any, out: Any, draw: int) -> None:
    """Pack the states into ``out[:, draw]``."""
    index, chain = divmod(cuda.grid(1), states.shape[1])
    if index < out.shape[2]:
        word = np.uint64(0)
        for bit in range(min(64, states.shape[0] - 64 * index)):
            if states[64 * index + bit, chain] > _HALF_F:
                word |= _ONE << np.uint64(bit)
        out[chain, draw, index] = word


@cuda.jit
def ascend(
    parameters: Any, gradient: Any, velocities: Any, squares: Any, averages: Any, step: Step,
    n_biases: int,
) -> None:  # fmt: skip
    """Take one optimiser step."""
    i = cuda.grid(1)
    if i < len(parameters):
        memory = velocities, squares, averages
        update_parameter(i, parameters, gradient, memory, step, i >= n_biases)
