"""Copy couplings between the parameter vector and 64 x 64 blocks."""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.ascent import prefetch_range, update_range
from boltzmann.backends.cpu.dense.tiling import TILE, Patches, Tiles
from boltzmann.backends.cpu.toolkit.compiler import inline, kernel
from boltzmann.backends.cpu.toolkit.simd import (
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
    """A graph's parameters as the kernels read them."""

    blocks: Any  # (blocks, 64, 64)
    biases: Any  # (tiles, 64)
    shifts: Any  # (blocks, 64), or no rows if all centres are zero
    tiles: Tiles
    patches: Patches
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


@inline
def _weigh_rows(shifts: Any, blocks: Any, k: int, centres: Any) -> None:
    shift = load(blocks, (k, 0, 0), TILE) * centres[0]
    for r in range(1, TILE):
        shift += load(blocks, (k, r, 0), TILE) * centres[r]
    store(shifts, (k, 0), shift)


@shared
def _fill_blocks(
    share: int,
    n_shares: int,
    layout: Layout,
    spares: Any,
    parameters: Any,
    ascent: Any,
) -> None:
    """Fill the blocks of some patches, and each block's share of J · centres."""
    blocks, _, shifts, tiles, patches, scale, centres = layout
    first, last = part_of(0, len(patches.block), share, n_shares)
    for p in range(first, last):
        k, mirror = patches.block[p], patches.mirror[p]
        for r in range(TILE):
            mask, offset = patches.masks[p, r], patches.offsets[p, r]
            if ascent is not None:
                # A patch's rows lie far apart, so the processor cannot guess the next ones.
                ahead = patches.offsets[
                    min(p + (r + _AHEAD) // TILE, last - 1), (r + _AHEAD) % TILE
                ]
                prefetch_range(ahead, TILE, parameters, ascent)
                update_range(offset, offset + count_ones(mask), parameters, ascent, True)
            _expand_row(blocks[k, r], mask, parameters, offset, blocks.dtype.type(scale * scale))
        transpose(spares[share] if k == mirror else blocks[mirror], blocks[k])
        if k == mirror:
            for r in range(TILE):
                both = load(blocks, (k, r, 0), TILE) + load(spares, (share, r, 0), TILE)
                store(blocks, (k, r, 0), both)
        if len(shifts):
            _weigh_rows(shifts, blocks, k, centres[tiles.sources[k]])
            _weigh_rows(shifts, blocks, mirror, centres[tiles.sources[mirror]])


@inline
def layout_of(parts: Any) -> Layout:
    """Undo `unnamed`."""
    blocks, biases, shifts, tiles, patches, scale, centres = parts
    return Layout(blocks, biases, shifts, Tiles(*tiles), Patches(*patches), scale, centres)


@kernel
def fill(board: Any, parts: Any, spares: Any, parameters: Any, ascent: Any) -> None:
    """Lay out the parameters, after moving them by `ascent` unless that is None.

    The thread that wrote a patch's gradient also moves and lays out its couplings. The biases on
    bits are scale · b - J · centres.
    """
    _, biases, shifts, tiles, _, scale, _ = layout = layout_of(parts)
    if ascent is not None:
        update_range(0, tiles.starts[-1], parameters, ascent, False)
    _fill_blocks(board, (layout, spares, parameters, ascent))
    for t in range(len(biases)):
        for c in range(tiles.starts[t + 1] - tiles.starts[t]):
            bias = np.float64(parameters[tiles.starts[t] + c]) * scale
            if len(shifts):
                for k in range(tiles.first_block[t], tiles.first_block[t + 1]):
                    bias -= shifts[k, c]
            biases[t, c] = bias
