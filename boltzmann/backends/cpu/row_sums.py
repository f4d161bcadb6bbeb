"""Products of a matrix with bits: add the rows of the units that are on, in registers."""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.compiler import inline, kernel
from boltzmann.backends.cpu.simd import (
    convert,
    load,
    lowest_one,
    prefetch,
    select,
    splat,
    store,
    total,
)
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.tiling import TILE, Tiles
from boltzmann.backends.cpu.words import NONE, ONE, merge_word, read_word

#: Blocks applied to all chains before the next ones are touched, so that they stay in L1.
SPAN = 2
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


@inline
def add_blocks(
    sums: Any, blocks: Any, first: int, last: int, sources: Any, terms: Any, states: Any
) -> None:
    """Apply `add_rows` to each chain's sums, with the words of each block's source tile."""
    for span in range(first, last, SPAN):
        stop = min(span + SPAN, last)
        for c in range(np.uint64(len(sums))):
            # Each chain fetches one row of the next span, which large models keep outside L2.
            ahead = np.uint64(min(stop + np.int64(c) // TILE % SPAN, len(blocks) - 1))
            for at in range(0, TILE, LANES):
                prefetch(blocks, (ahead, c % np.uint64(TILE), at))
            fields = load(sums, (c, 0), TILE)
            for k in range(np.uint64(span), np.uint64(stop)):
                s = np.uint64(sources[k])
                if states is None:
                    fields = add_rows(fields, blocks[k], terms[s, c], None)
                else:
                    fields = add_rows(fields, blocks[k], terms[s, c], states[s, c])
            store(sums, (c, 0), fields)


@inline
def split_into_tiles(words: Any, tiles: Tiles, bits: Any) -> None:
    """Set ``words[t, c]`` to tile t of the packed row c."""
    for t in range(len(words)):
        start, size = tiles.starts[t], tiles.starts[t + 1] - tiles.starts[t]
        for c in range(len(bits)):
            words[t, c] = read_word(bits, c, start, size)


@inline
def join_tiles(row: Any, tiles: Tiles, words: Any, c: int) -> None:
    """Pack chain c's tiles into a row."""
    for w in range(len(row)):
        row[w] = NONE
    for t in range(len(words)):
        merge_word(row, tiles.starts[t], words[t, c])


@inline
def _start_from_biases(sums: Any, biases: Any, t: int) -> None:
    for c in range(len(sums)):
        store(sums, (c, 0), load(biases, (t, 0), TILE))


@kernel
def compute_fields(
    out: Any, first_unit: int, bits: Any, blocks: Any, biases: Any, tiles: Tiles, scratch: Any
) -> None:
    """Set ``out[c, i]`` to the field b + J x on unit ``first_unit + i`` in state c."""
    sums, words = scratch
    split_into_tiles(words, tiles, bits)
    for t in range(len(biases)):
        start = max(tiles.starts[t], first_unit)
        count = min(tiles.starts[t + 1], first_unit + out.shape[1]) - start
        if count <= 0:
            continue
        _start_from_biases(sums, biases, t)
        first, last = tiles.first_block[t], tiles.first_block[t + 1]
        add_blocks(sums, blocks, first, last, tiles.sources, words, None)
        to, source = np.uint64(start - first_unit), np.uint64(start - tiles.starts[t])
        for c in range(len(bits)):
            for i in range(np.uint64(count)):
                out[c, to + i] = sums[c, source + i]


@kernel
def compute_scores(
    out: Any, bits: Any, blocks: Any, biases: Any, tiles: Tiles, scratch: Any
) -> None:
    """Set ``out[c]`` to the score of state c, counting each edge at its later tile."""
    sums, words = scratch
    split_into_tiles(words, tiles, bits)
    for c in range(len(bits)):
        out[c] = 0.0
    for t in range(len(biases)):
        any_on = NONE
        for c in range(len(bits)):
            any_on |= words[t, c]
        if not any_on:
            continue
        first = last = tiles.first_block[t]
        while last < tiles.first_block[t + 1] and tiles.sources[last] < t:
            last += 1
        _start_from_biases(sums, biases, t)
        add_blocks(sums, blocks, first, last, tiles.sources, words, None)
        for c in range(len(bits)):
            word = words[t, c]
            if tiles.inner_block[t] >= 0:
                zeros = splat(blocks.dtype.type(0), TILE)
                inner = add_rows(zeros, blocks[tiles.inner_block[t]], word, None)
                store(sums, (c, 0), load(sums, (c, 0), TILE) + inner * 0.5)
            score = splat(0.0, LANES)
            for at in range(0, tiles.starts[t + 1] - tiles.starts[t], LANES):
                fields = select(word >> np.uint64(at), load(sums, (c, at), LANES), 0.0)
                score += convert(fields, np.float64)
            out[c] += total(score)
