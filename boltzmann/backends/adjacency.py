"""A sparse graph's neighbour lists, with its units sorted into sets that share no edge."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.cpu.toolkit.compiler import kernel
from boltzmann.structure.graph import Graph, kept_per_graph
from boltzmann.structure.links import Indices


class Adjacency(NamedTuple):
    """Unit i's entries run from ``first_entry[i]`` to ``first_entry[i + 1]``."""

    first_entry: NDArray[np.int64]
    neighbours: NDArray[np.int32]
    places: NDArray[np.int64]  # of each entry's coupling in the parameter vector
    order: NDArray[np.int32]  # the units, colour by colour
    first_of_colour: NDArray[np.int64]  # positions in `order`, then the number of units


@kept_per_graph
def adjacency_of(graph: Graph) -> Adjacency:
    """List the neighbours, and colour each unit with the first colour that none of them has.

    In a dense graph each unit is its own colour, so that units keep their order.
    """
    n, (lower, higher) = graph.n_units, graph.edges()
    degrees = np.bincount(lower, minlength=n) + np.bincount(higher, minlength=n)
    first_entry = np.concatenate([[0], np.cumsum(degrees)])
    neighbours, places = np.empty(2 * len(lower), np.int32), np.empty(2 * len(lower), np.int64)
    colours, seen_by = np.zeros(n, np.int32), np.full(degrees.max() + 1, -1)
    _list_entries(neighbours, places, first_entry.copy(), lower, higher)
    if graph.is_sparse:
        _colour(colours, seen_by, first_entry, neighbours)
    else:
        colours = np.arange(n, dtype=np.int32)
    order = np.argsort(colours, kind="stable").astype(np.int32)
    first_of_colour = np.concatenate([[0], np.cumsum(np.bincount(colours))])
    return Adjacency(first_entry, neighbours, places, order, first_of_colour)


def edges_between(
    graph: Graph, rows: Indices, columns: Indices
) -> tuple[Indices, Indices, Indices]:
    """List the edges between two sets of units, row by row.

    Returns each one's position in `rows`, in `columns`, and in the parameter vector.
    """
    adjacency, position = adjacency_of(graph), np.full(graph.n_units, -1)
    position[columns] = np.arange(len(columns))
    ends = adjacency.first_entry[rows + 1]
    degrees = ends - adjacency.first_entry[rows]
    row = np.arange(len(rows)).repeat(degrees)
    entries = np.arange(len(row)) + (ends - degrees.cumsum())[row]
    column = position[adjacency.neighbours[entries]]
    kept = np.flatnonzero(column >= 0)
    return row[kept], column[kept], adjacency.places[entries[kept]]


@kernel
def _list_entries(neighbours: Any, places: Any, ends: Any, lower: Any, higher: Any) -> None:
    for edge in range(len(lower)):
        for unit, other in ((lower[edge], higher[edge]), (higher[edge], lower[edge])):
            neighbours[ends[unit]], places[ends[unit]] = other, len(ends) - 1 + edge
            ends[unit] += 1


@kernel
def _colour(colours: Any, seen_by: Any, first_entry: Any, neighbours: Any) -> None:
    for unit in range(len(colours)):
        for other in neighbours[first_entry[unit] : first_entry[unit + 1]]:
            if other < unit:
                seen_by[colours[other]] = unit
        while seen_by[colours[unit]] == unit:
            colours[unit] += 1
