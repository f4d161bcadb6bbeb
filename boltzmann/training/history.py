"""What training recorded along the way."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


class History(Mapping[str, NDArray[np.float64]]):
    """Measurements by name, each an array with one value per record.

    ``update``, ``epoch``, ``seconds``
        Progress so far.
    ``learning_rate``, ``coupling_rms``
        The current rate, and the root mean square of J over the edges.
    ``data_energy``, ``model_energy``
        Mean energy of the states in the latest data term and model term.
    ``train_log_likelihood``, ``validation_log_likelihood``
        Exact, in nats per row, on a fixed subset of the rows, where that is cheap.
    ``train_pseudo_likelihood``, ``validation_pseudo_likelihood``
        In their place otherwise, where that is cheap.
    """

    def __init__(self, records: list[dict[str, float]]) -> None:
        self.records = records

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        if name not in self._names():
            raise KeyError(f"{name!r} was not recorded. There are: {', '.join(self)}.")
        return np.array([record.get(name, np.nan) for record in self.records], np.float64)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History) and self.records == other.records

    def __repr__(self) -> str:
        return f"History({len(self.records)} records of {', '.join(self)})"

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with one row per record."""
        import pandas as pd

        return pd.DataFrame(self.records)

    def _names(self) -> dict[str, None]:
        return dict.fromkeys(name for record in self.records for name in record)
