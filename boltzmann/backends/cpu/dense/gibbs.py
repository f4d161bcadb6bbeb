"""Gibbs sweeps over tiles.

Each chain keeps its fields and the flips of each tile's latest update. When a tile's turn comes,
it catches up on the flips of its neighbours, which costs per flip and not per edge. Unit i then
turns on if β · field exceeds its logistic noise, which has probability σ(β · field).
"""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.annealing import harmony_change, summed_out_weight
from boltzmann.backends.cpu.dense.field_sums import (
    TOGETHER,
    Weights,
    choose_terms,
    room_for,
    slot_of,
    sum_terms,
    workspace_in,
)
from boltzmann.backends.cpu.dense.levels import FREE, HIGHEST_BETA, SLOT, STATE, draw_levels
from boltzmann.backends.cpu.dense.row_sums import SIGNS
from boltzmann.backends.cpu.dense.tiling import TILE
from boltzmann.backends.cpu.request import Request, beta_at, draw_number
from boltzmann.backends.cpu.thresholds import LANES, fill_logistic
from boltzmann.backends.cpu.toolkit.compiler import inline, keep_apart, kernel, routine
from boltzmann.backends.cpu.toolkit.scratch import aligned_empty, reused
from boltzmann.backends.cpu.toolkit.simd import (
    convert,
    load,
    lowest_one,
    prefetch,
    store,
    with_width,
)
from boltzmann.backends.cpu.toolkit.team import part_of, shared
from boltzmann.backends.cpu.toolkit.words import NONE, ONE, join_tiles, read_word, split_into_tiles

#: Fields are summed afresh at multiples of this sweep number, before rounding errors can add up.
REFRESH = 64
# Chains whose in-order updates are interleaved, to hide the latency from one flip to the next.
_INTERLEAVED = 16
_STATE, _PENDING, _FLIPPING = STATE, FREE, 3


class Interleaved(NamedTuple):
    """One thread's arrays for the few chains whose tile it is drawing."""

    thresholds: Any  # (chain, 64)
    fields: Any  # (chain, 64): the fields as a tile's own flips change them
    words: Any  # (4, chain)
    noise: Any  # (chain, 64), float32
    betas: Any  # (chain,)


@reused
def space_for(n_threads: int, n_chains: int, n_tiles: int, dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Allocate each thread's `Workspace` and `Interleaved`, and the shared states and flips."""
    return (
        room_for(n_threads, n_chains, n_tiles, dtype),
        (
            aligned_empty((n_threads, _INTERLEAVED, TILE), dtype),
            aligned_empty((n_threads, _INTERLEAVED, TILE), dtype),
            aligned_empty((n_threads, 4, _INTERLEAVED), np.uint64),
            aligned_empty((n_threads, _INTERLEAVED, TILE), np.float32),
            aligned_empty((n_threads, _INTERLEAVED), np.float64),
        ),
        *aligned_empty((2, n_tiles, n_chains), np.uint64),
    )


@routine
def _flip_in_order(current: Any, thresholds: Any, words: Any, busy: Any, inner: Any) -> None:
    """Run sequential Gibbs in one tile: apply a flip, compare all units, jump to the next flip.

    The chains that are set in the word `busy` take turns, one flip each.
    """
    keep_apart()
    words, inner = with_width(words, _INTERLEAVED), with_width(inner, TILE)
    current, thresholds = with_width(current, TILE), with_width(thresholds, TILE)
    while busy:
        turns, busy = busy, NONE
        while turns:
            m = lowest_one(turns)
            turns &= turns - ONE
            r = lowest_one(words[_FLIPPING, m])
            state, pending = words[_STATE, m] ^ (ONE << r), words[_PENDING, m] & (~ONE << r)
            change = load(inner, (r, 0), TILE) * SIGNS[(state >> r) & ONE]
            fields = load(current, (m, 0), TILE) + change
            flipping = ((fields > load(thresholds, (m, 0), TILE)) ^ state) & pending
            store(current, (m, 0), fields)
            words[_STATE, m], words[_PENDING, m], words[_FLIPPING, m] = state, pending, flipping
            busy |= np.uint64(flipping != 0) << m


@inline
def _draw_tile(
    few: Interleaved, sums: Any, states: Any, chains: tuple[int, int], tile: Any, step: int,
    blocks: Any, request: Request, importance: Any,
) -> None:  # fmt: skip
    """Draw a tile of a few chains, leaving the result in their words and fields."""
    (first, n), t, size, is_block = chains, tile.number, tile.n_units, tile.inner_block < 0
    words, busy, sweep = few.words, NONE, request.first_sweep + step
    fill_logistic(few.noise, n, size, t * TILE, request.first_chain + first, sweep, request.stream)
    for m in range(np.uint64(n)):
        c, slot = first + np.int64(m), words[SLOT, m]
        noise = convert(load(few.noise, (m, 0), TILE), sums.dtype)
        free = read_word(request.free, min(c, len(request.free) - 1), tile.start, size)
        state, beta = states[c], beta_at(request.betas, step, c)
        if importance is not None:
            base = importance.bases[importance.which[c], t]
            if t >= importance.first_summed:
                last_beta, beta = beta, beta_at(request.betas, step + 1, c)
                importance.log_weights[c] += summed_out_weight(
                    sums[slot], base, state, free, size, last_beta, beta
                )
            noise -= load(base, (0,), TILE) * (1.0 - beta)
        # The floor keeps the noise's sign, which breaks ties, however large β is.
        thresholds = noise * (1.0 / beta if beta < HIGHEST_BETA else 1.0 / HIGHEST_BETA)
        fields = load(sums, (slot, 0), TILE)
        store(few.fields, (m, 0), fields)
        flipping = ((fields > thresholds) ^ state) & free
        words[_STATE, m] = state ^ flipping if is_block else state
        if not is_block:
            store(few.thresholds, (m, 0), thresholds)
            words[_PENDING, m], words[_FLIPPING, m] = free, flipping
            busy |= np.uint64(flipping != 0) << m
    if busy:
        _flip_in_order(few.fields, few.thresholds, words, busy, blocks[tile.inner_block])


@inline
def _is_clamped(free: Any, chains: tuple[int, int], tile: Any) -> bool:
    for c in range(min(chains[0], len(free) - 1), min(chains[1], len(free))):
        if read_word(free, c, tile.start, tile.n_units):
            return False
    return True


@inline
def _weigh_harmonies(importance: Any, betas: Any, step: int) -> None:
    for c in range(len(importance.harmonies)):
        change = beta_at(betas, step + 1, c) - beta_at(betas, step, c)
        importance.log_weights[c] += change * importance.harmonies[c]


@shared
def _sweep_group(
    share: int, n_shares: int, group: tuple[int, int], step: int, fields: Any, weights: Weights,
    tiles: Any, memory: Any, request: Request, importance: Any, variables: Any,
) -> None:  # fmt: skip
    """Update one thread's share of a group: some tiles of a wide block, or else some chains."""
    room, sets, all_states, all_flips = memory
    space = workspace_in(room, share)
    few = Interleaved(
        sets[0][share], sets[1][share], sets[2][share], sets[3][share], sets[4][share]
    )
    some_tiles, some_chains, is_block = group, (0, len(fields)), tiles[group[0]].inner_block < 0
    for t in range(group[0] + 1, group[1]):
        is_block &= tiles[t].like_previous
    if importance is None and is_block and group[1] - group[0] >= 2 * n_shares:
        some_tiles = part_of(*some_tiles, share, n_shares)
    else:
        some_chains = part_of(*some_chains, share, n_shares)
    refresh = (request.first_sweep + step) & (REFRESH - 1) == 0 or not (step or request.resume)
    for first in range(some_chains[0], some_chains[1], TOGETHER):
        last = min(first + TOGETHER, some_chains[1])
        chains, n_by_table = (first, last), -1  # until terms are chosen
        for t in range(some_tiles[0], some_tiles[1]):
            tile, states, flips = tiles[t], all_states[t], all_flips[t]
            if _is_clamped(request.free, chains, tile):
                for c in range(first, last):
                    flips[c] = NONE
                n_by_table = -1
                continue
            if n_by_table < 0 or not tile.like_previous:
                n_by_table = choose_terms(
                    space.terms, space.states, space.routes, tile, weights.sources, all_states,
                    all_flips, chains, refresh,
                )  # fmt: skip
            sum_terms(space, tile, weights, fields, space.states, chains, n_by_table)

            # Fetching a tile of another thread's would take it out of that thread's cache.
            sums, ahead = space.sums, tile.width * (t + 1 < some_tiles[1])
            column, size = tile.column, tile.n_units
            for begin in range(first, last, _INTERLEAVED):
                n = min(_INTERLEAVED, last - begin)
                for m in range(n):
                    few.words[SLOT, m] = slot_of(space.routes, begin - first + m)
                task = (
                    few,
                    sums,
                    states,
                    (begin, n),
                    tile,
                    step,
                    weights.blocks,
                    request,
                    importance,
                )
                if variables is not None and variables[t]:
                    draw_levels(variables[t], *task)
                else:
                    _draw_tile(*task)
                for m in range(np.uint64(n)):
                    c = np.uint64(begin) + m
                    old, new = states[c], few.words[_STATE, m]
                    states[c], flips[c] = new, old ^ new
                    for at in range(0, size, LANES):
                        store(fields, (c, column + at), load(few.fields, (m, at), LANES))
                        prefetch(fields, np.int64(c) * fields.shape[1] + column + ahead + at)
                    if importance is not None:
                        before, after = sums[few.words[SLOT, m]], few.fields[m]
                        base = importance.bases[importance.which[c], t]
                        importance.harmonies[c] += harmony_change(
                            before, after, base, old, new, size
                        )


@kernel
def run_sweeps(
    board: Any, bits: Any, cache: Any, arrays: Any, tiles: Any, groups: Any, memory: Any,
    asked: Any, importance: Any, variables: Any,
) -> None:  # fmt: skip
    """Sweep a range of chains. `importance` is an `annealing.Importance` or None.

    `variables` is the result of `tiling.variables_in`.
    """
    (fields, kept_flips), (_, _, states, flips) = cache, memory
    weights, request = Weights(*arrays), Request(*asked)
    split_into_tiles(states, tiles, bits)
    if request.resume:
        _copy_transposed(flips, kept_flips)
    for step in range(request.n_sweeps):
        for g in range(len(groups)):
            if importance is not None and groups[g] == importance.first_summed:
                _weigh_harmonies(importance, request.betas, step)
            if g + 1 < len(groups):
                group = groups[g], groups[g + 1]
                _sweep_group(
                    board,
                    (group, step, fields, weights, tiles, memory, request, importance, variables),
                )
        draw = draw_number(request, step)
        if draw >= 0:
            for c in range(len(bits)):
                join_tiles(request.draws[c, draw], tiles, states, c)
    for c in range(len(bits)):
        join_tiles(bits[c], tiles, states, c)
    _copy_transposed(kept_flips, flips)


@routine
def _copy_transposed(out: Any, words: Any) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = words[j, i]
