"""Products of a matrix with bits: add the rows of the units that are on, in registers."""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.dense.tiling import TILE
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import inline, keep_apart, routine
from boltzmann.backends.cpu.toolkit.simd import load, lowest_one, prefetch, store, with_width
from boltzmann.backends.cpu.toolkit.words import ALL, NONE, ONE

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
def _add_pair(sums: Any, first: int, a: Any, b: Any, sources: Any, terms: Any, states: Any) -> None:
    """Add rows of two blocks. A block that is alone comes twice, and counts once."""
    keep_apart()
    sums, a, b = with_width(sums, TILE), with_width(a, TILE), with_width(b, TILE)
    (s, t), start, stop = sources, np.uint64(first), np.uint64(len(sums))
    of_a, of_b, is_pair = terms[s], terms[t], NONE if s == t else ALL
    # Words are read a chain early, so that a mispredicted loop need not wait for them.
    coming = of_a[start], of_b[start] & is_pair
    for c in range(start, stop):
        # Large models keep the next two blocks outside L2. Each chain fetches one row of them.
        if c - start < 2 * TILE:
            for at in range(0, TILE, LANES):
                prefetch(b, (TILE + np.int64(c - start)) * TILE + at)
        following = min(c + ONE, stop - ONE)
        rows, coming = coming, (of_a[following], of_b[following] & is_pair)
        if not rows[0] | rows[1]:
            continue
        fields = load(sums, (c, 0), TILE)
        if states is None:
            fields = add_rows(add_rows(fields, a, rows[0], None), b, rows[1], None)
        else:
            signs = states[s, c], states[t, c]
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
        other = min(k + step, span[1]) - 1
        pair = np.uint64(sources[k]), np.uint64(sources[other])
        _add_pair(sums, first, blocks[k], blocks[other], pair, terms, states)
