"""Pictures of how chains move."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boltzmann.models import exact
from boltzmann.models.arguments import read_visible
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas, framing
from boltzmann.plot.edges import unit_names
from boltzmann.plot.snapshots import kept_models
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.gibbs import sample
from boltzmann.sampling.origins import states_at
from boltzmann.sampling.run import Run
from boltzmann.structure.rows import evenly_spaced
from boltzmann.support.arguments import Floats, whole_number

_CHAINS, _SWEEPS, _MOST_POINTS = 100, 1000, 80
_MOST_SNAPSHOTS = 8
# The slowest unit is sought among those whose means differ most between stretches of a chain.
_STRETCHES, _FEWEST_CANDIDATES, _CELLS = 20, 8, 2**22
_FADED = 0.05


def energy(runs: Any, data: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw energy against sweeps, on a log axis: the median, and a band from 10% to 90%.

    Traces from different starts that stay apart mean that the chains have not mixed. Where
    sweeps crowd together on the axis, their draws are pooled.

    Parameters
    ----------
    runs : Run or BoltzmannMachine, a dict or list of them, Fit or History
        Runs made with ``energies=True``; a dict's keys label them. For a model, 100 chains of
        1,000 sweeps are run from noise, and from `data` if that is given. Each of several models,
        or of eight that a fit has kept, is run from `data`, or else from noise. Many runs get
        colours in order, and no bands.
    data : array_like, shape (n_rows, n_visible), optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    given, counted = _items(runs)
    if isinstance(model := runs, BoltzmannMachine):
        # Under one seed the two sets of chains would merge, and look better mixed than they are.
        given = {"from noise": _traced(model, None, 0)}
        given |= {} if data is None else {"from data": _traced(model, data, 1)}
    medians, bands = {}, []
    for label, each in given.items():
        run = _traced(each, data, 0) if isinstance(each, BoltzmannMachine) else each
        trace = _energies(run)
        marks = np.geomspace(max(1, run.draw_sweeps[0]), run.draw_sweeps[-1], _MOST_POINTS).round()
        ends = np.unique(np.searchsorted(run.draw_sweeps, marks, "right"))
        pools = np.split(trace, ends[:-1], axis=1)
        low, middle, high = np.transpose([np.quantile(pool, [0.1, 0.5, 0.9]) for pool in pools])
        sweeps = [run.draw_sweeps[end - 1] for end in ends]
        medians[label] = sweeps, middle
        bands.append((sweeps, low, high))
    ax, has_bands = canvas.axes_for(ax), not canvas.is_progression(medians)
    for i, band in enumerate(bands if has_bands else ()):
        ax.fill_between(*band, color=canvas.colour(i), alpha=0.2, linewidth=0)
    canvas.curves(ax, medians, counted)
    canvas.log_x(ax, *ax.dataLim.intervalx)
    ax.set(xlabel="sweep", ylabel="energy (median, 10–90%)" if has_bands else "median energy")
    return framing.finished(ax)


def autocorrelation(runs: Any, *, max_lag: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw the autocorrelation of the energy and of the slowest unit, about all chains' mean.

    Chains that are stuck apart show as a curve that levels off above zero. The energy can forget
    its past many times sooner than a unit does, so record draws.

    Parameters
    ----------
    runs : Run or BoltzmannMachine, a dict or list of them, Fit or History
        Runs made with a `burn_in` and ``draws=True``, or for the energy alone ``energies=True``.
        For a model, or eight that a fit has kept, 100 chains of 1,000 sweeps are run from
        equilibrium. Many runs get colours in order, and only the slower of their two curves.
    max_lag : int, optional
        In sweeps. By default twice the lag by which all have fallen below 0.05, or half the run.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    reach = 0 if max_lag is None else whole_number("max_lag", max_lag)
    (given, counted), found, steps = _items(runs), {}, {}
    for label, run in given.items():
        if isinstance(run, BoltzmannMachine):
            run = sample(run, _CHAINS, _SWEEPS, draws=True, energies=True, seed=0, progress=False)
        found[label] = {("energy",): _autocorrelation(_energies(run))} | _slowest_unit(run)
        steps[label] = run.draw_sweeps.step
    lasting = (steps[label] * _lasts(curve) for label in found for curve in found[label].values())
    reach = reach or max(10, 2 * max(lasting))
    ax, is_many = canvas.axes_for(ax), canvas.is_progression(found)
    canvas.rule(ax.axhline)
    drawn, texts = [], []
    for (label, own), style in zip(found.items(), canvas.lines(found), strict=True):
        for j, name in enumerate([max(own, key=lambda n: _time(own[n]))] if is_many else own):
            values = own[name][: reach // steps[label] + 1]
            if len(own) > 1 and not is_many:
                style = canvas.line(j) | ({"color": style["color"]} if len(found) > 1 else {})
            drawn += ax.plot(steps[label] * np.arange(len(values)), values, **style)
            texts.append((label, *name) if len(own) > 1 else label)
    canvas.key(ax, drawn, found if is_many else texts, counted)
    if not any(len(own) > 1 for own in found.values()):
        note, what = "single units may be far slower: record them with draws=True", " of the energy"
    else:
        note, what = "", " of the slowest unit or the energy" * is_many
    if not any(np.isfinite(line.get_ydata()).any() for line in drawn):
        note = "no chain ever changed"
    ax.set(xlabel="lag (sweeps)", ylabel=f"autocorrelation{what}")
    ax.locator_params(axis="x", integer=True)
    return framing.finished(ax, note)


def _items(runs: Any) -> tuple[dict[Any, Any], str]:
    """Label the runs or models. Each model costs a run, so only a few of a history's are taken."""
    given, counted = kept_models(runs)
    items = list(given.items())
    if counted and isinstance(items[0][1], BoltzmannMachine):
        items = [items[i] for i in evenly_spaced(len(items), _MOST_SNAPSHOTS)]
    return dict(items), counted


def _traced(model: BoltzmannMachine, data: Any, seed: int) -> Run:
    start: Any = "random"
    if data is not None:
        states = states_at(model, read_visible(model, "data", data), _CHAINS, Setting(0))
        start = states.values(model.unit_type)
    return sample(model, _CHAINS, _SWEEPS, start=start, energies=True, seed=seed, progress=False)


def _energies(run: Any) -> Floats:
    is_recorded = isinstance(run, Run) and (run.energies is not None or run.draw_bits is not None)
    if not is_recorded or not run.draw_sweeps:
        raise ValueError("This plot needs a run from bz.sample(..., energies=True) with draws.")
    if run.energies is not None:
        return run.energies
    return exact.energies(run.model.on_bits, run.kept.reshape(-1)).reshape(run.kept.shape)


def _slowest_unit(run: Run) -> dict[tuple[Any, ...], Floats]:
    """Find the autocorrelation of the slowest unit that ever changed, if draws were recorded."""
    if run.draw_bits is None:
        return {}
    chains, n = [run.kept.take(chain) for chain in range(run.n_chains)], len(run.draw_sweeps)
    length = max(1, n // _STRETCHES)
    stretches = (chain.is_on[n % length :].reshape(n // length, length, -1) for chain in chains)
    means = np.concatenate([each.mean(axis=1, dtype=np.float32) for each in stretches])
    variances = means.mean(axis=0) * (1 - means.mean(axis=0))
    moved = np.flatnonzero(variances > 0)
    most = max(_FEWEST_CANDIDATES, _CELLS // (len(chains) * n))
    units = moved[np.argsort(-means.var(axis=0)[moved] / variances[moved])[:most]]
    if not len(units):
        return {}
    traces = np.array([chain.is_on[:, units] for chain in chains])
    curves = {unit: _autocorrelation(traces[:, :, i]) for i, unit in enumerate(units)}
    unit = max(curves, key=lambda each: _time(curves[each]))
    node = run.model.graph.starts.searchsorted(unit, "right") - 1
    return {("slowest unit", unit_names(run.model)[node]): curves[unit]}


def _autocorrelation(traces: Any) -> Floats:
    """Average over chains, up to half their length. A constant has NaN."""
    n = traces.shape[1]
    power = np.abs(np.fft.rfft(traces - traces.mean(), 2 * n)) ** 2
    sums = np.fft.irfft(power.mean(axis=0))[: n // 2 + 1] / np.arange(n, n - n // 2 - 1, -1)
    return sums / (sums[0] if traces.max() > traces.min() else np.nan)


def _lasts(curve: Floats) -> int:
    """Count the draws until an autocorrelation has faded."""
    return int(np.argmin(np.r_[curve >= _FADED, False]))


def _time(curve: Floats) -> float:
    return float(curve[: _lasts(curve)].sum())
