"""The partition function and the log-likelihood: exact where that is cheap, else estimated."""

import math
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from boltzmann.backends import costs
from boltzmann.inference.ais import AIS, WORK_BUDGET, estimate_log_partition
from boltzmann.inference.estimate import Estimate, warned
from boltzmann.models import patterns
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.elimination import Elimination
from boltzmann.models.few_gaps import completions
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.annealing import log_sum_exp
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.rowwise import RowRuns, chains_for
from boltzmann.structure.rows import Rows
from boltzmann.support.arguments import Floats
from boltzmann.support.progress import part, progress_bar

# The standard errors to aim for in the rows' sums, in nats.
_ERROR_OF_A_ROW, _ERROR_OF_THE_MEAN = 0.1, 0.014


def log_partition(
    model: BoltzmannMachine,
    data: Any = None,
    *,
    method: AIS | str | None = None,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Estimate:
    """Compute or estimate log Z = log Σ_x exp(-E(x)).

    An estimate is checked by reverse runs. If a check fails, `ReliabilityWarning` says which.

    Parameters
    ----------
    model : BoltzmannMachine
    data : array_like, shape (n_rows, n_visible), optional
        Rows that the model should find likely. They guide AIS, and reverse runs start from them.
    method : AIS or "exact", optional
        By default exact if that takes at most 2^32 operations, and otherwise ``AIS()``. "exact"
        goes up to 2^38. It enumerates only what has no closed form: an RBM's smaller side.
    seed : int, optional
    device : {"cpu", "cuda"}
        Where AIS runs. Exact sums use the CPU.
    progress : bool, optional
    executor : concurrent.futures.Executor, optional
        Spreads the chains over its workers. The result is the same.

    Returns
    -------
    Estimate
    """
    require_model(model)
    rows = None if data is None else read_visible(model, "data", data)
    setting = Setting.checked(seed, device, progress, executor)
    with progress_bar(progress, "log Z"):
        log_z = partition(model, rows, method, setting)
    if rows is not None and log_z.method != "exact":
        complete, plan = rows.complete(), model.hidden_sum
        if complete.n_rows and plan.n_terms * complete.n_rows <= costs.CHEAP_TERMS:
            sums = plan.log_sums(complete.states(model.n_units))
            log_z = _covering(log_z, complete, sums - model.on_bits.constant, 0.0)
    return warned(log_z, "log Z")


def log_likelihood(
    model: BoltzmannMachine,
    data: Any,
    *,
    method: AIS | str | Estimate | None = None,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Estimate:
    """Compute or estimate the mean of log p(v) = -F(v) - log Z over rows, in nats.

    Each row's sum over hidden units and missing cells is exact where that is cheap. Otherwise it
    is estimated by AIS with the known cells clamped, and checked in reverse.

    Parameters
    ----------
    model : BoltzmannMachine
    data : array_like, shape (n_rows, n_visible)
        A row with NaN gets the likelihood of its observed cells.
    method : AIS, "exact" or Estimate, optional
        How to get log Z, as for `log_partition`; or this model's log Z from an earlier call.
        With "exact" the rows' sums are exact too.
    seed, device, progress, executor
        As for `log_partition`.

    Returns
    -------
    Estimate
        With ``.per_row``, ``.row_stderr`` and ``.log_partition``.
    """
    rows = read_visible(require_model(model), "data", data)
    setting = Setting.checked(seed, device, progress, executor)
    most_terms = costs.MOST_TERMS if method == "exact" else costs.CHEAP_TERMS
    with progress_bar(progress, "log-likelihood"):
        with part(share_for_log_z(model, rows, method)):
            log_z = partition(model, rows, method, setting)
        sums = log_sums(model, rows, setting, most_terms, must_be_exact=method == "exact")
    return warned(normalised(model, rows, sums, log_z), "The log-likelihood")


def share_for_log_z(model: BoltzmannMachine, rows: Rows, method: Any) -> float:
    """Guess how much of a score's time goes to log Z, and not to the rows' sums."""
    if not rows.has_gaps and not model.hidden_sum.n_enumerated:
        return 0.98
    return 0.05 if isinstance(method, Estimate) or exact_plan(model, method) else 0.4


def exact_plan(model: BoltzmannMachine, method: Any, name: str = "method") -> Elimination | None:
    """Check a way to get log Z. Returns the plan of the exact sum, if that is to be used."""
    if isinstance(method, AIS):
        return None
    if method is not None and method != "exact":
        raise TypeError(f'{name} must be bz.AIS(...), "exact" or None, not {method!r}.')
    plan = Elimination.of_all(model.on_bits)
    if method is None and plan.n_terms > costs.CHEAP_TERMS:
        return None
    plan.require(1, "log Z", f"Use {name}=bz.AIS().")
    return plan


def partition(
    model: BoltzmannMachine, rows: Rows | None, method: Any, setting: Setting
) -> Estimate:
    """Do the work of `log_partition`, without a warning."""
    if isinstance(method, Estimate):
        if method.of_model != model.fingerprint:
            raise ValueError("method is not an estimate of this model's log Z.")
        return method
    if plan := exact_plan(model, method):
        log_z = plan.log_total() - model.on_bits.constant
        return Estimate(log_z, "exact", of_model=model.fingerprint)
    return estimate_log_partition(model, rows, method or AIS(), setting)


def log_sums(
    model: BoltzmannMachine,
    rows: Rows,
    setting: Setting,
    most_terms: float,
    *,
    must_be_exact: bool = False,
    work_budget: float = WORK_BUDGET,
) -> Estimate:
    """Compute or estimate log Σ exp(harmony) over each row's unknown units; NaN for empty rows."""
    clamps = rows.states(model.n_units)
    which: Any = np.arange(len(clamps))
    if not rows.has_gaps and model.hidden_sum.n_enumerated:
        clamps, which = clamps.distinct()
    sums = np.full(len(clamps), np.nan)
    per_row_terms = patterns.terms_per_row(model, len(clamps), most_terms)
    for each in completions(model.on_bits, clamps, per_row_terms):
        sums[each.rows] = each.log_sums
    for members, plan in patterns.cheap_groups(model, clamps, per_row_terms, np.isnan(sums)):
        sums[members] = plan.log_sums(clamps.take(members))
    is_empty = clamps.n_free == model.n_units
    sums[is_empty] = np.nan
    left = np.flatnonzero(np.isnan(sums) & ~is_empty)
    if not len(left):
        return Estimate(0.0, "exact", per_row=sums[which])
    if must_be_exact:
        raise Elimination.too_large("each row's sum over its unknown units", "Leave method out.")

    precision = min(_ERROR_OF_A_ROW, _ERROR_OF_THE_MEAN * math.sqrt(len(left)))
    runs = RowRuns(model, clamps.take(left), chains_for(len(left)), precision, work_budget, setting)
    for numbers, run in runs:
        sums[left[numbers]] = run.log_totals
    variance = float(np.mean(runs.errors**2))
    stderr = math.sqrt(variance / len(left))
    above = 2 * stderr + max(runs.gap, variance / 2) + 2 * float(runs.unseen.mean())
    # Exact rows dilute the errors, and repeated rows repeat theirs.
    counts = np.bincount(which)[left]
    bias = (above - 2 * stderr) * (counts.sum() / len(which))
    stderr *= math.sqrt(len(left) * (counts @ counts)) / len(which)
    return Estimate(
        float(sums[left].mean()),
        "clamped AIS",
        stderr=stderr,
        below=2 * stderr,
        above=2 * stderr + bias,
        ess=float(runs.ess.mean()),
        problems=runs.problems,
        per_row=sums[which],
        seed=setting.seed,
        n_temperatures=runs.schedule.n_temperatures,
    )


def _covering(log_z: Estimate, rows: Rows, log_sums: Floats, their_error: float) -> Estimate:
    """Hold an estimate to the fact that distinct complete rows add up to at most Z.

    Within its interval it is raised to their sum, and beyond that it is also unreliable.
    """
    is_complete = rows.is_complete
    if log_z.method == "exact" or log_sum_exp(log_sums[is_complete]) <= log_z.value:
        return log_z
    distinct, which = rows.complete().states(rows.n_units).distinct()
    once = np.empty(len(distinct))
    once[which] = log_sums[is_complete]
    excess = max(float(log_sum_exp(once)) - log_z.value, 0.0)
    problem = (
        f"The probabilities of the distinct rows added up to exp({excess:.3g}), which is over 1, "
        "so the annealing missed a mode."
    )
    problems = (*log_z.problems, *[problem] * (excess > log_z.above + their_error))
    return replace(log_z, value=log_z.value + excess, problems=problems)


def normalised(model: BoltzmannMachine, rows: Rows, sums: Estimate, log_z: Estimate) -> Estimate:
    """Turn the rows' sums into likelihoods. A row with nothing observed has probability 1."""
    assert sums.per_row is not None
    log_z = _covering(log_z, rows, sums.per_row - model.on_bits.constant, sums.below)
    per_row = np.nan_to_num(sums.per_row - log_z.value - model.on_bits.constant, nan=0.0)
    methods = dict.fromkeys(each.method for each in (sums, log_z) if each.method != "exact")
    return Estimate(
        float(per_row.mean()),
        " and ".join(methods) or "exact",
        stderr=math.hypot(sums.stderr, log_z.stderr),
        below=math.hypot(sums.below, log_z.above),
        above=math.hypot(sums.below, log_z.below) + sums.above - sums.below,
        ess=log_z.ess if math.isfinite(log_z.ess) else sums.ess,
        problems=log_z.problems + sums.problems,
        per_row=per_row,
        seed=log_z.seed if sums.seed is None else sums.seed,
        n_temperatures=log_z.n_temperatures or sums.n_temperatures,
        log_partition=log_z,
    )
