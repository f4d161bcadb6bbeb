"""How CPU kernels are compiled."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from boltzmann.backends.caching import cached
from boltzmann.backends.cpu.toolkit.pipeline import OPTIONS, KernelCompiler, lowered


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: without the GIL, on first use, cached on disk."""
    return cached(numba.njit(nogil=True, pipeline_class=KernelCompiler, **OPTIONS), function)


def _callee(function: Callable[..., Any], is_inlined: bool) -> Any:
    @wraps(function)
    def result_type(*kinds: Any) -> Any:
        return lowered(function, kinds, is_inlined).signature

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return lowered(function, signature.args, is_inlined).call(context, builder, args)

    # A name of its own, since `function` may be a rule that other devices compile in their way.
    callee = wraps(function)(lambda *arguments: function(*arguments))
    type_callable(callee)(lambda _: result_type)
    lower_builtin(callee, types.VarArg(types.Any))(emit)
    return callee


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, into its callers."""
    return _callee(function, True)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and that is too large to copy into each."""
    return _callee(function, False)


@intrinsic
def keep_apart(_: Any) -> Any:
    """Stop LLVM from inlining the calling `routine`, so that its loop has all the registers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("noinline")

    return numba.void(), emit
