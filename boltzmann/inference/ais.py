"""log Z by annealed importance sampling, checked in reverse and lengthened until it holds."""

from dataclasses import dataclass

import numpy as np

from boltzmann.backends.costs import SECOND
from boltzmann.inference.estimate import Estimate
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.annealing import Schedule
from boltzmann.sampling.basins import find_basins
from boltzmann.sampling.checked import MOST_TEMPERATURES, Effort, weigh_and_check
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.origins import origins_of, states_at
from boltzmann.sampling.weighing import Mixture
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import real_number, require_chains, whole_number
from boltzmann.support.noise import Purpose

#: The work of the longest default run.
WORK_BUDGET = 30 * SECOND
_FEWEST_IN_BUDGET = 400
# What a run costs with its search for basins and its reverse chains, against its forward ones.
_WITH_CHECKS = 1.55
#: The chains and steps of a rough run, and then its probes from the data and their sweeps.
ROUGH_SIZE, _ROUGH_PROBES, _ROUGH_SWEEPS = (32, 50), 24, 9


@dataclass(frozen=True)
class AIS:
    """Annealed importance sampling (Neal 2001) to each of the model's basins.

    Each basin is reached from independent units that have its means.

    Parameters
    ----------
    n_chains : int
        Forward chains. A model with many basins may get more, and reverse runs add 30 or more.
    n_temperatures : int, optional
        Equal steps from β = 0 to 1, one sweep each. By default the run is lengthened, and its
        steps are moved to where they are needed, until the checks pass and `precision` is
        reached, or the budget is spent.
    max_temperatures : int, optional
        The budget, which more chains also draw on. By default 100,000, or fewer for large
        models: about 22,000 for an RBM of 784 × 500, and never under 400.
    precision : float
        The standard error to aim for, in nats.
    """

    n_chains: int = 128
    n_temperatures: int | None = None
    max_temperatures: int | None = None
    precision: float = 0.03

    def __post_init__(self) -> None:
        whole_number("n_chains", self.n_chains, minimum=2)
        real_number("precision", self.precision, at_least=1e-9)
        for name in ("n_temperatures", "max_temperatures"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), maximum=2**40)


def estimate_log_partition(
    model: BoltzmannMachine, rows: Rows | None, method: AIS, setting: Setting
) -> Estimate:
    """Estimate log Z, which is log Σ exp(harmony) less the energy of the all-off state."""
    require_chains(method.n_chains, model.n_units)
    affordable = int(WORK_BUDGET / setting.pace.work(model.graph, AIS.n_chains, _WITH_CHECKS))
    budget = min(max(affordable, _FEWEST_IN_BUDGET), MOST_TEMPERATURES)
    budget = method.n_temperatures or method.max_temperatures or budget
    effort = Effort(method.n_chains, method.precision, budget, bool(method.n_temperatures))
    origins = origins_of(model, rows, setting, budget)
    result = weigh_and_check(model, States.off(1, model.n_units), origins, effort, setting)
    half_width = (1.96 + 2.4 / (method.n_chains - 1)) * result.stderr
    return Estimate(
        float(result.weighing.log_totals[0]) - model.on_bits.constant,
        "AIS",
        stderr=result.stderr,
        below=half_width,
        # What was missed is itself only estimated, so it counts twice.
        above=max(half_width + 2 * result.unseen, result.gap),
        ess=float(result.weighing.ess[0]),
        problems=result.problems,
        seed=setting.seed,
        n_temperatures=result.n_temperatures,
        per_chain={kind: each - model.on_bits.constant for kind, each in result.per_chain.items()},
        of_model=model.fingerprint,
    )


def rough_log_partition(model: BoltzmannMachine, rows: Rows, setting: Setting) -> Estimate:
    """Estimate log Z to a few nats and with no check, which serves to rank very wide models."""
    (n_chains, n_steps), n, stream = ROUGH_SIZE, model.n_units, setting.stream(Purpose.PROBES)
    coins = States.random(n_chains - _ROUGH_PROBES, n, model.unit_type, stream)
    origins = States.joined([states_at(model, rows, _ROUGH_PROBES, setting), coins])
    probes = find_basins(model, States.off(1, n), origins, _ROUGH_SWEEPS, stream, setting.device)
    mixture = Mixture(model, probes, probes.is_leader.astype(np.float64), n_chains, setting)
    run = mixture.forward(Schedule.linear(n_steps), setting.stream(Purpose.FORWARD))
    value, stderr = float(run.log_totals[0]) - model.on_bits.constant, float(run.errors[0])
    return Estimate(value, "AIS", stderr=stderr, below=2 * stderr, above=2 * stderr)
