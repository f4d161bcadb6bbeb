"""Arithmetic on one parameter, word or replica, which is compiled for every device."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from boltzmann.backends.interface import Step

_ZERO, _ONE = np.float32(0), np.float32(1)
# Decaying values are cut off here, since arithmetic on subnormal floats is very slow.
_TINY = np.float32(1e-30)
# Which ends of its ladder a replica has seen since it was last counted.
_COLD, _HOT = 1, 2


@register_jitable(forceinline=True)
def update_parameter(
    i: Any, parameters: Any, gradient: Any, memory: Any, step: Step, penalised: bool
) -> None:
    """Take one ascent step on parameter i, as `Step` describes.

    No branch depends on a parameter, so a CPU can take whole vectors for the arrays' items.
    """
    velocities, squares, averages = memory
    value, rate = parameters[i], step.rate * (_ONE if penalised else step.bias_factor)
    slope = gradient[i] - (step.weight_decay if penalised else _ZERO) * value
    direction = slope
    if step.momentum > _ZERO:
        direction = step.momentum * velocities[i] + slope
        velocities[i] = direction - min(max(direction, -_TINY), _TINY)
    if step.square_decay > _ZERO:
        square = step.square_decay * squares[i] + slope * slope + _TINY
        squares[i] = square
        rate /= math.sqrt(square * step.square_scale) + step.epsilon
    value += rate * direction
    # The proximal step for L1, which leaves exact zeros.
    threshold = rate * (step.l1 if penalised else _ZERO) + _TINY
    value -= min(max(value, _ZERO - threshold), threshold)
    parameters[i] = value
    if step.averaging > _ZERO:
        averages[i] = (_ONE - step.averaging) * averages[i] + step.averaging * value


@register_jitable
def ascend(
    _: int, i: int, parameters: Any, gradient: Any, memory: Any, step: Step, n_biases: int
) -> None:
    """Take one ascent step on parameter i of a whole vector."""
    update_parameter(i, parameters, gradient, memory, step, i >= n_biases)


@register_jitable
def spread_norm(_: int, block: int, out: Any, values: Any, blocks: Any) -> None:
    """Write a block's norm in its every place. `blocks` has first place, height, width, stride."""
    first, width, stride = blocks[4 * block], blocks[4 * block + 2], blocks[4 * block + 3]
    stop, squares = first + blocks[4 * block + 1] * stride, 0.0
    for start in range(first, stop, stride):
        for i in range(start, start + width):
            squares += np.float64(values[i]) * values[i]
    for start in range(first, stop, stride):
        for i in range(start, start + width):
            out[i] = math.sqrt(squares)


@register_jitable
def hold_known_units(
    row: int, word: int, bits: Any, free: Any, n_words: int, hidden: Any, on: Any, missing: Any,
    n_visible_words: int, guesses: Any, n_guesses: int, first_guess: int,
) -> None:  # fmt: skip
    """Set a word's known units from packed visible rows, and the others from a row of guesses.

    With `missing`, which may be None, the unknown units are flagged in `free`.
    """
    unknown, known = hidden[word], np.uint64(0)
    if word < n_visible_words:
        known = on[row * n_visible_words + word]
    if missing is not None:
        if word < n_visible_words:
            unknown |= missing[row * n_visible_words + word]
        free[row * n_words + word] = unknown
    guess = guesses[(first_guess + row) % n_guesses * n_words + word]
    bits[row * n_words + word] = known | (guess & unknown)


@register_jitable
def offer_swap(
    pair: int, chain: int, parity: int, n_chains: int, gaps: Any, harmonies: Any, uniforms: Any,
    chances: Any, bits: Any, n_words: int, headings: Any,
) -> None:  # fmt: skip
    """Let a chain's states on the rung ``2 * pair + parity`` and on the next change places."""
    rung = 2 * pair + parity
    colder = rung * n_chains + chain
    hotter = colder + n_chains
    chances[colder] = math.exp(min(gaps[rung] * (harmonies[hotter] - harmonies[colder]), 0.0))
    if uniforms[colder] < chances[colder]:
        for word in range(n_words):
            i, j = colder * n_words + word, hotter * n_words + word
            bits[i], bits[j] = bits[j], bits[i]
        if headings is not None:
            headings[colder], headings[hotter] = headings[hotter], headings[colder]


@register_jitable
def tally_swaps(
    pair: int, _: int, parity: int, n_chains: int, chances: Any, tallies: Any, n_gaps: int
) -> None:
    """Count the offers that `offer_swap` made to a pair of rungs."""
    rung, total = 2 * pair + parity, 0.0
    for chain in range(n_chains):
        total += chances[rung * n_chains + chain]
    tallies[rung] += total / n_chains
    tallies[n_gaps + rung] += 1


@register_jitable
def count_round_trip(_: int, chain: int, round_trips: Any, headings: Any, hottest: int) -> None:
    """Mark a chain's replicas at the ends of its ladder. `hottest` is that rung's first one."""
    round_trips[chain] += headings[chain] == _COLD + _HOT
    headings[chain] = _COLD
    headings[hottest + chain] |= _HOT
