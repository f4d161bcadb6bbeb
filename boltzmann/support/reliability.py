"""Warnings, and the one that says that a result failed a check."""

import warnings
from contextlib import suppress

from boltzmann.support.display import bars_cleared


class ReliabilityWarning(UserWarning):
    """An estimate or a run failed one of its checks."""


def warn(message: str, category: type[Warning] = UserWarning, *, stacklevel: int) -> None:
    """Warn on a line of its own. Python's `warn` alone fails if standard error is a closed file."""
    with bars_cleared(), suppress(ValueError):
        warnings.warn(message, category, stacklevel=stacklevel + 1)
