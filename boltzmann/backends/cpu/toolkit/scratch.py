"""Memory for kernels, which allocate none themselves."""

import ctypes
import math
from collections.abc import Callable
from functools import lru_cache, wraps
from threading import get_ident
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE = 64


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Allocate an array on a cache line, so that no vector load straddles two."""
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8).data
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw))
    return np.ndarray(shape, dtype, raw, -address % _CACHE_LINE)


def reused(allocate: Callable[..., Any]) -> Callable[..., Any]:
    """Hand a thread the same scratch arrays again: a small kernel takes less than making them.

    They are good for one kernel call, and come back holding whatever the last one left.
    """
    kept = lru_cache(16)(lambda thread, *sizes: allocate(*sizes))
    return wraps(allocate)(lambda *sizes: kept(get_ident(), *sizes))
