"""Long runs of sweeps, cut into calls that are short enough for Ctrl-C."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.backends.costs import SECOND, Pace
from boltzmann.backends.interface import Backend, Chains, Kernels, Sweeps
from boltzmann.models.bit_model import BitModel
from boltzmann.structure.bits import Bits
from boltzmann.structure.graph import Graph
from boltzmann.support.noise import Purpose, Stream, resolve_seed

# How long Ctrl-C may wait, and what a sweep costs around its kernel.
_WORK_PER_CALL, _LEAST_WORK = SECOND / 20, 5e3
_COOLING_STAGES = 20


@dataclass(frozen=True)
class Setting:
    """The arguments that every long call takes."""

    seed: int
    device: str = "cpu"
    progress: bool | None = False
    executor: Executor | None = None

    @classmethod
    def checked(
        cls, seed: int | None, device: str, progress: bool | None, executor: Any = None
    ) -> "Setting":
        """Check a public call's arguments, and draw a seed if none is given."""
        get_backend(device)
        return cls(resolve_seed(seed), device, progress, executor)

    @property
    def pace(self) -> Pace:
        """How fast the device sweeps."""
        return get_backend(self.device).pace

    def stream(self, purpose: Purpose) -> Stream:
        """Derive the noise for a purpose."""
        return Stream.of(self.seed, purpose)


def sweeps_per_call(backend: Backend, graph: Graph, n_chains: int) -> int:
    """Choose how many sweeps to ask of a kernel at once."""
    return max(1, int(_WORK_PER_CALL / (backend.pace.work(graph, n_chains) + _LEAST_WORK)))


def sweep_in_short_calls(
    backend: Backend, kernels: Kernels, chains: Chains, sweeps: Sweeps
) -> None:
    """Run a request that has no schedule and no draws."""
    step = 1 if sweeps.n_sweeps == 1 else sweeps_per_call(backend, kernels.graph, len(chains.bits))
    if sweeps.n_sweeps <= step:
        return kernels.sweep(chains, sweeps)
    for done in range(0, sweeps.n_sweeps, step):
        count, first = min(step, sweeps.n_sweeps - done), sweeps.first_sweep + done
        kernels.sweep(chains, sweeps._replace(first_sweep=first, n_sweeps=count, resume=done > 0))
        backend.wait()


def settle(
    model: BitModel, bits: Bits, free: Bits, n_sweeps: int, stream: Stream, device: str,
    first_sweep: int = 0, beta: float = 1.0,
) -> Bits:  # fmt: skip
    """Return copies of packed states after some sweeps."""
    backend = get_backend(device)
    kernels = model.sampler(backend, model.sampling_dtype(beta), len(bits))
    chains = kernels.chains(backend.to_device(bits.copy()))
    betas, mask = backend.to_device(np.full((1, 1), beta)), backend.to_device(free)
    sweeps = Sweeps(
        stream=stream, first_sweep=first_sweep, n_sweeps=n_sweeps, betas=betas, free=mask
    )
    sweep_in_short_calls(backend, kernels, chains, sweeps)
    return backend.to_host(chains.bits)


def cool(
    model: BitModel, bits: Bits, free: Bits, n_sweeps: int, stream: Stream, device: str
) -> Bits:
    """Return copies of packed states after β has risen by equal factors, from near 0 to 1."""
    step, hottest = n_sweeps // _COOLING_STAGES, 1 / max(model.largest_field, 4)
    for stage, beta in enumerate(np.geomspace(hottest, 1, _COOLING_STAGES).tolist()):
        bits = settle(model, bits, free, step, stream, device, stage * step, beta)
    return bits
