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
    choose_terms,
    room_for,
    sum_terms,
    workspace_in,
)
from boltzmann.backends.cpu.dense.levels import FREE, STATE, draw_levels
from boltzmann.backends.cpu.dense.row_sums import SIGNS
from boltzmann.backends.cpu.dense.tiling import TILE, Tiles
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
_STATE, _PENDING, _FLIPPING = STATE, FREE, 2
_STATES, _FLIPS = range(2)


class Interleaved(NamedTuple):
    """One thread's arrays for the few chains whose tile it is drawing."""

    thresholds: Any  # (chain, 64)
    fields: Any  # (chain, 64): the fields as a tile's own flips change them
    words: Any  # (3, chain)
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
            aligned_empty((n_threads, 3, _INTERLEAVED), np.uint64),
            aligned_empty((n_threads, _INTERLEAVED, TILE), np.float32),
            aligned_empty((n_threads, _INTERLEAVED), np.float64),
        ),
        aligned_empty((2, n_tiles, n_chains), np.uint64),
    )


@routine
def _flip_in_order(few: Interleaved, busy: Any, inner: Any) -> None:
    """Run sequential Gibbs in one tile: apply a flip, compare all units, jump to the next flip.

    The chains that are set in the word `busy` take turns, one flip each.
    """
    keep_apart()
    words, inner = with_width(few.words, _INTERLEAVED), with_width(inner, TILE)
    current, thresholds = with_width(few.fields, TILE), with_width(few.thresholds, TILE)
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
    few: Interleaved,
    sums: Any,
    slots: Any,
    states: Any,
    first: int,
    t: int,
    step: int,
    tiles: Tiles,
    blocks: Any,
    request: Request,
    importance: Any,
) -> None:
    """Draw tile t of a few chains, leaving the result in their words and fields."""
    start, size = tiles.starts[t], tiles.starts[t + 1] - tiles.starts[t]
    words, busy, sweep = few.words, NONE, request.first_sweep + step
    chain = request.first_chain + first
    fill_logistic(few.noise[: len(slots)], size, t * TILE, chain, sweep, request.stream)
    for m in range(np.uint64(len(slots))):
        c, before = first + np.int64(m), sums[slots[m]]
        noise = convert(load(few.noise, (m, 0), TILE), sums.dtype)
        free = read_word(request.free, min(c, len(request.free) - 1), start, size)
        state, beta = states[c], beta_at(request, step, c)
        if importance is not None:
            base = importance.bases[importance.which[c], t]
            if t >= importance.first_summed:
                last_beta, beta = beta, beta_at(request, step + 1, c)
                importance.log_weights[c] += summed_out_weight(
                    before, base, state, free, size, last_beta, beta
                )
            noise -= load(base, (0,), TILE) * (1.0 - beta)
        # The floor keeps the noise's sign, which breaks ties, however large β is.
        thresholds = noise * max(1.0 / beta, 1e-30)
        fields = load(before, (0,), TILE)
        store(few.fields, (m, 0), fields)
        flipping = ((fields > thresholds) ^ state) & free
        if tiles.inner_block[t] < 0:
            words[_STATE, m] = state ^ flipping
        else:
            store(few.thresholds, (m, 0), thresholds)
            words[_STATE, m], words[_PENDING, m], words[_FLIPPING, m] = state, free, flipping
            busy |= np.uint64(flipping != 0) << m
    if busy:
        _flip_in_order(few, busy, blocks[tiles.inner_block[t]])


@inline
def _is_clamped(free: Any, start: int, size: int) -> bool:
    any_free = NONE
    for c in range(len(free)):
        any_free |= read_word(free, c, start, size)
    return any_free == NONE


@inline
def _weigh_harmonies(importance: Any, request: Request, step: int) -> None:
    for c in range(len(importance.harmonies)):
        change = beta_at(request, step + 1, c) - beta_at(request, step, c)
        importance.log_weights[c] += change * importance.harmonies[c]


@shared
def _sweep_group(
    share: int,
    n_shares: int,
    group: int,
    step: int,
    fields: Any,
    blocks: Any,
    biases: Any,
    tiles: Tiles,
    memory: Any,
    request: Request,
    importance: Any,
    variables: Any,
) -> None:
    """Update one thread's share of a group: some tiles of a wide block, or else some chains."""
    room, sets, latest = memory
    few = Interleaved(
        sets[0][share], sets[1][share], sets[2][share], sets[3][share], sets[4][share]
    )
    some_tiles, some_chains = (tiles.groups[group], tiles.groups[group + 1]), (0, len(fields))
    is_block = tiles.inner_block[some_tiles[0]] < 0
    for t in range(some_tiles[0] + 1, some_tiles[1]):
        is_block &= tiles.like_previous[t]
    if importance is None and is_block and some_tiles[1] - some_tiles[0] >= 2 * n_shares:
        some_tiles = part_of(*some_tiles, share, n_shares)
    else:
        some_chains = part_of(*some_chains, share, n_shares)
    refresh = (request.first_sweep + step) % REFRESH == 0 or (step == 0 and not request.resume)
    for first in range(some_chains[0], some_chains[1], TOGETHER):
        last = min(first + TOGETHER, some_chains[1])
        space = workspace_in(room, share, last - first)
        n_by_table = -1  # until terms are chosen
        for t in range(some_tiles[0], some_tiles[1]):
            start, size = tiles.starts[t], tiles.starts[t + 1] - tiles.starts[t]
            states, flips = latest[_STATES, t], latest[_FLIPS, t]
            free = request.free if len(request.free) == 1 else request.free[first:last]
            if _is_clamped(free, start, size):
                for c in range(first, last):
                    flips[c] = NONE
                n_by_table = -1
                continue
            if n_by_table < 0 or not tiles.like_previous[t]:
                n_by_table = choose_terms(
                    space, t, tiles, latest[_STATES], latest[_FLIPS], first, refresh
                )
            sum_terms(space, t, tiles, blocks, biases, fields[first:last], space.states, n_by_table)

            # Fetching a tile of another thread's would take it out of that thread's cache.
            sums, next_column = space.sums, tiles.columns[min(t + 1, some_tiles[1] - 1)]
            for begin in range(first, last, _INTERLEAVED):
                slots = space.slots[begin - first : min(begin + _INTERLEAVED, last) - first]
                task = few, sums, slots, states, begin, t, step, tiles, blocks, request, importance
                if variables is not None and variables[t]:
                    draw_levels(variables[t], *task)
                else:
                    _draw_tile(*task)
                for m in range(np.uint64(len(slots))):
                    c = np.uint64(begin) + m
                    old, new = states[c], few.words[_STATE, m]
                    states[c], flips[c] = new, old ^ new
                    for at in range(0, size, LANES):
                        kept = load(few.fields, (m, at), LANES)
                        store(fields, (c, tiles.columns[t] + at), kept)
                        prefetch(fields[c], next_column + at)
                    if importance is not None:
                        before, after = sums[slots[m]], few.fields[m]
                        base = importance.bases[importance.which[c], t]
                        importance.harmonies[c] += harmony_change(
                            before, after, base, old, new, size
                        )


@kernel
def run_sweeps(
    board: Any,
    bits: Any,
    cache: Any,
    weights: Any,
    memory: Any,
    asked: Any,
    importance: Any,
    variables: Any,
) -> None:
    """Sweep a range of chains. `importance` is an `annealing.Importance` or None.

    `variables` is the result of `tiling.variables_in`.
    """
    (fields, flips), (blocks, biases, tiling), latest = cache, weights, memory[2]
    tiles, request = Tiles(*tiling), Request(*asked)
    states = latest[_STATES]
    split_into_tiles(states, tiles.starts, bits)
    if request.resume:
        _copy_transposed(latest[_FLIPS], flips)
    for step in range(request.n_sweeps):
        for group in range(len(tiles.groups)):
            if importance is not None and tiles.groups[group] == importance.first_summed:
                _weigh_harmonies(importance, request, step)
            if group + 1 < len(tiles.groups):
                _sweep_group(
                    board,
                    (
                        group,
                        step,
                        fields,
                        blocks,
                        biases,
                        tiles,
                        memory,
                        request,
                        importance,
                        variables,
                    ),
                )
        draw = draw_number(request, step)
        if draw >= 0:
            for c in range(len(bits)):
                join_tiles(request.draws[c, draw], tiles.starts, states, c)
    for c in range(len(bits)):
        join_tiles(bits[c], tiles.starts, states, c)
    _copy_transposed(flips, latest[_FLIPS])


@inline
def _copy_transposed(out: Any, words: Any) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = words[j, i]
