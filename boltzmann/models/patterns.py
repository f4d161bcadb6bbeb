"""Rows grouped by which cells they lack, each group with its plan for an exact sum."""

from collections.abc import Iterator

import numpy as np

from boltzmann.backends import costs
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.bits import Bits, distinct_rows, unpack
from boltzmann.structure.links import Indices

# Annealing a row takes as long as a thousand terms for each coupling that a sweep adds.
_ANNEALED_SHARE = 1000 / costs.CHEAP_TERMS


def terms_per_row(model: BoltzmannMachine, n_rows: int, most_terms: float) -> float:
    """Share a limit out among rows, but let a row's sum cost what annealing it would."""
    annealing = (
        min(most_terms, costs.CHEAP_TERMS) * _ANNEALED_SHARE * costs.Pace().work(model.graph, 1)
    )
    return annealing + most_terms / n_rows


def cheap_groups(
    model: BoltzmannMachine, free: Bits, n_rows: int, most_terms: float
) -> Iterator[tuple[Indices, Elimination]]:
    """Yield row numbers and their plan, fewest free units first, up to a row cost of `most_terms`.

    `free` has one row for all, or one per row. It stops at the first costly enumeration.
    """
    patterns, which = distinct_rows(free)
    members = np.split(np.argsort(which, kind="stable"), np.bincount(which).cumsum()[:-1])
    for pattern in np.argsort(np.bitwise_count(patterns).sum(axis=1), kind="stable"):
        plan = Elimination(model.on_bits, np.flatnonzero(unpack(patterns[pattern], model.n_units)))
        if plan.n_enumerated and plan.n_terms > most_terms:
            return
        yield np.arange(n_rows) if len(free) == 1 else members[pattern], plan
