"""Convert models to and from other libraries' forms. Energies are kept."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from boltzmann.models.arguments import require_model
from boltzmann.models.couplings import in_order_of
from boltzmann.models.machines import RBM
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.graph import Graph, require_networkx
from boltzmann.support.arguments import finite_array


def to_dimod(model: BoltzmannMachine) -> Any:
    """Make the dimod ``BinaryQuadraticModel`` with the same energy: its terms are -b and -J.

    Its variables are the graph's labels, or the model's names followed by the hidden units'
    numbers, or else all units' numbers.

    Parameters
    ----------
    model : BoltzmannMachine

    Returns
    -------
    dimod.BinaryQuadraticModel
    """
    import dimod

    graph = require_model(model).graph
    if model.levels:
        raise ValueError("A BinaryQuadraticModel has no variables with levels.")
    labels = graph.labels or (model.names and (*model.names, *graph.hidden))
    if labels and len(set(labels)) < len(labels):
        raise ValueError("A visible unit's name is a hidden unit's number. Use with_names(None).")
    quadratic = *graph.edges(), -model.parameters[graph.n_units :]
    return dimod.BinaryQuadraticModel.from_numpy_vectors(
        -model.biases, quadratic, model.offset, model.units.upper(), variable_order=labels
    )


def from_dimod(bqm: Any, *, hidden: Any = ()) -> BoltzmannMachine:
    """Make the model with the same energy as a dimod ``BinaryQuadraticModel``.

    Variables 0 to n - 1 become those units. Any others keep their order and become labels.

    Parameters
    ----------
    bqm : dimod.BinaryQuadraticModel
    hidden : iterable, optional
        The variables that are hidden. They are moved to the end.

    Returns
    -------
    BoltzmannMachine
    """
    if not hasattr(bqm, "to_numpy_vectors"):
        raise TypeError(f"bqm must be a dimod.BinaryQuadraticModel, not {type(bqm).__name__}.")
    couplings = [(*ends, -value) for ends, value in bqm.quadratic.items()]
    biases = {variable: -value for variable, value in bqm.linear.items()}
    return _labelled_model(biases, couplings, hidden, bqm.vartype.name.lower(), bqm.offset)


def from_networkx(
    graph: Any,
    *,
    weight: str = "weight",
    bias: str = "bias",
    hidden: Iterable[Hashable] = (),
    units: str = "binary",
) -> BoltzmannMachine:
    """Make the model whose couplings J and biases b are attributes of a NetworkX graph.

    For the edges alone, use `Graph.from_networkx`, which also says how nodes become units.

    Parameters
    ----------
    graph : networkx.Graph
    weight : str
        The attribute that every edge has.
    bias : str
        A node without this attribute has bias 0.
    hidden : iterable, optional
    units : {"binary", "spin"}

    Returns
    -------
    BoltzmannMachine
    """
    couplings = list(require_networkx(graph).edges(data=weight))
    if bare := [edge[:2] for edge in couplings if edge[2] is None]:
        raise ValueError(f"The edge {bare[0]} has no {weight!r}. Name its attribute with weight=.")
    return _labelled_model(dict(graph.nodes(data=bias, default=0)), couplings, hidden, units, 0.0)


def _labelled_model(
    biases: dict[Hashable, float], edges: list[Any], hidden: Any, units: str, offset: float
) -> BoltzmannMachine:
    graph, pairs = Graph.from_labelled_edges(biases, [edge[:2] for edge in edges], hidden)
    values = finite_array("The couplings", [edge[2] for edge in edges], None)
    values = in_order_of(graph, pairs[:, 0], pairs[:, 1], values)
    ordered = [biases[node] for node in graph.labels or range(graph.n_units)]
    return BoltzmannMachine(graph, units=units).with_parameters(
        np.r_[ordered, values], offset=offset
    )


def from_sklearn(estimator: Any) -> RBM:
    """Make the RBM with the same energy as a fitted scikit-learn ``BernoulliRBM``.

    Parameters
    ----------
    estimator : sklearn.neural_network.BernoulliRBM

    Returns
    -------
    RBM
        With the estimator's feature names, if it has any.
    """
    if not hasattr(estimator, "intercept_hidden_"):
        raise ValueError("estimator must be a BernoulliRBM that has been fitted.")
    model = RBM.from_weights(
        estimator.components_.T,
        visible_biases=estimator.intercept_visible_,
        hidden_biases=estimator.intercept_hidden_,
    )
    return model.with_names(getattr(estimator, "feature_names_in_", None))
