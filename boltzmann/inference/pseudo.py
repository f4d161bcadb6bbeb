"""What follows from flipping one visible unit: pseudo-likelihood and effective couplings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boltzmann.backends.costs import TABLE_WORK
from boltzmann.backends.host import flipped_sums, sum_softplus
from boltzmann.inference.changes import double_changes, for_level_gains
from boltzmann.inference.estimate import Estimate
from boltzmann.models import exact
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.couplings import block, require_dense, zero_sum
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.categorical import Categorical
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats
from boltzmann.support.progress import progress_bar

_BIASES_AT_ONCE, _GAINS_AT_ONCE = 2**16, 2**22


def pseudo_likelihood(model: BoltzmannMachine, data: Any) -> Estimate:
    """Compute the mean of Σ_i log p(v_i | all other visible units), with hidden units summed out.

    It is exact and needs no Z, but it is not the log-likelihood and cannot be compared with one.

    Parameters
    ----------
    model : BoltzmannMachine
    data : array_like, shape (n_rows, n_visible)

    Returns
    -------
    Estimate
        In nats per row, with ``.per_row``.
    """
    needs = "Pseudo-likelihood needs complete rows; bz.log_likelihood does not."
    rows = read_visible(require_model(model), "data", data, no_missing=needs)
    cure = "Use bz.log_likelihood, which estimates the sum over hidden units."
    model.hidden_sum.require(rows.n_rows * model.graph.n_visible, "the pseudo-likelihood", cure)
    per_row = pseudo_likelihoods(model, rows.states(model.n_units))
    return Estimate(float(per_row.mean()), "exact pseudo-likelihood", per_row=per_row)


def pseudo_likelihoods(model: BoltzmannMachine, states: States) -> Floats:
    """Compute -Σ_i softplus(F(v) - F(v with unit i flipped)) for whole states with h off."""
    out, variables = np.empty(len(states)), model.unit_type
    if isinstance(variables, Categorical):

        def use(rows: slice, gains: Floats) -> None:
            out[rows] = variables.log_totals(gains).sum(axis=1)

        for_level_gains(model, states, use)
        return -out
    _for_flip_gains(model, states, lambda rows, gains: sum_softplus(out[rows], gains))
    return -out


def level_gains(model: BoltzmannMachine, states: States) -> Floats:
    """Compute F(v) - F(v with each level in place). A binary unit has two levels: off, then on."""
    gains = np.empty((len(states), model.graph.n_visible))
    if model.levels:
        for_level_gains(model, states, gains.__setitem__)
        return gains
    _for_flip_gains(model, states, gains.__setitem__)
    is_on = states.is_on[:, : model.n_visible]
    return np.stack([gains * is_on, gains * ~is_on], axis=-1).reshape(len(states), -1)


def effective_couplings(
    model: BoltzmannMachine, data: Any, *, progress: bool | None = None
) -> Floats:
    """Compute the pairwise couplings that a model's visible units feel, to set beside a J.

    For each pair that is -[F(1, 1) - F(1, 0) - F(0, 1) + F(0, 0)], with the other units as in a
    row, averaged over the rows, and divided by 4 for spins. With no hidden units it equals
    ``model.couplings``. Levels have a row and a column each, and with hidden units each block is
    in the zero-sum gauge.

    Parameters
    ----------
    model : BoltzmannMachine
    data : array_like, shape (n_rows, n_visible)
        Complete rows. Each costs n_visible² · n_hidden terms.
    progress : bool, optional

    Returns
    -------
    ndarray, shape (n_visible, n_visible)
    """
    needs = "Effective couplings need complete rows: fill them with bz.impute(..., n_draws=1)."
    rows = read_visible(require_model(model), "data", data, no_missing=needs)
    if not model.n_hidden:
        return model.couplings.copy()
    n, (states, which) = model.graph.n_visible, rows.states(model.n_units).distinct()
    require_dense(n)
    model.hidden_sum.require(len(states) * n * n, "the effective couplings", "Pass fewer rows.")
    shares = np.bincount(which) / len(which)
    if levels := model.levels:
        total = sum(
            share * double_changes(model, states.take([i])) for i, share in enumerate(shares)
        )
        return zero_sum(np.asarray(total), levels, levels)
    # Variant i has unit i flipped, and the last is the row itself.
    one_each = States.of(np.eye(n, model.n_units, dtype=bool))
    flips = States.joined([one_each, States.off(1, model.n_units)])
    total = np.zeros((n, n))
    step = max(1, _GAINS_AT_ONCE // n**2)
    with progress_bar(progress, "effective couplings", len(states), "row") as bar:
        for first in range(0, len(states), step):
            part = states.take(slice(first, first + step))
            gains: Floats = np.empty((len(part) * (n + 1), n))
            variants = part.reshape(-1, 1).flipped(flips).reshape(-1)
            _for_flip_gains(model, variants, gains.__setitem__)
            gains, signs = gains.reshape(-1, n + 1, n), 1.0 - 2.0 * part.is_on[:, :n]
            weighted = signs * shares[first : first + step, None]
            total += np.einsum("ri,rk,rik->ik", weighted, signs, gains[:, :n] - gains[:, n:])
            bar.update(len(part))
    np.fill_diagonal(total, 0)
    return (total + total.T) / (2 * model.unit_type.scale**2)


def _for_flip_gains(
    model: BoltzmannMachine, states: States, use: Callable[[slice, Floats], None]
) -> None:
    """Call ``use(rows, F(v) - F(v with unit i flipped))``, range by range."""
    plan, n_visible = model.hidden_sum, model.n_visible
    if model.n_hidden:
        to_hidden = block(model.graph, model.parameters, model.graph.visible, model.graph.hidden)
        to_hidden = model.unit_type.scale**2 * to_hidden.take(plan.units - n_visible, axis=1)
        tabulated = None if plan.n_enumerated else flipped_sums(to_hidden)

    def one_by_one(signs: Floats, biases: Floats) -> Floats:
        totals, step = np.empty(signs.shape), max(1, _BIASES_AT_ONCE // biases.size)
        for first in range(0, n_visible, step):
            units = slice(first, first + step)
            flipped = signs[:, units, None] * to_hidden[units] + biases[:, None]
            flipped = plan.sums.log_totals(flipped.reshape(-1, model.n_hidden))
            totals[:, units] = flipped.reshape(len(biases), -1)
        return totals

    def from_fields(rows: slice, fields: Floats) -> None:
        part = states.take(rows)
        signs = 1.0 - 2.0 * part.is_on[:, :n_visible]
        gains = signs * fields[:, :n_visible]
        if model.n_hidden:
            biases = fields.take(plan.units, axis=1)
            gains -= plan.sums.log_totals(biases)[:, None]
            gains += tabulated(part.bits, biases) if tabulated else one_by_one(signs, biases)
        use(rows, gains)

    work = n_visible * plan.n_terms * TABLE_WORK
    exact.for_fields(model.on_bits, states, range(model.n_units), from_fields, work)
