"""Match labelled couplings and biases with each other."""

from typing import Any

import numpy as np

from boltzmann.structure.labels import Names, is_numbers, labels_of, order_of, require_distinct
from boltzmann.support.arguments import numeric_array

_CURE = "Label the couplings and the biases alike, or pass .to_numpy() to go by position."


def unit_names(*axes: tuple[str, Any, int]) -> Names | None:
    """Take the units' names from the first (argument's name, values, axis) that has any."""
    for name, values, axis in axes:
        if (labels := labels_of(values, axis)) and not is_numbers(labels):
            return require_distinct(name, labels, "labels")
    return None


def aligned(name: str, values: Any, *names: Names | None) -> Any:
    """Put each labelled axis in the order of its `names`. Unlabelled values pass as they are."""
    for axis, given in enumerate([labels_of(values, axis) for axis in range(len(names))]):
        if (order := order_of(name, given, names[axis], "labels", _CURE)) is not None:
            values = numeric_array(name, values).take(order, axis)
    return values


def edge_values(edges: Any, values: Any) -> Any:
    """Put values in the order of the edges, if they are labelled by pairs or as its rows are."""
    given, wanted = labels_of(values, 0), labels_of(edges, 0)
    if given and all(isinstance(label, tuple) and len(label) == 2 for label in given):
        known = set(given)
        if known != set(wanted or ()):
            wanted = tuple(pair if pair in known else pair[::-1] for pair in _pairs(edges))
    return values if wanted is None else aligned("J", values, wanted)


def numbered_edges(edges: Any, names: Names | None) -> Any:
    """Replace the names at the ends of edges by units' numbers."""
    if names is None:
        return edges
    number, pairs = {name: unit for unit, name in enumerate(names)}, _pairs(edges)
    ends = [end for pair in pairs for end in pair]
    strays = [end for end in ends if end not in number]
    if not strays:
        return [[number[end] for end in pair] for pair in pairs]
    # Where some names are numbers, a number could mean either.
    if all(map(_is_whole, ends)) and not any(map(_is_whole, names)):
        return edges
    raise ValueError(f"edges names {strays[0]!r}, which is not among the labels of b. Add it to b.")


def _pairs(edges: Any) -> list[tuple[Any, ...]]:
    return list(map(tuple, np.asarray(edges).tolist() if hasattr(edges, "shape") else edges))


def _is_whole(item: Any) -> bool:
    return isinstance(item, int | np.integer)
