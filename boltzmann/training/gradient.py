"""The likelihood gradient, for inspection."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.models import couplings
from boltzmann.models.arguments import require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.graph import Graph
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import resolve_seed
from boltzmann.support.progress import progress_bar
from boltzmann.training.batches import Batches
from boltzmann.training.examples import read_examples
from boltzmann.training.methods import PCD
from boltzmann.training.objectives import DeterministicMethod
from boltzmann.training.phases import Phases
from boltzmann.training.recipe import check_method

_BATCH = 4096


@dataclass(frozen=True, eq=False)
class Gradient:
    """The gradient of the mean log-likelihood, which points uphill.

    Attributes
    ----------
    graph : Graph
    vector : ndarray, shape (n_parameters,)
        In the order of ``model.parameters``.
    seed : int
    """

    graph: Graph
    vector: Floats
    seed: int

    @property
    def biases(self) -> Floats:
        """⟨x_i⟩_data - ⟨x_i⟩_model, shape (n_units,)."""
        return self.vector[: self.graph.n_units]

    @property
    def couplings(self) -> Floats:
        """∂/∂J_ij = ⟨x_i x_j⟩_data - ⟨x_i x_j⟩_model on edges, else 0; shape (n_units, n_units)."""
        return couplings.dense_matrix(self.graph, self.vector)


def gradient(
    model: BoltzmannMachine,
    data: Any,
    *,
    method: Any = None,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
) -> Gradient:
    """Estimate the gradient of the mean log-likelihood with respect to b and J.

    Parameters
    ----------
    model : BoltzmannMachine
    data : array_like, shape (n_rows, n_visible)
    method : CD, PCD, Tempering, Exact or PseudoLikelihood, optional
        By default ``PCD(k=100, n_chains=1024)``. The last gives its own objective's gradient.
    seed : int, optional
    device : {"cpu", "cuda"}
    progress : bool, optional

    Returns
    -------
    Gradient
    """
    backend, seed = get_backend(device), resolve_seed(seed)
    bit_model = require_model(model).on_bits
    method = check_method(PCD(100, 1024) if method is None else method)
    examples = read_examples(model, "data", data)
    if isinstance(method, DeterministicMethod):
        return Gradient(model.graph, method.objective(model, examples)(model)[1], seed)
    batches = Batches(backend, examples, _BATCH, seed, shuffle=False)
    kernels = backend.kernels(
        model.graph,
        bit_model.centring,
        bit_model.sampling_dtype(1.0),
        method.n_sampled(batches.largest),
    )
    kernels.load(backend.to_device(model.parameters.astype(kernels.dtype)))
    phases = Phases(backend, kernels, method, batches, seed)
    total, part = np.zeros(model.n_parameters), backend.xp.empty(model.n_parameters, np.float32)
    with progress_bar(progress, "gradient", batches.per_epoch, "batch") as bar:
        for update in range(batches.per_epoch):
            phases.estimate(update, part)
            total += backend.to_host(part) * np.float64(len(phases.latest[0].bits) / batches.n_rows)
            bar.update()
    return Gradient(model.graph, total, seed)
