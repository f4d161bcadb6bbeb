"""Draws from a model itself, for every graph, device, temperature and clamp."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from boltzmann.backends.costs import QUICK_TERMS, SECOND
from boltzmann.models.bit_model import MAX_FIELD
from boltzmann.models.few_gaps import completions
from boltzmann.models.model import BoltzmannMachine
from boltzmann.models.patterns import cheap_groups, terms_per_row
from boltzmann.sampling import checked, rowwise
from boltzmann.sampling.direct import draw_exactly
from boltzmann.sampling.engine import Setting, cool, settle
from boltzmann.sampling.origins import origins_of
from boltzmann.sampling.survey import FIRST_TEMPERATURES
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.noise import Purpose
from boltzmann.support.progress import part, progress_bar
from boltzmann.support.reliability import ReliabilityWarning, warn

#: The work of the longest run.
WORK_BUDGET = 10 * SECOND
# A mode's share is only as good as the number of chains that weigh it, however few are asked for.
_FEWEST_CHAINS, _USUAL_CHAINS, _CHAINS_PER_ROW = 128, 1024, 16
# The steps that the budget must allow before it is spent on more chains.
_ENOUGH_TEMPERATURES = 4000
# The relative spread of the weights to aim for. It leaves three chains in four effective.
_SPREAD = 0.55
# The relative error of a large basin's weight beyond which no run is lengthened.
_PRECISION = 0.015
_PARTING_SWEEPS, _MOST_COOLING_SWEEPS = 20, 100


class Draws(NamedTuple):
    """States, and the checks that failed."""

    states: States
    problems: tuple[str, ...]


def draw_equilibrium(
    model: BoltzmannMachine, clamps: States, setting: Setting, beta: float = 1.0,
    rows: Rows | None = None,
) -> Draws:  # fmt: skip
    """Draw the free units of each state given the others. Data `rows` help to find basins."""
    with progress_bar(setting.progress, "drawing from the model"):
        return _draw(model, clamps, setting, beta, rows)


def _draw(
    model: BoltzmannMachine, clamps: States, setting: Setting, beta: float, rows: Rows | None
) -> Draws:
    if beta != 1:
        # At the cap, all but ties are decided.
        beta = min(beta, MAX_FIELD / max(2 * model.on_bits.largest_field, 1))
        model = model.with_parameters(beta * model.parameters)
    clamps, stream = clamps.cleared(), setting.stream(Purpose.EQUILIBRIUM)
    distinct, which = clamps.distinct()
    parts, is_left = [], np.ones(len(clamps), bool)
    most_terms = terms_per_row(model, len(distinct), QUICK_TERMS)
    for each in completions(model.on_bits, clamps, most_terms):
        own = stream.round(int(each.rows[0]))
        filled = each.drawn(clamps, own.generator()).freeing(model.graph.hidden)
        parts.append((each.rows, settle(model.on_bits, filled, 1, own, setting.device)))
        is_left[each.rows] = False
    for members, plan in cheap_groups(model, clamps, most_terms, is_left):
        own = stream.round(int(members[0]))
        parts.append((members, draw_exactly(plan, clamps.take(members), own, setting.device)))
        is_left[members] = False

    # Clamps that are repeated about equally often are annealed together.
    counts = np.bincount(which[is_left], minlength=len(distinct))
    problems: list[str] = []
    sizes, order = np.frexp(counts)[1], np.argsort(which, kind="stable")
    turns = np.empty_like(which)
    turns[order] = np.arange(len(which)) - np.searchsorted(which[order], which[order])
    for size in np.unique(sizes[counts > 0]).tolist():
        chosen, wanted = np.flatnonzero(sizes == size), np.flatnonzero(sizes[which] == size)
        reseeded = replace(setting, seed=stream.round(2**40 + size).key)
        with part(len(wanted) / counts[sizes >= size].sum()):
            n_draws = int(counts[chosen].max())
            drawn = _annealed(model, distinct.take(chosen), n_draws, rows, reseeded)
        parts.append((wanted, drawn.states.take(chosen.searchsorted(which[wanted]), turns[wanted])))
        problems += drawn.problems
    states = clamps.with_rows(parts)
    if is_left.any():
        # Resampling repeats some states.
        parted = settle(
            model.on_bits, states.take(is_left), _PARTING_SWEEPS, stream, setting.device
        )
        states = states.with_rows([(is_left, parted)])
    return Draws(states, tuple(dict.fromkeys(problems)))


def warn_of_draws(problems: tuple[str, ...]) -> None:
    """Warn the caller of a public function if its draws failed a check."""
    if problems:
        opening = "The draws may not be the model's: equilibrium was out of reach."
        warn(" ".join([opening, *problems]), ReliabilityWarning, stacklevel=3)


def can_be_weighed(model: BoltzmannMachine, setting: Setting) -> bool:
    """Tell whether the budget allows even a first run by basin."""
    return _affordable(model, setting, _FEWEST_CHAINS) >= FIRST_TEMPERATURES


def _affordable(model: BoltzmannMachine, setting: Setting, n_chains: int) -> int:
    return int(WORK_BUDGET / setting.pace.work(model.on_bits.swept_graph, n_chains))


def _annealed(
    model: BoltzmannMachine, clamps: States, n_draws: int, rows: Rows | None, setting: Setting
) -> Draws:
    """Draw states of shape (clamp, draw)."""
    stream, affordable = setting.stream(Purpose.EQUILIBRIUM), partial(_affordable, model, setting)
    if not can_be_weighed(model, setting):
        states = clamps.repeat(n_draws)
        n_sweeps = min(affordable(len(states)) // 20, _MOST_COOLING_SWEEPS)
        states = states.where(States.random(len(states), model.n_units, model.unit_type, stream))
        states = cool(model.on_bits, states, n_sweeps, stream, setting.device)
        problem = f"{model} is too large for its basins to be weighed, so chains were only cooled."
        return Draws(states.reshape(-1, n_draws), (problem,))
    if len(clamps) == 1:
        n_chains = max(n_draws, _USUAL_CHAINS)
        while n_chains > _FEWEST_CHAINS and affordable(n_chains) < _ENOUGH_TEMPERATURES:
            n_chains = max(_FEWEST_CHAINS, n_chains // 2)
        budget = min(affordable(n_chains), checked.MOST_TEMPERATURES)
        effort = checked.Effort(n_chains, max(_SPREAD / n_chains**0.5, _PRECISION), budget)
        origins = origins_of(model, rows, setting, affordable(_FEWEST_CHAINS))
        result = checked.weigh_and_check(model, clamps, origins, effort, setting)
        return Draws(result.weighing.draws(n_draws, stream.generator()), result.problems)

    n_chains = max(rowwise.chains_for(len(clamps), _CHAINS_PER_ROW), n_draws)
    precision, generator = _SPREAD / n_chains**0.5, stream.generator()
    runs = rowwise.RowRuns(model, clamps, n_chains, precision, WORK_BUDGET, setting)
    parts = [(numbers, run.draws(n_draws, generator)) for numbers, run in runs]
    return Draws(clamps.repeat(n_draws).reshape(-1, n_draws).with_rows(parts), runs.problems)
