"""A model's basins as a scientist sees them: a few distinct kinds of visible state."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzmann.inference.population import drawn
from boltzmann.inference.valleys import divide
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting, settle
from boltzmann.sampling.start import completed
from boltzmann.structure.frames import one_per_row
from boltzmann.structure.independent import Independent
from boltzmann.structure.links import Indices
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats, whole_number
from boltzmann.support.blas import one_blas_thread
from boltzmann.support.noise import Purpose
from boltzmann.support.progress import part, progress_bar, whole_part
from boltzmann.support.reliability import ReliabilityWarning, warn

_LOOKS, _SWEEPS_PER_LOOK = 8, 20
# How many draws, and how many rows of the data, are divided into basins.
_MOST_DRAWS, _MOST_ROWS = 4000, 2000
# Models with more visible units get fewer of both, down to a tenth, to save memory.
_WIDE = 10_000


@dataclass(frozen=True, eq=False)
class _Rule:
    """Gives a row to the basin whose size and independent units make its known cells likeliest."""

    units: Independent
    log_sizes: Floats

    def __call__(self, rows: Rows) -> Indices:
        logs = [self.units.take(k).log_likelihoods(rows) for k in range(len(self.log_sizes))]
        return np.where(is_empty(rows), -1, (np.transpose(logs) + self.log_sizes).argmax(axis=1))

    def take(self, basins: Indices) -> "_Rule":
        return _Rule(self.units.take(basins), self.log_sizes[basins])


@dataclass(frozen=True, eq=False, repr=False)
class Basins:
    """A model's basins, numbered from 0 in order of probability. ``len`` counts them.

    Attributes
    ----------
    model : BoltzmannMachine
    probabilities, stderr : ndarray, shape (n_basins,)
        The model's probability of each basin, and its Monte Carlo standard error.
    data_shares, data_stderr : ndarray of shape (n_basins,), or None
        Each basin's share of the data, and its standard error if rows are independent.
    problems : tuple of str
        The checks that failed.
    seed : int
        The seed that was given or drawn.
    """

    model: BoltzmannMachine
    probabilities: Floats
    stderr: Floats
    data_shares: Floats | None
    data_stderr: Floats | None
    problems: tuple[str, ...]
    seed: int
    #: Draws of equal weight, for figures. Not part of the public interface.
    draws: Rows
    _rule: _Rule

    @property
    def reliable(self) -> bool:
        """Whether no check failed."""
        return not self.problems

    @property
    def states(self) -> Any:
        """A frame of each basin's typical state: every variable at its most common value there."""
        is_on = self.model.unit_type.likeliest(self._rule.units.chances - 0.5)
        return self.model.to_frame(Rows.of(is_on)).rename_axis("basin")

    @property
    def means(self) -> Any:
        """A frame of each visible unit's probability of being on, in each basin."""
        import pandas as pd

        columns = pd.Index(self.model.visible_names, tupleize_cols=bool(self.model.levels))
        return pd.DataFrame(self._rule.units.chances, columns=columns).rename_axis("basin")

    def assign(self, data: Any) -> Indices:
        """Give each row its basin's number, by the rule that gave the shares.

        Parameters
        ----------
        data : array_like, shape (n_rows, n_visible)
            Only known cells count. A row with none gets -1.

        Returns
        -------
        ndarray, shape (n_rows,)
        """
        rows = read_visible(self.model, "data", data)
        return rows.shaped(self._rule(rows))

    def to_frame(self) -> Any:
        """Tabulate ``probability``, ``stderr`` and, with data, ``data_share``, ``data_stderr``."""
        import pandas as pd

        columns = {"probability": self.probabilities, "stderr": self.stderr}
        if self.data_shares is not None and self.data_stderr is not None:
            columns |= {"data_share": self.data_shares, "data_stderr": self.data_stderr}
        return pd.DataFrame(columns).rename_axis("basin")

    def __len__(self) -> int:
        return len(self.probabilities)

    def __repr__(self) -> str:
        table = self.to_frame().reset_index().to_string(index=False, float_format="{:.3f}".format)
        text = f"{len(self)} basin{'s' * (len(self) > 1)} of {self.model}\n{table}"
        return text if self.reliable else f"{text}\nUNRELIABLE: {' '.join(self.problems)}"


def basins(
    model: BoltzmannMachine,
    data: Any = None,
    *,
    sample_weight: Any = None,
    max_basins: int = 8,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Basins:
    """Find the kinds of visible state that a model has, with their probabilities.

    Draws from the model are divided wherever their free energy along some direction has a barrier,
    and the two sides differ in more than a detail. Independent units have one basin. A row or a
    draw belongs to the basin under whose units' frequencies its known cells are likeliest.

    Parameters
    ----------
    model : BoltzmannMachine
    data : array_like, shape (n_rows, n_visible), optional
        Rows to share out among the basins; NaN marks a missing cell. Chains also start at them, so
        a basin that holds data is found even if the model gives it no probability.
    sample_weight : array_like, shape (n_rows,), optional
    max_basins : int
        The divisions that explain the most variance are made first.
    seed, device, progress, executor
        As for `log_partition`.

    Returns
    -------
    Basins
    """
    require_model(model)
    rows = None if data is None else read_visible(model, "data", data)
    weights, most = _row_weights(sample_weight, data, rows), whole_number("max_basins", max_basins)
    setting, n = Setting.checked(seed, device, progress, executor), model.graph.n_visible
    with progress_bar(progress, "basins"):
        with whole_part(0.7):
            chains = drawn(model, rows, 1, setting)
        with part(0.4):
            looks = chains.looks(model, _LOOKS, _SWEEPS_PER_LOOK, setting)
        # Copies of a chain take different looks, and stay in one half.
        share = min(max(_WIDE / n, 0.1), 1)
        picked = _in_proportion(chains.weights, round(share * _MOST_DRAWS))
        draws = looks.take(picked, np.arange(len(picked)) % _LOOKS)
        pool, sources = [draws], [picked]
        if rows is not None:
            count = min(round(share * _MOST_ROWS), int(np.count_nonzero(weights)))
            sources.append(_in_proportion(weights, count))
            pool.append(_fallen(model, rows.take(sources[-1]), setting))
        rule = _rule_for(model, States.joined(pool), np.concatenate(sources), most, setting)
        labels = rule(Rows.visible_in(looks, n)).reshape(looks.shape)
    visits = (labels[..., None] == np.arange(len(rule.log_sizes))).mean(axis=1)
    probabilities, stderr, _ = chains.jackknife(visits, lambda _, means: means)
    # What happens to one chain in n may not have shown.
    stderr = np.hypot(stderr, (len(stderr) > 1) / chains.ess)
    order = np.argsort(-probabilities, kind="stable")
    rule = rule.take(order)
    shares, errors = (None, None) if rows is None else _shares(rule(rows), weights, len(order))
    if chains.problems:
        text = " ".join(["The basins' probabilities are unreliable.", *chains.problems])
        warn(text, ReliabilityWarning, stacklevel=2)
    return Basins(
        model, probabilities[order], stderr[order], shares, errors, chains.problems, setting.seed,
        Rows.visible_in(draws, n), rule,
    )  # fmt: skip


def is_empty(rows: Rows) -> Any:
    """Flag the rows with no known cell."""
    return rows.states(rows.n_units).n_free == rows.n_units


def _row_weights(sample_weight: Any, data: Any, rows: Rows | None) -> Floats:
    """Read the weights, and give none to a row with no known cell."""
    if rows is None:
        if sample_weight is not None:
            raise ValueError("sample_weight weighs the rows of data. Pass data too.")
        return np.empty(0)
    weights = np.ones(rows.n_rows)
    if sample_weight is not None:
        weights = one_per_row("sample_weight", sample_weight, data, rows.n_rows)
    if weights.min() < 0:
        raise ValueError(f"sample_weight must be at least 0, not {weights.min():g}.")
    weights = weights * ~is_empty(rows)
    if not weights.any():
        raise ValueError("data has no row with a known cell and a weight above 0.")
    return weights / weights.sum()


def _in_proportion(weights: Floats, count: int) -> Indices:
    """Pick each index about as often as its share of the weight says."""
    return weights.cumsum().searchsorted(weights.sum() * (np.arange(count) + 0.5) / count)


def _fallen(model: BoltzmannMachine, rows: Rows, setting: Setting) -> States:
    """Let chains fall from rows, so that only what the model keeps apart stays apart."""
    states, stream = (
        completed(model, rows.states(model.n_units), setting),
        setting.stream(Purpose.ROWS),
    )
    return settle(model.on_bits, states, _SWEEPS_PER_LOOK, stream, setting.device)


def _rule_for(
    model: BoltzmannMachine, states: States, sources: Indices, most: int, setting: Setting
) -> _Rule:
    points = Rows.visible_in(states, model.graph.n_visible).levels()
    generator = setting.stream(Purpose.SHUFFLE).generator()
    is_judge = (generator.random(sources.max() + 1) < 0.5)[sources]
    with one_blas_thread():
        groups = divide(points, is_judge, model.unit_type, most, generator)
    sizes = np.bincount(groups)
    chances = [
        Independent.fit(model.unit_type, points[groups == k].sum(axis=0), size).chances
        for k, size in enumerate(sizes)
    ]
    return _Rule(Independent(model.unit_type, np.array(chances)), np.log(sizes))


def _shares(labels: Indices, weights: Floats, n_basins: int) -> tuple[Floats, Floats]:
    shares = np.bincount(labels.clip(0), weights, n_basins).clip(0, 1)
    return shares, np.sqrt(shares * (1 - shares) * (weights @ weights))
