"""A model's samples against data, with train against test as the yardstick."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.host import Columns
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import warn_of_draws
from boltzmann.sampling.run import Run
from boltzmann.sampling.typical import typical_run, visible_rows
from boltzmann.structure.rows import Rows
from boltzmann.structure.units import UnitType
from boltzmann.support.arguments import Floats, whole_number
from boltzmann.support.noise import Purpose

_MOST_SETS = 20_000
_BLOCKS, _FEWEST_IN_BLOCK = 10, 20
# A scale is a problem if it is this far from 1, and this many standard errors.
_SCALE_THAT_MATTERS, _SURE = 0.1, 3
NAMES = ("means", "pairs", "triplets", "active units")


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
        "active units", the distribution of the number of units that are on.
    n_samples : int
    seed : int
    problems : tuple of str
        Statistics that are systematically too small or too large, and doubts about the samples.
    """

    statistics: dict[str, Statistic]
    n_samples: int
    seed: int
    problems: tuple[str, ...] = ()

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
        if frame["ratio"].isna().any():
            note += " NaN: there is no test, or no row has all the cells needed."
        return "\n".join([shown.to_string(float_format="{:.3g}".format), "", note, *self.problems])


def check(
    model: BoltzmannMachine | Run,
    train: Any,
    test: Any = None,
    *,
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
    n, data = model.n_visible, [read_visible(model, "train", train)]
    if test is not None:
        data.append(read_visible(model, "test", test))
    if run is None:
        run = typical_run(model, data[0], whole_number("n_samples", n_samples), setting)
        warn_of_draws(run.problems)
    sets = [visible_rows(run), *data]

    generator, statistics = setting.stream(Purpose.SHUFFLE).generator(), {}
    columns, problems = [Columns(rows) for rows in sets], list(run.problems)
    blocks, n_drawn = [Columns(rows) for rows in _blocks_of(data)], sets[0].n_rows
    # A run's rows go chain by chain, so its blocks are independent if the chains are.
    parts = np.array_split(np.arange(n_drawn), _BLOCKS) if n_drawn >= _FEWEST_IN_BLOCK else []
    own_blocks = [Columns(sets[0].take(part)) for part in parts]
    for order, name in enumerate(NAMES[: min(3, n)], start=1):
        index = _unit_sets(n, order, generator)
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
    statistics[NAMES[3]] = Statistic(np.arange(n + 1), *map(_active_counts, sets))
    return Check(statistics, n_drawn, setting.seed, tuple(problems))


def _central_moments(tables: list[Columns], index: NDArray[np.intp], unit_type: UnitType) -> Floats:
    """Compute each table's means or central moments, shape (table, set of units)."""
    of_bits, order = np.array([each.central_moments(index) for each in tables]), index.shape[1]
    return unit_type.mean(of_bits) if order == 1 else unit_type.scale**order * of_bits


def _blocks_of(tables: list[Rows]) -> list[Rows]:
    """Deal the rows of all tables into blocks, unless they are too few."""
    pooled = Rows.joined(tables)
    n_blocks = _BLOCKS if pooled.n_rows >= _BLOCKS * _FEWEST_IN_BLOCK else 0
    return [pooled.take(np.arange(block, pooled.n_rows, _BLOCKS)) for block in range(n_blocks)]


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


def _unit_sets(n: int, order: int, generator: np.random.Generator) -> NDArray[np.intp]:
    if order == 1 or math.comb(n, order) <= _MOST_SETS:
        return np.array(list(itertools.combinations(range(n), order)))
    drawn = np.unique(np.sort(generator.integers(n, size=(4 * _MOST_SETS, order))), axis=0)
    return generator.permutation(drawn[(np.diff(drawn) > 0).all(axis=1)])[:_MOST_SETS]


def _active_counts(rows: Rows) -> Floats:
    n_on = rows.complete().states(rows.n_units).n_on
    return np.bincount(n_on, minlength=rows.n_units + 1) / (len(n_on) or np.nan)


def _rms(differences: Floats) -> float:
    known = differences[~np.isnan(differences)]
    return float(np.sqrt(np.mean(known**2))) if len(known) else math.nan
