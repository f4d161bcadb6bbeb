"""The fields on one tile for a range of chains, each by its cheapest route.

A chain adds its neighbours' flips to the fields that it kept, or starts afresh from the biases
and adds the units that are on, by rows or by table. The choice depends on that chain alone.
"""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.dense.nibble_sums import TABLE_SIZE, add_blocks_by_table
from boltzmann.backends.cpu.dense.row_sums import add_blocks
from boltzmann.backends.cpu.dense.tiling import TILE, Tiles
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import inline
from boltzmann.backends.cpu.toolkit.scratch import aligned_empty, reused
from boltzmann.backends.cpu.toolkit.simd import count_ones, load, store
from boltzmann.backends.cpu.toolkit.words import ALL, NONE

#: Chains that pass through a block while it is in cache.
TOGETHER = 256


class Workspace(NamedTuple):
    """One thread's arrays. Chains lie in slots, those that use the table first."""

    sums: Any  # (slots, 64): the fields of the current tile
    terms: Any  # (tiles, slots): the rows of each source that are to be added
    states: Any  # (tiles, slots): the sources' states
    slots: Any  # (chains,)
    afresh: Any  # (chains,): all ones if the chain starts from the biases
    counts: Any  # (2, chains): of the sources' units that are on, and that flipped
    table: Any


@reused
def room_for(n_threads: int, n_chains: int, n_tiles: int, dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Allocate the memory of each thread's `Workspace`."""
    # Rows of a length that is a power of two would all compete for a few cache sets.
    n_slots = min(n_chains, TOGETHER) + 8
    return (
        aligned_empty((n_threads, n_slots, TILE), dtype),
        np.empty((n_threads, 2 * n_tiles + 4, n_slots), np.uint64),
        aligned_empty((n_threads, TABLE_SIZE), dtype),
    )


@inline
def workspace_in(room: Any, thread: int, n_chains: int) -> Workspace:
    """Lay out one thread's part of `room_for`."""
    sums, words, table = room[0][thread, :n_chains], room[1][thread], room[2][thread]
    n = len(words) // 2 - 2
    return Workspace(sums, words[:n], words[n : 2 * n], words[-4], words[-3], words[-2:], table)


@inline
def choose_terms(
    space: Workspace, t: int, tiles: Tiles, states: Any, flips: Any, first: int, refresh: bool
) -> int:
    """Route the chains from `first` on, given each tile's words. Returns how many use the table."""
    sources, n = tiles.sources[tiles.first_block[t] : tiles.first_block[t + 1]], len(space.sums)
    n_on, n_flips = space.counts[0], space.counts[1]
    for c in range(n):
        n_on[c], n_flips[c] = 0, TILE * len(sources) + 1 if refresh else 0
    for s in sources:
        # A tile's own flips are in its kept fields already.
        on, flipped, other = states[s, first:], flips[s, first:], NONE if s == t else ALL
        for c in range(np.uint64(n)):
            n_on[c] += np.uint64(count_ones(on[c]))
            n_flips[c] += np.uint64(count_ones(flipped[c] & other))
    n_by_table = 0
    for c in range(n):
        by_table = np.int64(min(n_on[c], n_flips[c])) > tiles.table_costs[t]
        space.afresh[c] = ALL if by_table or n_on[c] < n_flips[c] else NONE
        space.slots[c] = n_by_table if by_table else n - 1 - c + n_by_table
        n_by_table += by_table
    for s in sources:
        on, flipped, other = states[s, first:], flips[s, first:], NONE if s == t else ALL
        terms, copies = space.terms[s], space.states[s]
        for c in range(np.uint64(n)):
            slot, afresh, state = space.slots[c], space.afresh[c], on[c]
            copies[slot], terms[slot] = state, (state & afresh) | (flipped[c] & other & ~afresh)
    return n_by_table


@inline
def sum_terms(
    space: Workspace,
    t: int,
    tiles: Tiles,
    blocks: Any,
    biases: Any,
    kept: Any,
    signs: Any,
    n_by_table: int,
) -> None:
    """Put each chain's fields in its slot of the sums.

    `signs` are the workspace's states. They and the `kept` fields are None if all start afresh.
    """
    sums, column, width = space.sums, tiles.columns[t], tiles.columns[t + 1] - tiles.columns[t]
    for c in range(np.uint64(len(sums))):
        store(sums, (space.slots[c], 0), load(biases, (t, 0), TILE))
        if kept is not None and not space.afresh[c]:
            for at in range(0, width, LANES):
                store(sums, (space.slots[c], at), load(kept, (c, column + at), LANES))
    span = tiles.first_block[t], tiles.first_block[t + 1]
    add_blocks(sums, n_by_table, blocks, span, tiles.sources, space.terms, signs)
    if n_by_table:
        tabled = sums[:n_by_table]
        add_blocks_by_table(tabled, width, blocks, span, tiles.sources, space.states, space.table)
