"""The one place that imports the CUDA packages, and how kernels are launched."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

_INSTALL = "Install the extra from the package's folder: pip install '.[cuda]'."

# numba-cuda 0.30 registers this function when it first compiles, and NumPy 2.5 removed it.
if "row_stack" not in vars(np):
    vars(np)["row_stack"] = lambda tup: np.vstack(tup)

try:
    import numba_cuda  # noqa: F401  Without it, numba.cuda is Numba's deprecated target.
    from numba import config, cuda

    SIMULATED = bool(config.ENABLE_CUDASIM)
    xp: Any = np
    if not SIMULATED:
        import cupy

        xp = cupy
except ImportError as error:
    raise ImportError(
        f'device="cuda" needs the packages numba-cuda and CuPy ({error}). {_INSTALL}'
    ) from error

# Numba warns about smaller grids. The spare blocks return at once.
_FEWEST_BLOCKS = 1 if SIMULATED else 128
_THREADS = 256


def require_gpu() -> None:
    """Raise unless a driver and a card answer."""
    try:
        if not SIMULATED:
            xp.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise RuntimeError(
            f'device="cuda" found no usable NVIDIA driver and GPU ({error}). Check nvidia-smi: '
            'the driver must support CUDA 13. Otherwise use device="cpu".'
        ) from None


def free_bytes() -> float:
    """Measure the memory that can still be had on the card."""
    if SIMULATED:
        return math.inf
    return xp.cuda.runtime.memGetInfo()[0] + xp.get_default_memory_pool().free_bytes()


def prepare(
    kernel: Any, *arguments: Any, n_threads: int, block: int = _THREADS
) -> Callable[..., None]:
    """Bind a kernel's first arguments, on CuPy's current stream. The result takes the others.

    Converting an array costs about as much as a launch, so loops prepare once.
    """
    stream, block = 0, max(1, min(block, n_threads))
    if not SIMULATED:
        pointer = xp.cuda.get_current_stream().ptr
        stream = cuda.external_stream(pointer) if pointer else 0
        arguments = tuple(
            cuda.as_cuda_array(each, sync=False) if isinstance(each, xp.ndarray) else each
            for each in arguments
        )
    grid = max(_FEWEST_BLOCKS, -(-n_threads // block))
    return lambda *rest: kernel[grid, block, stream](*arguments, *rest)
