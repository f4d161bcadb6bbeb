"""Examine a finished fit: find its basins, and say if it has failed."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from boltzmann.backends.costs import QUICK_TERMS, SECOND, Pace
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting, settle
from boltzmann.sampling.equilibrium import WORK_BUDGET, can_be_weighed, draw_equilibrium
from boltzmann.sampling.origins import basins_of, origins_of
from boltzmann.sampling.weighing import Weighing
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.noise import Purpose
from boltzmann.training.calibration import FEWEST_CHAINS, N_TEMPERATURES, probed, weighed
from boltzmann.training.examples import Examples
from boltzmann.training.lbfgs import Lbfgs
from boltzmann.training.loop import Loop
from boltzmann.training.methods.objectives import PseudoLikelihood
from boltzmann.training.scores import SCORING_SHARE, Likelihood
from boltzmann.training.tuning.dependence import lowest_order

# Differences below this many nats per row, or this share of the score, are noise.
_MARGIN, _RELATIVE_MARGIN = 0.05, 0.01
_FREE_WORK, _FEW_ROWS = SECOND / 400, 50
# The share of a run's work that the search for basins takes.
_SEARCH_SHARE = 0.02
# Fewer updates, given in epochs, are not expected to have learned anything.
_A_REAL_TRY = 100
# A tenth of an L-BFGS run that gains this share of the objective is not its end.
_STILL_RISING = 2e-4
# A mean may be off by this much beyond four standard errors, and checking may cost this share.
_MISS, _CHECKING_SHARE = 0.05, 0.2
_STUCK_OVERLAP, _ENOUGH_SWEEPS = 0.8, 30
_RANKED_ROWS, _SWEEPS, _A_TRACE, _NEARLY_ALL = 2000, 50, 0.01, 0.9


def problems_of(
    model: BoltzmannMachine, loop: Loop, examples: Examples, validation: Examples | None,
    setting: Setting,
) -> tuple[str, ...]:  # fmt: skip
    """List what is wrong with a run and the model that it gave, each with its cure."""
    found = [_against_independent(model, loop, examples, validation, setting), _stuck(loop)]

    @cache
    def weigh() -> Weighing:
        probes = probed(model, examples.typical(_RANKED_ROWS), setting)
        return weighed(model, probes, FEWEST_CHAINS, setting)

    found.append(_stopped_short(loop))
    # Such a fit is for its couplings. Its draws are known to miss the data, which `check` shows.
    if not (model.levels and isinstance(loop.recipe.method, PseudoLikelihood)):
        found.append(_missed_means(model, loop, examples, setting, weigh))
        # Weighing modes can take seconds, which would be out of proportion to a few quick epochs.
        if loop.recipe.optimizer and (not loop.recipe.is_in_epochs or loop.work > WORK_BUDGET):
            found.append(_stray_mode(model, examples, setting, weigh))
    return tuple(problem for problem in found if problem)


def with_basins(
    model: BoltzmannMachine, loop: Loop, examples: Examples, setting: Setting
) -> BoltzmannMachine:
    """Note where the data's basins lie, so that the model needs no data later."""
    is_exact = Elimination.of_all(model.on_bits).n_terms <= QUICK_TERMS
    if is_exact or not can_be_weighed(model, setting):
        return model if model.basins is None else model.with_basins(None)
    work = _SEARCH_SHARE * loop.work
    rows = examples.typical(max(_RANKED_ROWS, int(work / Pace().work(model.graph, 1))))
    return model.with_basins(basins_of(model, rows, setting, work))


def _against_independent(
    model: BoltzmannMachine, loop: Loop, examples: Examples, validation: Examples | None,
    setting: Setting,
) -> str | None:  # fmt: skip
    name, quick = "validation" if validation else "train", loop.quick_score
    scored = validation or examples
    is_known = quick.is_exact and name in quick.rows and quick.rows[name].n_rows == len(scored)
    is_costly = False
    if not is_known:
        likelihood = Likelihood(model, scored, 0, setting)
        is_costly = not validation and likelihood.work > max(SCORING_SHARE * loop.work, _FREE_WORK)
    independent = examples.independent(model.unit_type)
    if is_known or (is_costly and name in quick.rows):
        kind = quick.kind.replace("_", "-")
        baseline = float(independent.log_likelihoods(quick.rows[name]).mean())
        scores = quick(model if model.graph == loop.model.graph else loop.model)
        score = scores[f"{name}_{quick.kind}"]
    else:
        likelihood = Likelihood(model, examples, 0, setting, _FEW_ROWS) if is_costly else likelihood
        kind, baseline = (
            "log-likelihood",
            float(independent.log_likelihoods(likelihood.rows).mean()),
        )
        score = likelihood(model, enough=baseline + _MARGIN).high
    allowance = 0 if validation else _flattery(model, examples)
    margin, recipe = max(_MARGIN, _RELATIVE_MARGIN * abs(baseline)), loop.recipe
    figures = f"its {name} {kind} is {score:.2f} against {baseline:.2f}."
    if score < baseline - allowance - margin:
        cure = "Lower the learning rate, raise" if recipe.optimizer else "Raise"
        cure += " the penalty, or use the defaults."
        return f"The model is worse than independent units: {figures} {cure}"
    has_tried = not loop.is_stopped and (not recipe.is_in_epochs or recipe.n_updates >= _A_REAL_TRY)
    if (
        not has_tried
        or score > baseline + _MARGIN
        or not (order := lowest_order(examples, model.unit_type))
    ):
        return None
    cure = "Lower the penalty" + ", or train for longer or faster" * bool(recipe.optimizer)
    if order > 2 and not model.n_hidden:
        cure = "No pair of columns is correlated, so it takes hidden units"
    return (
        f"The model is no better than independent units, although the columns depend on each "
        f"other: {figures} {cure}."
    )


def _flattery(model: BoltzmannMachine, examples: Examples) -> float:
    """Estimate how much better independent units score their own rows than new ones."""
    return model.graph.n_visible / examples.n_effective


def _stopped_short(loop: Loop) -> str | None:
    if not isinstance(loop.driver, Lbfgs) or loop.driver.n_done < loop.recipe.n_updates:
        return None
    values, count = loop.driver.values, math.ceil(loop.driver.n_done / 10)
    if (gain := values[-1] - values[-1 - count]) < _MARGIN / 5 + _STILL_RISING * abs(values[-1]):
        return None
    return (
        f"L-BFGS has not converged: it stopped at max_iterations={loop.driver.n_done}, and its "
        f"last tenth still gained {gain:.2g} nats per row. Raise max_iterations."
    )


def _missed_means(
    model: BoltzmannMachine, loop: Loop, examples: Examples, setting: Setting,
    weigh: Callable[[], Weighing],
) -> str | None:  # fmt: skip
    """At the likelihood's maximum, the model's means are the data's."""
    recipe, (n_on, n_seen) = loop.recipe, examples.counts
    work = setting.pace.work(model.graph, 2 * FEWEST_CHAINS, N_TEMPERATURES)
    has_own_aim = recipe.frozen is not None or recipe.penalty.function
    if has_own_aim or loop.is_stopped or work > _CHECKING_SHARE * loop.work:
        return None
    weighing = weigh()
    means = weighing.weights[0] @ weighing.states.is_on[0, :, : model.graph.n_visible]
    # What is missing could have had any value.
    lowest, highest = np.array([n_on, n_on + examples.n_effective - n_seen]) / examples.n_effective
    misses = np.maximum(lowest - means, means - highest)
    if weighing.log_variances[0] > 1 or misses.max() < _MISS + 2 / math.sqrt(weighing.ess[0]):
        return None
    unit, names = int(misses.argmax()), model.visible_names
    cure = "Its modes may have the wrong weights: use the default method, or calibrate=True."
    if recipe.method.calibrate:
        cure = "Train for longer, or with method=bz.Tempering(calibrate=True)."
    return (
        f"The model's means miss the data's: the unit {names[unit]!r} is on with probability "
        f"{means[unit]:.2f}, and in {n_on[unit] / n_seen[unit]:.0%} of the rows. {cure}"
    )


def _stray_mode(
    model: BoltzmannMachine, examples: Examples, setting: Setting, weigh: Callable[[], Weighing]
) -> str | None:
    """Look for a mode far from the data, which the training chains never met, that outweighs it."""
    rows = examples.typical(_RANKED_ROWS).complete()
    if rows.n_rows < _FEW_ROWS or not can_be_weighed(model, setting):
        return None
    independent = examples.independent(model.unit_type)
    strangest = independent.log_likelihoods(rows).min() - _flattery(model, examples)

    def are_strays(states: States) -> Any:
        visible = Rows.visible_in(states.reshape(-1), model.graph.n_visible)
        return independent.log_likelihoods(visible) < strangest

    # The cheapest look comes first.
    scouts = States.joined(origins_of(model, None, setting).values())
    stream = setting.stream(Purpose.PROBES)
    if not are_strays(settle(model.on_bits, scouts, _SWEEPS, stream, setting.device)).any():
        return None
    # Even a new row of the data is the strangest with a chance of one in their number.
    if weigh().weights[0] @ are_strays(weigh().states) < _A_TRACE + 2 / rows.n_rows:
        return None
    draws = draw_equilibrium(model, scouts.cleared(), setting, rows=rows)
    if (share := are_strays(draws.states).mean()) < _NEARLY_ALL:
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
