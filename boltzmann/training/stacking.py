"""Start a deep machine from RBMs that are trained one on top of another."""

from typing import Any

import numpy as np

from boltzmann.inference.mean_field import features
from boltzmann.models.arguments import named_after, require_model
from boltzmann.models.machines import RBM
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.families import family_of
from boltzmann.structure.frames import one_per_row
from boltzmann.structure.graph import Graph
from boltzmann.support.noise import Purpose, Stream, resolve_seed
from boltzmann.training.train import train

# These belong to one model or one run, and there are several of each.
_NOT_SHARED = {"frozen", "checkpoint"}


def stack_rbms(
    model: BoltzmannMachine,
    data: Any,
    *,
    validation: Any = None,
    sample_weight: Any = None,
    grey_levels: bool = False,
    seed: int | None = None,
    **training: Any,
) -> BoltzmannMachine:
    """Pre-train a deep machine greedily, with one RBM for each pair of neighbouring layers.

    Each RBM is trained on the hidden probabilities of the one below. An inner layer then has two
    inputs, each of which was fitted to drive it alone. So that they do not count twice, all
    couplings above the first RBM are halved, and the biases keep each unit's mean input over the
    data at what it was in the RBM that made its features. The first RBM stays whole, since the
    visible units have no other input.

    Parameters
    ----------
    model : BoltzmannMachine
        On a `Graph.layered`. Its parameters are not used.
    data, validation, sample_weight, grey_levels, seed
        As for `train`.
    **training
        Other options of `train`, for each RBM: all but ``frozen`` and ``checkpoint``.

    Returns
    -------
    BoltzmannMachine
        A start, from which `train` goes on.
    """
    model = named_after(require_model(model), data)
    if family_of(model.graph) not in ("deep", "restricted"):
        raise ValueError(f"{model} has no layers to stack. Make it from bz.Graph.layered(...).")
    if refused := _NOT_SHARED & set(training):
        raise TypeError(f"stack_rbms has no option {min(refused)}. Give it to the later bz.train.")
    stream, layers = Stream.of(resolve_seed(seed), Purpose.REPEATS), model.graph.layers
    biases, couplings, below = [], [], None
    for i, layer in enumerate(layers[1:]):
        graph = Graph.restricted(len(layers[i]) if i else model.n_visible, len(layer))
        is_first_of_levels = model.levels and not i
        units = "binary" if model.levels else model.units
        blank = RBM.on_graph(graph, units, model.unit_type if is_first_of_levels else None)
        rbm: Any = train(
            blank if i else blank.with_names(model.names),
            data,
            validation=validation,
            sample_weight=sample_weight,
            grey_levels=grey_levels or i > 0,
            seed=stream.round(i).key,
            **training,
        ).model
        # Grey levels are chances of being on in either coding, even if all are 0 or 1.
        reader = rbm.to_binary() if grey_levels or i else rbm
        table, data = data, features(reader, data)
        validation = None if validation is None else features(reader, validation)
        if sample_weight is not None:
            sample_weight = one_per_row("sample_weight", sample_weight, table, len(data))
        means = model.unit_type.mean(np.average(data, axis=0, weights=sample_weight))
        if below is None:
            biases += [rbm.visible_biases, rbm.hidden_biases]
            couplings.append(rbm.weights)
        else:
            couplings.append(half := rbm.weights / 2)
            biases[-1] = biases[-1] - half @ means
            biases.append(rbm.hidden_biases + below @ half)
        below = means
    return model.with_parameters(np.concatenate([*biases, *map(np.ravel, couplings)]))
