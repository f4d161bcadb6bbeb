"""Rows of units packed as bits: the one format in which states reach a back end.

Unit ``i`` of a row is bit ``i % 64`` of its word ``i // 64``. Spare bits are zero.
"""

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]
WORD = 64


def n_words(n_units: int) -> int:
    """Count the words that hold `n_units` bits."""
    return -(-n_units // WORD)


def pack(flags: NDArray[np.bool_]) -> Bits:
    """Pack a (rows, units) array of flags."""
    (n_rows, n_units), padded = flags.shape, flags
    # NumPy is slow to begin each row, so the rows are padded and packed as one.
    if n_units % WORD:
        padded = np.zeros((n_rows, WORD * n_words(n_units)), np.bool_)
        padded[:, :n_units] = flags
    words = np.packbits(padded, None, "little").view(np.uint64)
    return words.reshape(n_rows, padded.shape[1] // WORD)


def unpack(bits: Bits, n_units: int) -> NDArray[np.bool_]:
    """Unpack the first `n_units` flags along the last axis."""
    octets = np.ascontiguousarray(bits).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=n_units, bitorder="little").view(np.bool_)


def widen(bits: Bits, n_units: int, first: int = 0) -> Bits:
    """Copy rows into rows of `n_units`, from unit `first` on, with the other units off."""
    wide, (word, shift) = np.zeros((len(bits), n_words(n_units)), np.uint64), divmod(first, WORD)
    wide[:, word : word + bits.shape[1]] = bits << shift if shift else bits
    if shift:
        wide[:, word + 1 :] |= bits[:, : wide.shape[1] - word - 1] >> (WORD - shift)
    return wide


def mask_of(units: range, n_units: int) -> Bits:
    """Make one row in which `units` are set."""
    number = ((1 << len(units)) - 1) << units.start
    width = n_words(n_units)
    return np.ndarray((1, width), np.uint64, bytearray(number.to_bytes(8 * width, "little")))


def all_units(n_units: int) -> Bits:
    """Make one row in which every unit is set."""
    return mask_of(range(n_units), n_units)


def distinct_rows(bits: Bits) -> tuple[Bits, NDArray[np.intp]]:
    """Return the distinct packed rows, and which of them each row is."""
    keys = np.ascontiguousarray(bits).view(np.dtype((np.void, 8 * bits.shape[1]))).ravel()
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return bits[first], which
