"""The one place that imports the CUDA packages, and checks that a card answers."""

import os
from functools import cache
from importlib import import_module
from unittest.mock import patch

import numpy as np

_INSTALL = "Install the extra from the package's folder: pip install '.[cuda]'."
_SPAWN = (
    "CUDA does not survive fork. Start workers with spawn, as in "
    'ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")), or use threads.'
)

try:
    import cupy
    import numba_cuda
    from cuda.bindings import driver
    from numba import cuda

    # This module of numba-cuda 0.30 names a function that NumPy 2.5 removed.
    with patch.object(np, "row_stack", lambda tup: np.vstack(tup), create=True):
        import_module("numba.cuda.np.arrayobj")
except ImportError as error:
    raise ImportError(
        f'device="cuda" needs the packages numba-cuda and CuPy ({error}). {_INSTALL}'
    ) from error

__all__ = ["cuda", "cupy", "current_card", "describe_card", "driver", "free_bytes"]


def current_card() -> int:
    """Return the number of CuPy's current device. Raise unless this process can use it."""
    if _starting_process() != os.getpid():
        raise RuntimeError(f'device="cuda" was asked of a forked process. {_SPAWN}')
    return cupy.cuda.runtime.getDevice()


@cache
def _starting_process() -> int:
    try:
        cupy.cuda.runtime.getDeviceCount()
        cupy.cuda.runtime.memGetInfo()  # The count alone can be a parent process's.
    except RuntimeError as error:
        # That is the driver's answer when another library started CUDA before a fork.
        is_forked = "InitializationError" in str(error)
        advice = _SPAWN if is_forked else "Check nvidia-smi: the driver must support CUDA 13."
        raise RuntimeError(
            f'device="cuda" found no usable NVIDIA driver and GPU ({error}). {advice} '
            'Otherwise use device="cpu".'
        ) from None
    return os.getpid()


def describe_card() -> str:
    """Name the current card and the software that drives it."""
    card, runtime = cupy.cuda.Device(), cupy.cuda.runtime
    name = runtime.getDeviceProperties(card.id)["name"].decode()
    major, minor = divmod(runtime.driverGetVersion() // 10, 100)
    return (
        f"{name} (sm_{card.compute_capability}), driver for CUDA {major}.{minor}, "
        f"CuPy {cupy.__version__}, numba-cuda {numba_cuda.__version__}, NumPy {np.__version__}"
    )


def free_bytes() -> int:
    """Measure the memory that can still be had on the card."""
    return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
