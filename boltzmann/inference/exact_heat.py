"""log Z, energy, entropy and heat capacity from exact sums."""

import numpy as np

from boltzmann.models import couplings
from boltzmann.models.bit_model import BitModel
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.support.arguments import Floats

# Five-point differences, which give the first two derivatives with an error of order step⁴.
_OFFSETS = np.arange(-2, 3)
_SLOPE, _CURVATURE = np.array([[1, -8, 0, 8, -1], [-1, 16, -30, 16, -1]]) / 12
#: How many sums over all states one temperature takes.
SUMS_PER_BETA = len(_OFFSETS)
# The most by which a step may change the log odds of two states that compete.
_CHANGE = 0.1
# Below this share of β, a step's differences are lost in rounding.
_LEAST_STEP = 1e-4
# What rounding alone can leave in a second difference, relative to log Z.
_ROUNDING = 2e-15


def exact_heat(model: BoltzmannMachine, beta: float) -> Floats:
    """Compute the four quantities at one β, from log Z and its derivatives there."""
    at_zero, parameters = _at_infinite_temperature(model), model.parameters
    widest_gap = model.unit_type.scale * np.abs(parameters).sum()
    if not beta or not widest_gap:
        return at_zero - [beta * model.offset, 0, 0, 0]
    # States compete only while their β E differ by less than the greatest entropy.
    step = max(_CHANGE / widest_gap, beta * _CHANGE / max(at_zero[2], 10), beta * _LEAST_STEP)
    plan = Elimination.of_all(model.on_bits)
    log_sums = np.array([
        plan.for_model(BitModel(model.graph, each * parameters, model.unit_type, 0)).log_total()
        for each in beta + step * _OFFSETS
    ])  # fmt: skip
    log_sum, rises, constant = log_sums[2], log_sums - log_sums[2], model.on_bits.constant
    harmony, bend = _SLOPE @ rises / step, _CURVATURE @ rises
    variance = bend / step**2 if bend > _ROUNDING * log_sum else 0
    entropy = max(log_sum - beta * harmony, 0)
    return np.array([log_sum - beta * constant, constant - harmony, entropy, beta**2 * variance])


def _at_infinite_temperature(model: BoltzmannMachine) -> Floats:
    chances = model.unit_type.uniform(model.n_units)
    entropy, means = model.unit_type.entropy(chances).sum(), model.unit_type.mean(chances)
    fields = model.biases + couplings.weighted_sums(model.graph, model.parameters, means) / 2
    return np.array([entropy, model.offset - means @ fields, entropy, 0])
