"""Where reverse runs begin. None of these states comes from a forward run."""

import numpy as np

from boltzmann.arguments import Floats
from boltzmann.backends.cpu.pair_counts import count_set
from boltzmann.bits import Bits, all_units
from boltzmann.data import Rows, unknown_units
from boltzmann.model import BoltzmannMachine
from boltzmann.noise import Purpose
from boltzmann.sampling.engine import Setting, settle
from boltzmann.sampling.start import CLAMPED_SWEEPS, random_states

DATA = "the data"
_LOOKS = 10


def corner_states(n_chains: int, n_units: int, setting: Setting) -> dict[str, Bits]:
    """Make `n_chains` states of each kind, far from each other."""
    everything = all_units(n_units).repeat(n_chains, axis=0)
    return {
        "all on": everything,
        "all off": np.zeros_like(everything),
        "quenched random states": random_states(n_chains, n_units, setting.stream(Purpose.PROBES)),
    }


def states_at(model: BoltzmannMachine, rows: Rows, n_chains: int, setting: Setting) -> Bits:
    """Pick rows of the data at random, and draw their unknown units."""
    stream = setting.stream(Purpose.START)
    picked = np.resize(stream.generator().permutation(len(rows.on)), n_chains)
    bits, free = unknown_units(rows.take(picked), model.n_units)
    return settle(model.on_bits, bits, free, CLAMPED_SWEEPS, stream, setting.device)


class Probes:
    """Groups of chains that have fallen, at β = 1, into the modes nearest to their starts.

    Attributes
    ----------
    bits : ndarray
        The packed states of all groups.
    groups : dict of slice
    """

    def __init__(
        self,
        model: BoltzmannMachine,
        starts: dict[str, Bits],
        free: Bits,
        n_sweeps: int,
        setting: Setting,
    ) -> None:
        bounds = np.cumsum([0, *map(len, starts.values())]).tolist()
        self.groups = {name: slice(bounds[i], bounds[i + 1]) for i, name in enumerate(starts)}
        self.bits, step = np.concatenate(list(starts.values())), -(-n_sweeps // (2 * _LOOKS))
        self._looks, self._free, self._n_units = [], free, model.n_units
        stream = setting.stream(Purpose.PROBES)
        for look in range(2 * _LOOKS):
            self.bits = settle(
                model.on_bits, self.bits, free, step, stream, setting.device, look * step
            )
            if look >= _LOOKS:
                self._looks.append(self.bits)

    def marginals(self, names: set[str]) -> Floats:
        """Estimate how often each unit is on while it is free, with equal weight on some groups."""
        means = []
        for rows in (rows for name, rows in self.groups.items() if name in names):
            free = np.broadcast_to(self._free, self.bits.shape)[rows]
            n_on = count_set(
                np.concatenate([look[rows] & free for look in self._looks]), self._n_units
            )
            means.append((n_on + 0.5) / (_LOOKS * count_set(free, self._n_units) + 1))
        return np.mean(means, axis=0)
