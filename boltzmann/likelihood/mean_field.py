"""The mean-field lower bound on the log-likelihood."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from boltzmann import couplings
from boltzmann.likelihood.ais import AIS
from boltzmann.likelihood.estimate import Estimate, warned
from boltzmann.likelihood.scores import normalised, partition
from boltzmann.model import BoltzmannMachine, Floats, read_visible, require_model
from boltzmann.sampling.engine import Setting

_MOST_STEPS, _TOLERANCE = 200, 1e-6
_CELLS_AT_ONCE = 2**19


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
    return warned(normalised(model, sums, log_z), "The bound")


def mean_field(model: BoltzmannMachine, levels: Any) -> tuple[Floats, Floats]:
    """Fit q to visible rows of 0 to 1 and NaN.

    Returns each row's bound on log Σ exp(score), and each unit's probability of being on given
    the means of the others.
    """
    binary, step = model.to_binary(), max(1, _CELLS_AT_ONCE // model.n_units)
    parts = []
    for first in range(0, len(levels), step):
        part = levels[first : first + step].astype(np.float64)
        part = np.pad(part, ((0, 0), (0, model.n_hidden)), constant_values=np.nan)
        parts.append(_ascend(binary, part, np.isnan(part)))
    bounds, probabilities = map(np.concatenate, zip(*parts, strict=True))
    return bounds, probabilities


def _ascend(model: BoltzmannMachine, on: Any, free: Any) -> tuple[Floats, Floats]:
    """Move all units towards their conditional means, halving a row's step on failure."""
    from scipy.special import entr, expit

    def evaluate(means: Floats) -> tuple[Floats, Floats]:
        fields = couplings.multiply(model.graph, model.parameters, means)
        terms = means * (model.biases + fields / 2) + entr(means) + entr(1 - means)
        return terms.sum(axis=1), expit(fields + model.biases)

    means, steps = np.where(free, 0.5, on), np.ones((len(on), 1))
    best, targets = evaluate(means)
    for _ in range(_MOST_STEPS):
        moves = steps * free * (targets - means)
        if np.abs(moves).max() < _TOLERANCE:
            break
        tried = (means + moves).clip(0, 1)
        bounds, next_targets = evaluate(tried)
        better = bounds > best
        means[better], best[better], targets[better] = (
            tried[better],
            bounds[better],
            next_targets[better],
        )
        steps = np.where(better[:, None], np.minimum(1, 1.5 * steps), steps / 2)
    return best, targets
