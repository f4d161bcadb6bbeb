"""The classic machines, as constructors and views over the general one."""

from typing import Any, Self

from numpy.typing import ArrayLike

from boltzmann.models import couplings
from boltzmann.models.building import read_matrix, read_weights
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.families import Family, nearest_graph
from boltzmann.structure.graph import Graph
from boltzmann.structure.levels import read_levels
from boltzmann.support.arguments import Floats, whole_number


class FullBM(BoltzmannMachine):
    """A machine in which every pair of units is joined, hidden pairs too.

    E(x) = offset - xᵀWx - b·x, with W symmetric and zero on the diagonal. That sum counts each
    pair twice, so the couplings are J = 2W.

    Parameters
    ----------
    n_visible : int
    n_hidden : int
    units : {"binary", "spin"}
    levels : optional
        Makes the visible units categorical variables: see `BoltzmannMachine`.
    """

    _own_graph = Graph.full

    def __init__(
        self, n_visible: int, n_hidden: int = 0, *, units: str = "binary", levels: Any = None
    ) -> None:
        super().__init__(Graph.full(n_visible, n_hidden), units=units, levels=levels)

    @classmethod
    def from_weights(
        cls,
        W: ArrayLike,
        b: ArrayLike | None = None,
        n_hidden: int = 0,
        *,
        units: str = "binary",
        offset: float = 0.0,
        levels: Any = None,
    ) -> Self:
        """Make the model with E(x) = offset - xᵀWx - b·x.

        Labelled arguments are aligned and name the units, as in `from_couplings`.

        Parameters
        ----------
        W : array_like, shape (n_units, n_units)
            Symmetric, with a zero diagonal. For the J of -½ xᵀJx use `from_couplings`.
        b : array_like, shape (n_units,), optional
            Biases; zero by default.
        n_hidden : int
            How many of the units, counted from the end, are hidden.
        units : {"binary", "spin"}
        offset : float
        levels : optional
            As for `from_couplings`.
        """
        return cls._assemble(
            read_matrix("W", W, 2, b, n_hidden, None, Graph.full), units, offset, levels
        )

    @classmethod
    def sized(
        cls, n_visible: int, n_parameters: int, *, units: str = "binary", levels: Any = None
    ) -> Self:
        """Make the untrained full machine nearest in size, by adding hidden units: see `sized`."""
        return cls.on_graph(_nearest("full", n_visible, n_parameters, levels), units, levels)

    @property
    def weights(self) -> Floats:
        """W = J / 2, shape (n_units, n_units)."""
        return couplings.read_only(self.couplings / 2)


class RBM(BoltzmannMachine):
    """A restricted machine: every visible unit is joined to every hidden one, and to no other.

    E(v, h) = offset - vᵀWh - b·v - c·h. Each edge is counted once, so W is a block of J.

    Parameters
    ----------
    n_visible : int
    n_hidden : int
    units : {"binary", "spin"}
    levels : optional
        Makes the visible units categorical variables: see `BoltzmannMachine`.
    """

    _own_graph = Graph.restricted

    def __init__(
        self, n_visible: int, n_hidden: int, *, units: str = "binary", levels: Any = None
    ) -> None:
        super().__init__(Graph.restricted(n_visible, n_hidden), units=units, levels=levels)

    @classmethod
    def from_weights(
        cls,
        W: ArrayLike,
        *,
        visible_biases: ArrayLike | None = None,
        hidden_biases: ArrayLike | None = None,
        units: str = "binary",
        offset: float = 0.0,
        levels: Any = None,
    ) -> Self:
        """Make the model with E(v, h) = offset - vᵀWh - b·v - c·h.

        Labelled biases are aligned with the rows and the columns of a labelled W, and the labels
        name the units.

        Parameters
        ----------
        W : array_like, shape (n_visible, n_hidden)
        visible_biases : array_like, shape (n_visible,), optional
            b; zero by default.
        hidden_biases : array_like, shape (n_hidden,), optional
            c; zero by default.
        units : {"binary", "spin"}
        offset : float
        levels : optional
            As for `from_couplings`.
        """
        return cls._assemble(read_weights(W, visible_biases, hidden_biases), units, offset, levels)

    @classmethod
    def sized(
        cls, n_visible: int, n_parameters: int, *, units: str = "binary", levels: Any = None
    ) -> Self:
        """Make the untrained RBM nearest in size: see `sized`."""
        return cls.on_graph(_nearest("restricted", n_visible, n_parameters, levels), units, levels)

    @property
    def weights(self) -> Floats:
        """W, the visible-hidden block of J, shape (n_visible, n_hidden)."""
        return self.parameters[self.n_units :].reshape(self.graph.n_visible, self.n_hidden)

    def to_full(self) -> FullBM:
        """Make the full machine with the same energy: its added couplings are zero."""
        full = FullBM.from_couplings(self.couplings, self.biases, self.n_hidden, levels=self.levels)
        graph = full.graph.with_labels(self.graph.variables.labels)
        changes = {"graph": graph, "parameters": full.parameters}
        return full._replace(**self.__getstate__() | changes)


def sized(
    family: str | Family,
    n_visible: int,
    n_parameters: int,
    *,
    units: str = "binary",
    levels: Any = None,
) -> BoltzmannMachine:
    """Make the untrained machine of a family whose number of parameters is nearest to a count.

    Only the number of hidden units varies. Below a family's smallest member that member is the
    nearest: a full machine has at least n_visible (n_visible + 1) / 2 parameters.

    Parameters
    ----------
    family : {"restricted", "full", "semi_restricted", "deep"} or callable
        "deep" has two hidden layers of equal size, to within one unit. A function maps
        (n_visible, n) to a `Graph` that grows with n = 1, 2, ...
    n_visible : int
    n_parameters : int
        Biases and couplings, such as ``full.n_parameters``.
    units : {"binary", "spin"}
    levels : optional
        Makes the visible units categorical variables: see `BoltzmannMachine`.

    Returns
    -------
    BoltzmannMachine
        An `RBM` or a `FullBM` where the graph is theirs.
    """
    return machine_on(_nearest(family, n_visible, n_parameters, levels), units, levels)


def _nearest(family: str | Family, n_visible: int, n_parameters: int, levels: Any) -> Graph:
    n_visible = whole_number("n_visible", n_visible)
    counts = () if levels is None else read_levels(levels, n_visible).levels
    return nearest_graph(family, n_visible, n_parameters, counts)


def machine_on(graph: Graph, units: str = "binary", levels: Any = None) -> BoltzmannMachine:
    """Make the untrained model of the narrowest class that allows a graph."""
    kind = FullBM if graph.is_full else RBM if graph.is_restricted else BoltzmannMachine
    return kind.on_graph(graph, units, levels)
