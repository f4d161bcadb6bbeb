"""The fields on one tile for a range of chains, each by its cheapest route.

A chain adds its neighbours' flips to the fields that it kept, or starts afresh from the biases
and adds the units that are on, by rows or by table. The choice depends on that chain alone.
"""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.dense.nibble_sums import TABLE_SIZE, add_blocks_by_table
from boltzmann.backends.cpu.dense.row_sums import add_blocks
from boltzmann.backends.cpu.dense.tiling import TILE
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import inline
from boltzmann.backends.cpu.toolkit.scratch import aligned_empty, reused
from boltzmann.backends.cpu.toolkit.simd import count_ones, load, store
from boltzmann.backends.cpu.toolkit.words import NONE, ONE, ones_if

#: Chains that pass through a block while it is in cache.
TOGETHER = 256
# A row with a sign costs as much as so many plain ones.
_FLIP_COST = 1.25
_NEVER = np.uint64(2**32)  # so many flips that a chain starts afresh


class Weights(NamedTuple):
    """What fields are summed from."""

    blocks: Any  # (blocks, 64, 64)
    sources: Any  # (blocks,)
    biases: Any  # (tiles, 64)


class Workspace(NamedTuple):
    """One thread's arrays. Chains lie in slots, those that use the table first."""

    sums: Any  # (slots, 64): the fields of the current tile
    terms: Any  # (tiles, slots): the rows of each source that are to be added
    states: Any  # (tiles, slots): the sources' states
    routes: Any  # (4, chains)
    table: Any


# Rows of `Workspace.routes`: a chain's slot, and all ones if it starts from the biases; then how
# many of its sources' units are on, and have flipped.
_SLOT, _AFRESH, _N_ON, _N_FLIPS = range(4)


@reused
def room_for(n_threads: int, n_chains: int, n_tiles: int, dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Allocate the memory of each thread's `Workspace`."""
    # Rows of a length that is a power of two would all compete for a few cache sets.
    n_slots = min(n_chains, TOGETHER) + 8
    return (
        aligned_empty((n_threads, n_slots, TILE), dtype),
        np.empty((n_threads, 2, n_tiles, n_slots), np.uint64),
        aligned_empty((n_threads, 4, n_slots), np.uint64),
        aligned_empty((n_threads, TABLE_SIZE), dtype),
    )


@inline
def workspace_in(room: Any, thread: int) -> Workspace:
    """Lay out one thread's part of `room_for`."""
    sums, words, routes, table = room
    return Workspace(
        sums[thread], words[thread, 0], words[thread, 1], routes[thread], table[thread]
    )


@inline
def slot_of(routes: Any, c: int) -> Any:
    """Find the slot of a range's chain c."""
    return routes[_SLOT, c]


@inline
def choose_terms(
    terms: Any, copies: Any, routes: Any, tile: Any, sources: Any, states: Any, flips: Any,
    chains: tuple[int, int], refresh: bool,
) -> int:  # fmt: skip
    """Route a range of chains, given each tile's words. Returns how many use the table.

    The first three arrays are those of a `Workspace`.
    """
    first, n = np.uint64(chains[0]), np.uint64(chains[1] - chains[0])
    for c in range(n):
        routes[_N_ON, c], routes[_N_FLIPS, c] = NONE, _NEVER & ones_if(refresh)
    for k in range(tile.first_block, tile.stop_block):
        # A tile's own flips are in its kept fields already.
        s, other = np.uint64(sources[k]), ones_if(k != tile.inner_block)
        for c in range(n):
            routes[_N_ON, c] += np.uint64(count_ones(states[s, first + c]))
            routes[_N_FLIPS, c] += np.uint64(count_ones(flips[s, first + c] & other))
    n_by_table = NONE
    for c in range(n):
        n_on, n_flips = np.int64(routes[_N_ON, c]), np.int64(routes[_N_FLIPS, c])
        by_table = min(n_on, n_flips) > tile.table_cost
        routes[_AFRESH, c] = ones_if(by_table | (n_on < _FLIP_COST * n_flips))
        routes[_SLOT, c] = n_by_table if by_table else n - ONE - c + n_by_table
        n_by_table += np.uint64(by_table)
    for k in range(tile.first_block, tile.stop_block):
        s, other = np.uint64(sources[k]), ones_if(k != tile.inner_block)
        for c in range(n):
            slot, afresh, state = routes[_SLOT, c], routes[_AFRESH, c], states[s, first + c]
            copies[s, slot] = state
            terms[s, slot] = (state & afresh) | (flips[s, first + c] & other & ~afresh)
    return int(np.int64(n_by_table))


@inline
def sum_terms(
    space: Workspace, tile: Any, weights: Weights, kept: Any, signs: Any,
    chains: tuple[int, int], n_by_table: int,
) -> None:  # fmt: skip
    """Put each chain's fields in its slot of the sums.

    `signs` are the workspace's states. They and the `kept` fields are None if all start afresh.
    """
    (sums, terms, states, routes, table), (blocks, sources, biases) = space, weights
    first, n, span = chains[0], chains[1] - chains[0], (tile.first_block, tile.stop_block)
    bias, column, width = load(biases, (tile.number, 0), TILE), tile.column, tile.width
    for c in range(np.uint64(n)):
        slot = routes[_SLOT, c]
        store(sums, (slot, 0), bias)
        if kept is not None and not routes[_AFRESH, c]:
            for at in range(0, width, LANES):
                store(sums, (slot, at), load(kept, (first + np.int64(c), column + at), LANES))
    add_blocks(sums, (n_by_table, n), blocks, span, sources, terms, signs)
    if n_by_table:
        add_blocks_by_table(sums, n_by_table, width, blocks, span, sources, states, table)
