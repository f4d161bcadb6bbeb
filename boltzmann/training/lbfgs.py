"""Full-batch training of an objective that needs no sampling."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.support.arguments import Floats, require_memory
from boltzmann.support.blas import one_blas_thread
from boltzmann.training.coordinates import Coordinates
from boltzmann.training.examples import Examples
from boltzmann.training.interrupts import uninterrupted
from boltzmann.training.recipe import Recipe

# In a few columns, all structure can be of a high order k, as in parity. Its gradient goes as the
# kth power of the weights, so small ones would count as converged. They start at this over the
# square of the number of columns.
_NARROW_SIZE = 30
_STEPS_KEPT = 20
# Two for each kept step, and those of SciPy's work and of the objective.
_VECTORS = 2 * _STEPS_KEPT + 25


class Lbfgs:
    """SciPy's L-BFGS-B on centred parameters, each scaled by its spread in the data.

    Under an L1 penalty a coupling is the difference of two variables that are bounded by zero.
    """

    def __init__(
        self, model: BoltzmannMachine, examples: Examples, recipe: Recipe, seed: int
    ) -> None:
        n_variables = model.graph.n_parameters * (2 if recipe.penalty.l1 else 1)
        cure = "Pass optimizer=bz.Adam(), which needs far less."
        require_memory(f"L-BFGS on {model}", 8 * _VECTORS * n_variables, cure)
        self._recipe, self._n_units, self.n_done = recipe, model.n_units, 0
        self.stretches: list[dict[str, float]] = []
        self._objective = recipe.method.objective(model, examples)
        self._coordinates = Coordinates(model, examples, True, recipe.frozen)
        variances = self._coordinates.variances
        lower, higher = model.graph.edges()
        pairs = variances[lower] * variances[higher] + recipe.penalty.weight_decay
        self._spreads = np.sqrt(np.concatenate([variances, pairs]) + 1e-4)
        self._parameters = self._coordinates.first(seed, min(1, _NARROW_SIZE / model.n_visible**2))
        #: The penalised objective at the start, and after each iteration.
        self.values: list[float] = []
        self.is_finished = False

    @property
    def model(self) -> BoltzmannMachine:
        """The model as it stands."""
        return self._coordinates.model(self._parameters)

    def measures(self, model: BoltzmannMachine, with_energies: bool) -> dict[str, float]:
        """Describe the latest iteration."""
        return {"epoch": self.n_done, "objective": self.values[-1]}

    def run(self, after_step: Callable[[bool], bool]) -> None:
        """Iterate until converged, or until ``after_step(is_last)`` returns true."""
        from scipy.optimize import Bounds, minimize

        if self.is_finished:
            after_step(True)
            return
        n, recipe, tolerance = self._n_units, self._recipe, self._recipe.method.tolerance
        start, bounds, is_stopped = self._parameters * self._spreads, None, False
        if recipe.penalty.l1:
            start = np.concatenate([start[:n], start[n:].clip(0), (-start[n:]).clip(0)])
            bounds = Bounds(np.where(np.arange(len(start)) < n, -np.inf, 0), np.inf)

        def step_taken(intermediate_result: Any) -> None:
            nonlocal is_stopped
            with uninterrupted:
                self._parameters = self._joined(intermediate_result.x)
                self.values.append(-float(intermediate_result.fun))
                self.n_done += 1
            if is_stopped := after_step(False):
                raise StopIteration

        def loss(variables: Floats) -> tuple[float, Floats]:
            return at_start if np.array_equal(variables, start) else self._loss(variables)

        options = {"maxiter": recipe.n_updates, "gtol": tolerance, "maxcor": _STEPS_KEPT}
        options |= {"ftol": tolerance / 1000, "maxfun": 20 + 10 * recipe.n_updates}
        with one_blas_thread():
            at_start = self._loss(start)
            self.values = [-at_start[0]]
            if not (is_stopped := after_step(False)):
                settings = {"bounds": bounds, "callback": step_taken, "options": options}
                minimize(loss, start, jac=True, method="L-BFGS-B", **settings)
        if not is_stopped:
            self.is_finished = True
            after_step(True)

    def state(self) -> dict[str, Any]:
        """Hand over a finished run."""
        return {"parameters": self._parameters, "values": self.values}

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a finished run."""
        self._parameters, self.values = state["parameters"], state["values"]
        self.n_done, self.is_finished = len(self.values) - 1, True

    def _joined(self, variables: Floats) -> Floats:
        scaled = variables[: len(self._spreads)].copy()
        if self._recipe.penalty.l1:
            scaled[self._n_units :] -= variables[len(scaled) :]
        return scaled / self._spreads

    def _loss(self, variables: Floats) -> tuple[float, Floats]:
        coordinates, n, penalty = self._coordinates, self._n_units, self._recipe.penalty
        parameters = self._joined(variables)
        value, slopes = self._objective(model := coordinates.model(parameters))
        if penalty.function:
            cost, its_slopes = penalty.evaluate_function(model.parameters)
            value, slopes = value - cost, slopes - its_slopes
        slopes = coordinates.slopes(slopes)
        slopes[n:] -= penalty.weight_decay * parameters[n:]
        slopes[:n] *= coordinates.movable_biases
        slopes[coordinates.frozen] = 0
        loss = penalty.weight_decay / 2 * np.square(parameters[n:]).sum() - value
        slopes = -slopes / self._spreads
        if not penalty.l1:
            return loss, slopes
        costs = penalty.l1 / self._spreads
        loss += (np.tile(costs[n:], 2) * variables[n:]).sum()
        costs[coordinates.frozen] = 0
        return loss, np.concatenate([slopes[:n], slopes[n:] + costs[n:], costs[n:] - slopes[n:]])
