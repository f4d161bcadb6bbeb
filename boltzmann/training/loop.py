"""The training loop: a data term, a model term and an optimiser."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzmann import exact
from boltzmann.backends import get_backend
from boltzmann.backends.interface import Ascent, Backend
from boltzmann.data import Rows, column_means, column_names
from boltzmann.model import BoltzmannMachine, require_model
from boltzmann.noise import resolve_seed
from boltzmann.progress import progress_bar
from boltzmann.training.batches import Batches
from boltzmann.training.history import History
from boltzmann.training.monitor import Monitor
from boltzmann.training.optimizers import Optimizer
from boltzmann.training.penalty import Penalty
from boltzmann.training.phases import Phases
from boltzmann.training.recipe import Recipe, make_recipe, read_examples
from boltzmann.training.start import first_parameters, frame_for, model_from

_RECORDS, _MOST_EPOCH_RECORDS = 30, 200


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of training.

    Attributes
    ----------
    model : BoltzmannMachine
        The trained model, of the class that was given.
    history : History
    recipe : Recipe
        The settings used, defaults included.
    seed : int
        The seed that was given or drawn.
    """

    model: BoltzmannMachine
    history: History
    recipe: Recipe
    seed: int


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
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
) -> Fit:
    """Fit a model's biases and couplings to data by stochastic maximum likelihood.

    Parameters
    ----------
    model : BoltzmannMachine
        An untrained model starts from the data's column means; any other from where it is.
    data : array_like or DataFrame, shape (n_rows, n_visible)
    validation : array_like or DataFrame, optional
        Held-out rows to score in the history.
    method : CD or PCD, optional
    optimizer : SGD or Adam, optional
    penalty : Penalty, optional
    epochs : float, optional
        Passes over the data.
    batch_size : int, optional
        The most rows in a batch.
    shuffle : bool
    seed : int, optional
    device : {"cpu", "cuda"}
    progress : bool, optional

    Returns
    -------
    Fit
    """
    backend, seed = get_backend(device), resolve_seed(seed)
    sets = {"train": read_examples(require_model(model), "data", data)}
    model = model.with_names(model.names or column_names(data))
    if validation is not None:
        sets["validation"] = read_examples(model, "validation", validation)
    n_rows = len(sets["train"].on)
    recipe = make_recipe(model, n_rows, method, optimizer, penalty, epochs, batch_size, shuffle)
    return Trainer(backend, model, sets, recipe, seed).run(progress)


class Trainer:
    """Parameters, optimiser memory and chains on one device, and the loop that moves them."""

    def __init__(
        self,
        backend: Backend,
        model: BoltzmannMachine,
        sets: dict[str, Rows],
        recipe: Recipe,
        seed: int,
    ) -> None:
        self.backend, self.template, self.recipe, self.seed = backend, model, recipe, seed
        self.started = time.perf_counter()
        means = column_means(sets["train"])
        self.frame = frame_for(model, means, recipe.optimizer.centred)
        first = first_parameters(model, means, self.frame, seed)
        self.parameters = backend.to_device(first.astype(np.float32))
        self.gradient, *memory = (backend.xp.zeros(len(first), np.float32) for _ in range(4))
        self.memory = tuple(memory)
        self.machine = backend.machine(model.graph, self.frame, np.float32)
        self.machine.load(self.parameters)
        self.batches = Batches(backend, sets["train"], recipe.batch_size, seed, recipe.shuffle)
        self.phases = Phases(backend, self.machine, recipe.method, self.batches, seed)
        self.n_done = 0
        self.records: list[dict[str, float]] = []

        self.interval = self.batches.per_epoch
        epochs, left_over = divmod(recipe.n_updates, self.interval)
        if left_over or epochs > _MOST_EPOCH_RECORDS:
            self.interval = -(-recipe.n_updates // _RECORDS)
        rows = self.batches.largest + recipe.method.k * len(self.phases.chains.bits)
        work = self.interval * rows * (model.graph.n_edges / 2 + 60 * model.n_units)
        self.monitor = Monitor(model, sets, work)

    def run(self, progress: bool | None) -> Fit:
        """Take all the updates."""
        n_updates = self.recipe.n_updates
        with progress_bar(progress, n_updates, "training", "update") as bar:
            while self.n_done < n_updates:
                self.update()
                bar.update()
                if self.n_done % self.interval == 0 or self.n_done == n_updates:
                    self.record()
        return Fit(self.model(), History(self.records), self.recipe, self.seed)

    def update(self) -> None:
        """Take one step."""
        recipe, penalty = self.recipe, self.recipe.penalty
        self.phases.estimate(self.n_done, self.gradient)
        step = recipe.optimizer.step(
            self.n_done, recipe.n_updates, penalty.weight_decay, penalty.l1
        )
        self.machine.load(self.parameters, Ascent(self.gradient, self.memory, step))
        self.n_done += 1

    def model(self) -> BoltzmannMachine:
        """Make the model as it stands."""
        averaging = self.recipe.optimizer.n_averaged(self.n_done, self.recipe.n_updates)
        parameters = self.backend.to_host(self.memory[2] if averaging else self.parameters)
        if not np.isfinite(parameters).all():
            raise FloatingPointError(
                f"Training diverged: parameters were no longer finite after update {self.n_done}. "
                "Lower the learning rate or the weight decay."
            )
        return model_from(self.template, parameters, self.frame)

    def record(self) -> None:
        """Add a record to the history."""
        model = self.model()
        edges = model.parameters[model.n_units :]
        record = {
            "update": self.n_done,
            "epoch": self.n_done / self.batches.per_epoch,
            "seconds": time.perf_counter() - self.started,
            "learning_rate": self.recipe.optimizer.rate(self.n_done - 1, self.recipe.n_updates),
            "coupling_rms": float(np.sqrt(np.square(edges).sum() / max(1, len(edges)))),
        }
        for name, chains in zip(("data", "model"), self.phases.latest, strict=True):
            scores = exact.scores(model.on_bits, self.backend.to_host(chains.bits))
            record[f"{name}_energy"] = model.on_bits.constant - float(scores.mean())
        self.records.append(record | self.monitor.scores(model))
