"""Pictures of how chains move."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boltzmann.models.arguments import read_visible
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.gibbs import sample
from boltzmann.sampling.origins import states_at
from boltzmann.sampling.run import Run
from boltzmann.support.arguments import whole_number

_CHAINS, _SWEEPS, _MOST_POINTS = 100, 1000, 80


def energy(
    runs: Run | dict[Any, Run] | BoltzmannMachine, data: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw energy against sweeps, on a log axis: the median, and a band from 10% to 90%.

    Traces from different starts that stay apart mean that the chains have not mixed. Where
    sweeps crowd together on the axis, their draws are pooled.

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
    if isinstance(model := runs, BoltzmannMachine):
        starts: dict[str, Any] = {"from noise": "random"}
        if data is not None:
            states = states_at(model, read_visible(model, "data", data), _CHAINS, Setting(0))
            starts["from data"] = states.values(model.unit_type)
        # Under one seed the two sets of chains would merge, and look better mixed than they are.
        runs = {
            label: sample(
                model, _CHAINS, _SWEEPS, start=start, energies=True, seed=seed, progress=False
            )
            for seed, (label, start) in enumerate(starts.items())
        }
    traces = {label: _energies(run) for label, run in canvas.labelled(runs).items()}
    ax, medians = canvas.axes_for(ax), {}
    for i, (label, run) in enumerate(canvas.labelled(runs).items()):
        ends = np.unique(np.geomspace(1, len(run.draw_sweeps), _MOST_POINTS).round().astype(int))
        pools = np.split(traces[label], ends[:-1], axis=1)
        low, middle, high = np.transpose([np.quantile(pool, [0.1, 0.5, 0.9]) for pool in pools])
        sweeps = [run.draw_sweeps[end - 1] for end in ends]
        ax.fill_between(sweeps, low, high, color=canvas.colour(i), alpha=0.2, linewidth=0)
        medians[label] = sweeps, middle
    canvas.curves(ax, medians)
    ax.set(xscale="log", xlabel="sweep", ylabel="energy (median, 10–90%)")
    return ax


def autocorrelation(
    runs: Run | dict[Any, Run], *, max_lag: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the energy's autocorrelation about the mean of all chains.

    Chains that are stuck apart show as a curve that levels off above zero.

    Parameters
    ----------
    runs : Run or dict of Run
        Made with ``energies=True`` and a `burn_in`.
    max_lag : int, optional
        In sweeps. By default three times the lag at which it falls below 0.05, or half the run.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    curves, reach = {}, 10
    for label, run in canvas.labelled(runs).items():
        centred = _energies(run) - _energies(run).mean()
        n = centred.shape[1]
        power = np.abs(np.fft.rfft(centred, 2 * n)) ** 2
        sums = np.fft.irfft(power.mean(axis=0))[: n // 2 + 1] / np.arange(n, n - n // 2 - 1, -1)
        lags, values = run.draw_sweeps.step * np.arange(len(sums)), sums / (sums[0] or np.nan)
        curves[label] = lags, values
        reach = max(reach, 3 * lags[values < 0.05].min(initial=lags[-1]))
    reach = reach if max_lag is None else whole_number("max_lag", max_lag)
    ax = canvas.axes_for(ax)
    canvas.rule(ax.axhline)
    canvas.curves(ax, {label: (x[x <= reach], y[x <= reach]) for label, (x, y) in curves.items()})
    ax.set(xlabel="lag (sweeps)", ylabel="autocorrelation of the energy")
    return ax


def _energies(run: Any) -> Any:
    if not isinstance(run, Run) or run.energies is None or not run.energies.size:
        raise ValueError("This plot needs a run from bz.sample(..., energies=True) with draws.")
    return run.energies
