"""States from which to look for a model's basins. None of them comes from an annealed chain."""

from typing import Any

import numpy as np

from boltzmann.models import couplings, exact
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.basins import Probes, find_basins
from boltzmann.sampling.engine import Setting, settle
from boltzmann.sampling.start import CLAMPED_SWEEPS, random_states
from boltzmann.structure.bits import Bits, all_units, distinct_rows, mask_of, pack
from boltzmann.structure.rows import Rows, unknown_units
from boltzmann.support.noise import Purpose

_FROM_ROWS, _FROM_LIKELIEST, _FROM_CORNER, _FROM_COINS, _ALONG_COUPLINGS = 40, 16, 8, 24, 8
_TEMPERATURES_PER_TIME, _MOST_TIMES = 8000, 8
QUENCHED, COOLED = "quenched random states", "cooled random states"
ALONG = "states along the couplings"
_SWEEPS = 72
_RECALLS, _MOST_RANKED_BY_SAMPLING = 3, 4096


def origins_of(
    model: BoltzmannMachine, rows: Rows | None, setting: Setting, n_temperatures: int = 0
) -> dict[str, Bits]:
    """Make packed states of several kinds, each under a name for messages and figures.

    The more temperatures a run can afford, the more of them there are.
    """
    n, times = model.n_units, _times(n_temperatures)
    origins = {} if rows is None else _from_data(model, rows, times, setting)
    if model.basins is not None:
        origins["the model's basins"] = pack(model.basins > 0.5)
    everything = all_units(n).repeat(_FROM_CORNER, axis=0)
    return origins | {
        "all on": everything,
        "all off": np.zeros_like(everything),
        QUENCHED: random_states(times * _FROM_COINS, n, setting.stream(Purpose.PROBES)),
        ALONG: _along_couplings(model, times * _ALONG_COUPLINGS, setting),
    }


def _times(n_temperatures: float) -> int:
    return min(1 + int(n_temperatures // _TEMPERATURES_PER_TIME), _MOST_TIMES)


def _from_data(
    model: BoltzmannMachine, rows: Rows, times: int, setting: Setting
) -> dict[str, Bits]:
    return {
        "the data": states_at(model, rows, times * _FROM_ROWS, setting),
        "the likeliest rows": _likeliest(model, rows, setting),
    }


def states_at(model: BoltzmannMachine, rows: Rows, n_chains: int, setting: Setting) -> Bits:
    """Pick rows of the data at random, and draw their unknown units."""
    order = setting.stream(Purpose.START).generator().permutation(len(rows.on))
    return _completed(
        model, *unknown_units(rows.take(np.resize(order, n_chains)), model.n_units), setting
    )


def _completed(model: BoltzmannMachine, bits: Bits, free: Bits, setting: Setting) -> Bits:
    stream = setting.stream(Purpose.START)
    return settle(model.on_bits, bits, free, CLAMPED_SWEEPS, stream, setting.device)


def _likeliest(model: BoltzmannMachine, rows: Rows, setting: Setting) -> Bits:
    """Complete the distinct rows of lowest free energy: a mode may hold only a few of them."""
    if rows.missing is None and not model.hidden_sum.n_enumerated:
        bits, free = unknown_units(rows, model.n_units)
        sums = model.hidden_sum.log_sums(bits)
        highest = np.unique(sums, return_index=True)[1][-_FROM_LIKELIEST:]
        return _completed(model, bits[highest[::-1]], free, setting)
    bits, free = unknown_units(rows.spread(_MOST_RANKED_BY_SAMPLING), model.n_units)
    bits = distinct_rows(_completed(model, bits, free, setting))[0]
    return bits[np.argsort(-exact.harmonies(model.on_bits, bits))[:_FROM_LIKELIEST]]


def _along_couplings(model: BoltzmannMachine, n_pairs: int, setting: Setting) -> Bits:
    """Recall patterns as a Hopfield net would, with no biases to pull all into one mode."""
    n, units = model.n_units, range(model.n_units)
    generator = setting.stream(Purpose.PROBES).generator(1)
    add_product = couplings.multiplier(model.graph, model.parameters, units, units)
    signs = generator.choice([-1.0, 1.0], (n_pairs, n))
    for _ in range(_RECALLS):
        signs = np.where(add_product(signs, np.zeros_like(signs)) > 0, 1.0, -1.0)
    bits = pack(np.stack([signs > 0, signs < 0], axis=1).reshape(-1, n))
    return _completed(model, bits, mask_of(model.graph.hidden, n), setting)


def basins_of(model: BoltzmannMachine, rows: Rows, setting: Setting, work: float) -> Any:
    """Find the means, shape (basin, unit), of the basins into which data rows fall.

    The search is widened only as far as `work` allows.
    """
    times = _times(work / setting.pace.work(model.graph, _FROM_ROWS))
    return search(model, _from_data(model, rows, times, setting), setting).basins()[1][0]


def search(model: BoltzmannMachine, origins: dict[str, Bits], setting: Setting) -> Probes:
    """Look briefly for the basins of a model with no unit clamped."""
    states, free = np.concatenate(list(origins.values())), all_units(model.n_units)
    stream = setting.stream(Purpose.PROBES)
    return find_basins(model, np.zeros_like(free), free, states, _SWEEPS, stream, setting.device)
