"""The driver that the sampled methods share: a data term, a model term and an optimiser."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.backends.host import count_set
from boltzmann.backends.interface import Array, Ascent, Centring, Kernels
from boltzmann.models import couplings
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.support.arguments import Floats
from boltzmann.training.batches import Batches
from boltzmann.training.examples import Examples
from boltzmann.training.interrupts import Shield
from boltzmann.training.phases import Phases
from boltzmann.training.recipe import Recipe
from boltzmann.training.start import centring_for, first_parameters, model_from, movable_biases

_MEMORY = ("velocities", "squares", "averages")


class Trainer:
    """Parameters, optimiser memory and chains on one device, and the loop that moves them."""

    def __init__(
        self, model: BoltzmannMachine, examples: Examples, recipe: Recipe, setting: Setting
    ) -> None:
        assert recipe.optimizer and recipe.batch_size
        self.template, self.recipe, self.n_done = model, recipe, 0
        self._backend = backend = get_backend(setting.device)
        self._optimizer = recipe.optimizer
        centring = centring_for(
            model, examples.independent(model.unit_type).chances, recipe.optimizer.centred
        )
        first = first_parameters(
            model, examples.independent(model.unit_type).chances, centring, setting.seed
        )
        self._parameters = backend.to_device(first.astype(np.float32))
        self._gradient, *memory = (backend.xp.zeros(len(first), np.float32) for _ in range(4))
        self._memory = tuple(memory)
        movable = movable_biases(model, examples)
        self._movable = None if movable.all() else backend.to_device(movable.astype(np.float32))
        self._hidden = backend.to_device(np.arange(model.n_visible, model.n_units))
        batches = Batches(
            backend, examples, recipe.batch_size, setting.seed, recipe.shuffle, recipe.n_updates
        )
        self._n_chains = recipe.method.n_sampled(batches.largest)
        self._kernels = self._loaded(centring, self._parameters)
        self._phases = Phases(backend, self._kernels, recipe.method, batches, setting.seed)
        self._last_seen = backend.to_host(self._phases.latest[1].bits).copy()
        # The states as the last finished update left them, in case the next is cut short.
        self._finished = [array.copy() for array in self._phases.arrays()]

    def run(self, after_step: Callable[[bool], bool], shield: Shield) -> None:
        """Update until done, or until ``after_step(is_last)`` returns true."""
        recipe = self.recipe
        while not after_step(self.n_done == recipe.n_updates) and self.n_done < recipe.n_updates:
            self._phases.estimate(self.n_done, self._gradient)
            self._adjust_bias_gradient()
            step = self._optimizer.step(self.n_done, recipe.n_updates, recipe.penalty)
            with shield:
                self._kernels.load(self._parameters, Ascent(self._gradient, self._memory, step))
                for kept, array in zip(self._finished, self._phases.arrays(), strict=True):
                    kept[...] = array
                self.n_done += 1

    def _adjust_bias_gradient(self) -> None:
        model, penalty = self.template, self.recipe.penalty
        if self._movable is not None:
            self._gradient[: model.n_units] *= self._movable
        if penalty.sparsity_target is not None:
            words = self._phases.latest[0].bits.take(self._hidden >> 6, axis=1)
            activity = ((words >> (self._hidden & 63).astype(np.uint64)) & 1).mean(axis=0)
            pull = (
                penalty.sparsity_cost * model.unit_type.scale * (penalty.sparsity_target - activity)
            )
            self._gradient[model.n_visible : model.n_units] += pull.astype(np.float32)

    def _result(self) -> Array:
        """Return the parameters, or their average once that has begun."""
        averaging = self._optimizer.n_averaged(self.n_done, self.recipe.n_updates)
        return self._memory[2] if averaging else self._parameters

    def model(self) -> BoltzmannMachine:
        """Make the model as it stands."""
        parameters = self._backend.to_host(self._result())
        if not np.abs(parameters).max() < 1e9:
            raise FloatingPointError(
                f"Training diverged: parameters were no longer finite, or were beyond 1e9, after "
                f"update {self.n_done}. Lower the learning rate or the weight decay."
            )
        return model_from(self.template, parameters, self._kernels.centring)

    def measurements(self, model: BoltzmannMachine) -> dict[str, float]:
        """Describe the latest update."""
        data, chains = (self._backend.to_host(each.bits) for each in self._phases.latest)
        record = {
            "epoch": self.n_done / self._phases.batches.per_epoch,
            "learning_rate": self._optimizer.rate(self.n_done - 1, self.recipe.n_updates),
        }
        kernels, result = self._kernels, self._result()
        if result is not self._parameters:
            kernels = self._loaded(kernels.centring, result)
        for name, states in zip(("data", "model"), self._phases.latest, strict=True):
            scores = self._backend.to_host(kernels.harmonies(states.bits))
            record[f"{name}_energy"] = model.on_bits.constant - scores.mean()
        if self.recipe.method.is_persistent and len(chains) > 1:
            record["chain_overlap"] = _overlap(self._last_seen, chains, data, model.n_visible)
        if ladder := self._phases.ladder:
            record["swap_rate"] = np.nanmin(ladder.swap_rates())
        if model.n_hidden:
            record["hidden_activity"] = self._hidden_activity().mean()
        return record

    def adapt(self) -> None:
        """Move the ladder and the centres, and begin the stretch up to the next record."""
        if self.recipe.method.is_persistent:
            self._last_seen = self._backend.to_host(self._phases.latest[1].bits).copy()
        if ladder := self._phases.ladder:
            ladder.tune()
            self._finished[-1][...] = ladder.tallies
        if self.template.n_hidden and self._optimizer.centred:
            self._recentre(self._hidden_activity())

    def _hidden_activity(self) -> Floats:
        data = self._backend.to_host(self._phases.latest[0].bits)
        return count_set(data, self.template.n_units)[self.template.n_visible :] / len(data)

    def _recentre(self, activity: Floats) -> None:
        """Measure hidden units from their current means. The model stays the same."""
        graph, old = self.template.graph, self._kernels.centring
        centres = old.centres.copy()
        centres[graph.n_visible :] = (centres[graph.n_visible :] + activity) / 2
        for vector in (self._parameters, self._memory[2]):
            values = self._backend.to_host(vector)
            shift = couplings.weighted_sums(graph, values, old.scale * (centres - old.centres))
            vector[: graph.n_units] += self._backend.to_device(shift.astype(np.float32))
        self._move_centring(centres)

    def _move_centring(self, centres: Floats) -> None:
        centring = Centring(self._kernels.centring.scale, centres)
        self._kernels = self._phases.kernels = self._loaded(centring, self._parameters)

    def _loaded(self, centring: Centring, parameters: Array) -> Kernels:
        kernels = self._backend.kernels(self.template.graph, centring, np.float32, self._n_chains)
        kernels.load(parameters)
        return kernels

    def state(self) -> dict[str, Any]:
        """Copy out all that `restore` needs to go on exactly as this would."""
        state = {
            name: self._backend.to_host(array)
            for name, array in self._named(self._finished).items()
        }
        if ladder := self._phases.ladder:
            state["betas"] = ladder.betas
        return state | {
            "n_done": np.array(self.n_done),
            "centres": self._kernels.centring.centres,
            "last_seen": self._last_seen,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a state."""
        if ladder := self._phases.ladder:
            ladder.move_to(state["betas"])
        for arrays in (self._finished, self._phases.arrays()):
            for name, array in self._named(arrays).items():
                array[...] = self._backend.to_device(state[name])
        self.n_done, self._last_seen = int(state["n_done"]), state["last_seen"]
        self._phases.point_at(self.n_done - 1)
        self._move_centring(state["centres"])

    def _named(self, chains: list[Array]) -> dict[str, Array]:
        named = {"position": self._parameters, **dict(zip(_MEMORY, self._memory, strict=True))}
        return named | {f"chains{i}": array for i, array in enumerate(chains)}


def _overlap(before: Any, after: Any, data: Any, n_visible: int) -> float:
    """Say how little chains have moved: 1 if not at all, 0 if as far as two rows lie apart."""
    means = count_set(data, n_visible) / len(data)
    apart = 2 * (means * (1 - means)).sum()
    moved = count_set(before ^ after, n_visible).sum() / len(after)
    return float(1 - moved / apart) if apart else 0.0
