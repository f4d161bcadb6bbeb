"""Count how many of a unit's couplings push it the same way in one step."""

import math

import numpy as np

from boltzmann.support.blas import one_blas_thread
from boltzmann.training.batches import BATCH_SIZE
from boltzmann.training.examples import Examples

# How far a column of two far-apart modes lies from its mean, along the line between them.
_SWING = 0.4


def n_in_step(examples: Examples) -> int:
    """Count the columns of two far-apart modes that would push as hard as the data's do.

    Adam moves all couplings about as far, each by the sign of its gradient. Where the signs follow
    a principal component v of variance λ, a field moves by the rate times √λ Σ |v_j|.
    """
    cells = examples.typical(BATCH_SIZE).levels()
    is_seen = ~np.isnan(cells)
    means = np.nansum(cells, axis=0) / np.maximum(is_seen.sum(axis=0), 1)
    centred = np.where(is_seen, cells - means, 0)
    with one_blas_thread():
        loadings = np.linalg.eigh(centred @ centred.T).eigenvectors.T @ centred
    push = np.abs(loadings).sum(axis=1).max() / math.sqrt(len(cells))
    return round(push / _SWING * is_seen.size / max(1, is_seen.sum()))
