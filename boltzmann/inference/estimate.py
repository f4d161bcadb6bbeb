"""A number, with how it was obtained and how far it can be trusted."""

import math
from dataclasses import KW_ONLY, dataclass, field

import numpy as np
from numpy.typing import NDArray

from boltzmann.support.reliability import ReliabilityWarning, warn


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A log partition function or a mean log-likelihood, in nats. ``float(estimate)`` works.

    Attributes
    ----------
    value : float
    method : str
        ``"exact"``, or the estimator's name.
    stderr : float
        Monte Carlo standard error; 0 if exact. It leaves out the error from a finite test set.
    low, high : float
        95% interval for the Monte Carlo error.
    ess : float
        Effective sample size of the importance weights; infinite if exact.
    problems : tuple of str
        The checks that failed.
    per_row : ndarray of shape (n_rows,), or None
        Each row's value, for a likelihood.
    seed : int or None
        The seed that was given or drawn, if random numbers were used.
    n_temperatures : int
        Steps of the final AIS run; 0 if there was none.
    per_chain : dict of ndarray
        For log Z by AIS, each chain's own estimate: under "forward", and under the name of each
        kind of start for reverse runs.
    log_partition : Estimate or None
        The log Z behind a likelihood.
    """

    value: float
    method: str
    _: KW_ONLY
    stderr: float = 0.0
    below: float = 0.0
    above: float = 0.0
    ess: float = math.inf
    problems: tuple[str, ...] = ()
    per_row: NDArray[np.float64] | None = None
    seed: int | None = None
    n_temperatures: int = 0
    per_chain: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    log_partition: "Estimate | None" = None
    of_model: str = ""

    @property
    def low(self) -> float:
        """Lower end of the 95% interval."""
        return self.value - self.below

    @property
    def high(self) -> float:
        """Upper end of the 95% interval."""
        return self.value + self.above

    @property
    def reliable(self) -> bool:
        """Whether no check failed. That is not a proof: a mode that no chain met stays unseen."""
        return not self.problems

    @property
    def row_stderr(self) -> float:
        """Standard error of the mean from having finitely many rows; NaN with fewer than two."""
        if self.per_row is None or len(self.per_row) < 2:
            return math.nan
        return float(self.per_row.std(ddof=1) / math.sqrt(len(self.per_row)))

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        if not spec:
            return repr(self)
        return format(self.value, spec) + ("" if self.reliable else " (UNRELIABLE)")

    def __repr__(self) -> str:
        notes = [self.method]
        if self.below or self.above:
            notes.append(f"95% interval {self.low:.3f} to {self.high:.3f}")
        if not math.isnan(self.row_stderr):
            notes.append(f"standard error over rows {self.row_stderr:.3f}")
        text = f"{self.value:.4f} ({'; '.join(notes)})"
        return text if self.reliable else f"{text} UNRELIABLE: {' '.join(self.problems)}"


def warned(estimate: Estimate, what: str) -> Estimate:
    """Warn the caller of a public function if its result is unreliable."""
    if not estimate.reliable:
        is_log_z = not (estimate.log_partition or estimate).reliable
        after = f" after {estimate.n_temperatures:,} temperatures" * is_log_z
        cure = (
            "Allow a longer run with method=bz.AIS(max_temperatures=...)"
            if is_log_z
            else "Score fewer rows at once"
        )
        warn(
            f"{what} is unreliable{after}. {' '.join(estimate.problems)} {cure}, or train with a "
            "stronger penalty.",
            ReliabilityWarning,
            stacklevel=3,
        )
    return estimate
