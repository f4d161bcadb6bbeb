"""Independent units: the start of training, the base of annealing and the baseline of a score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.structure.units import Flags, UnitType
from boltzmann.support.arguments import Floats

_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Independent:
    """One or several distributions in which no unit depends on another.

    Attributes
    ----------
    chances : ndarray, shape (..., unit)
        Each unit's probability of being on.
    """

    unit_type: UnitType
    chances: NDArray[Any]

    @classmethod
    def fit(cls, unit_type: UnitType, n_on: Floats, n_seen: Floats) -> "Independent":
        """Fit to counts of rows, with two imaginary ones spread evenly (Laplace's rule)."""
        return cls(unit_type, (n_on + 2 * unit_type.uniform(len(n_on))) / (n_seen + 2))

    @property
    def fields(self) -> Floats:
        """The fields on bits that give these chances."""
        return self.unit_type.field(self.chances)

    @property
    def biases(self) -> Floats:
        """The biases of the model with no edges that has this distribution."""
        return self.fields / self.unit_type.scale

    def take(self, *index: Any) -> "Independent":
        """Pick distributions as NumPy would."""
        return Independent(self.unit_type, self.chances[index])

    def log_partitions(self, is_counted: Flags) -> Floats:
        """Compute log Σ exp(fields · bits) over some of the units."""
        return (self.unit_type.log_normaliser(self.fields) * is_counted).sum(axis=-1)

    def draw(self, generator: np.random.Generator) -> States:
        """Draw one state from each distribution."""
        return States.of(self.unit_type.draw(self.chances, generator, self.chances.dtype))

    def log_likelihoods(self, rows: Rows) -> Floats:
        """Compute the log probability of each row's known cells, under one distribution."""
        out, step = np.empty(rows.n_rows), max(1, _CELLS_AT_ONCE // rows.n_units)
        for first in range(0, len(out), step):
            part = rows.take(slice(first, first + step)).states(rows.n_units)
            logs = self.unit_type.log_chances(part.is_on, self.chances)
            out[first : first + step] = np.where(part.is_free, 0, logs).sum(axis=1)
        return out
