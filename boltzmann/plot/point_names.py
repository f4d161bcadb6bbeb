"""Names beside the points of a drawing, arranged anew whenever its size or view changes."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from boltzmann.plot.lettering import LARGEST, LINE, SMALLEST, literal, points, width
from boltzmann.support.arguments import Floats

# Where a name may stand: in any of these directions from its point, and so many lines away.
_ANGLES = np.radians(np.arange(0, 360, 22.5))
_WAYS, _REACHES = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (0, 0.7, 1.5, 2.5, 4, 6)


class PointNames(Artist):
    """Puts each name where it covers no point and no other name, or else leaves it out.

    Parameters
    ----------
    places : ndarray, shape (n_points, 2)
    names : dict
        The names of some points by their numbers, the most important first.
    radii : ndarray, shape (n_points,)
        Of the markers, in points.
    away : ndarray, shape (n_points, 2)
        The direction, in the data's coordinates, in which each name is best placed.
    is_strict : bool
        Whether a name has no other place, as beside a column.
    """

    def __init__(
        self, ax: Axes, places: Floats, names: dict[int, Any], radii: Floats, away: Floats,
        is_strict: bool,
    ) -> None:  # fmt: skip
        super().__init__()
        self._ax, self._places, self._radii = ax, places, radii
        self._away, self._is_strict = away, is_strict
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
        room = points(ax)
        at = to_axes.transform(self._places) * room
        away = to_axes.transform(self._places + self._away) * room - at
        away /= np.hypot(*away.T)[:, None] + 1e-300
        for size in np.arange(LARGEST, SMALLEST - 0.5, -1):
            centres, leaders = self._arrange(at, away, size)
            if len(centres) == len(self._texts) and len(leaders) <= len(at) / 20:
                break
        to_data = to_axes.inverted().transform
        for i, text in self._texts.items():
            place = to_data(centres.get(i, at[i]) / room)
            text.set(visible=i in centres, fontsize=size, position=place)
        ends = [end for pair in leaders for end in (*pair, (np.nan, np.nan))]
        self._leaders.set_data(to_data(np.reshape(ends, (-1, 2)) / room).T)

    def _arrange(self, at: Floats, away: Floats, size: float) -> tuple[dict[int, Any], list[Any]]:
        """Find the centres of the names that fit, and lines to those far from their points."""
        room, centres, leaders = points(self._ax), {}, []
        # The centres and half sizes of the boxes that are taken.
        taken, halves = at, np.outer(self._radii, (0.9, 0.9))
        reaches, ways = np.repeat(_REACHES, len(_WAYS)), np.tile(_WAYS, (len(_REACHES), 1))
        for i, text in self._texts.items():
            if (at[i] < 0).any() or (at[i] > room).any():
                continue
            if self._is_strict:
                reaches, ways = np.zeros(1), away[[i]]
            half = size * np.array([width(text.get_text()) + 0.2, LINE]) / 2
            corners = ways / np.abs(ways).max(axis=1, keepdims=True)
            ends = at[i] + corners * (self._radii[i] + 0.5 + size * reaches[:, None])
            tried = ends + corners * half
            span = np.abs(tried - at[i]).max(axis=0) + half
            near = np.flatnonzero((np.abs(taken - at[i]) < span + halves).all(axis=1))
            gaps = (np.abs(tried[:, None] - taken[near]) - half - halves[near]).max(axis=2)
            is_free = (gaps >= 0).all(axis=1) & (np.minimum(tried, room - tried) >= half).all(
                axis=1
            )
            if is_free.any():
                # A name close to another point could be taken for that point's.
                clear = gaps[:, (near < len(at)) & (near != i)].min(axis=1, initial=size) / size
                best = np.where(
                    is_free, 2 * reaches - clear - 0.3 * ways @ away[i], np.inf
                ).argmin()
                centres[i] = tried[best]
                taken, halves = np.vstack([taken, centres[i]]), np.vstack([halves, half])
                leaders += [(at[i], ends[best])] * bool(reaches[best])
        return centres, leaders
