"""Fill in missing cells."""

from typing import Any

import numpy as np

from boltzmann.backends import costs
from boltzmann.models import exact, patterns
from boltzmann.models.answers import by_unit, like_table
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.few_gaps import completions
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting, settle
from boltzmann.sampling.equilibrium import WORK_BUDGET, draw_equilibrium, warn_of_draws
from boltzmann.sampling.rowwise import RowRuns, chains_for
from boltzmann.structure.frames import labelled_like
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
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
    likeliest: bool = False,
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
    likeliest : bool
        Fill each cell with its most probable value.
    seed : int, optional
    device : {"cpu", "cuda"}
    progress : bool, optional

    Returns
    -------
    ndarray or DataFrame, shape (n_rows, n_visible)
        Known cells are unchanged. With `n_draws`, an array of shape (n_draws, n_rows, n_visible),
        or a list of frames. The probabilities of a model with `levels` have a column for each
        level of each variable, which a frame labels with both: ``result["colour"]["red"]``.
    """
    table = read_visible(require_model(model), "rows", rows)
    setting, n = Setting.checked(seed, device, False), model.graph.n_visible
    copies = 1 if n_draws is None else whole_number("n_draws", n_draws)
    if n_draws and likeliest:
        raise ValueError("Ask for n_draws or for likeliest, and not for both.")
    require_memory(f"{copies:,} filled copies", 16 * copies * table.n_rows * n, "Ask for fewer.")
    known = table.states(n).is_on
    out = known.astype(bool if n_draws else np.float64)[None].repeat(copies, axis=0)
    if table.has_gaps:
        gappy = np.flatnonzero(~table.is_complete)
        clamps = table.take(gappy).states(model.n_units)
        with progress_bar(progress, "imputing"):
            if n_draws:
                copied = clamps.take(np.tile(np.arange(len(gappy)), copies))
                states, problems = draw_equilibrium(model, copied, setting)
                filled: Any = Rows.visible_in(states, n).states(n).is_on.reshape(copies, -1, n)
            else:
                filled, problems = _probabilities(model, clamps, setting)
        warn_of_draws(problems)
        out[:, gappy] = np.where(clamps.is_free[:, :n], filled, out[:, gappy])
    if not (n_draws or likeliest):
        chances = table.shaped(out[0] + model.unit_type.off * ~(known | table.states(n).is_free))
        return (
            by_unit(model, rows, chances)
            if model.levels
            else labelled_like(rows, model.names, chances)
        )
    values = model.unit_type.decode(out if n_draws else model.unit_type.likeliest(out - 0.5))
    results = [like_table(model, rows, table.shaped(each)) for each in values]
    if likeliest:
        return results[0]
    return np.array(results) if isinstance(results[0], np.ndarray) else results


def _probabilities(
    model: BoltzmannMachine, clamps: States, setting: Setting
) -> tuple[Floats, tuple[str, ...]]:
    """Compute or estimate the free visible units' chances, and list the checks that failed."""
    n, (clamps, which) = model.graph.n_visible, clamps.distinct()
    out, is_left = np.zeros((len(clamps), n)), np.ones(len(clamps), bool)
    most_terms = patterns.terms_per_row(model, len(clamps), costs.CHEAP_TERMS)
    for each in completions(model.on_bits, clamps, most_terms):
        out[each.rows[:, None], each.cells], is_left[each.rows] = each.chances @ each.values, False
    for members, plan in patterns.cheap_groups(model, clamps, most_terms, is_left):
        cells = np.sort(plan.units[plan.units < n])
        out[members[:, None], cells] = plan.probabilities(clamps.take(members))[:, : len(cells)]
        is_left[members] = False
    if not len(left := np.flatnonzero(is_left)):
        return out[which].clip(0, 1), ()

    n_chains = chains_for(len(left), _FEWEST_CHAINS)
    precision = _SPREAD / n_chains**0.5
    runs = RowRuns(model, clamps.take(left), n_chains, precision, WORK_BUDGET, setting)
    for numbers, run in runs:
        rows, states, weights = left[numbers], run.states.reshape(-1), run.weights / _LOOKS
        stream = setting.stream(Purpose.GIBBS).round(int(rows[0]))
        out[rows] = 0
        for first in range(0, _LOOKS * _SWEEPS_PER_LOOK, _SWEEPS_PER_LOOK):
            states = settle(model.on_bits, states, _SWEEPS_PER_LOOK, stream, setting.device, first)
            chances = exact.conditionals(model.on_bits, states, model.graph.visible)
            out[rows] += np.einsum("rc,rci->ri", weights, chances.reshape(*weights.shape, n))
    return out[which].clip(0, 1), runs.problems
