"""Allow for sequences that are close relatives."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.host import find_neighbours
from boltzmann.structure.labels import is_frame
from boltzmann.structure.levels import level_numbers, read_levels
from boltzmann.support.arguments import Floats, numeric_array, real_number

_MISSING = 255


def weights(codes: Any, identity: float = 0.8) -> Floats:
    """Give each row one over its number of neighbours. The sum is the effective number of rows.

    Parameters
    ----------
    codes : array_like, shape (n_rows, n_columns)
        Level numbers, or a frame of labels. A gap matches a gap, and NaN matches NaN.
    identity : float
        Neighbours agree in at least this share of the columns. A row is its own neighbour.

    Returns
    -------
    ndarray, shape (n_rows,)
    """
    return 1 / _neighbours(codes, identity)[0]


def clusters(codes: Any, identity: float = 0.8) -> NDArray[np.int64]:
    """Put each row in the cluster of its first neighbour, so that a split can keep them together.

    Parameters
    ----------
    codes, identity
        As for `weights`.

    Returns
    -------
    ndarray of int, shape (n_rows,)
        Numbers from 0, for ``groups=``. Rows of different clusters can still be neighbours.
    """
    firsts = _neighbours(codes, identity)[1]
    while not np.array_equal(further := firsts[firsts], firsts):
        firsts = further
    return np.unique(firsts, return_inverse=True)[1]


def _neighbours(codes: Any, identity: float) -> NDArray[np.int64]:
    if is_frame(codes):
        codes = level_numbers("codes", codes, read_levels(codes, None), None)
    array = numeric_array("codes", codes)
    if array.ndim != 2 or not array.size:
        raise ValueError(f"codes must have shape (n_rows, n_columns), not {array.shape}.")
    if ((array < 0) | (array >= _MISSING) | (array % 1 > 0)).any():
        raise ValueError("codes must hold the numbers of levels, from 0, or NaN.")
    identity = real_number("identity", identity, below=math.nextafter(1, 2))
    # Rounding must not lose the rows that agree in exactly that share.
    most_different = math.floor((1 - identity) * array.shape[1] + 1e-9)
    return find_neighbours(np.nan_to_num(array, nan=_MISSING).astype(np.uint8), most_different)
