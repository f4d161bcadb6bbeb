"""Tell copies of a row, as a bootstrap makes them, from rows that are equal by chance."""

from typing import Any

import numpy as np

from boltzmann.structure.bits import Bits
from boltzmann.structure.links import Indices
from boltzmann.structure.rows import evenly_spaced
from boltzmann.support.arguments import Floats

#: How seldom independent rows may be taken for dependent ones, by each check.
LEVEL = 1e-3
# Rows that are expected fewer times than this seldom repeat by chance.
_RARE = 0.5
_SINGLE_ROWS, _PAIRS_AT_ONCE = 256, 2**17


def in_sets_of(sizes: Any, patterns: Indices) -> Indices:
    """Label equal rows in sets of a size. `patterns` numbers the distinct rows from 0."""
    n, counts = len(patterns), np.bincount(patterns)
    order, turns = np.argsort(patterns, kind="stable"), np.empty(n, np.intp)
    turns[order] = np.arange(n) - (counts.cumsum() - counts).repeat(counts)
    return patterns * n + turns // sizes


def copies_among(patterns: Indices, expected: Floats) -> Indices | None:
    """Give copies one label, if rare rows repeat more than independent ones would.

    `expected` says how often each distinct row is expected.
    """
    from scipy.special import pdtrc

    counts, is_rare = np.bincount(patterns), expected < _RARE
    rare, seen = np.maximum(expected[is_rare], 1e-300), counts[is_rare]
    # A Poisson count that is known to be above 0 has the mean λ / (1 - exp(-λ)).
    n_repeats, by_chance = (seen - 1).sum(), (rare / -np.expm1(-rare) - 1).clip(0).sum()
    if not n_repeats or pdtrc(n_repeats - 1, by_chance) >= LEVEL:
        return None
    # Common rows also repeat by chance, so they are taken to be copied as often as rare ones.
    sizes = np.where(is_rare, counts, round(seen @ seen / seen.sum()))
    return in_sets_of(sizes[patterns], patterns)


def copies_by_neighbours(patterns: Indices, bits: Bits) -> Indices | None:
    """Find copies with no model: a row that is likely enough to repeat has near neighbours too."""
    _, firsts, counts = np.unique(patterns, return_index=True, return_counts=True)
    # A few patterns that are each seen often, such as bars and stripes, are all that there is.
    if counts.max() == 1 or 2 * counts.mean() > np.sqrt(len(counts)):
        return None
    distinct, nearest = bits[firsts], np.zeros(len(counts))
    repeated, single = np.flatnonzero(counts > 1), np.flatnonzero(counts == 1)
    nearest[repeated] = _nearest(distinct[repeated], distinct)
    # Of single rows only the share with neighbours matters, so a sample stands for all.
    sample = distinct[single[evenly_spaced(len(single), _SINGLE_ROWS)]]
    nearest[single] = np.resize(_nearest(sample, distinct), len(single))
    # Neighbours differ in one unit, or in two where columns are one-hot.
    has_neighbour = nearest <= (1 if (nearest <= 1).sum() > (nearest == 2).sum() else 2)
    # The more rows have neighbours, the likelier it is that the others lack them by chance.
    alone = _RARE * has_neighbour.mean() ** 2
    return copies_among(patterns, np.where(has_neighbour, np.inf, alone))


def _nearest(rows: Bits, among: Bits) -> Indices:
    """Count the units in which each row differs from the nearest other than itself."""
    found, words = np.zeros(len(rows), np.intp), np.ascontiguousarray(among.T)
    step = max(1, _PAIRS_AT_ONCE // len(among))
    for first in range(0, len(rows), step):
        part = rows[first : first + step]
        distances = np.zeros((len(part), len(among)), np.uint32)
        for own, others in zip(part.T, words, strict=True):
            distances += np.bitwise_count(own[:, None] ^ others)
        found[first : first + step] = np.partition(distances, 1, axis=1)[:, 1]
    return found
