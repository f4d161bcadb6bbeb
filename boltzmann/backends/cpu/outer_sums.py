"""Weighted sums of x_i x_j over chains.

This is a row sum with the roles turned round: for unit i, add the rows of weighted means that
belong to the chains in which i is on. Chains come in bundles of 64, so a unit's states in a
bundle are one word.
"""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.blocks import compress_row
from boltzmann.backends.cpu.compiler import inline, kernel
from boltzmann.backends.cpu.philox import LANES
from boltzmann.backends.cpu.row_sums import SPAN, add_rows
from boltzmann.backends.cpu.simd import convert, load, select, splat, store
from boltzmann.backends.cpu.tiling import TILE, Patches, Tiles
from boltzmann.backends.cpu.vector_math import exp32, minus_abs
from boltzmann.backends.cpu.words import NONE, read_word, transpose_words


class Tally(NamedTuple):
    """The chains of all phases, rearranged tile by tile."""

    histories: Any  # (tiles, bundles, 64): bit c of a word is the unit's state in chain c
    means: Any  # (tiles, bundles, 64, 64): weight times a unit's state or probability
    totals: Any  # (tiles, 64): the sum of `means` over chains


@inline
def _sigmoid(x: Any) -> Any:
    small = exp32(minus_abs(x))
    return select(x > 0.0, 1.0, small) / (1.0 + small)


@kernel
def tally_tiles(
    tally: Tally, phases: Any, summed: Any, tiles: Tiles, first: int, last: int
) -> None:
    """Fill the tally for some tiles. `summed` flags the units that enter as probabilities."""
    for t in range(first, last):
        start, size = tiles.starts[t], tiles.starts[t + 1] - tiles.starts[t]
        soft = read_word(summed, 0, start, size)
        totals = splat(0.0, TILE)
        bundle = 0
        for bits, fields, chain_weight in phases:
            weight = splat(np.float32(chain_weight), LANES)
            for base in range(0, len(bits), 64):
                history, means = tally.histories[t, bundle], tally.means[t, bundle]
                n_chains = min(64, len(bits) - base)
                for c in range(n_chains):
                    history[c] = word = read_word(bits, base + c, start, size)
                    for at in range(0, TILE, LANES):
                        mean = select(word >> np.uint64(at), weight, 0.0)
                        if soft >> np.uint64(at):
                            field = load(fields, (base + c, tiles.columns[t] + at), LANES)
                            expected = _sigmoid(convert(field, np.float32)) * weight
                            mean = select(soft >> np.uint64(at), expected, mean)
                        store(means, (c, at), mean)
                subtotals = load(means, (0, 0), TILE)
                for c in range(1, n_chains):
                    subtotals += load(means, (c, 0), TILE)
                totals += convert(subtotals, np.float64)
                for c in range(n_chains, 64):
                    history[c] = NONE
                transpose_words(history)
                bundle += 1
        store(tally.totals, (t, 0), totals)


@kernel
def write_moments(
    out: Any,
    tally: Tally,
    sums: Any,
    tiles: Tiles,
    patches: Patches,
    scale: float,
    centres: Any,
    first: int,
    last: int,
) -> None:
    """Write the moments of some patches' edges to `out`, in the frame (scale, centres)."""
    n_bundles = tally.histories.shape[1]
    for p in range(first, last):
        s, t = tiles.sources[patches.block[p]], tiles.sources[patches.mirror[p]]
        # Σ w (x_i - m_i)(x_j - m_j) = Σ w x_i x_j - m_i Σ w x_j - m_j Σ w x_i, as Σ w = 0.
        for r in range(TILE):
            shift = load(tally.totals, (t, 0), TILE) * -centres[s, r]
            store(sums, (r, 0), shift - load(centres, (t, 0), TILE) * tally.totals[s, r])
        for span in range(0, n_bundles, SPAN):
            for r in range(tiles.starts[s + 1] - tiles.starts[s]):
                row = load(sums, (r, 0), TILE)
                for bundle in range(span, min(span + SPAN, n_bundles)):
                    chains = tally.histories[s, bundle, r]
                    row = add_rows(row, tally.means[t, bundle], chains, None)
                store(sums, (r, 0), row)
        for r in range(TILE):
            if patches.masks[p, r]:
                row = load(sums, (r, 0), TILE) * (scale * scale)
                compress_row(out, patches.offsets[p, r], patches.masks[p, r], row, sums[r])
