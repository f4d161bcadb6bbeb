"""Products of a matrix with bits: add the rows of the units that are on, in registers."""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.dense.tiling import TILE
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import inline, keep_apart, routine
from boltzmann.backends.cpu.toolkit.simd import (
    count_ones,
    load,
    lowest_one,
    prefetch,
    store,
    with_width,
)
from boltzmann.backends.cpu.toolkit.words import ONE, ones_if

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
def _add_pair(
    sums: Any, chains: Any, a: Any, b: Any, sources: Any, terms: Any, states: Any
) -> None:
    """Add rows of two blocks. A block that is alone comes twice, and counts once."""
    keep_apart()
    sums, a, b = with_width(sums, TILE), with_width(a, TILE), with_width(b, TILE)
    (s, t), start, stop = sources, np.uint64(chains[0]), np.uint64(chains[1])
    is_pair, fetched = ones_if(s != t), TILE
    # Words are read a chain early, so that a mispredicted loop need not wait for them.
    coming = terms[s, start], terms[t, start] & is_pair
    for c in range(start, stop):
        following = min(c + ONE, stop - ONE)
        (of_a, of_b), coming = coming, (terms[s, following], terms[t, following] & is_pair)
        # Large models keep the next two blocks outside L2. A busy chain has time to fetch more.
        if fetched < 3 * TILE:
            for _ in range(8 if count_ones(of_a) > TILE // 4 else 1):
                for at in range(0, TILE, LANES):
                    prefetch(b, fetched * TILE + at)
                fetched += 1
        if not of_a | of_b:
            continue
        fields = load(sums, (c, 0), TILE)
        if states is not None and (of_a ^ states[s, c]) | (of_b & ~states[t, c]):
            fields = add_rows(add_rows(fields, a, of_a, states[s, c]), b, of_b, states[t, c])
        else:  # each row waits for the last, and an addition is quicker than a multiply-add
            fields = add_rows(add_rows(fields, a, of_a, None), b, of_b, None)
        store(sums, (c, 0), fields)


@inline
def add_blocks(
    sums: Any, chains: Any, blocks: Any, span: Any, sources: Any, terms: Any, states: Any
) -> None:
    """Apply `add_rows` to a range of `chains`, for a `span` of blocks and their sources.

    Two blocks at a time, or one of float64, serve all chains, and so stay in L1.
    """
    step = 8 // blocks.itemsize
    for k in range(span[0], span[1] if chains[0] < chains[1] else 0, step):
        other = min(k + step, span[1]) - 1
        pair = np.uint64(sources[k]), np.uint64(sources[other])
        _add_pair(sums, chains, blocks[k], blocks[other], pair, terms, states)
