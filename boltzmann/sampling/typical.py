"""Typical states of a model, for checks and figures."""

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import draw_equilibrium
from boltzmann.sampling.gibbs import sample
from boltzmann.sampling.run import Run
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import require_chains
from boltzmann.support.progress import part

# Chains seldom change modes, so it is their number that fixes how well the modes are weighed.
_MOST_CHAINS, _THIN = 10_000, 10


def visible_rows(run: Run) -> Rows:
    """Take the visible units of a run's draws, or else of its last states."""
    return Rows.visible_in(run.kept, run.model.graph.n_visible)


def typical_run(
    model: BoltzmannMachine, rows: Rows | None, n_samples: int, setting: Setting
) -> Run:
    """Draw from the model, with data `rows` to help find its basins. The caller warns."""
    n_chains = min(_MOST_CHAINS, n_samples)
    require_chains(n_chains, model.n_units)
    unclamped = States.off(n_chains, model.n_units)
    with part(0.7):
        states, problems = draw_equilibrium(model, unclamped, setting, rows=rows)
    start = Run(model, setting.seed, 0, range(0), states.bits, states.free, problems=problems)
    n_sweeps = _THIN * -(-n_samples // n_chains)
    return sample(model, n_sweeps=n_sweeps, start=start, draws=True, thin=_THIN, **setting.keywords)
