"""Pictures of a model's basins, and of its samples among the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boltzmann.inference.basins import Basins, is_empty
from boltzmann.inference.valleys import Points, principal_axes
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas
from boltzmann.plot.framing import finished
from boltzmann.plot.lettering import literal
from boltzmann.plot.tiles import draw_tiles, image_shape
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import warn_of_draws
from boltzmann.sampling.run import Run
from boltzmann.sampling.typical import typical_run, visible_rows
from boltzmann.structure.rows import Rows
from boltzmann.support.arguments import Floats, optional
from boltzmann.support.blas import one_blas_thread

_MOST_ROWS, _SAMPLES = 3000, 1000
_FILLING_ROUNDS = 4
# Identical rows are spread by this share of the first component's deviation, to show their number.
_JITTER = 0.03
# The share of the axes' width that the bars take, beside the typical states.
_BARS = 0.36
_MOST_LABELLED = 60


@dataclass(frozen=True, eq=False)
class Components:
    """The first two principal components of some rows."""

    centre: Points
    axes: Points
    #: The variance along each axis, and that of all units together.
    variances: Floats
    total: float

    @classmethod
    @one_blas_thread()
    def of(cls, rows: Rows) -> "Components":
        """Fit them, with gaps filled by the components themselves."""
        levels = rows.levels()
        is_gap = np.isnan(levels)
        centre = np.nansum(levels, axis=0) / np.maximum((~is_gap).sum(axis=0), 1).astype(np.float32)
        centred = np.nan_to_num(levels - centre)
        for _ in range(_FILLING_ROUNDS if rows.has_gaps else 1):
            axes = principal_axes(centred, 2)
            centred = np.where(is_gap, centred @ axes @ axes.T, centred)
        axes = np.pad(axes, [(0, 0), (0, 2 - axes.shape[1])])
        return cls(centre, axes, (centred @ axes).var(axis=0), float(centre @ (1 - centre)) or 1.0)

    def places(self, rows: Rows) -> Floats:
        """Project rows. One with gaps lies where its known cells make it likeliest."""
        centred = rows.levels() - self.centre
        places = np.nan_to_num(centred) @ self.axes
        # With gaps it is a regression on the known cells, held back as in probabilistic PCA.
        noise = max(self.total - self.variances.sum(), 1e-6) / len(self.centre)
        prior = np.diag(noise / np.maximum(self.variances, 1e-6))
        products = np.einsum(
            "ri,ia,ib->rab", ~np.isnan(centred), self.axes, self.axes, optimize=True
        )
        return np.linalg.solve(products + prior, places[..., None])[..., 0] @ (np.eye(2) + prior)

    def label(self, i: int) -> str:
        """Name an axis."""
        return f"principal component {i + 1} ({self.variances[i] / self.total:.0%} of the variance)"


def known_rows(model: BoltzmannMachine, data: Any) -> Rows:
    """Read at most a few thousand rows, each with a known cell."""
    rows = read_visible(model, "data", data)
    if not (has_cells := ~is_empty(rows)).any():
        raise ValueError("Every cell of data is missing.")
    return rows.take(has_cells).spread(_MOST_ROWS)


def projection(
    source: BoltzmannMachine | Run | Basins,
    data: Any,
    *,
    basins: Basins | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a model's samples over the data, on the data's first two principal components.

    Samples where there is no data, or data with no samples, show what the model has wrong. Points
    are spread a little, so that identical rows show.

    Parameters
    ----------
    source : BoltzmannMachine, Run or Basins
        A model, from which 1,000 samples are drawn, or a run. `Basins` colour their own draws.
    data : array_like, shape (n_rows, n_visible)
        Up to 3,000 rows are used. A row with gaps is placed by its known cells, and a categorical
        variable counts as one 0/1 column for each level.
    basins : Basins, optional
        From `boltzmann.basins`. Colours the samples by basin.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    optional("basins", basins, Basins, "bz.basins(model, data)")
    model = source.model if isinstance(source, Run | Basins) else require_model(source)
    rows = known_rows(model, data)
    if isinstance(source, Basins):
        drawn, basins = source.draws, basins or source
    elif isinstance(source, Run):
        drawn = visible_rows(source)
    else:
        run = typical_run(model, rows, _SAMPLES, Setting(0))
        warn_of_draws(run.problems)
        drawn = visible_rows(run)
    if basins and (basins.model.n_visible, basins.model.levels) != (model.n_visible, model.levels):
        raise ValueError(f"basins are those of {basins.model}, whose units differ from {model}.")
    drawn, components = drawn.spread(_SAMPLES), Components.of(rows)
    generator, jitter = np.random.default_rng(0), _JITTER * np.sqrt(components.variances[0])
    of_data, of_model = (
        generator.normal(components.places(each), jitter) for each in (rows, drawn)
    )
    labels = basins.assign(drawn) if basins else np.zeros(drawn.n_rows, int)

    ax = canvas.axes_for(ax, (6.0, 4.6))
    style: dict[str, Any] = {"markeredgewidth": 0, "linestyle": "none", "marker": "o"}
    dots = {"data": ax.plot(*of_data.T, color="0.65", markersize=5, alpha=0.5, **style)[0]}
    for k in np.unique(labels).tolist():
        name = f"samples in basin {k}" if basins and len(basins) > 1 else "samples"
        points = of_model[labels == k].T
        (dots[name],) = ax.plot(*points, color=basin_colour(k), markersize=2.5, alpha=0.8, **style)
    ax.set(xlabel=components.label(0), ylabel=components.label(1))
    canvas.legend(ax, dots.values(), dots)
    return finished(ax)


def basin_colour(k: int) -> str:
    """Pick a basin's colour. There is one for each of the usual eight."""
    return (*canvas.COLOURS, "#8C510A")[k % (len(canvas.COLOURS) + 1)]


def basins(result: Basins, *, shape: tuple[int, int] | None = None, ax: Axes | None = None) -> Axes:
    """Draw each basin's probability beside its share of the data, and what its states look like.

    Error bars are 95% intervals. A basin's strip shows how often each unit is on there, or with
    levels its typical state.

    Parameters
    ----------
    result : Basins
        From `boltzmann.basins`.
    shape : (int, int), optional
        Show states as images of this height and width. By default 64 or more unnamed units are
        taken for an image if their number is a square.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(result, Basins):
        raise TypeError(
            f"result must come from bz.basins(model), not be a {type(result).__name__}."
        )
    shape = image_shape(
        result.model.n_visible, shape, not (result.model.levels or result.model.names)
    )
    for_names = 0.07 * max(len(literal(name)) for name in result.model.names or [""])
    ax, heights = (
        canvas.axes_for(ax, (8.0, 1.4 + for_names + 0.55 * len(result))),
        np.arange(len(result)),
    )
    series = {
        "model": (result.probabilities, result.stderr, list(map(basin_colour, heights.tolist())))
    }
    if result.data_shares is not None and result.data_stderr is not None:
        series["data"] = result.data_shares, result.data_stderr, ["0.75"]
    thickness, longest = 0.7 / len(series), 0.0
    for i, (shares, errors, colours) in enumerate(series.values()):
        places = heights + thickness * (i + 0.5) - 0.35
        bars = ax.barh(places, shares, thickness, xerr=1.96 * errors, color=colours)
        ax.bar_label(bars, list(map(_percent, shares)), padding=2, fontsize=8)
        longest = max(longest, float((shares + 1.96 * errors).max()))
    ax.set(xlim=(0, 1.25 * longest / _BARS), ylim=(len(result) - 0.5, -0.5), xticks=[])
    ax.set_yticks(heights, [f"basin {k}" for k in heights])
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    title = "probability,\nand data (grey)" if len(series) > 1 else "probability"
    ax.set_title(title + ("" if result.reliable else "\nUNRELIABLE"), loc="left", fontsize=10)
    _draw_states(ax.inset_axes((_BARS + 0.02, 0, 0.98 - _BARS, 1)), result, shape)
    return finished(ax)


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def _draw_states(ax: Axes, result: Basins, shape: tuple[int, int] | None) -> None:
    model, states, values = result.model, result.states, result.means.to_numpy()
    style: dict[str, Any] = {"cmap": "Greys", "vmin": 0, "vmax": 1}
    title = "how often each unit is on\n(black: always)"
    if model.levels:
        values, title = np.transpose([states[name].cat.codes for name in states]), "typical state"
        style = {"cmap": "Blues", "vmin": -1, "vmax": 1.6 * max(model.levels)}
    ax.set_title(title, loc="left", fontsize=10)
    if shape:
        draw_tiles(ax, values, shape, 1, **style)
        ax.set_anchor("W")
        return
    ax.imshow(values, aspect="auto", interpolation="nearest", **style)
    for k in range(1, len(values)):
        ax.axhline(k - 0.5, color="white", linewidth=4)
    ax.set_yticks([])
    canvas.name_ticks(ax, "x", model.names, "variable" if model.levels else "visible unit")
    if model.levels and model.n_visible <= _MOST_LABELLED:
        size = min(9, 300 / model.n_visible)
        for (k, i), label in np.ndenumerate(states.astype(object).to_numpy()):
            text = literal(label)
            ax.text(i, k, text, ha="center", va="center", size=size, rotation=90 * (len(text) > 1))
