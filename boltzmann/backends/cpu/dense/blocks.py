"""Copy couplings between the parameter vector and 64 x 64 blocks."""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.ascent import prefetch_range, update_range
from boltzmann.backends.cpu.dense.tiling import TILE
from boltzmann.backends.cpu.toolkit.compiler import inline, kernel, routine
from boltzmann.backends.cpu.toolkit.simd import (
    convert,
    count_ones,
    interleave,
    load,
    lowest_one,
    splat,
    store,
)
from boltzmann.backends.cpu.toolkit.team import part_of, shared
from boltzmann.backends.cpu.toolkit.words import ALL, ONE

_AHEAD = 8


class Layout(NamedTuple):
    """Where the parameter vector keeps a graph's couplings, and what they refer to."""

    tiles: Any
    patches: Any
    rows: Any
    scale: float
    centres: Any  # (tiles, 64)


@inline
def _is_one_run(mask: Any) -> Any:
    return ((mask + (mask & (~mask + ONE))) & mask) == 0


@inline
def _expand_row(row: Any, mask: Any, parameters: Any, offset: int, factor: Any) -> None:
    if mask == ALL:
        store(row, (0,), load(parameters, (offset,), TILE) * factor)
        return
    store(row, (0,), splat(np.float32(0), TILE))
    if mask and _is_one_run(mask):
        first = lowest_one(mask)
        for k in range(np.uint64(count_ones(mask))):
            row[first + k] = parameters[np.uint64(offset) + k] * factor
        return
    while mask:
        row[lowest_one(mask)] = parameters[offset] * factor
        mask &= mask - ONE
        offset += 1


@inline
def compress_row(parameters: Any, offset: int, mask: Any, values: Any, spare_row: Any) -> None:
    """Write the lanes of `values` that are set in `mask` side by side, from `offset` on."""
    if mask == ALL:
        store(parameters, (offset,), values)
        return
    store(spare_row, (0,), values)
    if _is_one_run(mask):
        first = lowest_one(mask)
        for k in range(np.uint64(count_ones(mask))):
            parameters[np.uint64(offset) + k] = spare_row[first + k]
        return
    while mask:
        parameters[offset] = spare_row[lowest_one(mask)]
        mask &= mask - ONE
        offset += 1


@inline
def transpose(out: Any, block: Any) -> None:
    """Write the transpose of a block."""
    for r in range(0, TILE, 4):
        for c in range(0, TILE, 4):
            low02, high02 = interleave(load(block, (r, c), 4), load(block, (r + 2, c), 4))
            low13, high13 = interleave(load(block, (r + 1, c), 4), load(block, (r + 3, c), 4))
            column0, column1 = interleave(low02, low13)
            column2, column3 = interleave(high02, high13)
            store(out, (c, r), column0)
            store(out, (c + 1, r), column1)
            store(out, (c + 2, r), column2)
            store(out, (c + 3, r), column3)


@routine
def _weigh_rows(shifts: Any, blocks: Any, k: int, centres: Any, source: int) -> None:
    shift = splat(blocks.dtype.type(0), TILE)
    for r in range(TILE):
        shift += load(blocks, (k, r, 0), TILE) * centres[source, r]
    store(shifts, (k, 0), shift)


@shared
def _fill_blocks(
    share: int, n_shares: int, blocks: Any, shifts: Any, layout: Layout, spares: Any,
    parameters: Any, ascent: Any,
) -> None:  # fmt: skip
    """Fill the blocks of some patches, and each block's share of J · centres."""
    _, patches, rows, scale, centres = layout
    first, last = part_of(0, len(patches), share, n_shares)
    for p in range(first, last):
        patch = patches[p]
        k, mirror = patch.block, patch.mirror
        for r in range(TILE):
            row = rows[p, r]
            if ascent is not None:
                # A patch's rows lie far apart, so the processor cannot guess the next ones.
                ahead = rows[min(p + (r + _AHEAD) // TILE, last - 1), (r + _AHEAD) % TILE]
                prefetch_range(ahead.offset, TILE, parameters, ascent)
                update_range(
                    row.offset, row.offset + count_ones(row.mask), parameters, ascent, True
                )
            _expand_row(
                blocks[k, r], row.mask, parameters, row.offset, blocks.dtype.type(scale * scale)
            )
        transpose(spares[share] if k == mirror else blocks[mirror], blocks[k])
        if k == mirror:
            for r in range(TILE):
                both = load(blocks, (k, r, 0), TILE) + load(spares, (share, r, 0), TILE)
                store(blocks, (k, r, 0), both)
        if len(shifts):
            _weigh_rows(shifts, blocks, k, centres, patch.source)
            _weigh_rows(shifts, blocks, mirror, centres, patch.target)


@kernel
def fill(
    board: Any, blocks: Any, biases: Any, shifts: Any, parts: Any, spares: Any, parameters: Any,
    ascent: Any,
) -> None:  # fmt: skip
    """Lay out the parameters, after moving them by `ascent` unless that is None.

    The thread that wrote a patch's gradient also moves and lays out its couplings. The biases on
    bits are scale · b - J · centres. `shifts` has a row per block, or none if no unit is centred.
    """
    layout = Layout(*parts)
    _fill_blocks(board, (blocks, shifts, layout, spares, parameters, ascent))
    for t in range(len(biases)):
        tile = layout.tiles[t]
        if ascent is not None:
            update_range(tile.start, tile.start + tile.n_units, parameters, ascent, False)
        shift = splat(0.0, TILE)
        for k in range(tile.first_block, tile.stop_block if len(shifts) else 0):
            shift += convert(load(shifts, (k, 0), TILE), np.float64)
        for c in range(tile.n_units):
            biases[t, c] = parameters[tile.start + c]
        store(
            biases, (t, 0), convert(load(biases, (t, 0), TILE), np.float64) * layout.scale - shift
        )
