"""The types of unit: which values one takes, and its distribution when it is alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Flags = NDArray[np.bool_]
_TINY = 1e-300  # keeps 0 log 0 at zero


@dataclass(frozen=True)
class UnitType:
    """A unit that is on, with the value 1, or `off`.

    Kernels see only bits. A unit's value is ``scale * (bit - centre)``. A *chance* is the
    probability of being on.
    """

    name: str
    off: int
    label: str
    #: The numbers of levels of categorical variables, if the first units stand for those.
    levels: tuple[int, ...] = ()

    @property
    def scale(self) -> int:
        """Distance from the off value to the on value."""
        return 1 - self.off

    @property
    def centre(self) -> float:
        """The bit value at which a unit would be zero."""
        return -self.off / self.scale

    def from_unit(self, first: int) -> "UnitType":
        """Describe the units from `first` on."""
        return self

    def encode(self, values: NDArray[Any]) -> tuple[Flags, Flags | None]:
        """Flag the values that are on, and those that are neither on nor off, if any are."""
        if values.dtype.char == "B" and not self.off and values.max() <= 1:
            values = values.view(bool)
        if values.dtype.kind == "b":
            return values, None
        is_on, is_off = values == 1, values == self.off
        is_valid = np.count_nonzero(is_on) + np.count_nonzero(is_off) == values.size
        return is_on, None if is_valid else ~(is_on | is_off)

    def decode(self, is_on: Flags, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """Turn flags into the values that the units take."""
        values = is_on.astype(dtype)
        if self.off:
            values *= self.scale
            values += self.off
        return values

    def uniform(self, n_units: int) -> NDArray[np.float64]:
        """Give each unit its chance when all states are equally likely."""
        return np.full(n_units, 0.5)

    def mean(self, chance: Any) -> Any:
        """Compute ⟨x⟩."""
        return self.scale * chance + self.off

    def mean_product(self, both_on: Any, first_on: Any, second_on: Any) -> Any:
        """Compute ⟨x_i x_j⟩ from the chances that both are on, and that each is."""
        return (
            self.scale**2 * both_on + self.scale * self.off * (first_on + second_on) + self.off**2
        )

    def field(self, chance: Any) -> Any:
        """Compute the field on its bit that gives a unit this chance: the log odds."""
        return np.log(chance / (1 - chance), dtype=np.float64)

    def log_normaliser(self, field: Any) -> Any:
        """Compute log Σ exp(field · bit)."""
        return np.logaddexp(0, field)

    def entropy(self, chance: Any) -> Any:
        """Compute a unit's entropy, in nats."""
        return -(chance * np.log(chance + _TINY) + (1 - chance) * np.log(1 - chance + _TINY))

    def log_chances(self, is_on: Flags, chance: Any) -> Any:
        """Compute each unit's part of the log probability of some visible states."""
        return np.where(is_on, np.log(chance), np.log1p(-chance))

    def likeliest(self, field: Any) -> Flags:
        """Flag the state that some fields favour most."""
        return field > 0

    def draw(self, chance: Any, generator: np.random.Generator, dtype: Any = np.float32) -> Flags:
        """Turn each unit on with its chance, which NaN never does. `dtype` is the noise's."""
        return generator.random(chance.shape, dtype) < chance


BINARY = UnitType("binary", off=0, label="0/1")
SPIN = UnitType("spin", off=-1, label="-1/+1")
UNIT_TYPES = {unit_type.name: unit_type for unit_type in (BINARY, SPIN)}


def unit_type_named(units: str) -> UnitType:
    """Look up the unit type for a ``units=`` argument."""
    if not isinstance(units, str) or units not in UNIT_TYPES:
        raise ValueError(f'units must be "binary" (0/1) or "spin" (-1/+1), not {units!r}.')
    return UNIT_TYPES[units]
