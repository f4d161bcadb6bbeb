"""Run a rule with one thread for each cell of a grid."""

from collections.abc import Callable
from functools import cache
from typing import Any

from boltzmann.backends.cuda.launching import Kernel
from boltzmann.backends.cuda.toolchain import cuda


def for_each(rule: Callable[..., None], shape: tuple[int, int], *arguments: Any) -> None:
    """Do the work of `Backend.for_each`."""
    _kernel_of(rule).on_threads(shape[0] * shape[1], *shape, arguments)()


@cache
def _kernel_of(rule: Callable[..., None]) -> Kernel:
    def kernel(n_rows: int, n_columns: int, arguments: tuple[Any, ...]) -> None:
        if cuda.grid(1) < n_rows * n_columns:
            row, column = divmod(cuda.grid(1), n_columns)
            rule(row, column, *arguments)

    kernel.__qualname__ = rule.__name__
    return Kernel(kernel)
