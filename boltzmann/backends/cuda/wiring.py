"""A graph's couplings on the card, cut into the stages of a sweep."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.adjacency import adjacency_of
from boltzmann.backends.cuda import kernels
from boltzmann.backends.cuda.toolchain import prepare, xp
from boltzmann.backends.interface import Array
from boltzmann.graph import Graph
from boltzmann.links import Between, as_slice

_CELLS_AT_ONCE = 2**26


class Stage(NamedTuple):
    """Units whose fields are computed together."""

    units: Array
    #: Takes (fields, states), and returns a function that sets the fields to J · states.
    bind: Callable[[Array, Array], Callable[[], None]]
    #: The couplings among the units, or None if they share no edge.
    inner: Array | None


class DenseWiring:
    """One matrix per link. cuBLAS computes the fields of a block, or of a panel of a group."""

    def __init__(self, graph: Graph, dtype: np.dtype[Any]) -> None:
        self._graph = graph
        self._matrices = [xp.zeros((len(k.source), len(k.target)), dtype) for k in graph.links]
        self._edges = [
            None
            if isinstance(link, Between)
            else [xp.asarray(ends - link.source.start, np.int32) for ends in link.edges()]
            for link in graph.links
        ]
        self.stages = []
        for group in graph.groups:
            n_parts = -(-len(group) // kernels.PANEL) if graph.count_edges_among(group) else 1
            bounds = np.linspace(group.start, group.stop, n_parts + 1).round().astype(int).tolist()
            self.stages += [self._stage(group, range(*ends)) for ends in pairwise(bounds)]

    @staticmethod
    def n_bytes(graph: Graph, dtype: np.dtype[Any]) -> int:
        """Estimate the memory that the matrices take, with room to compute their moments."""
        return sum(len(k.source) * len(k.target) for k in graph.links) * (2 * dtype.itemsize + 4)

    def _stage(self, group: range, units: range) -> Stage:
        part, terms, inner = slice(units.start - group.start, units.stop - group.start), [], None
        for link, matrix in zip(self._graph.links, self._matrices, strict=True):
            if link.source == group:
                terms.append((matrix[part], as_slice(link.target)))
                inner = matrix[part, part] if link.target == group else inner
            elif link.target == group:
                terms.append((matrix.T[part], as_slice(link.source)))

        def bind(fields: Array, states: Array) -> Callable[[], None]:
            (first, source), *others = [(matrix, states[rows]) for matrix, rows in terms]

            def compute() -> None:
                xp.dot(first, source, out=fields)
                for matrix, other in others:
                    xp.add(fields, xp.dot(matrix, other), out=fields)

            return compute

        in_order = self._graph.count_edges_among(units) > 0
        numbers = xp.arange(units.start, units.stop, dtype=np.int32)
        return Stage(numbers, bind, inner if in_order else None)

    def load(self, parameters: Array, factor: float) -> None:
        """Take the couplings, times `factor`."""
        for matrix, edges, where in self._by_link():
            if edges is None:
                xp.multiply(parameters[where].reshape(matrix.shape), factor, out=matrix)
            else:
                matrix[edges[0], edges[1]] = matrix[edges[1], edges[0]] = parameters[where] * factor

    def products(self, weighted: Array, values: Array, out: Array) -> None:
        """Write Σ over chains of weighted_i · values_j for each edge."""
        for link, (matrix, edges, where) in zip(self._graph.links, self._by_link(), strict=True):
            sides = weighted[as_slice(link.source)], values[as_slice(link.target)].T
            if edges is None:
                xp.dot(*sides, out=out[where].reshape(matrix.shape))
            else:
                out[where] = xp.dot(*sides)[edges[0], edges[1]]

    def _by_link(self) -> Any:
        return zip(self._matrices, self._edges, self._graph.link_slices, strict=True)


class SparseWiring:
    """Neighbour lists. A stage is a colour."""

    def __init__(self, graph: Graph, dtype: np.dtype[Any]) -> None:
        adjacency = adjacency_of(graph)
        self._lists = xp.asarray(adjacency.first_entry), xp.asarray(adjacency.neighbours)
        self._places, self._n_units = xp.asarray(adjacency.places), graph.n_units
        self._edges = [xp.asarray(ends) for ends in graph.edges()]
        self._couplings = xp.empty(len(adjacency.places), dtype)
        colours = np.split(adjacency.order, adjacency.first_of_colour[1:-1])
        self.stages = [self._stage(xp.asarray(units)) for units in colours]

    @staticmethod
    def n_bytes(graph: Graph, dtype: np.dtype[Any]) -> int:
        """Estimate the memory that the lists take."""
        return graph.n_edges * (32 + 4 * dtype.itemsize)

    def _stage(self, units: Array) -> Stage:
        def bind(fields: Array, states: Array) -> Callable[[], None]:
            arguments = fields, states, units, *self._lists, self._couplings
            return prepare(kernels.sparse_fields, *arguments, n_threads=fields.size)

        return Stage(units, bind, None)

    def load(self, parameters: Array, factor: float) -> None:
        """Take the couplings, times `factor`."""
        xp.multiply(parameters.take(self._places), factor, out=self._couplings)

    def products(self, weighted: Array, values: Array, out: Array) -> None:
        """Write Σ over chains of weighted_i · values_j for each edge."""
        step = max(1, _CELLS_AT_ONCE // values.shape[1])
        for first in range(0, len(self._edges[0]), step):
            lower, higher = (ends[first : first + step] for ends in self._edges)
            sums = (weighted.take(lower, axis=0) * values.take(higher, axis=0)).sum(axis=1)
            out[self._n_units :][first : first + step] = sums
