"""The three ways in which groups of units are joined.

A link lists its edges (i, j), i < j, in order of i and then j. Its couplings are a slice of
the model's parameter vector in that order, so the edges of one unit to later units are adjacent.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
    """Every edge inside one group of units."""

    source: range

    @property
    def target(self) -> range:
        """The same group as the source."""
        return self.source

    @property
    def n_edges(self) -> int:
        """Number of edges."""
        return self.count_among(self.source)

    def edges(self) -> tuple[Indices, Indices]:
        """Return the lower and the higher unit of each edge."""
        lower, higher = np.triu_indices(len(self.source), 1)
        return lower + self.source.start, higher + self.source.start

    def count_among(self, units: range) -> int:
        """Count the edges with both ends in `units`."""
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


def overlap(a: range, b: range) -> range:
    """Return the units that are in both ranges."""
    return range(max(a.start, b.start), min(a.stop, b.stop))


def as_slice(units: range, origin: int = 0) -> slice:
    """Return the slice that selects `units` from an array that begins at unit `origin`."""
    return slice(units.start - origin, units.stop - origin)
