"""Training curves."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boltzmann.plot import canvas
from boltzmann.training.history import History

# The first of these that all histories have is drawn by default.
_FAMILIES = {
    "log_likelihood": "log-likelihood (nats per row)",
    "pseudo_likelihood": "pseudo-likelihood (nats per row)",
    "energy": "mean energy",
}


def training(history: Any, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a measurement against the epoch.

    Parameters
    ----------
    history : History, Fit, or dict of them
        A dict's keys label the curves.
    metric : str, optional
        A name in the history. "log_likelihood", "pseudo_likelihood" and "energy" draw each
        name that ends so; the default is the first of these that was recorded.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    histories = {key: getattr(h, "history", h) for key, h in canvas.labelled(history).items()}
    if not histories or not all(isinstance(each, History) for each in histories.values()):
        raise TypeError("history must be a fit, its .history, or a dict of them.")
    if metric is None:
        metric = next(f for f in _FAMILIES if all(_members(h, f) for h in histories.values()))
    curves = [
        (i, j, label, name, each["epoch"], each[name])
        for i, (label, each) in enumerate(histories.items())
        for j, name in enumerate(_members(each, metric) or [metric])
    ]
    ax, lines = canvas.axes_for(ax), []
    for i, j, label, name, epochs, values in curves:
        known = np.isfinite(values)
        (line,) = ax.plot(
            epochs[known],
            values[known],
            "--" if j else "-",
            marker="o" if known.sum() <= 10 else "",
            color=canvas.colour(i if len(histories) > 1 else j),
        )
        lines.append((line, f"{label} {name.removesuffix(metric).strip('_')}".strip()))
    ax.set(xlabel="epoch", ylabel=_FAMILIES.get(metric, metric.replace("_", " ")))
    canvas.legend(ax, lines)
    return ax


def _members(history: History, family: str) -> list[str]:
    return [name for name in history if family in _FAMILIES and name.endswith(family)]
