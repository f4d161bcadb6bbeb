"""Axes, colours and labels that all figures share."""

import io
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from boltzmann.support.arguments import whole_number

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
SIGNED = "RdBu_r"
GAP_COLOUR = "#9DB4C8"
_MOST_NAMES, _MOST_POSITIONS, _LONGEST_NAME = 60, 25, 28


def axes_for(ax: Axes | None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    """Return the given axes, or new ones in a figure of their own."""
    return ax if ax is not None else plt.subplots(figsize=size, layout="constrained")[1]


def colour(i: int) -> str:
    """Pick the colour of the i-th series."""
    return COLOURS[i % len(COLOURS)]


def line(i: int) -> dict[str, Any]:
    """Style the i-th line, with dashes that tell it apart without colour."""
    return {"color": colour(i), "linestyle": _DASHES[i % len(_DASHES)], "linewidth": 1.4}


def rule(draw: Callable[..., Any]) -> None:
    """Mark zero with ``ax.axhline`` or ``ax.axvline``."""
    draw(0, color="grey", linewidth=0.8, zorder=0)


def histograms(ax: Axes, series: Mapping[str, NDArray[Any]], label: str) -> Axes:
    """Draw outlines on shared bins, each as shares of its own values."""
    pooled = np.concatenate(list(series.values()))
    spread = min(float(np.ptp(values)) for values in series.values()) or np.inf
    edges = np.histogram_bin_edges(pooled, int(np.clip(20 * np.ptp(pooled) / spread, 30, 120)))
    shares = [np.histogram(values, edges)[0] / len(values) for values in series.values()]
    legend(ax, [ax.stairs(each, edges, **line(i)) for i, each in enumerate(shares)], series)
    ax.set(xlabel=label, ylabel="share")
    return ax


def curves(ax: Axes, series: Mapping[Any, tuple[Any, Any]]) -> None:
    """Draw a line through each (x, y), with a legend."""
    legend(ax, [ax.plot(*xy, **line(i))[0] for i, xy in enumerate(series.values())], series)


def png_of(draw: Callable[..., Any], size: tuple[float, float]) -> bytes:
    """Call ``draw(ax=...)`` on a figure that pyplot never sees, and render it."""
    figure, buffer = Figure(size, layout="constrained"), io.BytesIO()
    draw(ax=figure.add_subplot())
    figure.savefig(buffer, format="png", dpi=120)
    return buffer.getvalue()


def literal(name: object) -> str:
    """Make a user's name safe to draw: never read as mathematics, and not too long."""
    text = " ".join(str(name).split())
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[1 - _LONGEST_NAME // 2 :]}"
    return text.replace("$", r"\$")


def labelled(items: Any) -> Mapping[Any, Any]:
    """Treat one item as a dict with a single, empty label."""
    return items if isinstance(items, dict) else {"": items}


def legend(ax: Axes, artists: Iterable[Any], labels: Iterable[object]) -> None:
    """Add a legend of the artists whose label is not empty."""
    pairs = zip(artists, labels, strict=True)
    if named := {artist: literal(label) for artist, label in pairs if label != ""}:
        drawn = ax.legend(named, named.values(), framealpha=0.7, edgecolor="none", fontsize=9)
        for handle in drawn.get_lines():  # a crowded plot's dots are too faint to serve as a key
            handle.set(markersize=6, alpha=1)


def name_ticks(ax: Axes, which: str, names: Sequence[Any] | None, label: str) -> None:
    """Put one name per unit on the x or y axis if they fit, and otherwise unit numbers."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    are_positions = (
        names and all(isinstance(name, int) for name in names) and list(names) == sorted(names)
    )
    if names is None or len(names) > (_MOST_POSITIONS if are_positions else _MOST_NAMES):
        axis.set_major_locator(MaxNLocator("auto", integer=True))
        axis.set_label_text(label)
        if names and are_positions:
            axis.set_major_formatter(
                lambda at, _: str(names[int(at)]) if 0 <= at < len(names) else ""
            )
        return
    size = min(9.0, 300 / len(names))
    turn = 90 if which == "x" and max(len(str(name)) for name in names) > 2 else 0
    axis.set_ticks(range(len(names)), [literal(n) for n in names], fontsize=size, rotation=turn)


def image_shape(n_units: int, shape: Sequence[int] | None, guess: bool) -> tuple[int, int] | None:
    """Check an image shape. With `guess`, a large square number of units is taken as a square."""
    if shape is None:
        side = math.isqrt(n_units)
        return (side, side) if guess and side >= 8 and side**2 == n_units else None
    if np.shape(shape) != (2,) or math.prod(shape) != n_units:
        raise ValueError(f"shape must be (height, width) with {n_units} pixels, not {shape}.")
    return whole_number("The height", shape[0]), whole_number("The width", shape[1])


def draw_tiles(
    ax: Axes, rows: NDArray[Any], shape: tuple[int, int], columns: int | None, **style: Any
) -> Any:
    """Draw rows as a grid of images on one colour scale, and return the Matplotlib image."""
    height, width = shape
    columns = columns or math.ceil(math.sqrt(len(rows) * height / width))
    n_lines = -(-len(rows) // columns)
    # Small images are enlarged, so that the gap between them is thinner than a pixel.
    zoom = -(-24 // max(shape))
    images = rows.reshape(-1, height, width).repeat(zoom, axis=1).repeat(zoom, axis=2)
    grid = np.full((n_lines * columns, height * zoom + 1, width * zoom + 1), np.nan)
    grid[: len(rows), :-1, :-1] = images
    sheet = grid.reshape(n_lines, columns, *grid.shape[1:]).swapaxes(1, 2)
    sheet = np.pad(sheet.reshape(n_lines * grid.shape[1], -1), (1, 0), constant_values=np.nan)
    colours = plt.get_cmap(style.pop("cmap")).with_extremes(bad=GAP_COLOUR)
    ax.set_axis_off()
    return ax.imshow(sheet, cmap=colours, **style)


def colour_bar(ax: Axes, image: Any, label: str, extend: str = "neither") -> Any:
    """Add a colour bar as tall as the axes."""
    bar_axes = ax.inset_axes((1.03, 0.0, 0.035, 1.0))
    return ax.figure.colorbar(image, cax=bar_axes, label=label, extend=extend)
