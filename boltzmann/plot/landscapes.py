"""A model's free energy as a landscape: state by state, or along one direction."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boltzmann.backends.costs import MOST_TERMS
from boltzmann.inference.basins import basins
from boltzmann.inference.information import MOST_LISTED, n_visible_states, visible_states
from boltzmann.inference.valleys import smoothing
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas
from boltzmann.plot.clusters import Components, basin_colour, known_rows
from boltzmann.plot.framing import finished
from boltzmann.structure.rows import Rows
from boltzmann.support.arguments import Floats

_MOST_MINIMA, _MOST_VECTOR_POINTS = 30, 5000
# A profile's window, as a share of its range, and the rows that it must hold to be drawn.
_WINDOW, _FEWEST_IN_WINDOW = 0.02, 2


def landscape(model: BoltzmannMachine, data: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the free energy of a model's visible states.

    Up to 20 visible units, every state's exact free energy is drawn against its number of units
    that are on. A line gives -log Σ exp(-F) at each number. Rings mark the lowest states that no
    single flip improves. With levels, the number is that of the differences from the lowest state.

    A larger model gets its profile along the first principal component: -log of the density of its
    draws, with a mark for each of its `basins`. The line breaks where a barrier is too high for
    any draw.

    Parameters
    ----------
    model : BoltzmannMachine
    data : array_like, shape (n_rows, n_visible), optional
        Its complete rows are marked among a small model's states. For a large model it gives the
        component, and a profile of its own.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    rows = None if data is None else read_visible(require_model(model), "data", data)
    n_states = n_visible_states(require_model(model))
    if n_states <= MOST_LISTED and n_states * model.hidden_sum.n_terms <= MOST_TERMS:
        return _every_state(model, rows, ax)
    return _profiles(model, rows, ax)


def _every_state(model: BoltzmannMachine, data: Rows | None, ax: Axes | None) -> Axes:
    n, levels, rows = model.n_visible, model.levels, visible_states(model)
    sides, n_states = levels or (2,) * n, len(rows)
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
    drawn = {"state": dots, "local minimum": rings, "all states together": line}
    if data is not None and (complete := data.complete()).n_rows:
        codes = complete.values(model.to_binary().unit_type).astype(np.intp)
        seen = np.unique(np.ravel_multi_index(tuple(codes.T), sides))
        (drawn["in the data"],) = ax.plot(places[seen], values[seen], "+", color=canvas.colour(2))
    canvas.legend(ax, drawn.values(), drawn)
    return finished(ax)


def _profiles(model: BoltzmannMachine, data: Rows | None, ax: Axes | None) -> Axes:
    found = basins(model, data, seed=0)
    sets = {"model": found.draws} | ({} if data is None else {"data": known_rows(model, data)})
    components = Components.of(sets.get("data", found.draws))
    places = {name: components.places(rows)[:, 0] for name, rows in sets.items()}
    pooled = np.concatenate(list(places.values()))
    # One unit's flip makes no barrier.
    width = max(_WINDOW * np.ptp(pooled), smoothing(components.axes[:, 0], model.unit_type))
    grid = np.linspace(pooled.min(), pooled.max(), 200)
    heights = {name: _profile(each, grid, width) for name, each in places.items()}
    lowest, ax = np.nanmin(heights["model"]), canvas.axes_for(ax)
    drawn = {
        name: ax.plot(grid, each - lowest, color=colour, linestyle=dashes)[0]
        for (name, each), colour, dashes in zip(
            heights.items(), ("black", "0.55"), ("-", "--"), strict=False
        )
    }
    labels = found.assign(found.draws)
    for k in np.unique(labels).tolist() if len(found) > 1 else ():
        at = np.median(places["model"][labels == k], keepdims=True)
        name = f"basin {k}: {found.probabilities[k]:.0%}"
        height = _profile(places["model"], at, width) - lowest
        (drawn[name],) = ax.plot(at, height, "o", color=basin_colour(k))
    ax.set(xlabel=components.label(0), ylabel="free energy: -log density (nats)")
    canvas.legend(ax, drawn.values(), drawn)
    return finished(ax)


def _profile(places: Floats, grid: Floats, width: float) -> Floats:
    near = np.exp(-0.5 * np.square((grid[:, None] - places) / width)).sum(axis=1)
    return -np.log(np.where(near >= _FEWEST_IN_WINDOW, near / len(places), np.nan))
