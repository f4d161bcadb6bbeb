"""Search for one problem's basins until the heavy ones turn up more than once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.annealing import Schedule
from boltzmann.sampling.basins import MOST_BASINS, Probes, find_basins
from boltzmann.sampling.engine import Setting, cool
from boltzmann.sampling.origins import ALONG, COOLED, QUENCHED
from boltzmann.sampling.weighing import Mixture, Weighing
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Purpose

#: The steps of a first run.
FIRST_TEMPERATURES = 200
#: The weight in basins that only one random start found, to accept and to aim for.
MOST_UNSEEN, _FEW_UNSEEN = 0.1, 0.03
_FEWEST_SETTLING_SWEEPS, _MOST_SETTLING_SWEEPS = 100, 200
_FIRST_COOLING_SWEEPS, _SLOWER, _COOLING_SHARE = 100, 4, 0.5
_STEPS_FOR_MORE_BASINS, _MOST_TIMES = 10**6, 8
# Above this variance of the log weights, the basins' shares are mostly noise.
_NOISY = 1.0


class Survey(NamedTuple):
    """Probes, where to spend chains on them, and the kind of each one's origin."""

    probes: Probes
    priorities: Floats
    kinds: NDArray[Any]
    #: See `unseen_share`.
    unseen: float = 0.0


def survey(
    model: BoltzmannMachine, clamp: States, origins: dict[str, States], n_chains: int,
    n_temperatures: int, setting: Setting,
) -> Survey:  # fmt: skip
    """Find and rank the basins, for a run that can afford so many chains and temperatures."""
    n_sweeps = min(_MOST_SETTLING_SWEEPS, _FEWEST_SETTLING_SWEEPS + n_temperatures // 100)
    n_cooled, length = len(origins[QUENCHED]), _FIRST_COOLING_SWEEPS
    most = MOST_BASINS * min(1 + n_chains * n_temperatures // _STEPS_FOR_MORE_BASINS, _MOST_TIMES)
    origins = origins | {COOLED: States.off(0, model.n_units)}
    while True:
        stream = setting.stream(Purpose.PROBES).round(length)
        coins = clamp.where(States.random(n_cooled, model.n_units, model.unit_type, stream))
        cooled = cool(model.on_bits, coins, length, stream.round(0), setting.device)
        origins[COOLED] = States.joined([cooled, origins[COOLED]])
        states = States.joined(origins.values())
        kinds = np.repeat(list(origins), [len(each) for each in origins.values()])
        probes = find_basins(model, clamp, states, n_sweeps, stream, setting.device, most)
        priorities = probes.is_leader.astype(np.float64)
        if priorities.sum() == 1:
            return Survey(probes, priorities, kinds)
        schedule = Schedule.linear(min(FIRST_TEMPERATURES, n_temperatures))
        pilot = Mixture(model, probes, priorities, n_chains, setting).forward(
            schedule, stream.round(1)
        )
        if pilot.log_variances[0] > 2 * _NOISY:
            return Survey(_coarsened(probes), np.ones_like(priorities), kinds)
        length *= _SLOWER
        can_go_on = n_cooled * length <= _COOLING_SHARE * n_chains * n_temperatures
        if (unseen := unseen_share(pilot, kinds)) <= _FEW_UNSEEN or not can_go_on:
            return Survey(pilot.merged(), pilot.priorities(), kinds, unseen)


def _coarsened(probes: Probes) -> Probes:
    """Let the fullest basin take in those that overlap it.

    Basins that are hard to reach even from their own bases need a long run, in which chains would
    pass between such neighbours anyway.
    """
    (members,), (means,) = probes.basins()
    fullest, widths = members.sum(axis=1).argmax(), (means * (1 - means)).sum(axis=1)
    overlaps = np.square(means - means[fullest]).sum(axis=1) < widths + widths[fullest]
    leader = probes.leaders[0, members[fullest].argmax()]
    return probes._replace(leaders=np.where(members[overlaps].any(axis=0), leader, probes.leaders))


def unseen_share(weighing: Weighing, kinds: NDArray[Any]) -> float:
    """Estimate the weight of basins that were missed, by that of those found once by chance.

    That is the rule of Good and Turing. In a glass it is nearly all of the weight.
    """
    share = weighing.lone_shares(np.isin(kinds, [QUENCHED, ALONG, COOLED]))[0]
    return float(share) if weighing.log_variances[0] < _NOISY else 0.0
