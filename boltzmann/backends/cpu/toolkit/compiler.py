"""How CPU kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import intrinsic

from boltzmann.backends.caching import cached

# Kernels allocate nothing, so reference counts would be pure cost. There is no fastmath: it
# breaks infinities, and it would let the order of a sum depend on the compiler.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: without the GIL, on first use, cached on disk."""
    return cached(numba.njit(nogil=True, **_OPTIONS), function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, into its callers."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and that is too large to copy into each."""
    return numba.njit(forceinline=False, no_cpython_wrapper=True, **_OPTIONS)(function)


def unnamed(value: Any) -> Any:
    """Turn named tuples into plain ones, for a small kernel that names them again.

    At each call Numba spells out the fields' names, which takes as long as such a kernel.
    """
    return tuple(map(unnamed, value)) if isinstance(value, tuple) else value


@intrinsic
def keep_apart(_: Any) -> Any:
    """Stop LLVM from inlining the calling `routine`, so that its loop has all the registers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("noinline")

    return numba.void(), emit
