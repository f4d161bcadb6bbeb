"""Numba's CUDA simulator, made fast and strict. Import this before the CUDA back end.

Threads are greenlets that take turns in a shuffled order, which exposes races. Device arrays
refuse what CuPy refuses: mixing with host arrays. They also refuse to be read without a copy.
"""

import random
import threading
from types import SimpleNamespace

import cupy
import numpy as np
from greenlet import getcurrent, greenlet
from numba.cuda.simulator import kernel, kernelapi

from boltzmann.backends.cuda import toolchain

assert toolchain.SIMULATED


def run_block(manager, block, *arguments):
    me, leader = threading.current_thread(), getcurrent()
    me.blockIdx, me.syncthreads = kernelapi.Dim3(*block), lambda: leader.switch()
    threads = [
        (kernelapi.Dim3(*index), greenlet(lambda: manager._f(*arguments)))
        for index in np.ndindex(*manager._block_dim)
    ]
    order = random.Random(block[0])
    while not threads[0][1].dead:
        order.shuffle(threads)
        for me.threadIdx, thread in threads:
            thread.switch()
        assert len({thread.dead for _, thread in threads}) == 1, "threads diverged at a barrier"


class DeviceArray(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, out=None, **options):
        options |= {"out": on_host(out)} if out else {}
        return on_device(getattr(ufunc, method)(*on_host(inputs), **options))

    def __array_function__(self, function, *_):
        if function is np.copyto:
            return super().__array_function__(function, *_)
        raise TypeError(f"np.{function.__name__} was given a device array")

    def __getitem__(self, index):
        return on_device(self.view(np.ndarray)[index])

    def __setitem__(self, index, value):
        self.view(np.ndarray)[index] = on_host(value)

    def __bool__(self):
        raise TypeError("reading a device array waits for the card")

    __float__ = __int__ = __index__ = __bool__


def on_host(value):
    if isinstance(value, list | tuple):
        return type(value)(map(on_host, value))
    assert type(value) is not np.ndarray, "a host array was mixed with device arrays"
    return value.view(np.ndarray) if isinstance(value, DeviceArray) else value


def on_device(value):
    return np.asarray(value).view(DeviceArray)


class StrictCupy:
    def __getattr__(self, name):
        getattr(cupy, name)
        return lambda *arguments, **options: on_device(
            getattr(np, name)(
                *(arguments if name in ("array", "asarray") else on_host(arguments)),
                **{key: on_host(value) for key, value in options.items()},
            )
        )

    def empty(self, shape, dtype=float):
        return on_device(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 99, dtype))


#: Each launch's kernel and arguments, by their types.
launches = {}


def prepare(function, *bound, real_prepare=toolchain.prepare, **grid):
    def launch(*rest):
        arguments = [on_host(a) if isinstance(a, np.ndarray) else a for a in (*bound, *rest)]
        kinds = [(a.dtype, a.ndim, a.flags.c_contiguous) for a in arguments if hasattr(a, "flags")]
        launches[function.__name__, *kinds] = arguments
        real_prepare(function, *arguments, **grid)()

    return launch


def shared_array(self, shape, dtype):
    """One array per kernel, poisoned at each launch: the simulator's own reads the stack."""
    return vars(self).setdefault("only", np.full(shape, -7, dtype))


kernel.BlockManager.run = run_block
kernel.InOut = lambda array: SimpleNamespace(to_device=lambda _: array)
kernelapi.FakeCUDAShared.array = shared_array
toolchain.xp, toolchain.prepare = StrictCupy(), prepare
