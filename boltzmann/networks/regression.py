"""Multinomial logistic regression of one variable on others, with Firth's correction of its bias.

The correction also keeps an estimate finite where two variables are never seen in some state.
"""

from typing import NamedTuple

import numpy as np

from boltzmann.structure.units import Flags
from boltzmann.support.arguments import Floats

#: A normal prior this wide holds what the data cannot tell apart, such as two equal columns.
PRIOR_VARIANCE = 25.0
_INTERCEPT_VARIANCE = 1e4
_MOST_HESSIANS, _MOST_STEPS = 40, 6
# In standard errors: a step so short is the last.
_SHORT_STEP = 0.05
# In log odds: a longer step leaves the region that its Hessian describes.
_LONGEST_STEP = 4.0
# Squared residuals per coefficient. With fewer, intervals missed strong planted couplings.
_LEAST_MISSES = 0.4


class Regression(NamedTuple):
    """The fit of ``log odds = offsets + contrasts @ coefficients @ design.T``.

    Attributes
    ----------
    coefficients : ndarray, shape (contrast, column)
    covariance : ndarray, shape (contrast · column, contrast · column)
        The inverse Hessian.
    residuals : ndarray, shape (contrast, row)
        Times a row of the design, that row's score.
    is_sound : bool
        False if the levels are nearly determined, or nearly constant, for so many coefficients.
        Firth's correction then outweighs the rows, and pulls large coefficients towards zero.
    """

    coefficients: Floats
    covariance: Floats
    residuals: Floats
    is_sound: bool

    def influences(self, design: Floats) -> Floats:
        """Compute how far each row moves the coefficients, shape (row, contrast · column)."""
        parts = zip(self.residuals, np.split(self.covariance, len(self.residuals)), strict=True)
        return np.asarray(sum((design * residual[:, None]) @ part for residual, part in parts))


def regress(
    design: Floats, weights: Floats, is_level: Flags, offsets: Floats, contrasts: Floats,
    start: Floats | None = None,
) -> Regression:  # fmt: skip
    """Fit the rows' levels. The design's first column is the intercept.

    `is_level` and `offsets` have shape (level, row), and `contrasts` (level, contrast). A row that
    has none of the levels is left out.
    """
    is_used = is_level.any(axis=0)
    weights = weights * is_used
    coefficients = np.zeros((contrasts.shape[1], design.shape[1])) if start is None else start
    precisions = np.full(coefficients.shape, 1 / PRIOR_VARIANCE)
    precisions[:, 0] = 1 / _INTERCEPT_VARIANCE
    logs = _normalised(offsets + contrasts @ (coefficients @ design.T))
    for _ in range(_MOST_HESSIANS):
        chances = np.exp(logs)
        deviations = contrasts[:, :, None] - contrasts.T @ chances
        covariance = _inverse(_hessian(design, weights * chances, deviations), precisions.ravel())
        errors = np.sqrt(covariance.diagonal()).reshape(coefficients.shape)
        counts = weights * (is_level + chances * _spreads(design, covariance, deviations) / 2)
        totals, before = counts.sum(axis=0), coefficients
        # With Firth's added counts held, the objective is concave, and steps need no new Hessian.
        for _ in range(_MOST_STEPS):
            slopes = contrasts.T @ (counts - totals * np.exp(logs)) @ design
            slopes -= precisions * coefficients
            step = (covariance @ slopes.ravel()).reshape(slopes.shape)
            change = contrasts @ (step @ design.T)
            share = _LONGEST_STEP / max(_LONGEST_STEP, np.abs(change).max())
            while (is_long := share * np.abs(step / errors).max() > _SHORT_STEP / 4) and (
                np.vdot(counts, _normalised(logs + share * change) - logs)
                < share * np.vdot(precisions * step, coefficients + share * step / 2)
            ):
                share /= 2
            coefficients, logs = coefficients + share * step, _normalised(logs + share * change)
            if not is_long:
                break
        if np.abs((coefficients - before) / errors).max() < _SHORT_STEP * 4:
            break
    misses = (is_level - np.exp(logs)) * is_used
    is_sound = np.square(misses).sum(axis=0) @ weights / 2 >= _LEAST_MISSES * coefficients.size
    return Regression(coefficients, covariance, contrasts.T @ misses, bool(is_sound))


def _normalised(logs: Floats) -> Floats:
    logs = logs - logs.max(axis=0)
    return logs - np.log(np.exp(logs).sum(axis=0))


def _hessian(design: Floats, counts: Floats, deviations: Floats) -> Floats:
    k, width = deviations.shape[1], design.shape[1]
    hessian = np.empty((k, width, k, width))
    for a in range(k):
        scaled = design * np.sqrt((counts * deviations[:, a] ** 2).sum(axis=0))[:, None]
        hessian[a, :, a] = scaled.T @ scaled
        for b in range(a):
            curvatures = (counts * deviations[:, a] * deviations[:, b]).sum(axis=0)
            hessian[a, :, b] = hessian[b, :, a] = (design.T * curvatures) @ design
    return hessian.reshape(k * width, -1)


def _inverse(hessian: Floats, precisions: Floats) -> Floats:
    hessian[np.diag_indices_from(hessian)] += precisions
    return np.asarray(np.linalg.inv(hessian), np.float64)


def _spreads(design: Floats, covariance: Floats, deviations: Floats) -> Floats:
    """Compute the variance of each fitted log probability, shape (level, row)."""
    k, width = deviations.shape[1], design.shape[1]
    blocks, spreads = covariance.reshape(k, width, k, width), np.zeros(deviations[:, 0].shape)
    for a in range(k):
        for b in range(a + 1):
            shared = np.einsum("rp,rp->r", design @ blocks[a, :, b], design)
            spreads += (2 - (a == b)) * shared * deviations[:, a] * deviations[:, b]
    return spreads
