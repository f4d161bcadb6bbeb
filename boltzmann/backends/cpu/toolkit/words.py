"""Bit operations on packed rows."""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.toolkit.compiler import inline, routine

ONE = np.uint64(1)
NONE = np.uint64(0)
ALL = np.uint64(2**64 - 1)


@inline
def ones_if(flag: Any) -> Any:
    """Make a word of all ones or all zeros. Numba takes far longer over a branch."""
    return NONE - np.uint64(flag)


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
def split_into_tiles(words: Any, tiles: Any, bits: Any) -> None:
    """Set ``words[t, c]`` to the units of packed row c that lie in tile t."""
    for t in range(len(tiles)):
        tile = tiles[t]
        for c in range(len(bits)):
            words[t, c] = read_word(bits, c, tile.start, tile.n_units)


@routine
def join_tiles(row: Any, tiles: Any, words: Any, c: int) -> None:
    """Pack chain c's tiles into a row."""
    word = NONE
    for t in range(len(tiles)):
        tile, units = tiles[t], words[t, c]
        index, shift = tile.start >> 6, tile.start & 63
        row[index] = word = word | units << np.uint64(shift)
        if shift + tile.n_units >= 64:
            word = units >> ONE >> np.uint64(63 - shift)
            if shift + tile.n_units > 64:
                row[index + 1] = word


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
