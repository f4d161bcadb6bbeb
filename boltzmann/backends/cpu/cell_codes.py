"""Number the distinct cells of a table, so that Python need only look at each text once."""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.toolkit.compiler import inline, keep_apart, kernel, routine
from boltzmann.backends.cpu.toolkit.simd import load, lowest_one
from boltzmann.backends.cpu.toolkit.words import NONE, ONE

#: Bytes that are searched at once. So many zeros must follow a text.
SPAN = 64
#: The most different cells in one text. It keeps the hash table half empty.
MOST_DISTINCT = 2**15
NEWLINE = ord("\n")
_PADDING = np.array([2**64 - 256**length for length in range(9)], np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SLOT_SHIFT, _WORD = np.uint64(48), np.uint64(8)


class Register(NamedTuple):
    """A hash table of the cells seen so far. Their codes count from 1."""

    slots: Any  # a code, or 0
    keys: Any  # by code; the first entry counts the codes
    bounds: Any  # (codes, 2): where the cell first occurs

    def entries(self) -> list[list[int]]:
        """List where each cell starts and stops, in the order of the codes."""
        return self.bounds[1 : int(self.keys[0]) + 1].tolist()


def new_register() -> Register:
    """Make an empty register."""
    keys = np.empty(MOST_DISTINCT + 1, np.uint64)
    keys[0] = 0
    return Register(np.zeros(2**16, np.uint16), keys, np.empty((len(keys), 2), np.uint32))


@inline
def _padded(words: Any, start: Any, length: Any) -> Any:
    """Read up to eight bytes, and fill the rest with 255, which UTF-8 never has."""
    return words[start] | _PADDING[min(length, _WORD)]


@inline
def _slot(key: Any) -> Any:
    return np.uint16((key * _MIXER) >> _SLOT_SHIFT)


@inline
def _is_same(words: Any, start: Any, stop: Any, bounds: Any) -> bool:
    other = np.uint64(bounds[0])
    if bounds[1] - other != stop - start:
        return False
    for at in range(start, stop, _WORD):
        if _padded(words, at, stop - at) != _padded(words, other + at - start, stop - at):
            return False
    return True


@routine
def _find_or_enter(register: Register, words: Any, start: Any, stop: Any) -> Any:
    """Return a cell's code, or 0 if it is new and the register is full."""
    keep_apart()
    slots, keys, bounds = register
    # A short cell is its own key, with the top bit set. A long one gets a hash without that bit.
    key = _padded(words, start, stop - start)
    if stop - start >= _WORD:
        for at in range(start + _WORD, stop, _WORD):
            key = (key * _MIXER) ^ (key >> _SLOT_SHIFT) ^ _padded(words, at, stop - at)
        key >>= ONE
    slot = _slot(key)
    while slots[slot]:
        code = np.uint64(slots[slot])
        if keys[code] == key and _is_same(words, start, stop, bounds[code]):
            return code
        slot = np.uint16(slot + ONE)
    if keys[0] == len(keys) - 1:
        return NONE
    code = keys[0] + ONE
    keys[0], slots[slot], keys[code] = code, code, key
    bounds[code, 0], bounds[code, 1] = start, stop
    return code


@routine
def _number_line(
    codes: Any, ends: Any, start: Any, register: Register, words: Any, line: Any
) -> bool:
    keep_apart()
    slots, keys = register.slots, register.keys
    for column in range(np.uint64(len(codes))):
        stop = np.uint64(ends[column])
        key = _padded(words, start, stop - start)
        code = np.uint64(slots[_slot(key)])
        if stop - start >= _WORD or keys[code] != key:
            code = _find_or_enter(register, words, start, stop)
            if not code:
                return False
        codes[column, line], start = code - ONE, stop + ONE
    return True


@kernel
def number_cells(
    codes: Any, register: Register, ends: Any, octets: Any, words: Any, separator: int
) -> bool:
    """Fill ``codes[column, line]``, from 0, for UTF-8 lines that each end in a newline.

    ``words[i]`` is the eight bytes from ``octets[i]`` on, and `ends` has room for a number per
    byte. Returns False if a line has another number of cells, or if the register is full.
    """
    n_cells, (width, n_lines) = np.uint64(0), codes.shape
    for base in range(0, len(octets) - SPAN, SPAN):
        span = load(octets, (base,), SPAN)
        marks = (span == separator) | (span == NEWLINE)
        while marks:
            ends[n_cells] = np.uint64(base) + lowest_one(marks)
            n_cells, marks = n_cells + ONE, marks & (marks - ONE)
    if n_cells != codes.size:
        return False
    start = np.uint64(0)
    for line in range(n_lines):
        of_line = ends[line * width : (line + 1) * width]
        if octets[of_line[-1]] != NEWLINE:
            return False
        if not _number_line(codes, of_line, start, register, words, np.uint64(line)):
            return False
        start = of_line[-1] + ONE
    return True


@kernel
def list_distinct(out: Any, is_listed: Any, codes: Any) -> int:
    """List codes by first appearance until `out` is full, and count them.

    `is_listed` has a flag for each code, which is clear before and after.
    """
    count = 0
    for code in codes:
        if not is_listed[code]:
            if count == len(out):
                break
            is_listed[code], out[count] = True, code
            count += 1
    for code in out[:count]:
        is_listed[code] = False
    return count


@kernel
def translate(out: Any, meanings: Any, codes: Any) -> None:
    """Write ``meanings[codes]``. NumPy would first copy the codes to 64 bits each."""
    for i in range(np.uint64(len(codes))):
        out[i] = meanings[codes[i]]
