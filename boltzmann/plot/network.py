"""A picture of the graph itself."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from boltzmann.models.arguments import require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas
from boltzmann.plot.couplings import by_variable, coupling_label, unit_names
from boltzmann.structure.graph import Graph
from boltzmann.support.arguments import Floats, finite_array, whole_number

_MOST_NAMES = 40


def graph(
    model: BoltzmannMachine | Graph,
    *,
    positions: Any = None,
    n_edges: int = 500,
    ax: Axes | None = None,
) -> Axes:
    """Draw units and edges: visible units as filled circles, hidden ones as open squares.

    An edge's width and colour show its J, and a negative one is dashed.

    Parameters
    ----------
    model : BoltzmannMachine or Graph
    positions : array_like, shape (n_units, 2), optional
        By default layers stand in columns, and the units of any other graph in a ring.
    n_edges : int
        The most edges to draw: the strongest, or with no couplings a random few.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    model = BoltzmannMachine(model) if isinstance(model, Graph) else require_model(model)
    label, is_signed, model = coupling_label(model), not model.levels, by_variable(model)
    n, J = model.n_units, model.parameters[model.n_units :]
    if positions is None:
        groups = model.graph.groups
        is_ring = len(groups) == 1 or any(map(model.graph.count_edges_among, groups))
        places = _layout(model.graph, is_ring)
    else:
        is_ring, places = False, finite_array("positions", positions, (n, 2))
    shuffled = np.random.default_rng(0).permutation(len(J))
    weakest_first = shuffled[np.argsort(np.abs(J[shuffled]), kind="stable")]
    shown = weakest_first[-whole_number("n_edges", n_edges) :]
    segments = np.stack([places[ends[shown]] for ends in model.graph.edges()], axis=1)

    ax = canvas.axes_for(ax, (7.0, 6.0))
    lines = LineCollection(list(segments), colors="grey", linewidths=0.6, zorder=1)
    if J.any():
        largest = np.abs(J).max()
        widths = 0.2 + 2.3 * np.abs(J[shown]) / largest * min(1, 30 / len(shown)) ** 0.25
        lines.set(linewidth=widths, linestyle=["--" if value < 0 else "-" for value in J[shown]])
        colours, lowest = (canvas.SIGNED, -largest) if is_signed else ("Reds", 0)
        lines.set(color=None, array=J[shown], cmap=colours, clim=(lowest, largest))
        ax.figure.colorbar(lines, ax=ax, label=label, shrink=0.6)
    ax.add_collection(lines)
    size = float(np.clip(400 / n, 1, 9))
    visible, hidden = np.split(places, [model.n_visible])
    ax.plot(*visible.T, "o", color="black", markersize=size)
    ax.plot(*hidden.T, "s", color="black", markersize=size, markerfacecolor="white")
    if n <= _MOST_NAMES:
        _name_units(ax, model, places, is_ring)
    if len(shown) < len(J):
        which = "the strongest " if J.any() else ""
        ax.set_title(f"{which}{len(shown):,} of {len(J):,} edges", fontsize=9)
    ax.set_axis_off()
    return ax


def _layout(graph: Graph, is_ring: bool) -> Floats:
    if is_ring:
        angles = np.pi / 2 - 2 * np.pi * np.arange(graph.n_units) / graph.n_units
        return np.column_stack([np.cos(angles), np.sin(angles)])
    columns = zip(np.linspace(-1, 1, len(graph.groups)), graph.groups, strict=True)
    return np.array(
        [(x, 1 - (2 * i + 1) / len(group)) for x, group in columns for i in range(len(group))]
    )


def _name_units(ax: Axes, model: BoltzmannMachine, places: Floats, is_ring: bool) -> None:
    names = [canvas.literal(name) for name in unit_names(model)]
    middle = places.mean(axis=0)
    for name, place in zip(names, places, strict=True):
        side = -1 if place[0] < middle[0] - 1e-9 else 1
        way = place if is_ring else np.array([side, 0])
        ax.annotate(
            name, place, 8 * way, textcoords="offset points", fontsize=7, va="center",
            ha="left" if side > 0 else "right", rotation_mode="anchor",
            rotation=np.degrees(np.arctan2(side * way[1], side * way[0])),
        )  # fmt: skip
    # Room for the names inside the axes, so that they stay clear of the colour bar.
    room = 0.08 + 0.02 * max(map(len, names))
    ax.margins(room, room if is_ring else 0.03)
    ax.set_aspect("equal" if is_ring else "auto")
