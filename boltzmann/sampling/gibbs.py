"""Gibbs sampling on any graph and device."""

from concurrent.futures import Executor
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from boltzmann.backends import get_backend
from boltzmann.backends.interface import Chains, Sweeps
from boltzmann.models.arguments import require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.advance import advance, joined
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import WORK_BUDGET, draw_equilibrium, warn_of_draws
from boltzmann.sampling.recorder import Wanted
from boltzmann.sampling.run import Run
from boltzmann.sampling.start import starting_point
from boltzmann.sampling.tempering import ParallelTempering, replicas_for
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats, finite_array, whole_number
from boltzmann.support.jobs import chain_pieces, run_jobs
from boltzmann.support.noise import Purpose
from boltzmann.support.progress import part, progress_bar

_MAX_SWEEPS = 2**48
# The usual size of the annealing that draws a start.
_START_CHAINS, _START_SWEEPS = 1024, 500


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
    require_model(model)
    earlier = start if isinstance(start, Run) else None
    seed = earlier.seed if earlier and seed is None else seed
    setting = Setting.checked(seed, device, progress, executor)
    n_sweeps = whole_number("n_sweeps", n_sweeps, minimum=0, maximum=_MAX_SWEEPS)
    betas, first_sweep = _schedule(beta, n_sweeps), earlier.n_sweeps if earlier else 0
    wanted = Wanted.checked(first_sweep, n_sweeps, thin, burn_in, draws, energies, moments)
    with progress_bar(progress, "sampling"):
        states = starting_point(model, n_chains, start, clamp, setting, betas[0, 0])
        wanted.require_room(model, len(states))
        dtype = model.on_bits.sampling_dtype(float(betas.max()))
        same = earlier if earlier and _goes_on(earlier, model, states) else None
        settled = same.equilibrium_beta if same else None
        problems = earlier.problems if earlier else ()
        if start is None:
            with part(_share_of_start(model, len(states), n_sweeps, setting)):
                states, problems = draw_equilibrium(model, states, setting, betas[0, 0])
            warn_of_draws(problems)
            settled = None if problems else float(betas[0, 0])

        kept = same if same and same.kernel == (device, dtype) else None
        before = kept.tempering if kept else None
        replicas = replicas_for(model, tempering, betas, states, before, setting)
        resume = bool(kept and not before and not replicas)
        chains = Chains(states.bits, kept.cache if kept and resume else ())
        stream, backend = setting.stream(Purpose.GIBBS), get_backend(device)
        whole = Sweeps(stream, first_sweep, n_sweeps, betas, states.free, resume=resume)
        run = partial(advance, model, device, dtype, len(states), wanted, replicas)
        pieces = chain_pieces(len(states), None if replicas else executor, *backend.pieces)
        jobs = [(chains.rows(rows), whole.rows(rows)) for rows in pieces]
        with part(1) as bar:
            ended = joined(run_jobs(run, jobs, executor, bar))
    return Run(
        model,
        setting.seed,
        first_sweep + n_sweeps,
        wanted.sweeps,
        free=states.free,
        kernel=(device, dtype) if resume or n_sweeps or replicas else None,
        equilibrium_beta=settled if (betas == settled).all() else None,
        problems=problems,
        **ended,
    )


def _share_of_start(
    model: BoltzmannMachine, n_chains: int, n_sweeps: int, setting: Setting
) -> float:
    """Guess how much of a call's work the draws from the model will take."""
    graph = model.on_bits.swept_graph
    start = min(setting.pace.work(graph, max(n_chains, _START_CHAINS), _START_SWEEPS), WORK_BUDGET)
    return start / (start + setting.pace.work(graph, n_chains, n_sweeps))


def _goes_on(run: Run, model: BoltzmannMachine, states: States) -> bool:
    """Tell whether chains begin just as a run left them, under the same model and clamp."""
    is_same_clamp = np.array_equal(run.free, states.free)
    return is_same_clamp and run.model == model and np.array_equal(run.bits, states.bits)


def _schedule(beta: ArrayLike, n_sweeps: int) -> Floats:
    betas = finite_array("beta", beta, None)
    if betas.shape not in ((), (n_sweeps,)) or not betas.size:
        raise ValueError(
            f"beta must be one number or one per sweep ({n_sweeps}), not of shape {betas.shape}."
        )
    if betas.min() < 0:
        raise ValueError(f"beta is 1 / temperature and must be at least 0, not {betas.min():g}.")
    return np.abs(betas).reshape(-1, 1)  # abs clears the sign of -0.0
