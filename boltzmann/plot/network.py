"""A picture of the network."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas, framing, layout, lettering, scales
from boltzmann.plot.edges import Edges, is_layered, is_table, of_model, of_table
from boltzmann.plot.point_names import PointNames
from boltzmann.structure.graph import Graph
from boltzmann.structure.labels import is_a, is_count
from boltzmann.structure.links import Indices
from boltzmann.support.arguments import Floats, finite_array, whole_number
from boltzmann.support.wording import listed

# Of a network too large to name, so many of the most strongly coupled units are named.
_HUBS = 25
_MARKERS, _MOST_GROUPS = "oD^vP", 35
# What each drawing gave its units, and whether those were columns.
_places_in: WeakKeyDictionary[Axes, tuple[dict[Any, Floats], bool]] = WeakKeyDictionary()


def graph(
    model: Any,
    *,
    groups: Any = None,
    uncertain: str = "fade",
    positions: Any = None,
    n_edges: int = 500,
    limit: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the network, with strongly coupled units near each other and lone ones at the rim.

    An edge's width and colour show its J, a negative one is dashed, and a zero is not drawn.
    Hidden units are squares, and layers stand in columns. Up to 150 units are named, and of more
    the 25 most strongly coupled. New axes are large enough for the names; in smaller ones a name
    that finds no room is left out.

    Parameters
    ----------
    model : BoltzmannMachine, Graph or DataFrame
        Only a frame from `bz.edge_table` tells real couplings from noise. An edge is certain if
        it is ``informed`` and its ``q_value`` is below 0.05, or with no such column if ``low``
        and ``high`` exclude zero. Certain edges alone decide the layout.
    groups : sequence, dict or Series, optional
        A label for each unit or each visible unit, in order or by name. Each label gets a colour.
    uncertain : {"fade", "hide", "show"}
        Whether a table's other edges are faint and grey, left out, or drawn like certain ones.
        Pairs that the data cannot inform appear only with "show", as grey dots.
    positions : Axes, dict or array_like of shape (n_units, 2), optional
        The axes of an earlier network with these units, or (x, y) by name or in order.
    n_edges : int
        The most edges to draw: the strongest, or with no couplings a random few.
    limit : float, optional
        The size of J at which the scales of colour and width end. By default outliers are beyond.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    canvas.one_of("uncertain", uncertain, ("fade", "hide", "show"))
    n_edges, limit = whole_number("n_edges", n_edges), scales.checked_limit(limit)
    model = BoltzmannMachine(model) if isinstance(model, Graph) else model
    edges = of_table(model) if is_table(model) else of_model(model)
    is_bare = not is_table(model) and not model.is_trained and not edges.values.any()
    sizes = np.ones(len(edges.values)) if is_bare else np.abs(edges.values)
    labels, members = _read_groups(groups, edges)
    real = edges.is_certain & (sizes > 0)
    if positions is not None:
        places, in_columns = _read_positions(positions, edges.names)
    elif in_columns := not is_table(model) and is_layered(model.graph.variables):
        places = layout.columns(model.graph.variables.groups)
    else:
        order = np.argsort(members, kind="stable")
        places = layout.by_couplings(order, edges.first[real], edges.second[real], sizes[real])

    n = len(places)
    ends = np.r_[edges.first[real], edges.second[real]]
    strongest_first = np.argsort(-np.bincount(ends, np.tile(sizes[real], 2), n), kind="stable")
    n_in_line = int(np.unique(places[:, 0], return_counts=True)[1].max()) if in_columns else n
    is_small = n_in_line <= lettering.MOST_NAMES
    n_named = n if is_small else 0 if is_bare else min(_HUBS, len(np.unique(ends)))
    names = {int(unit): edges.names[unit] for unit in strongest_first[:n_named]}
    widths = np.array([lettering.width(lettering.literal(name)) for name in names.values()])
    side = max(6.0, 0.42 * np.sqrt((widths + 1.5).sum())) if is_small else 9.0
    size = (
        (8.0, max(6.0, 1 + lettering.inches_for(n_in_line))) if in_columns else (side + 1.5, side)
    )
    ax = canvas.axes_for(ax, size)
    _places_in[ax] = dict(zip(edges.names, places, strict=True)), in_columns

    if is_bare:
        shown = _strongest(sizes, real, n_edges)
        _add_lines(ax, edges, places, shown, colors="grey", linewidths=0.6)
        notes = [f"{len(shown):,} of {len(sizes):,} edges"] * (len(shown) < len(sizes))
    else:
        notes = _draw_couplings(ax, edges, places, uncertain, n_edges, limit)
    room = lettering.points(ax).min()
    counts = np.array([edges.n_visible, max(1, n - edges.n_visible)])
    diameters = np.clip(0.8 * room / counts if in_columns else [room / 5 / n**0.5] * 2, 1, 10)
    _draw_units(ax, places, edges.n_visible, labels, members, diameters)
    radii = diameters[(np.arange(n) >= edges.n_visible).astype(int)] / 2
    away = layout.clear_sides(places, edges.first[real], edges.second[real], sizes[real])
    if in_columns:
        away = np.where(places[:, :1] > places[:, 0].min(), 1.0, -1.0) * (1, 0)
    ax.add_artist(PointNames(ax, places, names, radii, away, in_columns))
    beside = (widths.max(initial=0) * (9 if in_columns else 4) + 12) / lettering.points(ax)[0]
    ax.margins(min(beside / max(1 - 2 * beside, 0.3), 1), 0.02 if in_columns else 0.06)
    ax.set_axis_off()
    return framing.finished(ax, "\n".join(filter(None, [edges.verdict, "; ".join(notes)])))


def _strongest(sizes: Floats, among: Any, most: int) -> Indices:
    """Pick the strongest of the flagged edges, weakest first, and of equal ones a random few."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(among))
    return shuffled[np.argsort(sizes[shuffled], kind="stable")][max(0, len(shuffled) - most) :]


def _add_lines(ax: Axes, edges: Edges, places: Floats, shown: Indices, **style: Any) -> Any:
    segments = np.stack([places[edges.first[shown]], places[edges.second[shown]]], axis=1)
    return ax.add_collection(LineCollection(list(segments), **{"zorder": 1} | style))


def _draw_couplings(
    ax: Axes, edges: Edges, places: Floats, uncertain: str, n_edges: int, limit: float | None
) -> list[str]:
    """Draw the edges with their colour bar, and return notes on what is faint or left out."""
    sizes, notes = np.abs(edges.values), []
    is_coloured = (edges.is_informed if uncertain == "show" else edges.is_certain) & (sizes > 0)
    shown = _strongest(sizes, is_coloured, n_edges)

    def dashes(which: Indices) -> list[str]:
        return ["--" if value < 0 else "-" for value in edges.values[which]]

    if len(shown):
        # A few outliers would leave all other edges thin and pale.
        usual = max(np.quantile(sizes[shown], 0.95), 4 * np.median(sizes[shown]))
        end = limit or min(sizes[shown].max(), usual)
        # In a dense network weak edges must recede, and in a sparse one each must be seen.
        crowding = min(len(shown) / 250, 1)
        shares = np.minimum(sizes[shown] / end, 1) ** 1.3
        widths = 0.9 - 0.6 * crowding + (2.6 - crowding) * shares
        style = {"array": edges.values[shown], "linewidths": widths, "linestyles": dashes(shown)}
        lines = _add_lines(ax, edges, places, shown, **style)
        palest = max(0.35 - 0.3 * crowding, 0.2 * bool(edges.test))  # above the grey edges
        scales.coupling_bar(ax, lines, edges.label, edges.is_signed, end, 0.6, palest)
        if len(shown) < (n := np.count_nonzero(is_coloured)):
            notes.append(f"the strongest {len(shown):,} of {n:,} edges")
    elif not edges.test:
        notes.append("every coupling is zero")
    # Noise has as many edges as there are pairs, and even faint ones would add up to a web.
    is_doubtful = edges.is_informed & ~is_coloured & (sizes > 0)
    faint = _strongest(sizes, is_doubtful, min(len(places), n_edges - len(shown)))
    if uncertain == "fade" and len(faint):
        style = {"colors": "0.6", "alpha": 0.3, "linewidths": 0.5, "linestyles": dashes(faint)}
        _add_lines(ax, edges, places, faint, **style, zorder=0.5)
        notes.append("the largest uncertain ones are grey")
    if n := np.count_nonzero(~edges.is_informed):
        notes.append(f"the data cannot inform {n:,}" + " (dotted)" * (uncertain == "show"))
        if uncertain == "show":
            dotted = _strongest(sizes, ~edges.is_informed & (sizes > 0), n_edges - len(shown))
            style = {"colors": "0.6", "linewidths": 0.6, "linestyles": ":"}
            _add_lines(ax, edges, places, dotted, **style, zorder=0.5)
    return notes


def _draw_units(
    ax: Axes, places: Floats, n_visible: int, labels: list[Any], members: Indices, diameters: Floats
) -> None:
    is_hidden, keys = np.arange(len(places)) >= n_visible, []
    for i in range(len(labels) + 1):
        turn, is_left = i // len(canvas.COLOURS), i == len(labels)
        face = ("0.75" if labels else "0.15") if is_left else canvas.colour(i)
        style: dict[str, Any] = {"linestyle": "", "markeredgecolor": "0.15", "zorder": 3}
        style |= {"markersize": diameters[0], "markeredgewidth": diameters[0] / 14, "color": face}
        marker = "o" if is_left else _MARKERS[turn]
        ax.plot(*places[(members == i) & ~is_hidden].T, marker=marker, **style)
        keys.append(Line2D([], [], marker=marker, **style))
        keys[-1].set_markersize(7)
        style |= {"markersize": diameters[1], "markeredgewidth": diameters[1] / 14}
        style |= {"color": "white"} if is_left else {}
        ax.plot(*places[(members == i) & is_hidden].T, marker="s", **style)
    if labels:
        canvas.legend_below(ax, keys[:-1], labels)


def _read_groups(groups: Any, edges: Edges) -> tuple[list[Any], Indices]:
    """Return the labels, and each unit's number among them: one past the last if it has none."""
    import pandas as pd

    names = edges.names
    if groups is None:
        return [], np.zeros(len(names), np.int64)
    if is_a(groups, "pandas", "Series"):
        is_in_order = is_count(tuple(groups.index)) and not set(groups.index) <= set(names)
        groups = groups.tolist() if is_in_order else groups.to_dict()
    if isinstance(groups, Mapping):
        if not any(name in groups for name in names):
            raise ValueError(
                f"groups must give a label by the unit's name, such as {listed(names, 2)}, but its "
                f"keys are {listed(list(groups), 2)}."
            )
        own = [groups.get(name) for name in names]
    elif isinstance(groups, str) or not np.iterable(groups):
        raise TypeError(f"groups must be a list, a dict or a Series of labels, not {groups!r}.")
    elif len(own := list(groups)) not in (edges.n_visible, len(names)):
        raise ValueError(f"groups must have {edges.n_visible} labels, one a unit, not {len(own)}.")
    members, labels = pd.Series(own + [None] * (len(names) - len(own)), dtype=object).factorize()
    if len(labels) > _MOST_GROUPS:
        raise ValueError(f"At most {_MOST_GROUPS} groups can be told apart, not {len(labels)}.")
    return list(labels), np.where(members < 0, len(labels), members)


def _read_positions(positions: Any, names: list[Any]) -> tuple[Floats, bool]:
    """Return each unit's place, and whether the places are known to be columns."""
    in_columns = False
    if isinstance(positions, Axes):
        if positions not in _places_in:
            raise ValueError("positions must be axes on which bz.plot.graph has drawn.")
        positions, in_columns = _places_in[positions]
    elif is_a(positions, "pandas", "DataFrame") and set(names) <= set(positions.index):
        positions = dict(zip(positions.index, positions.to_numpy(), strict=True))
    if isinstance(positions, Mapping):
        if absent := [name for name in names if name not in positions]:
            raise ValueError(f"positions lacks the units {listed(absent)}.")
        positions = [positions[name] for name in names]
    return finite_array("positions", positions, (len(names), 2)), in_columns
