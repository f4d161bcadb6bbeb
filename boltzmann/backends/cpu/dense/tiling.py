"""A graph cut into tiles of 64 units, and its couplings into 64 x 64 blocks.

A tile's states are one word and its fields fill a few registers. A tile lies inside one group,
and holds either whole categorical variables or none.
Only pairs of tiles that share an edge have a block, so an RBM stores no (R + S)² matrix.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.structure.graph import Graph, kept_per_graph
from boltzmann.structure.links import Link, Listed

TILE = 64


class Tiles(NamedTuple):
    """Tiles and their blocks. ``blocks[k, r, c]`` joins unit r of `sources[k]` to unit c of the
    tile t for which ``first_block[t] <= k < first_block[t + 1]``.
    """  # noqa: D205

    starts: NDArray[np.int64]  # first unit of each tile, then the number of units
    columns: NDArray[np.int64]  # the same in a row of fields, where tiles start on a cache line
    first_block: NDArray[np.int64]
    sources: NDArray[np.int64]  # ascending within a tile
    inner_block: NDArray[np.int64]  # the block that joins a tile to itself, or -1
    like_previous: NDArray[np.bool_]  # no inner block, and the same sources as the tile before
    groups: NDArray[np.int64]  # first tile of each group, then the number of tiles
    table_costs: NDArray[np.float64]  # of each tile's fields by look-up, in row additions


class Patches(NamedTuple):
    """Where the parameter vector keeps the edges from a tile to itself or to a later one.

    Unit r of the source has the edges that are set in ``masks[p, r]``, and their couplings are
    adjacent, from ``offsets[p, r]`` on. Patches are in order of target, then source.
    """

    first_patch: NDArray[np.int64]  # per target tile
    block: NDArray[np.int64]
    mirror: NDArray[np.int64]  # the block that holds the transpose
    offsets: NDArray[np.int64]
    masks: NDArray[np.uint64]


@kept_per_graph
def cut(graph: Graph) -> tuple[Tiles, Patches]:
    """Cut a graph into tiles."""
    starts = _starts(graph)
    n_tiles, parts = len(starts) - 1, []
    for link, where in zip(graph.links, graph.link_slices, strict=True):
        source, target, offsets, masks = (
            _listed_patches(link, starts)
            if isinstance(link, Listed)
            else _dense_patches(link, starts, graph.starts)
        )
        parts.append((source, target, offsets + where.start, masks))
    source, target, offsets, masks = (np.concatenate(part) for part in zip(*parts, strict=True))
    order = np.lexsort((source, target))
    order = order[np.count_nonzero(masks[order], axis=1) > 0]
    source, target = source[order], target[order]

    forward, backward = target * n_tiles + source, source * n_tiles + target
    pairs = np.union1d(forward, backward)
    block = pairs.searchsorted(forward)
    inner_block = np.full(n_tiles, -1)
    inner_block[target[source == target]] = block[source == target]
    bounds = np.arange(n_tiles + 1)
    columns = np.concatenate([[0], np.cumsum(-(-np.diff(starts) // LANES) * LANES)])
    first_block, sources = pairs.searchsorted(bounds * n_tiles), pairs % n_tiles
    neighbours = pairwise(np.split(sources, first_block[1:-1]))
    alike = np.array([False, *(np.array_equal(a, b) for a, b in neighbours)])
    alike[1:] &= (inner_block[1:] < 0) & (inner_block[:-1] < 0)
    groups = starts.searchsorted([*(group.start for group in graph.groups), graph.n_units])
    tiles = Tiles(
        starts, columns, first_block, sources, inner_block, alike, groups, np.full(n_tiles, np.inf)
    )
    mirror = pairs.searchsorted(backward)
    return tiles, Patches(target.searchsorted(bounds), block, mirror, offsets[order], masks[order])


def variables_in(graph: Graph, tiles: Tiles) -> NDArray[np.uint64] | None:
    """Flag each variable's first unit, with a word for each tile. None if there are no levels."""
    if not graph.levels:
        return None
    tile, place = _located(graph.starts[: len(graph.levels)], tiles.starts)
    words = np.zeros(len(tiles.inner_block), np.uint64)
    np.bitwise_or.at(words, tile, np.uint64(1) << place.astype(np.uint64))
    return words


def _starts(graph: Graph) -> NDArray[np.int64]:
    starts, n_levels = [0] * bool(graph.levels), 0
    for size in graph.levels:
        if n_levels + size - starts[-1] > TILE:
            starts.append(n_levels)
        n_levels += size
    for group in graph.groups:
        starts += range(max(group.start, n_levels), group.stop, TILE)
    return np.array([*starts, graph.n_units])


def _located(units: Any, starts: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any]]:
    tile = starts.searchsorted(units, "right") - 1
    return tile, units - starts[tile]


def _dense_patches(link: Link, starts: NDArray[np.int64], nodes: Any) -> tuple[NDArray[Any], ...]:
    sources = np.arange(*starts.searchsorted([link.source.start, link.source.stop]))
    targets = np.arange(*starts.searchsorted([link.target.start, link.target.stop]))
    source, target = (grid.ravel() for grid in np.meshgrid(sources, targets))
    source, target = source[source <= target], target[source <= target]

    # In either kind of dense link, a unit is joined to all of the target after its own node.
    units = starts[sources, None] + np.arange(TILE)
    following = nodes[nodes.searchsorted(units, "right").clip(max=len(nodes) - 1)]
    first = following.clip(link.target.start, link.target.stop)
    first = np.where(units < starts[sources + 1, None], first, link.target.stop).ravel()
    degrees = link.target.stop - first
    row_offsets = (np.cumsum(degrees) - degrees).reshape(-1, TILE)[source - sources[0]]
    first = first.reshape(-1, TILE)[source - sources[0]]

    left, right = starts[target, None], starts[target + 1, None]
    skipped = np.clip(first, left, right) - left
    masks = _low_ones(right - left) & ~_low_ones(skipped)
    return source, target, row_offsets + left + skipped - first, masks


def _listed_patches(link: Link, starts: NDArray[np.int64]) -> tuple[NDArray[Any], ...]:
    (source, row), (target, column) = (_located(ends, starts) for ends in link.edges())
    pairs, patch = np.unique(source.astype(np.int64) * len(starts) + target, return_inverse=True)
    offsets = np.full((len(pairs), TILE), link.n_edges)
    np.minimum.at(offsets, (patch, row), np.arange(link.n_edges))
    masks = np.zeros((len(pairs), TILE), np.uint64)
    np.bitwise_or.at(masks, (patch, row), np.uint64(1) << column.astype(np.uint64))
    return *np.divmod(pairs, len(starts)), offsets, masks


def _low_ones(counts: NDArray[np.int64]) -> NDArray[np.uint64]:
    return np.array([2**count - 1 for count in range(TILE + 1)], np.uint64)[counts]
