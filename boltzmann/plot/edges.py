"""What the figures of couplings read from a model, a graph or an edge table."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.models import couplings
from boltzmann.models.arguments import require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.graph import Graph
from boltzmann.structure.labels import is_a
from boltzmann.structure.links import Indices
from boltzmann.support.arguments import Floats, finite_array, numeric_array
from boltzmann.support.wording import listed

_FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True, eq=False)
class Edges:
    """Named units and the couplings of pairs of them. With levels, a unit is a variable.

    `test` words what made an edge certain. It is empty if nothing was tested, and then all are.
    """

    names: list[Any]
    n_visible: int
    first: Indices
    second: Indices
    values: Floats
    is_informed: NDArray[np.bool_]
    is_certain: NDArray[np.bool_]
    label: str
    is_signed: bool
    test: str = ""

    def matrix(self, values: NDArray[Any]) -> NDArray[Any]:
        """Arrange one value for each edge as a symmetric matrix."""
        couplings.require_dense(n := len(self.names))
        matrix = np.zeros((n, n), values.dtype)
        matrix[self.first, self.second] = matrix[self.second, self.first] = values
        return matrix

    @property
    def verdict(self) -> str:
        """Say how many edges are certain, if they were tested."""
        if not self.test:
            return ""
        n, n_certain = len(self.values), np.count_nonzero(self.is_certain)
        if not n_certain:
            return f"no coupling is distinguishable from noise {self.test}"
        return f"certain: {n_certain:,} of {n:,} couplings, {self.test}"


def is_table(source: Any) -> bool:
    """Tell an edge table from a model, and refuse anything else."""
    if is_a(source, "pandas", "DataFrame"):
        return True
    require_model(source)
    return False


def of_model(model: BoltzmannMachine) -> Edges:
    """List a model's edges."""
    nodes = by_variable(model)
    values = nodes.parameters[nodes.n_units :]
    every = np.ones(len(values), bool)
    return Edges(
        unit_names(nodes), nodes.n_visible, *nodes.graph.edges(), values, every, every,
        coupling_label(model), not model.levels,
    )  # fmt: skip


def of_table(table: Any) -> Edges:
    """Read a frame like that of `edge_table`. It needs only first, second and coupling."""
    if absent := [name for name in ("first", "second", "coupling") if name not in table]:
        raise ValueError(f"An edge table needs the columns {listed(absent)}, as bz.edge_table has.")
    names, first, second = _units_of(table)

    def column(name: str) -> Floats:
        return numeric_array(name, table[name].to_numpy(object, na_value=np.nan))

    is_informed = column("informed") > 0 if "informed" in table else np.ones(len(table), bool)
    values = column("coupling")
    values = finite_array("coupling", np.where(is_informed | np.isfinite(values), values, 0), None)
    if "q_value" in table:
        is_certain = column("q_value") < _FALSE_DISCOVERY_RATE
        test = f"at a false discovery rate of {_FALSE_DISCOVERY_RATE:.0%}"
    elif "low" in table and "high" in table:
        is_certain, test = (column("low") > 0) | (column("high") < 0), "by the intervals"
    else:
        is_certain, test = is_informed, ""
    # Norms have the colours of positive couplings, so it is harmless to take one for the other.
    is_signed = bool((values < 0).any()) or not values.any()
    return Edges(
        names, len(names), first, second, values, is_informed, is_certain & is_informed,
        "coupling J" if is_signed else "size of the coupling", is_signed, test,
    )  # fmt: skip


def _units_of(table: Any) -> tuple[list[Any], Indices, Indices]:
    """Find a table's units, and the numbers of those in each row."""
    ends = table["first"].tolist(), table["second"].tolist()
    seen = dict.fromkeys(name for pair in zip(*ends, strict=True) for name in pair)
    names = list(table.attrs.get("names", ()))
    if not seen.keys() <= set(names):  # attrs were lost, or the units renamed
        names = sorted(seen) if all(isinstance(name, Integral) for name in seen) else list(seen)
    if not names:
        raise ValueError("The edge table is empty, so there is nothing to draw.")
    number = {name: i for i, name in enumerate(names)}
    first, second = (np.array([number[name] for name in end], np.int64) for end in ends)
    keys = np.minimum(first, second) * len(names) + np.maximum(first, second)
    is_faulty = np.ones(len(keys), bool)
    is_faulty[np.unique(keys, return_index=True)[1]] = False
    if len(rows := np.flatnonzero(is_faulty | (first == second))):
        raise ValueError(
            "An edge table has one row for each pair of different units. Drop the row of "
            f"{listed([end[rows[0]] for end in ends])}."
        )
    return names, first, second


def coupling_label(model: BoltzmannMachine) -> str:
    """Say which of J and W a scale shows."""
    if model.levels:
        return "norm of a block of J"
    if model.graph.is_restricted:
        return "coupling J (= W)"
    return "coupling J (= 2W)" if model.graph.is_full else "coupling J"


def by_variable(model: BoltzmannMachine) -> BoltzmannMachine:
    """Make a stand-in with one unit for each variable, and blocks' norms for couplings."""
    if not model.levels:
        return model
    graph, nodes = model.graph, model.graph.variables
    norms = couplings.block_norms(
        graph, nodes.n_units, partial(couplings.block, graph, model.parameters)
    )
    parameters = np.r_[np.zeros(nodes.n_units), norms[nodes.edges()]]
    return BoltzmannMachine(nodes).with_parameters(parameters).with_names(model.names)


def unit_names(model: BoltzmannMachine) -> list[Any]:
    """Name every unit: hidden ones as h0, h1, ..."""
    labels = (model.graph.variables.labels or ())[model.n_visible :]
    hidden = labels or [f"h{j}" for j in range(model.n_hidden)]
    return [*(model.names or range(model.n_visible)), *hidden]


def is_layered(graph: Graph) -> bool:
    """Tell whether a graph has layers with no edge inside any."""
    return len(graph.groups) > 1 and not any(map(graph.count_edges_among, graph.groups))
