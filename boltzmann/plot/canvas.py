"""Axes, colours and labels that all figures share."""

import io
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox, ScaledTranslation, blended_transform_factory
from numpy.typing import NDArray

from boltzmann.plot import lettering
from boltzmann.plot.lettering import literal
from boltzmann.support.arguments import real_number, whole_number

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
SIGNED = "RdBu_r"
GAP_COLOUR = "#9DB4C8"
_MOST_POSITIONS = 25
_MOST_UNITS_PER_PIXEL = 1.25
_FITTING_ROUNDS, _OUTWARDS = 8, np.array([[-1], [1]])


class _Unsized(Figure):
    """A figure that takes the size that its drawing asks for."""


def axes_for(ax: Axes | None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    """Return the given axes, or new ones in a figure of their own."""
    if ax is None:
        return plt.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    if isinstance(ax.figure, _Unsized):
        ax.figure.set_size_inches(size)
    return ax


def finished(ax: Axes, title: str = "") -> Axes:
    """Add a title, and see that ticks stay apart and that nothing around the axes is cut off."""
    for axis in (ax.xaxis, ax.yaxis):
        lettering.keep_ticks_apart(axis)
    figure, aspect = ax.figure.figure, ax.get_aspect()
    engine = figure.get_layout_engine()
    _set_title(ax, title)
    if engine and aspect != "auto":
        # An engine takes the slack round a fixed aspect for room, unless it starts from a fit.
        ax.set_aspect("auto")
        engine.execute(figure)
        ax.set_aspect(aspect)
        ax.apply_aspect()
        _set_title(ax, title)
    for _ in range(_FITTING_ROUNDS if ax.get_subplotspec() and not engine else 0):
        drawn, room = ax.get_tightbbox() or ax.bbox, _room_of(ax)
        spill = (drawn.get_points() - room.get_points()) * _OUTWARDS
        box = ax.bbox.get_points() - np.where(spill > 0, spill + 3, 0) * _OUTWARDS
        if (spill <= 0).all() or (box[1] - box[0] < 0.15 * np.array(room.size)).any():
            break
        ax.set_position(Bbox(box).transformed(ax.figure.transSubfigure.inverted()))
        ax.set_in_layout(True)
        _set_title(ax, title)
    return ax


def _set_title(ax: Axes, title: str) -> None:
    if title:
        letters = max(20, int(lettering.points(ax)[0] / 5))
        lines = (textwrap.fill(line, letters) for line in title.splitlines())
        ax.set_title("\n".join(lines), fontsize=9)


def _room_of(ax: Any) -> Bbox:
    """Find the part of the figure that is nearer to these axes' cell than to any other."""
    cell = ax.get_subplotspec().get_topmost_subplotspec()
    bottoms, tops, lefts, rights = cell.get_gridspec().get_grid_positions(ax.figure)
    # Most labels are to the left and below, so the gaps go mostly to the cell right of and above.
    across = np.r_[0, 0.8 * rights[:-1] + 0.2 * lefts[1:], 1]
    down = np.r_[1, 0.4 * bottoms[:-1] + 0.6 * tops[1:], 0]
    lines, columns = cell.rowspan, cell.colspan
    corners = [across[columns.start], down[lines.stop]], [across[columns.stop], down[lines.start]]
    return Bbox(corners).transformed(ax.figure.transSubfigure)


def one_of(name: str, value: Any, choices: Sequence[str]) -> None:
    """Refuse an option that is not among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def checked_limit(limit: Any) -> float | None:
    """Check the end of a colour scale."""
    if limit is not None and not real_number("limit", limit):
        raise ValueError("limit must be above 0.")
    return limit if limit is None else float(limit)


def colour(i: int) -> str:
    """Pick the colour of the i-th series."""
    return COLOURS[i % len(COLOURS)]


def line(i: int) -> dict[str, Any]:
    """Style the i-th line, with dashes that tell it apart without colour."""
    return {"color": colour(i), "linestyle": _DASHES[i % len(_DASHES)], "linewidth": 1.4}


def rule(draw: Callable[..., Any]) -> None:
    """Mark zero with ``ax.axhline`` or ``ax.axvline``."""
    draw(0, color="grey", linewidth=0.8, zorder=0)


def is_progression(labels: Iterable[Any]) -> bool:
    """Tell whether series get ordered colours: the palette is too short, or numbers label them."""
    labels = list(labels)
    are_numbers = all(isinstance(label, Real) for label in labels)
    return len(labels) > (3 if are_numbers else len(COLOURS))


def lines(labels: Iterable[Any]) -> list[dict[str, Any]]:
    """Style a line for each label."""
    labels = list(labels)
    if is_progression(labels):
        return [
            {"color": shade, "linestyle": "-", "linewidth": 1.2} for shade in shades(len(labels))
        ]
    return [line(i) for i in range(len(labels))]


def shades(n: int) -> list[Any]:
    """Pick colours in order, from dark to light."""
    return list(map(tuple, colormaps["viridis"](np.linspace(0, 0.9, n))))


def key(ax: Axes, artists: Iterable[Any], labels: Iterable[Any], title: str = "") -> None:
    """Say which of the `lines` is which: by a legend, or for a progression by a colour bar."""
    if not is_progression(labels := list(labels)):
        return legend(ax, artists, labels)
    scale = ScalarMappable(Normalize(-0.5, len(labels) - 0.5), ListedColormap(shades(len(labels))))
    texts = [f"{label:.6g}" if isinstance(label, float) else label for label in labels]
    lettering.name_ticks(colour_bar(ax, scale, title).ax.yaxis, texts, smallest=8)


def histograms(ax: Axes, series: Mapping[Any, NDArray[Any]], label: str) -> Axes:
    """Draw outlines on shared bins, each as shares of its own values."""
    pooled = np.concatenate(list(series.values()))
    spread = min(float(np.ptp(values)) for values in series.values()) or np.inf
    finest = np.clip(2 * np.sqrt(max(map(len, series.values()))), 30, 120)
    edges = np.histogram_bin_edges(pooled, int(np.clip(20 * np.ptp(pooled) / spread, 30, finest)))
    shares = [np.histogram(values, edges)[0] / len(values) for values in series.values()]
    styled = zip(shares, lines(series), strict=True)
    key(ax, [ax.stairs(each, edges, **style) for each, style in styled], series)
    ax.set(xlabel=label, ylabel="share")
    return ax


def curves(ax: Axes, series: Mapping[Any, tuple[Any, Any]], title: str = "") -> None:
    """Draw a line through each (x, y), with a key. A lone point is a dot."""
    styled = zip(series.values(), lines(series), strict=True)
    drawn = [ax.plot(x, y, marker="o" * (len(x) == 1), **style)[0] for (x, y), style in styled]
    key(ax, drawn, series, title)


def log_x(ax: Axes, low: float, high: float) -> None:
    """Make the x axis logarithmic with plain numbers, unless it is too narrow to have ticks."""
    if high >= 5 * low:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.xaxis.set_major_formatter("{x:,.10g}")


def png_of(draw: Callable[..., Any], size: tuple[float, float] | None = None) -> bytes:
    """Call ``draw(ax=...)`` on a figure that pyplot never sees, and render it.

    With no `size`, the figure has the one that the drawing would give to new axes.
    """
    figure, buffer = (Figure if size else _Unsized)(size, 120, layout="constrained"), io.BytesIO()
    FigureCanvasAgg(figure)
    draw(ax=figure.add_subplot())
    figure.savefig(buffer, format="png", dpi=120)
    return buffer.getvalue()


def labelled(items: Any) -> Mapping[Any, Any]:
    """Treat a list as a dict by position, and one item as a dict with a single, empty label."""
    if isinstance(items, list | tuple):
        items = dict(enumerate(items))
    if isinstance(items, dict) and not items:
        raise ValueError("The dict or list is empty, so there is nothing to draw.")
    return items if isinstance(items, dict) else {"": items}


def legend(ax: Axes, artists: Iterable[Any], labels: Iterable[object]) -> None:
    """Add a legend of the artists that have a label and something to show."""
    pairs = (pair for pair in zip(artists, labels, strict=True) if not _is_blank(pair[0]))
    if named := {artist: text for artist, label in pairs if (text := _entry(label))}:
        drawn = ax.legend(named, named.values(), framealpha=0.7, edgecolor="none", fontsize=9)
        for handle in drawn.get_lines():  # a crowded plot's dots are too faint to serve as a key
            handle.set(markersize=6, alpha=1)


def _entry(label: object) -> str:
    """Word a legend's entry. The parts of a tuple are shortened one by one."""
    parts = label if isinstance(label, tuple) else (label,)
    return ", ".join(filter(None, map(literal, parts)))


def _is_blank(artist: Any) -> bool:
    """Tell whether a line on the axes has no point. One that is not on them is only a key."""
    is_drawn = isinstance(artist, Line2D) and artist.axes is not None
    return is_drawn and not np.isfinite(artist.get_xydata()).all(axis=1).any()


def legend_below(ax: Axes, artists: Sequence[Any], labels: Sequence[object], drop: int = 0) -> Any:
    """Add a legend so many points under the axes, in as many columns as fit."""
    texts = list(map(literal, labels))
    fitting = lettering.points(ax)[0] / 9 / (max(map(lettering.width, texts)) + 3)
    lowered = ax.transAxes + ScaledTranslation(0, -drop / 72, ax.figure.dpi_scale_trans)
    return ax.legend(
        artists, texts, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=lowered,
        ncols=math.ceil(len(texts) / math.ceil(len(texts) / max(1, int(fitting)))), frameon=False,
        fontsize=9, handlelength=1.2, handletextpad=0.4, columnspacing=1.2,
    )  # fmt: skip


def name_ticks(ax: Axes, which: str, names: Sequence[Any] | None, label: str) -> None:
    """Put the units' names on the x or y axis, or a label and their numbers."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    if names is None or (len(names) > _MOST_POSITIONS and list(names) == [*range(len(names))]):
        axis.set_major_locator(
            MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        )
    else:
        lettering.name_ticks(axis, names)
    if names is None or all(isinstance(name, int) for name in names):
        axis.set_label_text(label)


def image_shape(
    n_units: int, shape: Sequence[int] | None, guess: bool, rows: Any = None
) -> tuple[int, int] | None:
    """Check an image shape. A few units, such as labels, may follow the pixels.

    With `guess`, a large square number of units is taken as a square. So are the first of a few
    more, if `rows` look like images there.
    """
    if shape is None:
        side = math.isqrt(n_units)
        if not guess or side < 8:
            return None
        if side**2 == n_units:
            return side, side
        sides = [each for each in range(8, side + 1) if n_units <= _MOST_UNITS_PER_PIXEL * each**2]
        return next(((s, s) for s in sides if rows is not None and _are_images(rows, s)), None)
    sides = [whole_number("A side of shape", side) for side in np.ravel(shape)]
    if len(sides) != 2 or not 1 <= n_units / math.prod(sides) <= _MOST_UNITS_PER_PIXEL:
        raise ValueError(
            f"shape must be (height, width) with {n_units} pixels, or a few less if labels follow "
            f"them, not {shape}."
        )
    return sides[0], sides[1]


def _are_images(rows: NDArray[Any], side: int) -> bool:
    """Tell whether cells are much more like those one line on than those a little off."""
    cells = np.nan_to_num(rows[:, : side**2] - np.nanmean(rows))
    cells = cells - cells.mean(axis=0)
    at = [np.mean(cells[:, lag:] * cells[:, :-lag]) for lag in range(side - 3, side + 4)]
    return bool(np.argmax(at) == 3 and at[3] - max(at[0], at[-1]) > 0.15 * cells.var())


def tile_sheet(
    rows: NDArray[Any], shape: tuple[int, int], columns: int, zoom: int = 1
) -> NDArray[Any]:
    """Arrange rows as images with NaN between them, and any units beyond the pixels below each."""
    height, width = shape
    images = rows[:, : height * width].reshape(-1, *shape).repeat(zoom, axis=1).repeat(zoom, axis=2)
    if n_more := rows.shape[1] - height * width:
        across = min(n_more, width * zoom)
        cell = width * zoom // across
        more = np.pad(rows[:, -n_more:], ((0, 0), (0, -n_more % across)), constant_values=np.nan)
        strips = more.reshape(len(rows), -1, across).repeat(cell, axis=1)
        strips = strips[:, :, np.arange(width * zoom) * across // (width * zoom)]
        images = np.concatenate([images, np.full_like(images[:, :1], np.nan), strips], axis=1)
    gap = 2 if n_more else 1  # wider than the one above the strip
    after = ((0, -len(rows) % columns), (0, gap), (0, gap))
    grid = np.pad(images, after, constant_values=np.nan)
    sheet = grid.reshape(-1, columns, *grid.shape[1:]).swapaxes(1, 2)
    return np.pad(sheet.reshape(-1, columns * grid.shape[2]), (1, 0), constant_values=np.nan)


def tile_columns(n_tiles: int, shape: tuple[int, int]) -> int:
    """Choose the number of columns that makes a sheet about square."""
    return min(n_tiles, math.ceil(math.sqrt(n_tiles * shape[0] / shape[1])))


def draw_tiles(
    ax: Axes, rows: Any, shape: tuple[int, int], columns: int | None, **style: Any
) -> Any:
    """Draw rows as a grid of images on one colour scale, and return the Matplotlib image.

    A dict of rows is drawn as named bands, one below the other.
    """
    bands = rows if isinstance(rows, dict) else {"": rows}
    columns = columns or tile_columns(sum(map(len, bands.values())), shape)
    # Small images are enlarged, so that the gap between them is thinner than a pixel.
    zoom = -(-24 // max(shape))
    sheets = [tile_sheet(np.asarray(band, float), shape, columns, zoom) for band in bands.values()]
    colours = plt.get_cmap(style.pop("cmap")).with_extremes(bad=GAP_COLOUR)
    image = ax.imshow(np.concatenate(sheets), cmap=colours, **style)
    if len(bands) == 1:
        ax.set_axis_off()
        return image
    heights = np.array(list(map(len, sheets)))
    for end in heights.cumsum()[:-1]:
        ax.axhline(end - 0.5, color="black", linewidth=1.5)
    ax.set(xticks=[], frame_on=False)
    ax.set_yticks(heights.cumsum() - heights / 2, list(bands))
    ax.tick_params(length=0)
    return image


def colour_bar(ax: Axes, image: Any, label: str, extend: str = "neither", height: float = 1) -> Any:
    """Add a colour bar whose height is a share of the axes'."""
    inches_beside = ax.figure.dpi_scale_trans + ScaledTranslation(1, 0, ax.transAxes)  # type: ignore[arg-type]
    beside = blended_transform_factory(inches_beside, ax.transAxes)
    bar_axes = ax.inset_axes((0.12, (1 - height) / 2, 0.16, height), transform=beside)
    bar = ax.figure.colorbar(image, cax=bar_axes, label=label, extend=extend)
    bar_axes.yaxis.set_offset_position("left")
    lettering.keep_ticks_apart(bar_axes.yaxis)
    return bar


def coupling_bar(
    ax: Axes, drawn: Any, label: str, is_signed: bool, limit: float, height: float = 1,
    palest: float = 0,
) -> None:  # fmt: skip
    """Colour couplings on a scale that is white at zero, or so far from white, and add its bar."""
    depths = np.linspace(palest, 1, 128)
    colours = ListedColormap(
        colormaps[SIGNED](0.5 + np.r_[-depths[::-1][: 128 * is_signed], depths] / 2)
    )
    drawn.set(cmap=colours.with_extremes(bad=GAP_COLOUR), clim=(-limit * is_signed, limit))
    is_beyond = (np.ma.abs(drawn.get_array()) > limit).any()
    colour_bar(
        ax, drawn, label, ("both" if is_signed else "max") if is_beyond else "neither", height
    )


def sharp(cells: NDArray[Any]) -> str:
    """Choose an image's interpolation: crisp cells, unless some might fall between the pixels."""
    return "nearest" if min(cells.shape) <= 300 else "antialiased"
