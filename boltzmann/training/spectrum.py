"""A callback that follows the singular values of the couplings."""

import numpy as np

from boltzmann.training.history import Fit

SINGULAR_VALUE = "singular_value_"
_KEPT = 10


def record_singular_values(fit: Fit) -> dict[str, float]:
    """Add the ten largest singular values of J to the history: pass it in ``callbacks=``.

    For an RBM they are those of W, which J has twice over.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    dict
        ``singular_value_1``, ``singular_value_2``, ...
    """
    model = fit.model
    if model.graph.is_restricted:
        matrix = model.graph.links[0].matrix(model.parameters[model.n_units :])
    else:
        matrix = model.couplings
    values = np.linalg.svd(matrix, compute_uv=False, hermitian=not model.graph.is_restricted)
    return {f"{SINGULAR_VALUE}{i}": float(value) for i, value in enumerate(values[:_KEPT], start=1)}
