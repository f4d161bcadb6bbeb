"""Fields and harmonies of given states, over tiles."""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.dense.field_sums import (
    TOGETHER,
    choose_terms,
    room_for,
    sum_terms,
    workspace_in,
)
from boltzmann.backends.cpu.dense.row_sums import add_blocks, add_rows
from boltzmann.backends.cpu.dense.tiling import TILE, Tiles
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import inline, kernel
from boltzmann.backends.cpu.toolkit.scratch import reused
from boltzmann.backends.cpu.toolkit.simd import convert, load, select, splat, store, total
from boltzmann.backends.cpu.toolkit.team import part_of, shared
from boltzmann.backends.cpu.toolkit.words import NONE, split_into_tiles


@reused
def space_for(n_rows: int, n_tiles: int, dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Allocate the rows' words, tile by tile, and one `Workspace`."""
    return np.empty((n_tiles, n_rows), np.uint64), room_for(1, n_rows, n_tiles, dtype)


@kernel
def compute_fields(
    out: Any, first_unit: int, bits: Any, blocks: Any, biases: Any, tiles: Tiles, memory: Any
) -> None:
    """Set ``out[c, i]`` to the field b + J x on unit ``first_unit + i`` in state c."""
    words, room = memory
    split_into_tiles(words, tiles.starts, bits)
    for first in range(0, len(bits), TOGETHER):
        space, n_by_table = workspace_in(room, 0, min(TOGETHER, len(bits) - first)), -1
        for t in range(len(biases)):
            start = max(tiles.starts[t], first_unit)
            count = min(tiles.starts[t + 1], first_unit + out.shape[1]) - start
            if count <= 0:
                continue
            if n_by_table < 0 or not tiles.like_previous[t]:
                n_by_table = choose_terms(space, t, tiles, words, words, first, True)
            sum_terms(space, t, tiles, blocks, biases, None, None, n_by_table)
            for c in range(len(space.sums)):
                fields = space.sums[space.slots[c], start - tiles.starts[t] :]
                row = out[first + c, start - first_unit :]
                for i in range(np.uint64(count)):
                    row[i] = fields[i]


@inline
def _harmony_rows(
    out: Any, bits: Any, blocks: Any, biases: Any, tiles: Tiles, words: Any, sums: Any
) -> None:
    split_into_tiles(words, tiles.starts, bits)
    for c in range(len(bits)):
        out[c] = 0.0
    for t in range(len(biases)):
        any_on = NONE
        for c in range(len(bits)):
            any_on |= words[t, c]
        if not any_on:
            continue
        # Each edge counts at its later tile.
        first = last = tiles.first_block[t]
        while last < tiles.first_block[t + 1] and tiles.sources[last] < t:
            last += 1
        for c in range(len(bits)):
            store(sums, (c, 0), load(biases, (t, 0), TILE))
        add_blocks(sums, 0, blocks, (first, last), tiles.sources, words, None)
        for c in range(len(bits)):
            word = words[t, c]
            if tiles.inner_block[t] >= 0:
                zeros = splat(blocks.dtype.type(0), TILE)
                inner = add_rows(zeros, blocks[tiles.inner_block[t]], word, None)
                store(sums, (c, 0), load(sums, (c, 0), TILE) + inner * 0.5)
            harmony = splat(0.0, LANES)
            for at in range(0, tiles.starts[t + 1] - tiles.starts[t], LANES):
                fields = select(word >> np.uint64(at), load(sums, (c, at), LANES), 0.0)
                harmony += convert(fields, np.float64)
            out[c] += total(harmony)


@shared
def _harmony_share(
    share: int,
    n_shares: int,
    out: Any,
    bits: Any,
    blocks: Any,
    biases: Any,
    tiles: Tiles,
    room: Any,
) -> None:
    start, stop = part_of(0, len(bits), share, n_shares)
    for first in range(start, stop, TOGETHER):
        last = min(first + TOGETHER, stop)
        space = workspace_in(room, share, last - first)
        _harmony_rows(
            out[first:last], bits[first:last], blocks, biases, tiles, space.states, space.sums
        )


@kernel
def compute_harmonies(
    board: Any, out: Any, bits: Any, blocks: Any, biases: Any, tiles: Tiles, room: Any
) -> None:
    """Set ``out[c]`` to the harmony of state c."""
    _harmony_share(board, (out, bits, blocks, biases, tiles, room))
