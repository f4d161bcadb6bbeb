"""The rows that a model is fitted to, with their weights or grey levels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.host import count_set
from boltzmann.models.arguments import read_visible
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.bits import distinct_rows
from boltzmann.structure.copies import copies_by_neighbours
from boltzmann.structure.frames import one_per_row
from boltzmann.structure.groups import read_groups
from boltzmann.structure.independent import Independent
from boltzmann.structure.links import Indices
from boltzmann.structure.rows import Rows, as_values, check_shape
from boltzmann.structure.states import States
from boltzmann.structure.units import BINARY, UnitType
from boltzmann.support.arguments import Floats, is_sparse
from boltzmann.support.noise import Purpose, Stream

_CELLS_AT_ONCE = 2**20
# Whole-number weights are written out as repeated rows, up to this many.
_MOST_REPEATS = 2**20


@dataclass(frozen=True, eq=False)
class Examples:
    """Packed rows.

    Attributes
    ----------
    rows : Rows
        With grey levels, one fixed draw of them.
    n_effective : float
        How many rows of equal weight they are worth.
    shares : ndarray or None
        Each row's share of the weight, if those differ.
    grey : tuple or None
        The table of grey levels, and the row of it that each of `rows` came from.
    began_the_model : bool
        Whether a trained model that is given with them is an earlier part of the same fit.
    groups : ndarray of int or None
        Labels that the user gave. Rows with one label may depend on each other.
    """

    rows: Rows
    n_effective: float
    shares: Floats | None = None
    grey: tuple[Any, NDArray[np.intp]] | None = None
    began_the_model: bool = False
    groups: Indices | None = None

    def __len__(self) -> int:
        return self.rows.n_rows

    def take(self, picked: NDArray[np.intp]) -> "Examples":
        """Pick rows by number, with their weights."""
        shares = None if self.shares is None else self.shares[picked] / self.shares[picked].sum()
        grey = self.grey and (self.grey[0], self.grey[1][picked])
        groups = None if self.groups is None else self.groups[picked]
        n_effective = self.n_effective * len(picked) / len(self)
        rows = self.rows.take(picked)
        return Examples(rows, n_effective, shares, grey, self.began_the_model, groups)

    def split(self, share: float, generator: np.random.Generator) -> tuple["Examples", "Examples"]:
        """Draw about a share of the rows, and the rest. Groups, or else copies, stay together."""
        labels = self.groups
        if labels is None:
            labels = copies_by_neighbours(self.patterns(), self.rows.on)
        if labels is None:
            labels = np.arange(len(self))
        _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        order = generator.permutation(len(sizes))
        rows = np.argsort(order.argsort()[groups], kind="stable")
        cuts = sizes[order].cumsum()[:-1]
        cut = cuts[np.abs(cuts - int(share * len(self))).argmin()]
        return self.take(rows[:cut]), self.take(rows[cut:])

    def patterns(self) -> Indices:
        """Give each distinct row a number from 0."""
        if not self.grey:
            return self.rows.states(self.rows.n_units).distinct()[1]
        # Copies of a grey row are drawn apart, so it is the levels that must be compared.
        return distinct_rows(self.grey_levels().view(np.uint64))[1]

    def grey_levels(self) -> Floats:
        """Copy the rows' grey levels, with -1 for a missing cell."""
        assert self.grey
        levels = self.grey[0][self.grey[1]]
        levels = levels.toarray() if is_sparse(levels) else levels
        return np.nan_to_num(levels.astype(np.float64, order="C"), copy=False, nan=-1)

    def evenly(self, count: int, offset: float = 0.5) -> NDArray[np.intp]:
        """Pick `count` rows at even intervals of weight: systematic resampling."""
        marks = (np.arange(count) + offset) / count
        if self.shares is None:
            return (marks * len(self)).astype(np.intp)
        return self.shares.cumsum().searchsorted(marks, "right").clip(max=len(self) - 1)

    def typical(self, most: int) -> Rows:
        """Pick at most `most` rows that can be scored as if they had equal weights."""
        return self.rows.take(self.evenly(min(most, len(self)) if self.shares is None else most))

    @cached_property
    def counts(self) -> tuple[Floats, Floats]:
        """For each unit, the effective number of rows in which it is on, and is observed."""
        on, missing = self._count(self.rows.on), self.rows.missing
        n_missing = np.zeros_like(on) if missing is None else self._count(missing)
        return on, self.n_effective - n_missing

    def independent(self, unit_type: UnitType) -> Independent:
        """Fit independent units."""
        return Independent.fit(unit_type, *self.counts)

    @property
    def is_constant(self) -> NDArray[np.bool_]:
        """Flags of the units that are never seen to change."""
        on, seen = self.counts
        return (on == 0) | (seen - on <= 1e-12 * self.n_effective)

    def _count(self, bits: Any) -> Floats:
        n = self.rows.n_units
        if self.shares is None:
            return count_set(bits, n).astype(np.float64) * (self.n_effective / len(self))
        total, step = np.zeros(n), max(1, _CELLS_AT_ONCE // n)
        for first in range(0, len(bits), step):
            part = slice(first, first + step)
            total += np.einsum("r,ri->i", self.shares[part], States.packed(bits[part], n).is_on)
        return total * self.n_effective


def read_examples(
    model: BoltzmannMachine,
    name: str,
    table: Any,
    weights: Any = None,
    grey_seed: int | None = None,
    groups: Any = None,
) -> Examples:
    """Validate and pack a table. With `grey_seed`, its values are probabilities of being on."""
    if isinstance(table, Examples):
        return table
    if model.levels and grey_seed is not None:
        raise ValueError("Grey levels are chances of being on, so a model with levels takes none.")
    array = as_values(name, table, model.unit_type, model.names)
    check_shape(name, array.shape, [model.n_visible])
    if array.ndim != 2:
        raise ValueError(
            f"{name} must have shape (n_rows, {model.n_visible}), not {array.shape}. "
            f"Use .reshape(-1, {model.n_visible})."
        )
    numbers = np.arange(array.shape[0])
    if grey_seed is None:
        examples = Examples(
            read_visible(model, name, table if model.levels else array), len(numbers)
        )
    else:
        generator = Stream.of(grey_seed, Purpose.GREY_LEVELS).generator()
        rows = draw_grey(name, array, numbers, generator)
        examples = Examples(rows, len(numbers), grey=(array, numbers))
    if examples.rows.has_gaps and not examples.counts[1].any():
        raise ValueError(f"Every cell of {name} is missing.")
    if groups is not None:
        labels = read_groups(groups, table, len(examples), f"row of {name}")
        examples = replace(examples, groups=labels)
    if weights is not None:
        examples = _weighted(examples, one_per_row("sample_weight", weights, table, len(examples)))
    if examples.groups is not None and not np.ptp(examples.groups):
        raise ValueError(f"The rows of {name} need at least two groups.")
    return examples


def draw_grey(
    name: str, levels: Any, numbers: NDArray[np.intp], generator: np.random.Generator
) -> Rows:
    """Toss each cell of some rows with its grey level as the chance of being on."""
    step, parts = max(1, _CELLS_AT_ONCE // max(levels.shape[1], 64)), []
    for first in range(0, len(numbers), step):
        part = levels[numbers[first : first + step]]
        part = part.toarray() if is_sparse(part) else part
        require_grey(name, part)
        parts.append(Rows.of(BINARY.draw(part, generator), np.isnan(part)))
    return Rows.joined(parts)


def require_grey(name: str, levels: Any) -> None:
    """Check that all values lie from 0 to 1, or are NaN."""
    values = levels.data if is_sparse(levels) else levels
    if ((values < 0) | (values > 1)).any():
        raise ValueError(
            f"Grey levels must lie from 0 to 1, but {name} runs from {np.nanmin(values):g} to "
            f"{np.nanmax(values):g}. Rescale it, as in x / 255."
        )


def _weighted(examples: Examples, weights: Floats) -> Examples:
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must have no negative value, and at least one above zero.")
    are_counts = bool((weights == weights.round()).all()) and weights.max() < 2**53
    if are_counts and weights.sum() <= _MOST_REPEATS:
        repeated = examples.take(np.arange(len(examples)).repeat(weights.astype(np.intp)))
        return replace(repeated, n_effective=len(repeated))
    kept = np.flatnonzero(weights)
    shares = weights[kept] / weights.max()
    shares /= shares.sum()
    n_effective = weights.sum() if are_counts else 1 / np.square(shares).sum()
    return replace(examples.take(kept), shares=shares, n_effective=float(n_effective))
