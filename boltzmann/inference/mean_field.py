"""Mean fields: the features of hidden units, and a lower bound on the log-likelihood."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from boltzmann.inference.ais import AIS
from boltzmann.inference.estimate import Estimate, warned
from boltzmann.inference.likelihood import normalised, partition
from boltzmann.models import couplings
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.exact import to_chances
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.structure.grey import read_rows_or_grey
from boltzmann.structure.rows import Rows
from boltzmann.structure.units import UnitType
from boltzmann.support.arguments import Floats, whole_number
from boltzmann.support.progress import part, progress_bar

_MOST_STEPS, _TOLERANCE = 200, 1e-6
_CELLS_AT_ONCE = 2**18
# About what the iteration costs for one row.
_EXACT_TERMS_PER_ROW = 2**16


def features(
    model: BoltzmannMachine, data: Any, *, layer: int | None = None, exact: bool = True
) -> Floats:
    """Compute each hidden unit's probability of being on given a row, in a machine of any size.

    The mean-field values solve μ_j = σ(b_j + Σ_i J_ji μ_i), written for 0/1 units, with the known
    cells held. A layer of a deep machine thus hears from above as well as from below.

    Parameters
    ----------
    model : BoltzmannMachine
    data : array_like, shape (..., n_visible)
        States, or grey levels from 0 to 1. NaN marks a missing cell.
    layer : int, optional
        One of ``model.graph.layers``: 1 is the first hidden layer and -1 the top. Layer 0 is the
        visible units given the means of all others, which is a reconstruction. By default all
        hidden units.
    exact : bool
        Whether complete rows get exact values where that is cheap: unless over about 12 hidden
        units must be enumerated. With False all rows get mean-field values.

    Returns
    -------
    ndarray, shape (..., n_hidden) or (..., units of the layer)
    """
    layers, n = require_model(model).graph.layers, model.graph.n_visible
    units = model.graph.hidden
    if layer is not None:
        units = layers[whole_number("layer", layer, -len(layers), len(layers) - 1)]
    if not units:
        raise ValueError(f"{model} has no hidden units.")
    read = read_rows_or_grey("data", data, model.n_visible, model.unit_type, model.names)
    is_cheap = exact and model.hidden_sum.n_terms <= _EXACT_TERMS_PER_ROW

    def exactly(machine: BoltzmannMachine, rows: Any) -> Floats:
        if not units.start:
            return machine.reconstruct(rows)
        return machine.hidden_probabilities(rows)[..., units.start - n : units.stop - n]

    if is_cheap and isinstance(read, Rows) and not read.has_gaps:
        return exactly(model, read)  # sparse or packed rows are never spread out
    levels = read.levels().reshape(*read.shape, n) if isinstance(read, Rows) else read
    out = np.empty((*levels.shape[:-1], len(units)))
    is_exact = ~np.isnan(levels).any(axis=-1) & is_cheap
    if is_exact.any():
        known = (
            read.take(is_exact.ravel()).complete() if isinstance(read, Rows) else levels[is_exact]
        )
        out[is_exact] = exactly(model.to_binary(), known)
    if not is_exact.all():
        out[~is_exact] = fit_mean_field(model, levels[~is_exact])[1][:, units.start : units.stop]
    return out


def mean_field_bound(
    model: BoltzmannMachine,
    data: Any,
    *,
    method: AIS | str | Estimate | None = None,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Estimate:
    """Bound the mean log-likelihood from below: max_q ⟨-E⟩_q + H(q) - log Z.

    q treats a row's hidden units and missing cells as independent. The bound is tight where they
    are, as in an RBM. It holds only as far as the estimate of log Z does.

    Parameters
    ----------
    model, data, method, seed, device, progress, executor
        As for `log_likelihood`.

    Returns
    -------
    Estimate
    """
    rows = read_visible(require_model(model), "data", data)
    with progress_bar(progress, "mean-field bound"):
        with part(0.7):
            log_z = partition(
                model, rows, method, Setting.checked(seed, device, progress, executor)
            )
        per_row = fit_mean_field(model, rows.levels())[0]
    sums = Estimate(0.0, "mean-field lower bound", per_row=per_row)
    return warned(normalised(model, rows, sums, log_z), "The bound")


def fit_mean_field(model: BoltzmannMachine, levels: Any) -> tuple[Floats, Floats]:
    """Fit q to visible rows of 0 to 1 and NaN.

    Returns each row's bound on log Σ exp(harmony), and each unit's probability of being on given
    the means of the others.
    """
    binary, step = model.to_binary(), max(1, _CELLS_AT_ONCE // model.n_units)
    # The k units before the first unknown one never move, so their pull is summed once.
    n, k = model.n_units, int(np.r_[np.isnan(levels).any(axis=0), True].argmax())
    from_fixed = couplings.multiplier(model.graph, binary.parameters, range(k), range(n))
    among_moving = couplings.multiplier(model.graph, binary.parameters, range(k, n), range(k, n))
    to_fixed = couplings.multiplier(model.graph, binary.parameters, range(k, n), range(k))
    moving = binary.unit_type.from_unit(k)
    bounds, chances = np.empty(len(levels)), np.empty((len(levels), n))
    for first in range(0, len(levels), step):
        rows = slice(first, first + step)
        on = np.full((len(levels[rows]), n), np.nan)
        on[:, : model.graph.n_visible] = levels[rows]
        fields = from_fixed(on[:, :k], np.tile(binary.biases, (len(on), 1)))
        given = (on[:, :k] * (binary.biases[:k] + fields[:, :k])).sum(axis=1) / 2
        best, means = _ascend(moving, among_moving, fields[:, k:].copy(), on[:, k:])
        to_fixed(means, fields[:, :k])
        among_moving(means, fields[:, k:])
        bounds[rows], chances[rows] = given + best, to_chances(binary.unit_type, fields)
    return bounds, chances


def _ascend(
    unit_type: UnitType, add_product: Any, biases: Floats, on: Floats
) -> tuple[Floats, Floats]:
    """Move the NaN units towards their conditional means, halving a row's step on failure."""

    def evaluate(means: Floats) -> tuple[Floats, Floats]:
        fields = add_product(means, biases.copy())
        terms = means * (biases + fields) / 2 + unit_type.entropy(means)
        return terms.sum(axis=1), to_chances(unit_type, fields)

    free = np.isnan(on)
    means, steps = np.where(free, unit_type.uniform(on.shape[1]), on), np.ones((len(on), 1))
    best, targets = evaluate(means)
    for _ in range(_MOST_STEPS):
        moves = steps * free * (targets - means)
        if np.abs(moves).max(initial=0) < _TOLERANCE:
            break
        tried = (means + moves).clip(0, 1)
        bounds, next_targets = evaluate(tried)
        better = bounds > best
        best = np.maximum(best, bounds)
        np.copyto(means, tried, where=better[:, None])
        np.copyto(targets, next_targets, where=better[:, None])
        steps = np.where(better[:, None], np.minimum(1, 1.5 * steps), steps / 2)
    return best, means
