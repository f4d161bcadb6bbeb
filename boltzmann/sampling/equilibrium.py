"""Draws from a model itself, for every graph, device, temperature and clamp."""

import warnings
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from boltzmann.backends.costs import QUICK_TERMS, SECOND
from boltzmann.models.bit_model import MAX_FIELD
from boltzmann.models.model import BoltzmannMachine
from boltzmann.models.patterns import cheap_groups, terms_per_row
from boltzmann.sampling import checked, direct, rowwise
from boltzmann.sampling.engine import Setting, cool, settle
from boltzmann.sampling.origins import origins_of
from boltzmann.sampling.start import random_states
from boltzmann.sampling.survey import FIRST_TEMPERATURES
from boltzmann.structure.bits import Bits, distinct_rows
from boltzmann.structure.rows import Rows
from boltzmann.support.noise import Purpose
from boltzmann.support.reliability import ReliabilityWarning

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
    """Packed states, and the checks that failed."""

    bits: Bits
    problems: tuple[str, ...]


def draw_equilibrium(
    model: BoltzmannMachine, given: Bits, free: Bits, setting: Setting, beta: float = 1.0,
    rows: Rows | None = None,
) -> Draws:  # fmt: skip
    """Draw the free units of each packed row given the others, which `given` holds.

    `free` has one row, or one for each. Data `rows` help to find the model's basins.
    """
    if beta != 1:
        # At the cap, all but ties are decided.
        beta = min(beta, MAX_FIELD / max(2 * model.on_bits.largest_field, 1))
        model = model.with_parameters(beta * model.parameters)
    bits, stream = given & ~free, setting.stream(Purpose.EQUILIBRIUM)
    each_free = np.broadcast_to(free, bits.shape)
    clamps, which = distinct_rows(np.hstack([bits, each_free]))
    is_left = np.ones(len(bits), bool)
    most_terms = terms_per_row(model, len(clamps), QUICK_TERMS)
    for members, plan in cheap_groups(model, free, len(bits), most_terms):
        own = stream.round(int(members[0]))
        bits[members] = direct.draw_exactly(plan, bits[members], own, setting.device)
        is_left[members] = False

    # Clamps that are repeated about equally often are annealed together.
    counts = np.bincount(which[is_left], minlength=len(clamps))
    problems: list[str] = []
    sizes, order = np.frexp(counts)[1], np.argsort(which, kind="stable")
    turns = np.empty_like(which)
    turns[order] = np.arange(len(which)) - np.searchsorted(which[order], which[order])
    for size in np.unique(sizes[counts > 0]).tolist():
        chosen, wanted = np.flatnonzero(sizes == size), np.flatnonzero(sizes[which] == size)
        known, unknown = (each.copy() for each in np.hsplit(clamps[chosen], 2))
        reseeded = replace(setting, seed=stream.round(2**40 + size).key)
        drawn = _annealed(model, known, unknown, int(counts[chosen].max()), rows, reseeded)
        bits[wanted] = drawn.bits[chosen.searchsorted(which[wanted]), turns[wanted]]
        problems += drawn.problems
    if is_left.any():
        # Resampling repeats some states.
        movable = free if len(free) == 1 else free[is_left]
        arguments = bits[is_left], movable, _PARTING_SWEEPS, stream, setting.device
        bits[is_left] = settle(model.on_bits, *arguments)
    return Draws(bits, tuple(dict.fromkeys(problems)))


def warn_of_draws(problems: tuple[str, ...]) -> None:
    """Warn the caller of a public function if its draws failed a check."""
    if problems:
        message = (
            f"The draws may not be the model's: equilibrium was out of reach. {' '.join(problems)}"
        )
        warnings.warn(message, ReliabilityWarning, stacklevel=3)


def can_be_weighed(model: BoltzmannMachine, setting: Setting) -> bool:
    """Tell whether the budget allows even a first run by basin."""
    return _affordable(model, setting, _FEWEST_CHAINS) >= FIRST_TEMPERATURES


def _affordable(model: BoltzmannMachine, setting: Setting, n_chains: int) -> int:
    return int(WORK_BUDGET / setting.pace.work(model.on_bits.swept_graph, n_chains))


def _annealed(
    model: BoltzmannMachine, given: Bits, free: Bits, n_draws: int, rows: Rows | None,
    setting: Setting,
) -> Draws:  # fmt: skip
    """Draw states of shape (row, draw, word)."""
    stream = setting.stream(Purpose.EQUILIBRIUM)

    affordable = partial(_affordable, model, setting)
    if not can_be_weighed(model, setting):
        n_sweeps = min(affordable(len(given) * n_draws) // 20, _MOST_COOLING_SWEEPS)
        bits, free = given.repeat(n_draws, axis=0), free.repeat(n_draws, axis=0)
        bits |= random_states(len(bits), model.n_units, stream) & free
        bits = cool(model.on_bits, bits, free, n_sweeps, stream, setting.device)
        problem = f"{model} is too large for its basins to be weighed, so chains were only cooled."
        return Draws(bits.reshape(len(given), n_draws, -1), (problem,))
    if len(given) == 1:
        n_chains = max(n_draws, _USUAL_CHAINS)
        while n_chains > _FEWEST_CHAINS and affordable(n_chains) < _ENOUGH_TEMPERATURES:
            n_chains = max(_FEWEST_CHAINS, n_chains // 2)
        budget = min(affordable(n_chains), checked.MOST_TEMPERATURES)
        effort = checked.Effort(n_chains, max(_SPREAD / n_chains**0.5, _PRECISION), budget)
        origins = origins_of(model, rows, setting, affordable(_FEWEST_CHAINS))
        result = checked.weigh_and_check(model, given, free, origins, effort, setting)
        return Draws(result.weighing.draws(n_draws, stream.generator()), result.problems)

    bits = np.empty((len(given), n_draws, given.shape[1]), np.uint64)
    n_chains = max(rowwise.chains_for(len(given), _CHAINS_PER_ROW), n_draws)
    doubts, generator = rowwise.Doubts(len(given)), stream.generator()
    for part in rowwise.weigh_rows(
        model, given, free, n_chains, _SPREAD / n_chains**0.5, WORK_BUDGET, setting
    ):
        bits[part.rows] = part.weighing.draws(n_draws, generator)
        doubts.add(part)
    return Draws(bits, doubts.problems)
