"""Parallel tempering: replicas at a ladder of temperatures, which swap states."""

import numpy as np

from boltzmann.backends import rules
from boltzmann.backends.interface import Array, Backend, Chains, Kernels
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Stream

_NOISE_AT_ONCE = 2**16


class Ladder:
    """Temperatures and swaps for chains laid out as (rung, chain), the coldest rung first.

    Even and odd pairs of rungs take turns, which carries a state along the ladder much faster
    than a random walk (Syed et al. 2022).

    Attributes
    ----------
    betas : ndarray, shape (n_rungs,)
    tallies : device array, shape (2, n_rungs - 1)
        For each pair of rungs, the summed chances of a swap and the number of tries.
    """

    def __init__(self, backend: Backend, betas: Floats, n_chains: int, stream: Stream) -> None:
        self._backend, self._n_chains, self._stream = backend, n_chains, stream
        self._steps_at_once = max(1, _NOISE_AT_ONCE // (len(betas) * n_chains))
        self._noise: tuple[int, Array] = -1, None
        self._chances = backend.xp.empty((len(betas), n_chains))
        self.move_to(betas)

    def move_to(self, betas: Floats) -> None:
        """Take new temperatures, and forget the tallies."""
        backend, self.betas = self._backend, betas
        #: One β per replica, as `Sweeps` takes them.
        self.per_replica = backend.to_device(betas.repeat(self._n_chains)[None])
        self._gaps = backend.to_device(-np.diff(betas))
        self.tallies = backend.xp.zeros((2, len(betas) - 1))

    def swap(
        self, kernels: Kernels, chains: Chains, step: int, headings: Array | None = None
    ) -> None:
        """Offer swaps between neighbouring rungs. `headings`, one per replica, move with them."""
        for_each, n_chains, parity = self._backend.for_each, self._n_chains, step % 2
        n_pairs, bits = (len(self.betas) - parity) // 2, chains.bits
        odds = self._gaps, kernels.harmonies(bits), self._uniforms(step), self._chances
        cargo = bits, bits.shape[1], headings
        for_each(rules.offer_swap, (n_pairs, n_chains), parity, n_chains, *odds, *cargo)
        tallies = self._chances, self.tallies, len(self._gaps)
        for_each(rules.tally_swaps, (n_pairs, 1), parity, n_chains, *tallies)

    def swap_rates(self) -> Floats:
        """Compute each pair's mean chance of a swap since the last move; NaN if never tried."""
        return mean_chances(self._backend.to_host(self.tallies))

    def tune(self) -> None:
        """Move the inner rungs so that all pairs reject equally often."""
        rejections = 1.001 - self.swap_rates()
        if np.isfinite(rejections).all():
            barrier = np.r_[0, rejections.cumsum()]
            self.move_to(np.interp(np.linspace(0, barrier[-1], len(barrier)), barrier, self.betas))

    def _uniforms(self, step: int) -> Array:
        number, row = divmod(step, self._steps_at_once)
        if self._noise[0] != number:
            shape = self._steps_at_once, len(self.betas), self._n_chains
            uniforms = self._stream.generator(number).random(shape)
            self._noise = number, self._backend.to_device(uniforms)
        return self._noise[1][row]


def mean_chances(tallies: Floats) -> Floats:
    """Turn a ladder's tallies into swap rates."""
    chances, tries = tallies
    return chances / np.where(tries > 0, tries, np.nan)
