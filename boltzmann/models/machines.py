"""The two classic machines, as constructors and views over the general one."""

from typing import Self

from numpy.typing import ArrayLike

from boltzmann.models import couplings
from boltzmann.models.building import read_matrix, read_weights
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.graph import Graph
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
    """

    _own_graph = Graph.full

    def __init__(self, n_visible: int, n_hidden: int = 0, *, units: str = "binary") -> None:
        super().__init__(Graph.full(n_visible, n_hidden), units=units)

    @classmethod
    def from_weights(
        cls,
        W: ArrayLike,
        b: ArrayLike | None = None,
        n_hidden: int = 0,
        *,
        units: str = "binary",
        offset: float = 0.0,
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
        """
        return cls._assemble(read_matrix("W", W, 2, b, n_hidden, None, Graph.full), units, offset)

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
    """

    _own_graph = Graph.restricted

    def __init__(self, n_visible: int, n_hidden: int, *, units: str = "binary") -> None:
        super().__init__(Graph.restricted(n_visible, n_hidden), units=units)

    @classmethod
    def from_weights(
        cls,
        W: ArrayLike,
        *,
        visible_biases: ArrayLike | None = None,
        hidden_biases: ArrayLike | None = None,
        units: str = "binary",
        offset: float = 0.0,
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
        """
        return cls._assemble(read_weights(W, visible_biases, hidden_biases), units, offset)

    @classmethod
    def sized(cls, n_visible: int, n_parameters: int, *, units: str = "binary") -> Self:
        """Make the untrained RBM whose number of parameters is nearest to `n_parameters`.

        Parameters
        ----------
        n_visible : int
        n_parameters : int
            Biases and couplings, such as ``full.n_parameters``.
        units : {"binary", "spin"}
        """
        n_parameters = whole_number("n_parameters", n_parameters, maximum=2**62)
        spare = n_parameters - whole_number("n_visible", n_visible)
        return cls(n_visible, max(1, round(spare / (n_visible + 1))), units=units)

    @property
    def weights(self) -> Floats:
        """W, the visible-hidden block of J, shape (n_visible, n_hidden)."""
        return self.parameters[self.n_units :].reshape(self.n_visible, self.n_hidden)

    def to_full(self) -> FullBM:
        """Make the full machine with the same energy: its added couplings are zero."""
        full = FullBM.from_couplings(self.couplings, self.biases, self.n_hidden)
        graph = full.graph.with_labels(self.graph.labels)
        changes = {"graph": graph, "parameters": full.parameters}
        return full._replace(**self.__getstate__() | changes)
