"""Text that stays legible: measured each time a figure is drawn, so at any size and zoom."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cbook import is_math_text
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import PlaceHolderLayoutEngine
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, FuncFormatter, Locator

from boltzmann.support.arguments import Floats

#: The most units for which a new figure grows, so as to name them all.
MOST_NAMES = 150
#: Font sizes in points, and the height of a line in font sizes.
SMALLEST, LARGEST, LINE = 6.0, 9.0, 1.2
_LONGEST_NAME = 28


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


def engine_of(ax: Any) -> Any:
    """Return what lays the figure out anew at each drawing, if anything does."""
    engine = ax.figure.figure.get_layout_engine()
    return None if isinstance(engine, PlaceHolderLayoutEngine) else engine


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
    axis.set_major_formatter(FuncFormatter(partial(_name_at, texts)))


def _name_at(texts: list[str], at: float, _: int) -> str:
    return texts[round(at)] if -0.5 < at < len(texts) - 0.5 else ""


class _Names(FixedLocator):
    """Shrinks the names until they fit, and at the smallest size leaves some out."""

    def __init__(self, n: int, room: float, smallest: float) -> None:
        super().__init__(range(n))
        self._n, self._room, self._smallest, self._size = n, room, smallest, LARGEST

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        fitting = max(points(axis.axes)[int(axis.axis_name == "y")], 1) / (high - low) / self._room
        size = axis.majorTicks[0].label1.get_fontsize()
        wanted = float(np.clip(math.floor(4 * fitting) / 4, self._smallest, LARGEST))
        if not engine_of(axis.axes):  # nothing would make room for names that grew again
            wanted = min(wanted, self._size)
        if size == self._size != wanted:  # a size that the user has set stays
            size = self._size = wanted
            axis.set_tick_params(labelsize=size)
        stop = min(self._n, math.floor(high) + 1)
        return np.arange(max(0, math.ceil(low)), stop, math.ceil(size / fitting))


def keep_ticks_apart(axis: Axis, even_fixed: bool = False) -> None:
    """Leave out ticks whose labels would touch. Matplotlib takes every label to be short."""
    if even_fixed or not isinstance(axis.get_major_locator(), FixedLocator | _Apart):
        axis.set_major_locator(_Apart(axis.get_major_locator()))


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
