"""The public call that trains a model."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from boltzmann.backends.costs import Pace
from boltzmann.models.arguments import named_after, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.support.files import PathLike
from boltzmann.support.reliability import ReliabilityWarning
from boltzmann.training.checkpoint import Checkpoint, Keeper
from boltzmann.training.examples import read_examples
from boltzmann.training.history import Fit
from boltzmann.training.optimizers import Optimizer
from boltzmann.training.penalty import Penalty
from boltzmann.training.recipe import Wishes, make_recipe
from boltzmann.training.session import Session


def train(
    model: BoltzmannMachine,
    data: Any,
    *,
    validation: Any = None,
    method: Any = None,
    optimizer: Optimizer | None = None,
    penalty: Penalty | None = None,
    epochs: float | None = None,
    batch_size: int | None = None,
    shuffle: bool = True,
    sample_weight: Any = None,
    grey_levels: bool = False,
    callbacks: Sequence[Callable[[Fit], Any]] = (),
    checkpoint: Checkpoint | PathLike | None = None,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
) -> Fit:
    """Fit a model's biases and couplings to data by penalised maximum likelihood.

    `ReliabilityWarning` says if the model is worse than independent units, if its draws are
    unlike all of the data, or if the chains have stopped mixing. Ctrl-C raises `Interrupted`,
    which holds the fit so far.

    Parameters
    ----------
    model : BoltzmannMachine
        An untrained model starts from the data's column means; any other from where it is.
    data : array_like, DataFrame or SciPy sparse matrix, shape (n_rows, n_visible)
        NaN marks a cell as missing at random: it is summed or sampled out.
    validation : like `data`, optional
        Held-out rows. The model returned is the one that scored the best log-likelihood on them.
    method : CD, PCD, Tempering, Exact or PseudoLikelihood, optional
        By default `Exact` where that is cheap and no option below asks for batches, else `PCD`.
        Where the penalty is chosen, `Tempering` takes over if a trial's chains get stuck.
    optimizer : SGD or Adam, optional
        By default centred Adam, with averaging.
    penalty : Penalty, optional
        By default chosen on `validation`. Without that, an untrained model with 20 to 20,000 rows
        and no `epochs` chooses it on a quarter of them, and any other gets a weak L2 penalty.
        With your own `optimizer` the default is no penalty.
    epochs : float, optional
        Passes over the data. By default it depends on the sizes of the data and the model, and on
        the device's speed.
    batch_size : int, optional
        The most rows in a batch; 256 by default.
    shuffle : bool
    sample_weight : array_like, shape (n_rows,), optional
        Whole numbers count as repeated rows. Of other weights only the ratios matter. A Series
        is aligned with the index of `data`.
    grey_levels : bool
        Read values from 0 to 1 as probabilities of being on, drawn afresh at each use.
    callbacks : sequence of callable
        Each is given the `Fit` so far at every record of the final run. It may return True to
        stop, or a dict of numbers to add to the record.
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
    keeper = None if checkpoint is None else Keeper(checkpoint)
    if seed is None and keeper and keeper.found:
        seed = keeper.found.notes["seed"]
    setting = Setting.checked(seed, device, progress)
    grey_seed = setting.seed if grey_levels else None
    model = named_after(require_model(model), data)
    examples = read_examples(model, "data", data, sample_weight, grey_seed)
    held_out = None
    if validation is not None:
        held_out = read_examples(model, "validation", validation, grey_seed=grey_seed)
    wishes = Wishes(method, optimizer, penalty, epochs, batch_size, bool(shuffle))
    kept: dict[str, Any] = {}
    if keeper and keeper.found:
        # A run keeps its length and its penalty, on any device and in any later release.
        notes = keeper.found.notes
        kept["pace"] = Pace(*notes.get("pace", ()))
        kept["most_prior_rows"] = notes.get("most_prior_rows", sys.maxsize)
    recipe = make_recipe(model, examples, held_out is not None, wishes, device, **kept)
    if keeper:
        digests = [each.digest() for each in (examples, held_out) if each]
        keeper.belongs_to(
            model.fingerprint, model.is_trained, digests, recipe.outline(), setting.seed
        )
    fit = Session(model, examples, held_out, recipe, setting, keeper).run(callbacks)
    for problem in fit.problems:
        warnings.warn(problem, ReliabilityWarning, stacklevel=2)
    return fit
