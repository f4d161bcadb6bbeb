"""Pictures of a model's couplings."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap

from boltzmann.models.arguments import require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas, framing, matrices, scales, tiles
from boltzmann.plot.edges import Edges, by_variable, coupling_label, is_table, of_table
from boltzmann.plot.filters import filters
from boltzmann.plot.snapshots import kept_models
from boltzmann.support.arguments import Floats, real_number, whole_number

_MOST_SQUARES, _MOST_TILED_SQUARES = 64, 7500
_BANDS = {"all edges": 0, "98%": 1, "80%": 10, "50%": 25}
_GROUND = "0.55"
_CORNERS = (-1, -1), (1, -1), (1, 1), (-1, 1)


def weights(
    model: Any,
    *,
    kind: str = "auto",
    shape: Sequence[int] | None = None,
    cluster: bool = False,
    order: Any = None,
    limit: float | None = None,
    percentile: float = 99.5,
    n_filters: int = 100,
    ax: Axes | None = None,
) -> Axes:
    """Draw the couplings J on a colour scale centred on zero.

    J is 2W for a `FullBM` and W for an `RBM`, so the two are on the same scale. With levels,
    a pair of variables shows the norm of its block in the zero-sum gauge, here as in `hinton` and
    `graph`. New axes are large enough for 150 names; where they do not fit, every so many is shown.

    Parameters
    ----------
    model : BoltzmannMachine or DataFrame
        A frame from `bz.edge_table` is drawn as a matrix. Couplings that are not certain, as
        `graph` defines it, are muted, and pairs that the data cannot inform are grey.
    kind : {"auto", "matrix", "filters"}
        "matrix" is J, with lines between the layers; for an RBM, its visible-hidden block.
        "filters" is one image per unit, of its couplings to the visible units, largest norm first:
        the hidden units if there are any, else the visible ones. Deeper layers are projected down
        through those below, and scaled to the first one's size. "auto" is "filters" if `shape` is
        given, or for hidden units over 64 or more unnamed visible units that form a square.
    shape : (int, int), optional
        Height and width of the visible units as an image. Up to a quarter as many units, such as
        labels, may follow the pixels, and are drawn as a strip below them.
    cluster : bool
        Order the matrix so that units with similar couplings are neighbours.
    order : Axes or sequence, optional
        The order of the visible units: the axes of an earlier matrix, or their names.
    limit : float, optional
        The size of J at which the colour scale ends.
    percentile : float
        With no `limit`, it ends at this percentile of the non-zero sizes, if there are over 1,000.
    n_filters : int
        The most filters to draw.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    canvas.one_of("kind", kind, ("auto", "matrix", "filters"))
    real_number("percentile", percentile, below=np.nextafter(100, 101))
    n_filters, limit = whole_number("n_filters", n_filters), scales.checked_limit(limit)
    if is_table(model):
        if kind == "filters" or shape is not None:
            raise ValueError("An edge table is drawn as a matrix. For filters, pass the model.")
        return _draw_table(of_table(model), cluster, order, limit, percentile, ax)
    label, is_signed, model = coupling_label(model), not model.levels, by_variable(model)
    wants_image = kind == "filters" or shape is not None
    wants_image |= _may_be_image(model, is_signed) and order is None
    bands = filters(model, n_filters) if wants_image and kind != "matrix" else {}
    image = tiles.image_shape(model.n_visible, shape, bool(bands), next(iter(bands.values()), None))
    if kind == "filters" and image is None:
        raise ValueError(f"Give shape=(height, width) to draw {model.n_visible} units as an image.")
    if image and bands:
        ax, values = canvas.axes_for(ax, (7.0, 6.0)), np.concatenate(list(bands.values()))
        drawn = tiles.draw_tiles(ax, bands, image, None, cmap=scales.SIGNED)
    else:
        matrix = matrices.of_model(model).arranged(cluster, order)
        ax, values = canvas.axes_for(ax, matrix.size), matrix.values
        drawn = matrix.draw(ax)
    scales.coupling_bar(ax, drawn, label, is_signed, limit or _end_of_scale(values, percentile))
    return framing.finished(ax)


def _may_be_image(model: BoltzmannMachine, is_signed: bool) -> bool:
    return model.n_hidden > 0 and model.names is None and is_signed


def _draw_table(
    edges: Edges, cluster: bool, order: Any, limit: float | None, percentile: float, ax: Axes | None
) -> Axes:
    values = edges.values * edges.is_informed
    matrix = matrices.of_visible(edges.matrix(values), edges.names).arranged(cluster, order)
    ax, cells = canvas.axes_for(ax, matrix.size), np.ix_(matrix.rows, matrix.columns)
    drawn = matrix.draw(ax)
    certain = values[edges.is_certain]
    limit = limit or _end_of_scale(certain if certain.any() else values, percentile)
    scales.coupling_bar(ax, drawn, edges.label, edges.is_signed, limit)
    # A veil over the cells: none, most of white, or grey.
    doubts = edges.matrix(2 - edges.is_informed.astype(int) - edges.is_certain)[cells]
    veils = ListedColormap([(1, 1, 1, 0), (0.97, 0.97, 0.97, 0.85), (0.7, 0.7, 0.7, 1)])
    if doubts.any():
        ax.imshow(veils(doubts), aspect=ax.get_aspect(), interpolation=scales.sharp(doubts))
    notes = ["uncertain ones are muted"] * bool((doubts == 1).any())
    notes += ["the data cannot inform the grey ones"] * bool((doubts == 2).any())
    return framing.finished(ax, "\n".join(filter(None, [edges.verdict, "; ".join(notes)])))


def _end_of_scale(values: Floats, percentile: float) -> float:
    sizes = np.abs(values[values != 0])
    return float(
        np.percentile(sizes, percentile) if len(sizes) > 1000 else sizes.max(initial=0) or 1
    )


def hinton(
    model: BoltzmannMachine,
    *,
    cluster: bool = False,
    shape: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw J as squares whose area is the size of J: white if positive, black if negative.

    Parameters
    ----------
    model : BoltzmannMachine
        Of more than 64 rows or columns, the 64 with the largest norm are shown. The longer side of
        an RBM's block lies along the longer side of the axes.
    cluster : bool
        As for `weights`.
    shape : (int, int), optional
        As for `weights`. An RBM on images gets one small diagram for each hidden unit.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    label, is_signed = coupling_label(require_model(model)), not model.levels
    model = by_variable(model)
    guess = model.graph.is_restricted and _may_be_image(model, is_signed) and not cluster
    most = max(1, _MOST_TILED_SQUARES // model.n_visible)
    strongest = next(iter(filters(model, most).values())) if guess or shape is not None else None
    if (
        image := tiles.image_shape(model.n_visible, shape, guess, strongest)
    ) and strongest is not None:
        values = tiles.tile_sheet(
            strongest, image, tiles.tile_columns(len(strongest), image), stretch=False
        )
        is_cut = len(strongest) < (model.n_hidden or model.n_visible)
        ax = canvas.axes_for(ax, (6.5, 0.5 + 6.5 * len(values) / values.shape[1]))
        ax.imshow(np.isnan(values), ListedColormap([_GROUND, "white"]), interpolation="nearest")
        ax.set_axis_off()
    else:
        whole = matrices.of_model(model).arranged(cluster, None)
        matrix = whole.strongest(_MOST_SQUARES)
        is_wide = not isinstance(ax, Axes) or ax.bbox.width >= ax.bbox.height
        if (len(matrix.rows) - len(matrix.columns)) * (1 if is_wide else -1) > 0:
            matrix = matrix.transposed()
        values, is_cut = matrix.values, matrix.values.size < whole.values.size
        cell = np.clip(5.5 / max(values.shape), 0.13, 0.45)
        size = np.maximum(cell * np.array(values.shape[::-1]) + matrix.margins, (4.5, 2))
        ax = canvas.axes_for(ax, size)
        matrix.label(ax)
    values, (down, across) = np.nan_to_num(values), values.shape
    (y, x), largest = np.nonzero(values), np.abs(values).max()
    halves = 0.47 * np.sqrt(np.abs(values[y, x]) / largest)
    corners = np.column_stack([x, y])[:, None] + halves[:, None, None] * _CORNERS
    faces = np.where(values[y, x] > 0, "white", "black").tolist()
    ax.add_collection(PolyCollection(list(corners), facecolors=faces, linewidths=0))
    ax.set(xlim=(-0.5, across - 0.5), ylim=(down - 0.5, -0.5), aspect=1, facecolor=_GROUND)
    notes = "; white is positive" * is_signed + "; strongest units only" * is_cut
    return framing.finished(ax, f"{label}, up to {largest:.3g}{notes}")


def weight_histogram(models: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the distribution of J over the edges, on a log scale.

    More than seven models are drawn as bands of percentiles, from one model to the next.

    Parameters
    ----------
    models : BoltzmannMachine, dict or list of them, Fit or History
        A fit needs ``monitor=bz.Monitor(keep_models=True)``.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    given, counted = kept_models(models)
    named = {name: require_model(model) for name, model in given.items()}
    series = {name: m.parameters[m.n_units :] for name, m in named.items() if m.graph.n_edges}
    if not series:
        raise ValueError("There are no edges to draw.")
    labels = {"coupling J" if each.levels else coupling_label(each) for each in named.values()}
    ax, label = canvas.axes_for(ax), labels.pop() if len(labels) == 1 else "coupling J"
    if len(series) > len(canvas.COLOURS):
        _draw_percentiles(ax, series)
        ax.set(xlabel=counted, ylabel=label)
    else:
        canvas.histograms(ax, series, label).set(yscale="log", ylabel="share of edges")
    return framing.finished(ax)


def _draw_percentiles(ax: Axes, series: dict[Any, Floats]) -> None:
    keys, tails = list(series), np.array(list(_BANDS.values()))
    is_rising = all(isinstance(key, Real) for key in keys) and keys == sorted(keys)
    x = np.array(keys if is_rising else range(len(keys)))
    levels = np.transpose([np.percentile(J, [*tails, *100 - tails, 50]) for J in series.values()])
    colours = colormaps["Blues"](np.linspace(0.15, 0.75, len(tails)))
    bands = [
        ax.fill_between(x, levels[i], levels[len(tails) + i], color=colour, linewidth=0)
        for i, colour in enumerate(colours)
    ]
    median = ax.plot(x, levels[-1], color="black", linewidth=1)
    ax.margins(x=0)
    if not is_rising:
        canvas.name_ticks(ax, "x", keys, "")
    ax.legend(
        [*bands, *median], [*_BANDS, "median"], loc="center left", bbox_to_anchor=(1, 0.5),
        frameon=False, fontsize=9,
    )  # fmt: skip
