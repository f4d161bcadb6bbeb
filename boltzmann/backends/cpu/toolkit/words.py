"""Bit operations on packed rows."""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.toolkit.compiler import inline

ONE = np.uint64(1)
NONE = np.uint64(0)
ALL = np.uint64(2**64 - 1)


@inline
def low_ones(count: int) -> Any:
    """Make a word whose lowest `count` bits are set, for `count` from 1 to 64."""
    return ALL >> np.uint64(64 - count)


@inline
def read_word(bits: Any, row: int, start: int, count: int) -> Any:
    """Read `count` bits of a packed row from unit `start` on."""
    index, shift = start >> 6, start & 63
    word = bits[row, index] >> np.uint64(shift)
    if shift + count > 64:
        word |= bits[row, index + 1] << np.uint64(64 - shift)
    return word & low_ones(count)


@inline
def merge_word(bits: Any, start: int, word: Any) -> None:
    """Set the units of one packed row that are set in `word`, whose bit 0 is unit `start`."""
    index, shift = start >> 6, start & 63
    bits[index] |= word << np.uint64(shift)
    if shift and word >> np.uint64(64 - shift):
        bits[index + 1] |= word >> np.uint64(64 - shift)


@inline
def split_into_tiles(words: Any, starts: Any, bits: Any) -> None:
    """Set ``words[t, c]`` to the units of packed row c from ``starts[t]`` to the next start."""
    for t in range(len(words)):
        for c in range(len(bits)):
            words[t, c] = read_word(bits, c, starts[t], starts[t + 1] - starts[t])


@inline
def join_tiles(row: Any, starts: Any, words: Any, c: int) -> None:
    """Pack chain c's tiles into a row."""
    for w in range(len(row)):
        row[w] = NONE
    for t in range(len(words)):
        merge_word(row, starts[t], words[t, c])


@inline
def transpose_words(square: Any) -> None:
    """Transpose 64 words as a matrix of bits, in place, by swapping ever smaller corners."""
    width, mask = 32, ALL >> np.uint64(32)
    for _ in range(6):
        for base in range(0, 64, 2 * width):
            for row in range(base, base + width):
                differing = ((square[row] >> np.uint64(width)) ^ square[row + width]) & mask
                square[row] ^= differing << np.uint64(width)
                square[row + width] ^= differing
        width >>= 1
        mask ^= mask << np.uint64(width)
