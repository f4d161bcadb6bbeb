"""Pictures of a model against the data, and against other models."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boltzmann.evaluation.check import Check
from boltzmann.evaluation.comparison import BASELINE, Comparison
from boltzmann.plot import canvas, framing, lettering

_LABELS = {"means": "mean", "pairs": "covariance", "triplets": "third central moment"}
_COUNTED = {
    "active units": "visible units that are on",
    "differences": "variables not at their commonest level",
}
_MOST_VECTOR_POINTS = 2000
_FAR = 5
_MARKERS = "osD^v"


def check(result: Check, statistic: str = "pairs", *, ax: Axes | None = None) -> Axes:
    """Draw the model's values against the data's, with the train rows as the yardstick.

    Parameters
    ----------
    result : Check
        From `bz.check`.
    statistic : {"means", "pairs", "triplets", "active units", "differences"}
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(result, Check):
        raise TypeError("result must come from bz.check(model, train, test).")
    if statistic not in result.statistics:
        raise ValueError(f"statistic must be one of {list(result.statistics)}, not {statistic!r}.")
    values, ax = result[statistic], canvas.axes_for(ax, (5.0, 4.5))
    series = {"model": values.model, "train": values.train, "test": values.test}
    given = {name: each for name, each in series.items() if each is not None}
    present = {name: each for name, each in given.items() if np.isfinite(each).any()}
    absent = " or ".join(name for name in given if name not in present)
    if statistic not in _LABELS:
        seen = {name: (values.index[each > 0], each[each > 0]) for name, each in given.items()}
        canvas.curves(ax, seen)
        ax.set(xlabel=_COUNTED[statistic], ylabel="share of rows", yscale="log")
        ax.locator_params(axis="x", integer=True)
        return framing.finished(ax, absent and f"no {absent} row is complete, so none is counted")

    note = absent and f"no {absent} row has these units together"
    if len(present) < 2:
        ax.set_axis_off()
        return framing.finished(ax, note if len(values.model) else f"there are no {statistic}")
    truth_name, truth = present.popitem()
    is_crowded, dots = len(truth) > _MOST_VECTOR_POINTS, []
    # The model's dots go on top.
    for i, each in reversed(list(enumerate(present.values()))):
        (drawn,) = ax.plot(truth, each, "o+"[i], color=canvas.colour(i), markeredgewidth=0.7 * i)
        drawn.set(markersize=2 if is_crowded else 4, alpha=0.6, rasterized=is_crowded)
        dots.append(drawn)
    centre = float(sum(ax.get_xlim()) / 2)
    ax.axline((centre, centre), slope=1, color="black", linewidth=0.6)
    ax.locator_params(nbins=5)
    ax.set(xlabel=f"{_LABELS[statistic]} in the {truth_name} rows", ylabel=_LABELS[statistic])
    canvas.legend(ax, reversed(dots), present)
    return framing.finished(ax, note)


def comparison(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw each model's paired difference from the reference, with its 95% interval.

    An unreliable score gets a note and no mark. So does a baseline that is far off the scale.

    Parameters
    ----------
    result : Comparison
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(result, Comparison):
        raise TypeError("result must come from bz.compare.")
    names = list(result.entries)
    ax = canvas.axes_for(ax, (6.5, 1.4 + 0.45 * len(names)))
    differences = {name: result.difference(name) for name in names}
    reach = max(max(-d.low, d.high) for name, d in differences.items() if name != BASELINE)
    canvas.rule(ax.axvline)
    for row, (name, (value, _, low, high)) in enumerate(differences.items()):
        verdict = result.verdict(name)
        if "unreliable" in verdict or (name == BASELINE and abs(value) > _FAR * reach > 0):
            note = verdict if "unreliable" in verdict else f"{value:+.2f}, off the scale"
            ax.text(0.02, row, note, transform=ax.get_yaxis_transform(), va="center", fontsize=9)
            continue
        colour = "black" if name == result.reference else canvas.colour(0)
        face = "white" if low < 0 < high else colour
        ax.errorbar(
            value, row, xerr=high - value, fmt="o", color=colour, markerfacecolor=face, capsize=3
        )
    lettering.name_ticks(ax.yaxis, names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_xlabel(
        f"test log-likelihood minus that of {canvas.literal(result.reference)}\n"
        "(nats per row, with 95% intervals)"
    )
    return framing.finished(ax)


def sizes(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw the test score against the number of parameters, with a line for each family.

    A bar is the 95% interval of the paired difference from the reference, so it crosses the
    reference's level just where the two cannot be told apart. An unreliable score gets no mark.

    Parameters
    ----------
    result : Comparison
        Its ``.families`` are the lines.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(result, Comparison):
        raise TypeError("result must come from bz.compare.")
    ax, entries = canvas.axes_for(ax, (6.5, 4.5)), result.entries
    series: dict[str, Any] = {}
    is_paired = not entries[result.reference].problems
    for i, (family, names) in enumerate(result.families.items()):
        x = [result.models[name].n_parameters for name in names]
        y = [np.nan if entries[name].problems else entries[name].mean("test") for name in names]
        reach = [d.high - d.value for d in map(result.difference, names)] if is_paired else None
        label = canvas.literal(family) + f" ({np.isnan(y).sum()} unreliable)" * any(np.isnan(y))
        marker = _MARKERS[i % len(_MARKERS)]
        series[label] = ax.errorbar(x, y, reach, marker=marker, ms=4, capsize=3, **canvas.line(i))
    label = "test log-likelihood (nats per row)"
    if is_paired:
        level = ax.axhline(entries[result.reference].mean("test"), color="grey", lw=0.8, zorder=0)
        series[f"reference: {canvas.literal(result.reference)}"] = level
        label += "\nwith 95% intervals against the reference"
    ax.legend(series.values(), series, framealpha=0.7, edgecolor="none", fontsize=9)
    ax.set(xlabel="parameters", ylabel=label)
    counts = [model.n_parameters for model in result.models.values()]
    canvas.log_x(ax, min(counts), max(counts))
    return framing.finished(ax)
