"""Gibbs sweeps over tiles.

Each chain keeps its fields and the flips of each tile's latest update. When a tile's turn comes,
it catches up on the flips of its neighbours, which costs per flip and not per edge. Unit i then
turns on if β · field exceeds its logistic noise, which has probability σ(β · field).
"""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.annealing import score_change, summed_out_weight
from boltzmann.backends.cpu.compiler import inline, kernel
from boltzmann.backends.cpu.nibble_sums import TABLE_SIZE, add_block_by_table
from boltzmann.backends.cpu.request import Request, beta_at, draw_number
from boltzmann.backends.cpu.row_sums import SIGNS, add_blocks, join_tiles, split_into_tiles
from boltzmann.backends.cpu.simd import aligned_empty, convert, count_ones, load, lowest_one, store
from boltzmann.backends.cpu.team import part_of, shared
from boltzmann.backends.cpu.thresholds import LANES, fill_logistic
from boltzmann.backends.cpu.tiling import TILE, Tiles
from boltzmann.backends.cpu.words import NONE, ONE, read_word

#: Fields are summed afresh at multiples of this sweep number, before rounding errors can add up.
REFRESH = 64
# Chains whose in-order updates are interleaved, to hide the latency from one flip to the next.
_CREW = 16
_STATE, _PENDING, _FLIPPING = range(3)
_STATES, _FLIPS = range(2)
#: Chains that pass through a block while it is in cache.
TOGETHER = 256


class Scratch(NamedTuple):
    """One thread's working space, for a range of at most `TOGETHER` chains."""

    sums: Any  # (chains, 64): the fields of the current tile
    terms: Any  # (tiles, chains): the rows of each source that the current tile has to add
    states: Any  # (tiles, chains): a copy of the sources' states, beside `terms`
    afresh: Any  # (chains,): whether those rows start from the biases or from the cache
    thresholds: Any  # (crew, 64)
    fields: Any  # (crew, 64): the fields as a tile's own flips change them
    words: Any  # (3, crew)
    table: Any  # flat, for `nibble_sums`
    noise: Any  # (64,), float32
    by_table: Any  # (chains,): the numbers of those that use it


def space_for(n_threads: int, n_chains: int, n_tiles: int, dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Allocate each thread's `Scratch`, and the states and flips that all of them share."""
    together = -(-min(n_chains, TOGETHER) // _CREW) * _CREW
    floats = aligned_empty((n_threads, together + 2 * _CREW, TILE), dtype)
    words = aligned_empty((n_threads, 2 * n_tiles + 5, together), np.uint64)
    return (
        floats,
        words,
        aligned_empty((n_threads, TABLE_SIZE), dtype),
        aligned_empty((n_threads, TILE), np.float32),
        aligned_empty((2, n_tiles, n_chains), np.uint64),
    )


@inline
def _scratch_in(floats: Any, words: Any, table: Any, noise: Any, n_chains: int) -> Scratch:
    n, rest = (len(words) - 5) // 2, floats[words.shape[1] :]
    lists = words[:n], words[n : 2 * n], words[2 * n]
    crew = rest[:_CREW], rest[_CREW:], words[-3:]
    return Scratch(floats[:n_chains], *lists, *crew, table, noise, words[2 * n + 1])


@inline
def _choose_terms(
    scratch: Scratch, t: int, tiles: Tiles, latest: Any, first: int, refresh: bool
) -> int:
    """For each chain, take the cheapest of its neighbours' flips, their on units and the table.

    Returns the number of chains that take the table.
    """
    sources = tiles.sources[tiles.first_block[t] : tiles.first_block[t + 1]].view(np.uint64)
    n_by_table = 0
    for c in range(np.uint64(len(scratch.sums))):
        n_on, n_flips, chain = 0, TILE * len(sources) + 1 if refresh else 0, np.uint64(first) + c
        for s in sources:
            scratch.states[s, c] = state = latest[_STATES, s, chain]
            scratch.terms[s, c] = term = NONE if s == np.uint64(t) else latest[_FLIPS, s, chain]
            n_on, n_flips = n_on + count_ones(state), n_flips + count_ones(term)
        by_table = min(n_on, n_flips) > tiles.table_costs[t]
        scratch.afresh[c] = afresh = by_table or n_on < n_flips
        scratch.by_table[n_by_table] = c
        n_by_table += by_table
        if afresh:
            for s in sources:
                scratch.terms[s, c] = NONE if by_table else scratch.states[s, c]
    return n_by_table


@inline
def _catch_up(
    scratch: Scratch, t: int, tiles: Tiles, blocks: Any, biases: Any, cache: Any, n_by_table: int
) -> None:
    sums, column = scratch.sums, tiles.columns[t]
    for c in range(np.uint64(len(sums))):
        store(sums, (c, 0), load(biases, (t, 0), TILE))
        if not scratch.afresh[c]:
            for at in range(0, tiles.columns[t + 1] - column, LANES):
                store(sums, (c, at), load(cache, (c, column + at), LANES))
    first, last = tiles.first_block[t], tiles.first_block[t + 1]
    if n_by_table < len(sums):
        add_blocks(sums, blocks, first, last, tiles.sources, scratch.terms, scratch.states)
    for k in range(first, last if n_by_table else first):
        s, chains = tiles.sources[k], scratch.by_table[:n_by_table]
        shape = tiles.starts[s + 1] - tiles.starts[s], tiles.starts[t + 1] - tiles.starts[t]
        add_block_by_table(sums, blocks[k], scratch.states[s], chains, scratch.table, shape)


@inline
def _flip_in_order(scratch: Scratch, busy: Any, inner: Any) -> None:
    """Run sequential Gibbs in one tile: apply a flip, compare all units, jump to the next flip.

    The crew members that are set in the word `busy` take turns, one flip each.
    """
    words = scratch.words
    while busy:
        turns, busy = busy, NONE
        while turns:
            m = lowest_one(turns)
            turns &= turns - ONE
            r = lowest_one(words[_FLIPPING, m])
            state, pending = words[_STATE, m] ^ (ONE << r), words[_PENDING, m] & (~ONE << r)
            change = load(inner, (r, 0), TILE) * SIGNS[(state >> r) & ONE]
            fields = load(scratch.fields, (m, 0), TILE) + change
            flipping = ((fields > load(scratch.thresholds, (m, 0), TILE)) ^ state) & pending
            store(scratch.fields, (m, 0), fields)
            words[_STATE, m], words[_PENDING, m], words[_FLIPPING, m] = state, pending, flipping
            busy |= np.uint64(flipping != 0) << m


@inline
def _draw_tile(
    scratch: Scratch,
    sums: Any,
    states: Any,
    first: int,
    t: int,
    step: int,
    tiles: Tiles,
    blocks: Any,
    request: Request,
    ledger: Any,
) -> None:
    """Draw tile t of a crew, leaving the result in the scratch's words and fields."""
    start, size = tiles.starts[t], tiles.starts[t + 1] - tiles.starts[t]
    words, busy = scratch.words, NONE
    for m in range(np.uint64(len(sums))):
        c = first + np.int64(m)
        chain, sweep = request.first_chain + c, request.first_sweep + step
        fill_logistic(scratch.noise, size, t * TILE, chain, sweep, request.stream)
        noise, beta = (
            convert(load(scratch.noise, (0,), TILE), sums.dtype),
            beta_at(request, step, c),
        )
        free = read_word(request.free, min(c, len(request.free) - 1), start, size)
        state = states[c]
        if ledger is not None:
            noise -= load(ledger.base, (t, 0), TILE)
            if t >= ledger.first_summed:
                last_beta, beta = beta, beta_at(request, step + 1, c)
                ledger.log_weights[c] += summed_out_weight(
                    sums[m], ledger.base[t], state, free, size, last_beta, beta
                )
        # The floor keeps the noise's sign, which breaks ties, however large β is.
        thresholds = noise * max(1.0 / beta, 1e-30)
        fields = load(sums, (m, 0), TILE)
        store(scratch.fields, (m, 0), fields)
        flipping = ((fields > thresholds) ^ state) & free
        if tiles.inner_block[t] < 0:
            words[_STATE, m] = state ^ flipping
        else:
            store(scratch.thresholds, (m, 0), thresholds)
            words[_STATE, m], words[_PENDING, m], words[_FLIPPING, m] = state, free, flipping
            busy |= np.uint64(flipping != 0) << m
    if busy:
        _flip_in_order(scratch, busy, blocks[tiles.inner_block[t]])


@inline
def _is_clamped(free: Any, start: int, size: int) -> bool:
    any_free = NONE
    for c in range(len(free)):
        any_free |= read_word(free, c, start, size)
    return any_free == NONE


@inline
def _weigh_scores(ledger: Any, request: Request, step: int) -> None:
    for c in range(len(ledger.scores)):
        change = beta_at(request, step + 1, c) - beta_at(request, step, c)
        ledger.log_weights[c] += change * ledger.scores[c]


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
    space: Any,
    request: Request,
    ledger: Any,
) -> None:
    """Update one thread's share of a group: some tiles of a wide block, or else some chains."""
    floats, words, tables, noises, latest = space
    some_tiles, some_chains = (tiles.groups[group], tiles.groups[group + 1]), (0, len(fields))
    is_block = tiles.inner_block[some_tiles[0]] < 0
    for t in range(some_tiles[0] + 1, some_tiles[1]):
        is_block &= tiles.like_previous[t]
    if ledger is None and is_block and some_tiles[1] - some_tiles[0] >= 2 * n_shares:
        some_tiles = part_of(*some_tiles, share, n_shares)
    else:
        some_chains = part_of(*some_chains, share, n_shares)
    refresh = (request.first_sweep + step) % REFRESH == 0 or (step == 0 and not request.resume)
    for first in range(some_chains[0], some_chains[1], TOGETHER):
        last = min(first + TOGETHER, some_chains[1])
        # Negative until terms are chosen.
        scratch, n_by_table = (
            _scratch_in(floats[share], words[share], tables[share], noises[share], last - first),
            -1,
        )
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
                n_by_table = _choose_terms(scratch, t, tiles, latest, first, refresh)
            _catch_up(scratch, t, tiles, blocks, biases, fields[first:last], n_by_table)

            for crew in range(first, last, _CREW):
                sums = scratch.sums[crew - first : crew - first + _CREW]
                _draw_tile(scratch, sums, states, crew, t, step, tiles, blocks, request, ledger)
                for m in range(np.uint64(len(sums))):
                    c = np.uint64(crew) + m
                    old, new = states[c], scratch.words[_STATE, m]
                    states[c], flips[c] = new, old ^ new
                    for at in range(0, size, LANES):
                        kept = load(scratch.fields, (m, at), LANES)
                        store(fields, (c, tiles.columns[t] + at), kept)
                    if ledger is not None:
                        ledger.scores[c] += score_change(sums[m], scratch.fields[m], old, new, size)


@kernel
def run_sweeps(
    board: Any,
    bits: Any,
    cache: Any,
    blocks: Any,
    biases: Any,
    tiles: Tiles,
    space: Any,
    request: Request,
    ledger: Any,
) -> None:
    """Sweep a range of chains. `ledger` is an `annealing.Ledger` or None."""
    (fields, flips), latest = cache, space[4]
    states = latest[_STATES]
    split_into_tiles(states, tiles, bits)
    if request.resume:
        _copy_transposed(latest[_FLIPS], flips)
    for step in range(request.n_sweeps):
        for group in range(len(tiles.groups)):
            if ledger is not None and tiles.groups[group] == ledger.first_summed:
                _weigh_scores(ledger, request, step)
            if group + 1 < len(tiles.groups):
                _sweep_group(
                    board, (group, step, fields, blocks, biases, tiles, space, request, ledger)
                )
        draw = draw_number(request, step)
        if draw >= 0:
            for c in range(len(bits)):
                join_tiles(request.draws[c, draw], tiles, states, c)
    for c in range(len(bits)):
        join_tiles(bits[c], tiles, states, c)
    _copy_transposed(flips, latest[_FLIPS])


@inline
def _copy_transposed(out: Any, words: Any) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = words[j, i]
