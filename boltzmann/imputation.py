"""Fill in missing cells."""

from typing import Any

import numpy as np

from boltzmann import exact
from boltzmann.arguments import Floats, require_memory, whole_number
from boltzmann.bits import Bits, unit_values, unpack
from boltzmann.data import unknown_units
from boltzmann.likelihood import patterns
from boltzmann.likelihood.annealing import AnnealingPath, Schedule, log_mean_exp
from boltzmann.model import BoltzmannMachine
from boltzmann.model_arguments import read_visible, require_model
from boltzmann.noise import Purpose
from boltzmann.progress import progress_bar
from boltzmann.sampling.engine import Setting, settle

_CHAINS, _TEMPERATURES, _LOOKS, _SWEEPS_PER_LOOK = 16, 200, 25, 4
_CELLS_AT_ONCE = 2**22


def impute(
    model: BoltzmannMachine,
    rows: Any,
    *,
    n_draws: int | None = None,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
) -> Any:
    """Replace each NaN by its probability of being on given the row's known cells, or by draws.

    Cells are taken to be missing at random. Probabilities are exact where a row's unknown units
    are cheap to sum over. Otherwise 16 chains per row are annealed over 200 sweeps with the known
    cells clamped, weighted by importance, and averaged over 100 more. Draws come from such chains.

    Parameters
    ----------
    model : BoltzmannMachine
    rows : array_like or DataFrame, shape (n_rows, n_visible)
    n_draws : int, optional
        Return this many completed copies, whose filled cells keep their correlations.
    seed : int, optional
    device : {"cpu", "cuda"}
    progress : bool, optional

    Returns
    -------
    ndarray or DataFrame, shape (n_rows, n_visible)
        Known cells are unchanged. With `n_draws`, an array of shape (n_draws, n_rows, n_visible),
        or a list of frames.
    """
    table = read_visible(require_model(model), "rows", rows)
    setting, n = Setting.checked(seed, device, False), model.n_visible
    copies = 1 if n_draws is None else whole_number("n_draws", n_draws)
    require_memory(f"{copies:,} filled copies", 16 * copies * len(table.on) * n, "Ask for fewer.")
    out = unit_values(table.on, n, model.coding, np.float32 if n_draws else np.float64)
    out = out[None].repeat(copies, axis=0)
    if table.missing is not None:
        gappy = np.flatnonzero(table.missing.any(axis=1))
        given, free = unknown_units(table.take(gappy), model.n_units)
        filled = np.zeros((copies, len(gappy), n), out.dtype)
        left = np.ones(len(gappy), bool)
        groups = patterns.cheap_groups(
            model, free, len(gappy), patterns.CHEAP_TERMS / 4 / len(gappy)
        )
        for members, plan in () if n_draws else groups:
            cells = np.sort(plan.units[plan.units < n])
            filled[0, members[:, None], cells] = plan.probabilities(given[members])[:, : len(cells)]
            left[members] = False
        step = max(1, _CELLS_AT_ONCE // (max(_CHAINS, 4 * copies) * model.n_units))
        remaining = np.flatnonzero(left)
        with progress_bar(progress, "imputing", len(remaining), "row") as bar:
            for first in range(0, len(remaining), step):
                part = remaining[first : first + step]
                filled[:, part] = _sampled(model, given[part], free[part], n_draws, setting, first)
                bar.update(len(part))
        out[:, gappy] = np.where(unpack(free, n), filled, out[:, gappy])
    results = [_like(rows, model, table.shaped(each)) for each in out]
    if n_draws is None:
        return results[0]
    return results if hasattr(rows, "iloc") else np.array(results)


def _sampled(
    model: BoltzmannMachine,
    given: Bits,
    free: Bits,
    n_draws: int | None,
    setting: Setting,
    part: int,
) -> Floats:
    per_row, stream = max(_CHAINS, 4 * (n_draws or 0)), setting.stream(Purpose.ROWS).round(part)
    given, free = given.repeat(per_row, axis=0), free.repeat(per_row, axis=0)
    path = AnnealingPath.matched(model, np.full(model.n_units, 0.5))
    log_weights, bits = path.forward(given, free, Schedule.linear(_TEMPERATURES), stream, setting)
    log_weights = log_weights.sum(axis=0).reshape(-1, per_row)
    weights = np.exp(log_weights - log_mean_exp(log_weights)[:, None]) / per_row

    def advanced(bits: Bits, free: Bits, n_looks: int, look: int) -> Bits:
        sweeps, first = n_looks * _SWEEPS_PER_LOOK, _TEMPERATURES + look * _SWEEPS_PER_LOOK
        return settle(model.on_bits, bits, free, sweeps, stream, setting.device, first)

    if n_draws:
        choose = stream.generator(1).choice
        picks = [row * per_row + choose(per_row, n_draws, p=p) for row, p in enumerate(weights)]
        picked = np.concatenate(picks)
        bits = advanced(bits[picked], free[picked], _LOOKS, 0)
        values = unit_values(bits, model.n_visible, model.coding, np.float64)
        return values.reshape(-1, n_draws, model.n_visible).swapaxes(0, 1)
    total = np.zeros((len(bits), model.n_visible))
    for look in range(_LOOKS):
        bits = advanced(bits, free, 1, look)
        total += exact.conditionals(model.on_bits, bits, model.graph.visible)
    return np.einsum("rc,rci->ri", weights / _LOOKS, total.reshape(*weights.shape, -1)).clip(0, 1)


def _like(table: Any, model: BoltzmannMachine, values: Floats) -> Any:
    """Give values the labels and the column order of the table that they came from."""
    if not hasattr(table, "iloc"):
        return values
    labels = table.axes[-1]
    position = {name: i for i, name in enumerate(model.names or model.graph.visible)}
    if set(labels) == set(position) and (table.ndim == 2 or model.names):
        values = values[..., [position[label] for label in labels]]
    return type(table)(values, *table.axes)
