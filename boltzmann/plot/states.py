"""Pictures of states."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boltzmann.arguments import whole_number
from boltzmann.data import as_array, column_names
from boltzmann.plot import canvas
from boltzmann.sampling.run import Run


def samples(
    rows: Any, *, shape: Sequence[int] | None = None, n_rows: int = 64, ax: Axes | None = None
) -> Axes:
    """Draw visible states, on in black: as a grid of images, or else one line per state.

    Parameters
    ----------
    rows : Run or array_like of shape (n, n_visible)
        States in either coding, or probabilities.
    shape : (int, int), optional
        Height and width of an image. 64 or more unnamed units that form a square need none.
    n_rows : int
        The most rows to draw, from the first.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    names = rows.model.names if isinstance(rows, Run) else column_names(rows)
    levels = grey_levels(rows, whole_number("n_rows", n_rows))
    image = canvas.image_shape(levels.shape[1], shape, guess=names is None)
    style: dict[str, Any] = {"cmap": "gray_r", "vmin": 0, "vmax": 1}
    ax = canvas.axes_for(ax, (6.0, 6.0))
    if image is not None:
        canvas.draw_tiles(ax, levels, image, None, **style)
    else:
        ax.imshow(levels, aspect="auto", interpolation="nearest", **style)
        canvas.name_ticks(ax, "x", names, "visible unit")
        canvas.name_ticks(ax, "y", None, "sample")
    return ax


def grey_levels(rows: Any, n_rows: int) -> Any:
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
