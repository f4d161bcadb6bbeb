"""How many effective samples a model's Gibbs chains give in a second."""

import math
import time
from typing import NamedTuple

import numpy as np

from boltzmann.backends.costs import SECOND
from boltzmann.models.bit_model import MAX_FIELD
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting, settle
from boltzmann.sampling.gibbs import sample
from boltzmann.sampling.mixing import Mixing, diagnose
from boltzmann.sampling.run import Run
from boltzmann.sampling.start import completed
from boltzmann.structure.states import States
from boltzmann.support.noise import Purpose
from boltzmann.training.examples import Examples

_CHAINS, _DRAWS, _BURN_IN = 16, 250, 125
# Draws are thinned only once denser ones have failed, so thinning costs few effective samples.
_THINNINGS = (1, 8, 64)
_MIXING_WORK, _TIMING_WORK = SECOND / 4, SECOND / 200
# Enough chains for the kernels to reach their usual speed, on a CPU.
_TIMED_CHAINS, _TIMINGS = 256, 3


class Speed(NamedTuple):
    """The speed of plain Gibbs sampling.

    Attributes
    ----------
    sweeps_per_second : float
        Added up over chains.
    mixing : Mixing
        The diagnostics of the longest run.
    n_sweeps : int
        The length of that run, after its burn-in.
    """

    sweeps_per_second: float
    mixing: Mixing
    n_sweeps: int

    @property
    def ess_per_second(self) -> float:
        """Effective samples per second of the slowest quantity; NaN if the chains did not mix."""
        slowest = float(np.fmax.reduce(self.mixing.autocorrelation_time))
        return self.sweeps_per_second / slowest if self.mixing.mixed else math.nan


def speed_of(model: BoltzmannMachine, examples: Examples, setting: Setting) -> Speed | None:
    """Run chains until they mix or a small budget is spent, and time their sweeps."""
    if model.on_bits.largest_field > MAX_FIELD:
        return None  # it can be scored but not sampled
    n, stream, graph = model.n_units, setting.stream(Purpose.PROBES), model.on_bits.swept_graph
    # Chains from the data and from coins disagree if there is a mode that either would miss.
    states = States.random(_CHAINS, n, model.unit_type, stream)
    rows = examples.rows.take(examples.evenly(_CHAINS // 2))
    states = states.with_rows(
        [(np.arange(_CHAINS // 2), completed(model, rows.states(n), setting))]
    )
    run = Run(model, setting.seed, 0, range(0), states.bits, states.free)
    for thin in _THINNINGS:
        n_sweeps = thin * (_BURN_IN + _DRAWS)
        if thin > 1 and setting.pace.work(graph, _CHAINS, n_sweeps) > _MIXING_WORK:
            break
        run = sample(
            model, n_sweeps=n_sweeps, start=run, draws=True, thin=thin, burn_in=thin * _BURN_IN,
            **setting.keywords,
        )  # fmt: skip
        mixing, length = diagnose(run), thin * _DRAWS
        if mixing.mixed:
            break

    copies = math.ceil(_TIMED_CHAINS * setting.pace.speedup**0.5 / _CHAINS)
    states, seconds = States(run.bits, run.free, n).repeat(copies), []
    n_sweeps = max(4, int(_TIMING_WORK / setting.pace.work(graph, len(states))))
    # The quickest of a few leaves out compilation, and most of what else the computer is doing.
    for _ in range(_TIMINGS):
        started = time.perf_counter()
        settle(model.on_bits, states, n_sweeps, stream, setting.device)
        seconds.append(time.perf_counter() - started)
    return Speed(len(states) * n_sweeps / min(seconds), mixing, length)
