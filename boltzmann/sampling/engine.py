"""Long runs of sweeps, cut into calls that are short enough for Ctrl-C."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.backends.costs import SECOND, Pace
from boltzmann.backends.interface import Backend, Chains, Kernels, Sweeps
from boltzmann.models.bit_model import BitModel
from boltzmann.structure.graph import Graph
from boltzmann.structure.states import States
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

    @property
    def keywords(self) -> dict[str, Any]:
        """The arguments that pass this setting on to a public call, less the executor."""
        return {"seed": self.seed, "device": self.device, "progress": self.progress}

    def stream(self, purpose: Purpose) -> Stream:
        """Derive the noise for a purpose."""
        return Stream.of(self.seed, purpose)


def sweeps_per_call(backend: Backend, graph: Graph, n_chains: int) -> int:
    """Choose how many sweeps to ask of a kernel at once."""
    return max(1, int(_WORK_PER_CALL / (backend.pace.work(graph, n_chains) + _LEAST_WORK)))


def short_calls(backend: Backend, sweeps: Sweeps, per_call: int) -> Iterator[Sweeps]:
    """Cut a request into pieces, whose `betas` and `draws` are left to the caller."""
    for done in range(0, sweeps.n_sweeps, per_call):
        first, count = sweeps.first_sweep + done, min(per_call, sweeps.n_sweeps - done)
        yield sweeps._replace(first_sweep=first, n_sweeps=count, resume=sweeps.resume or done > 0)
        # Shorter pieces are queued together, so that a card never waits for the next.
        if (first + count) // per_call > first // per_call:
            backend.wait()


def sweep_in_short_calls(
    backend: Backend, kernels: Kernels, chains: Chains, sweeps: Sweeps
) -> None:
    """Run a request that has no schedule and no draws."""
    if sweeps.n_sweeps == 1:
        return kernels.sweep(chains, sweeps)
    step = sweeps_per_call(backend, kernels.graph, len(chains.bits))
    for piece in [sweeps] if sweeps.n_sweeps <= step else short_calls(backend, sweeps, step):
        kernels.sweep(chains, piece)


def settle(
    model: BitModel, states: States, n_sweeps: int, stream: Stream, device: str,
    first_sweep: int = 0, beta: float = 1.0,
) -> States:  # fmt: skip
    """Return the states after some sweeps of their free units."""
    backend = get_backend(device)
    kernels = model.sampler(backend, model.sampling_dtype(beta), len(states))
    chains = kernels.chains(backend.to_device(states.bits.copy()))
    betas, free = backend.to_device(np.full((1, 1), beta)), backend.to_device(states.free)
    sweep_in_short_calls(
        backend, kernels, chains, Sweeps(stream, first_sweep, n_sweeps, betas, free)
    )
    return states.with_bits(backend.to_host(chains.bits))


def cool(model: BitModel, states: States, n_sweeps: int, stream: Stream, device: str) -> States:
    """Return the states after β has risen by equal factors, from near 0 to 1."""
    step, hottest = n_sweeps // _COOLING_STAGES, 1 / max(model.largest_field, 4)
    for stage, beta in enumerate(np.geomspace(hottest, 1, _COOLING_STAGES).tolist()):
        states = settle(model, states, step, stream, device, stage * step, beta)
    return states
