"""Rows as a sheet of small images."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from boltzmann.plot.scales import GAP_COLOUR
from boltzmann.support.arguments import whole_number

_MOST_UNITS_PER_PIXEL = 1.25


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
    cells = np.nan_to_num(rows[:, : side**2])
    cells -= cells.mean(axis=0)
    # The bar rises with the noise in so few cells.
    at = [np.mean(cells[:, lag:] * cells[:, :-lag]) for lag in range(side - 3, side + 4)]
    return bool(
        np.argmax(at) == 3
        and at[3] - max(at[0], at[-1]) > (0.1 + 4 / cells.size**0.5) * cells.var()
    )


def tile_sheet(
    rows: NDArray[Any], shape: tuple[int, int], columns: int, zoom: int = 1, stretch: bool = True
) -> NDArray[Any]:
    """Arrange rows as images with NaN between them, and any units beyond the pixels below each."""
    height, width = shape
    images = rows[:, : height * width].reshape(-1, *shape).repeat(zoom, axis=1).repeat(zoom, axis=2)
    if n_more := rows.shape[1] - height * width:
        across = min(n_more, width * zoom) if stretch else width * zoom
        cell = width * zoom // across
        more = np.pad(rows[:, -n_more:], ((0, 0), (0, -n_more % across)), constant_values=np.nan)
        strips = more.reshape(len(rows), -1, across).repeat(cell, axis=1)
        strips = strips[:, :, np.arange(width * zoom) * across // (width * zoom)]
        images = np.concatenate([images, np.full_like(images[:, :1], np.nan), strips], axis=1)
    gap = 3 if n_more else 1  # wider than the one above the strip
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
