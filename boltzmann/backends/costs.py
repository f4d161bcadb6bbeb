"""What work costs on a device, and how much of it is cheap. Every budget is stated in these units.

Work is counted in the couplings that the CPU's kernels add in the same time. Results depend on
these figures and never on a clock, so a seed gives the same result on a slower computer.
"""

from typing import NamedTuple

from boltzmann.structure.graph import Graph

#: The work that two CPU cores do in a second.
SECOND = 4e10
#: The work of one term of an exact sum: with a float64 exponential, and with a tabulated one.
TERM_WORK, TABLE_WORK = 25, 5

# How many terms an exact sum may have, by how often it is needed.
#: For a sum that is repeated at every step of a fit: a few milliseconds.
REPEATED_TERMS = 2**22
#: For a sum that is one part of a call, such as a held-out score: under a second.
QUICK_TERMS = 2**28
#: For the sum that a call is about, in place of an estimate: a few seconds.
CHEAP_TERMS = 2**32
#: For a sum that the user asks to be exact: a few minutes.
MOST_TERMS = 2**38


class Pace(NamedTuple):
    """How fast a device sweeps. The default is the CPU's."""

    speedup: float = 1.0
    #: What a sweep costs however few its chains are, and more for each unit that waits its turn.
    overhead: float = 0.0
    overhead_per_turn: float = 0.0

    def work(self, graph: Graph, n_chains: float, n_sweeps: float = 1) -> float:
        """Estimate the cost of some sweeps."""
        # A sweep adds the rows of about a quarter of the units, and of one level of each variable.
        share = min(1 / 4, len(graph.levels) / graph.n_visible) if graph.levels else 1 / 4
        added = graph.n_edges / 2 - (1 / 4 - share) * graph.n_visible_ends
        dense = added + 60 * graph.n_units + 3000
        per_chain = listed_work(graph) if graph.is_sparse else dense
        fixed = self.overhead + self.overhead_per_turn * graph.n_sequential
        return n_sweeps * (n_chains * per_chain / self.speedup + fixed)


def listed_work(graph: Graph) -> int:
    """Estimate the cost of sweeping one chain through neighbour lists, on the CPU."""
    return 6 * graph.n_edges + 30 * graph.n_units
