"""What training returns, and what it recorded along the way."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.models.model import BoltzmannMachine
from boltzmann.training.recipe import Recipe


class History(Mapping[str, NDArray[np.float64]]):
    """Measurements by name, each an array with one value per entry.

    The first entry is of update 0. A value that an entry lacks is NaN. `Monitor` says which
    measures are taken, and how often. ``.models`` has each entry's model, if those were kept.

    ``update``, ``epoch``, ``seconds``
        Progress so far.
    ``learning_rate``, ``coupling_rms``
        The current rate, and the root mean square of J over the edges.
    ``data_energy``, ``model_energy``
        Mean energy of the states in the latest data term and model term.
    ``train_log_likelihood``, ``validation_log_likelihood``
        Exact, in nats per row, on a fixed subset of the complete rows, where that is cheap.
    ``train_pseudo_likelihood``, ``validation_pseudo_likelihood``
        In their place otherwise, where that is cheap.
    ``validation_score``
        What the stopping point is chosen by: the validation log-likelihood, exact or from a short
        AIS run, less half the distance to the low end of its interval. NaN where not taken.
    ``hidden_activity``
        The share of hidden units that are on in the data term.
    ``chain_overlap``
        How little persistent chains moved in the latest stretch of the run, which by default ends
        at an entry: 1 if not at all, and 0 if as far as two rows of the data lie apart.
    ``swap_rate``
        For `Tempering`, the lowest rate between two temperatures in that stretch.
    ``objective``
        For L-BFGS, the penalised objective. An iteration counts as an epoch.
    """

    def __init__(
        self,
        records: list[dict[str, float]],
        models: tuple[BoltzmannMachine, ...] = (),
        fill_in: Callable[[], None] | None = None,
    ) -> None:
        self._records, self.models, self._fill_in = records, models, fill_in

    @property
    def records(self) -> list[dict[str, float]]:
        """The measurements as one dict per entry."""
        if self._fill_in:
            self._fill_in()
        return self._records

    def __reduce__(self) -> tuple[Any, ...]:
        return History, (self.records, self.models)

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
        """Return a pandas DataFrame with one row per entry."""
        import pandas as pd

        return pd.DataFrame(self.records)

    def _names(self) -> dict[str, None]:
        return dict.fromkeys(name for record in self.records for name in record)


class Trial(NamedTuple):
    """A short run that helped to choose the settings: its held-out score, and how stuck it got."""

    recipe: Recipe
    score: float
    overlap: float
    n_hidden: int
    margin: float


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of training.

    Attributes
    ----------
    model : BoltzmannMachine
        The trained model, of the class that was given.
    history : History
        Of the final run. If a trial scored better on held-out rows, `model` and `recipe` are
        that trial's.
    recipe : Recipe
        The settings used, defaults included.
    seed : int
        The seed that was given or drawn.
    trials : tuple of Trial
        The ``recipe``, held-out ``score`` and late chain ``overlap`` of each short run that chose
        the settings. Its ``n_hidden`` is 0 if it was of the machine without its hidden units, and
        its ``margin`` is what the error of log Z took off the score.
    problems : tuple of str
        What the warnings said, if there were any.
    """

    model: BoltzmannMachine
    history: History
    recipe: Recipe
    seed: int
    trials: tuple[Trial, ...] = ()
    problems: tuple[str, ...] = ()


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during training. ``.fit`` is the `Fit` so far."""

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit)
        self.fit = fit

    def __str__(self) -> str:
        return "Training stopped. The fit so far is this exception's .fit: sys.last_value.fit."
