"""Exact float64 sums over some of a model's units, with the others given."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends import get_backend
from boltzmann.backends.cpu.enumeration import apply_sigmoid
from boltzmann.backends.cpu.state_sums import TERM_WORK, StateSums
from boltzmann.backends.cpu.threads import for_ranges
from boltzmann.bit_model import BitModel
from boltzmann.bits import Bits, n_words
from boltzmann.links import Indices, as_slice

Floats = NDArray[np.float64]

_MAX_ENUMERATED = 36
_FIELDS_AT_ONCE, _MANY_ROWS = 2**18, 64


class TooLargeError(ValueError):
    """An exact sum has too many terms to finish."""


def scores(model: BitModel, bits: Bits) -> Floats:
    """Compute the score of each packed state."""
    return _machine(model).scores(bits)


def for_fields(
    model: BitModel,
    bits: Bits,
    units: range,
    use: Callable[[slice, Floats], None],
    work: float = 0,
    out: Floats | None = None,
) -> None:
    """Call ``use(rows, fields of the units)`` on small ranges of rows, in parallel."""
    machine, longest = _machine(model), min(256, 1 + _FIELDS_AT_ONCE // (1 + len(units)))
    is_many = min(len(bits) // 2, longest) >= _MANY_ROWS

    def run(start: int, stop: int) -> None:
        fields = np.empty((stop - start, len(units))) if out is None else out[start:stop]
        machine.fields(bits[start:stop], units, fields, is_many)
        use(slice(start, stop), fields)

    graph = model.graph
    work += len(units) * (TERM_WORK + graph.n_edges / graph.n_units)
    for_ranges(run, len(bits), work, longest)


def conditionals(model: BitModel, bits: Bits, units: range) -> Floats:
    """Compute p(x_i on | all other units) for some units."""
    out = np.empty((len(bits), len(units)))
    for_fields(model, bits, units, lambda _, fields: apply_sigmoid(fields.reshape(-1)), out=out)
    return out


def coupling_block(model: BitModel, rows: range, columns: Indices) -> Floats:
    """Extract the couplings on bits between two sets of units, as a dense array."""
    graph = model.graph
    if graph.is_restricted and rows == graph.visible:
        whole = graph.links[0].matrix(model.parameters[graph.n_units :])
        return whole.take(columns - graph.n_visible, axis=1) * model.coding.scale**2
    return model.sparse_couplings[as_slice(rows)][:, columns].toarray()


class Elimination:
    """A plan for summing over the `free` units.

    A set of them that shares no edge is summed in closed form, and only the rest is enumerated.
    In every method, `bits` are whole states whose free units are off.
    """

    #: The most terms that an exact sum may have: a few minutes on two cores.
    MAX_TERMS = 2**38

    def __init__(self, model: BitModel, free: range | Indices) -> None:
        self.model = model
        free = np.arange(free.start, free.stop) if isinstance(free, range) else free
        self._span = range(int(free[0]), int(free[-1]) + 1) if len(free) else range(0)
        is_summed, inner = np.ones(len(free), bool), None
        n_edges = model.graph.count_edges_among(self._span)
        if len(free) == len(self._span) and n_edges > _MAX_ENUMERATED * len(free):
            is_summed[:] = False  # too dense for any small set to touch every edge
        elif n_edges:
            inner = model.sparse_couplings[free][:, free]
            is_summed = _independent_set(inner)
        order = np.argsort(is_summed, kind="stable")
        #: The free units, enumerated ones first.
        self.units = free[order]
        self.n_enumerated = int(np.count_nonzero(~is_summed))
        self._in_order = np.array_equal(self.units, np.arange(self._span.start, self._span.stop))
        #: Terms per row: infinite where that is beyond counting.
        self.n_terms = np.inf
        if self.n_enumerated <= _MAX_ENUMERATED:
            self.n_terms = 2.0**self.n_enumerated * (len(free) - self.n_enumerated + 4)
            couplings = np.zeros((0, len(free)))
            if inner is not None:
                couplings = inner[order[: self.n_enumerated]].toarray()[:, order]
            self.sums = StateSums(couplings)

    def require(self, n_rows: float, what: str, cure: str) -> None:
        """Raise unless the sum can be done for so many rows."""
        if n_rows * self.n_terms > self.MAX_TERMS:
            states = f"2^{self.n_enumerated}" if np.isfinite(self.n_terms) else "over 2^36"
            rows = f" for each of {n_rows:,.0f} cases" if n_rows > 1 else ""
            raise self.too_large(f"{what} ({states} states{rows})", cure)

    @staticmethod
    def too_large(what: str, cure: str, limit: float = MAX_TERMS) -> TooLargeError:
        """Word the refusal of a sum."""
        return TooLargeError(
            f"The enumeration for {what} is too large to finish: the limit is "
            f"2^{np.log2(limit):.0f} terms. {cure}"
        )

    def log_sums(self, bits: Bits) -> Floats:
        """Compute log Σ exp(score) over the free units, for each row."""
        out = scores(self.model, bits)

        def use(rows: slice, biases: Floats) -> None:
            out[rows] += self.sums.log_totals(biases)

        self.for_biases(bits, use)
        return out

    def log_total(self) -> float:
        """Compute the same for the one state in which all given units are off."""
        bits = np.zeros((1, n_words(self.model.graph.n_units)), np.uint64)
        return float(self.log_sums(bits)[0])

    def probabilities(self, bits: Bits) -> Floats:
        """Compute each free unit's probability of being on, in ascending order of unit."""
        if self._in_order and not self.n_enumerated:
            return conditionals(self.model, bits, self._span)
        out = np.empty((len(bits), len(self.units)))
        ascending = slice(None) if self._in_order else np.argsort(self.units)

        def use(rows: slice, biases: Floats) -> None:
            out[rows] = self.sums.moments(biases, np.ones(len(biases)))[1][:, ascending]

        self.for_biases(bits, use)
        return out

    def moments(self, bits: Bits, row_weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Compute `log_sums`, each row's means, and Σ row weight · ⟨x_e x_j⟩ for enumerated e.

        The last two are in the order of `units`.
        """
        biases = np.empty((len(bits), len(self.units)))
        self.for_biases(bits, biases.__setitem__)
        log_totals, means, pairs = self.sums.moments(biases, row_weights, with_totals=True)
        return scores(self.model, bits) + log_totals, means, pairs

    def for_biases(self, bits: Bits, use: Callable[[slice, Floats], None]) -> None:
        """Call ``use(rows, biases)`` with the fields that the given units put on `units`."""

        def reorder(rows: slice, fields: Floats) -> None:
            use(rows, fields if self._in_order else fields.take(self.units - self._span.start, 1))

        if not len(self.units):
            return
        if self.n_terms < 2**16:
            for_fields(self.model, bits, self._span, reorder, self.n_terms * TERM_WORK)
            return
        # Long sums are split inside a row instead, where Ctrl-C is heard between pieces.
        for start in range(0, len(bits), 256):
            fields = np.empty((len(bits[start : start + 256]), len(self._span)))
            _machine(self.model).fields(bits[start : start + 256], self._span, fields)
            reorder(slice(start, start + 256), fields)


def _machine(model: BitModel) -> Any:
    return model.machine(get_backend("cpu"), np.float64)


def _independent_set(adjacency: Any) -> NDArray[np.bool_]:
    """Pick units that share no edge, fewest neighbours first: the larger side of an RBM."""
    degrees = np.diff(adjacency.indptr)
    chosen, barred = degrees == 0, np.zeros(len(degrees), bool)
    n_barred = 0
    for unit in np.argsort(degrees, kind="stable")[np.count_nonzero(chosen) :]:
        if not barred[unit]:
            neighbours = adjacency.indices[adjacency.indptr[unit] : adjacency.indptr[unit + 1]]
            n_barred += int(np.count_nonzero(~barred[neighbours]))
            chosen[unit], barred[neighbours] = True, True
            if n_barred > _MAX_ENUMERATED:
                break
    return chosen
