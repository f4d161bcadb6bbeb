"""Count how often units, and pairs of them, are on in packed rows."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.cpu.toolkit.compiler import inline, kernel
from boltzmann.backends.cpu.toolkit.simd import count_ones
from boltzmann.backends.cpu.toolkit.threads import for_ranges
from boltzmann.backends.cpu.toolkit.words import NONE, transpose_words
from boltzmann.structure.bits import Bits, n_words

_ROWS_AT_ONCE = 2**12


def histories_of(bits: Bits) -> Bits:
    """Transpose packed rows: bit r of the result's row i is unit i of row r."""
    histories = np.empty((64 * bits.shape[1], n_words(len(bits))), np.uint64)
    _transpose(histories, bits, np.empty(64, np.uint64))
    return histories


def count_set(bits: Bits, n_units: int) -> NDArray[np.int64]:
    """Count, for each unit, the rows in which it is set."""
    histories = histories_of(np.require(bits, requirements=["C", "W"]))
    return np.bitwise_count(histories[:n_units]).sum(axis=1, dtype=np.int64)


def count_pairs(bits: Bits, counts: NDArray[np.int64], pairs: Any = None) -> None:
    """Add to the upper triangle of square `counts`, or to one count for each of some `pairs`."""
    n = len(counts)
    for first in range(0, len(bits), _ROWS_AT_ONCE):
        histories = histories_of(bits[first : first + _ROWS_AT_ONCE])
        if pairs is None:
            count_rows = partial(_count_triangle, counts, histories)
            for_ranges(count_rows, n, 4 * n * histories.shape[1], 32)
        else:
            _count_edges(counts, histories, *pairs)


@kernel
def _transpose(histories: Any, bits: Any, square: Any) -> None:
    for bundle in range(histories.shape[1]):
        for w in range(bits.shape[1]):
            for r in range(64):
                square[r] = bits[64 * bundle + r, w] if 64 * bundle + r < len(bits) else NONE
            transpose_words(square)
            for i in range(64):
                histories[64 * w + i, bundle] = square[i]


@inline
def both_on(histories: Any, i: int, j: int) -> int:
    """Count the rows in which two units are on."""
    count, first, second = 0, histories[i], histories[j]
    for bundle in range(len(first)):
        count += count_ones(first[bundle] & second[bundle])
    return count


@kernel
def _count_triangle(counts: Any, histories: Any, start: int, stop: int) -> None:
    for i in range(start, stop):
        for j in range(i, len(counts)):
            counts[i, j] += both_on(histories, i, j)


@kernel
def _count_edges(counts: Any, histories: Any, lower: Any, higher: Any) -> None:
    for edge in range(len(counts)):
        counts[edge] += both_on(histories, lower[edge], higher[edge])
