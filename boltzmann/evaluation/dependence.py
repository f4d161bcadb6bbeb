"""Which test rows count as independent evidence, and the error of a mean over them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzmann.structure.copies import LEVEL, copies_among, in_sets_of
from boltzmann.structure.links import Indices
from boltzmann.support.arguments import Floats

#: The reason for groups that the user chose.
GIVEN = "as given"


@dataclass(frozen=True, eq=False)
class Design:
    """The weights of the test rows, and the independent groups that they form.

    Attributes
    ----------
    shares : ndarray, shape (n_rows,)
        Each row's share of the weight, above 0.
    groups : ndarray of int, shape (n_rows,)
        Numbers from 0, in order of appearance.
    reason : str
        Why rows were grouped; empty if each stands alone by default.
    """

    shares: Floats
    groups: Indices
    reason: str = ""

    @classmethod
    def plain(cls, n_rows: int) -> "Design":
        """Take rows as independent and of equal weight."""
        return cls(np.full(n_rows, 1 / n_rows), np.arange(n_rows))

    def grouped(self, labels: Any, reason: str) -> "Design":
        """Put rows with equal labels together."""
        _, firsts, groups = np.unique(labels, return_index=True, return_inverse=True)
        return Design(self.shares, firsts.argsort().argsort()[groups], reason)

    @property
    def n_groups(self) -> int:
        """Number of independent groups."""
        return int(self.groups.max()) + 1

    def variance(self, values: Floats) -> tuple[float, float]:
        """Estimate the variance of the weighted mean m of one value per row, and its freedom.

        It is Σ h² (m_g - m)² / (1 - 2h + Σ h²) over groups with shares h and means m_g, which is
        unbiased if large groups vary as much as small ones. The degrees of freedom are
        Satterthwaite's for that case: one less than the groups if they are equal, else fewer.
        """
        h = np.bincount(self.groups, self.shares)
        residuals = np.bincount(self.groups, self.shares * (values - self.shares @ values))
        # The residuals of group means have covariances δ_gk + u_g + u_k.
        u = h @ h / 2 - h
        shrinkage = np.maximum(1 + 2 * u, np.finfo(float).eps)
        c = h**2 / shrinkage
        spread = c**2 @ (1 + 4 * u) + 2 * c.sum() * (c @ u**2) + 2 * (c @ u) ** 2
        # Rounding decides where one group has nearly all of the weight, and the limit is 1.
        freedom = max(float((h @ h) ** 2 / spread), 1.0) if shrinkage.min() > 1e-6 else 1.0
        return float((residuals**2 / shrinkage).sum()), freedom

    def neighbours_are_alike(self, values: Floats) -> bool:
        """Test whether successive groups are correlated, as in a time series or a sorted table."""
        from scipy.special import ndtri

        residuals = np.bincount(self.groups, self.shares * (values - self.shares @ values))
        products = residuals[1:] * residuals[:-1]
        return bool(products.sum() > -ndtri(LEVEL) * np.sqrt(products @ products))


def with_copies_grouped(design: Design, patterns: Indices, chances: Floats) -> Design:
    """Group equal rows that repeat more than independent ones would.

    `patterns` numbers the distinct rows from 0, and `chances` has each row's probability.
    """
    from scipy.special import pdtrc

    n, counts = len(patterns), np.bincount(patterns)
    if not 1 < len(counts) < n:
        return design

    factor = int(np.gcd.reduce(counts))
    if float(factor) ** (1 - len(counts)) < LEVEL:
        reason = f"each row is there {factor} times, or a multiple of that"
        return design.grouped(in_sets_of(factor, patterns), reason)

    # A sorted table has one run for each distinct row, which says nothing about copies.
    runs = np.r_[0, np.cumsum(patterns[1:] != patterns[:-1])]
    n_equal, by_chance = n - 1 - runs[-1], counts @ (counts - 1) / n
    if runs[-1] >= len(counts) and n_equal and pdtrc(n_equal - 1, by_chance) < LEVEL:
        in_runs = design.grouped(runs, "equal rows follow each other more often than by chance")
    else:
        in_runs = design

    expected = np.zeros(len(counts))
    expected[patterns] = n * chances
    if (copies := copies_among(patterns, expected)) is None:
        return in_runs
    in_sets = design.grouped(copies, "unlikely rows repeat more often than by chance")
    return max(in_runs, in_sets, key=lambda each: np.square(np.bincount(each.groups)).sum())
