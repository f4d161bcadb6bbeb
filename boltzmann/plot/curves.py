"""Training curves."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from boltzmann.plot import canvas
from boltzmann.training.history import History
from boltzmann.training.spectrum import SINGULAR_VALUE

# The first of these that all histories have is drawn by default.
_FAMILIES = {
    "log_likelihood": "log-likelihood (nats per row)",
    "pseudo_likelihood": "pseudo-likelihood (nats per row)",
    "score": "log-likelihood (nats per row)",
    "energy": "mean energy",
    "objective": "penalised objective (nats per row)",
}


def training(history: Any, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a measurement against the epoch.

    Parameters
    ----------
    history : History, Fit, or dict of them
        A dict's keys label the curves.
    metric : str, optional
        A name in the history. "log_likelihood", "pseudo_likelihood", "score" and "energy" draw
        each name that ends so; the default is the first of these that was recorded.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    histories = {key: getattr(h, "history", h) for key, h in canvas.labelled(history).items()}
    if not histories or not all(isinstance(each, History) for each in histories.values()):
        raise TypeError("history must be a fit, its .history, or a dict of them.")
    if metric is None:
        common = (f for f in _FAMILIES if all(_members(h, f) for h in histories.values()))
        metric = next(common, "coupling_rms")
    curves = [
        (i, j, label, name, each["epoch"], each[name])
        for i, (label, each) in enumerate(histories.items())
        for j, name in enumerate(_members(each, metric) or [metric])
    ]
    ax, lines, labels = canvas.axes_for(ax), [], []
    for i, j, label, name, epochs, values in curves:
        known, colour = np.isfinite(values), canvas.colour(i if len(histories) > 1 else j)
        dashes, marker = "--" if j else "-", "o" if known.sum() <= 10 else ""
        lines += ax.plot(epochs[known], values[known], dashes, marker=marker, color=colour)
        labels.append(f"{label} {name.removesuffix(metric).strip('_')}".strip())
    ax.set(xlabel="epoch", ylabel=_FAMILIES.get(metric, metric.replace("_", " ")))
    canvas.legend(ax, lines, labels)
    return ax


def singular_values(history: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the largest singular values of the couplings against the epoch.

    Parameters
    ----------
    history : History or Fit
        From ``bz.train(..., callbacks=[bz.record_singular_values])``.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    history = getattr(history, "history", history)
    recorded = history if isinstance(history, History) else ()
    names = [name for name in recorded if name.startswith(SINGULAR_VALUE)]
    if not names:
        raise ValueError("This plot needs a fit with callbacks=[bz.record_singular_values].")
    ax, shades = canvas.axes_for(ax), colormaps["viridis"](np.linspace(0, 0.85, len(names)))
    for name, shade in zip(names, shades, strict=True):
        ax.plot(history["epoch"], history[name], color=shade, linewidth=1.2)
    ax.set(xlabel="epoch", ylabel=f"the {len(names)} largest singular values of J", ylim=(0, None))
    return ax


def _members(history: History, family: str) -> list[str]:
    return [name for name in history if family in _FAMILIES and name.endswith(family)]
