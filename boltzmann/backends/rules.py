"""The optimiser's arithmetic for one parameter, compiled for every device."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from boltzmann.backends.interface import Step

_ZERO, _ONE = np.float32(0), np.float32(1)
# Decaying values are cut off here, since arithmetic on subnormal floats is very slow.
_TINY = np.float32(1e-30)


@register_jitable(forceinline=True)
def update_parameter(
    i: Any, parameters: Any, gradient: Any, memory: Any, step: Step, penalised: bool
) -> None:
    """Take one ascent step on parameter i, as `Step` describes."""
    velocities, squares, averages = memory
    value, rate = parameters[i], step.rate
    slope = gradient[i] - (step.weight_decay if penalised else _ZERO) * value
    direction = slope
    if step.momentum > _ZERO:
        direction = step.momentum * velocities[i] + slope
        velocities[i] = direction if abs(direction) > _TINY else _ZERO
    if step.square_decay > _ZERO:
        square = step.square_decay * squares[i] + slope * slope + _TINY
        squares[i] = square
        rate /= np.float32(math.sqrt(square * step.square_scale)) + step.epsilon
    value += rate * direction
    # The proximal step for L1, which leaves exact zeros.
    threshold = rate * (step.l1 if penalised else _ZERO) + _TINY
    value = _ZERO if abs(value) <= threshold else value - math.copysign(threshold, value)
    parameters[i] = value
    if step.averaging > _ZERO:
        averages[i] = (_ONE - step.averaging) * averages[i] + step.averaging * value
