"""One number for each pair of categorical variables: how strongly they are coupled."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from boltzmann.inference.mean_field import features
from boltzmann.models import couplings
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import draw_equilibrium, warn_of_draws
from boltzmann.structure.links import as_slice
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats, whole_number

_ROWS = 1000


def coupling_scores(
    model: BoltzmannMachine, data: Any = None, *, leave_out: Hashable = None, corrected: bool = True
) -> Floats:
    """Score each pair of variables by the size of its block of couplings, as contact maps do.

    F_ij is the Frobenius norm of the block J_ij(a, b) in the zero-sum gauge, where its rows and
    columns add up to zero. The score is ``F_ij - F_i· F_·j / F_··``, with dots for means over the
    other variables: the average product correction of Dunn et al. 2008.

    Hidden units add W C Wᵀ to J, where C is their mean covariance given a row, by linear response.
    That is the second order of the free energy in the visible units.

    Parameters
    ----------
    model : BoltzmannMachine
        With `levels`.
    data : array_like, shape (n_rows, n_visible), optional
        The rows for C, of which up to 1,000 are used. By default draws from the model.
    leave_out : int or str, optional
        A level, by number or by its text, to leave out of the norm once the gauge is fixed. The
        gap of an alignment is 0.
    corrected : bool
        Whether to subtract the average product.

    Returns
    -------
    ndarray, shape (n_visible, n_visible)
        Symmetric, with a zero diagonal.
    """
    if not require_model(model).levels:
        raise ValueError(f"{model} has no levels. Use its couplings, or bz.effective_couplings.")
    graph, n = model.graph, model.n_visible
    is_kept = np.concatenate([_kept(labels, leave_out) for labels in model.categories or ()])
    if leave_out is not None and is_kept.all():
        raise ValueError(f"leave_out is {leave_out!r}, but no variable has that level.")
    norms = couplings.block_norms(graph, n, linear_response(model, data), is_kept)
    if corrected and norms.any():
        sums = norms.sum(axis=0)
        norms -= np.outer(sums, sums) * (n / (n - 1) / sums.sum())
        np.fill_diagonal(norms, 0)
    return norms


def linear_response(model: BoltzmannMachine, data: Any) -> Callable[[range, range], Floats]:
    """Make the function that gives a part of J + W C Wᵀ, for two ranges of visible units."""
    graph = model.graph
    to_hidden = couplings.block(graph, model.parameters, graph.visible, graph.hidden)
    response = to_hidden @ _hidden_covariance(model, data) if model.n_hidden else to_hidden

    def part_of(rows: range, columns: range) -> Floats:
        through_hidden = response[as_slice(rows)] @ to_hidden[as_slice(columns)].T
        return couplings.block(graph, model.parameters, rows, columns) + through_hidden

    return part_of


def _kept(labels: tuple[Hashable, ...], leave_out: Any) -> Any:
    if leave_out is None or isinstance(leave_out, str):
        return np.array([str(label) != leave_out for label in labels])
    return np.arange(len(labels)) != whole_number("leave_out", leave_out, minimum=0)


def _hidden_covariance(model: BoltzmannMachine, data: Any) -> Floats:
    if data is None:
        states, problems = draw_equilibrium(model, States.off(_ROWS, model.n_units), Setting(0))
        warn_of_draws(problems)
        rows = Rows.visible_in(states, model.graph.n_visible)
    else:
        rows = read_visible(model, "data", data).spread(_ROWS)
    chances, hidden = features(model, rows), model.graph.hidden
    variances = np.diag((chances * (1 - chances)).mean(axis=0))
    among = couplings.block(model.graph, model.parameters, hidden, hidden)
    return np.linalg.solve(np.eye(len(hidden)) - variances @ among, variances)
