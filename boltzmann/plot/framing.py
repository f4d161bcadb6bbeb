"""The last step of a figure: its title, and room for all that stands around the axes."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from boltzmann.plot import lettering

_FITTING_ROUNDS, _OUTWARDS = 8, np.array([[-1], [1]])


def finished(ax: Axes, title: str = "") -> Axes:
    """Add a title, and see that ticks stay apart and that nothing around the axes is cut off."""
    for axis in (ax.xaxis, ax.yaxis):
        lettering.keep_ticks_apart(axis)
    figure, aspect = ax.figure.figure, ax.get_aspect()
    engine = lettering.engine_of(ax)
    _set_title(ax, title)
    if engine and aspect != "auto":
        # An engine takes the slack round a fixed aspect for room, unless it starts from a fit.
        ax.set_aspect("auto")
        engine.execute(figure)
        ax.set_aspect(aspect)
        ax.apply_aspect()
        _set_title(ax, title)
    if not engine and ax.get_subplotspec() and (_shrink_to_fit(ax, title) or aspect != "auto"):
        ax.figure.add_artist(_Refit(ax))
    return ax


def _shrink_to_fit(ax: Axes, title: str = "") -> bool:
    """Shrink axes that no engine lays out until all is inside their room. Tell whether they did."""
    for n_done in range(_FITTING_ROUNDS):
        drawn, room = ax.get_tightbbox() or ax.bbox, _room_of(ax)
        spill = (drawn.get_points() - room.get_points()) * _OUTWARDS
        box = ax.bbox.get_points() - np.where(spill > 0, spill + 3, 0) * _OUTWARDS
        if (spill <= 0).all() or (box[1] - box[0] < 0.15 * np.array(room.size)).any():
            return n_done > 0
        ax.set_position(Bbox(box).transformed(ax.figure.transSubfigure.inverted()))
        ax.set_in_layout(True)
        _set_title(ax, title)
    return True


class _Refit(Artist):
    """Shrinks axes again after ``tight_layout``, which misjudges shrunk or fixed aspects."""

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self._ax: Any = ax
        self.set(zorder=-np.inf, in_layout=False)

    def draw(self, renderer: Any) -> None:
        if (ax := self._ax).figure and not lettering.engine_of(ax):
            cell = ax.get_subplotspec().get_position(ax.figure)
            if np.allclose(ax.get_position(original=True), cell):
                _shrink_to_fit(ax)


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
