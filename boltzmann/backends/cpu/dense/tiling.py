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


#: A tile. ``blocks[k, r, c]`` joins unit r of tile `sources[k]` to its unit c, for k in its span.
_TILE = np.dtype(
    [
        ("number", np.int64),
        ("start", np.int64),  # its first unit
        ("n_units", np.int64),
        ("column", np.int64),  # its place in a row of fields, where tiles start on a cache line
        ("width", np.int64),
        ("first_block", np.int64),  # the span
        ("stop_block", np.int64),
        ("inner_block", np.int64),  # the block that joins it to itself, or -1
        ("table_cost", np.float64),  # of its fields by look-up, in row additions
        ("like_previous", np.bool_),  # no inner block, and the same sources as the tile before
        ("is_target", np.bool_),  # of a patch
    ],
    align=True,
)
#: The edges from a tile to itself or to a later one. `mirror` is the block of the transpose.
_PATCH = np.dtype([(name, np.int64) for name in ("source", "target", "block", "mirror")])
#: A unit's edges in a patch: those set in `mask`, whose couplings lie together from `offset` on.
_ROW = np.dtype([("offset", np.int64), ("mask", np.uint64)])


class Tiling(NamedTuple):
    """A graph's tiles, and where the parameter vector keeps their couplings."""

    tiles: NDArray[Any]
    sources: NDArray[np.int64]  # of each block, ascending within a tile
    groups: NDArray[np.int64]  # first tile of each group, then the number of tiles
    patches: NDArray[Any]  # in order of target, then source
    rows: NDArray[Any]  # (patches, 64)


@kept_per_graph
def cut(graph: Graph) -> Tiling:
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
    block, sources = pairs.searchsorted(forward), pairs % n_tiles
    inner_block, is_target = np.full(n_tiles, -1), np.bincount(target, minlength=n_tiles) > 0
    inner_block[target[source == target]] = block[source == target]
    spans = pairs.searchsorted(np.arange(n_tiles + 1) * n_tiles)
    neighbours = pairwise(np.split(sources, spans[1:-1]))
    alike = np.array([False, *(np.array_equal(a, b) for a, b in neighbours)])
    alike[1:] &= (inner_block[1:] < 0) & (inner_block[:-1] < 0)
    sizes = np.diff(starts)
    widths = -(-sizes // LANES) * LANES
    places = np.arange(n_tiles), starts[:-1], sizes, widths.cumsum() - widths, widths
    return Tiling(
        _records(_TILE, *places, spans[:-1], spans[1:], inner_block, np.inf, alike, is_target),
        sources,
        starts.searchsorted([*(group.start for group in graph.groups), graph.n_units]),
        _records(_PATCH, source, target, block, pairs.searchsorted(backward)),
        _records(_ROW, offsets[order], masks[order]),
    )


def variables_in(graph: Graph, tiles: NDArray[Any]) -> NDArray[np.uint64] | None:
    """Flag each variable's first unit, with a word for each tile. None if there are no levels."""
    if not graph.levels:
        return None
    tile, place = _located(graph.starts[: len(graph.levels)], tiles["start"])
    words = np.zeros(len(tiles), np.uint64)
    np.bitwise_or.at(words, tile, np.uint64(1) << place.astype(np.uint64))
    return words


def _records(kind: np.dtype[Any], *columns: Any) -> NDArray[Any]:
    records = np.empty(columns[0].shape, kind)
    for name, column in zip(kind.names or (), columns, strict=True):
        records[name] = column
    return records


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
