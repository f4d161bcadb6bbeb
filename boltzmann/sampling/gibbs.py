"""Gibbs sampling on any graph and device."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boltzmann.backends import get_backend
from boltzmann.backends.interface import Chains, Sweeps
from boltzmann.models.arguments import require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.advance import Job, advance
from boltzmann.sampling.engine import Setting, sweeps_per_call
from boltzmann.sampling.equilibrium import draw_equilibrium, warn_of_draws
from boltzmann.sampling.recorder import Wanted
from boltzmann.sampling.run import Resumable, Run, joined
from boltzmann.sampling.start import completed, starting_point
from boltzmann.sampling.tempering import ParallelTempering, Replicas, Tempered
from boltzmann.structure.states import States
from boltzmann.support.arguments import finite_array, require_chains, whole_number
from boltzmann.support.jobs import chain_pieces, run_jobs
from boltzmann.support.noise import Purpose
from boltzmann.support.progress import progress_bar

_MAX_SWEEPS = 2**48


def sample(
    model: BoltzmannMachine,
    n_chains: int | None = None,
    n_sweeps: int = 100,
    *,
    start: ArrayLike | Run | str | None = None,
    clamp: ArrayLike | None = None,
    beta: ArrayLike = 1.0,
    tempering: bool | ParallelTempering = False,
    draws: bool = False,
    energies: bool = False,
    moments: bool | str = False,
    thin: int = 1,
    burn_in: int = 0,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Run:
    """Run Gibbs chains on p(x) ∝ exp(-β E(x)).

    A sweep updates every free unit once: units that share no edge as a block (an RBM's visible
    units, then its hidden ones), and the others one after another. A sparse graph is coloured,
    and goes colour by colour.

    Parameters
    ----------
    model : BoltzmannMachine
    n_chains : int, optional
        By default the number of rows of `start` or `clamp`, or else 100.
    n_sweeps : int
    start : array_like, Run or "random", optional
        By default chains begin as draws from the model itself, under the clamp and at the first
        β, so they need no burn-in. Where such draws are out of reach, `ReliabilityWarning` and
        ``run.problems`` say so. With "random" every unit starts as a fair coin.

        Or give whole states or visible rows, one for all chains or one per chain; with visible
        rows the hidden units are first drawn given those. A `Run` continues with its own random
        stream, so 50 + 50 sweeps equal 100; other options are not inherited, so pass them again.
    clamp : array_like, shape (n,) or (n_chains, n), optional
        Values at which to hold units, and NaN at the free ones. n is n_units or n_visible.
    beta : float or array_like of shape (n_sweeps,)
        Inverse temperature, or one for each sweep.
    tempering : bool or ParallelTempering
        Run each chain with hotter replicas, so that it can cross between modes.
    draws, energies : bool
        Whether to record states and energies along the way.
    moments : bool or "edges"
        Whether to keep running means of units, energies and all pairs, or only the joined pairs.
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
    executor : concurrent.futures.Executor, optional
        Spreads the chains over its workers; a tempered run goes to one. The result is the same.

    Returns
    -------
    Run
    """
    graph, earlier = require_model(model).graph, start if isinstance(start, Run) else None
    seed = earlier.seed if earlier and seed is None else seed
    setting = Setting.checked(seed, device, progress, executor)
    n_sweeps = whole_number("n_sweeps", n_sweeps, minimum=0, maximum=_MAX_SWEEPS)
    betas, first_sweep = _schedule(beta, n_sweeps), earlier.n_sweeps if earlier else 0
    begin = starting_point(model, n_chains, start, clamp, setting.seed)
    n_chains, states = len(begin.states), begin.states
    wanted = Wanted.checked(first_sweep, n_sweeps, thin, burn_in, draws, energies, moments)
    wanted.require_room(model, n_chains)
    dtype = model.on_bits.sampling_dtype(float(betas.max()))
    problems = earlier.problems if earlier else ()
    if start is None:
        states, problems = draw_equilibrium(model, states, setting, betas[0, 0])
        warn_of_draws(problems)
    elif begin.needs_hidden:
        states = states.where(
            completed(model, states.clamping(graph.visible), setting, betas[0, 0])
        )

    bits, free = states.bits, states.free
    kept, kernel = earlier.resumable if earlier else None, (device, dtype)
    is_same_run = bool(earlier and earlier.model == model and np.array_equal(earlier.bits, bits))
    if not (is_same_run and kept and kept.kernel == kernel and np.array_equal(kept.free, free)):
        kept = None
    settled = earlier.equilibrium_beta if earlier and kept else None
    settled = float(betas[0, 0]) if start is None and not problems else settled
    before = earlier.tempering if earlier and kept else None
    replicas = _replicas(model, tempering, betas, states, before, setting)
    resume = bool(kept and not before and not replicas)
    whole = Sweeps(
        stream=setting.stream(Purpose.GIBBS),
        first_sweep=first_sweep,
        n_sweeps=n_sweeps,
        betas=betas,
        free=free,
        resume=resume,
    )
    # A tempered sweep also takes energies and swaps, in Python.
    n_swept = len(replicas.bits) * 3 + 2000 if replicas else n_chains
    backend = get_backend(device)
    per_call = sweeps_per_call(backend, model.on_bits.swept_graph, n_swept)
    job = Job(
        model,
        device,
        dtype,
        len(replicas.bits) if replicas else n_chains,
        setting.seed,
        wanted,
        min(per_call, wanted.longest_call(model, n_chains)),
    )
    chains = Chains(bits, kept.cache if kept and resume else ())
    pieces = chain_pieces(n_chains, None if replicas else executor, *backend.pieces)
    with progress_bar(progress, "sampling") as bar:
        jobs = [(job, chains.rows(rows), whole.rows(rows), replicas) for rows in pieces]
        ends, records, (replicas, *_) = zip(*run_jobs(advance, jobs, executor, bar), strict=True)
    cache = tuple(map(joined, zip(*(end.cache for end in ends), strict=True)))
    draw_bits, recorded_energies, averages = map(joined, zip(*records, strict=True))
    return Run(
        model,
        setting.seed,
        first_sweep + n_sweeps,
        wanted.sweeps,
        joined([end.bits for end in ends]),
        draw_bits,
        recorded_energies,
        averages,
        replicas,
        Resumable(cache, free, kernel) if resume or n_sweeps or replicas else None,
        settled if (betas == settled).all() else None,
        problems,
    )


def _replicas(
    model: BoltzmannMachine,
    tempering: Any,
    betas: NDArray[np.float64],
    states: States,
    before: Replicas | None,
    setting: Setting,
) -> Replicas | None:
    """Go on with an earlier run's replicas if they fit, or else make and tune new ones."""
    if tempering is False or tempering is None:
        return None
    tempering = ParallelTempering() if tempering is True else tempering
    if not isinstance(tempering, ParallelTempering):
        raise TypeError(f"tempering must be True or bz.ParallelTempering(...), not {tempering!r}.")
    if len(betas) > 1:
        raise ValueError("Tempering needs one beta, not a schedule.")
    ladder, backend = betas[0, 0] * tempering.factors, get_backend(setting.device)
    if before and before.request == (*ladder, tempering.tuning_sweeps):
        return before
    n_replicas = len(ladder) * len(states)
    require_chains(n_replicas, model.n_units)
    kernels = model.on_bits.sampler(backend, model.on_bits.sampling_dtype(ladder[0]), n_replicas)
    free, n_sweeps = backend.to_device(states.free), tempering.tuning_sweeps
    return Tempered.tuned(backend, kernels, states.bits, ladder, free, n_sweeps, setting.seed)


def _schedule(beta: ArrayLike, n_sweeps: int) -> NDArray[np.float64]:
    betas = finite_array("beta", beta, None)
    if betas.shape not in ((), (n_sweeps,)) or not betas.size:
        raise ValueError(
            f"beta must be one number or one per sweep ({n_sweeps}), not of shape {betas.shape}."
        )
    if betas.min() < 0:
        raise ValueError(f"beta is 1 / temperature and must be at least 0, not {betas.min():g}.")
    return np.abs(betas).reshape(-1, 1)  # abs clears the sign of -0.0
