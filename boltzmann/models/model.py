"""The Boltzmann machine on any graph."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from boltzmann.backends.host import apply_sigmoid
from boltzmann.models import couplings, exact
from boltzmann.models.bit_model import BitModel
from boltzmann.models.building import (
    NO_SPINS,
    Parts,
    over_variables,
    read_edges,
    read_matrix,
    read_units,
)
from boltzmann.models.elimination import Elimination
from boltzmann.structure.categorical import Categorical, Categories
from boltzmann.structure.families import count_free
from boltzmann.structure.frames import column_names
from boltzmann.structure.graph import Graph
from boltzmann.structure.grey import read_rows_or_grey
from boltzmann.structure.labels import Names
from boltzmann.structure.levels import labelled_frame, labels_of_levels, names_in, read_levels
from boltzmann.structure.rows import Rows, read_rows
from boltzmann.structure.states import States
from boltzmann.structure.units import BINARY, SPIN, UnitType
from boltzmann.support.arguments import Floats, finite_array, require_memory

_STATE = ("graph", "parameters", "unit_type", "offset", "names", "is_trained")
_NO_GAPS = "This method needs complete rows."
_BY_MEAN_FIELD = "bz.features(model, rows) gives their mean-field values."


class BoltzmannMachine:
    """An immutable model p(x) = exp(-E(x)) / Z on any graph.

    E(x) = offset - Σ_edges J_ij x_i x_j - b·x, with each edge counted once. Visible units come
    first. Methods take one row or an array of rows, and are exact or raise.

    Parameters
    ----------
    graph : Graph
        The units and edges. The model is untrained, with all parameters zero.
    units : {"binary", "spin"}
        Whether units are 0/1 or -1/+1.
    levels : int, str, sequence or DataFrame, optional
        Makes each visible node a categorical variable of 1 to 64 levels. Give one count or one
        alphabet for all, a count or a list of labels for each, as a list or by name, or a frame
        whose columns' names and categories to take. States then have a column for each variable,
        and parameters and probabilities a unit for each level. Hidden units stay 0/1.

    Attributes
    ----------
    graph : Graph
    parameters : ndarray, shape (graph.n_parameters,)
        The biases b, then J for each of ``graph.edges()``. Read-only float64.
    offset : float
        The constant in the energy.
    names : tuple or None
        The visible units' names, if the model was trained on a frame or made from labelled
        parameters. Later frames are aligned by name.
    is_trained : bool
        False for a model made from sizes or a graph, which `train` starts from the data.
    """

    graph: Graph
    parameters: Floats
    unit_type: UnitType
    offset: float
    names: Names | None
    is_trained: bool
    #: The options of `read_table` that the model's table needs, if it came from the command line.
    #: Not part of the public interface, nor of equality.
    table_options: dict[str, Any] | None = None
    #: The means, shape (basin, unit), of the basins that training found: where to look for them
    #: again. Not part of the public interface, nor of equality.
    basins: Any = None
    # Makes the graph that every model of the class has, if there is one, from its two sizes.
    _own_graph: ClassVar[Any] = None

    def __init__(self, graph: Graph, *, units: str = "binary", levels: Any = None) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(
                f"graph must be a bz.Graph, not {type(graph).__name__}. For a matrix use "
                "BoltzmannMachine.from_couplings; for sizes use bz.RBM or bz.FullBM."
            )
        graph, unit_type, names = read_units(graph, units, levels)
        require_memory(f"The parameters of {graph}", 8 * graph.n_parameters, "Use fewer units.")
        state = graph, np.zeros(graph.n_parameters), unit_type, 0.0, names, False
        self.__setstate__(dict(zip(_STATE, state, strict=True)))

    @classmethod
    def from_couplings(
        cls,
        J: Any,
        b: ArrayLike | None = None,
        n_hidden: int = 0,
        *,
        units: str = "binary",
        offset: float = 0.0,
        graph: Graph | None = None,
        levels: Any = None,
    ) -> Self:
        """Make the model with E(x) = offset - ½ xᵀJx - b·x.

        Labelled arguments, such as a DataFrame and a Series, are aligned and name the units. The
        order is that of the graph's labels, or else of J's rows.

        Parameters
        ----------
        J : array_like or SciPy sparse matrix, shape (n_units, n_units)
            Symmetric, with a zero diagonal. This is twice the W of `FullBM.from_weights`.
        b : array_like, shape (n_units,), optional
            Biases; zero by default.
        n_hidden : int
            How many of the units, counted from the end, are hidden.
        units : {"binary", "spin"}
        offset : float
        graph : Graph, optional
            The edges. By default they are the non-zero entries of J.
        levels : optional
            As for the class. J and b then have a unit for each level, and J is zero among the
            units of one variable.
        """
        if graph is not None and levels is not None:
            graph = graph.with_levels(read_levels(levels, graph.variables.n_visible).levels)
        parts = read_matrix("J", J, 1, b, n_hidden, graph, cls._own_graph)
        return cls._assemble(parts, units, offset, levels)

    @staticmethod
    def from_edges(
        edges: ArrayLike, J: ArrayLike, b: ArrayLike, n_hidden: int = 0, *, units: str = "binary"
    ) -> "BoltzmannMachine":
        """Make the model with E(x) = -Σ J_e x_i x_j - b·x over a list of edges.

        Parameters
        ----------
        edges : array_like, shape (n_edges, 2)
            Units' numbers, or labels of `b`. Direction and order do not matter. An edge may be
            repeated with the same value.
        J : float or array_like of shape (n_edges,)
            A Series is aligned with the index of `edges`, or with the edges if pairs label it.
        b : array_like, shape (n_units,)
            The labels of a Series name the units.
        n_hidden : int
        units : {"binary", "spin"}
        """
        return BoltzmannMachine._assemble(read_edges(edges, J, b, n_hidden), units, 0.0)

    @classmethod
    def on_graph(cls, graph: Graph, units: str = "binary", levels: Any = None) -> Self:
        """Make an untrained model of this class on a graph that the class allows."""
        nodes = graph.variables
        if cls._own_graph and cls._own_graph(nodes.n_visible, nodes.n_hidden).links != nodes.links:
            raise ValueError(f"{graph} is not the graph of {cls.__name__}.")
        model = cls.__new__(cls)
        BoltzmannMachine.__init__(model, graph, units=units, levels=levels)
        return model

    @classmethod
    def _assemble(cls, parts: Parts, units: str, offset: float, levels: Any = None) -> Self:
        if levels is not None:
            (graph, parameters, _), variables = over_variables(parts, levels, cls._own_graph)
            model = cls.on_graph(graph, units, variables).with_parameters(parameters, offset=offset)
            return model.with_names(model.names or names_in(levels))
        graph, parameters, labels = parts
        # Only the graph has room for the labels of hidden units.
        if labels and len(labels) > graph.n_visible:
            graph = graph.with_labels(labels)
        model = cls.on_graph(graph, units).with_parameters(parameters, offset=offset)
        return model.with_names(labels[: graph.n_visible] if labels and not graph.levels else None)

    def with_parameters(self, parameters: ArrayLike, *, offset: float | None = None) -> Self:
        """Make a model like this one with other biases and couplings, or also another `offset`."""
        checked = finite_array("parameters", parameters, self.parameters.shape).copy()
        offset = self.offset if offset is None else float(finite_array("offset", offset, ()))
        return self._replace(parameters=checked, offset=offset, is_trained=True)

    def with_names(self, names: Any) -> Self:
        """Make a model like this one whose visible units have these names, or none."""
        names = None if names is None else tuple(names)
        if names is not None and not len(names) == len(set(names)) == self.n_visible:
            raise ValueError(f"Give {self.n_visible} different names, one per visible unit.")
        if options := self.table_options:
            old, new = (
                list(map(str, each or range(self.n_visible))) for each in (self.names, names)
            )
            coding = {to: options["coding"][key] for key, to in zip(old, new, strict=True)}
            drop = [column for column in options.get("drop", ()) if column not in coding]
            options = options | {"coding": coding} | ({"drop": drop} if "drop" in options else {})
        return self._replace(names=names, table_options=options)

    def with_categories(self, levels: Any) -> Self:
        """Make a model like this one whose levels have the labels of a ``levels=`` argument."""
        variables = read_levels(levels, self.n_visible, self.names)
        if variables.levels != self.levels:
            raise ValueError(f"The model's levels are {self.levels}, not {variables.levels}.")
        return self._replace(unit_type=variables)

    def on_other_graph(self, graph: Graph) -> "BoltzmannMachine":
        """Make an untrained model of the same variables. Not part of the public interface."""
        if self.levels:
            return BoltzmannMachine(graph, levels=self.unit_type).with_names(self.names)
        return BoltzmannMachine(graph, units=self.units).with_names(self.names)

    def with_table_options(self, options: dict[str, Any] | None) -> Self:
        """Attach the coding of the model's table. Not part of the public interface."""
        return self._replace(table_options=options)

    def with_basins(self, basins: Any) -> Self:
        """Attach the means of the model's basins. Not part of the public interface."""
        model = self._replace(basins=basins)
        model.__dict__["on_bits"] = self.on_bits  # the energy is the same, so its kernels serve
        return model

    def as_untrained(self) -> Self:
        """Mark the parameters as a mere start for `train`. Not part of the public interface."""
        return self._replace(is_trained=False)

    def _replace(self, **changes: Any) -> Self:
        model = type(self).__new__(type(self))
        model.__setstate__(self.__getstate__() | changes)
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_STATE, "table_options", "basins")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state["parameters"].flags.writeable = False
        # Unlike the array that owns the memory, a view cannot be made writeable again.
        self.__dict__.update(state, parameters=state["parameters"][:])

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Models are immutable. Use with_parameters or from_couplings.")

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, BoltzmannMachine)
            and all(getattr(self, n) == getattr(other, n) for n in _STATE if n != "parameters")
            and np.array_equal(self.parameters, other.parameters)
        )

    def __hash__(self) -> int:
        return hash((self.graph, self.unit_type, self.offset))

    def __repr__(self) -> str:
        levels = f" of {self.graph.n_visible:,} levels" * bool(self.levels)
        return (
            f"{type(self).__name__}({self.n_visible} visible{levels}, {self.n_hidden} hidden, "
            f"{self.graph.n_edges:,} edges, {self.units}{'' if self.is_trained else ', untrained'})"
        )

    @property
    def n_visible(self) -> int:
        """Number of columns of the data: visible units, or categorical variables."""
        return self.graph.variables.n_visible

    @property
    def levels(self) -> tuple[int, ...] | None:
        """Each variable's number of levels, if they are categorical."""
        return self.graph.levels or None

    @property
    def categories(self) -> Categories | None:
        """Each categorical variable's labels, which are 0, 1, 2, ... if none were given."""
        return labels_of_levels(self.unit_type) if isinstance(self.unit_type, Categorical) else None

    @property
    def visible_names(self) -> Names:
        """A name for each visible unit: its column's, paired with its label if it is a level."""
        names = self.names or tuple(range(self.n_visible))
        pairs = zip(names, self.categories or (), strict=False)
        return tuple((name, label) for name, labels in pairs for label in labels) or names

    @property
    def n_hidden(self) -> int:
        """Number of hidden units."""
        return self.graph.n_hidden

    @property
    def n_units(self) -> int:
        """Number of units, visible and hidden. Each level of a variable is one."""
        return self.graph.n_units

    @property
    def n_parameters(self) -> int:
        """Number of biases plus number of edges.

        A variable of q levels counts as q - 1 units here, since the rest is a gauge. So its
        `parameters` are more.
        """
        return count_free(self.graph.variables, self.graph.levels)

    @property
    def units(self) -> str:
        """``"binary"`` for 0/1 units, ``"spin"`` for -1/+1, or ``"categorical"``."""
        return self.unit_type.name

    @property
    def biases(self) -> Floats:
        """The biases b, shape (n_units,)."""
        return self.parameters[: self.n_units]

    @property
    def visible_biases(self) -> Floats:
        """The visible units' biases, shape (n_visible,)."""
        return self.biases[: self.graph.n_visible]

    @property
    def hidden_biases(self) -> Floats:
        """The hidden units' biases, shape (n_hidden,)."""
        return self.biases[self.graph.n_visible :]

    @property
    def couplings(self) -> Floats:
        """The symmetric J of E = -½ xᵀJx - b·x, shape (n_units, n_units), built on each use."""
        return couplings.read_only(couplings.dense_matrix(self.graph, self.parameters))

    @property
    def sparse_couplings(self) -> Any:
        """J as a SciPy CSR array, with a stored entry for every edge in both directions."""
        return couplings.sparse_matrix(self.graph, self.parameters)

    @cached_property
    def on_bits(self) -> BitModel:
        """The form that kernels use. Not part of the public interface."""
        return BitModel(self.graph, self.parameters, self.unit_type, self.offset)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the energy function. Not part of the public interface."""
        return couplings.digest(self.graph, self.parameters, self.units, self.offset)

    def to_spin(self) -> Self:
        """Convert to -1/+1 units, so that s = 2x - 1 has exactly the energy that x had."""
        if self.levels:
            raise ValueError(NO_SPINS)
        return self._recoded(SPIN)

    def to_binary(self) -> Self:
        """Convert to 0/1 units, so that x = (s + 1) / 2 has exactly the energy that s had."""
        return self if self.levels else self._recoded(BINARY)

    def to_frame(self, rows: Any) -> Any:
        """Make a pandas DataFrame of visible rows, with the model's names and labels.

        Parameters
        ----------
        rows : array_like, shape (n_rows, n_visible)

        Returns
        -------
        DataFrame
            Variables with levels are Categorical columns.
        """
        import pandas as pd

        read = read_rows("rows", rows, [self.n_visible], self.unit_type, self.names)
        values = read.values(self.unit_type)
        if isinstance(self.unit_type, Categorical):
            return labelled_frame(values, self.unit_type, self.names)
        return pd.DataFrame(
            values, columns=self.names and pd.Index(self.names, tupleize_cols=False)
        )

    def _recoded(self, new: UnitType) -> Self:
        parameters, shift = couplings.recoded(self.graph, self.parameters, self.unit_type, new)
        return self._replace(unit_type=new, parameters=parameters, offset=self.offset + shift)

    def energy(self, states: ArrayLike) -> Floats:
        """Compute E(x) = offset - Σ_edges J_ij x_i x_j - b·x.

        Parameters
        ----------
        states : array_like, shape (..., n_units)

        Returns
        -------
        ndarray, shape (...)
        """
        rows, whole = self._read_states(states)
        return rows.shaped(exact.energies(self.on_bits, whole))

    def free_energy(self, visible: ArrayLike) -> Floats:
        """Compute F(v) = -log Σ_h exp(-E(v, h)), so that log p(v) = -F(v) - log Z.

        Hidden units that share edges are enumerated, which raises if they are too many.

        Parameters
        ----------
        visible : array_like, shape (..., n_visible)

        Returns
        -------
        ndarray, shape (...)
        """
        rows, states = self._read("visible", visible, self.graph.visible, self.names)
        plan = self.hidden_sum
        plan.require(len(states), "the free energy", "Use bz.log_likelihood, which estimates it.")
        return rows.shaped(plan.free_energies(states))

    def conditional_probabilities(self, states: ArrayLike) -> Floats:
        """Compute p(x_i on | all other units): σ(J_i·x + b_i), or σ(2(J_i·s + b_i)) for spins.

        Parameters
        ----------
        states : array_like, shape (..., n_units)

        Returns
        -------
        ndarray, shape (..., n_units)
        """
        rows, whole = self._read_states(states)
        return rows.shaped(exact.conditionals(self.on_bits, whole, range(self.n_units)))

    def hidden_probabilities(self, visible: ArrayLike) -> Floats:
        """Compute the hidden features p(h_j on | v): σ(vᵀW + c) for a 0/1 RBM.

        Hidden units that share edges are enumerated, which raises if they are too many.

        Parameters
        ----------
        visible : array_like, shape (..., n_visible)
            States, or grey levels from 0 to 1. Those are probabilities of being on, also for
            spins, and each unit acts by its mean.

        Returns
        -------
        ndarray, shape (..., n_hidden)
        """
        if not isinstance(rows := self._read_visible(visible), Rows):
            return self._given_grey(rows, self.graph.hidden)
        return rows.shaped(self._marginals(self.hidden_sum, rows.states(self.n_units), "hidden"))

    def visible_probabilities(self, hidden: ArrayLike) -> Floats:
        """Compute p(v_i on | h): σ(W h + b) for a 0/1 RBM.

        Visible units that share edges are enumerated, which raises if they are too many.

        Parameters
        ----------
        hidden : array_like, shape (..., n_hidden)
            States, not probabilities; `reconstruct` passes probabilities back.

        Returns
        -------
        ndarray, shape (..., n_visible)
        """
        if not self.n_hidden:
            raise ValueError(f"{self} has no hidden units. Use conditional_probabilities.")
        rows, states = self._read("hidden", hidden, self.graph.hidden, self._hidden_labels)
        return rows.shaped(self._marginals(self._visible_sum, states, "visible"))

    def reconstruct(self, visible: ArrayLike) -> Floats:
        """Compute each visible unit's probability of being on, given the others and E[h | v].

        For a 0/1 RBM that is σ(W σ(vᵀW + c) + b). With no hidden units it is p(v_i | the rest).

        Parameters
        ----------
        visible : array_like, shape (..., n_visible)
            States or grey levels, as for `hidden_probabilities`.

        Returns
        -------
        ndarray, shape (..., n_visible)
        """
        if not isinstance(rows := self._read_visible(visible), Rows):
            return self._given_grey(rows, self.graph.visible)
        states = rows.states(self.n_units)
        hidden = self._marginals(self.hidden_sum, states, "hidden")
        return rows.shaped(exact.reconstruction(self.on_bits, states, hidden))

    @cached_property
    def hidden_sum(self) -> Elimination:
        """The plan for summing over the hidden units. Not part of the public interface."""
        return Elimination(self.on_bits, self.graph.hidden)

    @cached_property
    def _visible_sum(self) -> Elimination:
        return Elimination(self.on_bits, self.graph.visible)

    def _marginals(self, plan: Elimination, states: States, kind: str) -> Floats:
        cure = "Estimate them by averaging the draws of bz.sample(model, clamp=...)."
        cure = _BY_MEAN_FIELD if kind == "hidden" else cure
        plan.require(len(states), f"the {kind} units' probabilities", cure)
        return plan.probabilities(states)

    def _given_grey(self, levels: Floats, wanted: range) -> Floats:
        """Compute the hidden units' probabilities, or from those the visible units' own."""
        plan, rows = self.hidden_sum, levels.reshape(-1, self.n_visible)
        plan.require(len(rows), "the hidden units' probabilities", _BY_MEAN_FIELD)
        on_bits = self.to_binary().parameters if self.unit_type.off else self.parameters

        def fields(chances: Floats, units: range) -> Floats:
            pull = couplings.multiplier(self.graph, on_bits, range(chances.shape[1]), units)
            return pull(chances, on_bits[None, units.start : units.stop].repeat(len(rows), 0))

        out = fields(rows, self.graph.hidden)
        if plan.n_enumerated:
            order = plan.units - self.n_visible
            out[:, order] = plan.sums.moments(out.take(order, 1), np.ones(len(rows)))[1]
        else:
            apply_sigmoid(out.reshape(-1))
        if wanted == self.graph.visible:
            out = fields(np.hstack([rows, out]), wanted)
            apply_sigmoid(out.reshape(-1))
        return out.reshape(*levels.shape[:-1], len(wanted))

    def _read_visible(self, table: Any) -> Rows | Floats:
        width = self.n_visible
        return read_rows_or_grey("visible", table, width, self.unit_type, self.names, _NO_GAPS)

    def _read(self, name: str, table: Any, units: range, names: Any) -> tuple[Rows, States]:
        unit_type = self.unit_type.from_unit(units.start) if units.start else self.unit_type
        width = len(units) - sum(unit_type.levels) + len(unit_type.levels)
        rows = read_rows(name, table, [width], unit_type, names, no_missing=_NO_GAPS)
        return rows, rows.states(self.n_units, units.start)

    def _read_states(self, states: ArrayLike) -> tuple[Rows, States]:
        names = self.names
        if names and self.n_hidden:
            # Hidden units with no labels are the other columns: by number, or else in their order.
            visible, numbers = set(names), tuple(self.graph.variables.hidden)
            others = tuple(name for name in column_names(states) or () if name not in visible)
            are_named = len(others) == len(numbers) and set(others) != set(numbers)
            names += self._hidden_labels or (others if are_named else numbers)
        return self._read("states", states, range(self.n_units), names)

    @property
    def _hidden_labels(self) -> Names | None:
        labels = self.graph.variables.labels
        return labels and labels[self.n_visible :]
