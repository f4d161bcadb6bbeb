"""The public call that trains a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from boltzmann.backends import get_backend
from boltzmann.backends.costs import Pace
from boltzmann.models.arguments import named_after, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.support.arguments import optional
from boltzmann.support.files import PathLike
from boltzmann.support.progress import part, progress_bar, whole_part
from boltzmann.support.reliability import ReliabilityWarning, warn
from boltzmann.training.checkpoint import Checkpoint, CheckpointFile
from boltzmann.training.examples import read_examples
from boltzmann.training.history import Fit, Interrupted
from boltzmann.training.identity import identity_of
from boltzmann.training.monitor import Monitor
from boltzmann.training.optimizers import Optimizer
from boltzmann.training.penalty import Penalty
from boltzmann.training.tuning.defaults import Options, make_plan
from boltzmann.training.tuning.tuner import Tuner
from boltzmann.training.tuning.verdict import problems_of, with_basins


def train(
    model: BoltzmannMachine,
    data: Any,
    *,
    validation: Any = None,
    method: Any = None,
    optimizer: Optimizer | None = None,
    penalty: Penalty | Callable[..., Any] | None = None,
    frozen: Any = None,
    epochs: float | None = None,
    batch_size: int | None = None,
    shuffle: bool = True,
    sample_weight: Any = None,
    groups: Any = None,
    grey_levels: bool = False,
    monitor: Monitor | None = None,
    callbacks: Sequence[Callable[[Fit], Any]] = (),
    checks: bool | str = True,
    checkpoint: Checkpoint | PathLike | None = None,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
) -> Fit:
    """Fit a model's biases and couplings to data by penalised maximum likelihood.

    `ReliabilityWarning` says if the model is no better than independent units, if its means or
    its draws are unlike the data's, if the chains have stopped mixing, or if L-BFGS stopped
    short. Ctrl-C raises `Interrupted`, which holds the fit so far.

    Parameters
    ----------
    model : BoltzmannMachine
        An untrained model starts from the data's column means; any other from where it is.
    data : array_like, DataFrame or SciPy sparse matrix, shape (n_rows, n_visible)
        NaN marks a cell as missing at random: it is summed or sampled out.
    validation : like `data`, optional
        Held-out rows. The model returned is the one that scored the best log-likelihood on them.
    method : CD, PCD, Tempering, Exact, PseudoLikelihood or ModelTerm, optional
        By default `Exact` where that is cheap and no option below asks for batches, else `PCD`.
        `Tempering` takes over if a trial's chains get stuck, and both end by calibrating.
    optimizer : SGD, Adam or Optimizer, optional
        By default centred Adam, with averaging.
    penalty : Penalty or callable, optional
        By default chosen on `validation`. Without that, an untrained model with 20 to 20,000 rows
        and no `epochs` chooses it on a quarter of them, and any other gets a weak L2 penalty.
        With your own `optimizer` the default is no penalty.
    frozen : array_like of bool, shape (n_parameters,), optional
        True for each of ``model.parameters`` that keeps its value. If a bias does, the gradient
        is not centred.
    epochs : float, optional
        Passes over the data. By default it depends on the sizes of the data and the model, and on
        the device's speed.
    batch_size : int, optional
        The most rows in a batch; 256 by default, and all for `Exact` and `PseudoLikelihood`.
    shuffle : bool
    sample_weight : array_like, shape (n_rows,), optional
        Whole numbers count as repeated rows. Of other weights only the ratios matter. A Series
        is aligned with the index of `data`.
    groups : array_like, shape (n_rows,), optional
        A label for each row, such as its subject or its stretch of time. The rows that are held
        out to choose the penalty are then whole groups. By default only copies of a row stay
        together, as a bootstrap makes them. A Series is aligned with the index of `data`.
    grey_levels : bool
        Read values from 0 to 1 as probabilities of being on, drawn afresh at each use.
    monitor : Monitor, optional
        Which measures the history has, how often they are taken, and whether it keeps the models.
    callbacks : sequence of callable
        Each is given the `Fit` so far at every entry of the final run, from update 0 on. It may
        return True to stop, or a dict of numbers to add to the entry.
    checks : bool or "quiet"
        Whether the finished fit is examined and its basins are noted. With "quiet", what is found
        goes to ``fit.problems`` with no warning.
    checkpoint : str, path or Checkpoint, optional
        Where to keep the run's state. If the file exists, the run resumes from it.
    seed : int, optional
    device : {"cpu", "cuda"}
    progress : bool, optional

    Returns
    -------
    Fit
    """
    callbacks = [callbacks] if callable(callbacks) else list(callbacks)
    if not all(map(callable, callbacks)):
        raise TypeError("callbacks must be functions that take the fit so far.")
    if checks not in (True, False, "quiet"):
        raise ValueError(f'checks must be True, False or "quiet", not {checks!r}.')
    monitor = optional("monitor", monitor, Monitor, "bz.Monitor(every=10)") or Monitor()
    file = None if checkpoint is None else CheckpointFile(checkpoint)
    setting = Setting.checked(file.seed if file and seed is None else seed, device, progress)
    grey_seed = setting.seed if grey_levels else None
    model = named_after(require_model(model), data)
    examples, held_out = read_examples(model, "data", data, sample_weight, grey_seed, groups), None
    examples = replace(examples, began_the_model=not model.is_trained)
    if validation is not None:
        held_out = read_examples(model, "validation", validation, grey_seed=grey_seed)
    options = Options(method, optimizer, penalty, epochs, batch_size, shuffle, frozen).checked(
        model
    )
    saved = {}
    if file:
        saved = file.claim(
            identity_of(model, examples, held_out, options, monitor, setting.seed), model
        )
    # A run keeps its length on any device.
    pace = Pace(*saved.pop("pace", setting.pace))

    def save(model: BoltzmannMachine | None = None) -> None:
        if file:
            state = tuner.state() | {"pace": pace}
            file.save(model or tuner.fit().model, state, get_backend(device))

    plan = make_plan(model, examples, bool(held_out), options, device, pace)
    tuner = Tuner(
        model, examples, held_out, plan, setting, lambda: save() if file and file.is_due else None
    )
    tuner.restore(saved)
    try:
        with progress_bar(progress, "training"):
            with part(0.95 if checks else 1):
                loop, fit = tuner.run(monitor, callbacks), tuner.fit()
            with whole_part(1, "checking the fit"):
                trained = with_basins(fit.model, loop, examples, setting) if checks else fit.model
                save(trained)
                problems = tuner.problems
                if checks:
                    problems += problems_of(trained, loop, examples, held_out, setting)
    except KeyboardInterrupt:
        if tuner.trials.loop is None:
            raise
        save()
        raise Interrupted(tuner.fit()) from None
    for problem in problems if checks != "quiet" else ():
        warn(problem, ReliabilityWarning, stacklevel=2)
    return replace(fit, model=trained, problems=problems)
