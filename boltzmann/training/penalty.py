"""Regularisation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.support.arguments import Floats, finite_array, optional, real_number


@dataclass(frozen=True, kw_only=True)
class Penalty:
    """What is subtracted from the mean log-likelihood: ½ weight_decay Σ J² + l1 Σ abs(J) + f(θ).

    The sums run over edges, each once. Biases are not penalised, unless by f. In a model with
    levels, abs(J) is the Frobenius norm of all couplings between two variables, or between a
    variable and a hidden unit, so such a block goes to zero as a whole.

    Parameters
    ----------
    weight_decay : float
        The L2 penalty.
    l1 : float
        The L1 penalty.
    exact_zeros : bool
        Whether an average over steps keeps the zeros of `l1`. Without them it scores a little
        better, so a penalty that `train` chooses has none.
    warm_up : bool
        Whether, for an untrained model, `l1` rises from zero over the first 100 updates, or a
        sixth of a shorter run. At full strength it can hold hidden units at zero for good.
    sparsity_target : float, optional
        How often each hidden unit should be on, given the data.
    sparsity_cost : float
        A hidden unit's log odds are pulled with the force ``sparsity_cost · (target - activity)``.
    function : callable, optional
        f. It maps θ, a vector like ``model.parameters``, to f(θ) and the gradient, of θ's shape.
        As a ``penalty=``, the function alone will do.
    """

    weight_decay: float = 0.0
    l1: float = 0.0
    exact_zeros: bool = True
    warm_up: bool = False
    sparsity_target: float | None = None
    sparsity_cost: float = 10.0
    function: Callable[[Floats], tuple[float, Floats]] | None = None

    def __post_init__(self) -> None:
        real_number("weight_decay", self.weight_decay, below=1e30)
        real_number("l1", self.l1, below=1e30)
        real_number("sparsity_cost", self.sparsity_cost, below=1e30)
        if self.sparsity_target is not None:
            real_number("sparsity_target", self.sparsity_target, at_least=1e-9, below=1)
        optional("function", self.function, Callable, "lambda θ: (value, gradient)")

    def evaluate_function(self, parameters: Floats) -> tuple[float, Floats]:
        """Call f, and check its answer. Not part of the public interface."""
        assert self.function
        answer = self.function(parameters.copy())
        if not isinstance(answer, tuple | list) or len(answer) != 2 or np.ndim(answer[0]):
            raise TypeError("A penalty function must return a pair: its value, and its gradient.")
        value = float(finite_array("The penalty's value", answer[0], ()))
        return value, finite_array("The penalty's gradient", answer[1], parameters.shape).copy()


def checked_penalty(model: BoltzmannMachine, penalty: Any) -> Any:
    """Check a ``penalty=`` argument, which may be None."""
    if callable(penalty) and not isinstance(penalty, type):
        penalty = Penalty(function=penalty)
    optional("penalty", penalty, Penalty, "bz.Penalty(weight_decay=..., l1=...), or a function")
    if penalty and penalty.sparsity_target is not None and not model.n_hidden:
        raise ValueError(f"A sparsity target needs hidden units, and {model} has none.")
    return penalty
