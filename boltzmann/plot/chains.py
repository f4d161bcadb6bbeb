"""Pictures of how chains move."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boltzmann.bits import unit_values
from boltzmann.model import BoltzmannMachine, read_visible
from boltzmann.plot import canvas
from boltzmann.sampling.gibbs import sample
from boltzmann.sampling.run import Run

_CHAINS, _SWEEPS, _MOST_POINTS = 100, 1000, 400


def energy(
    runs: Run | dict[Any, Run] | BoltzmannMachine, data: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw energy against sweeps: the median over chains, and a band from 10% to 90%.

    Traces from different starts that stay apart mean that the chains have not mixed.

    Parameters
    ----------
    runs : Run, dict of Run, or BoltzmannMachine
        Runs made with ``energies=True``; a dict's keys label them. For a model, 100 chains of
        1,000 sweeps are run from noise, and from `data` if that is given.
    data : array_like, shape (n_rows, n_visible), optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if isinstance(runs, BoltzmannMachine):
        starts: dict[str, Any] = {"from noise": None}
        if data is not None:
            rows = read_visible(runs, "data", data).spread(_CHAINS)
            starts["from data"] = unit_values(rows.on, rows.n_units, runs.coding)
        runs = {
            label: sample(runs, None, _SWEEPS, start=start, energies=True, seed=0)
            for label, start in starts.items()
        }
    traces = {label: recorded_energies(run) for label, run in canvas.labelled(runs).items()}
    ax, lines = canvas.axes_for(ax), []
    for i, (label, run) in enumerate(canvas.labelled(runs).items()):
        picked = np.unique(np.geomspace(1, len(run.draw_sweeps), _MOST_POINTS).round().astype(int))
        sweeps = np.array([run.draw_sweeps[draw - 1] for draw in picked])
        low, middle, high = np.quantile(traces[label][:, picked - 1], [0.1, 0.5, 0.9], axis=0)
        ax.fill_between(sweeps, low, high, color=canvas.colour(i), alpha=0.2, linewidth=0)
        lines.append((ax.plot(sweeps, middle, color=canvas.colour(i), linewidth=1.2)[0], label))
    ax.set(xscale="log", xlabel="sweep", ylabel="energy (median and 10–90% of chains)")
    canvas.legend(ax, lines)
    return ax


def recorded_energies(run: Any) -> Any:
    """Return a run's energies, or say how to get them."""
    if not isinstance(run, Run) or run.energies is None or not run.energies.size:
        raise ValueError("This plot needs a run from bz.sample(..., energies=True) with draws.")
    return run.energies
