"""Kernels on arrays, one package per device. Nothing else imports Numba."""

from functools import cache

from boltzmann.backends.interface import Backend


def get_backend(device: str) -> Backend:
    """Return the back end for a ``device=`` argument."""
    if not isinstance(device, str) or device != "cpu":
        raise ValueError(f'device must be "cpu", not {device!r}.')
    return _cpu()


@cache
def _cpu() -> Backend:
    from boltzmann.backends.cpu.backend import CpuBackend

    return CpuBackend()
