"""Stochastic training, one update at a time."""

from typing import Any

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.backends.interface import Array
from boltzmann.models.arguments import named_after, read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.support.arguments import require_memory, whole_number
from boltzmann.support.noise import resolve_seed
from boltzmann.training.batches import BATCH_SIZE, Batches
from boltzmann.training.coordinates import Coordinates
from boltzmann.training.examples import read_examples
from boltzmann.training.interrupts import uninterrupted
from boltzmann.training.methods.chains import PCD
from boltzmann.training.methods.interface import checked_method
from boltzmann.training.optimizers import SGD, Optimizer, checked_optimizer
from boltzmann.training.penalty import Penalty, checked_penalty
from boltzmann.training.sampler import Sampler
from boltzmann.training.stepper import Stepper

#: How often a run of known length adapts.
N_STRETCHES = 40
# Five float32 vectors and the kernels' two, and then two models in float64, with their kernels.
_BYTES_PER_PARAMETER = 7 * 4 + 6 * 8


class Trainer:
    """Parameters, chains and an optimiser's memory on one device, for a loop of your own.

    It is what `train` loops over, with no default chosen from the data, and no check.

    Parameters
    ----------
    model : BoltzmannMachine
        An untrained model starts from the data's column means; any other from where it is.
    data : array_like, shape (n_rows, n_visible)
        It gives the batches, unless you pass your own, and the rows at which chains start.
    method : optional
        As for `train`; ``PCD(1)`` by default.
    optimizer : Optimizer, optional
        ``SGD()`` by default.
    penalty : Penalty or callable, optional
        None by default.
    n_updates : int, optional
        The length of the run, which an optimiser with a schedule or an average needs.
    adapt_every : int, optional
        Updates between moves of the temperatures and of the hidden units' centres. By default a
        fortieth of `n_updates`, or else 100.
    frozen, batch_size, shuffle, sample_weight, grey_levels, seed, device
        As for `train`.

    Attributes
    ----------
    n_done : int
        The steps so far.
    seed : int
        The seed that was given or drawn.
    """

    def __init__(
        self,
        model: BoltzmannMachine,
        data: Any,
        *,
        method: Any = None,
        optimizer: Optimizer | None = None,
        penalty: Any = None,
        n_updates: int | None = None,
        adapt_every: int | None = None,
        frozen: Any = None,
        batch_size: int = BATCH_SIZE,
        shuffle: bool = True,
        sample_weight: Any = None,
        grey_levels: bool = False,
        seed: int | None = None,
        device: str = "cpu",
    ) -> None:
        model, backend = named_after(require_model(model), data), get_backend(device)
        method, self._optimizer = (
            checked_method(method) or PCD(),
            checked_optimizer(optimizer) or SGD(),
        )
        self.seed = seed = resolve_seed(seed)
        usual = 100
        if n_updates is not None:
            usual = -(-whole_number("n_updates", n_updates, maximum=2**62) // N_STRETCHES)
        elif self._optimizer.schedule != "constant" or self._optimizer.average:
            raise ValueError(
                f"{self._optimizer} depends on the length of the run. Pass n_updates, or give it "
                'schedule="constant" and no average.'
            )
        self._adapt_every = (
            usual
            if adapt_every is None
            else whole_number("adapt_every", adapt_every, maximum=2**62)
        )
        n_bytes = _BYTES_PER_PARAMETER * model.graph.n_parameters
        require_memory(f"Training {model}", n_bytes, "Use fewer units or levels.")
        examples = read_examples(model, "data", data, sample_weight, seed if grey_levels else None)
        batch_size = whole_number("batch_size", batch_size)
        self._batches = batches = Batches(backend, examples, batch_size, seed, shuffle, n_updates)
        coordinates = Coordinates(model, examples, self._optimizer.centred, frozen)
        n_chains = method.n_sampled(batches.largest)
        self._sampler = Sampler(
            backend, coordinates, batches, n_chains, method.clamped_sweeps, seed
        )
        self._sampler.draw_data(batches[0], 0)
        self._estimator = method.estimator(self._sampler)
        penalty = checked_penalty(model, penalty) or Penalty()
        self._stepper = Stepper(self._sampler, self._optimizer, penalty, n_updates)
        self._gradient = backend.xp.zeros(model.graph.n_parameters, np.float32)
        self._n_updates, self._is_shared = n_updates, False
        self.n_done = self._n_batches = 0
        #: What the method said of each stretch between two adaptations.
        self.stretches: list[dict[str, float]] = []
        self._keep_chains()

    @property
    def model(self) -> BoltzmannMachine:
        """The model as it stands, or the average once the optimiser has begun one."""
        return self._sampler.model(self._stepper.result)

    @property
    def parameters(self) -> Array:
        """The float32 vector that is trained, on the device. You may change it, in place too.

        It is ordered as ``model.parameters``. Under a centred optimiser the biases are those of
        the centred units.
        """
        self._is_shared = True
        return self._sampler.parameters

    @parameters.setter
    def parameters(self, values: Array) -> None:
        if values is not self.parameters:
            self._copy("parameters", values, self.parameters)

    def gradient(self, rows: Any = None) -> Array:
        """Estimate the gradient of the mean log-likelihood. Persistent chains carry on.

        Parameters
        ----------
        rows : array_like, shape (n_rows, n_visible), optional
            By default the data's next batch.

        Returns
        -------
        array, shape (n_parameters,)
            A new float32 array on the device. It points uphill, and has no penalty in it.
        """
        self._estimate(rows, out := self._sampler.backend.xp.empty_like(self._gradient))
        self._count_batch()
        return out

    def step(self, gradient: Any = None) -> None:
        """Move the parameters by the optimiser and the penalty.

        Parameters
        ----------
        gradient : array_like, shape (n_parameters,), optional
            By default ``self.gradient()``.
        """
        if self.n_done == self._n_updates:
            raise ValueError(f"All of the n_updates={self.n_done:,} steps have been taken.")
        if gradient is None:
            self._estimate(None, self._gradient)
        else:
            self._copy("gradient", gradient, self._gradient)
        with uninterrupted:
            self._stepper.step(self._gradient, self.n_done)
            self.n_done += 1
            if self._is_due(self.n_done):
                self._stepper.recentre()
            if gradient is None:
                self._count_batch()
                self._keep_chains()

    def _keep_chains(self) -> None:
        """Copy them as this update left them, in case the next is cut short."""
        self._kept = {"data": self._sampler.data.bits.copy(), "method": self._estimator.state()}

    def _estimate(self, rows: Any, out: Array) -> None:
        sampler, number = self._sampler, self._n_batches
        if rows is None:
            batch = self._batches[number]
        else:
            batch = self._batches.of(read_visible(sampler.coordinates.template, "rows", rows))
        if self._is_shared:
            sampler.kernels.load(sampler.parameters)
        sampler.draw_data(batch, number)
        self._estimator.estimate(batch, number, out)

    def _count_batch(self) -> None:
        self._n_batches += 1
        if self._is_due(self._n_batches):
            measures = self._estimator.adapt(self._n_batches)
            self.stretches.append({"update": self._n_batches} | measures)

    def _is_due(self, count: int) -> bool:
        return count % self._adapt_every == 0 or count == self._n_updates

    def _copy(self, name: str, values: Any, out: Array) -> None:
        values = self._sampler.backend.xp.asarray(values)
        if values.shape != out.shape:
            raise ValueError(f"{name} must have shape {out.shape}, not {values.shape}.")
        out[...] = values

    def measures(self, model: BoltzmannMachine, with_energies: bool) -> dict[str, float]:
        """Describe the latest update of the present `model`. Not part of the public interface."""
        sampler, result = self._sampler, self._stepper.result
        record = {
            "epoch": self.n_done / self._batches.per_epoch,
            "learning_rate": self._optimizer.rate(max(self.n_done - 1, 0), self._n_updates),
        }
        if with_energies:
            kernels = sampler.kernels if result is sampler.parameters else sampler.loaded(result)
            for name, chains in (("data", sampler.data), ("model", self._estimator.chains)):
                if chains:
                    harmonies = sampler.backend.to_host(kernels.harmonies(chains.bits))
                    record[f"{name}_energy"] = model.on_bits.constant - harmonies.mean()
        record |= self.stretches[-1] if self.stretches else {}
        if model.n_hidden:
            record["hidden_activity"] = sampler.backend.to_host(sampler.hidden_activity()).mean()
        return record

    def state(self) -> dict[str, Any]:
        """Hand over the run as the last `step` left it. Not part of the public interface."""
        parts = self._kept | {"optimizer": self._stepper.state()}
        return parts | {"n_done": self.n_done, "stretches": self.stretches}

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a state. Not part of the public interface."""
        self.n_done = self._n_batches = state["n_done"]
        self.stretches = state["stretches"]
        self._stepper.restore(state["optimizer"])
        self._estimator.restore(state["method"])
        self._sampler.resize_data(len(state["data"]))
        self._sampler.data.bits[...] = self._sampler.backend.to_device(state["data"])
        self._keep_chains()
