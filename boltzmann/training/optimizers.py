"""How a gradient becomes a step."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from boltzmann.backends.interface import Array
from boltzmann.support.arguments import optional, real_number

RateSchedule = str | Callable[[float], float]

_WARM_UP = 0.03
_SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "linear": lambda done: 1.0 - done,
    "cosine": lambda done: 0.5 + 0.5 * math.cos(math.pi * done),
}


@dataclass(frozen=True)
class Optimizer:
    """The base of your own optimiser: define `direction`, and θ ← θ + learning_rate · direction.

    Parameters
    ----------
    learning_rate : float
    schedule, centred, average, bias_factor
        As for `SGD`.
    """

    learning_rate: float
    _: KW_ONLY
    schedule: RateSchedule = "constant"
    centred: bool = False
    average: float = 0.0
    bias_factor: float = 1.0

    def __post_init__(self) -> None:
        real_number("learning_rate", self.learning_rate, below=1e30)
        real_number("bias_factor", self.bias_factor, below=1e6)
        real_number("average", self.average, below=math.nextafter(1, 2))
        if not callable(self.schedule) and self.schedule not in _SCHEDULES:
            raise ValueError(
                f"schedule must be one of {', '.join(map(repr, _SCHEDULES))} or a function of the "
                f"fraction of training done, not {self.schedule!r}."
            )

    def direction(self, gradient: Array, state: dict[str, Any]) -> Array:
        """Turn a gradient into the direction of a step.

        Parameters
        ----------
        gradient : array, shape (n_parameters,)
            Uphill, with the penalty's slopes in it; float32, on the device.
        state : dict
            Empty at first. Keep here, as arrays and numbers, all that the next step needs: it
            belongs to one run, and goes into checkpoints.

        Returns
        -------
        array, shape (n_parameters,)
        """
        raise NotImplementedError("SGD and Adam step inside the kernels.")

    def rate(self, update: int, n_updates: int | None) -> float:
        """Compute the learning rate of an update, counted from 0."""
        if self.schedule == "constant" or n_updates is None:
            return self.learning_rate
        if callable(self.schedule):
            factor = self.schedule(update / n_updates)
            return self.learning_rate * real_number("The schedule's value", factor)
        rate = self.learning_rate * _SCHEDULES[self.schedule](update / n_updates)
        return rate * min(1.0, (update + 1) / (_WARM_UP * n_updates))

    def _coefficients(self, count: int) -> tuple[float, float, float, float, float]:
        """Give the factor on the rate, and a `Step` from its momentum to its epsilon."""
        return 1.0, 0.0, 0.0, 0.0, 0.0


@dataclass(frozen=True)
class SGD(Optimizer):
    """Stochastic gradient ascent: v ← momentum · v + g, then θ ← θ + learning_rate · v.

    θ is the biases and the couplings J, on every graph.

    Parameters
    ----------
    learning_rate : float
    momentum : float
        From 0 up to but not including 1.
    schedule : {"constant", "linear", "cosine"} or callable
        The last two warm up over 3% of training and then fall to zero. A function maps the
        fraction of training done to a factor on the rate.
    centred : bool
        Take the gradient with each unit measured from its mean. The model is the same; the path
        to it is usually better.
    average : float
        Return the mean of the parameters over this last fraction of training.
    bias_factor : float
        The biases' rate is so many times the couplings'. A unit has one bias and many couplings.
    """

    learning_rate: float = 0.05
    momentum: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        real_number("momentum", self.momentum, below=1)

    def _coefficients(self, count: int) -> tuple[float, float, float, float, float]:
        return 1.0, self.momentum, 0.0, 0.0, 0.0


@dataclass(frozen=True)
class Adam(Optimizer):
    """Adam (Kingma and Ba 2015): θ ← θ + learning_rate · m̂ / (√v̂ + epsilon).

    m̂ and v̂ are bias-corrected running means of the gradient and its square.

    Parameters
    ----------
    learning_rate : float
    beta1, beta2 : float
        Decay rates of the two running means.
    epsilon : float
    schedule, centred, average, bias_factor
        As for `SGD`, but by default the rate falls linearly and the gradient is centred.
    """

    learning_rate: float = 0.01
    beta1: float = 0.9
    beta2: float = 0.99
    epsilon: float = 1e-5
    _: KW_ONLY
    schedule: RateSchedule = "linear"
    centred: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        real_number("beta1", self.beta1, below=1)
        real_number("beta2", self.beta2, at_least=1e-3, below=1)
        real_number("epsilon", self.epsilon, at_least=1e-12)

    def _coefficients(self, count: int) -> tuple[float, float, float, float, float]:
        gain = (1 - self.beta1) / (1 - self.beta1**count)
        square_scale = (1 - self.beta2) / (1 - self.beta2**count)
        return gain, self.beta1, self.beta2, square_scale, self.epsilon


def checked_optimizer(optimizer: Any) -> Any:
    """Check an ``optimizer=`` argument, which may be None."""
    optional("optimizer", optimizer, Optimizer, "bz.SGD(...) or bz.Adam(...)")
    if optimizer and not isinstance(optimizer, SGD | Adam) and not has_direction(optimizer):
        raise TypeError(f"{type(optimizer).__name__} must define direction(gradient, state).")
    return optimizer


def has_direction(optimizer: Optimizer) -> bool:
    """Tell whether the steps are a user's own."""
    return type(optimizer).direction is not Optimizer.direction


def coefficients(optimizer: Optimizer, count: int) -> tuple[float, float, float, float, float]:
    """Say what the kernels do in a step, counted from 1. A user's direction is taken as it is."""
    return (Optimizer if has_direction(optimizer) else type(optimizer))._coefficients(
        optimizer, count
    )
