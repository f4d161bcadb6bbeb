"""Training curves."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from boltzmann.plot import canvas, framing
from boltzmann.plot.lettering import literal
from boltzmann.training.history import History
from boltzmann.training.spectrum import SINGULAR_VALUE

# The first of these that all histories have is drawn by default.
_FAMILIES = {
    "log_likelihood": "log-likelihood (nats per row)",
    "pseudo_likelihood": "pseudo-likelihood (nats per row)",
    "score": "held-out score (nats per row)",
    "energy": "mean energy",
    "objective": "penalised objective (nats per row)",
}
_CLOCKS = ("epoch", "update", "seconds")
# On a linear axis, a run this many times shorter than another would be a blob.
_FAR_SHORTER = 5


def training(
    history: Any, metric: str | None = None, *, against: str = "epoch", ax: Axes | None = None
) -> Axes:
    """Draw a measurement over the course of training.

    Parameters
    ----------
    history : History, Fit, or dict of them
        A dict's keys label the curves. Many get colours in order.
    metric : str, optional
        A name in the history. "log_likelihood", "pseudo_likelihood", "score" and "energy" draw
        each name that ends so; the default is the first of these that was recorded.
    against : {"epoch", "update", "seconds"}
        The axis is logarithmic if one run is over five times as long as another. An iteration of
        L-BFGS is an epoch and an update.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    canvas.one_of("against", against, _CLOCKS)
    histories = {key: getattr(h, "history", h) for key, h in canvas.labelled(history).items()}
    if not all(isinstance(each, History) for each in histories.values()):
        raise TypeError("history must be a fit, its .history, or a dict of them.")
    if metric is None:
        common = (f for f in _FAMILIES if all(_members(h, f) for h in histories.values()))
        metric = next(common, "coupling_rms")
    curves = {
        label: {name: each[name] for name in _members(each, metric) or [metric]}
        for label, each in histories.items()
    }
    kinds = list(dict.fromkeys(name for own in curves.values() for name in own))
    words = [name.removesuffix(metric).strip("_") for name in kinds]
    ax, is_many = canvas.axes_for(ax), canvas.is_progression(histories)
    lines, labels = [], []
    for (label, own), style in zip(curves.items(), canvas.lines(curves), strict=True):
        for name, values in own.items():
            known, j = np.isfinite(values), kinds.index(name)
            look = canvas.line(j)
            look |= {"marker": "o" if known.sum() <= 10 else "", "markersize": 3}
            look |= {"color": style["color"]} if len(curves) > 1 else {}
            lines += ax.plot(histories[label][against][known], values[known], **look)
            labels.append((label, words[j]))
    if is_many:
        canvas.key(ax, [], curves)
        keys = [
            Line2D([], [], color="grey", linestyle=canvas.line(j)["linestyle"])
            for j in range(len(kinds))
        ]
        canvas.legend(ax, keys, words)
    else:
        canvas.legend(ax, lines, labels)
    _label_clock(ax, list(histories.values()), against)
    ax.set_ylabel(_FAMILIES.get(metric, literal(metric.replace("_", " "))))
    is_blank = not any(np.size(line.get_xdata()) for line in lines)
    return framing.finished(ax, "no value was recorded" * is_blank)


def singular_values(history: Any, *, against: str = "epoch", ax: Axes | None = None) -> Axes:
    """Draw the largest singular values of the couplings over the course of training.

    Parameters
    ----------
    history : History or Fit
        From ``bz.train(..., callbacks=[bz.record_singular_values])``.
    against : {"epoch", "update", "seconds"}
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    canvas.one_of("against", against, _CLOCKS)
    history = getattr(history, "history", history)
    recorded = history if isinstance(history, History) else ()
    names = [name for name in recorded if name.startswith(SINGULAR_VALUE)]
    if not names:
        raise ValueError("This plot needs a fit with callbacks=[bz.record_singular_values].")
    ax = canvas.axes_for(ax)
    for name, shade in zip(names, canvas.shades(len(names)), strict=True):
        ax.plot(history[against], history[name], color=shade, linewidth=1.2)
    _label_clock(ax, [history], against)
    ax.set(ylabel=f"the {len(names)} largest singular values of J", ylim=(0, None))
    return framing.finished(ax)


def _label_clock(ax: Axes, histories: list[History], against: str) -> None:
    """Name the x axis, and scale it so that a short run is seen beside a long one."""
    is_lbfgs = against != "seconds" and all("objective" in each for each in histories)
    ax.set_xlabel("iteration of L-BFGS" if is_lbfgs else against)
    times = [own[own > 0] for each in histories if (own := each[against]).any()]
    if times and max(map(np.max, times)) > _FAR_SHORTER * min(map(np.max, times)):
        # Up to the first record it is linear, so that the start has a place.
        first = 10 ** np.round(np.log10(min(own[min(1, len(own) - 1)] for own in times)))
        ax.set_xscale("symlog", linthresh=first, linscale=0.5, subs=range(2, 10))
        ax.xaxis.set_major_formatter("{x:,.10g}")
        ax.set_xlim(-0.05 * first, 1.2 * max(map(np.max, times)))


def _members(history: History, family: str) -> list[str]:
    """List the measures of a family that have any value."""
    names = (name for name in history if family in _FAMILIES and name.endswith(family))
    return [name for name in names if np.isfinite(history[name]).any()]
