"""Variables with several levels, as one unit for each level."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.structure.links import Indices
from boltzmann.structure.units import BINARY, Flags, UnitType

#: A variable's units lie in one word of the kernels.
MOST_LEVELS = 64

Categories = tuple[tuple[Hashable, ...], ...]


@dataclass(frozen=True)
class Categorical(UnitType):
    """Exactly one of a variable's units is on. Any units after the variables' are 0/1.

    Arrays have units along their last axis, from unit 0 to the end of a variable or beyond.

    Attributes
    ----------
    levels : tuple of int
        Each variable's number of levels.
    categories : tuple of tuples, or None
        The levels' labels.
    """

    name: str = "categorical"
    off: int = 0
    label: str = "categorical"
    levels: tuple[int, ...] = ()
    categories: Categories | None = None

    @cached_property
    def starts(self) -> Indices:
        """Each variable's first unit, and then the first unit after them."""
        return np.r_[0, np.cumsum(self.levels)]

    def from_unit(self, first: int) -> UnitType:
        """Describe the units from the first of a variable on."""
        levels = self.levels[self.starts.searchsorted(first) :]
        return Categorical(levels=levels) if levels else BINARY

    def encode(self, values: NDArray[Any]) -> tuple[Flags, Flags | None]:
        """Flag the units of valid level numbers, and all units of a NaN, if there is one."""
        numbers, rest = np.hsplit(values, [len(self.levels)])
        is_on, is_missing = (
            np.zeros((len(values), self.starts[-1] + rest.shape[1]), bool),
            np.isnan(values),
        )
        rows = np.arange(len(values))[:, None]
        is_on[rows, self.starts[:-1] + np.nan_to_num(numbers).astype(np.intp)] = ~np.isnan(numbers)
        is_on[:, self.starts[-1] :] = rest == 1
        counts = np.r_[self.levels, np.ones(rest.shape[1], int)]
        return is_on, is_missing.repeat(counts, axis=1) if is_missing.any() else None

    def decode(self, is_on: Flags, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """Turn flags into each variable's level number, followed by the other units."""
        own, rest = self._split(is_on)
        places = np.flatnonzero(own)
        rows = places // own.shape[-1]
        units = places - rows * own.shape[-1]
        numbers = np.zeros((*own.shape[:-1], n := len(self.levels)), dtype)
        numbers.reshape(-1)[n * rows + np.arange(n).repeat(self.levels)[units]] = (
            self.level_of_unit[units]
        )
        return np.concatenate([numbers, rest], axis=-1, dtype=dtype)

    @cached_property
    def level_of_unit(self) -> NDArray[np.uint8]:
        """The number of each unit's level within its variable."""
        return (np.arange(self.starts[-1]) - self.starts[:-1].repeat(self.levels)).astype(np.uint8)

    def uniform(self, n_units: int) -> NDArray[np.float64]:
        """Give each unit its chance when all states are equally likely."""
        own = (1 / np.array(self.levels)).repeat(self.levels)
        return np.r_[own, BINARY.uniform(n_units - len(own))]

    def field(self, chance: Any) -> Any:
        """Compute fields that give these chances, which need not add up to 1."""
        own, rest = self._split(chance)
        return np.concatenate([np.log(own, dtype=np.float64), BINARY.field(rest)], axis=-1)

    def log_normaliser(self, field: Any) -> Any:
        """Compute each variable's log Σ exp(field), shared evenly among its units."""
        own, rest = self._split(field)
        shared = self.log_totals(own) / self.levels[: len(self._firsts(own))]
        return np.concatenate([self._spread(shared), BINARY.log_normaliser(rest)], axis=-1)

    def log_totals(self, field: Any) -> Any:
        """Compute log Σ exp(field) for each variable."""
        own = self._split(field)[0]
        peaks = self._reduce(np.maximum, own)
        return peaks + np.log(self.totals(np.exp(own - self._spread(peaks))))

    def totals(self, values: Any) -> Any:
        """Add up the units of each variable."""
        return self._reduce(np.add, self._split(values)[0])

    def softmax(self, field: Any) -> Any:
        """Compute the chances of the variables' units."""
        own = self._split(field)[0]
        odds = np.exp(own - self._spread(self._reduce(np.maximum, own)))
        return odds / self._spread(self.totals(odds))

    def entropy(self, chance: Any) -> Any:
        """Compute each unit's part of the entropy, in nats."""
        own, rest = self._split(chance)
        return np.concatenate(
            [-own * np.log(np.where(own > 0, own, 1)), BINARY.entropy(rest)], axis=-1
        )

    def log_chances(self, is_on: Flags, chance: Any) -> Any:
        """Compute each unit's part of the log probability of some visible states."""
        return is_on * np.log(chance)

    def likeliest(self, field: Any) -> Flags:
        """Turn on the first of each variable's units with the highest field."""
        own, rest = self._split(field)
        is_top = own == self._spread(self._reduce(np.maximum, own))
        level = self.level_of_unit[: own.shape[-1]]
        first = self._reduce(np.minimum, np.where(is_top, level, MOST_LEVELS))
        return np.concatenate([level == self._spread(first), BINARY.likeliest(rest)], axis=-1)

    def draw(self, chance: Any, generator: np.random.Generator, dtype: Any = np.float32) -> Flags:
        """Draw each variable's level in proportion to the chances: the first clock to ring wins."""
        own, rest = self._split(chance)
        times = generator.standard_exponential(own.shape, dtype) + np.finfo(dtype).tiny
        return np.concatenate([self.likeliest(own / times), BINARY.draw(rest, generator)], axis=-1)

    def _split(self, values: Any) -> tuple[Any, Any]:
        return values[..., : self.starts[-1]], values[..., self.starts[-1] :]

    def _firsts(self, own: Any) -> Indices:
        return self.starts[: self.starts.searchsorted(own.shape[-1])]

    def _reduce(self, operation: np.ufunc, own: Any) -> Any:
        return operation.reduceat(own, self._firsts(own), axis=-1)

    def _spread(self, by_variable: Any) -> Any:
        return by_variable.repeat(self.levels[: by_variable.shape[-1]], axis=-1)
