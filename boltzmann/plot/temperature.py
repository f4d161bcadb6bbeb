"""Thermodynamic quantities against temperature."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boltzmann.plot import canvas
from boltzmann.plot.framing import finished

_LABELS = {
    "log_z": "log Z",
    "energy": "mean energy",
    "entropy": "entropy (nats)",
    "heat_capacity": "heat capacity, Var(E) / T²",
}
# Temperatures that span more than this factor get a logarithmic axis.
_WIDE = 5


def thermodynamics(frames: Any, quantity: str = "heat_capacity", *, ax: Axes | None = None) -> Axes:
    """Draw a quantity against the temperature T = 1 / β, with a 95% band.

    A line marks T = 1, the model as it is. Crosses mark estimates that failed a check. A row with
    β = 0 has no place on this axis, and is left out.

    Parameters
    ----------
    frames : DataFrame or dict of DataFrame
        From `boltzmann.thermodynamics`.
    quantity : {"heat_capacity", "entropy", "energy", "log_z"}
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    canvas.one_of("quantity", quantity, list(_LABELS))
    tables = {
        name: _by_temperature(each, quantity) for name, each in canvas.labelled(frames).items()
    }
    ax, lines, are_failed = canvas.axes_for(ax), [], False
    for table, style in zip(tables.values(), canvas.lines(tables), strict=True):
        x, y, half = 1 / table["beta"], table[quantity], 1.96 * table[f"{quantity}_stderr"]
        lines += ax.plot(x, y, marker=".", markersize=4, **style)
        ax.fill_between(x, y - half, y + half, color=style["color"], alpha=0.25, linewidth=0)
        if (failed := ~table["reliable"]).any():
            ax.plot(x[failed], y[failed], "x", color="black", markersize=6)
            are_failed = True
    ax.axvline(1, color="grey", linewidth=0.8, zorder=0)
    betas = np.concatenate([[1], *(each["beta"] for each in tables.values())])
    if betas.max() >= _WIDE * betas.min():
        canvas.log_x(ax, 1 / betas.max(), 1 / betas.min())
    ax.set(xlabel="temperature T; the model itself is at 1", ylabel=_LABELS[quantity])
    canvas.key(ax, lines, tables)
    return finished(ax, "crosses mark estimates that failed a check" * are_failed)


def _by_temperature(frame: Any, quantity: str) -> Any:
    if not {"beta", quantity, f"{quantity}_stderr", "reliable"} <= set(
        getattr(frame, "columns", ())
    ):
        raise TypeError(
            f"frames must be the result of bz.thermodynamics(model), or a dict of such frames, "
            f"not this {type(frame).__name__}."
        )
    if not (frame["beta"] > 0).any():
        raise ValueError("The frame has no β above 0, so no finite temperature to draw.")
    return frame[frame["beta"] > 0].sort_values("beta", ascending=False)
