"""A machine without its hidden units, which competes with the whole."""

import math

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.graph import Graph


def has_full_part(model: BoltzmannMachine) -> bool:
    """Tell whether all visible units are joined to each other."""
    graph = model.graph.variables
    return graph.count_edges_among(graph.visible) == math.comb(graph.n_visible, 2) > 0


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
