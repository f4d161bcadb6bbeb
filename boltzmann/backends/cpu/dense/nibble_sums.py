"""Row sums by look-up, for many chains with many units on.

The 16 possible sums of each four rows are tabulated once and serve all chains. A block then costs
16 additions whatever the state, and no branch that could be mispredicted.
"""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.dense.tiling import TILE
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import inline, keep_apart, routine
from boltzmann.backends.cpu.toolkit.simd import load, prefetch, splat, store, with_width
from boltzmann.backends.cpu.toolkit.words import NONE, ONE

#: A block's look-ups cost as much as this many plain row additions,
LOOK_UP_COST = 17.0
#: and its tables as much as this many, which the chains share.
TABLE_COST = 640.0
# A quarter of a block's columns at a time keeps the table in L1.
TABLE_SIZE = 4 * TILE * LANES
_FEW_NIBBLES = 6


def cost_per_block(n_chains: Any) -> Any:
    """Count the plain row additions that cost as much as one chain's share of a block."""
    return LOOK_UP_COST + TABLE_COST / n_chains


@inline
def _tabulate(table: Any, block: Any, column: int, n_nibbles: int) -> None:
    for nibble in range(n_nibbles):
        first = 16 * nibble * LANES
        store(table, (first,), splat(table.dtype.type(0), LANES))
        for bit in range(4):
            added, step = load(block, (4 * nibble + bit, column), LANES), LANES << bit
            for at in range(first, first + step, LANES):
                store(table, (at + step,), load(table, (at,), LANES) + added)


@inline
def _entry(table: Any, word: Any, nibble: int) -> Any:
    entry = np.int64((word >> np.uint64(4 * nibble)) & np.uint64(15))
    return load(table, ((16 * nibble + entry) * LANES,), LANES)


@inline
def _look_up(
    sums: Any, n: int, block: Any, column: int, words: Any, table: Any, n_nibbles: int
) -> None:
    sums, block = with_width(sums, TILE), with_width(block, TILE)
    _tabulate(table, block, column, n_nibbles)
    # Words read a chain early and two running sums keep the loads from waiting for each other.
    n_chains, coming = np.uint64(n), words[0]
    for c in range(n_chains):
        prefetch(block, (TILE + np.int64(c) % TILE) * TILE + column)  # the next block
        word, coming = coming, words[min(c + ONE, n_chains - ONE)]
        even, odd = _entry(table, word, 0), load(sums, (c, column), LANES) + _entry(table, word, 1)
        for nibble in range(2, n_nibbles, 2):
            even, odd = even + _entry(table, word, nibble), odd + _entry(table, word, nibble + 1)
        store(sums, (c, column), even + odd)


@routine
def _look_up_wide(sums: Any, n: int, block: Any, column: int, words: Any, table: Any) -> None:
    keep_apart()
    _look_up(sums, n, block, column, words, table, np.int64(TILE // 4))


@routine
def add_blocks_by_table(
    sums: Any, n: int, width: int, blocks: Any, span: Any, sources: Any, states: Any, table: Any
) -> None:
    """Add the rows that are on in each source's `states` to ``sums[:n, :width]``."""
    for k in range(span[0], span[1]):
        words, ever_on = states[sources[k]], NONE
        for c in range(n):
            ever_on |= words[c]
        for column in range(0, width if ever_on else 0, LANES):
            # A narrow tile needs fewer tables. Its other entries would only add zeros.
            if ever_on >> np.uint64(4 * _FEW_NIBBLES):
                _look_up_wide(sums, n, blocks[k], column, words, table)
            else:
                _look_up(sums, n, blocks[k], column, words, table, np.int64(_FEW_NIBBLES))
