"""Examine a finished fit: find its basins, and say if it has failed."""

import numpy as np

from boltzmann.backends.costs import QUICK_TERMS, SECOND, Pace
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting, settle
from boltzmann.sampling.equilibrium import WORK_BUDGET, can_be_weighed, draw_equilibrium
from boltzmann.sampling.origins import basins_of, origins_of
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.noise import Purpose
from boltzmann.training.examples import Examples
from boltzmann.training.loop import Loop
from boltzmann.training.scores import SCORING_SHARE, Likelihood

# Differences below this many nats per row, or this share of the score, are noise.
_MARGIN, _RELATIVE_MARGIN = 0.05, 0.01
_FREE_WORK, _FEW_ROWS = SECOND / 400, 50
# The share of a run's work that the search for basins takes.
_SEARCH_SHARE = 0.02
_STUCK_OVERLAP, _ENOUGH_SWEEPS = 0.8, 30
_RANKED_ROWS, _SWEEPS, _NEARLY_ALL = 2000, 50, 0.9


def problems_of(
    model: BoltzmannMachine, loop: Loop, examples: Examples, validation: Examples | None,
    setting: Setting,
) -> tuple[str, ...]:  # fmt: skip
    """List what is wrong with a run and the model that it gave, each with its cure."""
    found = [_worse_than_independent(model, loop, examples, validation, setting), _stuck(loop)]
    # Weighing modes can take seconds, which would be out of proportion to a few quick epochs.
    if loop.recipe.optimizer and (not loop.recipe.is_in_epochs or loop.work > WORK_BUDGET):
        found.append(_stray_mode(model, examples, setting))
    return tuple(problem for problem in found if problem)


def with_basins(
    model: BoltzmannMachine, loop: Loop, examples: Examples, setting: Setting
) -> BoltzmannMachine:
    """Note where the data's basins lie, so that the model needs no data later."""
    is_exact = Elimination.of_all(model.on_bits).n_terms <= QUICK_TERMS
    if is_exact or not can_be_weighed(model, setting):
        return model.with_basins(None)
    work = _SEARCH_SHARE * loop.work
    rows = examples.typical(max(_RANKED_ROWS, int(work / Pace().work(model.graph, 1))))
    return model.with_basins(basins_of(model, rows, setting, work))


def _worse_than_independent(
    model: BoltzmannMachine, loop: Loop, examples: Examples, validation: Examples | None,
    setting: Setting,
) -> str | None:  # fmt: skip
    name, quick = "validation" if validation else "train", loop.quick_score
    likelihood = Likelihood(model, validation or examples, 0, setting)
    is_costly = not validation and likelihood.work > max(SCORING_SHARE * loop.work, _FREE_WORK)
    if is_costly and name in quick.rows:
        rows, kind = quick.rows[name], quick.kind.replace("_", "-")
        score = quick(loop.model)[f"{name}_{quick.kind}"]
    else:
        likelihood = Likelihood(model, examples, 0, setting, _FEW_ROWS) if is_costly else likelihood
        rows, score, kind = likelihood.rows, likelihood(model).high, "log-likelihood"
    baseline = float(examples.independent(model.unit_type).log_likelihoods(rows).mean())
    # On the rows that they were fitted to, independent units look better than they are.
    margin = 0 if validation else model.n_visible / examples.n_effective
    if score >= baseline - margin - max(_MARGIN, _RELATIVE_MARGIN * abs(baseline)):
        return None
    return (
        f"The model is worse than independent units: its {name} {kind} is {score:.2f} against "
        f"{baseline:.2f}. Lower the learning rate, raise the penalty, or use the defaults."
    )


def _stray_mode(model: BoltzmannMachine, examples: Examples, setting: Setting) -> str | None:
    """Look for a mode far from the data, which the training chains never met, that outweighs it."""
    rows = examples.typical(_RANKED_ROWS).complete()
    if rows.n_rows < _FEW_ROWS or not can_be_weighed(model, setting):
        return None
    independent = examples.independent(model.unit_type)
    strangest = independent.log_likelihoods(rows).min()

    def share_of_strays(states: States) -> float:
        visible = Rows.visible_in(states, model.n_visible)
        return float((independent.log_likelihoods(visible) < strangest).mean())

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
        f"of {rows.n_rows:,} training rows. Raise the penalty, or pass validation rows."
    )


def _stuck(loop: Loop) -> str | None:
    stretches = loop.driver.stretches[-4:]
    if len(stretches) < 2 or "chain_overlap" not in stretches[-1]:
        return None
    sweeps = np.diff([each["update"] for each in stretches]).mean() * loop.recipe.method.k
    overlap = np.mean([each["chain_overlap"] for each in stretches[1:]])
    if sweeps < _ENOUGH_SWEEPS or overlap < _STUCK_OVERLAP:
        return None
    return (
        f"The chains have stopped mixing: they keep {overlap:.0%} of their state over "
        f"{sweeps:,.0f} sweeps, so the gradient may be wrong. Use method=bz.Tempering(), a larger "
        "k, or a stronger penalty."
    )
