"""Pictures of states."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from boltzmann.inference.imputation import impute
from boltzmann.inference.mean_field import features
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas, framing, lettering, scales, tiles
from boltzmann.plot.matrices import mark_layers
from boltzmann.sampling.run import Run
from boltzmann.structure.categorical import Categorical
from boltzmann.structure.frames import as_array, column_names
from boltzmann.structure.grey import read_rows_or_grey
from boltzmann.structure.labels import is_a
from boltzmann.structure.levels import labels_of_levels, level_numbers, read_levels
from boltzmann.structure.rows import Rows, evenly_spaced
from boltzmann.support.arguments import whole_number

_ON_IN_BLACK: dict[str, Any] = {"cmap": "gray_r", "vmin": 0, "vmax": 1}


def samples(
    rows: Any, *, shape: Sequence[int] | None = None, n_rows: int = 64, ax: Axes | None = None
) -> Axes:
    """Draw visible states, on in black: as a grid of images, or else one line per state.

    Parameters
    ----------
    rows : Run or array_like of shape (n, n_visible)
        States in either coding, or probabilities. A run of a model with levels, or a frame of
        Categorical columns, gets a colour for each level.
    shape : (int, int), optional
        Height and width of an image. 64 or more unnamed units that form a square need none.
        A few units, such as labels, may follow the pixels, and are drawn as a strip below them.
    n_rows : int
        The most rows to draw, from the first.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    names = rows.model.names if isinstance(rows, Run) else column_names(rows)
    n_rows, variables = whole_number("n_rows", n_rows), _variables_of(rows)
    if variables:
        table = (
            rows.visible if isinstance(rows, Run) else level_numbers("rows", rows, variables, None)
        )
        return _draw_levels(ax, {"": table[:n_rows]}, variables, names)
    levels = _grey_levels(rows, n_rows)
    image = tiles.image_shape(levels.shape[1], shape, names is None, levels)
    ax = canvas.axes_for(ax, (6.0, 6.0) if image else _table_size(names))
    if image is not None:
        tiles.draw_tiles(ax, levels, image, None, **_ON_IN_BLACK)
    else:
        _bands_as_table(ax, {"": levels}, names)
    return framing.finished(ax)


def inpainting(
    model: BoltzmannMachine,
    rows: Any,
    original: Any = None,
    *,
    shape: Sequence[int] | None = None,
    n_rows: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw rows with their gaps, the probabilities that fill them, and one draw.

    Parameters
    ----------
    model : BoltzmannMachine
    rows : array_like, shape (n, n_visible)
        With NaN in the gaps.
    original : array_like, shape (n, n_visible), optional
        The whole rows, to draw above.
    shape : (int, int), optional
        Height and width of an image. 64 or more unnamed units that form a square need none.
        Other rows are drawn as lines of a table.
    n_rows : int
        The most rows to draw, from the first.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    n, picked = require_model(model).n_visible, slice(whole_number("n_rows", n_rows))
    read = read_visible(model, "rows", rows)
    if isinstance(variables := model.unit_type, Categorical):
        gappy = read.take(picked).values(variables)
        bands = (
            {}
            if original is None
            else {
                "original": read_visible(model, "original", original).take(picked).values(variables)
            }
        )
        bands |= {"with gaps": gappy, "likeliest": impute(model, gappy, likeliest=True, seed=0)}
        bands["one draw"] = impute(model, gappy, n_draws=1, seed=0)[0]
        return _draw_levels(ax, bands, variables, model.names)
    gappy = np.atleast_2d(as_array("rows", rows, model.names))[picked]
    bands = {}
    if original is not None:
        bands["original"] = _grey_levels(as_array("original", original, model.names), n_rows)
        if bands["original"].shape != gappy.shape:
            raise ValueError("original must have the same shape as rows.")
    bands["with gaps"] = known = _grey_levels(gappy, n_rows)
    bands["probability"] = np.where(np.isnan(gappy), impute(model, gappy, seed=0), known)
    bands["one draw"] = _grey_levels(impute(model, gappy, n_draws=1, seed=0)[0], n_rows)
    image = tiles.image_shape(n, shape, model.names is None, bands["one draw"]) or (1, n)
    if image[0] == 1:
        _bands_as_table(ax := canvas.axes_for(ax, _table_size(model.names)), bands, model.names)
    else:
        ax = canvas.axes_for(ax, (8.0, 3.8))
        tiles.draw_tiles(ax, bands, image, len(gappy), **_ON_IN_BLACK)
    return framing.finished(ax)


def _table_size(names: Any) -> tuple[float, float]:
    """Choose a figure's inches so that the columns' names fit, if they are not too many."""
    return max(6.5, 2 + lettering.inches_for(len(names or ()))), 6.0


def _variables_of(rows: Any) -> Categorical | None:
    if isinstance(rows, Run):
        return rows.model.unit_type if isinstance(rows.model.unit_type, Categorical) else None
    has_levels = is_a(rows, "pandas", "DataFrame") and (rows.dtypes == "category").all()
    return read_levels(rows, None) if has_levels else None


def _draw_levels(
    ax: Axes | None, bands: dict[str, Any], variables: Categorical, names: Any
) -> Axes:
    ax = canvas.axes_for(ax, _table_size(names))
    n, labels = max(variables.levels), labels_of_levels(variables)
    colours = colormaps["viridis" if n < 12 else "turbo"].resampled(n).with_extremes(bad="white")
    _bands_as_table(ax, bands, names, {"cmap": colours, "vmin": -0.5, "vmax": n - 0.5})
    is_shared = len(set(labels)) == 1
    bar = scales.colour_bar(ax, ax.images[-1], "level" if is_shared else "number of the level")
    lettering.name_ticks(bar.ax.yaxis, labels[0] if is_shared else range(n))
    ax.set_xlabel(ax.get_xlabel() and "variable")
    return framing.finished(ax)


def _bands_as_table(ax: Axes, bands: dict[str, Any], names: Any, style: Any = None) -> None:
    style = style or _ON_IN_BLACK | {
        "cmap": colormaps["gray_r"].with_extremes(bad=canvas.colour(5))
    }
    table = np.concatenate(list(bands.values()))
    height = len(table) // len(bands)
    ax.imshow(table, aspect="auto", interpolation="nearest", **style)
    for band in range(1, len(bands)):
        ax.axhline(band * height - 0.5, color=canvas.colour(1), linewidth=2)
    if len(bands) > 1:
        ax.set_yticks(height * (np.arange(len(bands)) + 0.5) - 0.5, list(bands))
    else:
        canvas.name_ticks(ax, "y", None, "sample")
    canvas.name_ticks(ax, "x", names, "visible unit")


def hidden_activity(
    model: BoltzmannMachine,
    data: Any,
    *,
    layer: int | None = None,
    n_rows: int = 200,
    ax: Axes | None = None,
) -> Axes:
    """Draw p(h_j on | row) for rows of the data, with the most active units first.

    A unit that is always on or always off shows as a plain stripe. Layers are sorted apart.

    Parameters
    ----------
    model, data, layer
        As for `bz.features`.
    n_rows : int
        The most rows to draw, at even intervals.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    n, most = require_model(model).n_visible, whole_number("n_rows", n_rows)
    rows = read_rows_or_grey("data", data, n, model.unit_type, model.names)
    if isinstance(rows, Rows):
        levels: Any = rows.spread(most)
    else:
        levels = rows.reshape(-1, n)[evenly_spaced(rows.size // n, most)]
    activity = features(model.to_binary(), levels, layer=layer)
    sizes = [len(each) for each in model.graph.layers[1:]] if layer is None else [activity.shape[1]]
    layers = np.repeat(np.arange(len(sizes)) + 1, sizes)
    ax, order = canvas.axes_for(ax, (6.5, 4.5)), np.lexsort((-activity.mean(axis=0), layers))
    mark_layers(ax, layers)
    drawn = ax.imshow(
        activity[:, order], cmap="cividis", vmin=0, vmax=1, aspect="auto", interpolation="nearest"
    )
    canvas.name_ticks(ax, "x", None, "hidden unit, by rank of mean activity")
    canvas.name_ticks(ax, "y", None, "row")
    scales.colour_bar(ax, drawn, "p(on | row)")
    return framing.finished(ax)


def _grey_levels(rows: Any, n_rows: int) -> Any:
    """Put the first rows on a scale from 0 (off) to 1 (on)."""
    values = rows.visible if isinstance(rows, Run) else as_array("rows", rows)
    if values.ndim not in (1, 2) or 0 in values.shape:
        raise ValueError(f"rows must have shape (n, n_visible), not {values.shape}.")
    values = values[None] if values.ndim == 1 else values[:n_rows]
    levels = np.asarray(values.toarray() if hasattr(values, "toarray") else values, float)
    if (np.abs(levels) > 1).any():
        raise ValueError(
            f"rows must lie between -1 and 1, not reach {np.nanmax(np.abs(levels)):g}."
        )
    return (levels + 1) / 2 if (levels < 0).any() else levels
