"""J x as an exact integer product on the tensor cores.

States are 0 or 1, so only J has to be split. Each unit's couplings are rounded to whole
multiples of a quantum, at most 2⁻²⁹ of the largest, and written as four signed digits in base
255. Sums of digits are exact, so a field does not depend on how work is cut up.

A tile is 16 chains by 8 units. Lane 4 g + t gets its units 2 t and 2 t + 1 in its chains 2 g
and 2 g + 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cuda.drawing import Span, States, Table
from boltzmann.backends.cuda.instructions import (
    lane_max,
    load_four,
    mma,
    unrolled,
    view,
    warp_and_lane,
)
from boltzmann.backends.cuda.launching import WARP, Kernel, inline
from boltzmann.backends.cuda.toolchain import cuda
from boltzmann.backends.interface import Array

#: The instruction needs this compute capability.
OLDEST_CARD = 80
#: Sums of two digits over more units than this could overflow.
MOST_SOURCES = 2**16
N_DIGITS = 4
# With 255, a state spread to bytes of 255 lifts a digit by one place inside the product. That
# halves the sums to keep.
_BASE, _MIDDLE = 255, 127
_TWO_PLACES = np.float32(_BASE**2)
_ALL_MIDDLE = _MIDDLE * sum(_BASE**place for place in range(N_DIGITS))
_BITS, _LEAST_EXPONENT = 30, -90


class Digits(NamedTuple):
    """A group's couplings, in the order in which lanes load them."""

    #: int32 (8 units, word of sources, digit, lane, 4). For lane 4 g + t, byte y of entry q is
    #: the coupling of unit g with bit 32 (t // 2) + 8 y + 4 (t % 2) + q of the word.
    words: Array
    quanta: Array  # float32, for each row of `words`
    first_byte: int  # of the units
    first_word: int  # of the sources
    n_words: int


class Place(NamedTuple):
    """A lane's first chain, its warp's first byte of units, and its t."""

    chain: int
    byte: int
    t: int


class Room(NamedTuple):
    """A lane's int32 registers."""

    sums: Any  # (m, n, 8): of the lower two digits, then of the upper two
    states: Any  # (slot, m, 2)
    digits: Any  # (slot, n, 4 * N_DIGITS)


@Kernel
def split_rows(digits: Digits, matrix: Table, units: Span) -> None:
    """Write the digits of a matrix with one row per unit. A warp takes a row."""
    row, lane = warp_and_lane()
    if row >= units.stop - units.first:
        return
    start, largest = row * matrix.width, np.float32(0)
    for source in range(lane, matrix.width, WARP):
        largest = max(largest, abs(matrix.cells[start + source]))
    exponent = max(math.frexp(lane_max(largest))[1], _LEAST_EXPONENT) - _BITS
    row += units.first - 8 * digits.first_byte
    digits.quanta[row] = math.ldexp(np.float32(1), np.int32(exponent))
    per_quantum = math.ldexp(np.float32(1), np.int32(-exponent))
    t, q = lane >> 2 & 3, lane & 3
    for word in range(lane >> 4, digits.n_words, 2):
        packed = cuda.local.array(N_DIGITS, np.int32)
        for place in range(N_DIGITS):
            packed[place] = 0
        for y in range(4):
            value = matrix.cells[start + 64 * word + 32 * (t >> 1) + 8 * y + 4 * (t & 1) + q]
            rest = np.uint32(np.int32(cuda.libdevice.rintf(value * per_quantum)) + _ALL_MIDDLE)
            for place in range(N_DIGITS):
                higher = np.uint32(rest // np.uint32(_BASE))
                packed[place] |= (
                    np.int64(rest) - _BASE * np.int64(higher) - _MIDDLE & 255
                ) << 8 * y
                rest = higher
        for place in range(N_DIGITS):
            fragment = ((row >> 3) * digits.n_words + word) * N_DIGITS + place
            digits.words[4 * (WARP * fragment + 4 * (row & 7) + t) + q] = packed[place]


@inline
def _spread(even: Any, odd: Any, q: int, value: int) -> Any:
    """Turn bits q and q + 1 of each byte of two chains' words into bytes of 0 or `value`."""
    return (
        np.int32((even >> q & 0x01010101) * value),
        np.int32((odd >> q & 0x01010101) * value),
        np.int32((even >> q + 1 & 0x01010101) * value),
        np.int32((odd >> q + 1 & 0x01010101) * value),
    )


@inline
def multiply(
    fields: Any, room: Room, shape: Any, digits: Digits, states: States, place: Place
) -> None:
    """Set this lane's ``fields[m, n]`` to J x in the tile at ``chain + 16 m`` and ``byte + n``.

    `shape` lists the values of m, of n, and of the slots for words that are loaded together.
    Each batch of loads is one wait for the second-level cache.
    """
    ms, ns, slots = shape
    unrolled(ms, _clear, (room,))
    for word in range(0, digits.n_words, len(slots)):
        unrolled(slots, _load, (word, room, digits, states, place))
        unrolled(slots, _add_word, (word, ns, room, digits, place))
    unrolled(ms, _finish, (fields, room, digits, place))


@inline
def _clear(m: int, room: Room) -> None:
    for n in range(room.sums.shape[1]):
        for i in range(8):
            room.sums[m, n, i] = 0


@inline
def _load(slot: int, first: int, room: Room, digits: Digits, states: States, place: Place) -> None:
    """Fetch a word of the states, and its digits. Past the end, the last is fetched again."""
    word, halves = (
        min(np.int32(first + slot), np.int32(digits.n_words - 1)),
        view(states.bits, np.int32),
    )
    half, lane = 2 * (digits.first_word + word) + (place.t >> 1), cuda.threadIdx.x & 31
    for m in range(room.states.shape[1]):
        for c in range(2):
            chain = min(place.chain + 16 * m + c, states.n_chains - 1)
            room.states[slot, m, c] = halves[2 * states.n_words * chain + half]
    for n in range(room.digits.shape[1]):
        fragment = ((place.byte + n - digits.first_byte) * digits.n_words + word) * N_DIGITS
        for digit in range(N_DIGITS):
            _put(
                room.digits[slot, n],
                4 * digit,
                load_four(digits.words, WARP * (fragment + digit) + lane),
            )


@inline
def _add_word(slot: int, first: int, ns: Any, room: Room, digits: Digits, place: Place) -> None:
    if slot == 0 or first + slot < digits.n_words:
        unrolled(ns, _add, (slot, room, place.t))


@inline
def _add(n: int, slot: int, room: Room, t: int) -> None:
    for digit in range(N_DIGITS):
        b, value = _get(room.digits[slot, n], 4 * digit), _BASE if digit & 1 else 1
        for m in range(len(room.sums)):
            even = np.uint32(np.uint32(room.states[slot, m, 0]) >> 4 * (t & 1))
            odd = np.uint32(np.uint32(room.states[slot, m, 1]) >> 4 * (t & 1))
            sums, at = room.sums[m, n], 4 * (digit >> 1)
            c = mma(_spread(even, odd, 0, value), b[:2], _get(sums, at))
            _put(sums, at, mma(_spread(even, odd, 2, value), b[2:], c))


@inline
def _finish(m: int, fields: Any, room: Room, digits: Digits, place: Place) -> None:
    for n in range(fields.shape[1]):
        for i in range(4):
            quantum = digits.quanta[
                8 * (place.byte + n - digits.first_byte) + 2 * place.t + (i & 1)
            ]
            lower, upper = np.float32(room.sums[m, n, i]), np.float32(room.sums[m, n, 4 + i])
            fields[m, n, i] = cuda.fma(upper, _TWO_PLACES, lower) * quantum


@inline
def _get(words: Any, at: int) -> Any:
    return words[at], words[at + 1], words[at + 2], words[at + 3]


@inline
def _put(words: Any, at: int, four: Any) -> None:
    words[at], words[at + 1], words[at + 2], words[at + 3] = four
