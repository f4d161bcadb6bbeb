"""Collect what a run was asked to record."""

import numpy as np

from boltzmann.arguments import require_memory, whole_number
from boltzmann.backends.interface import Array, Backend, Machine
from boltzmann.bits import n_words
from boltzmann.model import BoltzmannMachine

_WORDS_PER_CALL = 2**21


def draw_sweeps(first_sweep: int, n_sweeps: int, thin: int, burn_in: int) -> range:
    """List the sweep numbers after which a run records."""
    thin = whole_number("thin", thin)
    burn_in = whole_number("burn_in", burn_in, minimum=0, maximum=n_sweeps)
    first = ((first_sweep + burn_in) // thin + 1) * thin
    return range(first, first_sweep + n_sweeps + 1, thin)


class Recorder:
    """Draws and energies, filled in call by call."""

    def __init__(
        self, model: BoltzmannMachine, n_chains: int, sweeps: range, draws: bool, energies: bool
    ) -> None:
        for name, flag in (("draws", draws), ("energies", energies)):
            if not isinstance(flag, bool | np.bool_):
                raise TypeError(f"{name} must be True or False; thin= sets how many are taken.")
        self.sweeps = sweeps if draws or energies else range(0)
        shape = n_chains, len(self.sweeps)
        require_memory(
            f"{shape[0]:,} chains with {shape[1]:,} draws each",
            shape[0] * shape[1] * (5 * model.n_units * draws + 8 * energies),
            "Raise thin, or use fewer chains.",
        )
        words = n_words(model.n_units)
        self.draws = np.empty((*shape, words), np.uint64) if draws else None
        self.energies = np.empty(shape) if energies else None
        #: The most sweeps whose draws may wait on the device.
        self.longest_call = 2**62
        if self.sweeps:
            self.longest_call = sweeps.step * max(1, _WORDS_PER_CALL // (n_chains * words))
        self._constant, self._taken = model.on_bits.constant, 0

    def due(self, last_sweep: int) -> range:
        """List the sweeps up to `last_sweep` that are still to be recorded."""
        left = self.sweeps[self._taken :]
        return range(left.start, min(left.stop, last_sweep + 1), left.step)

    def take(self, backend: Backend, machine: Machine, drawn: Array) -> None:
        """Record the next packed draws, shape (chain, draw, word)."""
        n_chains, count, words = drawn.shape
        where = slice(self._taken, self._taken + count)
        self._taken += count
        if count and self.draws is not None:
            self.draws[:, where] = backend.to_host(drawn)
        if count and self.energies is not None:
            scores = backend.to_host(machine.scores(drawn.reshape(-1, words)))
            self.energies[:, where] = self._constant - scores.reshape(n_chains, count)
