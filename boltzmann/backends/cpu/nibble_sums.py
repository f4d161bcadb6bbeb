"""Row sums by look-up, for many chains with many units on.

The 16 possible sums of each four rows are tabulated once and serve all chains. A block then costs
16 additions whatever the state, and no branch that could be mispredicted.
"""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.compiler import inline
from boltzmann.backends.cpu.simd import load, splat, store
from boltzmann.backends.cpu.tiling import TILE

#: A row's share of a block costs as much as this many plain row additions.
COST_PER_ROW = 0.3
#: With fewer chains than this, making the tables would cost more than they save.
FEWEST_CHAINS = 64
# A quarter of a block at a time keeps the table in L1.
_SIDE = TILE // 2
TABLE_SIZE = 4 * _SIDE * _SIDE


@inline
def _tabulate(table: Any, block: Any, row: int, column: int) -> None:
    for nibble in range(_SIDE // 4):
        first = 16 * nibble * _SIDE
        store(table, (first,), splat(table.dtype.type(0), _SIDE))
        for bit in range(4):
            added, step = load(block, (row + 4 * nibble + bit, column), _SIDE), _SIDE << bit
            for at in range(first, first + step, _SIDE):
                store(table, (at + step,), load(table, (at,), _SIDE) + added)


@inline
def add_block_by_table(
    sums: Any, block: Any, words: Any, chains: Any, table: Any, shape: Any
) -> None:
    """Add the rows of `block` that are set in ``words[c]`` to ``sums[c]``, for some chains."""
    for row in range(0, shape[0], _SIDE):
        for column in range(0, shape[1], _SIDE):
            _tabulate(table, block, row, column)
            for c in chains:
                word, fields = words[c] >> np.uint64(row), load(sums, (c, column), _SIDE)
                for nibble in range(_SIDE // 4):
                    entry = np.int64((word >> np.uint64(4 * nibble)) & np.uint64(15))
                    fields += load(table, ((16 * nibble + entry) * _SIDE,), _SIDE)
                store(sums, (c, column), fields)
