"""The size of each edge's block: of all couplings between the same two variables."""

import numpy as np

from boltzmann.backends import rules
from boltzmann.backends.interface import Array, Backend
from boltzmann.structure.graph import Graph


class BlockNorms:
    """Maps float32 values on the edges to their blocks' Frobenius norms, on a device."""

    def __init__(self, backend: Backend, graph: Graph) -> None:
        self._backend, sizes, parts = backend, np.diff(graph.starts), []
        for link, where in zip(graph.variables.links, graph.link_slices, strict=True):
            lower, higher = link.edges()
            widths = sizes[higher]
            # A unit's edges are adjacent, so a block's rows lie one unit's edges apart.
            strides = np.bincount(lower, widths, len(sizes)).astype(np.int64)
            skipped = np.r_[0, ((sizes - 1) * strides).cumsum()][lower]
            firsts = where.start - graph.n_units + skipped + widths.cumsum() - widths
            parts.append(np.column_stack([firsts, sizes[lower], widths, strides[lower]]))
        self._blocks = backend.to_device(np.concatenate(parts))

    def __call__(self, values: Array) -> Array:
        """Give each edge the norm of its block."""
        out = self._backend.xp.empty_like(values)
        self._backend.for_each(rules.spread_norm, (1, len(self._blocks)), out, values, self._blocks)
        return out
