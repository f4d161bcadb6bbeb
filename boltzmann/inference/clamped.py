"""Each row's sum over its unknown units, by AIS with the known ones clamped."""

import math

import numpy as np

from boltzmann.inference.estimate import Estimate
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.rowwise import RowErrors, chains_for, weigh_rows
from boltzmann.structure.states import States

# The standard errors to aim for, in nats.
_ERROR_OF_A_ROW, _ERROR_OF_THE_MEAN = 0.1, 0.014


def estimate_log_sums(
    model: BoltzmannMachine, clamps: States, setting: Setting, work_budget: float
) -> Estimate:
    """Estimate log Σ exp(harmony) over each row's free units, as ``per_row``."""
    per_row, errors = np.empty(len(clamps)), RowErrors(len(clamps))
    precision = min(_ERROR_OF_A_ROW, _ERROR_OF_THE_MEAN * math.sqrt(len(clamps)))
    for part in weigh_rows(model, clamps, chains_for(len(clamps)), precision, work_budget, setting):
        per_row[part.rows] = part.weighing.log_totals
        errors.add(part)
    variance = float(np.mean(errors.errors**2))
    stderr = math.sqrt(variance / len(clamps))
    return Estimate(
        float(per_row.mean()),
        "clamped AIS",
        stderr=stderr,
        below=2 * stderr,
        above=2 * stderr + max(errors.gap, variance / 2) + 2 * float(errors.unseen.mean()),
        ess=float(errors.ess.mean()),
        problems=errors.problems,
        per_row=per_row,
        n_temperatures=errors.n_temperatures,
    )
