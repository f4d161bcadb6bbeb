"""A model's samples against data, with train against test as the yardstick."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.host import Columns, count_pairs
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import warn_of_draws
from boltzmann.sampling.run import Run
from boltzmann.sampling.typical import typical_run, visible_rows
from boltzmann.structure.bits import all_units, widen
from boltzmann.structure.links import Indices
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.structure.units import UnitType
from boltzmann.support.arguments import Floats, whole_number
from boltzmann.support.noise import Purpose
from boltzmann.support.progress import part, progress_bar
from boltzmann.training.examples import Examples, read_examples

_MOST_SETS = 20_000
_BLOCKS, _FEWEST_IN_BLOCK = 10, 20
# A scale is a problem if it is this far from 1, and this many standard errors.
_SCALE_THAT_MATTERS, _SURE = 0.1, 3
NAMES = ("means", "pairs", "triplets", "active units", "differences")
# Weighted rows are resampled to so many, and all pairs are counted among so many flags.
_RESAMPLED, _MOST_FLAGS = 2**17, 8192


@dataclass(frozen=True, eq=False)
class Statistic:
    """One kind of statistic, of the model's samples and of the data.

    Attributes
    ----------
    index : ndarray of int
        The units of each value, shape (n, order); for active units, the counts 0 to n_visible.
    model, train : ndarray, shape (n,)
    test : ndarray of shape (n,), or None
    scale, scale_error : float
        For pairs and triplets, the slope of the model's values against the data's, free of the
        data's noise, and its standard error. NaN if the data shows nothing but noise.
    """

    index: NDArray[np.intp]
    model: Floats
    train: Floats
    test: Floats | None = None
    _: KW_ONLY
    scale: float = math.nan
    scale_error: float = math.nan

    @property
    def error(self) -> float:
        """Root mean square difference of the model from the test rows, or else the train rows."""
        return _rms(self.model - (self.train if self.test is None else self.test))

    @property
    def yardstick(self) -> float:
        """The same for train against test: about what a perfect model gives. NaN with no test."""
        return math.nan if self.test is None else _rms(self.train - self.test)


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """Statistics of a model against data. Print it for the errors; index it by name.

    Attributes
    ----------
    statistics : dict of Statistic
        "means" ⟨x_i⟩; "pairs" and "triplets", the mean products of x_i - ⟨x_i⟩; and
        "active units", the distribution of the number of units that are on. With
        levels, "differences" takes its place: the number of variables that are not at their
        commonest level.
    n_samples : int
    seed : int
    pearson : float
        The correlation of ⟨x_i x_j⟩ - ⟨x_i⟩⟨x_j⟩ between the samples and the train rows, over all
        pairs of units of different variables. Beyond 8,192 units, or half that with gaps, it is
        over the pairs of "pairs".
    problems : tuple of str
        Statistics that are systematically too small or too large, and failed checks of the samples.
    """

    statistics: dict[str, Statistic]
    n_samples: int
    seed: int
    problems: tuple[str, ...] = ()
    pearson: float = math.nan

    def __getitem__(self, name: str) -> Statistic:
        return self.statistics[name]

    def to_frame(self) -> Any:
        """Return each statistic's error, yardstick, ratio and scale, as a pandas DataFrame."""
        import pandas as pd

        rows = {name: (len(s.model), s.error, s.yardstick) for name, s in self.statistics.items()}
        frame = pd.DataFrame.from_dict(rows, "index", columns=["values", "error", "yardstick"])
        scales = [each.scale for each in self.statistics.values()]
        return frame.assign(ratio=frame["error"] / frame["yardstick"], scale=scales)

    def __repr__(self) -> str:
        frame = self.to_frame()
        shown = frame.assign(scale=["" if math.isnan(s) else f"{s:.2f}" for s in frame["scale"]])
        note = (
            f"Root mean square differences, from {self.n_samples:,} samples. The yardstick is "
            "train against test. The scale is the model's size as a share of the data's."
        )
        if not math.isnan(self.pearson):
            note += f" The Pearson correlation of connected correlations is {self.pearson:.3f}."
        if frame["ratio"].isna().any():
            note += " NaN: there is no test, or no row has all the cells needed."
        return "\n".join([shown.to_string(float_format="{:.3g}".format), "", note, *self.problems])


def check(
    model: BoltzmannMachine | Run,
    train: Any,
    test: Any = None,
    *,
    sample_weight: Any = None,
    test_weight: Any = None,
    n_samples: int = 100_000,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
) -> Check:
    """Set a model's means, pairs, triplets and counts of active units beside the data's.

    Of over 20,000 pairs or triplets, up to that many are picked at random.

    Parameters
    ----------
    model : BoltzmannMachine or Run
        A model is sampled by up to 10,000 chains, which begin as its own draws and are then
        drawn every tenth sweep. For other settings, pass a run.
    train, test : array_like, shape (n_rows, n_visible)
        A row with NaN is left out of the values that need its missing cells.
    sample_weight, test_weight : array_like, shape (n_rows,), optional
        Of the train and the test rows, as for `train`.
    n_samples : int
    seed : int, optional
    device : {"cpu", "cuda"}
    progress : bool, optional

    Returns
    -------
    Check
    """
    run = model if isinstance(model, Run) else None
    setting = Setting.checked(seed, device, progress)
    model = run.model if run else require_model(model)
    tables = [_read(model, "train", train, sample_weight)]
    if test is not None:
        tables.append(_read(model, "test", test, test_weight))
    data = [_evenly_weighted(each, _RESAMPLED) for each in tables]
    # It is the sampling that takes long.
    with progress_bar(bool(progress) if run else progress, "checking"):
        with part(0 if run else 0.9):
            drawn = run or typical_run(
                model, data[0], whole_number("n_samples", n_samples), setting
            )
        result = _checked(drawn, tables, data, setting)
    warn_of_draws(() if run else drawn.problems)
    return result


def _checked(run: Run, tables: list[Examples], data: list[Rows], setting: Setting) -> Check:
    """Compare a run with tables, whose rows `data` has at equal weights."""
    model, n = run.model, run.model.n_visible
    variable = np.arange(n).repeat(model.levels or 1)
    sets = [visible_rows(run), *data]

    generator, statistics = setting.stream(Purpose.SHUFFLE).generator(), {}
    columns, problems = [Columns(rows) for rows in sets], list(run.problems)
    blocks, n_drawn = [Columns(rows) for rows in _blocks_of(tables)], sets[0].n_rows
    # A run's rows go chain by chain, so its blocks are independent if the chains are.
    parts = np.array_split(np.arange(n_drawn), _BLOCKS) if n_drawn >= _FEWEST_IN_BLOCK else []
    own_blocks = [Columns(sets[0].take(part)) for part in parts]
    for order, name in enumerate(NAMES[: min(3, n)], start=1):
        index = _unit_sets(variable, order, generator)
        values = _central_moments(columns, index, model.unit_type)
        scale = error = math.nan
        if order > 1 and blocks and own_blocks:
            own = _central_moments(own_blocks, index, model.unit_type)
            scale, error = _slope(values[0], own, _central_moments(blocks, index, model.unit_type))
        if abs(scale - 1) > max(_SCALE_THAT_MATTERS, _SURE * error):
            problems.append(
                f"The model's {name} are systematically too {'small' if scale < 1 else 'large'}: "
                f"{scale:.2f} of the data's, with a standard error of {error:.2f}."
            )
        statistics[name] = Statistic(index, *values, scale=scale, scale_error=error)
    usual = States.of(model.unit_type.likeliest(tables[0].counts[0] * bool(model.levels))[None])
    counts = (_differences(rows, usual, n) for rows in sets)
    statistics[NAMES[4 if model.levels else 3]] = Statistic(np.arange(n + 1), *counts)
    pearson = math.nan
    if pairs := statistics.get("pairs"):
        values = np.array([pairs.model, pairs.train])
        if (
            math.comb(len(variable), 2) > _MOST_SETS
            and len(variable) << data[0].has_gaps <= _MOST_FLAGS
        ):
            values = np.array([_covariances(rows, variable) for rows in sets[:2]])
        pearson = _correlation(*values[:, ~np.isnan(values).any(axis=0)])
    return Check(statistics, n_drawn, setting.seed, tuple(problems), pearson)


def _read(model: BoltzmannMachine, name: str, table: Any, weights: Any) -> Examples:
    if weights is not None:
        return read_examples(model, name, table, weights)
    return Examples(rows := read_visible(model, name, table), rows.n_rows)


def _evenly_weighted(examples: Examples, fewest: int) -> Rows:
    return (
        examples.rows if examples.shares is None else examples.typical(max(fewest, len(examples)))
    )


def _covariances(rows: Rows, variable: Indices) -> Floats:
    """Compute that of each pair from two variables, over the rows in which both are known."""
    n, flags = rows.n_units, rows.on
    if rows.missing is not None:
        flags = widen(rows.on, 2 * n) | widen(~rows.missing & all_units(n), 2 * n, n)
    counts = np.zeros((n << rows.has_gaps,) * 2, np.int64)
    count_pairs(flags, counts)
    i, j = np.nonzero(variable[:, None] < variable)
    if rows.missing is None:
        first, second, n_known = counts[i, i], counts[j, j], np.array(rows.n_rows)
    else:
        first, second, n_known = counts[i, n + j], counts[j, n + i], counts[n + i, n + j]
    n_known = np.where(n_known, n_known, np.nan)
    return (counts[i, j] - first * second / n_known) / n_known


def _correlation(first: Floats, second: Floats) -> float:
    is_defined = len(first) > 2 and np.ptp(first) and np.ptp(second)
    return float(np.corrcoef(first, second)[0, 1]) if is_defined else math.nan


def _central_moments(tables: list[Columns], index: NDArray[np.intp], unit_type: UnitType) -> Floats:
    """Compute each table's means or central moments, shape (table, set of units)."""
    of_bits, order = np.array([each.central_moments(index) for each in tables]), index.shape[1]
    return unit_type.mean(of_bits) if order == 1 else unit_type.scale**order * of_bits


def _blocks_of(tables: list[Examples]) -> list[Rows]:
    """Deal the rows of all tables into blocks, unless they are too few."""
    if sum(map(len, tables)) < _BLOCKS * _FEWEST_IN_BLOCK:
        return []
    # Rows are dealt before they are resampled, so that no two blocks share one.
    return [
        Rows.joined([
            _evenly_weighted(each.take(picked), _RESAMPLED // _BLOCKS * len(each) // len(tables[0]))
            for each in tables
            if len(picked := np.arange(block, len(each), _BLOCKS))
        ])
        for block in range(_BLOCKS)
    ]  # fmt: skip


def _slope(model: Floats, own_blocks: Floats, blocks: Floats) -> tuple[float, float]:
    """Regress a model's values on the truth, and give the error from both sides' blocks.

    The root mean square error hides a common factor where each value is mostly noise. But noise
    drops out of the product of two different blocks.
    """
    is_known, n = ~np.isnan(blocks).any(axis=0), len(blocks)
    with_model = np.einsum("bi,i->b", blocks[:, is_known], model[is_known])
    crossed = np.einsum("ai,bi->ab", blocks[:, is_known], blocks[:, is_known]) * (1 - np.eye(n))
    squares = (crossed.sum() - 2 * crossed.sum(axis=1)) / ((n - 1) * (n - 2))
    if squares.mean() <= _SURE * math.sqrt(n - 1) * squares.std():
        return math.nan, math.nan
    slopes = (with_model.sum() - with_model) / (n - 1) / squares
    own = np.einsum("bi,i->b", own_blocks[:, is_known], blocks[:, is_known].mean(axis=0))
    variance = (n - 1) * slopes.var() + (own / squares.mean()).var(ddof=1) / len(own)
    return float(slopes.mean()), math.sqrt(variance)


def _unit_sets(variable: Indices, order: int, generator: np.random.Generator) -> NDArray[np.intp]:
    """List or pick sets of units, no two of which are of one variable."""
    n = len(variable)
    if order == 1 or math.comb(n, order) <= _MOST_SETS:
        sets = np.array(list(itertools.combinations(range(n), order)))
        return sets[(np.diff(variable[sets]) > 0).all(axis=1)]
    drawn = np.unique(np.sort(generator.integers(n, size=(4 * _MOST_SETS, order))), axis=0)
    return generator.permutation(drawn[(np.diff(variable[drawn]) > 0).all(axis=1)])[:_MOST_SETS]


def _differences(rows: Rows, usual: States, n: int) -> Floats:
    """Find the distribution of the number of units that are on, apart from the usual ones."""
    states = rows.complete().states(rows.n_units)
    n_on = states.with_bits(states.bits & ~usual.bits).n_on
    return np.bincount(n_on, minlength=n + 1) / (len(n_on) or np.nan)


def _rms(differences: Floats) -> float:
    known = differences[~np.isnan(differences)]
    return float(np.sqrt(np.mean(known**2))) if len(known) else math.nan
