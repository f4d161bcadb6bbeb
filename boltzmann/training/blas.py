"""Keep NumPy's and SciPy's BLAS threads from spinning against each other and the kernels."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock, _limit, _n_inside = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. The setting is the process's, so the last to leave restores it."""
    global _n_inside
    with _lock:
        if not _n_inside:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _n_inside += 1
    try:
        yield
    finally:
        with _lock:
            _n_inside -= 1
            if not _n_inside:
                _limit.close()


@cache
def _libraries() -> Any:
    """Find the loaded libraries once: the search takes longer than a small fit."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
