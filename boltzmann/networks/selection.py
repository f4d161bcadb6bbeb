"""Walk along an L1 path, and choose a point by the extended Bayesian information criterion."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.lasso import Lasso
from boltzmann.structure.units import Flags
from boltzmann.support.arguments import Floats

_RATIO, _STRIDE, _WEAKEST = 0.92, 5, 0.05
# The walk ends after so many points at which no edge could pay its way, and none did.
_PATIENCE = 4


class Point(NamedTuple):
    """One set of edges, and its EBIC when fitted without and with the penalty."""

    penalty: float
    n_edges: int
    ebic: float
    shrunk_ebic: float


class Selection(NamedTuple):
    """The path, and its chosen point with that point's edges and refitted model."""

    path: list[Point]
    chosen: int
    is_kept: Flags
    model: BoltzmannMachine


def select(
    lasso: Lasso, n_rows: float, gamma: float, noise: Floats, inflations: Floats,
    report: Callable[[float], Any],
) -> Selection:  # fmt: skip
    """Choose edges.

    For each pair, `noise` is the spread of its z-score where there is no edge, and `inflations`
    how many times its gain in the likelihood overstates the evidence.
    """
    n_candidates = max(1, int(np.count_nonzero(lasso.sizes)))
    prices = lasso.sizes * math.log(n_rows) + 2 * gamma * math.log(n_candidates)
    costs = inflations * prices
    lasso.select(np.full(len(costs), np.inf))
    penalty = max(float((lasso.scores() / noise).max()) * (1 + 1e-6), _WEAKEST)
    n_expected = max(math.log(2 / penalty) / math.log(_RATIO), 1) + _PATIENCE
    path: list[Point] = []
    supports, n_idle, n_strides = [], 0, 0
    while n_idle < _PATIENCE and penalty >= _WEAKEST:
        is_kept, shrunk_score = lasso.select(
            penalty * noise if path else np.full(len(costs), np.inf)
        )
        scores = lasso.refit(is_kept)[1], shrunk_score
        ebics = (costs[is_kept].sum() - n_rows * score for score in scores)
        path.append(Point(penalty, int(is_kept.sum()), *ebics))
        supports.append(np.packbits(is_kept))
        chosen, is_cheap = _chosen(path), penalty**2 < math.log(n_rows)
        # While the penalised fit still improves, a later point may yet become eligible.
        is_waiting = _least(path, "shrunk_ebic") == len(path) - 1 < _least(path, "ebic") + _PATIENCE
        n_idle = 0 if chosen == len(path) - 1 or is_waiting else n_idle + is_cheap
        # Edges that enter under a penalty far above their price are never in doubt.
        is_far = (_RATIO**_STRIDE * penalty) ** 2 > 4 * (prices / lasso.sizes.clip(1)).max()
        stride = _STRIDE if is_far else 1
        penalty, n_strides = penalty * _RATIO**stride, n_strides + stride
        report(stride * (n_strides <= n_expected) / n_expected)
    is_kept = np.unpackbits(supports[chosen], count=len(costs)).view(bool)
    return Selection(path, chosen, is_kept, lasso.refit(is_kept, is_final=True)[0])


def _chosen(path: list[Point]) -> int:
    """Take the best refit that is no denser than the best penalised fit.

    Alone, the penalised fits let false edges in for the sake of shrinking true ones less, and the
    refits find an edge in most tables of noise.
    """
    return _least(path[: _least(path, "shrunk_ebic") + 1], "ebic")


def _least(path: list[Point], name: str) -> int:
    """Find the first point with the edges of the best, since equal refits differ by rounding."""
    best = int(np.argmin([getattr(point, name) for point in path]))
    while name == "ebic" and best and path[best - 1].n_edges == path[best].n_edges:
        best -= 1
    return best
