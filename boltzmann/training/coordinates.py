"""The variables that training moves: where they start, and how they map to a model."""

from typing import Any

import numpy as np

from boltzmann.backends.interface import Centring
from boltzmann.models import couplings
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.categorical import Categorical
from boltzmann.structure.units import Flags
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Purpose, Stream
from boltzmann.training.examples import Examples

# Large enough to tell hidden units apart, and too small to saturate one.
_WEIGHT_SIZE = 0.05


class Coordinates:
    """A model's couplings, and its biases with each unit measured from its centre.

    Measuring units from m, and not from 0, turns the biases b into b + J m.

    Attributes
    ----------
    template : BoltzmannMachine
        The model that was given.
    centring : Centring
    frozen : ndarray of int
        The parameters that keep the template's values.
    movable_biases : ndarray of bool
    """

    def __init__(
        self, model: BoltzmannMachine, examples: Examples, centred: bool, frozen: Any = None
    ) -> None:
        self.template, self._independent = model, examples.independent(model.unit_type)
        flags = frozen_flags(model, frozen)
        self.frozen = np.empty(0, np.intp) if flags is None else np.flatnonzero(flags)
        # A centred bias that stood still would let the model's own bias drift with J.
        self.is_centred = centred and not (self.frozen < model.n_units).any()
        self.centring = model.on_bits.centring
        if self.is_centred:
            centres = np.r_[self._independent.chances, np.full(model.n_hidden, 0.5)]
            self.centring = Centring(model.unit_type.scale, centres)
        self.movable_biases = np.ones(model.n_units, bool)
        if not model.is_trained or examples.began_the_model:
            # The likelihood would push a constant column's bias to infinity.
            self.movable_biases[: model.graph.n_visible] = ~examples.is_constant
            if isinstance(variables := model.unit_type, Categorical):
                # Or else the levels that are seen would all rise, away from those that are not.
                self.movable_biases[np.flatnonzero(variables.likeliest(examples.counts[0]))] = False

    def first(self, seed: int, least_size: float = 0.0) -> Floats:
        """Return the template's parameters. If it is untrained, start from the data."""
        model, graph = self.template, self.template.graph
        parameters = self._shifted(model.parameters, +1)
        if model.is_trained:
            return parameters
        if not parameters.any():
            parameters[: graph.n_visible] = self._independent.biases
        if graph.n_hidden:
            generator = Stream.of(seed, Purpose.WEIGHTS).generator()
            noise = generator.standard_normal(graph.n_edges, np.float32)
            if graph.count_edges_among(graph.visible):
                noise[graph.edges()[1] < graph.n_visible] = 0
            size = (
                max(min(_WEIGHT_SIZE, graph.variables.n_units**-0.5), least_size)
                / model.unit_type.scale**2
            )
            parameters[graph.n_units :] += size * noise
        parameters[self.frozen] = model.parameters[self.frozen]
        return parameters

    def model(self, parameters: Any) -> BoltzmannMachine:
        """Make the model at a point."""
        if len(self.frozen):
            parameters = parameters.astype(np.float64)
            parameters[self.frozen] = self.template.parameters[self.frozen]
        return self.template.with_parameters(self._shifted(parameters, -1))

    def slopes(self, gradient: Floats) -> Floats:
        """Restate, in place, a gradient with respect to a model's own parameters."""
        graph, n = self.template.graph, self.template.n_units
        if self.is_centred:
            gradient[n:] -= couplings.edge_products(graph, self._origin[None], gradient[None, :n])
        return gradient

    @property
    def variances(self) -> Floats:
        """The units' variances in the data, with a hidden unit as a fair coin."""
        on = np.r_[self._independent.chances, np.full(self.template.n_hidden, 0.5)]
        return self.centring.scale**2 * on * (1 - on)

    @property
    def _origin(self) -> Floats:
        return self.centring.scale * (self.centring.centres - self.template.unit_type.centre)

    def _shifted(self, parameters: Any, sign: int) -> Floats:
        shifted, graph = parameters.astype(np.float64), self.template.graph
        if self.is_centred:
            shifted[: graph.n_units] += sign * couplings.weighted_sums(graph, shifted, self._origin)
        return shifted


def frozen_flags(model: BoltzmannMachine, frozen: Any) -> Flags | None:
    """Check a ``frozen=`` argument."""
    if frozen is None:
        return None
    flags = np.array(frozen)
    if flags.dtype != bool or flags.shape != model.parameters.shape:
        raise ValueError(
            f"frozen must have True or False for each of the {len(model.parameters):,} "
            f"parameters, in the order of model.parameters, not {flags.dtype} values with shape "
            f"{flags.shape}."
        )
    return flags
