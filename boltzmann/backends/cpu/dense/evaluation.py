"""Fields and harmonies of given states, over tiles."""

from typing import Any

import numpy as np

from boltzmann.backends.cpu.dense.field_sums import (
    TOGETHER,
    Weights,
    choose_terms,
    room_for,
    slot_of,
    sum_terms,
    workspace_in,
)
from boltzmann.backends.cpu.dense.row_sums import add_blocks, add_rows
from boltzmann.backends.cpu.dense.tiling import TILE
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
    out: Any, first_unit: int, bits: Any, arrays: Any, tiles: Any, memory: Any
) -> None:
    """Set ``out[c, i]`` to the field b + J x on unit ``first_unit + i`` in state c."""
    (words, room), weights = memory, Weights(*arrays)
    sums, terms, states, routes, _ = space = workspace_in(room, 0)
    split_into_tiles(words, tiles, bits)
    for first in range(0, len(bits), TOGETHER):
        rows, n_by_table = (first, min(first + TOGETHER, len(bits))), -1
        for t in range(len(tiles)):
            tile = tiles[t]
            start = max(tile.start, first_unit)
            count = min(tile.start + tile.n_units, first_unit + out.shape[1]) - start
            if count <= 0:
                continue
            if n_by_table < 0 or not tile.like_previous:
                n_by_table = choose_terms(
                    terms, states, routes, tile, weights.sources, words, words, rows, True
                )
            sum_terms(space, tile, weights, None, None, rows, n_by_table)
            skipped, place = np.uint64(start - tile.start), np.uint64(start - first_unit)
            for c in range(*rows):
                slot = slot_of(routes, c - first)
                for i in range(np.uint64(count)):
                    out[c, place + i] = sums[slot, skipped + i]


@inline
def _add_harmonies(out: Any, n: int, tile: Any, weights: Weights, words: Any, sums: Any) -> None:
    """Add a tile's biases and its edges to itself and to earlier tiles, for n rows."""
    (blocks, sources, biases), t, any_on = weights, tile.number, NONE
    for c in range(n):
        any_on |= words[t, c]
    if not any_on:
        return
    last = tile.first_block
    while last < tile.stop_block and sources[last] < t:
        last += 1
    for c in range(n):
        store(sums, (c, 0), load(biases, (t, 0), TILE))
    add_blocks(sums, (0, n), blocks, (tile.first_block, last), sources, words, None)
    for c in range(n):
        word = words[t, c]
        if tile.inner_block >= 0:
            inner = add_rows(
                splat(blocks.dtype.type(0), TILE), blocks[tile.inner_block], word, None
            )
            store(sums, (c, 0), load(sums, (c, 0), TILE) + inner * 0.5)
        harmony = splat(0.0, LANES)
        for at in range(0, tile.n_units, LANES):
            fields = select(word >> np.uint64(at), load(sums, (c, at), LANES), 0.0)
            harmony += convert(fields, np.float64)
        out[c] += total(harmony)


@shared
def _harmony_share(
    share: int, n_shares: int, out: Any, bits: Any, weights: Weights, tiles: Any, room: Any
) -> None:
    (start, stop), space = part_of(0, len(bits), share, n_shares), workspace_in(room, share)
    for first in range(start, stop, TOGETHER):
        last = min(first + TOGETHER, stop)
        split_into_tiles(space.states, tiles, bits[first:last])
        for t in range(len(tiles)):
            _add_harmonies(out[first:], last - first, tiles[t], weights, space.states, space.sums)


@kernel
def compute_harmonies(board: Any, out: Any, bits: Any, arrays: Any, tiles: Any, room: Any) -> None:
    """Add the harmony of state c to ``out[c]``."""
    _harmony_share(board, (out, bits, Weights(*arrays), tiles, room))
