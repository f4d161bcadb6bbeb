"""The pseudo-likelihood of complete rows under an L1 penalty, and on a chosen set of edges."""

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.regression import PRIOR_VARIANCE
from boltzmann.structure.units import Flags
from boltzmann.support.arguments import Floats
from boltzmann.training.coordinates import Coordinates
from boltzmann.training.examples import Examples
from boltzmann.training.methods.objectives import PseudoLikelihood

_MOST_STEPS = 500
# In standard errors: no slope is left that is steeper.
_TOLERANCE = 0.02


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
        nodes, variances = model.graph.variables, self._coordinates.variances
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
        self._shrunk = self._refitted = first_point * self._spreads
        self._step = 1.0

    def scores(self) -> Floats:
        """Compute the penalty at which each pair would enter the latest shrunk fit."""
        return self._norms(self._loss(self._shrunk)[1]) / np.maximum(self.sizes, 1) ** 0.5

    def select(self, penalties: Floats) -> Flags:
        """Fit under a penalty for each pair, and flag the pairs that are not zero.

        The steps are those of Beck and Teboulle (2009), whose momentum restarts on an ascent.
        """
        penalties = np.where(self.sizes > 0, penalties * np.maximum(self.sizes, 1) ** 0.5, np.inf)
        point = ahead = self._shrunk
        n_steps = 0
        for _ in range(_MOST_STEPS):
            loss, slopes = self._loss(ahead)
            self._step *= 1.1
            while True:
                new = self._thresholded(ahead - self._step * slopes, self._step * penalties)
                move = new - ahead
                is_last = np.abs(move).max() < _TOLERANCE * self._step
                bound = loss + slopes @ move + move @ move / (2 * self._step)
                if is_last or self._loss(new)[0] <= bound:
                    break
                self._step /= 2
            n_steps = 0 if move @ (new - point) < 0 else n_steps + 1
            point, ahead = new, new + (new - point) * n_steps / (n_steps + 3)
            if is_last:
                break
        self._shrunk = point
        return self._norms(point) > 0

    def shrunk_score(self) -> float:
        """Compute the mean pseudo-likelihood of the latest fit under a penalty."""
        return self._objective(self._coordinates.model(self._shrunk / self._spreads))[0]

    def refit(self, is_kept: Flags) -> tuple[BoltzmannMachine, float]:
        """Fit the kept pairs with no L1 penalty. Returns the model and its pseudo-likelihood."""
        from scipy.optimize import minimize

        is_free = np.r_[np.ones(self._n_units, bool), is_kept[self._pair_of_edge]]
        point = self._refitted * is_free

        def loss(values: Floats) -> tuple[float, Floats]:
            point[is_free] = values
            value, slopes = self._loss(point)
            return value, slopes[is_free]

        options = {"gtol": _TOLERANCE, "ftol": 0, "maxiter": _MOST_STEPS}
        point[is_free] = minimize(loss, point[is_free], (), "L-BFGS-B", True, options=options).x
        self._refitted, model = point, self._coordinates.model(point / self._spreads)
        return model, self._objective(model)[0]

    def _loss(self, point: Floats) -> tuple[float, Floats]:
        """Halve the summed pseudo-likelihood, which counts each pair twice, and add the prior."""
        parameters, n = point / self._spreads, self._n_units
        value, slopes = self._objective(self._coordinates.model(parameters))
        slopes = -self._n_rows / 2 * self._coordinates.slopes(slopes)
        slopes[:n] *= self._coordinates.movable_biases
        slopes[n:] += self._precision * parameters[n:]
        prior = self._precision * float(parameters[n:] @ parameters[n:])
        return (prior - self._n_rows * value) / 2, slopes / self._spreads

    def _norms(self, values: Floats) -> Floats:
        return np.sqrt(np.bincount(self._pair_of_edge, values[self._n_units :] ** 2), dtype=float)

    def _thresholded(self, point: Floats, cuts: Floats) -> Floats:
        norms = self._norms(point)
        point[self._n_units :] *= ((norms - cuts).clip(0) / (norms + 1e-300))[self._pair_of_edge]
        return point
