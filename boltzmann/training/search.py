"""Choose the penalty that scores best on held-out rows."""

from collections.abc import Callable

from boltzmann.training.penalty import Penalty

# Strengths are those of a prior on 0/1 couplings: the precision of a normal, or the rate of a
# Laplace distribution. Dividing by the number of rows gives the penalty.
USUAL_PRECISION = 2.0
_PRECISION_STEP, _RATE_STEP, _PRECISION_BESIDE_L1 = 5.0, 2.5, 0.02
WEAK_PRECISION = USUAL_PRECISION * _PRECISION_STEP**-1
_LOWEST, _HIGHEST = -2, 4
# A gain of fewer nats per row than this is not worth another trial.
_NEGLIGIBLE = 0.002
# A first trial that trails by this share of the score is not followed up.
_HOPELESS = 0.015


def penalty_for(
    n_rows: float, scale: int, precision: float = USUAL_PRECISION, rate: float = 0.0
) -> Penalty:
    """Turn a prior into a penalty. A coupling between spins is worth four between 0/1 units."""
    return Penalty(weight_decay=precision * scale**4 / n_rows, l1=rate * scale**2 / n_rows)


def best_prior(score: Callable[[float, float], float]) -> tuple[float, float]:
    """Climb along L2 penalties, then along L1 if that looks better. Returns (precision, rate)."""
    step, best = _climb(lambda step: score(USUAL_PRECISION * _PRECISION_STEP**step, 0.0))
    precision = USUAL_PRECISION * _PRECISION_STEP**step
    rate = precision**0.5 / 1.5  # a Laplace prior about twice as wide as that normal one
    step, best_l1 = _climb(lambda step: score(_PRECISION_BESIDE_L1, rate * _RATE_STEP**step), best)
    return (_PRECISION_BESIDE_L1, rate * _RATE_STEP**step) if best_l1 > best else (precision, 0.0)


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
