"""Choose the penalty that scores best on held-out rows."""

from collections.abc import Callable
from typing import NamedTuple

from boltzmann.models.model import BoltzmannMachine
from boltzmann.training.penalty import Penalty

_PRECISION_STEP, _L1_STEP, _PRECISION_BESIDE_L1 = 5.0, 2.5, 0.02
_LOWEST, _HIGHEST = -2, 4
# A gain of fewer nats per row than this is not worth another trial.
_NEGLIGIBLE = 0.002
# A first trial that trails by this share of the score is not followed up.
_HOPELESS = 0.015


class Prior(NamedTuple):
    """On couplings between 0/1 units: a normal's precision, and a Laplace's inverse width."""

    precision: float = 2.0
    l1: float = 0.0

    @classmethod
    def behind(cls, penalty: Penalty, n_rows: float, model: BoltzmannMachine) -> "Prior":
        """Undo `penalty`."""
        unit = cls(1, 1).penalty(n_rows, model)
        return cls(penalty.weight_decay / unit.weight_decay, penalty.l1 / unit.l1)

    def penalty(self, n_rows: float, model: BoltzmannMachine) -> Penalty:
        """Share it among rows. A coupling between spins is worth four between 0/1 units."""
        worth = model.unit_type.scale**2
        return Penalty(weight_decay=self.precision * worth**2 / n_rows, l1=self.l1 * worth / n_rows)


def _normal(step: float) -> Prior:
    return Prior(Prior().precision * _PRECISION_STEP**step)


WEAK_PRIOR = _normal(-1)


def best_prior(score: Callable[[Prior], float]) -> Prior:
    """Climb along L2 penalties, then along L1 if that looks better."""
    step, best = _climb(lambda step: score(_normal(step)))
    normal = _normal(step)

    def laplace(step: float) -> Prior:
        # At step 0 it is about twice as wide as the best normal prior.
        return Prior(_PRECISION_BESIDE_L1, normal.precision**0.5 / 1.5 * _L1_STEP**step)

    step, best_l1 = _climb(lambda step: score(laplace(step)), best)
    return laplace(step) if best_l1 > best else normal


def _climb(score: Callable[[int], float], rival: float = -float("inf")) -> tuple[float, float]:
    """Walk uphill from step 0, and place the peak by a parabola through the last three scores."""
    scores, at = {0: score(0)}, 0
    if scores[0] < rival - _HOPELESS * abs(rival):
        return 0, scores[0]
    for direction in (-1, 1):
        while _LOWEST <= at + direction <= _HIGHEST and at + direction not in scores:
            scores[at + direction] = score(at + direction)
            if scores[at + direction] <= scores[at] + _NEGLIGIBLE:
                break
            at += direction
    below, above = (scores[at] - scores.get(at + side, scores[at]) for side in (-1, 1))
    return at + ((below - above) / (below + above) / 2 if min(below, above) > 0 else 0), scores[at]
