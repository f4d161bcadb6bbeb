"""A network that has only the edges for which the data give clear evidence."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boltzmann.models.arguments import named_after
from boltzmann.models.machines import FullBM
from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.coverage import FEWEST_ROWS, coverage_of
from boltzmann.networks.lasso import Lasso
from boltzmann.networks.observations import counts_of, design_effects, without_empty_rows
from boltzmann.networks.pairs import Pairs
from boltzmann.networks.selection import Selection, select
from boltzmann.sampling.engine import Setting, settle
from boltzmann.structure.frames import as_array, as_pandas
from boltzmann.structure.labels import is_frame
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats, real_number, require_memory
from boltzmann.support.blas import one_blas_thread
from boltzmann.support.noise import Purpose
from boltzmann.support.progress import progress_bar
from boltzmann.support.prose import counted
from boltzmann.training.examples import Examples, read_examples

_MOST_PATHS, _SWEEPS = 4, 20
# Filled copies of a row, and refits after a path: so many over the share of pairs that are known.
_COPIES, _REFITS, _LEAST_KNOWN = 4, 3, 0.05
# The vectors of L-BFGS and of the proximal steps.
_BYTES_PER_PARAMETER = 8 * 40


@dataclass(frozen=True, eq=False, repr=False)
class SparseNetwork:
    """The result of `sparse_network`. Print it for the strongest edges.

    Attributes
    ----------
    model : FullBM
        Its other couplings are exactly zero. `biases` are IsingFit's thresholds, and `couplings`
        its weights.
    edges : DataFrame
        ``first``, ``second`` and ``coupling``, strongest first. With levels that is the norm of
        the pair's block in the zero-sum gauge.
    path : DataFrame
        For each ``penalty``, as the z-score that an edge needs: ``n_edges``, the ``ebic`` of the
        refit, the ``shrunk_ebic`` of the penalised fit, and whether it was ``chosen``.
    gamma : float
    seed : int
    """

    model: BoltzmannMachine
    edges: Any
    path: Any
    gamma: float
    seed: int

    @property
    def summary(self) -> str:
        """How many edges there are, in a sentence."""
        n_pairs = self.model.graph.variables.n_edges
        return (
            f"The network has {len(self.edges):,} of {counted(n_pairs, 'possible edge')}, chosen "
            f"by EBIC with gamma {self.gamma:g}."
        )

    def __repr__(self) -> str:
        table = self.edges.head(10).to_string(index=False, float_format="{:.2f}".format)
        return self.summary + f" The strongest:\n{table}" * (len(self.edges) > 0)


def sparse_network(
    data: Any,
    *,
    gamma: float = 0.25,
    units: str = "binary",
    levels: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    seed: int | None = None,
    progress: bool | None = None,
) -> SparseNetwork:
    """Fit a fully visible machine with true zeros, chosen along an L1 path by EBIC.

    EBIC is ``-PL + k log(rows) + 2 gamma k log(pairs)`` for k edges, where PL is the summed
    pseudo-likelihood, which counts each pair twice (Chen and Chen 2008). One path serves all
    variables, so the network is symmetric with no AND rule. The edges that are kept are refitted
    without the penalty.

    Parameters
    ----------
    data : array_like or DataFrame, shape (n_rows, n_visible)
        Gaps count as missing at random, and are filled by the network in turns.
    gamma : float
        Higher is sparser, and 0 is the plain BIC.
    units : {"binary", "spin"}
    levels : optional
        As for `FullBM`. By default those of a frame whose columns are all Categorical.
    sample_weight, groups, seed, progress
        As for `edge_table`.

    Returns
    -------
    SparseNetwork
    """
    import pandas as pd

    setting, gamma = Setting.checked(seed, "cpu", progress), real_number("gamma", gamma)
    model = _machine_for(data, units, levels)
    examples = without_empty_rows(read_examples(model, "data", data, sample_weight, groups=groups))
    if model.n_visible < 2 or examples.n_effective < FEWEST_ROWS:
        raise ValueError(
            f"A network needs 2 columns and {FEWEST_ROWS} rows, and data has {model.n_visible} "
            f"and {examples.n_effective:.3g}."
        )
    n_bytes = _BYTES_PER_PARAMETER * model.graph.n_parameters
    require_memory(f"The path of {model}", n_bytes, "Use fewer columns.")
    pairs = Pairs(model, *model.graph.variables.edges())
    with progress_bar(progress, "choosing edges") as bar, one_blas_thread():
        found = _selected(model, pairs, examples, gamma, setting, bar.update)
    entries = pairs.entries_in(found.model.couplings)
    names = pd.Index(model.names or range(model.n_visible), tupleize_cols=False)
    edges = pd.DataFrame({"first": names[pairs.first], "second": names[pairs.second]})
    edges["coupling"] = pairs.norms(entries) if model.levels else entries
    edges = edges[found.is_kept].sort_values("coupling", key=abs, ascending=False)
    edges.attrs["names"] = list(names)
    path = pd.DataFrame(found.path).assign(chosen=np.arange(len(found.path)) == found.chosen)
    return SparseNetwork(found.model, edges.reset_index(drop=True), path, gamma, setting.seed)


def _machine_for(data: Any, units: str, levels: Any) -> BoltzmannMachine:
    if isinstance(data, BoltzmannMachine):
        raise TypeError("sparse_network takes the data alone, and makes its own machine.")
    kinds = map(str, as_pandas(data).dtypes) if is_frame(data) else ()
    if levels is None and set(kinds) == {"category"}:
        levels = data
    shape = np.shape(data) if levels is not None else as_array("data", data).shape
    if len(shape) != 2:
        raise ValueError(f"data must have shape (n_rows, n_visible), not {shape}.")
    return named_after(FullBM(shape[1], units=units, levels=levels), data)


def _selected(
    model: BoltzmannMachine, pairs: Pairs, examples: Examples, gamma: float, setting: Setting,
    report: Any,
) -> Selection:  # fmt: skip
    """Choose edges. With gaps, do so in turns with filling them, as in the EM algorithm."""
    n_rows, effects = examples.n_effective, design_effects(model, pairs, examples)
    if not examples.rows.has_gaps:
        return select(Lasso(model, examples), n_rows, gamma, effects**0.5, effects, report)
    coverage = coverage_of(model, pairs, examples)
    known = (coverage.n_rows / n_rows).clip(1e-6, 1)
    usual = max(float(np.median(known)), _LEAST_KNOWN)
    n_copies, n_refits = round(_COPIES / usual), round(_REFITS / usual)
    fillings = _Fillings(examples, n_copies, setting)
    effects = np.where(coverage.is_enough, effects, 1e12)
    fitted = model.with_parameters(
        np.r_[examples.independent(model.unit_type).biases, np.zeros(model.graph.n_edges)]
    )
    # Filled cells repeat an edge that filled them, and dilute one that did not.
    repeated, diluted = effects / known, effects * (known + (1 - known) / n_copies)
    is_kept, advance = np.zeros(len(pairs), bool), lambda share: report(share / _MOST_PATHS)
    for _ in range(_MOST_PATHS):
        inflations = np.where(is_kept, repeated, diluted)
        lasso = Lasso(model, fillings.by(fitted))
        found = select(lasso, n_rows, gamma, diluted**0.5, inflations, advance)
        fitted = found.model
        for _ in range(n_refits):
            fitted = Lasso(model, fillings.by(fitted), fitted).refit(found.is_kept, is_final=True)[
                0
            ]
        if (found.is_kept == is_kept).all():
            break
        is_kept = found.is_kept
    return found._replace(model=fitted)


class _Fillings:
    """The examples with several copies of each row that has gaps, each a chain of its own."""

    def __init__(self, examples: Examples, n_copies: int, setting: Setting) -> None:
        copies = np.where(examples.rows.is_complete, 1, n_copies)
        self._shares: Floats = (counts_of(examples) / copies / examples.n_effective).repeat(copies)
        rows = examples.rows.take(np.arange(len(examples)).repeat(copies))
        self._states: States = rows.states(rows.n_units)
        self._examples, self._stream, self._n_sweeps = (
            examples,
            setting.stream(Purpose.DATA_TERM),
            0,
        )

    def by(self, model: BoltzmannMachine) -> Examples:
        if not self._n_sweeps:
            coins = States.random(len(self._states), model.n_units, model.unit_type, self._stream)
            self._states = self._states.where(coins)
        first, self._n_sweeps = self._n_sweeps, self._n_sweeps + _SWEEPS
        self._states = settle(model.on_bits, self._states, _SWEEPS, self._stream, "cpu", first)
        rows = Rows.visible_in(self._states, model.n_units)
        return replace(self._examples, rows=rows, shares=self._shares, groups=None)
