"""Typical states of a model, for checks and figures."""

import numpy as np

from boltzmann.bits import all_units, n_words, unit_values
from boltzmann.data import Rows
from boltzmann.likelihood.annealing import AnnealingPath, Schedule
from boltzmann.model import BoltzmannMachine
from boltzmann.noise import Purpose
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.gibbs import sample
from boltzmann.sampling.run import Run
from boltzmann.training.examples import Examples

_CHAINS, _ANNEALING_SWEEPS, _THIN = 500, 1000, 10


def visible_rows(run: Run) -> Rows:
    """Take the visible units of a run's draws, or else of its last states."""
    n = run.model.n_visible
    bits = run.bits if run.draw_bits is None else run.draw_bits.reshape(-1, run.bits.shape[1])
    return Rows(bits[:, : n_words(n)] & all_units(n), None, n, (len(bits),))


def annealed_run(
    model: BoltzmannMachine, rows: Rows | None, n_samples: int, setting: Setting
) -> Run:
    """Draw from chains that were annealed from the rows' independent units, or from fair coins."""
    n, n_chains, marginals = model.n_units, min(_CHAINS, n_samples), np.full(model.n_units, 0.5)
    if rows is not None:
        marginals[: model.n_visible] = Examples(rows, len(rows.on)).means
    path = AnnealingPath.matched(model, marginals)
    free, stream = all_units(n), setting.stream(Purpose.FORWARD)
    given, schedule = np.zeros_like(free).repeat(n_chains, 0), Schedule.linear(_ANNEALING_SWEEPS)
    _, bits = path.forward(given, free, schedule, stream, setting)
    return sample(
        model,
        n_sweeps=_THIN * -(-n_samples // n_chains),
        start=unit_values(bits, n, model.coding),
        draws=True,
        thin=_THIN,
        seed=setting.seed,
        device=setting.device,
        progress=setting.progress,
    )
