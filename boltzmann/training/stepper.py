"""One run's use of an optimiser: its memory, the penalty, and the parameters that stay put."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from boltzmann.backends.interface import Array, Ascent, Centring, Step
from boltzmann.models import couplings
from boltzmann.training.block_norms import BlockNorms
from boltzmann.training.optimizers import Optimizer, coefficients, has_direction
from boltzmann.training.penalty import Penalty
from boltzmann.training.sampler import Sampler

# Under an L1 penalty, the couplings' signs are noted once in so many averaged steps.
_SIGNS_EVERY = 8
# After a longer warm-up, hidden units have taken on dense features, which score worse.
_WARM_UP, _WARM_UP_SHARE = 100, 1 / 6
_TINY = np.float32(1e-20)


class Stepper:
    """Moves a sampler's parameters along gradients."""

    def __init__(
        self, sampler: Sampler, optimizer: Optimizer, penalty: Penalty, n_updates: int | None
    ) -> None:
        self._sampler, self._optimizer, self._penalty = sampler, optimizer, penalty
        backend, coordinates, self._n_updates = sampler.backend, sampler.coordinates, n_updates
        self._n_steps = self._n_averaged = self._n_signs = self._n_warming = 0
        if penalty.warm_up and not coordinates.template.is_trained:
            self._n_warming = int(min(_WARM_UP, _WARM_UP_SHARE * (n_updates or math.inf)))
        self._signs = backend.xp.zeros(
            sampler.graph.n_edges * bool(penalty.l1 and penalty.exact_zeros), np.float32
        )
        # Not `zeros`, whose pages stay unmapped: a vector store that skips them is far slower.
        self._memory = tuple(
            backend.xp.full(len(sampler.parameters), 0, np.float32) for _ in range(3)
        )
        self._own: dict[str, Any] = {}
        # The L1 penalty of variables is on the norms of their blocks.
        is_by_block = penalty.l1 and sampler.graph.levels
        self._norms: Any = BlockNorms(backend, sampler.graph) if is_by_block else abs
        self._is_users = has_direction(optimizer)
        movable = coordinates.movable_biases
        self._movable = None if movable.all() else backend.to_device(movable.astype(np.float32))
        self._frozen = backend.to_device(coordinates.frozen) if len(coordinates.frozen) else None

    @property
    def result(self) -> Array:
        """The parameters, or their average once that has begun."""
        if not self._n_averaged:
            return self._sampler.parameters
        average, n = self._memory[2], self._sampler.graph.n_units
        if self._n_signs:
            # Noise keeps a coupling whose optimum is zero near it, with either sign. The mean sign
            # is the mean slope over l1, so this is where a proximal Newton step would end at zero.
            slack = self._penalty.l1 * (1 - self._norms(self._signs) / self._n_signs)
            average = average.copy()
            average[n:][self._norms(average[n:] * self._curvatures) <= slack] = 0
        return average

    def step(self, gradient: Array, update: int) -> None:
        """Take one step. The gradient is used up."""
        sampler, optimizer, n_updates = self._sampler, self._optimizer, self._n_updates
        parameters, rate = sampler.parameters, optimizer.rate(update, n_updates)
        weight_decay, l1 = self._penalty.weight_decay, self._penalty.l1
        if update < self._n_warming:
            l1 *= (update + 1) / (self._n_warming + 1)
        self._add_forces(gradient)
        if self._is_users:
            gradient, weight_decay, l1 = self._users_direction(gradient, l1), 0, 0
        self._n_steps += 1
        if n_updates and update >= n_updates - math.ceil(optimizer.average * n_updates):
            self._n_averaged += 1
        gain, momentum, *squares = coefficients(optimizer, self._n_steps)
        # A steady gradient builds this much velocity, so the penalty has to match it.
        l1 = l1 * (1 - momentum**self._n_steps) / (1 - momentum)
        averaging = 1 / self._n_averaged if self._n_averaged else 0.0
        values = rate * gain, momentum, *squares, weight_decay, l1, averaging, optimizer.bias_factor
        held = None if self._frozen is None else parameters[self._frozen]
        step = Step(*np.array(values, np.float32))
        if l1 and sampler.graph.levels:
            self._step_by_blocks(gradient, step)
        else:
            sampler.kernels.load(parameters, Ascent(gradient, self._memory, step))
        if held is not None:
            parameters[self._frozen] = held
            sampler.kernels.load(parameters)
        if len(self._signs) and self._n_averaged % _SIGNS_EVERY == 1:
            self._signs += self._directions()
            self._n_signs += 1

    def _step_by_blocks(self, gradient: Array, step: Step) -> None:
        """Take a plain step, and then the proximal one, which sets whole blocks to zero."""
        sampler, (_, squares, averages) = self._sampler, self._memory
        parameters, n, xp = sampler.parameters, sampler.graph.n_units, sampler.backend.xp
        plain = step._replace(l1=np.float32(0), averaging=np.float32(0))
        sampler.kernels.load(parameters, Ascent(gradient, self._memory, plain))
        edges, rates = parameters[n:], max(step.rate, _TINY)
        if step.square_decay:
            rates = rates / (xp.sqrt(squares[n:] * step.square_scale) + step.epsilon)
        kept = self._norms(edges) * xp.maximum(
            1 - step.l1 / (self._norms(edges / rates) + _TINY), 0
        )
        edges *= kept / (kept + rates * step.l1 + _TINY)
        if step.averaging:
            averages += step.averaging * (parameters - averages)
        sampler.kernels.load(parameters)

    def _directions(self) -> Array:
        """Compute the slopes of the L1 norm: the couplings' signs, or their blocks' directions."""
        edges = self._sampler.parameters[self._sampler.graph.n_units :]
        return edges / self._sampler.backend.xp.maximum(self._norms(edges), _TINY)

    @cached_property
    def _curvatures(self) -> Array:
        lower, higher = self._sampler.graph.edges()
        variances = self._sampler.coordinates.variances.astype(np.float32)
        return self._sampler.backend.to_device(variances[lower] * variances[higher])

    def _add_forces(self, gradient: Array) -> None:
        """Apply all to the gradient that the kernels' step does not."""
        sampler, penalty, graph = self._sampler, self._penalty, self._sampler.graph
        if penalty.function:
            slopes = penalty.evaluate_function(sampler.model().parameters)[1]
            gradient -= sampler.backend.to_device(sampler.coordinates.slopes(slopes))
        if self._movable is not None:
            gradient[: graph.n_units] *= self._movable
        if penalty.sparsity_target is not None:
            force = penalty.sparsity_cost * sampler.coordinates.centring.scale
            pull = force * (penalty.sparsity_target - sampler.hidden_activity())
            gradient[graph.n_visible : graph.n_units] += pull.astype(np.float32)

    def _users_direction(self, gradient: Array, l1: float) -> Array:
        sampler, penalty, n = self._sampler, self._penalty, self._sampler.graph.n_units
        edges = sampler.parameters[n:]
        gradient[n:] -= penalty.weight_decay * edges + l1 * self._directions()
        if self._frozen is not None:
            gradient[self._frozen] = 0
        direction = self._optimizer.direction(gradient.copy(), self._own)
        if getattr(direction, "shape", None) != gradient.shape:
            name = type(self._optimizer).__name__
            raise ValueError(f"{name}.direction must return an array of shape {gradient.shape}.")
        gradient[...] = direction
        return gradient

    def recentre(self) -> None:
        """Measure hidden units from nearer to their present means. The model stays the same."""
        sampler, graph, backend = self._sampler, self._sampler.graph, self._sampler.backend
        if not (graph.n_hidden and sampler.coordinates.is_centred):
            return
        (scale, old), hidden = sampler.coordinates.centring, slice(graph.n_visible, None)
        centres = old.copy()
        centres[hidden] = (old[hidden] + backend.to_host(sampler.hidden_activity())) / 2
        for vector in (sampler.parameters, *[self._memory[2]] * bool(self._n_averaged)):
            shift = couplings.weighted_sums(graph, backend.to_host(vector), scale * (centres - old))
            vector[: graph.n_units] += backend.to_device(shift.astype(np.float32))
        self._centre_on(centres)

    def _centre_on(self, centres: Any) -> None:
        sampler = self._sampler
        sampler.coordinates.centring = Centring(sampler.coordinates.centring.scale, centres)
        sampler.kernels = sampler.loaded(sampler.parameters)

    def state(self) -> dict[str, Any]:
        """Hand over all that `restore` needs."""
        return {
            "vectors": [self._sampler.parameters, *self._memory, self._signs],
            "centres": self._sampler.coordinates.centring.centres,
            "counts": [self._n_steps, self._n_averaged, self._n_signs],
            "own": self._own,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a state, whose arrays are now on the host."""
        to_device = self._sampler.backend.to_device
        for vector, values in zip(self.state()["vectors"], state["vectors"], strict=True):
            vector[...] = to_device(values)
        self._n_steps, self._n_averaged, self._n_signs = state["counts"]
        self._own = {
            name: to_device(value) if isinstance(value, np.ndarray) else value
            for name, value in state["own"].items()
        }
        self._centre_on(state["centres"])
