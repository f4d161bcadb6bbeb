"""Products of a matrix with bits: add the rows of the units that are on, in registers."""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.compiler import inline, keep_apart, routine
from boltzmann.backends.cpu.simd import load, lowest_one, prefetch, store, with_width
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.tiling import TILE
from boltzmann.backends.cpu.words import ALL, NONE, ONE

#: Indexed by a unit's new state: whether its row is taken away or added.
SIGNS = np.array([-1.0, 1.0], np.float32)


@inline
def add_rows(sums: Any, block: Any, rows: Any, states: Any) -> Any:
    """Add the rows of `block` that are set in the word `rows`.

    If the word `states` is given, rows that are clear in it are subtracted instead.
    """
    while rows:
        r = lowest_one(rows)
        if states is None:
            sums += load(block, (r, 0), TILE)
        else:
            sums += load(block, (r, 0), TILE) * SIGNS[(states >> r) & ONE]
        rows &= rows - ONE
    return sums


@routine
def _add_pair(sums: Any, a: Any, b: Any, terms: Any, states: Any, is_pair: Any) -> None:
    keep_apart()
    sums, a, b = with_width(sums, TILE), with_width(a, TILE), with_width(b, TILE)
    # Words are read a chain early, so that a mispredicted loop need not wait for them.
    n_chains, coming = np.uint64(len(sums)), (terms[0][0], terms[1][0] & is_pair)
    for c in range(n_chains):
        # Large models keep the next two blocks outside L2. Each chain fetches one row of them.
        if c < 2 * TILE:
            for at in range(0, TILE, LANES):
                prefetch(b, (TILE + np.int64(c)) * TILE + at)
        following = min(c + ONE, n_chains - ONE)
        rows, coming = coming, (terms[0][following], terms[1][following] & is_pair)
        fields = load(sums, (c, 0), TILE)
        if states is None:
            fields = add_rows(add_rows(fields, a, rows[0], None), b, rows[1], None)
        else:
            signs = states[0][c], states[1][c]
            fields = add_rows(add_rows(fields, a, rows[0], signs[0]), b, rows[1], signs[1])
        store(sums, (c, 0), fields)


@inline
def add_blocks(
    sums: Any, first: int, blocks: Any, span: Any, sources: Any, terms: Any, states: Any
) -> None:
    """Apply `add_rows` to the chains from `first` on, for a `span` of blocks and their sources.

    Two blocks at a time, or one of float64, serve all chains, so that they stay in L1.
    """
    step = 8 // blocks.itemsize
    for k in range(span[0], span[1] if first < len(sums) else 0, step):
        second = min(k + step, span[1]) - 1
        is_pair = ALL if second > k else NONE
        a, b, s, t = blocks[k], blocks[second], sources[k], sources[second]
        rows = terms[s][first:], terms[t][first:]
        if states is None:
            _add_pair(sums[first:], a, b, rows, None, is_pair)
        else:
            _add_pair(sums[first:], a, b, rows, (states[s][first:], states[t][first:]), is_pair)
