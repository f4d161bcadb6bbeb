"""The three ways in which groups of units are joined.

A link lists its edges (i, j), i < j, in order of i and then j. Its couplings are a slice of
the model's parameter vector in that order, so the edges of one unit to later units are adjacent.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.support.arguments import require_memory

Indices = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Between:
    """Every edge from one group of units to a later one."""

    source: range
    target: range

    @property
    def n_edges(self) -> int:
        """Number of edges."""
        return len(self.source) * len(self.target)

    def edges(self) -> tuple[Indices, Indices]:
        """Return the lower and the higher unit of each edge."""
        source = np.arange(self.source.start, self.source.stop, dtype=np.int32)
        target = np.arange(self.target.start, self.target.stop, dtype=np.int32)
        return source.repeat(len(target)), np.tile(target, len(source))

    def count_among(self, units: range) -> int:
        """Count the edges with both ends in `units`."""
        return len(overlap(self.source, units)) * len(overlap(self.target, units))

    def matrix(self, couplings: NDArray[np.float64]) -> NDArray[np.float64]:
        """Arrange the couplings as a (source, target) matrix with each edge once."""
        return couplings.reshape(len(self.source), len(self.target))

    def entries(self, matrix: NDArray[np.float64]) -> NDArray[np.float64]:
        """Read each edge's entry from a (source, target) matrix."""
        return matrix.ravel()


@dataclass(frozen=True)
class Within:
    """Every edge inside one group of units, but for those inside a variable.

    With variables, `matrix` and `entries` are left to its `pieces`.
    """

    source: range
    #: The sizes of the categorical variables with which the group begins.
    levels: tuple[int, ...] = ()

    @cached_property
    def pieces(self) -> tuple["Between | Within", ...]:
        """The same edges in the same order: from each variable to all later units, and the rest."""
        starts, stop = [*accumulate(self.levels, initial=self.source.start)], self.source.stop
        strips = (Between(range(a, b), range(b, stop)) for a, b in pairwise(starts) if b < stop)
        return (*strips, Within(range(starts[-1], stop)))

    @property
    def target(self) -> range:
        """The same group as the source."""
        return self.source

    @cached_property
    def n_edges(self) -> int:
        """Number of edges."""
        return self.count_among(self.source)

    def edges(self) -> tuple[Indices, Indices]:
        """Return the lower and the higher unit of each edge."""
        if self.levels:
            return edges_of(self.pieces)
        lower, higher = np.triu_indices(len(self.source), 1)
        return lower + self.source.start, higher + self.source.start

    def count_among(self, units: range) -> int:
        """Count the edges with both ends in `units`."""
        if self.levels:
            return sum(piece.count_among(units) for piece in self.pieces)
        n = len(overlap(self.source, units))
        return n * (n - 1) // 2

    def matrix(self, couplings: NDArray[np.float64]) -> NDArray[np.float64]:
        """Arrange the couplings as a (source, target) matrix with each edge once."""
        n = len(self.source)
        upper = np.zeros((n, n))
        upper[~np.tri(n, dtype=bool)] = couplings
        return upper

    def entries(self, matrix: NDArray[np.float64]) -> NDArray[np.float64]:
        """Read each edge's entry from a (source, target) matrix."""
        return matrix[~np.tri(len(matrix), dtype=bool)]


@dataclass(frozen=True, eq=False)
class Listed:
    """Some of the edges inside one group of units, which starts at unit 0."""

    source: range
    lower: Indices
    higher: Indices

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Listed)
            and self.source == other.source
            and np.array_equal(self.lower, other.lower)
            and np.array_equal(self.higher, other.higher)
        )

    def __hash__(self) -> int:
        return hash((self.source, self.n_edges))

    @property
    def target(self) -> range:
        """The same group as the source."""
        return self.source

    @property
    def n_edges(self) -> int:
        """Number of edges."""
        return len(self.lower)

    def edges(self) -> tuple[Indices, Indices]:
        """Return the lower and the higher unit of each edge."""
        return self.lower, self.higher

    def count_among(self, units: range) -> int:
        """Count the edges with both ends in `units`."""
        return int(np.count_nonzero((self.lower >= units.start) & (self.higher < units.stop)))

    def matrix(self, couplings: NDArray[np.float64]) -> Any:
        """Arrange the couplings as a sparse (source, target) matrix with each edge once."""
        from scipy import sparse

        n = len(self.source)
        return sparse.csr_array((couplings, (self.lower, self.higher)), shape=(n, n))

    def entries(self, matrix: NDArray[np.float64]) -> NDArray[np.float64]:
        """Read each edge's entry from a (source, target) matrix."""
        return matrix[self.lower, self.higher]


Link = Between | Within | Listed


def edges_of(links: Iterable[Link]) -> tuple[Indices, Indices]:
    """Return the lower and the higher unit of each edge of some links."""
    lower, higher = zip(*(link.edges() for link in links), strict=True)
    return np.concatenate(lower, dtype=np.int32), np.concatenate(higher, dtype=np.int32)


def expanded(link: Link, starts: Indices, levels: tuple[int, ...]) -> Link:
    """Restate a link between variables as one between their units, which begin at `starts`."""
    source, target = (
        range(starts[ends.start], starts[ends.stop]) for ends in (link.source, link.target)
    )
    if isinstance(link, Between):
        return Between(source, target)
    if isinstance(link, Within):
        return Within(source, () if source.start else levels)
    from scipy import sparse

    sizes = np.diff(starts)
    n_edges = sizes[link.lower] @ sizes[link.higher]
    require_memory(f"A list of {n_edges:,} edges", 40 * n_edges, "Use fewer levels or edges.")
    members = sparse.csr_array((np.ones(len(source)), np.arange(len(source)), starts))
    joined = sparse.csr_array(members.T @ link.matrix(np.ones(link.n_edges)) @ members)
    lower, higher = joined.sorted_indices().nonzero()
    return Listed(source, lower.astype(np.int32), higher.astype(np.int32))


def overlap(a: range, b: range) -> range:
    """Return the units that are in both ranges."""
    return range(max(a.start, b.start), min(a.stop, b.stop))


def as_slice(units: range, origin: int = 0) -> slice:
    """Return the slice that selects `units` from an array that begins at unit `origin`."""
    return slice(units.start - origin, units.stop - origin)
