"""Fill in missing cells."""

from typing import Any

import numpy as np

from boltzmann.backends import costs
from boltzmann.models import exact, patterns
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting, settle
from boltzmann.sampling.equilibrium import WORK_BUDGET, draw_equilibrium, warn_of_draws
from boltzmann.sampling.rowwise import Doubts, chains_for, weigh_rows
from boltzmann.structure.bits import Bits, distinct_rows, unit_values, unpack
from boltzmann.structure.frames import labelled_like
from boltzmann.structure.rows import unknown_units
from boltzmann.support.arguments import Floats, require_memory, whole_number
from boltzmann.support.noise import Purpose
from boltzmann.support.progress import progress_bar

_FEWEST_CHAINS = 16
# The relative spread of the weights to aim for.
_SPREAD = 0.3
_LOOKS, _SWEEPS_PER_LOOK = 25, 4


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

    Cells are taken to be missing at random. Probabilities and draws are exact where a row's
    unknown units are cheap to sum over. Otherwise each row's basins are found, and weighed by
    annealing with its known cells clamped. If that fails its checks, `ReliabilityWarning` says so.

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
    out = unit_values(table.on, n, model.unit_type, np.float32 if n_draws else np.float64)
    out = out[None].repeat(copies, axis=0)
    if table.missing is not None:
        gappy = np.flatnonzero(table.missing.any(axis=1))
        given, free = unknown_units(table.take(gappy), model.n_units)
        if n_draws:
            known, unknown = np.tile(given, (copies, 1)), np.tile(free, (copies, 1))
            bits, problems = draw_equilibrium(model, known, unknown, setting)
            filled = unit_values(bits, n, model.unit_type).reshape(copies, -1, n)
        else:
            filled, problems = _probabilities(model, given, free, setting, progress)
        warn_of_draws(problems)
        out[:, gappy] = np.where(unpack(free, n), filled, out[:, gappy])
    results = [labelled_like(rows, model.names, table.shaped(each)) for each in out]
    if n_draws is None:
        return results[0]
    return np.array(results) if isinstance(results[0], np.ndarray) else results


def _probabilities(
    model: BoltzmannMachine, given: Bits, free: Bits, setting: Setting, progress: bool | None
) -> tuple[Floats, tuple[str, ...]]:
    """Compute or estimate the free visible units' chances, and list the checks that failed."""
    n, (clamps, which) = model.n_visible, distinct_rows(np.hstack([given, free]))
    given, free = (each.copy() for each in np.hsplit(clamps, 2))
    out, is_left = np.zeros((len(given), n)), np.ones(len(given), bool)
    most_terms = patterns.terms_per_row(model, len(given), costs.CHEAP_TERMS)
    for members, plan in patterns.cheap_groups(model, free, len(given), most_terms):
        cells = np.sort(plan.units[plan.units < n])
        out[members[:, None], cells] = plan.probabilities(given[members])[:, : len(cells)]
        is_left[members] = False
    if not len(left := np.flatnonzero(is_left)):
        return out[which], ()

    n_chains = chains_for(len(left), _FEWEST_CHAINS)
    effort, doubts = (n_chains, _SPREAD / n_chains**0.5, WORK_BUDGET), Doubts(len(left))
    with progress_bar(progress, "imputing", len(left), "row") as bar:
        for part in weigh_rows(model, given[left], free[left], *effort, setting):
            rows, weights = left[part.rows], part.weighing.weights
            bits, movable = (
                np.concatenate(part.weighing.bits),
                free[rows].repeat(weights.shape[1], 0),
            )
            stream = setting.stream(Purpose.GIBBS).round(int(rows[0]))
            out[rows] = 0
            for first in range(0, _LOOKS * _SWEEPS_PER_LOOK, _SWEEPS_PER_LOOK):
                bits = settle(
                    model.on_bits, bits, movable, _SWEEPS_PER_LOOK, stream, setting.device, first
                )
                chances = exact.conditionals(model.on_bits, bits, model.graph.visible)
                out[rows] += np.einsum(
                    "rc,rci->ri", weights / _LOOKS, chances.reshape(*weights.shape, n)
                )
            doubts.add(part)
            bar.update(np.count_nonzero(doubts.ess) - bar.n)
    return out[which].clip(0, 1), doubts.problems
