"""What follows from changing one categorical variable."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from boltzmann.backends.costs import TERM_WORK
from boltzmann.models import couplings, exact
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats


def for_level_gains(
    model: BoltzmannMachine, states: States, use: Callable[[slice, Floats], None]
) -> None:
    """Call ``use(rows, F(v) - F(v with each unit's level in place))``, range by range."""
    plan, graph, n = model.hidden_sum, model.graph, model.graph.n_visible
    to_hidden = couplings.block(graph, model.parameters, graph.visible, graph.hidden)
    to_hidden = to_hidden.take(plan.units - n, axis=1)

    def from_fields(rows: slice, fields: Floats) -> None:
        present = np.nonzero(states.take(rows).is_on[:, :n])[1].reshape(len(fields), -1)
        gains, biases = fields[:, :n].copy(), fields.take(plan.units, axis=1)
        for i, (first, stop) in enumerate(pairwise(graph.starts[: model.n_visible + 1])):
            if model.n_hidden:
                changed = (biases - to_hidden[present[:, i]])[:, None] + to_hidden[first:stop]
                sums = plan.sums.log_totals(changed.reshape(-1, model.n_hidden))
                gains[:, first:stop] += sums.reshape(len(gains), -1)
        use(rows, gains - np.take_along_axis(gains, present, 1).repeat(graph.levels, axis=1))

    work = n * plan.n_terms * TERM_WORK
    exact.for_fields(model.on_bits, states, range(model.n_units), from_fields, work)


def mutation_effects(model: BoltzmannMachine, row: Any) -> Floats:
    """Compute log p(row with one change) - log p(row), for each variable and each of its levels.

    It is exact and needs no Z. Hidden units that share edges are enumerated, which raises if they
    are too many.

    Parameters
    ----------
    model : BoltzmannMachine
        With `levels`.
    row : array_like, shape (..., n_visible)
        Complete. A string has one letter for each variable.

    Returns
    -------
    ndarray, shape (..., n_visible, the most levels)
        0 at the row's own levels, and NaN beyond a variable's last.
    """
    if not (levels := require_model(model).levels):
        raise ValueError(f"{model} has no levels. Use its conditional_probabilities.")
    needs = "Effects need a complete row: fill it with bz.impute(..., likeliest=True)."
    rows = read_visible(model, "row", row, no_missing=needs)
    cure = "Use a machine whose hidden units share no edge."
    model.hidden_sum.require(rows.n_rows * sum(levels), "the effects of changes", cure)
    gains = np.empty((rows.n_rows, sum(levels)))
    for_level_gains(model, rows.states(model.n_units), gains.__setitem__)
    out = np.full((rows.n_rows, len(levels), max(levels)), np.nan)
    out[:, np.arange(max(levels)) < np.array(levels)[:, None]] = gains
    return rows.shaped(out)


def double_changes(model: BoltzmannMachine, state: States) -> Floats:
    """Compute what two changes to one state gain, beyond what each gains alone."""
    n, is_on = model.graph.n_visible, state.is_on
    variable = np.arange(model.n_visible).repeat(model.graph.levels)
    variants = is_on.repeat(n + 1, axis=0)
    is_same = variable[:, None] == variable
    variants[:n, :n] = np.where(is_same, np.eye(n, dtype=bool), is_on[:, :n])
    gains = np.empty((n + 1, n))
    for_level_gains(model, States.of(variants), gains.__setitem__)
    return np.where(is_same, 0, gains[:n] - gains[n])
