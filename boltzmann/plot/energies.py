"""Pictures of where a model puts its probability."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boltzmann.backends.costs import CHEAP_TERMS
from boltzmann.inference.estimate import Estimate
from boltzmann.inference.likelihood import log_sums
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import warn_of_draws
from boltzmann.sampling.run import Run
from boltzmann.sampling.typical import typical_run, visible_rows
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.noise import Purpose

_MOST_ROWS, _SAMPLES = 2000, 500
#: The most visible units whose states `landscape` lists.
MOST_LANDSCAPE_UNITS = 20
_MOST_MINIMA, _MOST_VECTOR_POINTS = 30, 5000


def free_energies(
    model: BoltzmannMachine,
    train: Any = None,
    test: Any = None,
    *,
    samples: Run | None = None,
    noise: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw histograms of the free energy F(v) of train rows, test rows, samples and noise.

    Test rows to the right of train rows mean overfitting. Samples to the left of both mean that
    the model has a mode that the data lacks.

    Parameters
    ----------
    model : BoltzmannMachine
    train, test : array_like, shape (n_rows, n_visible), optional
        Up to 2,000 complete rows of each are used.
    samples : Run, optional
        By default 500 draws from the model.
    noise : bool
        Whether to show rows of fair coins, which can lie far away.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    n, setting, sets = require_model(model).graph.n_visible, Setting(0), {}
    for name, table in (("train", train), ("test", test)):
        if table is not None:
            sets[name] = read_visible(model, name, table)
    if samples is None:
        samples = typical_run(model, sets.get("train"), _SAMPLES, setting)
        warn_of_draws(samples.problems)
    sets["samples"] = visible_rows(samples)
    if noise:
        coins = States.random(_SAMPLES, n, model.unit_type, setting.stream(Purpose.START))
        sets["noise"] = Rows.visible_in(coins, n)
    values = {}
    for name, rows in sets.items():
        if rows.is_complete.any():
            sums = log_sums(model, rows.complete().spread(_MOST_ROWS), setting, CHEAP_TERMS / 8)
            values[name] = model.on_bits.constant - np.asarray(sums.per_row)
    return canvas.histograms(canvas.axes_for(ax), values, "free energy F(v)")


def landscape(model: BoltzmannMachine, *, ax: Axes | None = None) -> Axes:
    """Draw the exact free energy of every visible state, against its number of units that are on.

    A line gives -log Σ exp(-F) at each number. Rings mark the lowest states that no single flip
    improves. With levels, the number is that of the differences from the lowest state.

    Parameters
    ----------
    model : BoltzmannMachine
        With at most 20 visible units.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    n, levels = require_model(model).n_visible, model.levels
    sides = levels or (2,) * n
    if (n_states := math.prod(sides)) > 2**MOST_LANDSCAPE_UNITS:
        size = f"{n} variables' {math.log2(n_states):.0f} bits" if levels else n
        raise ValueError(
            f"A landscape lists every state, so it takes at most {MOST_LANDSCAPE_UNITS} visible "
            f"units, not {size}. Use bz.plot.free_energies."
        )
    model.hidden_sum.require(n_states, "the landscape", "Use bz.plot.free_energies.")
    rows = np.indices(sides, np.int8).reshape(n, -1).T
    values = model.to_binary().free_energy(rows)
    counts, grid = (
        (rows != (rows[values.argmin()] if levels else 0)).sum(axis=1),
        values.reshape(sides),
    )
    is_lowest = np.ones(sides, bool)
    for axis in range(n):
        is_least = grid == grid.min(axis, keepdims=True)
        is_lowest &= is_least & (is_least.sum(axis, keepdims=True) == 1)
    minima = np.flatnonzero(is_lowest)
    minima = minima[np.argsort(values[minima])[:_MOST_MINIMA]]
    profile = [-np.logaddexp.reduce(-values[counts == count]) for count in range(counts.max() + 1)]

    ax, places = canvas.axes_for(ax), counts + np.random.default_rng(0).uniform(-0.3, 0.3, n_states)
    is_crowded = n_states > _MOST_VECTOR_POINTS
    style: dict[str, Any] = {
        "markersize": 1 if is_crowded else 4,
        "markeredgewidth": 0,
        "rasterized": is_crowded,
    }
    (dots,) = ax.plot(places, values, "o", color=canvas.colour(0), alpha=0.4, **style)
    (rings,) = ax.plot(places[minima], values[minima], "o", color="black", fillstyle="none")
    (line,) = ax.plot(profile, color=canvas.colour(1))
    canvas.name_ticks(
        ax,
        "x",
        None,
        "differences from the lowest state" if levels else "visible units that are on",
    )
    ax.set_ylabel("free energy F(v)" if model.n_hidden else "energy")
    canvas.legend(ax, [dots, rings, line], ["state", "local minimum", "all states together"])
    return ax


def ais_weights(estimate: Estimate, *, ax: Axes | None = None) -> Axes:
    """Draw each AIS chain's own estimate of log Z, for the forward run and each reverse run.

    Reverse runs that lie well to the right of the line have found probability that the forward
    run missed.

    Parameters
    ----------
    estimate : Estimate
        From `log_partition` or `log_likelihood`, by AIS.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    log_z = getattr(estimate, "log_partition", None) or estimate
    if not isinstance(log_z, Estimate) or not log_z.per_chain:
        raise ValueError("This plot needs an estimate whose log Z came from AIS: method=bz.AIS().")
    ax, generator = canvas.axes_for(ax, (6.5, 3.5)), np.random.default_rng(0)
    for row, values in enumerate(log_z.per_chain.values()):
        heights = row + generator.uniform(-0.25, 0.25, len(values))
        marker, colour = "<" if row else ">", canvas.colour(row > 0)
        ax.plot(values, heights, marker, color=colour, markersize=4, alpha=0.6)
    names = [f"back from {name}" if row else name for row, name in enumerate(log_z.per_chain)]
    ax.axvline(log_z.value, color="black", linewidth=1)
    ax.set_yticks(range(len(names)), names, fontsize=8)
    ax.set(xlabel=f"log Z by chain; the line is {log_z:.2f}", ylim=(len(names) - 0.5, -0.5))
    ax.ticklabel_format(axis="x", useOffset=False)
    return ax
