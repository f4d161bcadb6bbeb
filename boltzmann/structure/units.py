"""How units that are 0/1 or ±1 relate to bits."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class UnitType:
    """The two values of a unit.

    Kernels see only bits. A unit's value is ``scale * (bit - centre)``.
    """

    name: str
    off: int
    label: str

    @property
    def scale(self) -> int:
        """Distance from the off value to the on value, which is always 1."""
        return 1 - self.off

    @property
    def centre(self) -> float:
        """The bit value at which a unit would be zero."""
        return -self.off / self.scale

    def bias_for(self, chance: Any) -> Any:
        """Compute the bias that turns a lone unit on with this chance."""
        return np.log(chance / (1 - chance)) / self.scale

    def mean(self, on: Any) -> Any:
        """Compute ⟨x⟩ from the chance of being on."""
        return self.scale * on + self.off

    def mean_product(self, both_on: Any, first_on: Any, second_on: Any) -> Any:
        """Compute ⟨x_i x_j⟩ from the chances that both are on, and that each is."""
        return (
            self.scale**2 * both_on + self.scale * self.off * (first_on + second_on) + self.off**2
        )


BINARY = UnitType("binary", off=0, label="0/1")
SPIN = UnitType("spin", off=-1, label="-1/+1")
UNIT_TYPES = {unit_type.name: unit_type for unit_type in (BINARY, SPIN)}


def unit_type_named(units: str) -> UnitType:
    """Look up the unit_type for a ``units=`` argument."""
    if not isinstance(units, str) or units not in UNIT_TYPES:
        raise ValueError(f'units must be "binary" (0/1) or "spin" (-1/+1), not {units!r}.')
    return UNIT_TYPES[units]
