"""Checks on the plain arguments of public calls."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boltzmann.support.memory import memory_limit

Floats = NDArray[np.float64]


def whole_number(name: str, value: Any, minimum: int = 1, maximum: int = 2**31 - 1) -> int:
    """Return `value` as an int, or raise an error that names the argument."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not minimum <= int(value) <= maximum:
        raise ValueError(f"{name} must be from {minimum:,} to {maximum:,}, not {int(value):,}.")
    return int(value)


def real_number(name: str, value: Any, *, at_least: float = 0.0, below: float = math.inf) -> float:
    """Return `value` as a finite float in ``[at_least, below)``, or raise."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    number = float(value)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}.")
    if not at_least <= number < below:
        upper = f" and below {below:g}" if math.isfinite(below) else ""
        raise ValueError(f"{name} must be at least {at_least:g}{upper}, not {number:g}.")
    return number


def optional(name: str, value: Any, kind: Any, example: str) -> Any:
    """Return `value` if it is None or of a kind, or raise an error that gives an example."""
    if value is not None and not isinstance(value, kind):
        raise TypeError(f"{name} must be an object such as {example}, not {value!r}.")
    return value


def is_sparse(values: Any) -> bool:
    """Tell whether `values` is a SciPy sparse matrix, without the cost of importing SciPy."""
    return hasattr(values, "tocsr")


def unmasked(values: Any) -> Any:
    """Turn masked cells into NaN, also in a list of rows, whose masks NumPy would drop."""
    if hasattr(values, "requires_grad"):  # a PyTorch tensor, which NumPy takes only when plain
        return values.detach().cpu()
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.ma.filled(values.astype(np.float64), np.nan)
    is_list = isinstance(values, Sequence) and not isinstance(values, memoryview)
    if is_list and len(values) and not np.isscalar(values[0]):
        return [unmasked(row) for row in values]
    return values


def numeric_array(name: str, values: ArrayLike) -> NDArray[Any]:
    """View `values` as an array of bools, integers or floats, copying only if it must."""
    try:
        array = values if type(values) is np.ndarray else np.asarray(unmasked(values))
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a rectangular array of numbers, with rows of equal length ({error})."
        ) from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not values of type {array.dtype}.")
    return array


def finite_array(name: str, values: ArrayLike, shape: tuple[int, ...] | None) -> NDArray[Any]:
    """Return `values` as float64, or raise if a value is not finite or the shape is wrong."""
    array = numeric_array(name, values).astype(np.float64, copy=False)
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(
            f"{name}{where} is {array[tuple(where)]}, but every value must be finite. "
            "Replace it with a number."
        )
    return array


def require_memory(what: str, n_bytes: float, cure: str) -> None:
    """Refuse a request that cannot fit in memory."""
    if n_bytes > (total := memory_limit()):
        raise MemoryError(
            f"{what} would need {n_bytes / 1e9:,.1f} GB, and this process may use "
            f"{total / 1e9:,.1f} GB. {cure}"
        )


def require_chains(n_chains: int, n_units: int) -> None:
    """Refuse more chains than fit, each with its padded fields, its states and a copy of them."""
    require_memory(
        f"{n_chains:,} chains of {n_units:,} units", 12 * n_chains * (n_units + 16), "Use fewer."
    )
