"""Keep NumPy's and SciPy's BLAS threads from spinning against each other and the kernels."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_in_use = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, unless another caller does.

    The setting is the process's, and threadpoolctl lets only the thread that changed it restore it.
    """
    with ExitStack() as stack:
        if _in_use.acquire(blocking=False):
            stack.callback(_in_use.release)
            stack.enter_context(_libraries().limit(limits=1, user_api="blas"))
        yield


@cache
def _libraries() -> Any:
    """Find the loaded libraries once: the search takes longer than a small fit."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
