"""Move one range of chains through a run."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.backends.interface import Chains, Sweeps
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import short_calls, sweeps_per_call
from boltzmann.sampling.recorder import Recorder, Wanted
from boltzmann.sampling.run import Moments
from boltzmann.sampling.tempering import Replicas, Tempered


def advance(
    model: BoltzmannMachine,
    device: str,
    dtype: type,
    n_chains: int,
    wanted: Wanted,
    replicas: Replicas | None,
    saved: Chains,
    whole: Sweeps,
    report: Callable[[float], None],
) -> dict[str, Any]:
    """Run a request whose arrays are on the host, in short calls. Returns fields of a `Run`.

    `n_chains` counts the chains of all ranges, so that no choice depends on how they are split.
    """
    backend, n_swept = get_backend(device), len(replicas.bits) if replicas else n_chains
    kernels = model.on_bits.sampler(backend, dtype, n_swept)
    tempered = replicas and Tempered(backend, kernels, replicas, whole.stream)
    chains = tempered.chains if tempered else kernels.chains(backend.to_device(saved.bits.copy()))
    if whole.resume:
        for array, values in zip(chains.cache, saved.cache, strict=True):
            array[...] = backend.to_device(values)

    # A tempered sweep also takes energies and swaps, in Python.
    cost_in_chains = 3 * n_swept + 2000 if tempered else n_swept
    per_call = sweeps_per_call(backend, kernels.graph, cost_in_chains)
    per_call = min(per_call, wanted.longest_call(model, n_chains))
    recorder, free = Recorder(model, len(saved.bits), wanted), backend.to_device(whole.free)
    for piece in short_calls(backend, whole, per_call):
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
    return {
        "bits": backend.to_host(chains.bits),
        "cache": tuple(map(backend.to_host, chains.cache)),
        "draw_bits": recorder.draws,
        "energies": recorder.energies,
        "moments": recorder.moments(),
        "tempering": tempered.replicas() if tempered else None,
    }


def joined(parts: Sequence[Any]) -> Any:
    """Put together what `advance` returned for ranges of chains, or any part of that."""
    first = parts[0]
    if len(parts) == 1 or first is None:
        return first
    if isinstance(first, dict):
        return {name: joined([part[name] for part in parts]) for name in first}
    if isinstance(first, tuple):
        return tuple(map(joined, zip(*parts, strict=True)))
    return sum(parts[1:], first) if isinstance(first, Moments) else np.concatenate(parts)
