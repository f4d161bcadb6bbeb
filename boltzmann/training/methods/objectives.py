"""Methods whose objective and gradient can be computed without sampling."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.backends.costs import CHEAP_TERMS
from boltzmann.backends.host import apply_sigmoid, get_num_threads, in_order, sum_softplus
from boltzmann.backends.interface import Array
from boltzmann.models import couplings, exact
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.models.patterns import cheap_groups
from boltzmann.structure.links import Indices
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats, real_number, whole_number
from boltzmann.support.blas import one_blas_thread
from boltzmann.training.batches import Batch
from boltzmann.training.examples import Examples
from boltzmann.training.methods.interface import Estimator, Method
from boltzmann.training.sampler import Sampler

#: Maps a model to the mean over rows, and its gradient in the order of the parameters.
Objective = Callable[[BoltzmannMachine], tuple[float, Floats]]

_CELLS_AT_ONCE, _CELLS_IN_FLIGHT = 2**20, 2**24
# What setting up the sum for one pattern of missing cells costs, in terms.
_TERMS_PER_PATTERN = 2**18


@dataclass(frozen=True)
class DeterministicMethod(Method):
    """An objective with an exact gradient: for L-BFGS, or for any optimiser."""

    max_iterations: int = 1000
    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        whole_number("max_iterations", self.max_iterations)
        real_number("tolerance", self.tolerance)

    @abstractmethod
    def objective(self, model: BoltzmannMachine, examples: Examples) -> Objective:
        """Prepare the objective for models like this one, or refuse them."""

    def is_sampled(self, examples: Examples) -> bool:
        """Tell whether the gradient on these rows depends on draws."""
        return False

    def estimator(self, sampler: Sampler) -> Estimator:
        """Begin a run under an optimiser. Not part of the public interface."""
        return _ByObjective(self, sampler)


class _ByObjective(Estimator):
    def __init__(self, method: DeterministicMethod, sampler: Sampler) -> None:
        self._method, self._sampler, examples = method, sampler, sampler.batches.examples
        # Grey levels stand as one draw here: this only refuses what the method cannot serve.
        self._of_all = method.objective(sampler.coordinates.template, replace(examples, grey=None))

    def estimate(self, batch: Batch, update: int, out: Array) -> None:
        model, backend, objective = self._sampler.model(), self._sampler.backend, self._of_all
        if self._method.is_sampled(self._sampler.batches.examples):
            rows = Rows.visible_in(self._sampler.states(self._sampler.data), model.graph.n_visible)
            objective = self._method.objective(model, Examples(rows, rows.n_rows))
        elif not batch.is_all:
            missing = None if batch.missing is None else backend.to_host(batch.missing)
            rows = Rows(backend.to_host(batch.on), missing, model.graph.n_visible, (len(batch.on),))
            objective = self._method.objective(model, Examples(rows, rows.n_rows))
        with one_blas_thread():
            out[...] = backend.to_device(self._sampler.coordinates.slopes(objective(model)[1]))


@dataclass(frozen=True)
class Exact(DeterministicMethod):
    """Maximum likelihood with the enumerated gradient, by L-BFGS on the CPU.

    Given an `optimizer`, `epochs` or a `batch_size`, `train` follows the same gradient in steps,
    by default on all rows at once.

    Parameters
    ----------
    max_iterations : int
    tolerance : float
        Stop once no slope is larger, with each parameter scaled by its spread in the data,
        or once a step gains less than a thousandth of this share of the objective.
    """

    @staticmethod
    def n_terms(model: BoltzmannMachine, examples: Examples, limit: float = CHEAP_TERMS) -> float:
        """Estimate the terms in one gradient, but stop counting past `limit`."""
        total = Elimination.of_all(model.on_bits).n_terms
        if total > limit:
            return total
        given, _ = _distinct(model, examples)
        n_left = len(given)
        for members, plan in cheap_groups(model, given, limit):
            total += len(members) * (plan.n_terms + 4 * model.n_units) + _TERMS_PER_PATTERN
            n_left -= len(members)
            if total > limit:
                break
        return np.inf if n_left else total

    def objective(self, model: BoltzmannMachine, examples: Examples) -> Objective:
        """Prepare the mean log-likelihood."""
        if self.n_terms(model, examples) > CHEAP_TERMS:
            raise Elimination.too_large(
                f"the exact gradient of {model}", "Use bz.PCD or bz.Tempering.", CHEAP_TERMS
            )
        given, shares = _distinct(model, examples)
        groups = list(cheap_groups(model, given, np.inf))
        all_off = States.off(1, model.n_units)
        everything: list[tuple[Indices, Elimination]] = [
            (np.zeros(1, np.intp), Elimination.of_all(model.on_bits))
        ]

        def evaluate(model: BoltzmannMachine) -> tuple[float, Floats]:
            data = _expectations(model, given, groups, shares)
            whole = _expectations(model, all_off, everything, np.ones(1))
            return data[0] - whole[0], data[1] - whole[1]

        return evaluate


@dataclass(frozen=True)
class PseudoLikelihood(DeterministicMethod):
    """Maximise Σ_i log p(x_i | the rest) by L-BFGS on the CPU.

    It needs a graph with no hidden units. Missing cells are drawn afresh from the model at each
    step of an optimiser, which keeps the estimate consistent if they are missing at random.

    Parameters
    ----------
    max_iterations, tolerance
        As for `Exact`.
    """

    def is_sampled(self, examples: Examples) -> bool:
        """Tell whether there are missing cells to draw."""
        return examples.rows.has_gaps

    def estimator(self, sampler: Sampler) -> Estimator:
        """Begin a run under an optimiser. Not part of the public interface."""
        _require_visible(sampler.coordinates.template)
        if sampler.graph.levels and sampler.backend is get_backend("cpu"):
            return _InKernels(sampler)
        return super().estimator(sampler)

    def objective(self, model: BoltzmannMachine, examples: Examples) -> Objective:
        """Prepare the mean pseudo-likelihood of the complete rows."""
        _require_visible(model)
        if examples.rows.has_gaps:
            examples = Examples(rows := examples.rows.complete(), rows.n_rows)
        given, shares = _distinct(model, examples)
        if model.levels:
            return partial(_level_terms, given, shares)
        n, step = model.n_units, max(1, _CELLS_AT_ONCE // model.n_units)
        n_pieces, work = -(-len(given) // step), step * model.graph.n_edges
        # Each piece in flight holds a few arrays of the size of J.
        affordable = _CELLS_IN_FLIGHT // (model.n_parameters if model.graph.is_sparse else n * n)
        at_once = max(1, min(get_num_threads(), affordable))

        def evaluate(model: BoltzmannMachine) -> tuple[float, Floats]:
            def piece(number: int) -> Floats:
                rows = slice(number * step, (number + 1) * step)
                return _flip_terms(model, given.take(rows), shares[rows])

            exact.fields(model.on_bits, given.take([0]), range(n))  # builds the machine once
            summed = np.asarray(sum(in_order(piece, n_pieces, work, at_once)))
            return float(summed[0]), summed[1:]

        return evaluate


def _require_visible(model: BoltzmannMachine) -> None:
    if model.n_hidden:
        raise ValueError(
            f"PseudoLikelihood cannot be used, since {model} has hidden units. Use bz.PCD."
        )


class _InKernels(Estimator):
    """Millions of couplings are not copied: the kernels that hold them give the gradient."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler

    def estimate(self, batch: Batch, update: int, out: Array) -> None:
        kernels: Any = self._sampler.kernels
        bits = self._sampler.data.bits
        kernels.pseudo_gradient(bits, np.full(len(bits), 1 / len(bits)), out)


def _level_terms(states: States, shares: Floats, model: BoltzmannMachine) -> tuple[float, Floats]:
    kernels: Any = model.on_bits.kernels(get_backend("cpu"), np.float64)
    gradient = np.empty(len(model.parameters))
    return kernels.pseudo_gradient(states.bits, shares, gradient), gradient


def _flip_terms(model: BoltzmannMachine, states: States, shares: Floats) -> Floats:
    """Compute some rows' share of the pseudo-likelihood, followed by that of its gradient."""
    n, losses = model.n_units, np.empty(len(states))
    signs = 1 - 2 * states.is_on.view(np.int8)
    errors = exact.fields(model.on_bits, states, range(n))
    errors *= signs
    sum_softplus(losses, errors)
    apply_sigmoid(errors.reshape(-1))
    errors *= signs
    errors *= -model.unit_type.scale * shares[:, None]
    pairs = couplings.edge_products(model.graph, errors, states.values(model.unit_type, float))
    return np.concatenate([[-(losses * shares).sum()], errors.sum(axis=0), pairs])


def _distinct(model: BoltzmannMachine, examples: Examples) -> tuple[States, Floats]:
    """Merge repeated rows. Returns their states, and their shares of the weight."""
    if examples.grey:
        raise ValueError(
            "Grey levels are drawn afresh at each use, so they need bz.PCD or an optimizer."
        )
    given, which = examples.rows.states(model.n_units).distinct()
    shares = np.bincount(which, examples.shares)
    return given, shares / shares.sum()


def _expectations(
    model: BoltzmannMachine,
    given: States,
    groups: list[tuple[Indices, Elimination]],
    shares: Floats,
) -> tuple[float, Floats]:
    """Average log Σ exp(harmony) over the free units, and the units' moments given the others."""
    graph, n, value = model.graph, model.n_units, 0.0
    first, second = np.zeros(n), np.zeros(graph.n_edges)
    step = max(1, _CELLS_AT_ONCE // n)
    for members, planned in groups:
        plan = planned.for_model(model.on_bits)
        enumerated, other, places = plan.inner_edges
        for start in range(0, len(members), step):
            rows = members[start : start + step]
            means = given.take(rows).is_on.astype(np.float64)
            log_sums, means[:, plan.units], pairs = plan.moments(given.take(rows), shares[rows])
            products = couplings.edge_products(graph, means * (shares[rows, None] / 2), means)
            # An edge between two free units has an enumerated end.
            products[places - n] = pairs[enumerated, other]
            value += float((shares[rows] * log_sums).sum())
            first += np.einsum("r,ri->i", shares[rows], means)
            second += products
    if model.unit_type.off:
        second = model.unit_type.mean_product(second, *(first[ends] for ends in graph.edges()))
    return value, np.concatenate([model.unit_type.mean(first), second])
