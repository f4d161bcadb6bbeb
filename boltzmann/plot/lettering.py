"""Text that stays legible: measured each time a figure is drawn, so at any size and zoom."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cbook import is_math_text
from matplotlib.font_manager import FontProperties
from matplotlib.patheffects import withStroke
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedFormatter, Locator

from boltzmann.support.arguments import Floats

#: The most units for which a new figure grows, so as to name them all.
MOST_NAMES = 150
#: Font sizes in points, and the height of a line in font sizes.
SMALLEST, LARGEST, LINE = 6.0, 9.0, 1.2
_LONGEST_NAME = 28
# Where a name may stand: so many lines away from its point, in any of these directions.
_REACHES, _ANGLES = (0, 0.7, 1.5, 2.5, 4, 6), np.radians(np.arange(0, 360, 22.5))


def literal(name: object) -> str:
    """Make a user's name safe to draw: never read as mathematics, and not too long."""
    text = " ".join(str(name).split())
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[1 - _LONGEST_NAME // 2 :]}"
    return text.replace("$", r"\$")


def width(text: str) -> float:
    """Measure a line of text in font sizes, with room for its rounding to pixels."""
    return 1.1 * _width(text, FontProperties(size=1))


@lru_cache(4096)
def _width(text: str, font: FontProperties) -> float:
    return text_to_path.get_text_width_height_descent(text, font, is_math_text(text))[0]


def points(ax: Axes) -> Floats:
    """Measure the width and the height of axes."""
    return np.array(ax.bbox.size) * 72 / ax.figure.dpi


def inches_for(n_names: int) -> float:
    """Measure the room that a column of names needs: none if they are too many to show."""
    return 1.1 * n_names * SMALLEST * LINE / 72 * (n_names <= MOST_NAMES)


def name_ticks(axis: Any, names: Sequence[Any], smallest: float = SMALLEST) -> None:
    """Name the positions 0, 1, ... of an axis: all if they fit, and else every so many."""
    texts = [literal(name) for name in names]
    is_upright = axis.axis_name == "y" or max(map(len, texts)) <= 2
    is_upright |= len(texts) * LARGEST * (max(map(width, texts)) + 1) < 0.7 * points(axis.axes)[0]
    room = max(map(width, texts)) + 0.4 if is_upright and axis.axis_name == "x" else LINE
    if len(texts) > 40 and room > LINE:
        is_upright, room = False, LINE
    axis.set_tick_params(labelsize=LARGEST, labelrotation=0 if is_upright else 90, length=2, pad=2)
    axis.set_major_locator(_Names(len(texts), room, smallest))
    axis.set_major_formatter(lambda at, _: texts[round(at)] if -0.5 < at < len(texts) - 0.5 else "")


class _Names(Locator):
    """Shrinks the names until they fit, and at the smallest size leaves some out."""

    def __init__(self, n: int, room: float, smallest: float) -> None:
        self._n, self._room, self._smallest, self._size = n, room, smallest, LARGEST

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        fitting = max(points(axis.axes)[int(axis.axis_name == "y")], 1) / (high - low) / self._room
        size = axis.majorTicks[0].label1.get_fontsize()
        wanted = float(np.clip(math.floor(4 * fitting) / 4, self._smallest, LARGEST))
        if size == self._size != wanted:  # a size that the user has set stays
            size = self._size = wanted
            axis.set_tick_params(labelsize=size)
        stop = min(self._n, math.floor(high) + 1)
        return np.arange(max(0, math.ceil(low)), stop, math.ceil(size / fitting))


def keep_ticks_apart(axis: Axis) -> None:
    """Leave out ticks whose labels would touch. Matplotlib takes every label to be short."""
    ticks, words = axis.get_major_locator(), axis.get_major_formatter()
    if not isinstance(ticks, _Names | _Apart) and not isinstance(words, FixedFormatter):
        axis.set_major_locator(_Apart(ticks))


class _Apart(Locator):
    def __init__(self, ticks: Locator) -> None:
        self._ticks = ticks

    def __call__(self) -> Any:
        axis: Any = self.axis
        (low, high), ticks = sorted(axis.get_view_interval()), np.asarray(self._ticks())
        slack, side = 1e-9 * (high - low), int(axis.axis_name == "y")
        seen = ticks[(ticks >= low - slack) & (ticks <= high + slack)]
        if len(seen) < 2:
            return ticks
        scaled = axis.get_transform().transform(np.r_[low, high, seen])
        at = scaled[2:] / (scaled[1] - scaled[0]) * points(axis.axes)[side]
        label, texts = axis.majorTicks[0].label1, axis.get_major_formatter().format_ticks(seen)
        is_along = bool(label.get_rotation()) == bool(side)
        room = label.get_fontsize() * np.array(
            [width(t) + 0.4 if is_along else LINE for t in texts]
        )
        for step in range(1, len(seen)):
            if (np.abs(np.diff(at[::step])) >= (room[::step][1:] + room[::step][:-1]) / 2).all():
                return ticks if step == 1 else seen[::step]
        return seen[:1]

    def set_params(self, **parameters: Any) -> None:
        self._ticks.set_params(**parameters)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self._ticks.nonsingular(v0, v1)

    def view_limits(self, vmin: float, vmax: float) -> tuple[float, float]:
        return self._ticks.view_limits(vmin, vmax)


class PointNames(Artist):
    """Puts each name where it covers no point and no other name, or else leaves it out.

    Parameters
    ----------
    places : ndarray, shape (n_points, 2)
    names : dict
        The names of some points by their numbers, the most important first.
    radius : float
        Of a point's marker, in points.
    sides : ndarray of shape (n_points,), optional
        For points in columns: -1 to keep a name on the left, and 1 on the right.
    """

    def __init__(
        self, ax: Axes, places: Floats, names: dict[int, Any], radius: float, sides: Any = None
    ) -> None:
        super().__init__()
        self._ax, self._places, self._radius, self._sides = ax, places, radius, sides
        style: dict[str, Any] = {"ha": "center", "va": "center", "zorder": 5, "in_layout": False}
        style["path_effects"] = [withStroke(linewidth=2, foreground="white", alpha=0.85)]
        self._texts = {
            i: ax.text(places[i, 0], places[i, 1], literal(name), **style)
            for i, name in names.items()
        }
        self._leaders = ax.plot([], [], color="0.35", linewidth=0.5, zorder=2, in_layout=False)[0]
        self.set(zorder=0, in_layout=False)  # drawn before the texts that it moves
        self._arranged_for: Any = None

    def draw(self, renderer: Any) -> None:
        """Arrange the names for the axes as they now are."""
        ax = self._ax
        if self._arranged_for == (view := (*points(ax).round(3), *ax.viewLim.bounds)):
            return
        self._arranged_for, to_axes = view, ax.transData - ax.transAxes
        at = to_axes.transform(self._places) * points(ax)
        trials = []
        for size in np.arange(LARGEST, SMALLEST - 0.5, -1):
            trials.append((size, *self._arrange(at, size)))
            if len(trials[-1][1]) == len(self._texts) and len(trials[-1][2]) <= len(at) / 20:
                break
        size, centres, leaders = trials[-1]
        for i, text in self._texts.items():
            text.set(visible=i in centres, fontsize=size)
            text.set(position=to_axes.inverted().transform(centres.get(i, at[i]) / points(ax)))
        ends = [end for pair in leaders for end in (*pair, (np.nan, np.nan))]
        self._leaders.set_data(
            to_axes.inverted().transform(np.reshape(ends, (-1, 2)) / points(ax)).T
        )

    def _arrange(self, at: Floats, size: float) -> tuple[dict[int, Floats], list[Any]]:
        """Find the centres of the names that fit, and lines to those far from their points."""
        room, middle = points(self._ax), at.mean(axis=0)
        # The centres and half sizes of the boxes that are taken.
        taken, halves = at, np.full(at.shape, 0.9 * self._radius)
        centres, leaders = {}, []
        for i, text in self._texts.items():
            if (at[i] < 0).any() or (at[i] > room).any():
                continue
            half = size * np.array([width(text.get_text()) + 0.2, LINE]) / 2
            if self._sides is None:
                ways = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
                ways = ways[np.argsort(ways @ (middle - at[i]), kind="stable")]  # outwards first
                reaches, ways = np.repeat(_REACHES, len(ways)), np.tile(ways, (len(_REACHES), 1))
            else:
                reaches, ways = np.zeros(1), np.array([[self._sides[i], 0.0]])
            ways = ways / np.abs(ways).max(axis=1, keepdims=True)
            ends = at[i] + ways * (self._radius + 0.5 + size * reaches[:, None])
            tried = ends + ways * half
            near = (np.abs(taken - at[i]) < np.abs(tried - at[i]).max(axis=0) + half + halves).all(
                1
            )
            is_covering = (np.abs(tried[:, None] - taken[near]) < half + halves[near]).all(2).any(1)
            is_free = ~is_covering & ((tried >= half) & (tried <= room - half)).all(axis=1)
            if is_free.any():
                # A name close to another point could be taken for that point's.
                others = at[near[: len(at)] & (np.arange(len(at)) != i)]
                gaps = (
                    (np.abs(tried[:, None] - others) - half).max(axis=2).min(axis=1, initial=np.inf)
                )
                costs = reaches - np.minimum(gaps / (self._radius + size), 1)
                centres[i] = tried[best := np.where(is_free, costs, np.inf).argmin()]
                taken, halves = np.vstack([taken, centres[i]]), np.vstack([halves, half])
                leaders += [(at[i], ends[best])] * bool(reaches[best])
        return centres, leaders
