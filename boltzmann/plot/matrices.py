"""A matrix of couplings: the order of its units, their names and the lines between layers."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes

from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas, lettering, scales
from boltzmann.plot.edges import unit_names
from boltzmann.structure.links import Indices
from boltzmann.support.arguments import Floats
from boltzmann.support.wording import listed

# So many units can be told apart as 0, 1, ... and h0, h1, ... with no larger figure.
_FEW = 40
# The names of the visible units in each drawing, in their order there.
_order_in: WeakKeyDictionary[Axes, list[Any]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Matrix:
    """Couplings between the units `rows` and `columns`. Every unit has a name and a layer."""

    values: Floats
    rows: Indices
    columns: Indices
    names: list[Any]
    layers: Indices

    @property
    def is_symmetric(self) -> bool:
        """Whether the rows and the columns are the same units."""
        return np.array_equal(self.rows, self.columns)

    def arranged(self, cluster: bool, order: Any) -> Self:
        """Sort each layer by similarity, or the visible one by the names in `order`."""

        def sorted_out(units: Indices, profiles: Floats) -> Indices:
            parts = []
            for layer in np.unique(self.layers[units]):
                own = np.flatnonzero(self.layers[units] == layer)
                if layer == 0 and order is not None:
                    own = own[_read_order(order, self.names[: len(own)])]
                elif cluster:
                    own = own[_similar_first(profiles[own])]
                parts.append(own)
            return np.concatenate(parts)

        if not self.is_symmetric:
            down = sorted_out(self.rows, self.values)
            return self._take(down, sorted_out(self.columns, self.values.T))
        # A unit's own entry is raised, so that strongly coupled units look alike.
        down = sorted_out(self.rows, self.values + np.diag(np.abs(self.values).max(axis=1)))
        return self._take(down, down)

    def strongest(self, most: int) -> Self:
        """Keep the rows and the columns of largest norm, shared out among the layers by size."""

        def kept(units: Indices, squares: Floats) -> Indices:
            layers, shares = self.layers[units], np.empty(len(units))
            for layer in np.unique(layers):
                own = np.flatnonzero(layers == layer)
                shares[own[np.argsort(-squares[own], kind="stable")]] = np.arange(len(own)) / len(
                    own
                )
            return np.sort(np.argsort(shares, kind="stable")[:most])

        down = kept(self.rows, np.square(self.values).sum(axis=1))
        across = (
            down if self.is_symmetric else kept(self.columns, np.square(self.values).sum(axis=0))
        )
        return self._take(down, across)

    def transposed(self) -> Self:
        """Swap the rows and the columns."""
        return replace(self, values=self.values.T, rows=self.columns, columns=self.rows)

    def _take(self, down: Indices, across: Indices) -> Self:
        values = self.values[np.ix_(down, across)]
        return replace(self, values=values, rows=self.rows[down], columns=self.columns[across])

    @property
    def margins(self) -> Floats:
        """The inches that names and a title take from a figure's width and height."""
        widest = [
            max(lettering.width(lettering.literal(name)) for name in self._names_of(units) or [999])
            * (lettering.SMALLEST if len(units) > 60 else lettering.LARGEST)
            for units in (self.rows, self.columns)
        ]
        return np.array(widest) / 72 + (0.4, 0.9)

    @property
    def size(self) -> Any:
        """The inches of a figure with a colour bar, in which all names fit if they are not many."""
        counts = (len(self._names_of(units) or ()) for units in (self.columns, self.rows))
        sides = np.maximum(5.0, list(map(lettering.inches_for, counts)))
        return sides * (1.07, 1) + self.margins + (0.8, 0)

    def draw(self, ax: Axes) -> Any:
        """Draw the cells and label them, and return the image."""
        aspect: Any = 1 if len(self.rows) == len(self.columns) else "auto"
        image = ax.imshow(self.values, aspect=aspect, interpolation=scales.sharp(self.values))
        self.label(ax)
        return image

    def label(self, ax: Axes) -> None:
        """Name the rows and the columns, and mark the layers."""
        for which, units in (("y", self.rows), ("x", self.columns)):
            kind = "" if self.is_symmetric else "hidden " if self.layers[units[0]] else "visible "
            canvas.name_ticks(ax, which, self._names_of(units), f"{kind}unit")
        units = self.columns if self.layers[self.rows[0]] else self.rows
        _order_in[ax] = [self.names[unit] for unit in units if not self.layers[unit]]
        for last in np.flatnonzero(np.diff(self.layers[self.rows])):
            ax.axhline(last + 0.5, color="black", linewidth=0.8)
        mark_layers(ax, self.layers[self.columns])

    def _names_of(self, units: Indices) -> list[Any] | None:
        """List the units' names, or None if those only count them."""
        names, hidden = [self.names[unit] for unit in units], np.count_nonzero(self.layers[units])
        count = [*range(len(units) - hidden), *(f"h{j}" for j in range(hidden))]
        is_mixed = 0 < hidden < len(units) <= _FEW
        return None if names == count and not is_mixed else names


def of_model(model: BoltzmannMachine) -> Matrix:
    """Take the part of J worth showing."""
    units, sizes = np.arange(model.n_units), list(map(len, model.graph.layers))
    names, layers = unit_names(model), np.repeat(np.arange(len(sizes)), sizes)
    if not model.graph.is_restricted:
        return Matrix(model.couplings, units, units, names, layers)
    block = model.parameters[model.n_units :].reshape(model.n_visible, model.n_hidden)
    return Matrix(block, units[: model.n_visible], units[model.n_visible :], names, layers)


def of_visible(values: Floats, names: list[Any]) -> Matrix:
    """Take a symmetric matrix among visible units."""
    units = np.arange(len(names))
    return Matrix(values, units, units, names, np.zeros_like(units))


def mark_layers(ax: Axes, layers: Indices) -> None:
    """Name the layers of the columns above them, and draw lines between them."""
    layers, counts = np.unique(layers, return_counts=True)
    ends = np.cumsum(counts) - 0.5
    for end in ends[:-1]:
        ax.axvline(end, color="black", linewidth=0.8)
    if len(layers) > 1:
        top = ax.secondary_xaxis("top", (np.asarray, np.asarray))  # the default cannot be pickled
        top.set_ticks(ends - counts / 2, [layer_name(i, layers[-1]) for i in layers], fontsize=9)
        top.tick_params(length=0)
        lettering.keep_ticks_apart(top.xaxis, even_fixed=True)


def layer_name(layer: int, deepest: int) -> str:
    """Name a layer. The visible one is 0."""
    return "visible" if not layer else f"hidden {layer}" if deepest > 1 else "hidden"


def _read_order(order: Any, names: list[Any]) -> list[int]:
    """Find where each name of `order` is among the units'."""
    if isinstance(order, Axes):
        if order not in _order_in:
            raise ValueError("order must be axes on which bz.plot.weights has drawn a matrix.")
        order = _order_in[order]
    if isinstance(order, str) or not np.iterable(order):
        raise TypeError(f"order must be a list of names, or the axes of a matrix, not {order!r}.")
    given, number = Counter(order), {name: i for i, name in enumerate(names)}
    for faulty, fault in (
        (given - Counter(names), "has the extra"),
        (Counter(names) - given, "lacks"),
    ):
        if faulty:
            raise ValueError(
                f"order must name each visible unit once, but {fault} {listed([*faulty])}."
            )
    return [number[name] for name in given]


def _similar_first(profiles: Floats) -> Any:
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import pdist

    if len(profiles) < 3:
        return np.arange(len(profiles))
    return leaves_list(linkage(pdist(profiles), "ward", optimal_ordering=len(profiles) <= 200))
