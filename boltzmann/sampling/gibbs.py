"""Gibbs sampling on any graph and device."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boltzmann.arguments import finite_array, whole_number
from boltzmann.backends import get_backend
from boltzmann.backends.interface import Sweeps
from boltzmann.bits import mask_of
from boltzmann.model import BoltzmannMachine, require_model
from boltzmann.noise import Purpose, Stream, resolve_seed
from boltzmann.progress import progress_bar
from boltzmann.sampling.engine import sweeps_per_call
from boltzmann.sampling.recorder import Recorder, draw_sweeps
from boltzmann.sampling.run import Resumable, Run
from boltzmann.sampling.start import CLAMPED_SWEEPS, starting_point

_MAX_SWEEPS = 2**48


def sample(
    model: BoltzmannMachine,
    n_chains: int | None = None,
    n_sweeps: int = 100,
    *,
    start: ArrayLike | Run | None = None,
    clamp: ArrayLike | None = None,
    beta: ArrayLike = 1.0,
    draws: bool = False,
    energies: bool = False,
    thin: int = 1,
    burn_in: int = 0,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
) -> Run:
    """Run Gibbs chains on p(x) ∝ exp(-β E(x)).

    A sweep updates every free unit once: units that share no edge as a block (an RBM's visible
    units, then its hidden ones), and the others one after another.

    Parameters
    ----------
    model : BoltzmannMachine
    n_chains : int, optional
        By default the number of rows of `start` or `clamp`, or else 100.
    n_sweeps : int
    start : array_like or Run, optional
        Whole states or visible rows, one for all chains or one per chain; with visible rows the
        hidden units are first drawn given those. A `Run` continues with its own random stream,
        so 50 + 50 sweeps equal 100; `clamp` and `beta` are not inherited, so pass them again.
        By default every unit starts as a fair coin.
    clamp : array_like, shape (n,) or (n_chains, n), optional
        Values at which to hold units, and NaN at the free ones. n is n_units or n_visible.
    beta : float or array_like of shape (n_sweeps,)
        Inverse temperature, or one for each sweep.
    draws, energies : bool
        Whether to record states and energies along the way.
    thin : int
        Record after each sweep whose number, counted from the chains' beginning, is a multiple
        of this.
    burn_in : int
        Record nothing during the first `burn_in` of the `n_sweeps`.
    seed : int, optional
        By default a fresh one, kept as ``run.seed``. A seed other than that of a continued run
        begins a new stream.
    device : {"cpu", "cuda"}
    progress : bool, optional
        Whether to show a bar. By default long runs show one on a terminal.

    Returns
    -------
    Run
    """
    graph, backend = require_model(model).graph, get_backend(device)
    n_sweeps = whole_number("n_sweeps", n_sweeps, minimum=0, maximum=_MAX_SWEEPS)
    betas = _schedule(beta, n_sweeps)
    earlier = start if isinstance(start, Run) else None
    seed = earlier.seed if earlier and seed is None else resolve_seed(seed)
    first_sweep = earlier.n_sweeps if earlier else 0
    begin = starting_point(model, n_chains, start, clamp, seed)
    recorded = draw_sweeps(first_sweep, n_sweeps, thin, burn_in)
    recorder = Recorder(model, len(begin.bits), recorded, draws, energies)

    machine = model.on_bits.machine(backend, model.on_bits.sampling_dtype(float(betas.max())))
    chains = machine.chains(backend.to_device(begin.bits.copy()))
    if begin.needs_hidden:
        hidden_draw = Sweeps(
            stream=Stream.of(seed, Purpose.START),
            first_sweep=0,
            count=1 if graph.hidden_are_independent else CLAMPED_SWEEPS,
            betas=backend.to_device(betas[:1]),
            free=backend.to_device(begin.free & mask_of(graph.hidden, graph.n_units)),
        )
        machine.sweep(chains, hidden_draw)

    kernel = type(machine).__name__, machine.dtype.name
    kept = earlier.resumable if earlier and earlier.model == model else None
    resume = bool(
        earlier
        and kept
        and kept.kernel == kernel
        and np.array_equal(kept.free, begin.free)
        and np.array_equal(earlier.bits, begin.bits)
    )
    if kept and resume:
        for array, saved in zip(chains.cache, kept.cache, strict=True):
            array[...] = backend.to_device(saved)

    stream, free = Stream.of(seed, Purpose.GIBBS), backend.to_device(begin.free)
    per_call = min(sweeps_per_call(backend, graph, len(begin.bits)), recorder.longest_call)
    with progress_bar(progress, "sampling", n_sweeps, "sweep") as bar:
        for done in range(0, n_sweeps, per_call):
            count = min(per_call, n_sweeps - done)
            due = recorder.due(first_sweep + done + count)
            drawn = backend.xp.empty((len(begin.bits), len(due), chains.bits.shape[1]), np.uint64)
            sweeps = Sweeps(
                stream=stream,
                first_sweep=first_sweep + done,
                count=count,
                betas=backend.to_device(betas if len(betas) == 1 else betas[done : done + count]),
                free=free,
                resume=resume,
                draws=drawn,
                draw_every=due.step,
                first_draw=due.start - first_sweep - done - 1,
            )
            machine.sweep(chains, sweeps)
            recorder.take(backend, machine, drawn)
            resume = True
            backend.wait()
            bar.update(count)

    cache = tuple(backend.to_host(array) for array in chains.cache)
    return Run(
        model,
        seed,
        first_sweep + n_sweeps,
        recorder.energies,
        recorder.sweeps,
        backend.to_host(chains.bits),
        recorder.draws,
        Resumable(cache, begin.free, kernel) if resume else None,
    )


def _schedule(beta: ArrayLike, n_sweeps: int) -> NDArray[np.float64]:
    betas = finite_array("beta", beta, None)
    if betas.shape not in ((), (n_sweeps,)) or not betas.size:
        raise ValueError(
            f"beta must be one number or one per sweep ({n_sweeps}), not of shape {betas.shape}."
        )
    if betas.min() < 0:
        raise ValueError(f"beta is 1 / temperature and must be at least 0, not {betas.min():g}.")
    return np.abs(betas).reshape(-1, 1)  # abs clears the sign of -0.0
