"""The mean-field lower bound on the log-likelihood."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from boltzmann.backends.host import apply_sigmoid
from boltzmann.inference.ais import AIS
from boltzmann.inference.estimate import Estimate, warned
from boltzmann.inference.likelihood import normalised, partition
from boltzmann.models import couplings
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.structure.units import BINARY
from boltzmann.support.arguments import Floats

_MOST_STEPS, _TOLERANCE = 200, 1e-6
_CELLS_AT_ONCE = 2**18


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
    log_z = partition(model, rows, method, Setting.checked(seed, device, progress, executor))
    sums = Estimate(0.0, "mean-field lower bound", per_row=mean_field(model, rows.levels())[0])
    return warned(normalised(model, rows, sums, log_z), "The bound")


def mean_field(model: BoltzmannMachine, levels: Any) -> tuple[Floats, Floats]:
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
    bounds, chances = np.empty(len(levels)), np.empty((len(levels), n))
    for first in range(0, len(levels), step):
        rows = slice(first, first + step)
        on = np.full((len(levels[rows]), n), np.nan)
        on[:, : model.n_visible] = levels[rows]
        fields = from_fixed(on[:, :k], np.tile(binary.biases, (len(on), 1)))
        given = (on[:, :k] * (binary.biases[:k] + fields[:, :k])).sum(axis=1) / 2
        best, means = _ascend(among_moving, fields[:, k:].copy(), on[:, k:])
        to_fixed(means, fields[:, :k])
        among_moving(means, fields[:, k:])
        bounds[rows], chances[rows] = given + best, _sigmoid(fields)
    return bounds, chances


def _ascend(add_product: Any, biases: Floats, on: Floats) -> tuple[Floats, Floats]:
    """Move the NaN units towards their conditional means, halving a row's step on failure."""

    def evaluate(means: Floats) -> tuple[Floats, Floats]:
        fields = add_product(means, biases.copy())
        terms = means * (biases + fields) / 2 + BINARY.entropy(means)
        return terms.sum(axis=1), _sigmoid(fields)

    free = np.isnan(on)
    means, steps = np.where(free, 0.5, on), np.ones((len(on), 1))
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


def _sigmoid(fields: Floats) -> Floats:
    apply_sigmoid(fields.reshape(-1))
    return fields
