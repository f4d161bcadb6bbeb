"""The driver that the deterministic methods share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boltzmann.models import couplings
from boltzmann.models.model import BoltzmannMachine
from boltzmann.support.arguments import Floats
from boltzmann.training.blas import one_blas_thread
from boltzmann.training.examples import Examples
from boltzmann.training.interrupts import Shield
from boltzmann.training.recipe import Recipe
from boltzmann.training.start import (
    centring_for,
    first_parameters,
    model_from,
    movable_biases,
    origin_of,
)


class Descent:
    """SciPy's L-BFGS-B on centred parameters, each scaled by its spread in the data.

    Under an L1 penalty a coupling is the difference of two variables that are bounded by zero.
    """

    def __init__(
        self, model: BoltzmannMachine, examples: Examples, recipe: Recipe, seed: int
    ) -> None:
        self.template, self.recipe, self.n_done = model, recipe, 0
        self._objective = recipe.method.objective(model, examples)
        self._centring = centring_for(
            model, examples.independent(model.unit_type).chances, centred=True
        )
        self._parameters = first_parameters(
            model, examples.independent(model.unit_type).chances, self._centring, seed
        )
        self._movable = movable_biases(model, examples)
        variances = self._centring.scale**2 * self._centring.centres * (1 - self._centring.centres)
        lower, higher = model.graph.edges()
        pairs = variances[lower] * variances[higher] + recipe.penalty.weight_decay
        self._spreads = np.sqrt(np.concatenate([variances, pairs]) + 1e-4)
        self._value = np.nan

    def model(self) -> BoltzmannMachine:
        """Make the model as it stands."""
        return model_from(self.template, self._parameters, self._centring)

    def measurements(self, model: BoltzmannMachine) -> dict[str, float]:
        """Describe the latest iteration."""
        return {"epoch": self.n_done, "objective": self._value}

    def state(self) -> dict[str, Any]:
        """Return nothing, as SciPy keeps its memory to itself: a resumed run repeats the steps."""
        return {}

    def run(self, after_step: Callable[[bool], bool], shield: Shield) -> None:
        """Iterate until converged, or until ``after_step(is_last)`` returns true."""
        from scipy.optimize import Bounds, minimize

        n, method = self.template.n_units, self.recipe.method
        start, bounds, stopped = self._parameters * self._spreads, None, False
        if self.recipe.penalty.l1:
            start = np.concatenate([start[:n], start[n:].clip(0), (-start[n:]).clip(0)])
            bounds = Bounds(np.where(np.arange(len(start)) < n, -np.inf, 0), np.inf)

        def step_taken(intermediate_result: Any) -> None:
            nonlocal stopped
            with shield:
                self._parameters = self._joined(intermediate_result.x)
                self._value, self.n_done = -float(intermediate_result.fun), self.n_done + 1
            if stopped := after_step(False):
                raise StopIteration

        options = {"maxiter": self.recipe.n_updates, "gtol": method.tolerance, "maxcor": 20}
        options |= {"ftol": method.tolerance / 1000, "maxfun": 20 + 10 * self.recipe.n_updates}
        with one_blas_thread():
            settings = {"bounds": bounds, "callback": step_taken, "options": options}
            minimize(self._loss, start, jac=True, method="L-BFGS-B", **settings)
        if not stopped:
            after_step(True)

    def _joined(self, variables: Floats) -> Floats:
        scaled = variables[: len(self._spreads)].copy()
        if self.recipe.penalty.l1:
            scaled[self.template.n_units :] -= variables[len(scaled) :]
        return scaled / self._spreads

    def _loss(self, variables: Floats) -> tuple[float, Floats]:
        graph, n, penalty = self.template.graph, self.template.n_units, self.recipe.penalty
        parameters = self._joined(variables)
        value, slopes = self._objective(model_from(self.template, parameters, self._centring))
        # The plain biases are the centred ones minus J · origin.
        origin = origin_of(self.template, self._centring)
        slopes[n:] -= couplings.edge_products(graph, origin[None], slopes[None, :n])
        slopes[n:] -= penalty.weight_decay * parameters[n:]
        slopes[:n] *= self._movable
        loss = penalty.weight_decay / 2 * np.square(parameters[n:]).sum() - value
        slopes = -slopes / self._spreads
        if not penalty.l1:
            return loss, slopes
        costs = np.tile(penalty.l1 / self._spreads[n:], 2)
        split = np.concatenate([slopes[n:], -slopes[n:]]) + costs
        return loss + (costs * variables[n:]).sum(), np.concatenate([slopes[:n], split])
