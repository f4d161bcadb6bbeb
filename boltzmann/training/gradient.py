"""The likelihood gradient, for inspection."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.backends.interface import Chains
from boltzmann.models import couplings
from boltzmann.models.arguments import require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import Draws, draw_equilibrium, warn_of_draws
from boltzmann.structure.graph import Graph
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats, require_chains
from boltzmann.support.progress import advance, part, progress_bar
from boltzmann.training.batches import Batches
from boltzmann.training.coordinates import Coordinates
from boltzmann.training.examples import read_examples
from boltzmann.training.methods.chains import PCD
from boltzmann.training.methods.interface import checked_method
from boltzmann.training.methods.objectives import DeterministicMethod
from boltzmann.training.sampler import Sampler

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

    Persistent chains begin as draws from the model, as in `sample`, and end with the call. In a
    loop use `Trainer`, which keeps them.

    Parameters
    ----------
    model : BoltzmannMachine
    data : array_like, shape (n_rows, n_visible)
    method : CD, PCD, Tempering, ModelTerm, Exact or PseudoLikelihood, optional
        By default ``PCD(k=10, n_chains=1024)``. The last gives its own objective's gradient.
    seed : int, optional
    device : {"cpu", "cuda"}
    progress : bool, optional

    Returns
    -------
    Gradient
    """
    setting, backend = Setting.checked(seed, device, progress), get_backend(device)
    method = checked_method(method) or PCD(10, 1024)
    examples = read_examples(require_model(model), "data", data)
    if isinstance(method, DeterministicMethod) and not method.is_sampled(examples):
        return Gradient(model.graph, method.objective(model, examples)(model)[1], setting.seed)
    batches = Batches(backend, examples, _BATCH, setting.seed, False, -(-len(examples) // _BATCH))
    as_given = Coordinates(model.with_parameters(model.parameters), examples, centred=False)
    sizes = method.n_sampled(batches.largest), method.clamped_sweeps
    dtype = model.on_bits.sampling_dtype(1.0)
    sampler = _AtEquilibrium(backend, as_given, batches, *sizes, setting.seed, dtype)
    sampler.setting = setting
    total = np.zeros(model.graph.n_parameters)
    of_batch = backend.xp.empty(model.graph.n_parameters, np.float32)
    with progress_bar(progress, "gradient"):
        with part(0.9 if isinstance(method, PCD) else 0):
            estimator = method.estimator(sampler)
        for update in range(batches.per_epoch):
            sampler.draw_data(batch := batches[update], update)
            estimator.estimate(batch, update, of_batch)
            total += backend.to_host(of_batch) * np.float64(len(batch.on) / len(examples))
            advance(1 / (batches.per_epoch - update))
    warn_of_draws(sampler.problems)
    return Gradient(model.graph, total, setting.seed)


class _AtEquilibrium(Sampler):
    """Starts persistent chains where they would be after a long run."""

    setting: Setting
    problems: tuple[str, ...] = ()

    def first_chains(self, n_chains: int, betas: Floats) -> Chains:
        model, rows = self.coordinates.template, self.batches.examples.rows
        require_chains(n_chains * len(betas), model.n_units)
        free = States.off(n_chains, model.n_units)
        draws: list[Draws] = []
        for beta in betas:
            with part(1 / (len(betas) - len(draws))):
                draws.append(draw_equilibrium(model, free, self.setting, beta, rows))
        self.problems = draws[0].problems
        states = States.joined(each.states for each in draws)
        return self.kernels.chains(self.backend.to_device(states.bits))
