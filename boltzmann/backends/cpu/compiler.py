"""How CPU kernels are compiled and cached."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import intrinsic


def _source_digest() -> str:
    digest = hashlib.sha256(repr(numba.config.BOUNDSCHECK).encode())
    folder = Path(__file__).parent
    for path in sorted([*folder.glob("*.py"), *folder.parent.glob("*.py")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


_DIGEST = _source_digest()

# Kernels allocate nothing, so reference counts would be pure cost. There is no fastmath: it
# breaks infinities, and it would let the order of a sum depend on the compiler.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: without the GIL, on first use, cached on disk."""
    # Numba's cache watches only the function's own file. A digest of all kernel sources in the
    # name keeps it from serving code built from an older callee.
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        compiled.enable_caching()
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, into its callers."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and that is too large to copy into each."""
    return numba.njit(forceinline=False, no_cpython_wrapper=True, **_OPTIONS)(function)


@intrinsic
def keep_apart(_: Any) -> Any:
    """Stop LLVM from inlining the calling `routine`, so that its loop has all the registers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("noinline")

    return numba.void(), emit
