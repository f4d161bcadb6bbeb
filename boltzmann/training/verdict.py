"""Say when a fit has failed."""

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting, settle
from boltzmann.sampling.equilibrium import WORK_BUDGET, can_be_weighed, draw_equilibrium
from boltzmann.sampling.origins import origins_of
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.structure.units import BINARY
from boltzmann.support.noise import Purpose
from boltzmann.training.course import JUDGING_SHARE, Course
from boltzmann.training.examples import Examples
from boltzmann.training.history import Fit
from boltzmann.training.monitor import Judge

# Differences below this many nats per row, or this share of the score, are noise.
_MARGIN, _RELATIVE_MARGIN = 0.05, 0.01
_FREE_WORK, _FEW_ROWS = 1e8, 50
_STUCK_OVERLAP, _ENOUGH_SWEEPS = 0.8, 30
_RANKED_ROWS, _SWEEPS, _NEARLY_ALL = 2000, 50, 0.9


def problems_of(
    fit: Fit, course: Course, examples: Examples, validation: Examples | None, setting: Setting
) -> tuple[str, ...]:
    """List what is wrong with a fit, each with its cure."""
    found = [_worse_than_independent(fit, course, examples, validation, setting), _stuck(course)]
    # Weighing modes can take seconds, which would be out of proportion to a few quick epochs.
    if course.recipe.optimizer and (not course.recipe.is_in_epochs or course.work > WORK_BUDGET):
        found.append(stray_mode(fit.model, examples, setting))
    return tuple(problem for problem in found if problem)


def _worse_than_independent(
    fit: Fit, course: Course, examples: Examples, validation: Examples | None, setting: Setting
) -> str | None:
    name = "validation" if validation else "train"
    judge, monitor = Judge(fit.model, validation or examples, 0, setting), course.monitor
    is_costly = not validation and judge.work > max(JUDGING_SHARE * course.work, _FREE_WORK)
    if is_costly and monitor and name in monitor.rows:
        rows = monitor.rows[name]
        kind = "log-likelihood" if monitor.is_exact else "pseudo-likelihood"
        score = course.records[-1][f"{name}_{kind.replace('-', '_')}"]
    else:
        judge = Judge(fit.model, examples, 0, setting, _FEW_ROWS) if is_costly else judge
        rows, score, kind = judge.rows, judge(fit.model).high, "log-likelihood"
    baseline = float(examples.independent(BINARY).log_likelihoods(rows).mean())
    # On the rows that they were fitted to, independent units look better than they are.
    margin = 0 if validation else fit.model.n_visible / examples.n_effective
    if score >= baseline - margin - max(_MARGIN, _RELATIVE_MARGIN * abs(baseline)):
        return None
    return (
        f"The model is worse than independent units: its {name} {kind} is {score:.2f} against "
        f"{baseline:.2f}. Lower the learning rate, raise the penalty, or use the defaults."
    )


def stray_mode(model: BoltzmannMachine, examples: Examples, setting: Setting) -> str | None:
    """Look for a mode far from the data, which the training chains never met, that outweighs it."""
    rows = examples.typical(_RANKED_ROWS).complete()
    if len(rows.on) < _FEW_ROWS or not can_be_weighed(model, setting):
        return None
    strangest = examples.independent(BINARY).log_likelihoods(rows).min()

    def share_of_strays(states: States) -> float:
        visible = Rows.visible_in(states, model.n_visible)
        return float((examples.independent(BINARY).log_likelihoods(visible) < strangest).mean())

    scouts, stream = (
        States.joined(origins_of(model, None, setting).values()),
        setting.stream(Purpose.PROBES),
    )
    if not share_of_strays(settle(model.on_bits, scouts, _SWEEPS, stream, setting.device)):
        return None
    draws = draw_equilibrium(model, scouts.cleared(), setting, rows=rows)
    if (share := share_of_strays(draws.states)) < _NEARLY_ALL:
        return None
    return (
        f"The model has a mode far from the data: {share:.0%} of its draws are stranger than all "
        f"of {len(rows.on):,} training rows. Raise the penalty, or pass validation rows."
    )


def _stuck(course: Course) -> str | None:
    records = course.records[-4:]
    if len(records) < 2 or "chain_overlap" not in records[-1]:
        return None
    sweeps = (
        (records[-1]["update"] - records[0]["update"]) / (len(records) - 1) * course.recipe.method.k
    )
    overlap = np.mean([record["chain_overlap"] for record in records[1:]])
    if sweeps < _ENOUGH_SWEEPS or overlap < _STUCK_OVERLAP:
        return None
    return (
        f"The chains have stopped mixing: they keep {overlap:.0%} of their state over "
        f"{sweeps:,.0f} sweeps, so the gradient may be wrong. Use method=bz.Tempering(), a larger "
        "k, or a stronger penalty."
    )
