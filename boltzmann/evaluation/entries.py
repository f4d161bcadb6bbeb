"""One model's scores, and the paired difference between two models."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boltzmann.evaluation.dependence import Design
from boltzmann.evaluation.speed import Speed
from boltzmann.inference.estimate import Estimate
from boltzmann.models.model import BoltzmannMachine
from boltzmann.support.arguments import Floats
from boltzmann.training.history import Fit


class Outcome(NamedTuple):
    """One trained model and its log-likelihoods.

    Attributes
    ----------
    model : BoltzmannMachine
    fit : Fit or None
        None for a model that was given trained.
    seconds : float
        Training time; NaN without a fit.
    train, validation, test : Estimate
        `validation` is None if there were no such rows.
    """

    model: BoltzmannMachine
    fit: Fit | None
    seconds: float
    train: Estimate
    validation: Estimate | None
    test: Estimate


class Difference(NamedTuple):
    """A model's mean test log-likelihood minus the reference's, with its 95% interval."""

    value: float
    stderr: float
    low: float
    high: float


@dataclass(frozen=True)
class Entry:
    """A model's outcomes, one per seed, and the sampling speed of the first."""

    outcomes: tuple[Outcome, ...]
    speed: Speed | None = None

    @property
    def problems(self) -> tuple[str, ...]:
        """The failed checks of its test scores."""
        return tuple(problem for each in self.outcomes for problem in each.test.problems)

    @property
    def per_row(self) -> Floats:
        """Each test row's log-likelihood, averaged over seeds."""
        return np.mean([np.asarray(each.test.per_row) for each in self.outcomes], axis=0)

    def mean(self, split: str) -> float:
        """Average the "train", "validation" or "test" score over seeds."""
        return float(np.mean([getattr(each, split).value for each in self.outcomes]))

    def run_variance(self) -> tuple[float, float]:
        """Estimate the variance of the mean test score from seeds and log Z, and its freedom."""
        n, scores = len(self.outcomes), [each.test for each in self.outcomes]
        monte_carlo = sum((max(s.below, s.above) / 1.96) ** 2 for s in scores) / n**2
        if n == 1:
            return monte_carlo, math.inf
        # Each seed has its own estimate of log Z, so their spread holds that error already.
        return max(float(np.var([s.value for s in scores], ddof=1)) / n, monte_carlo), n - 1

    def minus(self, reference: "Entry", design: Design | None = None) -> Difference:
        """Compute the paired difference, with Student's t on Satterthwaite's degrees of freedom."""
        from scipy.special import stdtrit

        rows = self.per_row - reference.per_row
        design = design or Design.plain(len(rows))
        parts = [design.variance(rows), self.run_variance(), reference.run_variance()]
        value, variance = float(design.shares @ rows), float(sum(part for part, _ in parts))
        spread = sum(part**2 / freedom for part, freedom in parts)
        freedom = variance**2 / spread if spread else math.inf
        reach = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
        return Difference(value, math.sqrt(variance), value - reach, value + reach)
