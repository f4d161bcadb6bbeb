"""Find basins: regions in which a chain stays for long.

Everything here works on several problems at once, each with its own units clamped.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.models import exact
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import settle
from boltzmann.structure.links import Indices
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Stream

#: How many basins are told apart, unless a run can afford more.
MOST_BASINS = 64
# Chains are apart if their averages differ by this many times what a chain's own two halves do,
# and by this much more, in squared distance. Less is within easy reach of one base.
_TIMES_THE_NOISE, _LEAST_DISTANCE = 3, 0.5
_MOST_LOOKS, _SWEEPS_PER_LOOK = 8, 3


class Probes(NamedTuple):
    """Chains that have fallen, at β = 1, into the basins nearest to their origins.

    Attributes
    ----------
    states : States, shape (problem, probe)
    means : ndarray, shape (problem, probe, unit)
        How often each free unit was on.
    leaders : ndarray, shape (problem, probe)
        The probe that stands for each probe's basin.
    is_near : ndarray, shape (problem, probe)
        False for a probe that would lead a basin of its own, if there were room for more.
    """

    states: States
    means: NDArray[np.float32]
    leaders: Indices
    is_near: NDArray[np.bool_]

    @property
    def is_leader(self) -> NDArray[np.bool_]:
        """Flags of the probes that stand for a basin."""
        return self.leaders == np.arange(self.leaders.shape[1])

    def take(self, problems: Any) -> "Probes":
        """Pick some of the problems."""
        return Probes(self.states.take(problems), *(each[problems] for each in self[1:]))

    def basins(self) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
        """Return the flags (problem, basin, probe) of each basin's members, and its means.

        A problem with fewer basins than others has some with no member.
        """
        n_basins = self.is_leader.sum(axis=1).max()
        order = np.argsort(~self.is_leader, axis=1, kind="stable")[:, :n_basins]
        members = order[:, :, None] == self.leaders[:, None]
        near = members & (self.is_near | self.is_leader)[:, None]
        shares = near / np.maximum(near.sum(axis=2, keepdims=True), 1)
        return members, np.einsum("rkp,rpi->rki", shares.astype(np.float32), self.means)


def find_basins(
    model: BoltzmannMachine, clamps: States, origins: States, n_sweeps: int, stream: Stream,
    device: str, most_basins: int = MOST_BASINS,
) -> Probes:  # fmt: skip
    """Settle a chain from each origin in each problem, and group those that behave alike."""
    shape, n = (len(clamps), len(origins)), model.n_units
    states = clamps.reshape(-1, 1).where(origins).reshape(-1)
    # The first third of the sweeps is for falling, and the others give two averages.
    third = max(1, n_sweeps // 3)
    n_looks = min(_MOST_LOOKS, -(-third // _SWEEPS_PER_LOOK))
    states, step = settle(model.on_bits, states, third, stream, device), third // n_looks
    halves = np.zeros((2, len(states), n), np.float32)
    for look in range(2 * n_looks):
        states = settle(model.on_bits, states, step, stream, device, third + look * step)
        halves[look // n_looks] += exact.conditionals(model.on_bits, states, range(n))
    first, second = halves.reshape(2, *shape, n) * (clamps.is_free[:, None] / np.float32(n_looks))
    means = (first + second) / 2
    # Harmony plus entropy ranks the basins roughly, in case there are too many.
    merits = exact.harmonies(model.on_bits, states).reshape(shape)
    merits += model.unit_type.entropy(means.clip(1e-6, 1 - 1e-6)).sum(axis=2)
    groups = _group(means, np.square(first - second).sum(axis=2), merits, most_basins)
    return Probes(states.reshape(*shape), means, *groups)


def _group(
    means: NDArray[np.float32], noise: NDArray[np.float32], merits: Floats, most_basins: int
) -> tuple[Indices, NDArray[np.bool_]]:
    """Let the best probe lead, among those that are clearly apart from all leaders so far."""
    allowed = _TIMES_THE_NOISE * np.median(noise, axis=1, keepdims=True) + noise + _LEAST_DISTANCE
    leaders, nearest = np.zeros(noise.shape, np.intp), np.full(noise.shape, np.inf)
    for _ in range(most_basins):
        is_apart = nearest > allowed
        if not len(problems := np.flatnonzero(is_apart.any(axis=1))):
            break
        chosen = np.where(is_apart, merits, -np.inf)[problems].argmax(axis=1)
        distances = np.square(means[problems] - means[problems, chosen][:, None]).sum(axis=2)
        is_nearer = distances < nearest[problems]
        leaders[problems] = np.where(is_nearer, chosen[:, None], leaders[problems])
        nearest[problems] = np.minimum(distances, nearest[problems])
    return leaders, nearest <= allowed
