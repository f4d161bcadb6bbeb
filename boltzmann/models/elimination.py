"""Exact float64 sums over some of a model's units, with the others given."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.costs import MOST_TERMS, TERM_WORK
from boltzmann.backends.host import LevelSums, StateSums, edges_between
from boltzmann.models.bit_model import BitModel
from boltzmann.models.exact import conditionals, fields, for_fields, harmonies
from boltzmann.structure.graph import Graph
from boltzmann.structure.links import Indices
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats

_MAX_ENUMERATED = 36
# Sums over levels go state by state, and not 16 at a time.
_TERMS_PER_LEVEL = 8
_LONG_SUM, _ROWS_OF_LONG_SUMS = 2**16, 256
_NO_EDGES: tuple[Indices, ...] = (np.empty(0, np.intp),) * 3
# A fit asks for the same plan many times. Those kept have no model, which would keep the graph.
_PLANS_OF_ALL: "WeakKeyDictionary[Graph, Elimination]" = WeakKeyDictionary()


class TooLargeError(ValueError):
    """An exact sum has too many terms to finish."""


class Elimination:
    """A plan for summing over the `free` units.

    A set of them that shares no edge is summed in closed form, and only the rest is enumerated.
    In every method, `states` have those units off.
    """

    def __init__(self, model: BitModel, free: range | Indices) -> None:
        self.model = model
        free = np.arange(free.start, free.stop) if isinstance(free, range) else free
        self._span = range(int(free[0]), int(free[-1]) + 1) if len(free) else range(0)
        graph, nodes = model.graph, free
        if graph.levels:
            nodes = graph.starts.searchsorted(
                np.intersect1d(graph.starts, free, assume_unique=True)
            )
        sizes = graph.starts[nodes + 1] - graph.starts[nodes]
        n_states = np.where(nodes < len(graph.levels), sizes, 2)
        is_summed, edges = _closed_form(graph.variables, nodes, np.log2(n_states))
        is_unit_summed = is_summed.repeat(sizes)
        order, by_node = (np.argsort(each, kind="stable") for each in (is_unit_summed, is_summed))
        #: The free units, enumerated ones first.
        self.units = free[order]
        self.n_enumerated = len(free) - int(np.count_nonzero(is_unit_summed))
        self._in_order = bool(len(free) == len(self._span) and (self.units == free).all())
        #: In that order, the units and the states of each variable or lone unit.
        self.sizes, self._n_states = sizes[by_node], n_states[by_node]
        self._has_levels = bool(len(nodes) and nodes[0] < len(graph.levels))
        self._bits = float(np.log2(n_states[~is_summed]).sum())
        #: Terms per row: infinite where that is beyond counting.
        self.n_terms = np.inf
        if self._bits <= _MAX_ENUMERATED:
            self.n_terms = 2.0**self._bits * (len(free) - self.n_enumerated + 4)
            self.n_terms *= _TERMS_PER_LEVEL if self._has_levels else 1
        #: Edges from enumerated to free units: their ends' positions in `units`, their places.
        self.inner_edges = _NO_EDGES
        if self.n_enumerated and np.isfinite(self.n_terms):
            if graph.levels:
                self.inner_edges = edges_between(graph, self.units[: self.n_enumerated], self.units)
            else:
                (rows, columns, places), position = edges, order.argsort()
                kept = np.flatnonzero(~is_summed[rows])
                self.inner_edges = position[rows[kept]], position[columns[kept]], places[kept]

    @classmethod
    def of_all(cls, model: BitModel) -> "Elimination":
        """Plan the sum over every unit."""
        if (plan := _PLANS_OF_ALL.get(model.graph)) is None:
            plan = cls(model, range(model.graph.n_units))
            _PLANS_OF_ALL[model.graph] = plan.for_model(None)
        return plan.for_model(model)

    def for_model(self, model: Any) -> Self:
        """Use the same plan for another model on the same graph."""
        plan = copy.copy(self)
        plan.model = model
        plan.__dict__.pop("sums", None)
        return plan

    @cached_property
    def sums(self) -> StateSums | LevelSums:
        """The sums over the free units, as a function of their biases."""
        couplings = np.zeros((self.n_enumerated, len(self.units)))
        rows, columns, places = self.inner_edges
        couplings[rows, columns] = self.model.parameters[places] * self.model.unit_type.scale**2
        if self._has_levels:
            return LevelSums(couplings, self.sizes, self._n_states)
        return StateSums(couplings)

    def require(self, n_rows: float, what: str, cure: str) -> None:
        """Raise unless the sum can be done for so many rows."""
        if n_rows * self.n_terms > MOST_TERMS:
            is_counted = np.isfinite(self.n_terms)
            states = f"2^{self._bits:.0f}" if is_counted else f"over 2^{_MAX_ENUMERATED}"
            rows = f" for each of {n_rows:,.0f} cases" if n_rows > 1 else ""
            raise self.too_large(f"{what} ({states} states{rows})", cure)

    @staticmethod
    def too_large(what: str, cure: str, limit: float = MOST_TERMS) -> TooLargeError:
        """Word the refusal of a sum."""
        return TooLargeError(
            f"The enumeration for {what} is too large to finish: the limit is "
            f"2^{np.log2(limit):.0f} operations. {cure}"
        )

    def log_sums(self, states: States) -> Floats:
        """Compute log Σ exp(harmony) over the free units, for each row."""
        out = harmonies(self.model, states)

        def use(rows: slice, biases: Floats) -> None:
            out[rows] += self.sums.log_totals(biases)

        self.for_biases(states, use)
        return out

    def free_energies(self, states: States) -> Floats:
        """Compute -log Σ exp(-E) over the free units, for each row."""
        return self.model.constant - self.log_sums(states)

    def log_total(self) -> float:
        """Compute the same for the one state in which all given units are off."""
        return float(self.log_sums(States.off(1, self.model.graph.n_units))[0])

    def probabilities(self, states: States) -> Floats:
        """Compute each free unit's probability of being on, in ascending order of unit."""
        if self._in_order and not self.n_enumerated:
            return conditionals(self.model, states, self._span)
        out = np.empty((len(states), len(self.units)))
        ascending = slice(None) if self._in_order else np.argsort(self.units)

        def use(rows: slice, biases: Floats) -> None:
            out[rows] = self.sums.moments(biases, np.ones(len(biases)))[1][:, ascending]

        self.for_biases(states, use)
        return out

    def moments(self, states: States, row_weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Compute `log_sums`, each row's means, and Σ row weight · ⟨x_e x_j⟩ for enumerated e.

        The last two are in the order of `units`.
        """
        biases = np.empty((len(states), len(self.units)))
        self.for_biases(states, biases.__setitem__)
        log_totals, means, pairs = self.sums.moments(biases, row_weights, with_totals=True)
        return harmonies(self.model, states) + log_totals, means, pairs

    def for_biases(self, states: States, use: Callable[[slice, Floats], None]) -> None:
        """Call ``use(rows, biases)`` with the fields that the given units put on `units`."""

        def reorder(rows: slice, biases: Floats) -> None:
            use(rows, biases if self._in_order else biases.take(self.units - self._span.start, 1))

        if not len(self.units):
            return
        if self.n_terms < _LONG_SUM:
            for_fields(self.model, states, self._span, reorder, self.n_terms * TERM_WORK)
            return
        # Long sums are split inside a row instead, where Ctrl-C is heard between pieces.
        for start in range(0, len(states), _ROWS_OF_LONG_SUMS):
            rows = slice(start, start + _ROWS_OF_LONG_SUMS)
            reorder(rows, fields(self.model, states.take(rows), self._span))


def _closed_form(
    graph: Graph, nodes: Indices, bits: Floats
) -> tuple[NDArray[np.bool_], tuple[Indices, ...]]:
    """Flag the nodes that are not to be enumerated. Each has so many `bits` of states.

    Also returns the edges among the nodes, if they are few enough for a sum.
    """
    span = range(int(nodes[0]), int(nodes[-1]) + 1) if len(nodes) else range(0)
    n_edges = graph.count_edges_among(span)
    if len(nodes) == len(span) and n_edges > _MAX_ENUMERATED * len(nodes):
        # Too dense for any small set to touch every edge.
        return np.zeros(len(nodes), bool), _NO_EDGES
    if not n_edges:
        return np.ones(len(nodes), bool), _NO_EDGES
    edges = edges_between(graph, nodes, nodes)
    return _independent_set(bits, *edges[:2]), edges


def _independent_set(bits: Floats, rows: Indices, columns: Indices) -> NDArray[np.bool_]:
    """Pick nodes that share no edge, cheapest neighbours first: the larger side of an RBM."""
    degrees, costs = (np.bincount(rows, each, len(bits)) for each in (None, bits[columns]))
    chosen, ends = degrees == 0, [0, *degrees.cumsum().tolist()]
    picked = []
    barred: set[int] = set()
    for unit in np.lexsort((costs, ~chosen))[np.count_nonzero(chosen) :].tolist():
        if unit not in barred:
            picked.append(unit)
            barred.update(columns[ends[unit] : ends[unit + 1]].tolist())
            if len(barred) > _MAX_ENUMERATED:
                break
    chosen[picked] = True
    return chosen
