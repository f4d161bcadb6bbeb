"""Find the rows of small numbers that agree with each other in most columns."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.cpu.toolkit.compiler import kernel
from boltzmann.backends.cpu.toolkit.simd import count_ones, load
from boltzmann.backends.cpu.toolkit.threads import for_ranges

_LANES = 64
# So many rows stay in cache while all others pass.
_ROWS_AT_ONCE = 64


def find_neighbours(codes: NDArray[np.uint8], most_different: int) -> NDArray[np.int64]:
    """Return how many rows differ from each in at most so many columns, and the first of them."""
    padded = np.ascontiguousarray(np.pad(codes, ((0, 0), (0, -codes.shape[1] % _LANES))))
    found = np.zeros((2, len(codes)), np.int64)
    search = partial(_search, found, padded, most_different)
    for_ranges(search, len(codes), padded.size / 4, _ROWS_AT_ONCE)
    return found


@kernel
def _search(found: Any, codes: Any, most_different: int, start: int, stop: int) -> None:
    for other in range(len(codes) - 1, -1, -1):
        for row in range(start, stop):
            n_different = codes.shape[1]
            for at in range(0, codes.shape[1], _LANES):
                n_different -= count_ones(
                    load(codes, (row, at), _LANES) == load(codes, (other, at), _LANES)
                )
            if n_different <= most_different:
                found[0, row], found[1, row] = found[0, row] + 1, other
