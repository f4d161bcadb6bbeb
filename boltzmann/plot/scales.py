"""Colour scales and their bars."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.transforms import ScaledTranslation, blended_transform_factory
from numpy.typing import NDArray

from boltzmann.plot import lettering
from boltzmann.support.arguments import real_number

SIGNED = "RdBu_r"
GAP_COLOUR = "#9DB4C8"


def checked_limit(limit: Any) -> float | None:
    """Check the end of a colour scale."""
    if limit is not None and not real_number("limit", limit):
        raise ValueError("limit must be above 0.")
    return limit if limit is None else float(limit)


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
