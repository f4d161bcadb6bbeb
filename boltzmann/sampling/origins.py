"""States from which to look for a model's basins. None of them comes from an annealed chain."""

from typing import Any

import numpy as np

from boltzmann.models import couplings, exact
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.basins import find_basins
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.start import completed
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.noise import Purpose

_FROM_ROWS, _FROM_LIKELIEST, _FROM_CORNER, _FROM_COINS, _ALONG_COUPLINGS = 40, 16, 8, 24, 8
_TEMPERATURES_PER_TIME, _MOST_TIMES = 8000, 8
QUENCHED, COOLED = "quenched random states", "cooled random states"
ALONG = "states along the couplings"
_SWEEPS = 72
_RECALLS, _MOST_RANKED_BY_SAMPLING = 3, 4096


def origins_of(
    model: BoltzmannMachine, rows: Rows | None, setting: Setting, n_temperatures: int = 0
) -> dict[str, States]:
    """Make states of several kinds, each under a name for messages and figures.

    The more temperatures a run can afford, the more of them there are.
    """
    n, times = model.n_units, _times(n_temperatures)
    origins = {} if rows is None else _from_data(model, rows, times, setting)
    # A variable has its last level where all is on, and its first where all is off.
    likeliest, rising = model.unit_type.likeliest, np.tile(np.arange(1, n + 1), (_FROM_CORNER, 1))
    if model.basins is not None:
        origins["the model's basins"] = States.of(likeliest(model.basins - 0.5))
    return origins | {
        "all on": States.of(likeliest(rising)),
        "all off": States.of(likeliest(-rising)),
        QUENCHED: States.random(
            times * _FROM_COINS, n, model.unit_type, setting.stream(Purpose.PROBES)
        ),
        ALONG: _along_couplings(model, times * _ALONG_COUPLINGS, setting),
    }


def _times(n_temperatures: float) -> int:
    return min(1 + int(n_temperatures // _TEMPERATURES_PER_TIME), _MOST_TIMES)


def _from_data(
    model: BoltzmannMachine, rows: Rows, times: int, setting: Setting
) -> dict[str, States]:
    return {
        "the data": states_at(model, rows, times * _FROM_ROWS, setting),
        "the likeliest rows": _likeliest(model, rows, setting),
    }


def states_at(model: BoltzmannMachine, rows: Rows, n_chains: int, setting: Setting) -> States:
    """Pick rows of the data at random, and draw their unknown units."""
    order = setting.stream(Purpose.START).generator().permutation(rows.n_rows)
    return completed(model, rows.take(np.resize(order, n_chains)).states(model.n_units), setting)


def _likeliest(model: BoltzmannMachine, rows: Rows, setting: Setting) -> States:
    """Complete the distinct rows of lowest free energy: a mode may hold only a few of them."""
    if not rows.has_gaps and not model.hidden_sum.n_enumerated:
        clamps = rows.states(model.n_units)
        highest = np.unique(model.hidden_sum.log_sums(clamps), return_index=True)[1]
        return completed(model, clamps.take(highest[::-1][:_FROM_LIKELIEST]), setting)
    clamps = rows.spread(_MOST_RANKED_BY_SAMPLING).states(model.n_units)
    states = completed(model, clamps, setting).distinct()[0]
    return states.take(np.argsort(-exact.harmonies(model.on_bits, states))[:_FROM_LIKELIEST])


def _along_couplings(model: BoltzmannMachine, n_pairs: int, setting: Setting) -> States:
    """Recall patterns as a Hopfield net would, with no biases to pull all into one mode."""
    n, units = model.n_units, range(model.n_units)
    generator = setting.stream(Purpose.PROBES).generator(1)
    add_product = couplings.multiplier(model.graph, model.parameters, units, units)
    fields = generator.choice([-1.0, 1.0], (n_pairs, n)) * (1 + generator.random((n_pairs, n)))
    likeliest, uniform = model.unit_type.likeliest, model.unit_type.uniform(n)
    for _ in range(_RECALLS):
        fields = add_product(likeliest(fields) - uniform, np.zeros_like(fields))
    patterns = States.of(likeliest(np.stack([fields, -fields], axis=1))).reshape(-1)
    return completed(model, patterns.freeing(model.graph.hidden), setting)


def basins_of(model: BoltzmannMachine, rows: Rows, setting: Setting, work: float) -> Any:
    """Find the means, shape (basin, unit), of the basins into which data rows fall.

    The search is widened only as far as `work` allows.
    """
    times = _times(work / setting.pace.work(model.graph, _FROM_ROWS))
    origins = States.joined(_from_data(model, rows, times, setting).values())
    unclamped, stream = States.off(1, model.n_units), setting.stream(Purpose.PROBES)
    return find_basins(model, unclamped, origins, _SWEEPS, stream, setting.device).basins()[1][0]
