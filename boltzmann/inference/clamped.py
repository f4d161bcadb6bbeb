"""Each row's sum over its unknown units, by AIS with the known ones clamped."""

import math

import numpy as np

from boltzmann.inference.estimate import Estimate
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.rowwise import Doubts, chains_for, weigh_rows
from boltzmann.structure.bits import Bits

# The standard errors to aim for, in nats.
_ERROR_OF_A_ROW, _ERROR_OF_THE_MEAN = 0.1, 0.014


def estimate_log_sums(
    model: BoltzmannMachine, given: Bits, free: Bits, setting: Setting, work_budget: float
) -> Estimate:
    """Estimate log Σ exp(harmony) over each row's free units, as ``per_row``."""
    per_row, doubts = np.empty(len(given)), Doubts(len(given))
    precision = min(_ERROR_OF_A_ROW, _ERROR_OF_THE_MEAN * math.sqrt(len(given)))
    for part in weigh_rows(
        model, given, free, chains_for(len(given)), precision, work_budget, setting
    ):
        per_row[part.rows] = part.weighing.log_totals
        doubts.add(part)
    variance = float(np.mean(doubts.errors**2))
    stderr = math.sqrt(variance / len(given))
    return Estimate(
        float(per_row.mean()),
        "clamped AIS",
        stderr=stderr,
        below=2 * stderr,
        above=2 * stderr + max(doubts.gap, variance / 2) + 2 * float(doubts.unseen.mean()),
        ess=float(doubts.ess.mean()),
        problems=doubts.problems,
        per_row=per_row,
        n_temperatures=doubts.n_temperatures,
    )
