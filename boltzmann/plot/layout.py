"""Where the units of a network stand."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boltzmann.structure.links import Indices
from boltzmann.structure.rows import evenly_spaced
from boltzmann.support.arguments import Floats
from boltzmann.support.blas import one_blas_thread

# A unit is placed by its strongest few edges: the many weak ones would pull all into one ball.
_NEIGHBOURS = 4
# Stress takes all pairs of units. More units than this keep the start, which takes only the pivots.
_MOST_STRESSED, _PIVOTS = 1000, 30
# More units take many seconds to place, and are mere specks.
_MOST_PLACED = 100_000
_RIM = 1.3


def ring(n: int) -> Floats:
    """Stand units round the unit circle, clockwise from the top."""
    angles = np.pi / 2 - 2 * np.pi * np.arange(n) / max(1, n)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def columns(layers: Sequence[range]) -> Floats:
    """Stand each layer in a column."""
    across = zip(np.linspace(-1, 1, len(layers)), layers, strict=True)
    return np.array([(x, 1 - (2 * i + 1) / len(one)) for x, one in across for i in range(len(one))])


def by_couplings(order: Indices, first: Indices, second: Indices, sizes: Floats) -> Floats:
    """Put strongly coupled units near each other, and those with no edge round them in `order`.

    An edge is the shorter the stronger it is, and distances on the page follow the shortest paths:
    the stress of Kamada and Kawai, minimised from a start by classical scaling.
    """
    from scipy import sparse

    n = len(order)
    is_featureless = len(sizes) in (0, n * (n - 1) // 2) and len(np.unique(sizes)) <= 1
    if is_featureless or n > _MOST_PLACED:
        return ring(n)[np.argsort(order)]
    kept = _among_strongest(n, first, second, sizes)
    joined, ends = np.unique(np.r_[first[kept], second[kept]], return_inverse=True)
    lengths = np.clip(np.median(sizes[kept]) / sizes[kept], 1 / 3, 1.5)
    paths = sparse.csr_array((lengths, ends.reshape(2, -1).astype(np.int32)), (len(joined),) * 2)
    with one_blas_thread():
        inner = _scaled(paths)
        if len(joined) <= _MOST_STRESSED:
            distances = _distances(paths, np.arange(len(joined)))
            # Units must be free to pass each other before they are kept apart.
            inner = _relaxed(_relaxed(inner, distances, 0), distances, 10)
    inner -= (inner.max(axis=0) + inner.min(axis=0)) / 2
    alone, places = order[~np.isin(order, joined)], np.empty((n, 2))
    places[joined], places[alone] = inner / np.hypot(*inner.T).max(), _RIM * ring(len(alone))
    return places


def clear_sides(places: Floats, first: Indices, second: Indices, sizes: Floats) -> Floats:
    """Point away from each unit's strong edges, or if it has none from the middle."""
    along = places[first] - places[second]
    along *= (sizes**2 / np.where(along.any(axis=1), np.hypot(*along.T), 1))[:, None]
    n, outwards = len(places), places - (places.min(axis=0) + places.max(axis=0)) / 2
    away = np.transpose([np.bincount(first, x, n) - np.bincount(second, x, n) for x in along.T])
    return np.where(away.any(axis=1, keepdims=True), away, outwards)


def _among_strongest(n: int, first: Indices, second: Indices, sizes: Floats) -> Any:
    """Flag the edges that are among the strongest of either end, ties included."""
    units, both = np.r_[first, second], np.tile(sizes, 2)
    counts = np.bincount(units, minlength=n)
    last = np.cumsum(counts) - counts + np.minimum(counts, _NEIGHBOURS) - 1
    least = both[np.lexsort((-both, units))][last]
    return sizes >= np.minimum(least[first], least[second])


def _distances(paths: Any, sources: Indices) -> Floats:
    """Find the shortest paths. Parts that no path joins lie as far apart as most units do."""
    from scipy.sparse.csgraph import dijkstra

    distances = dijkstra(paths, directed=False, indices=sources)
    is_joined = np.isfinite(distances)
    return np.where(is_joined, distances, 3 + np.quantile(distances[is_joined], 0.8))


def _scaled(paths: Any) -> Floats:
    """Do classical scaling on the distances from a few pivots (Brandes and Pich)."""
    n = paths.shape[0]
    squares = np.square(_distances(paths, evenly_spaced(n, _PIVOTS)))
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    _, values, ways = np.linalg.svd(squares, full_matrices=False)
    ways = ways[:2] * np.sign(ways[:2, :1] + 1e-9)
    places = ways.T * np.sqrt(values[:2] / 2 * np.sqrt(n / len(squares)))
    # Units with the same neighbours would start in one spot, and stay there.
    return places + np.random.default_rng(0).normal(0, 0.05, places.shape)


def _relaxed(start: Floats, distances: Floats, penalty: float) -> Floats:
    """Minimise the stress, with a penalty on units that leave each other no room for a name."""
    from scipy.optimize import minimize
    from scipy.spatial.distance import pdist, squareform

    wanted = squareform(distances, checks=False)
    weights, room = wanted**-2.0, 1.5 * wanted.mean() / np.sqrt(len(start) + 15)

    def stress(flat: Floats) -> tuple[float, Floats]:
        places = flat.reshape(-1, 2)
        apart = pdist(places) + 1e-12
        error, crowding = apart - wanted, np.minimum(apart / room - 1, 0)
        pulls = squareform((weights * error + penalty * crowding / room) / apart)
        slopes = pulls.sum(axis=1)[:, None] * places - pulls @ places
        return (weights * error**2 + penalty * crowding**2).sum() / 2, slopes.ravel()

    found = minimize(stress, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return np.asarray(found.x).reshape(-1, 2)
