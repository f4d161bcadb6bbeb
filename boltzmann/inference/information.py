"""The multi-information of a model's visible units."""

import math
from concurrent.futures import Executor
from typing import Any

import numpy as np

from boltzmann.backends.costs import CHEAP_TERMS, QUICK_TERMS
from boltzmann.inference.estimate import Estimate
from boltzmann.inference.exact_heat import SUMS_PER_BETA, exact_heat
from boltzmann.inference.likelihood import log_sums
from boltzmann.inference.population import drawn, read_effort
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.annealing import log_sum_exp
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import WORK_BUDGET
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats
from boltzmann.support.progress import part, progress_bar, whole_part
from boltzmann.support.reliability import ReliabilityWarning, warn

#: The most visible states that are listed one by one.
MOST_LISTED = 2**20
_LOOKS, _SWEEPS_PER_LOOK = 32, 5


def multi_information(
    model: BoltzmannMachine,
    data: Any = None,
    *,
    effort: float = 1.0,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Estimate:
    """Compute or estimate I = Σ_i H(v_i) - H(v), the visible units' total correlation, in nats.

    It is the entropy that the model's dependence removes, and 0 for independent units. Hidden units
    are summed out: H(v) = ⟨F(v)⟩ + log Z. A categorical variable counts as one v_i.

    Parameters
    ----------
    model : BoltzmannMachine
    data : array_like, shape (n_rows, n_visible), optional
        Rows that guide the search for the model's basins. The result is the model's, not theirs.
    effort : float
        Multiplies the chains of an estimate, and so its time. Four times as many halve the error.
    seed, device, progress, executor
        As for `log_partition`.

    Returns
    -------
    Estimate
    """
    require_model(model)
    effort = read_effort(effort)
    rows = None if data is None else read_visible(model, "data", data)
    setting = Setting.checked(seed, device, progress, executor)
    with progress_bar(progress, "multi-information"):
        if (value := _exactly(model)) is not None:
            return Estimate(max(float(value), 0.0), "exact")
        estimate = _estimated(model, rows, effort, setting)
    if estimate.problems:
        text = " ".join(["The multi-information is unreliable.", *estimate.problems])
        warn(text, ReliabilityWarning, stacklevel=2)
    return estimate


def n_visible_states(model: BoltzmannMachine) -> int:
    """Count the states of the visible units."""
    return math.prod(model.levels) if model.levels else 2**model.n_visible


def visible_states(model: BoltzmannMachine) -> Any:
    """List them as bits or level numbers, with the last variable changing fastest."""
    sides = model.levels or (2,) * model.n_visible
    places = np.arange(math.prod(sides))[:, None] // np.cumprod([1, *sides[:0:-1]])[::-1]
    return (places % sides).astype(np.int8)


def _exactly(model: BoltzmannMachine) -> Any:
    plan, entropy = Elimination.of_all(model.on_bits), model.unit_type.entropy
    if not model.n_hidden and SUMS_PER_BETA * plan.n_terms <= CHEAP_TERMS:
        (chances,) = plan.probabilities(States.off(1, model.n_units))
        return entropy(chances).sum() - exact_heat(model, 1.0)[2]
    n_states = n_visible_states(model)
    if n_states > MOST_LISTED or n_states * model.hidden_sum.n_terms > CHEAP_TERMS:
        return None
    states = read_visible(model.to_binary(), "states", visible_states(model)).states(model.n_units)
    logs = model.hidden_sum.log_sums(states)
    logs -= log_sum_exp(logs)
    chances = np.einsum("s,si->i", np.exp(logs), states.is_on[:, : model.graph.n_visible])
    return entropy(chances.clip(0, 1)).sum() + np.exp(logs) @ logs


def _estimated(
    model: BoltzmannMachine, rows: Rows | None, effort: float, setting: Setting
) -> Estimate:
    with whole_part(0.5):
        chains = drawn(model, rows, effort, setting)
    with part(0.3):
        draws = chains.looks(model, _LOOKS, _SWEEPS_PER_LOOK, setting)
    n, n_chains = model.graph.n_visible, len(draws)
    # Where the hidden units' sum is dear, fewer draws get one.
    n_looks = int(np.clip(QUICK_TERMS / (n_chains * model.hidden_sum.n_terms), 1, _LOOKS))
    draws = draws.take(slice(None), slice(-n_looks, None))
    sums = log_sums(model, Rows.visible_in(draws, n), setting, CHEAP_TERMS, work_budget=WORK_BUDGET)
    logs = np.reshape(np.asarray(sums.per_row), draws.shape).mean(axis=1)

    def information(log_total: Floats, means: Floats) -> Floats:
        return model.unit_type.entropy(means[:, 1:].clip(0, 1)).sum(1) + means[:, 0] - log_total

    on = sum(draws.take(slice(None), look).is_on[:, :n] / n_looks for look in range(n_looks))
    # The entropy of sampled frequencies is too low, by a bias that grows with the units.
    value, error, bias = map(float, chains.jackknife(np.c_[logs, on], information))
    stderr = math.hypot(max(error, chains.stderr), sums.stderr)
    return Estimate(
        max(value - bias, 0.0),
        "AIS" if chains.stderr else "sampled",
        stderr=stderr,
        below=min(1.96 * stderr, max(value - bias, 0.0)),
        above=1.96 * stderr + sums.above - sums.below,
        ess=chains.ess,
        problems=chains.problems + sums.problems,
        seed=setting.seed,
    )
