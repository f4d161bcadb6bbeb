"""The train, validation and test rows of a comparison, and how each is scored."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.costs import CHEAP_TERMS
from boltzmann.evaluation.dependence import GIVEN, Design, with_copies_grouped
from boltzmann.inference.estimate import Estimate
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.frames import one_per_row
from boltzmann.structure.groups import read_groups
from boltzmann.structure.rows import Rows
from boltzmann.support.arguments import Floats
from boltzmann.training.examples import Examples, read_examples

# Where each row needs a long sum, the train and validation scores use this many rows.
_MOST_COSTLY_ROWS = 2000
# Beyond this, a group's distance from the mean is lost in rounding.
_LARGEST_SHARE = 1 - 1e-6


class Scored(NamedTuple):
    """Rows to score, and their shares of the weight if those differ."""

    rows: Rows
    shares: Floats | None = None

    def averaged(self, estimate: Estimate) -> Estimate:
        """Give an estimate of these rows their weighted mean as its value."""
        assert estimate.per_row is not None
        return replace(estimate, value=float(np.average(estimate.per_row, weights=self.shares)))


def read_weights(name: str, weights: Any, table: Any, n_rows: int) -> Floats | None:
    """Check the weights of a table's rows, if there are any."""
    if weights is None:
        return None
    weights = one_per_row(name, weights, table, n_rows)
    if weights.min() < 0 or not weights.any():
        raise ValueError(f"{name} must have no negative value, and at least one above zero.")
    return weights


def read_test(
    model: BoltzmannMachine, table: Any, weights: Any, groups: Any, grey_seed: int | None
) -> tuple[Examples, Design]:
    """Read the test rows. Unlike in training, a whole-number weight does not repeat its row."""
    examples = read_examples(model, "test", table, grey_seed=grey_seed)
    weights = read_weights("test_weight", weights, table, len(examples))
    weights = np.ones(len(examples)) if weights is None else weights / weights.max()
    kept = np.flatnonzero(weights)
    if len(kept) < 2:
        raise ValueError("test needs at least two rows, so that their error can be estimated.")
    design = Design(weights[kept] / weights.sum(), np.arange(len(kept)))
    if groups is not None:
        design = design.grouped(read_groups(groups, table, len(examples), "test row")[kept], GIVEN)
        if design.n_groups < 2:
            raise ValueError("groups needs at least two labels, so that an error can be estimated.")
    if np.bincount(design.groups, design.shares).max() > _LARGEST_SHARE:
        raise ValueError(
            "One test row or group has nearly all the weight, so no error can be told."
        )
    return replace(examples.take(kept), shares=design.shares), design


def scored_rows(models: Iterable[BoltzmannMachine], sets: dict[str, Examples]) -> dict[str, Scored]:
    """Pick the same rows for all models, so that each column of the table can be compared."""
    n_terms, scored = max(model.hidden_sum.n_terms for model in models), {}
    for name, examples in sets.items():
        scored[name] = Scored(examples.rows, examples.shares)
        if name != "test" and (n_terms * len(examples) > CHEAP_TERMS or examples.rows.has_gaps):
            scored[name] = Scored(examples.typical(_MOST_COSTLY_ROWS))
    return scored


def guessed_design(
    design: Design, train: Rows, test: Examples, log_likelihoods: list[Floats]
) -> Design:
    """Look for copies among the test rows.

    A row's chance is the highest that any model gives it, or else its share of the train rows.
    """
    chances, n = np.exp(np.max(log_likelihoods, axis=0)), len(test)
    both = Rows.joined([test.rows, train]).states(train.n_units).distinct()[1]
    if not np.array_equal(both[:n], both[n:]):  # the test rows cannot vouch for themselves
        chances = np.maximum(
            chances, np.bincount(both[n:], minlength=len(both))[both[:n]] / train.n_rows
        )
    if test.grey:
        levels = test.grey_levels()
        chances[((levels > 0) & (levels < 1)).any(axis=1)] = 0
    return with_copies_grouped(design, test.patterns(), chances)
