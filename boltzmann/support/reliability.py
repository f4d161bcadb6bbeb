"""The warning that a result failed one of its checks."""


class ReliabilityWarning(UserWarning):
    """An estimate or a run failed one of its checks."""
