"""Move one range of chains through a run."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.backends.interface import Backend, Chains, Kernels, Sweeps
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import short_calls
from boltzmann.sampling.recorder import Recorder, Wanted
from boltzmann.sampling.run import Record
from boltzmann.sampling.tempering import Replicas, Tempered


class Job(NamedTuple):
    """What all ranges of chains share. It fixes every choice that could change a result."""

    model: BoltzmannMachine
    device: str
    dtype: type
    n_chains: int
    seed: int
    wanted: Wanted
    sweeps_per_call: int


class Finished(NamedTuple):
    """Chains on the host, and their record."""

    chains: Chains
    record: Record
    replicas: Replicas | None


def advance(
    job: Job,
    saved: Chains,
    whole: Sweeps,
    replicas: Replicas | None,
    report: Callable[[float], None],
) -> Finished:
    """Run a request whose arrays are on the host, in short calls."""
    backend = get_backend(job.device)
    kernels = job.model.on_bits.sampler(backend, job.dtype, job.n_chains)
    tempered = replicas and Tempered(backend, kernels, replicas, job.seed)
    chains = tempered.chains if tempered else _restored(backend, kernels, saved, whole.resume)
    recorder, free = Recorder(job.model, len(saved.bits), job.wanted), backend.to_device(whole.free)
    for piece in short_calls(backend, whole, job.sweeps_per_call):
        first, count, betas = piece.first_sweep, piece.n_sweeps, whole.betas
        due, done = recorder.due(first + count), first - whole.first_sweep
        sweeps = piece._replace(
            betas=backend.to_device(betas if len(betas) == 1 else betas[done : done + count]),
            free=free,
            draws=backend.xp.empty((len(saved.bits), len(due), saved.bits.shape[1]), np.uint64),
            draw_every=due.step,
            first_draw=due.start - first - 1,
        )
        if tempered:
            tempered.sweep(sweeps)
        else:
            kernels.sweep(chains, sweeps)
        recorder.take(backend, kernels, sweeps.draws)
        report(count / whole.n_sweeps)
    bits = backend.to_host(chains.bits)
    ended = Chains(bits, tuple(map(backend.to_host, chains.cache)))
    return Finished(ended, recorder.record(), tempered.replicas() if tempered else None)


def _restored(backend: Backend, kernels: Kernels, saved: Chains, with_cache: bool) -> Chains:
    chains = kernels.chains(backend.to_device(saved.bits.copy()))
    if with_cache:
        for array, values in zip(chains.cache, saved.cache, strict=True):
            array[...] = backend.to_device(values)
    return chains
