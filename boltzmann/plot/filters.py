"""What each unit responds to, as couplings to the visible units."""

import numpy as np

from boltzmann.models import couplings
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot.matrices import layer_name
from boltzmann.support.arguments import Floats


def filters(model: BoltzmannMachine, most: int) -> dict[str, Floats]:
    """Find the filters of largest norm in each layer, shape (n_filters, n_visible).

    A deeper unit's filter is the sum of those below it, weighted by its couplings to them. That
    has no natural scale, so each such layer is given the first one's root mean square.
    """
    graph = model.graph
    if graph.hidden_are_independent or graph.is_full:
        own = graph.hidden or graph.visible
        layers = [couplings.block(graph, model.parameters, own, graph.visible)]
    else:
        layers = _projected(model)
    # What a small layer leaves of its share goes to the larger ones.
    ranks = np.sort(np.concatenate([np.arange(len(layer)) for layer in layers]))
    each = max(1, ranks[most]) if most < len(ranks) else most
    chosen = [one[np.argsort(-np.square(one).sum(axis=1), kind="stable")[:each]] for one in layers]
    if len(chosen) == 1:
        return {"": chosen[0]}
    sizes = [np.sqrt(np.square(layer).mean()) or 1.0 for layer in chosen]
    return {
        layer_name(i + 1, len(chosen)) + "\n(projected)" * (i > 0): layer * sizes[0] / sizes[i]
        for i, layer in enumerate(chosen)
    }


def _projected(model: BoltzmannMachine) -> list[Floats]:
    """Go up from the visible units, a layer being all units one edge further from them."""
    J, below = model.sparse_couplings, np.arange(model.n_visible)
    left, layers = np.arange(model.n_visible, model.n_units), list[Floats]()
    while (is_next := np.diff((links := J[left][:, below]).indptr) > 0).any():
        links = links[np.flatnonzero(is_next)]
        layers.append(links @ layers[-1] if layers else links.toarray())
        below, left = left[is_next], left[~is_next]
    return layers or [np.zeros((model.n_hidden, model.n_visible))]
