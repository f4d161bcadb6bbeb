"""Pictures of where a model puts its probability."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boltzmann.backends.costs import CHEAP_TERMS
from boltzmann.inference.basins import is_empty
from boltzmann.inference.estimate import Estimate
from boltzmann.inference.likelihood import log_sums
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas
from boltzmann.plot.framing import finished
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import draw_equilibrium, warn_of_draws
from boltzmann.sampling.run import Run
from boltzmann.sampling.typical import typical_run, visible_rows
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats, optional
from boltzmann.support.noise import Purpose

_MOST_ROWS, _SAMPLES = 2000, 500
# Noise is drawn only if it makes the axis at most so many times as long.
_MOST_STRETCH = 2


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
        Up to 2,000 rows of each are used. Missing cells are drawn from the model given the known
        ones, as the legend says. That moves such rows towards the samples.
    samples : Run, optional
        By default 500 draws from the model.
    noise : bool
        Whether to show rows of fair coins. If they lie far away, the title says where.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    n, setting = require_model(model).graph.n_visible, Setting(0)
    tables = {"train": train, "test": test}
    sets = {name: read_visible(model, name, x) for name, x in tables.items() if x is not None}
    if optional("samples", samples, Run, "bz.sample(model)") is None:
        samples = typical_run(model, sets.get("train"), _SAMPLES, setting)
        warn_of_draws(samples.problems)
    assert samples is not None
    values = {}
    for name, rows in (sets | {"samples": visible_rows(samples)}).items():
        if (rows := rows.take(~is_empty(rows)).spread(_MOST_ROWS)).n_rows:
            label = name if rows.is_complete.all() else f"{name}, gaps drawn"
            values[label] = _free_energies(model, _filled(model, rows, setting), setting)
    ax, note = canvas.axes_for(ax), ""
    if noise:
        coins = States.random(_SAMPLES, n, model.unit_type, setting.stream(Purpose.START))
        of_noise = _free_energies(model, Rows.visible_in(coins, n), setting)
        others = np.concatenate(list(values.values()))
        if np.ptp(np.r_[others, of_noise]) <= _MOST_STRETCH * np.ptp(others):
            values["noise"] = of_noise
        else:
            note = f"noise lies off the axis, at {of_noise.mean():,.1f} ± {of_noise.std():,.1f}"
    return finished(canvas.histograms(ax, values, "free energy F(v)"), note)


def _filled(model: BoltzmannMachine, rows: Rows, setting: Setting) -> Rows:
    """Draw the missing cells: a sum over them would not compare with a complete row's F."""
    if rows.is_complete.all():
        return rows.complete()
    clamps = rows.take(~rows.is_complete).states(model.n_units)
    states, problems = draw_equilibrium(model, clamps, setting)
    warn_of_draws(problems)
    return Rows.joined([rows.complete(), Rows.visible_in(states, rows.n_units)])


def _free_energies(model: BoltzmannMachine, rows: Rows, setting: Setting) -> Floats:
    sums = log_sums(model, rows, setting, CHEAP_TERMS / 8)
    return model.on_bits.constant - np.asarray(sums.per_row)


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
    return finished(ax)
