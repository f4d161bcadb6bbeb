"""The parameters at which training begins, and the centring in which it moves them."""

import numpy as np

from boltzmann.backends.interface import Centring
from boltzmann.models import couplings
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.graph import Graph
from boltzmann.structure.independent import Independent
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Purpose, Stream
from boltzmann.training.examples import Examples

_WEIGHT_SIZE = 0.05


def centring_for(model: BoltzmannMachine, means: Floats, centred: bool) -> Centring:
    """Choose the centring: the model's own, or one centred on the data's column means."""
    if not centred:
        return model.on_bits.centring
    return Centring(model.unit_type.scale, np.concatenate([means, np.full(model.n_hidden, 0.5)]))


def first_parameters(
    model: BoltzmannMachine, means: Floats, centring: Centring, seed: int
) -> Floats:
    """Return a model's parameters in the centring. If it has none, start from the data."""
    graph, scale = model.graph, model.unit_type.scale
    parameters = _shift_biases(model, model.parameters, centring, +1)
    if model.is_trained:
        return parameters
    if not parameters.any():
        parameters[: graph.n_visible] = Independent(model.unit_type, means).biases
    if graph.n_hidden:
        # Noise tells hidden units apart. Edges between visible units need none.
        generator = Stream.of(seed, Purpose.WEIGHTS).generator()
        noise = generator.standard_normal(graph.n_edges, np.float32)
        if graph.count_edges_among(graph.visible):
            noise[graph.edges()[1] < graph.n_visible] = 0
        size = min(_WEIGHT_SIZE, graph.n_units**-0.5) / scale**2
        parameters[graph.n_units :] += size * noise
    return parameters


def visible_part(model: BoltzmannMachine) -> BoltzmannMachine:
    """Make the untrained full machine on a model's visible units."""
    return BoltzmannMachine(Graph.full(model.n_visible), units=model.units).with_names(model.names)


def lifted(part: BoltzmannMachine, whole: BoltzmannMachine) -> BoltzmannMachine:
    """Give a full machine the parameters of its `visible_part`, with idle hidden units."""
    if part.graph == whole.graph:
        return part
    parameters, n = np.zeros(whole.n_parameters), part.n_units
    parameters[:n] = part.biases
    parameters[whole.n_units :][whole.graph.edges()[1] < n] = part.parameters[n:]
    return whole.with_parameters(parameters)


def movable_biases(model: BoltzmannMachine, examples: Examples) -> Floats:
    """Give 0 for the biases that stay where they start, and 1 for the others.

    The likelihood would push a constant column's bias to infinity.
    """
    movable = np.ones(model.n_units)
    if not model.is_trained:
        movable[: model.n_visible] = ~examples.is_constant
    return movable


def model_from(model: BoltzmannMachine, parameters: Floats, centring: Centring) -> BoltzmannMachine:
    """Make the model that parameters in a centring describe."""
    plain = _shift_biases(model, parameters, centring, -1)
    return model.with_parameters(plain, offset=model.offset)


def origin_of(model: BoltzmannMachine, centring: Centring) -> Floats:
    """Compute the values of the units from which a centring measures them."""
    return centring.scale * (centring.centres - model.unit_type.centre)


def _shift_biases(
    model: BoltzmannMachine, parameters: Floats, centring: Centring, sign: int
) -> Floats:
    """Measuring units from m, and not from 0, turns the biases b into b + J m."""
    shifted = parameters.astype(np.float64)
    origin = origin_of(model, centring)
    if origin.any():
        shifted[: model.n_units] += sign * couplings.weighted_sums(model.graph, shifted, origin)
    return shifted
