"""Methods whose objective and gradient can be computed without sampling."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boltzmann import couplings
from boltzmann.arguments import real_number, whole_number
from boltzmann.bits import Bits, distinct_rows, mask_of, unit_values, unpack
from boltzmann.data import unknown_units
from boltzmann.exact import Elimination
from boltzmann.likelihood.patterns import cheap_groups
from boltzmann.model import BoltzmannMachine, Floats
from boltzmann.training.examples import Examples

#: Maps a model to the mean over rows, and its gradient in the order of the parameters.
Objective = Callable[[BoltzmannMachine], tuple[float, Floats]]

#: The most terms in one exact gradient: several seconds.
MOST_TERMS = 2**32
_CELLS_AT_ONCE = 2**20
# What setting up the sum for one pattern of missing cells costs, in terms.
_TERMS_PER_PATTERN = 2**18


@dataclass(frozen=True)
class DeterministicMethod(ABC):
    """An objective for L-BFGS."""

    max_iterations: int = 1000
    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        whole_number("max_iterations", self.max_iterations)
        real_number("tolerance", self.tolerance)

    @abstractmethod
    def objective(self, model: BoltzmannMachine, examples: Examples) -> Objective:
        """Prepare the objective for models like this one, or refuse them."""


@dataclass(frozen=True)
class Exact(DeterministicMethod):
    """Maximum likelihood with the enumerated gradient, by L-BFGS on the CPU.

    Parameters
    ----------
    max_iterations : int
    tolerance : float
        Stop once no slope is larger, with each parameter scaled by its spread in the data,
        or once a step gains less than a thousandth of this share of the objective.
    """

    @staticmethod
    def n_terms(model: BoltzmannMachine, examples: Examples, limit: float = MOST_TERMS) -> float:
        """Estimate the terms in one gradient, but stop counting past `limit`."""
        total = Elimination(model.on_bits, range(model.n_units)).n_terms
        if total > limit:
            return total
        given, free, _ = _distinct(model, examples)
        n_left = len(given)
        for members, plan in cheap_groups(model, free, len(given), limit):
            total += len(members) * (plan.n_terms + 4 * model.n_units) + _TERMS_PER_PATTERN
            n_left -= len(members)
            if total > limit:
                break
        return np.inf if n_left else total

    def objective(self, model: BoltzmannMachine, examples: Examples) -> Objective:
        """Prepare the mean log-likelihood."""
        if self.n_terms(model, examples) > MOST_TERMS:
            raise Elimination.too_large(
                f"the exact gradient of {model}", "Use bz.PCD or bz.Tempering.", MOST_TERMS
            )
        given, free, shares = _distinct(model, examples)
        everything = mask_of(range(model.n_units), model.n_units)

        def evaluate(model: BoltzmannMachine) -> tuple[float, Floats]:
            data = _expectations(model, given, free, shares)
            whole = _expectations(model, np.zeros_like(everything), everything, np.ones(1))
            return data[0] - whole[0], data[1] - whole[1]

        return evaluate


@dataclass(frozen=True)
class PseudoLikelihood(DeterministicMethod):
    """Maximise Σ_i log p(x_i | the rest) by L-BFGS on the CPU.

    It needs a graph with no hidden units, and complete rows.

    Parameters
    ----------
    max_iterations, tolerance
        As for `Exact`.
    """

    def objective(self, model: BoltzmannMachine, examples: Examples) -> Objective:
        """Prepare the mean pseudo-likelihood."""
        if model.n_hidden or examples.rows.missing is not None:
            fault = f"{model} has hidden units" if model.n_hidden else "the data has missing cells"
            raise ValueError(f"PseudoLikelihood cannot be used, since {fault}. Use bz.PCD.")
        given, _, shares = _distinct(model, examples)
        graph, scale, step = (
            model.graph,
            model.coding.scale,
            max(1, _CELLS_AT_ONCE // model.n_units),
        )

        def evaluate(model: BoltzmannMachine) -> tuple[float, Floats]:
            value, slopes = 0.0, np.zeros(graph.n_parameters)
            for first in range(0, len(given), step):
                bits, weights = given[first : first + step], shares[first : first + step, None]
                x = unit_values(bits, graph.n_units, model.coding, np.float64)
                signs = scale * (2.0 * unpack(bits, graph.n_units) - 1)
                margins = signs * (couplings.multiply(graph, model.parameters, x) + model.biases)
                losses = np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins)))
                errors = np.expm1(-losses) * -signs * weights
                value -= float((losses * weights).sum())
                slopes[: graph.n_units] += errors.sum(axis=0)
                slopes[graph.n_units :] += couplings.edge_products(graph, errors, x)
                slopes[graph.n_units :] += couplings.edge_products(graph, x, errors)
            return value, slopes

        return evaluate


def _distinct(model: BoltzmannMachine, examples: Examples) -> tuple[Bits, Bits, Floats]:
    """Merge repeated rows: their known bits, their free units and their share of the weight."""
    if examples.grey:
        raise ValueError("Grey levels are drawn afresh at each use, so they need bz.CD or bz.PCD.")
    given, free = unknown_units(examples.rows, model.n_units)
    both, which = distinct_rows(given if len(free) == 1 else np.hstack([given, free]))
    shares = np.bincount(which, examples.shares)
    words = given.shape[1]
    return (
        both[:, :words].copy(),
        free if len(free) == 1 else both[:, words:].copy(),
        shares / shares.sum(),
    )


def _expectations(
    model: BoltzmannMachine, given: Bits, free: Bits, shares: Floats
) -> tuple[float, Floats]:
    """Average log Σ exp(score) over the free units, and the units' moments given the others."""
    graph, n, value = model.graph, model.n_units, 0.0
    first, second = np.zeros(n), np.zeros(graph.n_edges)
    lower, higher = graph.edges()
    step = max(1, _CELLS_AT_ONCE // n)
    for members, plan in cheap_groups(model, free, len(given), np.inf):
        position = np.full(n, -1)
        position[plan.units] = np.arange(len(plan.units))
        inner = np.flatnonzero((position[lower] >= 0) & (position[higher] >= 0))
        ends = np.sort([position[lower[inner]], position[higher[inner]]], axis=0)
        for start in range(0, len(members), step):
            rows = members[start : start + step]
            means = unpack(given[rows], n).astype(np.float64)
            log_sums, means[:, plan.units], pairs = plan.moments(given[rows], shares[rows])
            products = couplings.edge_products(graph, means * shares[rows, None], means)
            # An edge between two free units has an enumerated end, and those come first.
            products[inner] = pairs[ends[0], ends[1]]
            value += float((shares[rows] * log_sums).sum())
            first += np.einsum("r,ri->i", shares[rows], means)
            second += products
    scale, off = model.coding.scale, model.coding.off
    second = scale**2 * second + scale * off * (first[lower] + first[higher])
    return value, np.concatenate([scale * first, second])
