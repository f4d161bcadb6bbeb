"""Pseudo-likelihood."""

from typing import Any

import numpy as np

from boltzmann import exact
from boltzmann.backends.cpu.enumeration import sum_softplus
from boltzmann.backends.cpu.state_sums import TABLE_WORK, flipped_sums
from boltzmann.bits import Bits, unpack, widen
from boltzmann.likelihood.estimate import Estimate
from boltzmann.model import BoltzmannMachine, Floats, read_visible, require_model

_BIASES_AT_ONCE = 2**16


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
    needs = "Pseudo-likelihood needs complete rows."
    rows = read_visible(require_model(model), "data", data, no_missing=needs)
    cure = "Use bz.log_likelihood, which estimates the sum over hidden units."
    model.hidden_sum.require(len(rows.on) * model.n_visible, "the pseudo-likelihood", cure)
    per_row = pseudo_likelihoods(model, widen(rows.on, model.n_units))
    return Estimate(float(per_row.mean()), "exact pseudo-likelihood", per_row=per_row)


def pseudo_likelihoods(model: BoltzmannMachine, bits: Bits) -> Floats:
    """Compute -Σ_i softplus(F(v) - F(v with unit i flipped)) for whole states with h off."""
    plan, n_visible, out = model.hidden_sum, model.n_visible, np.empty(len(bits))
    if model.n_hidden:
        to_hidden = exact.coupling_block(model.on_bits, model.graph.visible, plan.units)
        tabulated = None if plan.n_enumerated else flipped_sums(to_hidden)

    def one_by_one(signs: Floats, biases: Floats) -> Floats:
        totals, step = np.empty(signs.shape), max(1, _BIASES_AT_ONCE // biases.size)
        for first in range(0, n_visible, step):
            units = slice(first, first + step)
            flipped = signs[:, units, None] * to_hidden[units] + biases[:, None]
            flipped = plan.sums.log_totals(flipped.reshape(-1, model.n_hidden))
            totals[:, units] = flipped.reshape(len(biases), -1)
        return totals

    def use(rows: slice, fields: Floats) -> None:
        signs = 1.0 - 2.0 * unpack(bits[rows], n_visible)
        gains = signs * fields[:, :n_visible]
        if model.n_hidden:
            biases = fields.take(plan.units, axis=1)
            gains -= plan.sums.log_totals(biases)[:, None]
            gains += tabulated(bits[rows], biases) if tabulated else one_by_one(signs, biases)
        sum_softplus(out[rows], gains)

    work = n_visible * plan.n_terms * TABLE_WORK
    exact.for_fields(model.on_bits, bits, range(model.n_units), use, work)
    return -out
