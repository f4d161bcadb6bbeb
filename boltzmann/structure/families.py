"""Families of graphs, whose members differ in their number of hidden units."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from boltzmann.structure.graph import Graph
from boltzmann.structure.links import Listed, Within, as_slice, overlap
from boltzmann.support.arguments import whole_number

Family = Callable[[int, int], Graph]
_MOST_HIDDEN = 2**30


def _deep(n_visible: int, n_hidden: int) -> Graph:
    return Graph.layered(n_visible, n_hidden - n_hidden // 2, n_hidden // 2)


FAMILIES: dict[str, Family] = {
    "restricted": Graph.restricted,
    "full": Graph.full,
    "semi_restricted": Graph.semi_restricted,
    "deep": _deep,
}
_FEWEST_HIDDEN: dict[Family, int] = {Graph.full: 0, _deep: 2}


def family_of(graph: Graph) -> str:
    """Name the family of a graph, which is "other" for listed edges."""
    if graph.is_full or len(graph.groups) == 1:
        return "full" if graph.is_full else "other"
    if len(graph.groups) > 2:
        return "deep"
    return "restricted" if graph.is_restricted else "semi_restricted"


def count_free(graph: Graph, levels: tuple[int, ...]) -> int:
    """Count the parameters that matter in a graph of variables, each of which has q - 1 of q."""
    if not levels:
        return graph.n_parameters
    free = np.array(levels) - 1

    def total(nodes: range, power: int = 1) -> int:
        return int((free[as_slice(nodes)] ** power).sum()) + len(overlap(nodes, graph.hidden))

    count = total(range(graph.n_units))
    for link in graph.links:
        if isinstance(link, Listed):
            of_node = np.r_[free, np.ones(graph.n_hidden, int)]
            count += int(of_node[link.lower] @ of_node[link.higher])
        elif isinstance(link, Within):
            count += (total(link.source) ** 2 - total(link.source, 2)) // 2
        else:
            count += total(link.source) * total(link.target)
    return count


def nearest_graph(
    family: str | Family, n_visible: int, n_parameters: int, levels: tuple[int, ...] = ()
) -> Graph:
    """Find the member of a family whose number of parameters is nearest to `n_parameters`."""
    make = FAMILIES.get(family) if isinstance(family, str) else family
    if not callable(make):
        raise ValueError(
            f"family must be one of {list(FAMILIES)}, or a function of (n_visible, n_hidden) that "
            f"returns a Graph, not {family!r}."
        )
    n_visible = whole_number("n_visible", n_visible)
    wanted = whole_number("n_parameters", n_parameters, maximum=2**62)

    def excess(n_hidden: int) -> int:
        if not isinstance(graph := make(n_visible, n_hidden), Graph):
            raise TypeError(f"family must return a bz.Graph, not {type(graph).__name__}.")
        return count_free(graph, levels) - wanted

    fewest = enough = _FEWEST_HIDDEN.get(make, 1)
    while excess(enough) < 0:
        if (enough := 2 * enough + 1) > _MOST_HIDDEN:
            raise ValueError(f"The family does not grow to {wanted:,} parameters.")
    above = bisect_left(range(enough), 0, lo=fewest, key=excess)
    # A tie goes to the even number, as in `round`.
    return make(
        n_visible, min(max(above - 1, fewest), above, key=lambda n: (abs(excess(n)), n % 2))
    )
