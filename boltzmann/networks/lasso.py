"""The pseudo-likelihood of complete rows under an L1 penalty, and on a chosen set of edges."""

from collections import deque
from typing import NamedTuple

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.regression import PRIOR_VARIANCE
from boltzmann.structure.units import Flags
from boltzmann.support.arguments import Floats
from boltzmann.training.coordinates import Coordinates
from boltzmann.training.examples import Examples
from boltzmann.training.methods.objectives import PseudoLikelihood

_MOST_STEPS, _REMEMBERED, _ROUNDING = 500, 5, 1e-9
# In standard errors, the steepest slope that is left: along the path, and in the final fit.
_ROUGH, _FINE = 0.1, 0.005


class _Fit(NamedTuple):
    point: Floats
    #: The mean pseudo-likelihood.
    score: float
    loss: float
    slopes: Floats


class Lasso:
    """Fits of an untrained machine with no hidden units. Each starts where the last one ended.

    Parameters are centred, and scaled so that each has a standard error of about 1. A penalty is
    then the z-score that a pair needs in order to enter. A pair with levels enters as a whole.

    Attributes
    ----------
    sizes : ndarray, shape (n_pairs,)
        The free numbers in the coupling of each edge of ``model.graph.variables``.
    """

    def __init__(
        self, model: BoltzmannMachine, examples: Examples, start: BoltzmannMachine | None = None
    ) -> None:
        self._objective = PseudoLikelihood().objective(model, examples)
        self._coordinates = Coordinates(model, examples, centred=True)
        self._n_rows, self._n_units = examples.n_effective, model.n_units
        nodes, variances = model.graph.variables, self._coordinates.variances + 1e-12
        lower, higher = model.graph.edges()
        self._spreads = np.sqrt(
            self._n_rows * np.r_[variances / 2, variances[lower] * variances[higher]]
        )
        self._precision = model.unit_type.scale**4 / PRIOR_VARIANCE
        variable = np.arange(model.n_visible).repeat(model.levels or 1)
        keys = variable[lower] * model.n_visible + variable[higher]
        first, second = nodes.edges()
        self._pair_of_edge = (first * model.n_visible + second).searchsorted(keys)
        n_seen = np.bincount(variable, ~examples.is_constant) - bool(model.levels)
        self.sizes = (n_seen[first] * n_seen[second] * (n_seen[first] > 0)).clip(0)
        first_point = Coordinates(start or model, examples, centred=True).first(0)
        self._shrunk = self._refitted = self._at(first_point * self._spreads)

    def scores(self) -> Floats:
        """Compute the penalty at which each pair would enter the latest shrunk fit."""
        return self._norms(self._shrunk.slopes) / np.maximum(self.sizes, 1) ** 0.5

    def select(self, penalties: Floats) -> tuple[Flags, float]:
        """Fit under a penalty for each pair. Returns the pairs not at zero, and the score.

        Proximal steps have the lengths of Barzilai and Borwein, and must beat the worst of the
        last few points (Wright, Nowak and Figueiredo 2009).
        """
        penalties = np.where(self.sizes > 0, penalties * np.maximum(self.sizes, 1) ** 0.5, np.inf)

        def total(fit: _Fit) -> float:
            norms = self._norms(fit.point)
            return fit.loss + float(norms[norms > 0] @ penalties[norms > 0])

        fit, step = self._shrunk, 1.0
        totals = deque([total(fit)], _REMEMBERED)
        for _ in range(_MOST_STEPS):
            move = self._thresholded(fit.point - fit.slopes, penalties) - fit.point
            if np.abs(move).max() < _ROUGH and fit is not self._shrunk:
                break
            new = self._at(self._thresholded(fit.point - step * fit.slopes, step * penalties))
            if total(new) > max(totals) + _ROUNDING:
                step /= 2
                continue
            move, turn = new.point - fit.point, new.slopes - fit.slopes
            fit, step = new, float((move @ turn + _ROUNDING) / (turn @ turn + _ROUNDING))
            totals.append(total(fit))
        self._shrunk = fit
        return self._norms(fit.point) > 0, fit.score

    def refit(self, is_kept: Flags, is_final: bool = False) -> tuple[BoltzmannMachine, float]:
        """Fit the kept pairs with no L1 penalty. Returns the model and its score."""
        from scipy.optimize import minimize

        is_free = np.r_[np.ones(self._n_units, bool), is_kept[self._pair_of_edge]]
        point = self._refitted.point * is_free

        def loss(values: Floats) -> tuple[float, Floats]:
            point[is_free] = values
            if not np.array_equal(point, self._refitted.point):
                self._refitted = self._at(point.copy())
            return self._refitted.loss, self._refitted.slopes[is_free]

        options = {"gtol": _FINE if is_final else _ROUGH, "ftol": 0, "maxiter": _MOST_STEPS}
        loss(minimize(loss, point[is_free], (), "L-BFGS-B", True, options=options).x)
        return self._coordinates.model(point / self._spreads), self._refitted.score

    def _at(self, point: Floats) -> _Fit:
        """Halve the summed pseudo-likelihood, which counts each pair twice, and add the prior."""
        parameters, n = point / self._spreads, self._n_units
        value, slopes = self._objective(self._coordinates.model(parameters))
        slopes = -self._n_rows / 2 * self._coordinates.slopes(slopes)
        slopes[:n] *= self._coordinates.movable_biases
        slopes[n:] += self._precision * parameters[n:]
        prior = self._precision * float(parameters[n:] @ parameters[n:])
        return _Fit(point, value, (prior - self._n_rows * value) / 2, slopes / self._spreads)

    def _norms(self, values: Floats) -> Floats:
        return np.sqrt(np.bincount(self._pair_of_edge, values[self._n_units :] ** 2), dtype=float)

    def _thresholded(self, point: Floats, cuts: Floats) -> Floats:
        norms = self._norms(point)
        point[self._n_units :] *= ((norms - cuts).clip(0) / (norms + 1e-300))[self._pair_of_edge]
        return point
