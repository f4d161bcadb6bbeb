"""Names for random numbers.

A Gibbs update's noise is Philox4x32-10 of (unit, chain, sweep, purpose) under a key made from
the seed. Nothing is consumed, so work can be split or resumed anywhere.
"""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from boltzmann.support.arguments import whole_number


class Purpose(IntEnum):
    """What a stream is for. Two purposes never share noise."""

    START = 0
    GIBBS = 1
    DATA_TERM = 2
    MODEL_TERM = 3
    WEIGHTS = 4
    SHUFFLE = 5
    PROBES = 6
    FORWARD = 7
    REVERSE = 8
    ROWS = 9
    SWAPS = 10
    GREY_LEVELS = 11
    REPEATS = 12
    EQUILIBRIUM = 13


class Stream(NamedTuple):
    """The noise for one purpose under one seed."""

    key: int
    purpose: int

    @classmethod
    def of(cls, seed: int, purpose: Purpose) -> "Stream":
        """Derive the stream from a user's seed."""
        return cls(_key_of(seed), int(purpose))

    def round(self, number: int) -> "Stream":
        """Derive an independent stream for one of several passes."""
        return Stream(int(self.generator(number).integers(2**64, dtype=np.uint64)), self.purpose)

    def generator(self, position: int = 0) -> np.random.Generator:
        """Make a NumPy generator for draws on the host, a new one for each `position`."""
        return np.random.default_rng([self.key, self.purpose, position])


@lru_cache(16)
def _key_of(seed: int) -> int:
    return int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])


def resolve_seed(seed: int | None) -> int:
    """Check a seed, or draw a fresh one that can be recorded and passed back."""
    if seed is None:
        return int(np.random.default_rng().integers(2**63))
    return whole_number("seed", seed, minimum=0, maximum=2**128)
