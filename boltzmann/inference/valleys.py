"""Divide states into groups with a barrier between them.

Along a direction q, the free energy of the states is -log of their density. A group is cut in two
where that has a barrier. Directions come from one half of the states and are judged on the other,
since with many units some direction parts any sample.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.structure.categorical import Categorical
from boltzmann.structure.links import Indices
from boltzmann.structure.units import Flags, UnitType
from boltzmann.support.arguments import Floats

Points = NDArray[np.float32]

# The density at a cut is at most this share of the lower peak's, and lower by so many errors.
_HIGHEST_VALLEY, _LEAST_ERRORS = 0.6, 3.5
# The density is smoothed over this share of one variable's largest step, so that a lone unit's
# two values make no valley, and over this share of the spread on each side.
_SHARE_OF_A_STEP, _SHARE_OF_THE_SPREAD = 0.65, 0.3
# Wider windows gather the few states of a small group that lies far away.
_WINDOWS = np.array([1, 2, 5])
# Sides that differ by less, in squared distance over the total variance, are variants of one state.
_LEAST_CONTRAST = 0.1
_COMPONENTS, _CLUSTERS, _FEWEST_STATES, _BINS = 10, (2, 3, 5, 9), 8, 128


class _Cut(NamedTuple):
    #: The sum of squares that the cut explains.
    gain: float
    is_beyond: Flags


def principal_axes(centred: Points, n_axes: int) -> Points:
    """Find the directions of most variance, as columns whose largest entries are positive."""
    # Subspace iteration, in a space that is wide enough to converge in a few steps.
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], n_axes + 10), np.float32)
    for _ in range(6):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    scores = centred @ basis
    axes = basis @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1][:, :n_axes]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])])


def divide(
    points: Points, is_judge: Flags, unit_type: UnitType, most: int, generator: np.random.Generator
) -> Indices:
    """Give each state its group's number. The cuts that explain most are made first."""
    groups, least = np.zeros(len(points), np.intp), _LEAST_CONTRAST * points.var(axis=0).sum()

    def cut_of(group: int) -> _Cut | None:
        members = groups == group
        return _best_cut(points[members], is_judge[members], unit_type, least, generator)

    cuts: dict[int, _Cut] = {}
    changed = [0]
    for new in range(1, most):
        cuts |= {group: cut for group in changed if (cut := cut_of(group))}
        if not cuts:
            break
        old = max(cuts, key=lambda group: cuts[group].gain)
        groups[np.flatnonzero(groups == old)[cuts.pop(old).is_beyond]] = new
        changed = [old, new]
    return groups


def _best_cut(
    points: Points, is_judge: Flags, unit_type: UnitType, least_contrast: float,
    generator: np.random.Generator,
) -> _Cut | None:  # fmt: skip
    if min(is_judge.sum(), (~is_judge).sum()) < 2 * _FEWEST_STATES:
        return None
    centred = points - points[~is_judge].mean(axis=0)
    cuts = []
    for direction, side in _candidates(centred[~is_judge], generator):
        places = (centred @ direction).astype(np.float64)
        own = places[~is_judge]
        within = own - np.where(side, own[side].mean(), own[~side].mean())
        width = max(smoothing(direction, unit_type), _SHARE_OF_THE_SPREAD * within.std())
        if (valley := _valley(places[is_judge], width)) is None:
            continue
        is_beyond = places > valley
        contrast, share = np.square(_contrast(centred, is_beyond)).sum(), is_beyond.mean()
        if contrast >= least_contrast:
            cuts.append(_Cut(contrast * share * (1 - share) * len(points), is_beyond))
    return max(cuts, key=lambda cut: cut.gain, default=None)


def _candidates(centred: Points, generator: np.random.Generator) -> Iterator[tuple[Points, Flags]]:
    """Yield directions, each with a group that may stand apart from the rest along it.

    The groups are k-means clusters, coarse and fine.
    """
    from scipy.cluster.vq import kmeans, vq

    scores = centred @ principal_axes(centred, _COMPONENTS)
    groups = list(scores.T[:3] > 0)
    for n_clusters in _CLUSTERS:
        labels = vq(scores, kmeans(scores, n_clusters, 2, 1e-3, seed=generator)[0])[0]
        groups += [labels == label for label in np.unique(labels)]
    for side in groups:
        if min(side.sum(), (~side).sum()) >= _FEWEST_STATES:
            yield _contrast(centred, side), side


def _contrast(points: Points, side: Flags) -> Points:
    """Subtract the mean of the other states from that of one side."""
    return np.where(side, 1 / side.sum(), -1 / (~side).sum()).astype(np.float32) @ points


def smoothing(direction: Points, unit_type: UnitType) -> Any:
    """Find the width that hides the step of any one variable along a direction."""
    if isinstance(unit_type, Categorical):
        return _SHARE_OF_A_STEP * max(map(np.ptp, np.split(direction, unit_type.starts[1:-1])))
    return _SHARE_OF_A_STEP * np.abs(direction).max()


def _valley(places: Floats, width: float) -> float | None:
    """Find the clearest valley in the density of some places, if there is one."""
    counts, edges = np.histogram(places, _BINS)
    centres = (edges[1:] + edges[:-1]) / 2
    distances = (centres[:, None] - centres) / (width * _WINDOWS[:, None, None])
    near = np.einsum("wij,j->wi", np.exp(-0.5 * np.square(distances)), counts)
    from_left, from_right = (np.maximum.accumulate(each, axis=1) for each in (near, near[:, ::-1]))
    peaks = np.minimum(from_left, from_right[:, ::-1])
    # A count under a Gaussian window has a variance of its mean over √2.
    errors = (peaks - near) / np.sqrt((peaks + near) / np.sqrt(2) + 1)
    errors = np.where(near <= _HIGHEST_VALLEY * peaks, errors, 0).max(axis=0)
    return float(centres[errors.argmax()]) if errors.max() >= _LEAST_ERRORS else None
