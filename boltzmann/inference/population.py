"""Independent chains with importance weights, whose averages have errors that can be estimated.

Resampled draws would not do: their repeats hide the error of the basins' weights.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boltzmann.backends.costs import QUICK_TERMS
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.annealing import log_sum_exp
from boltzmann.sampling.checked import MOST_TEMPERATURES, Effort, weigh_and_check
from boltzmann.sampling.direct import draw_exactly
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import WORK_BUDGET
from boltzmann.sampling.gibbs import sample
from boltzmann.sampling.origins import origins_of
from boltzmann.sampling.run import Run
from boltzmann.sampling.survey import FIRST_TEMPERATURES
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats, real_number, require_chains
from boltzmann.support.noise import Purpose

# The standard error of log Z to aim for, times the root of the number of chains.
_SPREAD = 0.5
# How many chains `drawn` anneals, and how many it draws where that is exact.
_CHAINS, _EXACT_DRAWS = 1024, 4096


@dataclass(frozen=True, eq=False)
class Population:
    """Weighted draws from a model. The weights add up to an estimate of Σ exp(harmony)."""

    states: States
    log_weights: Floats
    #: What the run that made the weights puts the error of their log total at.
    stderr: float = 0.0
    problems: tuple[str, ...] = ()

    @property
    def log_total(self) -> float:
        """The log of the sum of the weights."""
        return float(log_sum_exp(self.log_weights))

    @property
    def weights(self) -> Floats:
        """The weights, scaled to add up to 1."""
        return np.exp(self.log_weights - self.log_total)

    @property
    def ess(self) -> float:
        """The effective number of chains."""
        return float(1 / np.square(self.weights).sum())

    def swept(
        self, model: BoltzmannMachine, n_sweeps: int, setting: Setting, **recording: Any
    ) -> tuple["Population", Run]:
        """Run the chains on, which leaves their weights valid. `recording` is that of `sample`."""
        start = Run(model, setting.seed, 0, range(0), self.states.bits, self.states.free)
        run = sample(model, n_sweeps=n_sweeps, start=start, **recording, **setting.keywords)
        return replace(self, states=self.states.with_bits(run.bits)), run

    def looks(self, model: BoltzmannMachine, count: int, thin: int, setting: Setting) -> States:
        """Record each chain after every `thin` sweeps. The shape is (chain, look)."""
        return self.swept(model, count * thin, setting, draws=True, thin=thin)[1].kept

    def jackknife(
        self, values: Floats, statistic: Callable[[Floats, Floats], Floats]
    ) -> tuple[Floats, Floats, Floats]:
        """Compute ``statistic(log total, weighted means of values)``, its error and its bias.

        `values` has a row for each chain, and `statistic` takes and returns one for each case.
        """
        weights, n = self.weights[:, None], len(values)
        means, left = (weights * values).sum(axis=0), np.maximum(1 - weights, 1e-12)
        whole = statistic(np.array([self.log_total]), means[None])[0]
        log_totals = self.log_total + np.log(left[:, 0] * n / (n - 1))
        each = statistic(log_totals, means + weights * (means - values) / left)
        return whole, np.sqrt((n - 1) * each.var(axis=0)), (n - 1) * (each.mean(axis=0) - whole)


def annealed(
    model: BoltzmannMachine, rows: Rows | None, n_chains: int, work: float, setting: Setting
) -> Population:
    """Anneal chains to the model's basins, in a checked run of at most about so much `work`."""
    require_chains(n_chains, model.n_units)
    affordable = int(work / setting.pace.work(model.on_bits.swept_graph, n_chains))
    budget = min(max(affordable, FIRST_TEMPERATURES), MOST_TEMPERATURES)
    effort = Effort(n_chains, _SPREAD / math.sqrt(n_chains), budget)
    origins = origins_of(model, rows, setting, budget)
    result = weigh_and_check(model, States.off(1, model.n_units), origins, effort, setting)
    run = result.weighing
    log_weights = run.log_shares[0] + run.log_totals[0]
    return Population(run.states.reshape(-1), log_weights, result.stderr, result.problems)


def read_effort(effort: Any) -> float:
    """Check the factor on a call's chains. Fewer would fail the checks for lack of numbers."""
    return real_number("effort", effort, at_least=0.25, below=1e4)


def drawn(
    model: BoltzmannMachine, rows: Rows | None, effort: float, setting: Setting
) -> Population:
    """Draw exactly if that is cheap, and else as `annealed` does."""
    plan = Elimination.of_all(model.on_bits)
    if plan.n_terms > QUICK_TERMS:
        return annealed(model, rows, round(effort * _CHAINS), effort * WORK_BUDGET, setting)
    off, stream = (
        States.off(round(effort * _EXACT_DRAWS), model.n_units),
        setting.stream(Purpose.EQUILIBRIUM),
    )
    states = draw_exactly(plan, off, stream, setting.device).freeing(range(model.n_units))
    return Population(states, np.full(len(off), plan.log_total() - math.log(len(off))))
