"""Keep compiled kernels on disk, and never run a stale one."""

import contextlib
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba


@cache
def _source_digest() -> str:
    digest = hashlib.sha256(repr(numba.config.BOUNDSCHECK).encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def cached(jit: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Apply a Numba decorator, with a cache on disk."""
    # Numba's cache watches only the function's own file. A digest of all kernel sources in the
    # name keeps it from serving code built from an older callee.
    function.__qualname__ += f"_{_source_digest()}"
    compiled = jit(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        compiled.enable_caching()
    return compiled
