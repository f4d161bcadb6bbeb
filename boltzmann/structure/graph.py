"""Which units a machine has and which pairs are joined."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from itertools import accumulate, pairwise
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from boltzmann.structure.links import Between, Indices, Link, Listed, Within, edges_of, expanded
from boltzmann.support.arguments import numeric_array, require_memory, whole_number

_Derived = TypeVar("_Derived")
_SELF_LOOP = "is a self-loop; a unit's own term belongs in its bias"


@dataclass(frozen=True, repr=False)
class Graph:
    """Groups of units joined by links. Visible units come first.

    Build one with a class method. A sweep visits the groups in order: a group with no inner
    edge is drawn as a block, and any other unit by unit.

    Attributes
    ----------
    n_visible : int
        Number of visible units.
    groups : tuple of range
        The units of each group.
    links : tuple
        The edges, as links between or within groups.
    labels : tuple or None
        A label for each unit, if the graph came from labelled nodes.
    levels : tuple of int
        In the graph of a categorical model, how many of the visible units each variable has.
        Otherwise empty.
    """

    n_visible: int
    groups: tuple[range, ...]
    links: tuple[Link, ...]
    labels: tuple[Hashable, ...] | None = field(default=None, hash=False)
    levels: tuple[int, ...] = ()
    _variables: "Graph | None" = None

    @classmethod
    def full(cls, n_visible: int, n_hidden: int = 0) -> Self:
        """Join every pair of units, hidden pairs too."""
        n_visible, units = _one_group(n_visible, n_hidden)
        return cls(n_visible, (units,), (Within(units),))

    @classmethod
    def restricted(cls, n_visible: int, n_hidden: int) -> Self:
        """Join every visible unit to every hidden unit, and nothing else."""
        return cls.layered(whole_number("n_visible", n_visible), whole_number("n_hidden", n_hidden))

    @classmethod
    def semi_restricted(cls, n_visible: int, n_hidden: int) -> Self:
        """Join every pair of units except the hidden pairs."""
        plain = cls.restricted(n_visible, n_hidden)
        return cls(plain.n_visible, plain.groups, (Within(plain.groups[0]), *plain.links))

    @classmethod
    def layered(cls, *sizes: int) -> Self:
        """Join each layer to the next: a deep machine. The first layer is visible.

        Parameters
        ----------
        *sizes : int
            Units in each layer, as separate arguments or as one list.
        """
        sizes = _unwrapped(sizes)
        if len(sizes) < 2:
            raise ValueError("A layered graph needs at least two layers, as in layered(784, 500).")
        bounds = accumulate((whole_number("A layer's size", size) for size in sizes), initial=0)
        groups = tuple(range(start, stop) for start, stop in pairwise(bounds))
        return cls(len(groups[0]), groups, tuple(Between(a, b) for a, b in pairwise(groups)))

    @classmethod
    def from_edges(cls, edges: ArrayLike, n_visible: int, n_hidden: int = 0) -> Self:
        """Join the listed pairs of units.

        Parameters
        ----------
        edges : array_like of int, shape (n_edges, 2)
            Direction and order do not matter, and a repeated edge counts once.
        n_visible, n_hidden : int
            Units ``0 .. n_visible - 1`` are visible and the rest hidden.
        """
        n_visible, units = _one_group(n_visible, n_hidden)
        keys = np.sort(edge_keys(edges, len(units)))
        lower, higher = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(units))

        complete = cls.full(n_visible, n_hidden)
        if len(lower) == complete.n_edges:
            return complete
        crossing = np.count_nonzero((lower < n_visible) & (higher >= n_visible))
        if n_hidden and crossing == n_visible * n_hidden:
            if len(lower) == crossing:
                return cls.restricted(n_visible, n_hidden)
            semi = cls.semi_restricted(n_visible, n_hidden)
            if len(lower) == semi.n_edges and lower[-1] < n_visible:
                return semi
        link = Listed(units, lower.astype(np.int32), higher.astype(np.int32))
        return cls(n_visible, (units,), (link,))

    @classmethod
    def lattice(cls, *sides: int, periodic: bool | Sequence[bool] = False) -> Self:
        """Join each point of a grid to its nearest neighbours. Units are numbered row by row.

        Parameters
        ----------
        *sides : int
            Points along each axis, as separate arguments or as one tuple.
        periodic : bool or sequence of bool
            Whether all axes, or each one, wrap around. An axis of two points has one edge.
        """
        shape = [whole_number("A side", side) for side in _unwrapped(sides)]
        n = whole_number("The number of points", math.prod(shape) if shape else 0)
        require_memory(f"A lattice of {n:,} units", 100 * n * len(shape), "Use fewer units.")
        if np.shape(periodic) not in ((), (len(shape),)):
            raise ValueError(f"periodic must be one flag or one per axis, not {periodic!r}.")
        units, edges = np.arange(n).reshape(shape), []
        for axis, is_ring in enumerate(np.broadcast_to(periodic, len(shape))):
            pairs = np.stack([units, np.roll(units, -1, axis)], axis=-1).swapaxes(0, axis)
            edges.append((pairs if is_ring and shape[axis] > 2 else pairs[:-1]).reshape(-1, 2))
        return cls.from_edges(np.concatenate(edges), n)

    @classmethod
    def from_networkx(cls, graph: Any, hidden: Iterable[Hashable] = ()) -> Self:
        """Take the nodes and edges of a NetworkX graph, whatever their direction.

        Nodes 0 to n - 1 become those units. Any others keep their order and become `labels`.

        Parameters
        ----------
        graph : networkx.Graph
        hidden : iterable, optional
            The nodes that are hidden. They are moved to the end.
        """
        return cls.from_labelled_edges(require_networkx(graph).nodes, graph.edges(), hidden)[0]

    @classmethod
    def from_labelled_edges(
        cls, nodes: Iterable[Hashable], edges: Iterable[Any], hidden: Iterable[Hashable]
    ) -> tuple[Self, Indices]:
        """Count off labelled nodes, and return the graph and each edge's pair of units."""
        nodes, hidden = dict.fromkeys(nodes), dict.fromkeys(hidden)
        if strays := [node for node in hidden if node not in nodes]:
            raise ValueError(f"hidden names {strays[0]!r}, which is not in the graph.")
        numbers = range(len(nodes))
        order = sorted(numbers if set(nodes) == set(numbers) else nodes, key=hidden.__contains__)
        number = {node: unit for unit, node in enumerate(order)}
        pairs = np.array([(number[a], number[b]) for a, b in edges], np.int64).reshape(-1, 2)
        if len(loops := pairs[pairs[:, 0] == pairs[:, 1]]):
            raise ValueError(f"The edge {(order[loops[0, 0]],) * 2} {_SELF_LOOP}.")
        graph = cls.from_edges(pairs, len(order) - len(hidden), len(hidden))
        return graph.with_labels(None if order == list(numbers) else order), pairs

    def with_labels(self, labels: Any) -> Self:
        """Make a graph like this one whose units have these labels, or none."""
        if self._variables:
            return replace(self, _variables=self._variables.with_labels(labels))
        labels = None if labels is None else tuple(labels)
        if labels is not None and not len(labels) == len(set(labels)) == self.n_units:
            raise ValueError(f"Give {self.n_units} different labels, one per unit.")
        return replace(self, labels=labels)

    def with_levels(self, levels: tuple[int, ...]) -> "Graph":
        """Give each visible node a unit per level. Not part of the public interface."""
        nodes = self.variables
        if not levels:
            return nodes
        starts = np.r_[0, np.cumsum([*levels, *[1] * nodes.n_hidden])]
        groups = tuple(range(starts[group.start], starts[group.stop]) for group in nodes.groups)
        links = tuple(expanded(link, starts, levels) for link in nodes.links)
        return Graph(sum(levels), groups, links, None, levels, nodes)

    @property
    def variables(self) -> "Graph":
        """The graph with one node for each variable and hidden unit: itself, if no levels."""
        return self._variables or self

    @cached_property
    def starts(self) -> Indices:
        """The first unit of each node of `variables`, and then the number of units."""
        firsts = np.cumsum([0, *self.levels])
        return np.r_[firsts[:-1], np.arange(firsts[-1], self.n_units + 1)]

    @cached_property
    def n_units(self) -> int:
        """Number of units, visible and hidden."""
        return self.groups[-1].stop

    @property
    def n_hidden(self) -> int:
        """Number of hidden units."""
        return self.n_units - self.n_visible

    @property
    def visible(self) -> range:
        """The visible units."""
        return range(self.n_visible)

    @property
    def hidden(self) -> range:
        """The hidden units."""
        return range(self.n_visible, self.n_units)

    @property
    def layers(self) -> tuple[range, ...]:
        """The visible units, then each hidden layer. Only a layered graph has more than one."""
        return self.groups if len(self.groups) > 1 else (self.visible, self.hidden)

    @cached_property
    def n_edges(self) -> int:
        """Number of edges."""
        return sum(link.n_edges for link in self.links)

    @cached_property
    def n_visible_ends(self) -> int:
        """The sum of the visible units' degrees."""
        return (
            self.n_edges
            + self.count_edges_among(self.visible)
            - self.count_edges_among(self.hidden)
        )

    @property
    def n_parameters(self) -> int:
        """One bias per unit, then one coupling per edge."""
        return self.n_units + self.n_edges

    @cached_property
    def pieces(self) -> tuple[tuple[Link, slice], ...]:
        """Links that can each be one matrix, and where their couplings lie in the parameters."""
        links = [piece for link in self.links for piece in getattr(link, "pieces", [link])]
        return tuple(zip(links, self._slices_of(links), strict=True))

    @property
    def mean_degree(self) -> float:
        """Mean number of neighbours."""
        return 2 * self.n_edges / self.n_units

    @cached_property
    def link_slices(self) -> tuple[slice, ...]:
        """Where each link's couplings lie in the parameter vector."""
        return self._slices_of(self.links)

    def _slices_of(self, links: Iterable[Link]) -> tuple[slice, ...]:
        bounds = accumulate((link.n_edges for link in links), initial=self.n_units)
        return tuple(slice(start, stop) for start, stop in pairwise(bounds))

    @cached_property
    def hidden_are_independent(self) -> bool:
        """Whether no edge joins two hidden units, so that they can be summed in closed form."""
        return self.count_edges_among(self.hidden) == 0

    @property
    def is_restricted(self) -> bool:
        """Whether this is the graph of an RBM."""
        return self.links == (Between(self.visible, self.hidden),)

    @property
    def is_full(self) -> bool:
        """Whether this is the graph of a full machine."""
        return self.links == (Within(range(self.n_units), self.levels),)

    @cached_property
    def is_sparse(self) -> bool:
        """Whether the edges are listed and so few that a sweep goes colour by colour."""
        is_listed = isinstance(self.links[0], Listed) and not self.levels
        return is_listed and self.mean_degree <= max(8, self.n_units / 16)

    @cached_property
    def n_sequential(self) -> int:
        """Number of units that a sweep updates one after another."""
        joined = (group for group in self.groups if self.count_edges_among(group))
        return 0 if self.is_sparse else sum(map(len, joined))

    @cached_property
    def last_block(self) -> range:
        """The last group if it has no inner edge and no levels, and otherwise no units."""
        last = self.groups[-1]
        is_block = not self.count_edges_among(last) and last.start >= sum(self.levels)
        return last if is_block else range(self.n_units, self.n_units)

    def degrees(self) -> Indices:
        """Count each unit's neighbours."""
        counts = np.zeros(self.n_units, np.int64)
        for link, _ in self.pieces:
            if isinstance(link, Listed):
                counts += np.bincount(np.concatenate(link.edges()), minlength=self.n_units)
                continue
            for own, other in dict.fromkeys(
                [(link.source, link.target), (link.target, link.source)]
            ):
                counts[own.start : own.stop] += len(other) - (own == other)
        return counts

    def count_edges_among(self, units: range) -> int:
        """Count the edges with both ends in `units`."""
        return sum(link.count_among(units) for link in self.links)

    def edges(self) -> tuple[Indices, Indices]:
        """Return the lower and the higher unit of each edge, in the order of the parameters."""
        return edges_of(link for link, _ in self.pieces)

    def __repr__(self) -> str:
        nodes = f" in {len(self.levels)} variables" * bool(self.levels)
        sizes = f"{self.n_visible} visible{nodes}, {self.n_hidden} hidden"
        return f"Graph({sizes}, {self.n_edges:,} edges)"


def kept_per_graph(derive: Callable[[Graph], _Derived]) -> Callable[[Graph], _Derived]:
    """Keep a function's result for as long as the graph lives, but out of the graph's pickle."""
    kept: WeakKeyDictionary[Graph, _Derived] = WeakKeyDictionary()

    @wraps(derive)
    def remembering(graph: Graph) -> _Derived:
        return kept.get(graph) or kept.setdefault(graph, derive(graph))

    return remembering


def edge_keys(edges: ArrayLike, n_units: int) -> Indices:
    """Validate pairs of units and number each as ``lower * n_units + higher``."""
    pairs = numeric_array("edges", edges)
    if pairs.size == 0:
        return np.empty(0, np.int64)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise ValueError(
            f"edges must be pairs of unit numbers, with shape (n_edges, 2), not {pairs.dtype} "
            f"values with shape {pairs.shape}."
        )
    lower = np.minimum(pairs[:, 0], pairs[:, 1]).astype(np.int64)
    higher = np.maximum(pairs[:, 0], pairs[:, 1]).astype(np.int64)
    for faulty, fault in (
        ((lower < 0) | (higher >= n_units), f"names a unit outside 0 to {n_units - 1}"),
        (lower == higher, _SELF_LOOP),
    ):
        if faulty.any():
            raise ValueError(f"The edge {tuple(pairs[faulty.argmax()].tolist())} {fault}.")
    return lower * n_units + higher


def _one_group(n_visible: int, n_hidden: int) -> tuple[int, range]:
    n_visible = whole_number("n_visible", n_visible)
    return n_visible, range(n_visible + whole_number("n_hidden", n_hidden, minimum=0))


def require_networkx(graph: Any) -> Any:
    """Check an argument without importing NetworkX."""
    if not hasattr(graph, "is_multigraph"):
        raise TypeError(f"graph must be a NetworkX graph, not {type(graph).__name__}.")
    return graph


def _unwrapped(sizes: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(sizes[0]) if len(sizes) == 1 and np.ndim(sizes[0]) == 1 else sizes
