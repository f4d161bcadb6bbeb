"""Thermodynamic quantities against temperature."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from boltzmann.plot import canvas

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
    if not isinstance(quantity, str) or quantity not in _LABELS:
        raise ValueError(f"quantity must be one of {', '.join(_LABELS)}, not {quantity!r}.")
    tables = {
        name: _by_temperature(each, quantity) for name, each in canvas.labelled(frames).items()
    }
    if not tables:
        raise ValueError("frames is empty. Pass the result of bz.thermodynamics(model).")
    ax, lines, crosses = canvas.axes_for(ax), [], []
    for i, table in enumerate(tables.values()):
        x, y, half = 1 / table["beta"], table[quantity], 1.96 * table[f"{quantity}_stderr"]
        lines += ax.plot(x, y, marker=".", markersize=4, **canvas.line(i))
        ax.fill_between(x, y - half, y + half, color=canvas.colour(i), alpha=0.25, linewidth=0)
        if (failed := ~table["reliable"]).any():
            crosses = ax.plot(x[failed], y[failed], "x", color="black", markersize=6)
    ax.axvline(1, color="grey", linewidth=0.8, zorder=0)
    if np.ptp(np.log(np.concatenate([each["beta"] for each in tables.values()]))) > np.log(_WIDE):
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(2))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set(xlabel="temperature T; the model itself is at 1", ylabel=_LABELS[quantity])
    canvas.legend(ax, lines + crosses, [*tables, *["unreliable"] * len(crosses)])
    return ax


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
