"""How CUDA kernels are compiled, bound to their arguments and replayed.

Numba's own launcher flattens every array again at each call, which takes longer than most of
our kernels run. So kernels take plain pointers and numbers, and the driver launches them.
"""

import ctypes
import struct
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numba import from_dtype, types

from boltzmann.backends.caching import cached
from boltzmann.backends.cuda.toolchain import cuda, cupy, driver

WARP = 32
#: Threads in every block.
THREADS = 128
WARPS = THREADS // WARP

# Each argument has a slot of 8 bytes.
_SLOTS = {int: "q", np.int64: "q", float: "d", np.float64: "d", np.float32: "f4x", np.uint64: "Q"}
_MOST_SCRIPTS = 64

#: Work for a stream, given the stream's handle and, in a sweep, the number of the step.
Work = Callable[[int, int], None]

#: Compiles a function that only kernels call, into its callers.
inline = cuda.jit(device=True, forceinline=True)


class Launch:
    """A kernel with its arguments. It holds their addresses, and does not keep them alive."""

    def __init__(
        self, function: Any, layout: struct.Struct, grid: tuple[int, int], words: list[Any],
        takes_step: bool,
    ) -> None:  # fmt: skip
        self._takes_step = takes_step
        # The driver wants a table of pointers to the arguments, which here follows them.
        self.slots = (ctypes.c_int64 * (2 * len(words)))()
        start = ctypes.addressof(self.slots)
        self._table = start + 8 * len(words)
        layout.pack_into(self.slots, 0, *words, *range(start, self._table, 8))
        self._launch = partial(driver.cuLaunchKernel, function, *grid, 1, THREADS, 1, 1, 0)

    def __call__(self, stream: int | None = None, step: int = 0) -> None:
        """Launch, by default on CuPy's current stream."""
        if self._takes_step:
            self.slots[0] = step
        stream = cupy.cuda.get_current_stream().ptr if stream is None else stream
        (status,) = self._launch(stream, self._table, 0)
        if status:
            raise RuntimeError(f"A CUDA kernel failed: {status!r}.")


class Kernel:
    """Compiles a function for each card and each set of argument types, on first use.

    A CuPy array arrives as a pointer to its first element, and a tuple as a tuple. A first
    parameter that is named ``step`` is set at each launch.

    The assembler leaves room for `n_resident` blocks on a multiprocessor. Told nothing, it would
    save registers by making loads wait for each other.
    """

    def __init__(self, function: Callable[..., None], n_resident: int = 1) -> None:
        self.function, self.name, self._n_resident = function, function.__qualname__, n_resident
        self._takes_step = function.__code__.co_varnames[0] == "step"
        self.dispatchers: dict[int, Any] = {}
        self._variants: dict[tuple[Any, ...], tuple[Any, struct.Struct]] = {}

    def on_blocks(self, grid: tuple[int, int], *arguments: Any) -> Launch:
        """Bind arguments, for a grid of blocks."""
        words: list[Any] = []
        kinds: list[Any] = [cupy.cuda.runtime.getDevice()]
        _flatten(arguments, words, kinds)
        if (key := tuple(kinds)) not in self._variants:
            slots = "".join(_SLOTS[type(word)] for word in words)
            layout = struct.Struct(f"={slots}{len(words)}Q")
            self._variants[key] = self._compile(kinds[0], tuple(map(_type_of, arguments))), layout
        return Launch(*self._variants[key], grid, words, self._takes_step)

    def on_threads(self, n_threads: int, *arguments: Any) -> Launch:
        """Bind arguments, for at least so many threads in a row."""
        return self.on_blocks((-(-n_threads // THREADS) or 1, 1), *arguments)

    def _compile(self, card: int, signature: tuple[Any, ...]) -> Any:
        with cuda.gpus[card]:
            if card not in self.dispatchers:
                self.function.__qualname__ = self.name
                jit = cuda.jit(lto=False, launch_bounds=(THREADS, self._n_resident))
                self.dispatchers.setdefault(card, cached(jit, self.function))
            compiled = self.dispatchers[card].compile(signature)
            return driver.CUfunction(int(compiled.library.get_cufunc().handle))


def _flatten(arguments: tuple[Any, ...], words: list[Any], kinds: list[Any]) -> None:
    for each in arguments:
        kind: Any = type(each)
        if kind in _SLOTS:
            words.append(each)
        elif kind is cupy.ndarray:
            assert each.flags.c_contiguous
            words.append(each.data.ptr)
            kind = each.dtype.char
        elif each is None:
            words.append(0)
        else:
            _flatten(each, words, kinds)
        kinds.append(kind)


def _type_of(argument: Any) -> Any:
    if isinstance(argument, cupy.ndarray):
        return types.CPointer(from_dtype(argument.dtype))
    if isinstance(argument, tuple):
        return types.BaseTuple.from_types([_type_of(each) for each in argument], type(argument))
    return types.none if argument is None else from_dtype(np.dtype(type(argument)))


class Script:
    """Work that is asked for again and again. From the second time on it is one CUDA graph."""

    def __init__(self, work: Sequence[Work]) -> None:
        self.work = work
        # CuPy refuses to call cuBLAS during a capture.
        self._can_capture = all(isinstance(each, Launch) for each in work)
        self._graphs: dict[int, Any] = {}

    def run(self, n_steps: int = 1) -> None:
        """Do the work on CuPy's current stream, once for each step."""
        if self._can_capture and n_steps in self._graphs:
            if self._graphs[n_steps] is None:
                self._graphs[n_steps] = self._capture(n_steps)
            self._graphs[n_steps].launch()
        else:
            self._graphs[n_steps] = None
            self._send(cupy.cuda.get_current_stream().ptr, n_steps)

    def _send(self, stream: int, n_steps: int) -> None:
        for step in range(n_steps):
            for each in self.work:
                each(stream, step)

    def _capture(self, n_steps: int) -> Any:
        stream = cupy.cuda.Stream(non_blocking=True)
        stream.begin_capture()
        try:
            self._send(stream.ptr, n_steps)
        finally:
            graph = stream.end_capture()
        return graph


class Scripts:
    """Recent scripts, each under a key that holds every address and number that it is bound to.

    CuPy's pool hands the same blocks out again, so a loop soon meets only keys that it knows.
    """

    def __init__(self) -> None:
        self._kept: dict[Hashable, Script] = {}

    def get(self, key: Hashable, plan: Callable[[], Sequence[Work]]) -> Script:
        """Return the script for a key, planning it if it is new."""
        script = self._kept.get(key)
        if script is None:
            if len(self._kept) >= _MOST_SCRIPTS:
                self._kept.clear()
            script = self._kept[key] = Script(plan())
        return script
