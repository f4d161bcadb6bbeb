"""States as a value, so that algorithms need not know how units are packed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.structure.bits import Bits, all_units, distinct_rows, mask_of, n_words, pack, unpack
from boltzmann.structure.links import Indices
from boltzmann.structure.units import Flags, UnitType
from boltzmann.support.noise import Stream


@dataclass(slots=True, eq=False)
class States:
    """An array of states of all of a model's units, each unit either free or clamped.

    A row of data is a state whose unknown units are free and off. A chain is one whose free units
    have been drawn. No method changes its object.

    Attributes
    ----------
    bits : ndarray, shape (..., word)
    free : ndarray, shape (1, word) or that of `bits`
        The packed flags of the units that may change: for all states, or for each.
    """

    bits: Bits
    free: Bits
    n_units: int

    @classmethod
    def packed(cls, bits: Bits, n_units: int) -> "States":
        """Wrap states from a back end, with every unit free."""
        return cls(bits, all_units(n_units), n_units)

    @classmethod
    def of(cls, is_on: Flags) -> "States":
        """Pack flags of shape (..., unit), with every unit free."""
        *shape, n = is_on.shape
        return cls.packed(pack(is_on.reshape(-1, n)).reshape(*shape, n_words(n)), n)

    @classmethod
    def off(cls, count: int, n_units: int) -> "States":
        """Make states with every unit free and off."""
        return cls.packed(np.zeros((count, n_words(n_units)), np.uint64), n_units)

    @classmethod
    def random(cls, count: int, n_units: int, unit_type: UnitType, stream: Stream) -> "States":
        """Draw states that are all equally likely."""
        if unit_type.levels:
            chances = np.broadcast_to(
                unit_type.uniform(n_units).astype(np.float32), (count, n_units)
            )
            return cls.of(unit_type.draw(chances, stream.generator()))
        words, free = (
            stream.generator().bit_generator.random_raw((count, n_words(n_units))),
            all_units(n_units),
        )
        return cls(words & free, free, n_units)

    @classmethod
    def every(cls, units: Indices, n_units: int) -> "States":
        """List all states of some units, with the others off. The first unit changes fastest."""
        bits = np.zeros((2 ** len(units), n_words(n_units)), np.uint64)
        for place, unit in enumerate(units.tolist()):
            alone = mask_of(range(unit, unit + 1), n_units)
            bits.reshape(-1, 2, 2**place, bits.shape[1])[:, 1] |= alone
        return cls.packed(bits, n_units)

    @classmethod
    def joined(cls, parts: Iterable["States"], axis: int = 0) -> "States":
        """Put states together along an axis, with every unit free."""
        parts = list(parts)
        return cls.packed(np.concatenate([part.bits for part in parts], axis), parts[0].n_units)

    def __len__(self) -> int:
        return len(self.bits)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array of states."""
        return self.bits.shape[:-1]

    @property
    def is_on(self) -> Flags:
        """Flags of shape (..., unit)."""
        return unpack(self.bits, self.n_units)

    @property
    def is_free(self) -> Flags:
        """Flags that broadcast against `is_on`."""
        return unpack(self.free, self.n_units)

    @property
    def n_on(self) -> Indices:
        """How many units are on in each state."""
        return np.bitwise_count(self.bits).sum(axis=-1, dtype=np.intp)

    @property
    def n_free(self) -> Indices:
        """How many units are free in each state."""
        return np.broadcast_to(np.bitwise_count(self.free).sum(axis=-1, dtype=np.intp), self.shape)

    def values(self, unit_type: UnitType, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """Unpack to the values that users see: one for each unit, or each variable."""
        return unit_type.decode(self.is_on, dtype)

    def take(self, *index: Any) -> "States":
        """Pick states as NumPy would, with one index for each leading axis."""
        return self._rearranged(lambda words: np.ascontiguousarray(words[index]))

    def repeat(self, count: int) -> "States":
        """Put `count` copies in the place of each state."""
        return self._rearranged(lambda words: words.repeat(count, axis=0))

    def reshape(self, *shape: int) -> "States":
        """Give the array of states another shape."""
        return self._rearranged(lambda words: words.reshape(*shape, words.shape[-1]))

    def where(self, other: "States") -> "States":
        """Take the units of `other` where these are free. The shapes broadcast."""
        bits = (self.bits & ~self.free) | (other.bits & self.free)
        free = self.free if self._shares_free else np.broadcast_to(self.free, bits.shape)
        return States(bits, np.ascontiguousarray(free), self.n_units)

    def cleared(self) -> "States":
        """Turn the free units off."""
        return self.with_bits(self.bits & ~self.free)

    def flipped(self, flips: "States") -> "States":
        """Flip the units that are on in `flips`, and free all. The shapes broadcast."""
        return States.packed(self.bits ^ flips.bits, self.n_units)

    def freeing(self, units: range | Indices) -> "States":
        """Free these units, and clamp all others."""
        return States(self.bits, _mask(units, self.n_units), self.n_units)

    def clamping(self, units: range | Indices) -> "States":
        """Clamp these units too."""
        return States(self.bits, self.free & ~_mask(units, self.n_units), self.n_units)

    def with_bits(self, bits: Bits) -> "States":
        """Take what a back end made of these states."""
        return States(bits, self.free, self.n_units)

    def with_rows(self, parts: Iterable[tuple[Any, "States"]]) -> "States":
        """Put other states at some row numbers. Which units are free there stays as it is."""
        bits = self.bits.copy()
        for rows, states in parts:
            bits[rows] = states.bits
        return self.with_bits(bits)

    def distinct(self) -> tuple["States", Indices]:
        """Return the distinct states, and which of them each state is."""
        if self._shares_free:
            bits, which = distinct_rows(self.bits)
            return self.with_bits(bits), which
        both, which = distinct_rows(np.hstack([self.bits, self.free]))
        bits, free = (each.copy() for each in np.hsplit(both, 2))
        return States(bits, free, self.n_units), which

    def by_free_units(self) -> Iterable[tuple[Indices, Indices]]:
        """Yield the row numbers and the units of each set of free units, the smallest set first."""
        patterns, which = distinct_rows(self.free)
        members: Sequence[Indices] = [np.arange(len(self))]
        if not self._shares_free:
            members = np.split(np.argsort(which, kind="stable"), np.bincount(which).cumsum()[:-1])
        for pattern in np.argsort(np.bitwise_count(patterns).sum(axis=1), kind="stable"):
            yield members[pattern], np.flatnonzero(unpack(patterns[pattern], self.n_units))

    @property
    def _shares_free(self) -> bool:
        return self.free.size == self.free.shape[-1]

    def _rearranged(self, change: Callable[[Bits], Bits]) -> "States":
        free = self.free.reshape(1, -1) if self._shares_free else change(self.free)
        return States(change(self.bits), free, self.n_units)


def _mask(units: range | Indices, n_units: int) -> Bits:
    if isinstance(units, range):
        return mask_of(units, n_units)
    flags = np.zeros((1, n_units), bool)
    flags[0, units] = True
    return pack(flags)
