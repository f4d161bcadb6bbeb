"""Pictures of a model's couplings."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from boltzmann.models import couplings
from boltzmann.models.arguments import require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas
from boltzmann.support.arguments import Floats, real_number, whole_number

_KINDS = ("auto", "matrix", "filters")
_MOST_SQUARES = 64
_CORNERS = (-1, -1), (1, -1), (1, 1), (-1, 1)


def weights(
    model: BoltzmannMachine,
    *,
    kind: str = "auto",
    shape: Sequence[int] | None = None,
    cluster: bool = False,
    percentile: float = 99.5,
    n_filters: int = 100,
    ax: Axes | None = None,
) -> Axes:
    """Draw the couplings J on a colour scale centred on zero.

    J is 2W for a `FullBM` and W for an `RBM`, so the two are on the same scale. With levels,
    a pair of variables shows the norm of its block in the zero-sum gauge, here as in `hinton` and
    `graph`.

    Parameters
    ----------
    model : BoltzmannMachine
    kind : {"auto", "matrix", "filters"}
        "matrix" is J, with a line between visible and hidden units; for an RBM, its
        visible-hidden block. "filters" is one image per unit, of its couplings to the visible
        units, largest norm first: the hidden units if there are any, else the visible ones.
        "auto" is "filters" if `shape` is given, or for hidden units over 64 or more unnamed
        visible units that form a square.
    shape : (int, int), optional
        Height and width of the visible units as an image.
    cluster : bool
        Order the matrix so that units with similar couplings are neighbours.
    percentile : float
        The colour scale ends at this percentile of the non-zero sizes, if there are over 1,000.
    n_filters : int
        The most filters to draw.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(map(repr, _KINDS))}, not {kind!r}.")
    label, has_levels = coupling_label(require_model(model)), bool(model.levels)
    model = by_variable(model)
    guess = (model.n_hidden > 0 and model.names is None and not has_levels) or kind == "filters"
    image = canvas.image_shape(model.n_visible, shape, guess)
    if kind == "filters" and image is None:
        raise ValueError(f"Give shape=(height, width) to draw {model.n_visible} units as an image.")
    real_number("percentile", percentile, below=np.nextafter(100, 101))
    whole_number("n_filters", n_filters)
    ax = canvas.axes_for(ax, (7.0, 6.0))
    if image is not None and kind != "matrix":
        values = _filters(model, n_filters)
        drawn = canvas.draw_tiles(ax, values, image, None, cmap=canvas.SIGNED)
    else:
        values, rows, columns = _arranged(model, cluster)
        drawn = ax.imshow(values, canvas.SIGNED, aspect=1 if len(rows) == len(columns) else "auto")
        _label_matrix(ax, model, rows, columns, cluster)
    sizes = np.abs(values[values != 0])
    largest = sizes.max(initial=0) or 1.0
    limit = np.percentile(sizes, percentile) if len(sizes) > 1000 else largest
    drawn.set_clim(0 if has_levels else -limit, limit)
    if has_levels:
        drawn.set_cmap("Reds")
    beyond = "neither" if limit >= largest else "max" if has_levels else "both"
    canvas.colour_bar(ax, drawn, label, beyond)
    return ax


def hinton(model: BoltzmannMachine, *, cluster: bool = False, ax: Axes | None = None) -> Axes:
    """Draw J as squares whose area is the size of J: white if positive, black if negative.

    Parameters
    ----------
    model : BoltzmannMachine
        Of more than 64 rows or columns, the 64 with the largest norm are shown.
    cluster : bool
        As for `weights`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    label, model = coupling_label(require_model(model)), by_variable(model)
    values, rows, columns = _arranged(model, cluster)
    is_cut = max(values.shape) > _MOST_SQUARES
    down, across = (
        np.sort(np.argsort(-np.square(values).sum(axis))[:_MOST_SQUARES]) for axis in (1, 0)
    )
    values, ax = values[np.ix_(down, across)], canvas.axes_for(ax, (6.5, 6.0))
    (y, x), largest = np.nonzero(values), np.abs(values).max() or 1.0
    halves = 0.47 * np.sqrt(np.abs(values[y, x]) / largest)
    corners = np.column_stack([x, y])[:, None] + halves[:, None, None] * _CORNERS
    faces = np.where(values[y, x] > 0, "white", "black").tolist()
    ax.add_collection(PolyCollection(list(corners), facecolors=faces, linewidths=0))
    ax.set(xlim=(-0.5, len(across) - 0.5), ylim=(len(down) - 0.5, -0.5), aspect=1, facecolor="0.55")
    _label_matrix(ax, model, rows[down], columns[across], cluster or is_cut)
    which = "; strongest units only" if is_cut else ""
    ax.set_title(f"{label}, up to {largest:.3g}; white is positive{which}", fontsize=9)
    return ax


def weight_histogram(models: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the distribution of J over the edges, on a log scale.

    Parameters
    ----------
    models : BoltzmannMachine, or dict of them
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    named = {name: require_model(model) for name, model in canvas.labelled(models).items()}
    series = {name: m.parameters[m.n_units :] for name, m in named.items() if m.graph.n_edges}
    if not series:
        raise ValueError("There are no edges to draw.")
    labels = {"coupling J" if each.levels else coupling_label(each) for each in named.values()}
    label = labels.pop() if len(labels) == 1 else "coupling J"
    ax = canvas.histograms(canvas.axes_for(ax), series, label)
    ax.set(yscale="log", ylabel="share of edges")
    return ax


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


def _arranged(model: BoltzmannMachine, cluster: bool) -> tuple[Floats, Any, Any]:
    """Return the part of J worth showing, and the units of its rows and of its columns."""
    visible, hidden = np.split(np.arange(model.n_units), [model.n_visible])
    if model.graph.is_restricted:
        block = model.parameters[model.n_units :].reshape(model.n_visible, model.n_hidden)
        if cluster:
            visible, hidden = visible[_similar_first(block)], hidden[_similar_first(block.T)]
        return block[np.ix_(visible, hidden - model.n_visible)], visible, hidden
    J = model.couplings
    if cluster:
        # A unit's own entry is raised, so that strongly coupled units look alike.
        profiles = J + np.diag(np.abs(J).max(axis=1))
        visible, hidden = (units[_similar_first(profiles[units])] for units in (visible, hidden))
    units = np.concatenate([visible, hidden])
    return J[np.ix_(units, units)], units, units


def unit_names(model: BoltzmannMachine) -> list[object]:
    """Name every unit: hidden ones as h0, h1, ..."""
    labels = (model.graph.labels or ())[model.n_visible :]
    hidden = labels or [f"h{j}" for j in range(model.n_hidden)]
    return [*(model.names or range(model.n_visible)), *hidden]


def _label_matrix(ax: Axes, model: BoltzmannMachine, rows: Any, columns: Any, moved: bool) -> None:
    """Name the rows and columns of `_arranged`, and mark where the hidden units begin."""
    names, restricted = unit_names(model), model.graph.is_restricted
    for which, units, kind in (("y", rows, "visible "), ("x", columns, "hidden ")):
        named = moved or (model.names is not None and not (restricted and which == "x"))
        label = f"{kind if restricted else ''}unit{', reordered' if moved else ''}"
        canvas.name_ticks(ax, which, [names[unit] for unit in units] if named else None, label)
    if model.n_hidden and not restricted:
        for line in (ax.axhline, ax.axvline):
            line(np.count_nonzero(rows < model.n_visible) - 0.5, color="black", linewidth=0.8)


def _filters(model: BoltzmannMachine, n_filters: int) -> Floats:
    graph = model.graph
    values = couplings.block(graph, model.parameters, graph.hidden or graph.visible, graph.visible)
    return values[np.argsort(-np.square(values).sum(axis=1), kind="stable")[:n_filters]]


def _similar_first(profiles: Floats) -> Any:
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(profiles) < 3:
        return np.arange(len(profiles))
    return leaves_list(linkage(profiles, "ward", optimal_ordering=len(profiles) <= 200))
