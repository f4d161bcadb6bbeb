"""Exact sums for rows that each lack a few cells of their own.

An `Elimination` is planned for one pattern of gaps, which takes longer than a short sum. Here all
rows with equally many gaps are summed together.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.host import sum_softplus
from boltzmann.models import couplings, exact
from boltzmann.models.bit_model import BitModel
from boltzmann.structure.links import Indices
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats
from boltzmann.support.progress import advance

# A longer sum is worth its own plan.
_MOST_TERMS = 2**15
# Laying out so many couplings takes as long as one plan.
_COUPLINGS_PER_PLAN, _MOST_COUPLINGS = 2**15, 2**23
_TERMS_AT_ONCE = 2**17


class Completions(NamedTuple):
    """All ways to fill in some rows, with the hidden units summed out.

    Attributes
    ----------
    rows : ndarray, shape (row,)
    cells : ndarray, shape (row, gap)
    values : ndarray of 0 and 1, shape (way, gap)
    chances : ndarray, shape (row, way)
    log_sums : ndarray, shape (row,)
        log Σ exp(harmony) over each row's free units.
    """

    rows: Indices
    cells: Indices
    values: Floats
    chances: Floats
    log_sums: Floats

    def drawn(self, states: States, generator: np.random.Generator) -> States:
        """Fill in the gaps of these rows of all `states` by a draw, which frees every unit."""
        ends, is_on = self.chances.cumsum(axis=1), states.take(self.rows).is_on
        picks = (ends <= ends[:, -1:] * generator.random((len(ends), 1))).sum(axis=1)
        np.put_along_axis(is_on, self.cells, self.values[picks] > 0, axis=1)
        return States.of(is_on)


def completions(model: BitModel, clamps: States, most_terms: float) -> Iterator[Completions]:
    """Sum over the rows for which this way is the quicker, up to a row cost of `most_terms`.

    Their free units are off.
    """
    graph, n = model.graph, model.graph.n_visible
    if graph.levels or not graph.hidden_are_independent or len(clamps.free) == 1:
        return
    n_gaps = clamps.clamping(graph.hidden).n_free
    most_gaps = np.log2(np.clip(most_terms, 1, _MOST_TERMS) / (graph.n_hidden + 8))
    is_cheap = (n_gaps > 0) & (n_gaps <= most_gaps) & (clamps.n_free == n_gaps + graph.n_hidden)
    if n * graph.n_units > min(_COUPLINGS_PER_PLAN * is_cheap.sum(), _MOST_COUPLINGS):
        return
    J = couplings.block(graph, model.parameters, graph.visible, range(graph.n_units))
    J *= model.unit_type.scale**2
    for count in np.unique(n_gaps[is_cheap]).tolist():
        members = np.flatnonzero(is_cheap & (n_gaps == count))
        values = States.every(np.arange(count), count).is_on.astype(np.float64)
        step = 1 + _TERMS_AT_ONCE // (len(values) * (graph.n_hidden + 1) + graph.n_units)
        for first in range(0, len(members), step):
            rows = members[first : first + step]
            yield Completions(rows, *_summed(model, J, clamps.take(rows), values))
            advance(len(rows) / len(clamps) / 2)


def _summed(model: BitModel, J: Floats, clamps: States, values: Floats) -> tuple[Any, ...]:
    n, (first, second) = len(J), np.triu_indices(values.shape[1], 1)
    cells = np.nonzero(clamps.is_free[:, :n])[1].reshape(len(clamps), -1)
    fields = exact.fields(model, clamps, range(clamps.n_units))
    logs = np.take_along_axis(fields, cells, 1) @ values.T
    logs += J[cells[:, first], cells[:, second]] @ (values[:, first] * values[:, second]).T
    if model.graph.n_hidden:
        hidden, summed = values @ J[:, n:][cells], np.empty(logs.size)
        hidden += fields[:, None, n:]
        sum_softplus(summed, hidden.reshape(logs.size, -1))
        logs += summed.reshape(logs.shape)
    peaks = logs.max(axis=1)
    chances = np.exp(logs - peaks[:, None])
    totals = chances.sum(axis=1)
    log_sums = exact.harmonies(model, clamps) + peaks + np.log(totals)
    return cells, values, chances / totals[:, None], log_sums
