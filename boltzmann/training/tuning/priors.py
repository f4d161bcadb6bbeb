"""Choose the penalty that scores best on held-out rows."""

from collections.abc import Callable
from typing import NamedTuple

from boltzmann.models.model import BoltzmannMachine
from boltzmann.training.examples import Examples
from boltzmann.training.history import Trial
from boltzmann.training.penalty import Penalty

#: In a model of over so many units, modes lie so far apart that no chain crosses.
WIDE = 400
_PRECISION_STEP, _L1_STEP, _PRECISION_BESIDE_L1 = 5.0, 2.5, 0.02
_HIGHEST = 6
# A gain of fewer nats per row than this is not worth another trial.
_NEGLIGIBLE = 0.002
# A peak that stands so far above both of its neighbours is worth half steps.
_STEEP = 1.0


def is_wide(model: BoltzmannMachine) -> bool:
    """Tell whether a model has over `WIDE` variables and hidden units."""
    return model.graph.variables.n_units > WIDE


class Prior(NamedTuple):
    """On couplings between 0/1 units: a normal's precision, and a Laplace's inverse width."""

    precision: float = 2.0
    l1: float = 0.0

    @classmethod
    def for_hidden_units(cls, n_visible: int) -> "Prior":
        """Widen the usual prior where a hidden unit has few inputs, which must each do more."""
        return cls(min(cls().precision, n_visible / 40))

    @classmethod
    def for_levels(cls, model: BoltzmannMachine, is_pseudo: bool) -> "Prior":
        """Use the usual penalty for sequences: 0.2 (L - 1) Σ J² on the summed pseudo-likelihood.

        That objective counts each pair twice, so the likelihood gets half, and less with fewer
        levels than a protein's 21. Fewer edges than the full machine's must each do more.
        """
        n = model.n_visible
        per_variable = 0.4 if is_pseudo else 0.01 * (model.graph.n_visible / n - 1)
        density = min(1, 2 * model.graph.n_edges * n / max(1, n - 1) / model.graph.n_visible**2)
        return cls(max(per_variable * (n - 1) * density**0.5, cls().precision))

    def penalty(self, n_rows: float, model: BoltzmannMachine) -> Penalty:
        """Share it among rows. A coupling between spins is worth four between 0/1 units."""
        worth = model.unit_type.scale**2
        return Penalty(
            weight_decay=self.precision * worth**2 / n_rows,
            l1=self.l1 * worth / n_rows,
            exact_zeros=not self.l1,
            warm_up=bool(self.l1 and model.n_hidden),
        )


Try = Callable[[Prior], Trial]


class Search(NamedTuple):
    """A climb along L1 penalties, and along L2 if the penalty may matter. Ties go to L1."""

    #: The inverse width of the first Laplace prior.
    l1: float = 1.0
    #: Whether a near tie goes to the weaker of two penalties.
    leans_weak: bool = False
    has_few_rows: bool = True
    #: The weakest step.
    lowest: int = -3
    #: Whether the optimiser can take an L1 penalty.
    has_l1: bool = True

    @classmethod
    def of(cls, model: BoltzmannMachine, n_rows: float, is_stuck: bool = False) -> "Search":
        """Suit the search to a machine."""
        # More of a wide model's couplings are needless. A long run gains more from a weak penalty
        # than a trial does, unless hidden units let stray modes grow.
        l1 = _L1_STEP if is_wide(model) else 1.0
        search = cls(l1, not model.n_hidden, n_rows < model.n_parameters)
        # Hidden units whose chains got stuck get worse in a long run under any weaker penalty.
        return search._replace(lowest=0) if is_stuck and model.n_hidden else search

    def first(self, is_sampled: bool) -> Prior:
        """Give the trunk's prior. L-BFGS has no noise to leave zero by, where L1 would hold it."""
        return self.laplace(0) if is_sampled else _normal(-1)

    def best(self, branch: Try, afresh: Try) -> tuple[Prior, Trial]:
        """Return the best prior, and the best trial near it."""
        if not self.has_l1:
            step, l2, _ = _climb(lambda step: branch(_normal(step)), self)
            return _normal(step), l2
        step, l1, matters = _climb(lambda step: branch(self.laplace(step)), self)
        if step > 0 and _is_clearly_above(l1, fresh := afresh(self.laplace(step))):
            # It holds a fresh start back, so it may also stop features that form late in a run.
            step -= (afresh(self.laplace(step - 1 / 2)).score > fresh.score) / 2
        # A branch is too short to fit much noise, so a fresh start must confirm a weaker penalty.
        is_weaker = step < 0 and not self.leans_weak
        if is_weaker and afresh(self.laplace(step)).score < afresh(self.laplace(0)).score:
            step, l1 = 0, branch(self.laplace(0))
        laplace = self.laplace(step)
        if not (matters or self.has_few_rows):
            return laplace, l1
        step, l2, _ = _climb(lambda step: branch(_normal(step)), self)
        fresh_l1, fresh_l2 = afresh(laplace), afresh(_normal(step))
        l1, l2 = (
            max(*pair, key=lambda each: each.score) for pair in ((l1, fresh_l1), (l2, fresh_l2))
        )
        is_confirmed = fresh_l2.score > fresh_l1.score
        return (_normal(step), l2) if is_confirmed and _is_clearly_above(l2, l1) else (laplace, l1)

    def laplace(self, step: float) -> Prior:
        """Give the L1 prior that is so many steps above the first."""
        return Prior(_PRECISION_BESIDE_L1, self.l1 * _L1_STEP**step)


def brief_search(model: BoltzmannMachine, examples: Examples, trial: Try) -> tuple[Prior, Trial]:
    """Climb in whole steps along L1 penalties, from one that the data's noise suggests."""
    chances = examples.independent(model.unit_type).chances
    spread = float((chances * (1 - chances)).mean()) ** 0.5
    # The standard error of a covariance with a hidden unit, or a step above that with a column.
    other = _L1_STEP * spread if model.graph.count_edges_among(model.graph.visible) else 1 / 2
    at = Search(spread * other * examples.n_effective**0.5).laplace
    step, best, _ = _climb(lambda step: trial(at(step)), Search(), widths=(1,))
    # The final run is longer than a trial, and so fits more of the noise.
    return at(max(step, round(step))), best


def _normal(step: float) -> Prior:
    return Prior(Prior().precision * _PRECISION_STEP**step)


def _is_clearly_above(first: Trial, second: Trial, n_margins: float = 2) -> bool:
    return first.score > second.score + n_margins * second.margin + _NEGLIGIBLE


def _climb(
    trial: Callable[[float], Trial], search: Search, widths: tuple[float, ...] = (1, 1 / 2)
) -> tuple[float, Trial, bool]:
    """Walk uphill from step 0. Returns the peak, its trial, and whether any trial was worse."""
    at, best, matters = 0.0, trial(0), False
    for width in widths:
        sides = {}
        for move in (-width, width):
            while move not in sides and search.lowest <= at + move <= _HIGHEST:
                new = trial(at + move)
                if _is_clearly_above(new, best, 1 / 2 if move < 0 and search.leans_weak else 2):
                    at, best, sides = at + move, new, {-move: best}
                else:
                    sides[move] = new
        drops = [best.score - sides.get(move, best).score for move in (-width, width)]
        n_worse = sum(_is_clearly_above(best, each) for each in sides.values())
        matters |= bool(n_worse or at)
        if min(drops) < _STEEP:
            break
    # The top of a parabola through the three.
    shift = (drops[0] - drops[1]) / sum(drops) / 2 if n_worse == 2 else 0
    return at + width * shift, best, matters
