"""The pseudo-likelihood of categorical variables, and its gradient.

With the errors e = x - softmax(fields), an edge's slope is Σ weight · (e_i x_j + e_j x_i). Those
are the sums of `outer_sums`, with errors for means.
"""

import math
from typing import Any

import numpy as np

from boltzmann.backends.cpu.dense.blocks import Layout
from boltzmann.backends.cpu.dense.field_sums import (
    TOGETHER,
    Weights,
    choose_terms,
    slot_of,
    sum_terms,
    workspace_in,
)
from boltzmann.backends.cpu.dense.levels import next_variable
from boltzmann.backends.cpu.dense.outer_sums import Tally, write_patches, write_totals
from boltzmann.backends.cpu.dense.tiling import TILE
from boltzmann.backends.cpu.toolkit.compiler import inline, keep_apart, kernel, routine
from boltzmann.backends.cpu.toolkit.simd import (
    convert,
    count_ones,
    largest,
    load,
    select,
    splat,
    store,
    total,
)
from boltzmann.backends.cpu.toolkit.team import part_of, shared
from boltzmann.backends.cpu.toolkit.vector_math import exp32, exp64
from boltzmann.backends.cpu.toolkit.words import NONE, split_into_tiles, transpose_words


@routine
def _write_errors(errors: Any, sums: Any, state: Any, weight: float, firsts: Any, size: int) -> Any:
    """Write one row's weighted errors on a tile, and return its log probability there."""
    keep_apart()
    fields, left = load(sums, (0,), TILE), firsts
    peaks = fields
    while left:
        units, left = next_variable(left, size)
        peaks = select(units, largest(select(units, fields, -np.inf)), peaks)
    if sums.itemsize == 4:
        odds = convert(exp32(convert(fields - peaks, np.float32)), sums.dtype)
    else:
        odds = convert(exp64(convert(fields - peaks, np.float64)), sums.dtype)
    scales, left, normaliser = splat(sums.dtype.type(0), TILE), firsts, 1.0
    while left:
        units, left = next_variable(left, size)
        own = total(select(units, odds, 0.0))
        scales, normaliser = select(units, weight / own, scales), normaliser * own
    shares = odds * scales
    store(errors, (0,), select(state, weight - shares, 0.0 - shares))
    return total(select(state, fields - peaks, 0.0)) - math.log(normaliser)


@inline
def _write_histories(tally: Tally, t: int, words: Any) -> None:
    tally.n_on[t] = 0
    for bundle in range(len(tally.bundles)):
        history = tally.histories[t, bundle]
        for c in range(64):
            history[c] = words[64 * bundle + c] if 64 * bundle + c < len(words) else NONE
            tally.n_on[t] += count_ones(history[c])
        transpose_words(history)


@shared
def _tally_errors(
    share: int, n_shares: int, values: Any, weights: Any, words: Any, variables: Any,
    couplings: Weights, tiles: Any, tally: Tally, room: Any,
) -> None:  # fmt: skip
    first_tile, last_tile = part_of(0, len(values), share, n_shares)
    fields, terms, states, routes, _ = space = workspace_in(room, share)
    for t in range(first_tile, last_tile):
        tile, totals, value = tiles[t], splat(0.0, TILE), 0.0
        for first in range(0, len(weights), TOGETHER):
            rows = first, min(first + TOGETHER, len(weights))
            n_by_table = choose_terms(
                terms, states, routes, tile, couplings.sources, words, words, rows, True
            )
            sum_terms(space, tile, couplings, None, None, rows, n_by_table)
            for c in range(*rows):
                errors, sums = tally.means[t, c >> 6, c & 63], fields[slot_of(routes, c - first)]
                value += weights[c] * _write_errors(
                    errors, sums, words[t, c], weights[c], variables[t], tile.n_units
                )
                totals += convert(load(errors, (0,), TILE), np.float64)
        values[t] = value
        store(tally.totals, (t, 0), totals)
        _write_histories(tally, t, words[t])


@kernel
def write_gradient(
    board: Any, out: Any, values: Any, bits: Any, weights: Any, words: Any, variables: Any,
    arrays: Any, parts: Any, tallied: Any, room: Any, spares: Any, mirrors: Any,
) -> None:  # fmt: skip
    """Write the gradient to `out`, and each tile's part of the pseudo-likelihood to `values`."""
    tally, layout = Tally(*tallied), Layout(*parts)
    split_into_tiles(words, layout.tiles, bits)
    _tally_errors(
        board, (values, weights, words, variables, Weights(*arrays), layout.tiles, tally, room)
    )
    write_patches(board, (out, tally, spares, mirrors, layout))
    write_totals(out, tally.totals, layout.tiles, layout.scale)
