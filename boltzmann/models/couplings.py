"""Couplings as matrices, and products with them, from a parameter vector."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from boltzmann.structure.graph import Graph, edge_keys
from boltzmann.structure.links import Indices, Listed, Within, as_slice, overlap
from boltzmann.structure.units import UnitType
from boltzmann.support.arguments import Floats, is_sparse

#: The most units for which an (n, n) matrix is built: 3.2 GB.
MAX_DENSE_UNITS = 20_000
_CELLS_AT_ONCE = 2**17
# Beyond this, a triangle of couplings is quicker read row by row than laid out as a matrix.
_LARGEST_SQUARE = 1500


def in_order_of(graph: Graph, first: Indices, second: Indices, values: Floats) -> Floats:
    """Sort the values of edges, written in any direction and order, as the graph has them."""
    n, (lower, higher) = graph.n_units, graph.edges()
    keys = edge_keys(np.column_stack([first, second]), n)
    order = np.argsort(keys, kind="stable")
    keys, values = keys[order], values[order]
    if len(clashes := np.flatnonzero((np.diff(keys) == 0) & (np.diff(values) != 0))):
        at, labels = clashes[0], graph.labels or range(n)
        raise ValueError(
            f"The edge {tuple(labels[end] for end in divmod(int(keys[at]), n))} is given twice, as "
            f"{values[at]:g} and as {values[at + 1]:g}. Give it one value."
        )
    return values[keys.searchsorted(lower.astype(np.int64) * n + higher)]


def require_dense(n: int) -> None:
    """Refuse an (n, n) matrix that is too large."""
    if n > MAX_DENSE_UNITS:
        raise MemoryError(
            f"A dense matrix for {n:,} units would take {8 * n * n / 1e9:,.1f} GB, and the limit "
            f"is {MAX_DENSE_UNITS:,} units. A model's .sparse_couplings has no such limit."
        )


def dense_matrix(graph: Graph, parameters: Floats) -> Floats:
    """Build the symmetric (n, n) matrix J."""
    require_dense(graph.n_units)
    return block(graph, parameters, range(graph.n_units), range(graph.n_units))


def sparse_matrix(graph: Graph, parameters: Floats) -> Any:
    """Build the symmetric matrix J in CSR form, with an entry for every edge, even a zero."""
    from scipy import sparse

    lower, higher = graph.edges()
    values = np.tile(parameters[graph.n_units :], 2)
    ends = np.concatenate([lower, higher]), np.concatenate([higher, lower])
    return sparse.csr_array((values, ends), shape=(graph.n_units, graph.n_units))


def block(graph: Graph, parameters: Floats, rows: range, columns: range) -> Floats:
    """Build the part of J between two ranges of units."""
    out = np.zeros((len(rows), len(columns)))
    for down, across, part in _parts(graph, parameters, rows, columns):
        out[down, across] = part.toarray() if is_sparse(part) else part
    return out


def multiplier(
    graph: Graph, parameters: Floats, rows: range, columns: range
) -> Callable[[Floats, Floats], Floats]:
    """Make the function of (x, out) that adds ``x @ J[rows, columns]`` to `out` and returns it."""
    parts = list(_parts(graph, parameters, rows, columns))

    def add_product(x: Floats, out: Floats) -> Floats:
        for down, across, part in parts:
            out[:, across] += x[:, down] @ part
        return out

    return add_product


def edge_products(graph: Graph, left: Floats, right: Floats) -> Floats:
    """Compute Σ over rows of left_i · right_j + right_i · left_j for each edge (i, j)."""
    parts = []
    for link, _ in graph.pieces:
        source, target = as_slice(link.source), as_slice(link.target)
        if graph.is_sparse:
            (lower, higher), a, b = link.edges(), left.T.copy(), right.T.copy()
            step = max(1, _CELLS_AT_ONCE // len(left))
            for first in range(0, max(1, len(lower)), step):
                i, j = lower[first : first + step], higher[first : first + step]
                parts.append(np.einsum("er,er->e", a[i], b[j]) + np.einsum("er,er->e", b[i], a[j]))
            continue
        products = left[:, source].T @ right[:, target]
        mirrored = products.T if source == target else right[:, source].T @ left[:, target]
        parts.append(link.entries(products + mirrored))
    return np.concatenate(parts)


def weighted_sums(graph: Graph, parameters: Floats, weights: Floats) -> Floats:
    """Compute ``J @ weights`` without BLAS, whose threads would spin against the kernels'."""
    out = np.zeros(graph.n_units)
    for link, where in graph.pieces:
        source, target = as_slice(link.source), as_slice(link.target)
        if isinstance(link, Within) and len(link.source) > _LARGEST_SQUARE:
            _add_by_rows(out[source], parameters[where], weights[source])
        elif is_sparse(part := link.matrix(parameters[where])):
            out += part @ weights + weights @ part
        else:
            out[target] += np.einsum("i,ij->j", weights[source], part)
            out[source] += np.einsum("ij,j->i", part, weights[target])
    return out


def _add_by_rows(out: Floats, triangle: Floats, weights: Floats) -> None:
    stop = 0
    for unit in range(1, len(out)):
        row = triangle[stop : (stop := stop + len(out) - unit)]
        out[unit - 1] += np.einsum("j,j", row, weights[unit:])
        out[unit:] += weights[unit - 1] * row


def zero_sum(matrix: Floats, down: tuple[int, ...], across: tuple[int, ...]) -> Floats:
    """Centre, in place, the rows and the columns of the variables with which each axis begins."""
    for view, levels in ((matrix.T, down), (matrix, across)):
        if levels:
            own = view[:, : sum(levels)]
            own -= (np.add.reduceat(own, np.cumsum([0, *levels[:-1]]), 1) / levels).repeat(
                levels, 1
            )
    return matrix


def block_norms(
    graph: Graph, n_nodes: int, part_of: Callable[[range, range], Floats], is_counted: Any = True
) -> Floats:
    """Compute the norms of the blocks among the first nodes, in the zero-sum gauge.

    ``part_of(rows, columns)`` gives couplings, and `is_counted` flags the units of the norm.
    """
    norms, starts = np.zeros((n_nodes, n_nodes)), graph.starts[: n_nodes + 1]
    counted = np.broadcast_to(is_counted, starts[-1])
    for i in range(n_nodes - 1):
        own, later = range(*starts[i : i + 2]), range(starts[i + 1], starts[-1])
        strip = zero_sum(part_of(own, later), graph.levels[i : i + 1], graph.levels[i + 1 :])
        squares = counted[as_slice(own)] @ np.square(strip) * counted[as_slice(later)]
        norms[i, i + 1 :] = np.sqrt(np.add.reduceat(squares, starts[i + 1 : -1] - later.start))
    return norms + norms.T


def recoded(graph: Graph, parameters: Floats, old: UnitType, new: UnitType) -> tuple[Floats, float]:
    """Substitute old = stretch · new + shift in the energy. Returns parameters and a constant."""
    stretch = old.scale / new.scale
    shift, (biases, edges) = 1 - stretch, np.split(parameters, [graph.n_units])
    pull = weighted_sums(graph, parameters, np.full(graph.n_units, shift))
    constant = -(shift**2) * edges.sum() - shift * biases.sum()
    return np.concatenate([stretch * (biases + pull), stretch**2 * edges]), float(constant)


def digest(graph: Graph, parameters: Floats, *others: Any) -> str:
    """Sum up which edges there are, their parameters and some plain values."""
    links = [(type(link).__name__, link.source, link.target) for link in graph.links]
    hashed = hashlib.sha256(repr((graph.n_visible, graph.levels, links, others)).encode())
    for array in (parameters, *(graph.edges() if isinstance(graph.links[0], Listed) else ())):
        hashed.update(array.data)
    return hashed.hexdigest()


def _parts(
    graph: Graph, parameters: Floats, rows: range, columns: range
) -> Iterator[tuple[slice, slice, Any]]:
    """Yield each link's share of ``J[rows, columns]``, with where in that block it lies."""
    for link, where in graph.pieces:
        for source, target in dict.fromkeys(
            [(link.source, link.target), (link.target, link.source)]
        ):
            down, across = overlap(source, rows), overlap(target, columns)
            if down and across:
                whole = link.matrix(parameters[where])
                i, j = as_slice(down, source.start), as_slice(across, target.start)
                if source == target:
                    part = whole[i, j] + whole[j, i].T
                else:
                    part = whole[i, j] if source == link.source else whole[j, i].T
                yield as_slice(down, rows.start), as_slice(across, columns.start), part


def read_only(array: Floats) -> Floats:
    """Lock an array that was built from a model, so that writing to it fails loudly."""
    array.flags.writeable = False
    return array
