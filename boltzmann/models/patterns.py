"""Rows grouped by which cells they lack, each group with its plan for an exact sum."""

from collections.abc import Iterator

import numpy as np

from boltzmann.backends import costs
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.links import Indices
from boltzmann.structure.states import States
from boltzmann.structure.units import Flags
from boltzmann.support.progress import advance

# Annealing a row takes as long as a thousand terms for each coupling that a sweep adds.
_ANNEALED_SHARE = 1000 / costs.CHEAP_TERMS


def terms_per_row(model: BoltzmannMachine, n_rows: int, most_terms: float) -> float:
    """Share a limit out among rows, but let a row's sum cost what annealing it would."""
    annealing = (
        min(most_terms, costs.CHEAP_TERMS) * _ANNEALED_SHARE * costs.Pace().work(model.graph, 1)
    )
    return annealing + most_terms / n_rows


def cheap_groups(
    model: BoltzmannMachine, clamps: States, most_terms: float, is_left: Flags | None = None
) -> Iterator[tuple[Indices, Elimination]]:
    """Yield row numbers and their plan, fewest free units first, up to a row cost of `most_terms`.

    It stops at the first costly enumeration. With `is_left`, other rows are passed over.
    """
    numbers = np.arange(len(clamps))
    if is_left is not None and not is_left.all():
        numbers, clamps = numbers[is_left], clamps.take(is_left)
    n_left = len(clamps)
    for members, units in clamps.by_free_units() if n_left else ():
        plan = Elimination(model.on_bits, units)
        if plan.n_enumerated and plan.n_terms > most_terms:
            return
        yield numbers[members], plan
        # Rows that have to be annealed may be yet to come, so half of the bar is kept for them.
        advance(len(members) / (n_left + len(clamps)))
        n_left -= len(members)
