"""The partition function and the log-likelihood."""

from typing import Any

from boltzmann.bits import widen
from boltzmann.exact import Elimination
from boltzmann.likelihood.estimate import Estimate
from boltzmann.model import BoltzmannMachine, read_visible, require_model

_CURE = "Use a smaller model, or bz.pseudo_likelihood."


def log_partition(model: BoltzmannMachine) -> Estimate:
    """Compute log Z = log Σ_x exp(-E(x)), enumerating only what has no closed form."""
    plan = Elimination(require_model(model).on_bits, range(model.n_units))
    plan.require(1, "log Z", _CURE)
    return Estimate(plan.log_total() - model.on_bits.constant, "exact")


def log_likelihood(model: BoltzmannMachine, data: Any) -> Estimate:
    """Compute the mean of log p(v) = -F(v) - log Z over rows, in nats."""
    rows = read_visible(require_model(model), "data", data, no_missing="Give complete rows.")
    model.hidden_sum.require(len(rows.on), "the likelihood", _CURE)
    log_total = log_partition(model).value + model.on_bits.constant
    per_row = model.hidden_sum.log_sums(widen(rows.on, model.n_units)) - log_total
    return Estimate(float(per_row.mean()), "exact", per_row=per_row)
