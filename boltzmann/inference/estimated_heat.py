"""log Z, energy, entropy and heat capacity at many temperatures, from a few checked runs.

At an *anchor* the model's basins are found and weighed, as for log Z. Its chains then anneal
through the temperatures up to the next anchor, and must arrive at that anchor's own results. If
they fail in both directions, a phase was lost on the way, and a new anchor halves the interval.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from boltzmann.backends.costs import SECOND
from boltzmann.inference.population import Population, annealed
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.annealing import Schedule, anneal
from boltzmann.sampling.engine import Setting
from boltzmann.structure.rows import Rows
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Purpose
from boltzmann.support.progress import part

_CHAINS = 256
# The work of an anchor's longest run, of a path through all temperatures, and of one measurement.
_ANCHOR_WORK, _PATH_WORK, _MEASURING_WORK = 4 * SECOND, 2 * SECOND, SECOND / 12
_PATH_STEPS, _MEASURING_SWEEPS, _THIN = (200, 10_000), (40, 400), 2
# A path must keep this share of its effective chains, and end within so many standard errors.
_LEAST_KEPT, _MOST_ERRORS = 0.4, 3.0
# What float32 sums may be off by, relative to the size of the harmony.
_ROUNDING = 2e-6


class Heat(NamedTuple):
    """log Z, energy, entropy and heat capacity at one β, their errors, and the failed checks."""

    values: Floats
    errors: Floats
    problems: tuple[str, ...] = ()


class Scan:
    """Estimates at increasing, positive `betas`. `effort` multiplies the chains and the work."""

    def __init__(
        self, model: BoltzmannMachine, rows: Rows | None, betas: Floats, effort: float,
        setting: Setting,
    ) -> None:  # fmt: skip
        self._model, self._rows, self._betas, self._effort = model, rows, betas, effort
        self._setting, self._rounds = setting, count()
        self._anchors: dict[int, Population] = {}
        self._found: dict[int, Heat] = {}
        sweep = setting.pace.work(model.on_bits.swept_graph, _CHAINS)
        self._n_sweeps = int(np.clip(_MEASURING_WORK / sweep, *_MEASURING_SWEEPS))
        # Steps are even in β while all fields are weak, and then even in log β.
        places = np.log1p(betas * model.on_bits.largest_field)
        shares = np.diff(places) / (np.ptp(places) or 1)
        self._steps = 1 + (shares * np.clip(_PATH_WORK / sweep, *_PATH_STEPS)).astype(int)

    def run(self, report: Callable[[int], object]) -> list[Heat]:
        """Estimate at every β, and report how many more are done along the way."""
        # The data and the basins that a model keeps are the best guide at β = 1.
        ends = sorted({0, int(np.abs(self._betas - 1).argmin()), len(self._betas) - 1})
        for place in ends:
            self._anchor(place)
            report(1)
        intervals = list(pairwise(ends))
        while intervals:
            hot, cold = intervals.pop()
            if cold - hot < 2:
                continue
            with part(0):
                is_bridged = self._bridge(cold, hot) or self._bridge(hot, cold)
            if is_bridged:
                report(cold - hot - 1)
                continue
            self._anchor(middle := (hot + cold) // 2)
            intervals += [(hot, middle), (middle, cold)]
            report(1)
        # An anchor can be found wanting after a path has relied on it.
        for hot, cold in pairwise(sorted(self._anchors)):
            problems = self._found[hot].problems or self._found[cold].problems
            for place in range(hot + 1, cold):
                self._found[place] = self._found[place]._replace(problems=problems)
        return [self._found[place] for place in range(len(self._betas))]

    def _anchor(self, place: int) -> None:
        model = self._scaled(self._betas[place])
        n_chains, work = round(self._effort * _CHAINS), self._effort * _ANCHOR_WORK
        # How many runs there will be is unknown, so the bar counts finished temperatures alone.
        with part(0):
            chains = annealed(model, self._rows, n_chains, work, self._fresh())
            self._anchors[place], self._found[place] = self._measured(chains, place)

    def _bridge(self, start: int, end: int) -> bool:
        """Anneal from one anchor to another, and keep what lies between if the path holds."""
        chains, target, found = self._anchors[start], self._found[end], {}
        if self._found[start].problems:
            return False
        least_ess, way = _LEAST_KEPT * chains.ess, 1 if end > start else -1
        for here, there in pairwise(range(start, end + way, way)):
            if (chains := self._moved(chains, here, there)).ess < least_ess:
                return False
            chains, found[there] = self._measured(chains, there)
        arrival = found.pop(end)
        gaps, allowed = arrival.values - target.values, np.hypot(arrival.errors, target.errors)
        if gaps[0] > 2 * _MOST_ERRORS * allowed[0]:
            problem = (
                f"Chains from another temperature put log Z {gaps[0]:.3g} nats higher, so a mode "
                "was missed."
            )
            self._found[end] = target._replace(problems=(*target.problems, problem))
        if target.problems or (np.abs(gaps) > _MOST_ERRORS * allowed).any():
            return False
        self._found |= found
        return True

    def _moved(self, chains: Population, here: int, there: int) -> Population:
        betas, setting = self._betas[[here, there]], self._fresh()
        # Annealing goes up to β = 1, by which it chooses its float type.
        steps = np.array([0.0, self._steps[min(here, there)]])
        model, schedule = self._scaled(betas.max()), Schedule(steps, betas / betas.max())
        no_base, which = np.zeros((1, model.n_units)), np.zeros(len(chains.states), np.intp)
        stream = setting.stream(Purpose.FORWARD)
        (gains,), states = anneal(model, chains.states, no_base, which, schedule, stream, setting)
        return replace(chains, states=states, log_weights=chains.log_weights + gains)

    def _measured(self, chains: Population, place: int) -> tuple[Population, Heat]:
        beta, constant = float(self._betas[place]), self._model.on_bits.constant
        chains, run = chains.swept(
            self._model, self._n_sweeps, self._fresh(), beta=beta, energies=True, thin=_THIN
        )
        assert run.energies is not None
        centre = chains.weights @ run.energies.mean(axis=1)
        deviations = run.energies - centre

        def heat(log_total: Floats, moments: Floats) -> Floats:
            log_z, energy = log_total - beta * constant, centre + moments[:, 0]
            variance = moments[:, 1] - moments[:, 0] ** 2
            return np.c_[log_z, energy, log_z + beta * energy, beta**2 * variance]

        moments = np.c_[deviations.mean(axis=1), np.square(deviations).mean(axis=1)]
        values, errors, _ = chains.jackknife(moments, heat)
        rounding = _ROUNDING * abs(constant - centre) * np.array([beta, 1, beta, beta])
        # An excitation that is too rare to have shown has about this β ΔE.
        n_seen = deviations.size
        rare = min(np.log(n_seen * self._model.n_units), beta * self._model.on_bits.largest_field)
        unseen = np.array([0, rare / beta, rare, rare**2]) / n_seen
        errors = np.maximum(errors, [chains.stderr, 0, chains.stderr, 0])
        errors = np.hypot(errors, unseen) + rounding
        return chains, Heat(values, errors, chains.problems)

    def _scaled(self, beta: float) -> BoltzmannMachine:
        return self._model.with_parameters(beta * self._model.parameters)

    def _fresh(self) -> Setting:
        stream = self._setting.stream(Purpose.REPEATS).round(next(self._rounds))
        return replace(self._setting, seed=stream.key)
