"""A model term of the user's own, written on models and plain arrays."""

import copy
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boltzmann.backends.interface import Array
from boltzmann.models import couplings, exact
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.rows import read_rows
from boltzmann.support.arguments import Floats, finite_array
from boltzmann.support.noise import Purpose, Stream
from boltzmann.training.batches import Batch
from boltzmann.training.methods.interface import Estimator, Method
from boltzmann.training.sampler import Sampler


class ModelTerm(Method):
    """The base of your own training method: define `draw`, and pass an instance as ``method=``.

    The gradient is ⟨x_i x_j⟩ over the data, less the mean of x_i x_j over the rows that you draw.
    """

    @abstractmethod
    def draw(
        self, model: BoltzmannMachine, data: Floats, state: dict[str, Any], seed: int
    ) -> ArrayLike:
        """Return the rows that stand for the model in one update.

        Parameters
        ----------
        model : BoltzmannMachine
            As it stands.
        data : ndarray, shape (batch_size, n_units)
            The batch, with its hidden units and missing cells drawn.
        state : dict
            Empty at first. Keep here, as arrays and numbers, all that the next update needs: it
            belongs to one run, and goes into checkpoints.
        seed : int
            Another at each update.

        Returns
        -------
        array_like, shape (n_rows, n_units)
            States, or the means of independent units. With `levels`, states have a column for each
            variable, as `data` does, and means have one for each level.
        """

    def estimator(self, sampler: Sampler) -> Estimator:
        """Begin a run. Not part of the public interface."""
        return _Drawn(self, sampler)


class _Drawn(Estimator):
    def __init__(self, method: ModelTerm, sampler: Sampler) -> None:
        self._method, self._sampler = method, sampler
        self._stream = Stream.of(sampler.seed, Purpose.MODEL_TERM)
        self._state: dict[str, Any] = {}

    def estimate(self, batch: Batch, update: int, out: Array) -> None:
        sampler, graph = self._sampler, self._sampler.graph
        model, states = sampler.model(), sampler.states(sampler.data)
        data, name = states.values(model.unit_type, float), f"{type(self._method).__name__}.draw"
        drawn = self._method.draw(model, data.copy(), self._state, self._stream.round(update).key)
        drawn = finite_array(name, drawn, None)
        if model.levels:
            data = states.is_on.astype(float)
            if drawn.shape[1:] == (width := graph.variables.n_units,):
                drawn = read_rows(name, drawn, [width], model.unit_type).levels().astype(float)
        if drawn.shape[1:] != (graph.n_units,) or not len(drawn):
            raise ValueError(
                f"{name} must return rows of all {graph.n_units} units, hidden ones too, and not "
                f"an array of shape {drawn.shape}."
            )
        if graph.n_hidden and graph.hidden_are_independent:
            chances = exact.conditionals(model.on_bits, states, graph.hidden)
            data[:, graph.n_visible :] = model.unit_type.mean(chances)
        rows = np.concatenate([data, drawn])
        weighted = np.concatenate([data / len(data), drawn / -len(drawn)])
        gradient = np.r_[weighted.sum(axis=0), couplings.edge_products(graph, weighted, rows) / 2]
        out[...] = sampler.backend.to_device(sampler.coordinates.slopes(gradient))

    def state(self) -> dict[str, Any]:
        return copy.deepcopy(self._state)

    def restore(self, state: dict[str, Any]) -> None:
        self._state = state
