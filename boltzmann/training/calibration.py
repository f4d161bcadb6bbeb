"""Give far-apart modes their shares of the data.

Chains that cannot cross between modes fit each one, but leave its weight to chance. Annealing by
basin measures the weights. Where modes differ in many units, a small move of the biases then sets
them: importance-weighted maximum likelihood (Geyer and Thompson 1992).
"""

from typing import Any

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.annealing import Schedule, log_sum_exp
from boltzmann.sampling.basins import Probes, find_basins
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.origins import origins_of
from boltzmann.sampling.start import completed
from boltzmann.sampling.weighing import Mixture, Weighing
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats
from boltzmann.support.blas import one_blas_thread
from boltzmann.support.noise import Purpose
from boltzmann.training.examples import Examples
from boltzmann.training.recipe import is_huge

FEWEST_CHAINS, N_TEMPERATURES = 256, 150
_MOST_CHAINS, _MOST_CELLS, _MOST_ROUNDS, _SHARE_OF_WORK = 8192, 2**23, 8, 0.05
_SETTLING_SWEEPS, _ROWS = 60, 5000
# Chains, steps and settling sweeps after a huge model's short run. Its modes' weights drift by
# hundreds of nats, so a rough weighing is far better than none.
_BRIEF = 64, 30, 9
# With log weights that vary more than this, the modes' weights are not known.
_NOISY = 2.0
# A move is resisted as if a mode's own spread were so many times what it is. Directions in which
# the chains did mix then stay as they are, and take up none of the noise of the draws.
_STIFFNESS = 10
# Nats per row that are not worth another round, and that the draws' noise may cost.
_NEGLIGIBLE = 0.02
# A move that loses this many nats has overshot.
_LOSS = 0.2


def calibrated(
    model: BoltzmannMachine, examples: Examples, setting: Setting, work: float
) -> BoltzmannMachine:
    """Move the biases until the weighed draws have the data's means, after a run of some `work`."""
    n_chains, n_steps, n_sweeps = FEWEST_CHAINS, N_TEMPERATURES, _SETTLING_SWEEPS
    n_swept = work / setting.pace.work(model.graph, 1)
    if n_swept < 4 * n_chains * n_steps and is_huge(model):
        n_chains, n_steps, n_sweeps = _BRIEF
    if (affordable := n_swept / n_steps) < 4 * n_chains:
        return model
    most_chains = min(_SHARE_OF_WORK * affordable, _MOST_CHAINS, _MOST_CELLS / model.n_units)
    rows = examples.typical(_ROWS)
    trusted, move, log_total, expected = model, np.zeros(model.n_units), 0.0, np.inf
    for number in range(_MOST_ROUNDS):
        own = Setting(setting.stream(Purpose.EQUILIBRIUM).round(number).key, setting.device)
        model.on_bits.release()
        model = _moved(trusted, move) if number else model
        probes = probed(model, rows, own, n_sweeps)
        if not number and probes.is_leader.sum() == 1:
            break
        weighing = weighed(model, probes, n_chains, own, n_steps)
        if weighing.log_variances[0] > _NOISY or weighing.log_totals[0] > expected + _LOSS:
            if not number:
                break
            move, expected = move / 2, (expected + log_total) / 2
            continue
        means = completed(model, rows.states(model.n_units), own).is_on.mean(axis=0)
        trusted, (move, gain), log_total = (
            model,
            _best_move(weighing, means),
            weighing.log_totals[0],
        )
        # The likelihood has risen unless log Z has gained more than the data's harmony.
        expected = log_total + move @ means
        if gain < _NEGLIGIBLE:
            if n_chains >= most_chains:
                return _moved(trusted, move) if gain > -_NEGLIGIBLE else trusted
            n_chains, move, expected = int(np.ceil(most_chains)), 0 * move, np.inf
    return trusted


def probed(
    model: BoltzmannMachine, rows: Rows, setting: Setting, n_sweeps: int = _SETTLING_SWEEPS
) -> Probes:
    """Look for a model's basins, from the data and from elsewhere."""
    origins = States.joined(origins_of(model, rows, setting).values())
    unclamped, stream = States.off(1, model.n_units), setting.stream(Purpose.PROBES)
    return find_basins(model, unclamped, origins, n_sweeps, stream, setting.device)


def weighed(
    model: BoltzmannMachine,
    probes: Probes,
    n_chains: int,
    setting: Setting,
    n_steps: int = N_TEMPERATURES,
) -> Weighing:
    """Anneal to each basin. One that has lost its weight gets chains too, to be revived by."""
    mixture = Mixture(model, probes, np.ones(probes.leaders.shape), n_chains, setting)
    return mixture.forward(Schedule.linear(n_steps), setting.stream(Purpose.FORWARD))


def _moved(model: BoltzmannMachine, fields: Floats) -> BoltzmannMachine:
    parameters = model.parameters.copy()
    parameters[: model.n_units] += fields / model.unit_type.scale
    return model.with_parameters(parameters)


def _best_move(weighing: Weighing, means: Floats) -> tuple[Floats, float]:
    """Maximise δ·means - log Σ weight · exp(δ·x), less the resistance.

    Returns δ, and what the δ of half of the chains gains on the other half.
    """
    from scipy.optimize import minimize

    log_weights, (basins,) = weighing.log_shares[0], weighing.mixture.probes.basins()[1]
    variances = (basins * (1 - basins))[weighing.sources[0]].mean(axis=0)
    spreads = np.sqrt(_STIFFNESS * (variances + 0.01))
    features = ((weighing.states.is_on[0] - means) / spreads).astype(np.float32)

    def loss(z: Any, chains: slice) -> tuple[float, Floats]:
        logs = log_weights[chains] + features[chains] @ z.astype(np.float32)
        total = log_sum_exp(logs)
        slopes = np.exp(logs - total).astype(np.float32) @ features[chains]
        return float(total + z @ z / 2), slopes + z

    zero, halves = np.zeros(len(means)), (slice(0, None, 2), slice(1, None, 2))
    with one_blas_thread():
        best, *of_halves = (
            minimize(loss, zero, (chains,), "L-BFGS-B", jac=True, tol=1e-6).x
            for chains in (slice(None), *halves)
        )
        pairs = zip(of_halves, halves[::-1], strict=True)
        gains = [loss(zero, other)[0] - loss(z, other)[0] + z @ z / 2 for z, other in pairs]
    return best / spreads, float(np.mean(gains))
