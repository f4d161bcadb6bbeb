"""Gibbs sweeps over tiles.

Each chain keeps its fields and the flips of each tile's latest update. When a tile's turn comes,
it catches up on the flips of its neighbours, which costs per flip and not per edge. Unit i then
turns on if β · field exceeds its logistic noise, which has probability σ(β · field).
"""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.annealing import score_change, summed_out_weight
from boltzmann.backends.cpu.compiler import inline, kernel
from boltzmann.backends.cpu.philox import LANES, fill_logistic
from boltzmann.backends.cpu.request import Request, beta_at, draw_number
from boltzmann.backends.cpu.row_sums import SIGNS, add_blocks, split_into_tiles
from boltzmann.backends.cpu.simd import aligned_empty, count_ones, load, lowest_one, store
from boltzmann.backends.cpu.tiling import TILE, Tiles
from boltzmann.backends.cpu.words import NONE, ONE, read_word, toggle_word

#: Fields are summed afresh at multiples of this sweep number, before rounding errors can add up.
REFRESH = 64
# Chains whose in-order updates are interleaved, to hide the latency from one flip to the next.
_CREW = 16
_STATE, _PENDING, _FLIPPING = range(3)


class Scratch(NamedTuple):
    """Working space for one range of chains."""

    sums: Any  # (chains, 64): the fields of the current tile
    states: Any  # (tiles, chains)
    terms: Any  # (tiles, chains): the rows of each source that the current tile has to add
    afresh: Any  # (chains,): whether those rows start from the biases or from the cache
    thresholds: Any  # (crew, 64)
    fields: Any  # (crew, 64): the fields as a tile's own flips change them
    words: Any  # (3, crew)


def scratch_for(n_chains: int, n_tiles: int, dtype: np.dtype[Any]) -> Scratch:
    """Allocate working space."""
    floats = aligned_empty((n_chains + 2 * _CREW, TILE), dtype)
    floats[n_chains:] = 0
    states, terms = np.empty((2, n_tiles, n_chains), np.uint64)
    sums, thresholds, fields = floats[:n_chains], floats[n_chains:-_CREW], floats[-_CREW:]
    words = np.empty((3, _CREW), np.uint64)
    return Scratch(sums, states, terms, np.empty(n_chains, np.bool_), thresholds, fields, words)


@inline
def _choose_terms(scratch: Scratch, t: int, tiles: Tiles, flips: Any, refresh: bool) -> None:
    """For each chain, list the neighbours' flips or their on units, whichever are fewer."""
    sources = tiles.sources[tiles.first_block[t] : tiles.first_block[t + 1]].view(np.uint64)
    for c in range(np.uint64(len(scratch.sums))):
        saving = -1 if refresh else 0
        if not refresh:
            for s in sources:
                scratch.terms[s, c] = term = NONE if s == np.uint64(t) else flips[c, s]
                saving += count_ones(scratch.states[s, c]) - count_ones(term)
        scratch.afresh[c] = saving < 0
        if saving < 0:
            for s in sources:
                scratch.terms[s, c] = scratch.states[s, c]


@inline
def _catch_up(scratch: Scratch, t: int, tiles: Tiles, blocks: Any, biases: Any, cache: Any) -> None:
    sums, column = scratch.sums, tiles.columns[t]
    for c in range(np.uint64(len(sums))):
        store(sums, (c, 0), load(biases, (t, 0), TILE))
        if not scratch.afresh[c]:
            for at in range(0, tiles.columns[t + 1] - column, LANES):
                store(sums, (c, at), load(cache, (c, column + at), LANES))
    first, last = tiles.first_block[t], tiles.first_block[t + 1]
    add_blocks(sums, blocks, first, last, tiles.sources, scratch.terms, scratch.states)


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
    crew: Any,
    t: int,
    step: int,
    tiles: Tiles,
    blocks: Any,
    request: Request,
    ledger: Any,
) -> None:
    """Draw tile t of some chains, leaving the result in the scratch's words and fields."""
    start, size = tiles.starts[t], tiles.starts[t + 1] - tiles.starts[t]
    words, busy = scratch.words, NONE
    for m in range(np.uint64(crew[1] - crew[0])):
        c = crew[0] + np.int64(m)
        chain, sweep = request.first_chain + c, request.first_sweep + step
        fill_logistic(scratch.thresholds[m], size, t * TILE, chain, sweep, request.stream)
        noise, beta = load(scratch.thresholds, (m, 0), TILE), beta_at(request, step, c)
        free = read_word(request.free, min(c, len(request.free) - 1), start, size)
        state = scratch.states[t, c]
        if ledger is not None:
            noise -= load(ledger.base, (t, 0), TILE)
            if t >= ledger.first_summed:
                last_beta, beta = beta, beta_at(request, step + 1, c)
                ledger.log_weights[c] += summed_out_weight(
                    scratch.sums[c], ledger.base[t], state, free, size, last_beta, beta
                )
        # The floor keeps the noise's sign, which breaks ties, however large β is.
        thresholds = noise * max(1.0 / beta, 1e-30)
        fields = load(scratch.sums, (c, 0), TILE)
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


@kernel
def run_sweeps(
    bits: Any,
    cache: Any,
    blocks: Any,
    biases: Any,
    tiles: Tiles,
    scratch: Scratch,
    request: Request,
    ledger: Any,
) -> None:
    """Sweep a range of chains. `ledger` is an `annealing.Ledger` or None."""
    fields, flips = cache
    split_into_tiles(scratch.states, tiles, bits)
    for step in range(request.n_sweeps):
        refresh = (request.first_sweep + step) % REFRESH == 0 or (step == 0 and not request.resume)
        terms_chosen = False
        for t in range(len(biases)):
            if ledger is not None and t == ledger.first_summed:
                _weigh_scores(ledger, request, step)
            start, size = tiles.starts[t], tiles.starts[t + 1] - tiles.starts[t]
            if _is_clamped(request.free, start, size):
                for c in range(len(bits)):
                    flips[c, t] = NONE
                terms_chosen = False
                continue
            if not (terms_chosen and tiles.like_previous[t]):
                _choose_terms(scratch, t, tiles, flips, refresh)
                terms_chosen = True
            _catch_up(scratch, t, tiles, blocks, biases, fields)

            for first in range(0, len(bits), _CREW):
                last = min(first + _CREW, len(bits))
                _draw_tile(scratch, (first, last), t, step, tiles, blocks, request, ledger)
                for m in range(np.uint64(last - first)):
                    c = np.uint64(first) + m
                    old, new = scratch.states[t, c], scratch.words[_STATE, m]
                    scratch.states[t, c], flips[c, t] = new, old ^ new
                    toggle_word(bits, c, start, old ^ new)
                    for at in range(0, size, LANES):
                        kept = load(scratch.fields, (m, at), LANES)
                        store(fields, (c, tiles.columns[t] + at), kept)
                    if ledger is not None:
                        before, after = scratch.sums[c], scratch.fields[m]
                        ledger.scores[c] += score_change(before, after, old, new, size)

        if ledger is not None and ledger.first_summed == len(biases):
            _weigh_scores(ledger, request, step)
        draw = draw_number(request, step)
        if draw >= 0:
            for c in range(len(bits)):
                for w in range(bits.shape[1]):
                    request.draws[c, draw, w] = bits[c, w]
