"""Kernels on arrays, one package per device. Nothing else imports Numba."""

from functools import cache

from boltzmann.backends.interface import Backend


def get_backend(device: str) -> Backend:
    """Return the back end for a ``device=`` argument."""
    if not isinstance(device, str) or device not in ("cpu", "cuda"):
        raise ValueError(f'device must be "cpu" or "cuda", not {device!r}.')
    if device == "cuda":
        from boltzmann.backends.cuda.backend import current_backend

        return current_backend()
    return _cpu_backend()


@cache
def _cpu_backend() -> Backend:
    from boltzmann.backends.cpu.backend import CpuBackend

    return CpuBackend()
