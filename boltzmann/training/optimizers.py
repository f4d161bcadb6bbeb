"""How a gradient becomes a step."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from boltzmann.backends.interface import Step
from boltzmann.support.arguments import real_number
from boltzmann.training.penalty import Penalty

RateSchedule = str | Callable[[float], float]

_WARM_UP = 0.03
_SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "linear": lambda done: 1.0 - done,
    "cosine": lambda done: 0.5 + 0.5 * math.cos(math.pi * done),
}


@dataclass(frozen=True)
class Optimizer(ABC):
    """The settings that all optimisers share."""

    learning_rate: float
    _: KW_ONLY
    schedule: RateSchedule = "constant"
    centred: bool = False
    average: float = 0.0

    def __post_init__(self) -> None:
        real_number("learning_rate", self.learning_rate, below=1e30)
        real_number("average", self.average, below=math.nextafter(1, 2))
        if not callable(self.schedule) and self.schedule not in _SCHEDULES:
            raise ValueError(
                f"schedule must be one of {', '.join(map(repr, _SCHEDULES))} or a function of the "
                f"fraction of training done, not {self.schedule!r}."
            )

    def rate(self, update: int, n_updates: int) -> float:
        """Compute the learning rate of an update, counted from 0."""
        if callable(self.schedule):
            factor = self.schedule(update / n_updates)
            return self.learning_rate * real_number("The schedule's value", factor)
        rate = self.learning_rate * _SCHEDULES[self.schedule](update / n_updates)
        if self.schedule != "constant":
            rate *= min(1.0, (update + 1) / (_WARM_UP * n_updates))
        return rate

    def n_averaged(self, n_done: int, n_updates: int) -> int:
        """Count the updates in the parameter average once `n_done` are done."""
        return max(0, n_done - n_updates + math.ceil(self.average * n_updates))

    def step(self, update: int, n_updates: int, penalty: Penalty) -> Step:
        """Compute the coefficients of an update."""
        gain, momentum, square_decay, square_scale, epsilon = self._coefficients(update + 1)
        n_averaged = self.n_averaged(update + 1, n_updates)
        values = (
            self.rate(update, n_updates) * gain,
            momentum,
            square_decay,
            square_scale,
            epsilon,
            penalty.weight_decay,
            # A steady gradient builds this much velocity, so the penalty has to match it.
            penalty.l1 * (1 - momentum ** (update + 1)) / (1 - momentum),
            1 / n_averaged if n_averaged else 0.0,
        )
        return Step(*np.array(values, np.float32))

    @abstractmethod
    def _coefficients(self, count: int) -> tuple[float, float, float, float, float]: ...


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
    schedule, centred, average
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
