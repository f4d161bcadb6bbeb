"""Axes, colours and labels that all figures share."""

import io
import math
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
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

from boltzmann.plot import lettering
from boltzmann.plot.lettering import literal
from boltzmann.plot.scales import colour_bar

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_MOST_POSITIONS = 25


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


def one_of(name: str, value: Any, choices: Sequence[str]) -> None:
    """Refuse an option that is not among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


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


def figure_of(draw: Callable[..., Any], size: tuple[float, float] | None = None) -> Figure:
    """Call ``draw(ax=...)`` on a figure that pyplot never sees.

    With no `size`, the figure has the one that the drawing would give to new axes.
    """
    figure = (Figure if size else _Unsized)(size, 120, layout="constrained")
    FigureCanvasAgg(figure)
    draw(ax=figure.add_subplot())
    return figure


def png_from(figure: Figure) -> bytes:
    """Render a figure."""
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=120)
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
