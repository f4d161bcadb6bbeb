"""Read a graph and its parameters from users' matrices and edges, and match their labels."""

from typing import Any

import numpy as np

from boltzmann.models.couplings import dense_matrix, in_order_of, sparse_matrix
from boltzmann.structure.categorical import Categorical
from boltzmann.structure.graph import Graph
from boltzmann.structure.labels import Names, is_numbers, labels_of, order_of, require_distinct
from boltzmann.structure.levels import names_in, read_levels
from boltzmann.structure.links import as_slice
from boltzmann.structure.units import UnitType, unit_type_named
from boltzmann.support.arguments import Floats, finite_array, is_sparse, numeric_array, whole_number

NO_SPINS = "A model with levels has no form in spins."
_CURE = "Label the couplings and the biases alike, or pass .to_numpy() to go by position."
# Asymmetry this far below the largest entry is rounding error.
_ROUNDING = 1e-12

#: A graph, its parameters, and the labels of its visible units or of all.
Parts = tuple[Graph, Floats, Names | None]


def read_units(graph: Graph, units: str, levels: Any) -> tuple[Graph, UnitType, Names | None]:
    """Read a model's ``units=`` and ``levels=``. Returns its graph of units, and its names."""
    unit_type, nodes = unit_type_named(units), graph.variables
    names = nodes.labels and nodes.labels[: nodes.n_visible]
    if levels is None and not graph.levels:
        return graph, unit_type, names
    if unit_type.off:
        raise ValueError(NO_SPINS)
    levels = graph.levels if levels is None else levels
    variables = read_levels(levels, nodes.n_visible, names)
    if graph.levels != variables.levels:
        graph = graph.with_levels(variables.levels)
    return graph, variables, names or names_in(levels)


def read_matrix(
    name: str, values: Any, factor: int, b: Any, n_hidden: int, graph: Graph | None, own_graph: Any
) -> Parts:
    """Read J as `factor` times a matrix. With no `graph`, `own_graph` or the entries make one."""
    labels = graph.labels if graph else None
    labels = labels or _unit_names((name, values, 0), (name, values, 1), ("b", b, 0))
    matrix = _symmetric_matrix(name, _aligned(name, values, labels, labels))
    n = matrix.shape[0]
    n_hidden = whole_number("n_hidden", n_hidden, minimum=0, maximum=n - 1)
    if graph is None:
        graph = own_graph(n - n_hidden, n_hidden) if own_graph else _graph_of(matrix, n_hidden)
    elif graph.n_units != n or n_hidden not in (0, graph.n_hidden):
        raise ValueError(f"J has {n} units, {n_hidden} of them hidden, but graph is {graph}.")
    biases = _biases("b", b, labels, n)
    return graph, np.concatenate([biases, factor * _on_edges(graph, matrix)]), labels


def read_edges(edges: Any, J: Any, b: Any, n_hidden: int) -> Parts:
    """Read the arguments of `BoltzmannMachine.from_edges`."""
    labels = _unit_names(("b", b, 0))
    biases = finite_array("b", _aligned("b", b, labels), (np.size(b),))
    J, edges = _edge_values(edges, J), _numbered_edges(edges, labels)
    graph = Graph.from_edges(edges, len(biases) - n_hidden, n_hidden)
    first, second = np.asarray(edges).reshape(-1, 2).T
    values = finite_array("J", J if np.ndim(J) else np.full(len(first), J), first.shape)
    return graph, np.concatenate([biases, in_order_of(graph, first, second, values)]), labels


def read_weights(W: Any, visible_biases: Any, hidden_biases: Any) -> Parts:
    """Read the arguments of `RBM.from_weights`."""
    visible = _unit_names(("W", W, 0), ("visible_biases", visible_biases, 0))
    hidden = _unit_names(("W", W, 1), ("hidden_biases", hidden_biases, 0))
    weights = finite_array("W", _aligned("W", W, visible, hidden), None)
    if weights.ndim != 2 or not weights.size:
        raise ValueError(f"W must have shape (n_visible, n_hidden), not {weights.shape}.")
    graph, note = Graph.restricted(*weights.shape), f" (W is {weights.shape})"
    b = _biases("visible_biases", visible_biases, visible, graph.n_visible, note)
    c = _biases("hidden_biases", hidden_biases, hidden, graph.n_hidden, note)
    labels = (*(visible or graph.visible), *(hidden or ()))
    if len(set(labels)) == graph.n_units:
        graph = graph.with_labels(labels)
    return graph, np.concatenate([b, c, weights.ravel()]), visible


def over_variables(parts: Parts, levels: Any, own_graph: Any) -> tuple[Parts, Categorical]:
    """Take the visible units of what was read as the levels of variables."""
    graph, parameters, _ = parts
    one = read_levels(levels, len(graph.levels) or None)
    is_shared = len(one.levels) == 1 and not graph.levels and np.ndim(levels) == 0
    variables = read_levels(levels, max(1, graph.n_visible // one.levels[0])) if is_shared else one
    if sum(variables.levels) != graph.n_visible:
        raise ValueError(
            f"levels adds up to {sum(variables.levels):,}, but the couplings have "
            f"{graph.n_visible:,} visible units. They need one for each level of each variable."
        )
    if graph.levels:
        return (graph, parameters, None), variables
    n, ends = len(variables.levels), graph.edges()
    node = np.arange(n + graph.n_hidden).repeat([*variables.levels, *[1] * graph.n_hidden])
    if own_graph:
        nodes = own_graph(n, graph.n_hidden)
    else:
        pairs = np.column_stack([node[each] for each in ends])
        nodes = Graph.from_edges(pairs[pairs[:, 0] != pairs[:, 1]], n, graph.n_hidden)
    matrix = (sparse_matrix if graph.is_sparse else dense_matrix)(graph, parameters)
    whole = nodes.with_levels(variables.levels)
    return (whole, np.r_[parameters[: graph.n_units], _on_edges(whole, matrix)], None), variables


def _biases(name: str, values: Any, labels: Names | None, n: int, note: str = "") -> Floats:
    if values is None:
        return np.zeros(n)
    return finite_array(name + note, _aligned(name, values, labels), (n,))


def _symmetric_matrix(name: str, values: Any) -> Any:
    """Check for a finite, symmetric matrix with a zero diagonal: float64, dense or CSR."""
    if is_sparse(values):
        from scipy import sparse

        matrix = sparse.csr_array(values, copy=True)
        matrix.sum_duplicates()
        matrix.data = finite_array(f"{name}.data", matrix.data, None)
    else:
        matrix = finite_array(name, values, None)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise ValueError(
            f"{name} must be a square (n, n) matrix, not of shape {matrix.shape}. "
            "For a (visible, hidden) matrix use RBM.from_weights."
        )
    if matrix.diagonal().any():
        i = int(np.flatnonzero(matrix.diagonal())[0])
        raise ValueError(
            f"{name} must have a zero diagonal, but {name}[{i}, {i}] = {matrix[i, i]:g}. "
            f"A unit's own term belongs in its bias; clear it with np.fill_diagonal({name}, 0)."
        )
    asymmetry = abs(matrix - matrix.T)
    worst = asymmetry.max()
    if worst > _ROUNDING * abs(matrix).max():
        i, j = sorted(divmod(int(asymmetry.argmax()), matrix.shape[0]))
        raise ValueError(
            f"{name} must be symmetric, but {name}[{i}, {j}] = {float(matrix[i, j])} and "
            f"{name}[{j}, {i}] = {float(matrix[j, i])}. Use ({name} + {name}.T) / 2 to average "
            f"the two, or {name} + {name}.T if only one triangle is filled."
        )
    return (matrix + matrix.T) / 2 if worst else matrix


def _graph_of(matrix: Any, n_hidden: int) -> Graph:
    """Make the graph whose edges are the non-zero entries of a symmetric matrix."""
    n = matrix.shape[0]
    if (matrix != 0).sum() == n * (n - 1):
        return Graph.full(n - n_hidden, n_hidden)
    rows, columns = matrix.nonzero()
    edges = np.column_stack([rows, columns])[rows < columns]
    return Graph.from_edges(edges, n - n_hidden, n_hidden)


def _on_edges(graph: Graph, matrix: Any) -> Floats:
    """Read a symmetric matrix's entry for each edge. Entries off the graph must be zero."""
    if is_sparse(matrix):
        values = np.asarray(matrix[graph.edges()]).ravel() if graph.n_edges else np.empty(0)
    else:
        parts = (k.entries(matrix[as_slice(k.source), as_slice(k.target)]) for k, _ in graph.pieces)
        values = np.concatenate(list(parts))
    if 2 * np.count_nonzero(values) != (matrix != 0).sum():
        stray = abs(matrix - sparse_matrix(graph, np.r_[np.zeros(graph.n_units), values]))
        i, j = sorted(divmod(int(stray.argmax()), graph.n_units))
        raise ValueError(
            f"The coupling [{i}, {j}] is {matrix[i, j]:g}, but {graph} has no such edge. "
            "Set it to zero, or use a graph that has the edge."
        )
    return values


def _unit_names(*axes: tuple[str, Any, int]) -> Names | None:
    """Take the units' names from the first (argument's name, values, axis) that has any."""
    for name, values, axis in axes:
        if (labels := labels_of(values, axis)) and not is_numbers(labels):
            return require_distinct(name, labels, "labels")
    return None


def _aligned(name: str, values: Any, *names: Names | None) -> Any:
    """Put each labelled axis in the order of its `names`. Unlabelled values pass as they are."""
    for axis, given in enumerate([labels_of(values, axis) for axis in range(len(names))]):
        if (order := order_of(name, given, names[axis], "labels", _CURE)) is not None:
            values = numeric_array(name, values).take(order, axis)
    return values


def _edge_values(edges: Any, values: Any) -> Any:
    """Put values in the order of the edges, if they are labelled by pairs or as its rows are."""
    given, wanted = labels_of(values, 0), labels_of(edges, 0)
    if given and all(isinstance(label, tuple) and len(label) == 2 for label in given):
        known = set(given)
        if known != set(wanted or ()):
            wanted = tuple(pair if pair in known else pair[::-1] for pair in _pairs(edges))
    return values if wanted is None else _aligned("J", values, wanted)


def _numbered_edges(edges: Any, names: Names | None) -> Any:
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
