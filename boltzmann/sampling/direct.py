"""Exact draws, where a sum over the free units is cheap."""

import numpy as np

from boltzmann.models.elimination import Elimination
from boltzmann.sampling.engine import settle
from boltzmann.structure.states import States
from boltzmann.support.noise import Stream

_UNITS_AT_ONCE = 5


def draw_exactly(plan: Elimination, states: States, stream: Stream, device: str) -> States:
    """Draw a plan's units, which are off in the states, given the others.

    Enumerated units go a few or a variable at a time, with all later ones summed out. The rest
    share no edge, so one sweep draws them.
    """
    model, generator = plan.model, stream.generator()
    while plan.n_enumerated:
        is_variable = plan.units[0] < sum(model.graph.levels)
        count = plan.sizes[0] if is_variable else min(plan.n_enumerated, _UNITS_AT_ONCE)
        units, rest = np.split(plan.units, [count])
        if is_variable:
            choices = States.of(units[:, None] == np.arange(states.n_units))
        else:
            choices = States.every(units, states.n_units)
        plan = Elimination(model, np.sort(rest))
        states = states.freeing(units)
        known, which = states.distinct()
        log_sums = plan.log_sums(known.reshape(-1, 1).where(choices).reshape(-1))
        log_sums = log_sums.reshape(len(known), -1)
        ends = np.exp(log_sums - log_sums.max(axis=1, keepdims=True)).cumsum(axis=1)[which]
        picks = (ends <= ends[:, -1:] * generator.random((len(states), 1))).sum(axis=1)
        states = states.where(choices.take(picks))
    return settle(model, states.freeing(plan.units), 1, stream, device)
