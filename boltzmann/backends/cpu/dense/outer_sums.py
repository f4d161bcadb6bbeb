"""Weighted sums of x_i x_j over chains.

This is a row sum with the roles turned round: for unit i, add the rows of weighted means that
belong to the chains in which i is on. Chains come in bundles of 64, so a unit's states in a
bundle are one word.
"""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.dense.blocks import Layout, compress_row, transpose
from boltzmann.backends.cpu.dense.nibble_sums import add_blocks_by_table
from boltzmann.backends.cpu.dense.row_sums import add_blocks
from boltzmann.backends.cpu.dense.tiling import TILE
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import inline, kernel
from boltzmann.backends.cpu.toolkit.simd import convert, count_ones, load, select, splat, store
from boltzmann.backends.cpu.toolkit.team import part_of, shared
from boltzmann.backends.cpu.toolkit.vector_math import sigmoid32
from boltzmann.backends.cpu.toolkit.words import NONE, read_word, transpose_words


class Tally(NamedTuple):
    """The chains of all phases, rearranged tile by tile."""

    histories: Any  # (tiles, bundles, 64): bit c of a word is the unit's state in chain c
    means: Any  # (tiles, bundles, 64, 64): weight times a unit's state or probability
    totals: Any  # (tiles, 64), float64: the sum of `means` over chains
    bundles: Any  # 0, 1, 2, ...
    n_on: Any  # (tiles,): the set bits of `histories`
    table_costs: Any  # (tiles,): how many of those would cost as much as tables


@inline
def _fill_means(
    means: Any,
    n: int,
    totals: Any,
    states: Any,
    fields: Any,
    corner: Any,
    soft: Any,
    chain_weight: float,
) -> None:
    (base, column), weight = corner, splat(np.float32(chain_weight), LANES)
    for at in range(0, TILE, LANES):
        subtotal, is_soft = splat(np.float32(0), LANES), soft >> np.uint64(at)
        for c in range(np.uint64(n)):
            mean = select(states[c] >> np.uint64(at), weight, 0.0)
            if is_soft:
                field = convert(load(fields, (base + np.int64(c), column + at), LANES), np.float32)
                mean = select(is_soft, sigmoid32(field) * weight, mean)
            store(means, (c, at), mean)
            subtotal += mean
        store(totals, (at,), load(totals, (at,), LANES) + convert(subtotal, np.float64))


@shared
def _tally_group(
    share: int, n_shares: int, group: Any, tally: Tally, phases: Any, summed: Any, tiles: Any
) -> None:
    """Fill the tally for some tiles. `summed` flags the units that enter as probabilities."""
    first, last = part_of(*group, share, n_shares)
    for t in range(first, last):
        tile = tiles[t]
        start, size = tile.start, tile.n_units
        soft = read_word(summed, 0, start, size)
        needs_means = soft != NONE or tile.is_target
        totals = tally.totals[t]
        store(totals, (0,), splat(0.0, TILE))
        bundle = n_on = 0
        for bits, fields, weight in phases:
            for base in range(0, len(bits), 64):
                history, n_chains = tally.histories[t, bundle], min(64, len(bits) - base)
                for c in range(64):
                    history[c] = read_word(bits, base + c, start, size) if c < n_chains else NONE
                if needs_means:
                    means, corner = tally.means[t, bundle], (base, tile.column)
                    _fill_means(means, n_chains, totals, history, fields, corner, soft, weight)
                transpose_words(history)
                for r in range(TILE):
                    n_on += count_ones(history[r])
                    if not needs_means:
                        totals[r] += weight * count_ones(history[r])
                bundle += 1
        tally.n_on[t] = n_on


@inline
def _add_products(sums: Any, s: int, t: int, tally: Tally, tiles: Any, table: Any) -> None:
    """Add the products of the states of tile s with the means of tile t."""
    height, width = tiles[s].n_units, tiles[t].n_units
    means, histories, span = tally.means[t], tally.histories[s], (0, len(tally.bundles))
    if tally.n_on[s] > tally.table_costs[s]:
        add_blocks_by_table(sums, height, width, means, span, tally.bundles, histories, table)
    else:
        add_blocks(sums, (0, height), means, span, tally.bundles, histories, None)


@shared
def write_patches(
    share: int, n_shares: int, out: Any, tally: Tally, spares: Any, mirrors: Any, layout: Layout
) -> None:
    """Write the moments of some patches' edges to `out`, in the layout's centring.

    With room for `mirrors`, an edge gets the products both ways: each end's states with the
    other's means.
    """
    tiles, patches, rows, scale, centres = layout
    sums, table = spares[0][share], spares[1][share]
    first, last = part_of(0, len(patches), share, n_shares)
    for p in range(first, last):
        s, t = patches[p].source, patches[p].target
        target_totals = convert(load(tally.totals, (t, 0), TILE), np.float32)
        target_centres = convert(load(centres, (t, 0), TILE), np.float32)
        for r in range(TILE):
            store(
                sums, (r, 0), target_totals * -centres[s, r] - target_centres * tally.totals[s, r]
            )
        _add_products(sums, s, t, tally, tiles, table)
        if mirrors is not None:
            mirror, turned = mirrors[share, 0], mirrors[share, 1]
            for r in range(TILE):
                store(mirror, (r, 0), splat(np.float32(0), TILE))
            _add_products(mirror, t, s, tally, tiles, table)
            transpose(turned, mirror)
            for r in range(TILE):
                store(sums, (r, 0), load(sums, (r, 0), TILE) + load(turned, (r, 0), TILE))
        for r in range(TILE):
            row = rows[p, r]
            if row.mask:
                values = load(sums, (r, 0), TILE) * (scale * scale)
                compress_row(out, row.offset, row.mask, values, sums[r])


@kernel
def write_moments(
    board: Any, out: Any, phases: Any, summed: Any, room: Any, spares: Any, parts: Any, groups: Any
) -> None:
    """Write the phases' weighted moments to `out`."""
    tally, layout = Tally(*room), Layout(*parts)
    for g in range(len(groups) - 1):
        _tally_group(board, ((groups[g], groups[g + 1]), tally, phases, summed, layout.tiles))
    write_patches(board, (out, tally, spares, None, layout))
    write_totals(out, tally.totals, layout.tiles, layout.scale)


@inline
def write_totals(out: Any, totals: Any, tiles: Any, scale: float) -> None:
    """Write the units' own moments."""
    for t in range(len(tiles)):
        tile = tiles[t]
        for r in range(tile.n_units):
            out[tile.start + r] = totals[t, r] * scale
