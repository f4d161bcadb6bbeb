"""A machine without its hidden units, which competes with the whole."""

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.graph import Graph


def visible_part(model: BoltzmannMachine) -> BoltzmannMachine:
    """Make the untrained full machine on a model's visible units."""
    return model.on_other_graph(Graph.full(model.n_visible))


def lifted(part: BoltzmannMachine, whole: BoltzmannMachine) -> BoltzmannMachine:
    """Give a machine the parameters of its `visible_part`, with idle hidden units."""
    if part.graph == whole.graph:
        return part
    parameters, n = np.zeros(whole.graph.n_parameters), part.n_units
    parameters[:n] = part.biases
    parameters[whole.n_units :][whole.graph.edges()[1] < n] = part.parameters[n:]
    return whole.with_parameters(parameters)
