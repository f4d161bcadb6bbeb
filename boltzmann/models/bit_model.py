"""A model restated over bits, and loaded onto devices."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.backends.interface import Backend, Centring, Kernels
from boltzmann.models import couplings
from boltzmann.structure.graph import Graph
from boltzmann.structure.units import UnitType
from boltzmann.support.arguments import require_memory

# Where β · field can exceed this, float32 sums could lose what decides a unit's probability.
_FLOAT32_FIELD = 4096.0
#: The same bound for float64, beyond which a model is refused.
MAX_FIELD = 1e12
_TOO_SMALL_TO_PRUNE = 64
_SIZES = (1, 16, 96, 256)


class BitModel:
    """A model's energy as ``constant - harmony(bits)``; see `backends.interface`."""

    def __init__(
        self, graph: Graph, parameters: NDArray[np.float64], unit_type: UnitType, offset: float
    ) -> None:
        self.graph, self.parameters, self.unit_type = graph, parameters, unit_type
        self.centring = Centring(unit_type.scale, np.full(graph.n_units, unit_type.centre))
        biases, edges, off = parameters[: graph.n_units], parameters[graph.n_units :], unit_type.off
        #: The energy of the state with every unit off.
        self.constant = float(offset - off**2 * edges.sum() - off * biases.sum())
        self._kernels: dict[Any, tuple[int, Kernels]] = {}

    @cached_property
    def largest_field(self) -> float:
        """A bound on the size of any unit's field on bits."""
        sizes, n = np.abs(self.parameters), self.graph.n_units
        scale = self.unit_type.scale
        reach = couplings.weighted_sums(self.graph, sizes, np.full(n, float(scale)))
        return float(scale * (reach + sizes[:n]).max())

    def sampling_dtype(self, beta: float) -> type[np.floating[Any]]:
        """Choose the narrowest float type that can sample at inverse temperatures up to `beta`."""
        if self.largest_field > MAX_FIELD:
            raise ValueError(
                f"A unit's couplings and bias add up to {self.largest_field:.3g}, and the limit "
                f"for sampling is {MAX_FIELD:g}. Scale them down: 1,000 is already a hard "
                "constraint, and `clamp` fixes a unit."
            )
        small = max(beta, 1.0) * self.largest_field <= _FLOAT32_FIELD
        return np.float32 if small else np.float64

    @cached_property
    def _pruned(self) -> "BitModel | None":
        """The same model without its zero couplings, if that is faster to sweep."""
        if self.graph.levels:
            return None
        biases, edges = np.split(self.parameters, [self.graph.n_units])
        graph, is_edge = self.graph, edges != 0
        if graph.n_units <= _TOO_SMALL_TO_PRUNE or np.count_nonzero(is_edge) >= 0.6 * graph.n_edges:
            return None
        lower, higher = (ends[is_edge] for ends in graph.edges())
        pruned = Graph.from_edges(np.column_stack([lower, higher]), graph.n_visible, graph.n_hidden)
        if not (pruned.is_sparse or graph.is_full):
            return None
        values = couplings.in_order_of(pruned, lower, higher, edges[is_edge])
        return BitModel(pruned, np.r_[biases, values], self.unit_type, 0.0)

    @property
    def swept_graph(self) -> Graph:
        """The graph that `sampler` works on."""
        return (self._pruned or self).graph

    def release(self) -> None:
        """Free the kernels, which take three times the memory of the parameters."""
        self._kernels.clear()

    def sampler(self, backend: Backend, dtype: DTypeLike, n_chains: int) -> Kernels:
        """Return the kernels for sweeps and harmonies alone, which may leave out zero couplings."""
        return (self._pruned or self).kernels(backend, dtype, n_chains)

    def kernels(self, backend: Backend, dtype: DTypeLike, n_chains: int = 1) -> Kernels:
        """Return the model's kernels on a device, which are built once."""
        # A few sizes stand for all, and only the latest kernels of a kind are kept.
        key = backend, np.dtype(dtype), n_chains > 1
        size = max(each for each in _SIZES if each <= n_chains)
        found = self._kernels.get(key)
        if found is None or found[0] != size:
            n_bytes = 2 * self.graph.n_edges * np.dtype(dtype).itemsize + 2 * self.parameters.nbytes
            require_memory(f"The kernels of {self.graph}", n_bytes, "Use fewer units.")
            found = size, backend.kernels(self.graph, self.centring, dtype, size)
            found[1].load(backend.to_device(self.parameters.astype(dtype)))
            self._kernels[key] = found
        return found[1]
