"""The part of the interface that has no ``device=``: exact sums, counts and threads.

These need float64 or whole numbers, and feed NumPy code, so they always run on the CPU.
"""

from boltzmann.backends.adjacency import edges_between
from boltzmann.backends.cpu.exact.columns import Columns
from boltzmann.backends.cpu.exact.enumeration import apply_sigmoid, sum_softplus
from boltzmann.backends.cpu.exact.level_sums import LevelSums
from boltzmann.backends.cpu.exact.neighbours import find_neighbours
from boltzmann.backends.cpu.exact.pair_counts import count_pairs, count_set
from boltzmann.backends.cpu.exact.state_sums import StateSums, flipped_sums
from boltzmann.backends.cpu.toolkit.threads import (
    for_ranges,
    get_num_threads,
    in_order,
    set_num_threads,
)

__all__ = [
    "Columns",
    "LevelSums",
    "StateSums",
    "apply_sigmoid",
    "count_pairs",
    "count_set",
    "edges_between",
    "find_neighbours",
    "flipped_sums",
    "for_ranges",
    "get_num_threads",
    "in_order",
    "set_num_threads",
    "sum_softplus",
]
