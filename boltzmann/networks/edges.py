"""A table of couplings with their errors."""

import math
from typing import Any

import numpy as np

from boltzmann.backends.costs import SECOND
from boltzmann.models.arguments import named_after, require_model
from boltzmann.models.elimination import TooLargeError
from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.coverage import common_levels, coverage_of
from boltzmann.networks.effective import effective_on
from boltzmann.networks.intervals import Intervals
from boltzmann.networks.nodewise import Nodewise
from boltzmann.networks.observations import without_empty_rows
from boltzmann.networks.pairs import Pairs
from boltzmann.networks.pooling import n_steps_for, pooled
from boltzmann.sampling.engine import Setting
from boltzmann.support.arguments import real_number, require_memory
from boltzmann.support.progress import part, progress_bar
from boltzmann.training.examples import Examples, read_examples

#: The work of the largest table: about an hour, since a regression takes several Hessians.
MOST_WORK = 1000 * SECOND


def edge_table(
    model: BoltzmannMachine,
    data: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    level: float = 0.95,
    seed: int | None = None,
    progress: bool | None = None,
) -> Any:
    """List the couplings J between visible units, each with its standard error and interval.

    A penalty shrinks a model's couplings, so intervals around them would miss. Each variable is
    therefore regressed on its neighbours, with no penalty and the model's log odds as the offset.
    That gives what to add, whatever the penalty or the method was, and a sandwich gives its error.
    Gaps are filled many times, and count as missing at random.

    Parameters
    ----------
    model : BoltzmannMachine
        Trained. With hidden units, the table has the `effective_couplings` of all visible pairs,
        or their linear response where the hidden units are too many to sum over.
    data : array_like or DataFrame, shape (n_rows, n_visible)
    sample_weight : array_like, shape (n_rows,), optional
        As for `train`.
    groups : array_like, shape (n_rows,), optional
        Rows with one label may depend on each other in any way, as those of a subject or of a
        stretch of time do. By default all are independent.
    level : float
        How often an interval is to hold the truth.
    seed : int, optional
        It matters only with gaps.
    progress : bool, optional

    Returns
    -------
    DataFrame
        A row for each edge, or with hidden units for each pair, with these columns.

        ``first``, ``second``
            The variables' names or numbers.
        ``coupling``, ``stderr``, ``low``, ``high``
            J without the shrinkage. With levels it is the norm of the pair's block in the
            zero-sum gauge, over the common levels, less the part that is noise.
        ``p_value``, ``q_value``
            Against J = 0, and the same as a false discovery rate (Benjamini and Hochberg).
        ``fitted``
            The model's own J, or norm.
        ``n_rows``
            The effective rows in which both are known.
        ``informed``, ``flag``
            Whether the data say anything of the pair, and in words why not, or why one end of
            the interval is infinite.
    """
    setting = Setting.checked(seed, "cpu", progress)
    real_number("level", level, at_least=0.5, below=1)
    if not require_model(model).is_trained:
        raise ValueError(f"{model} has no couplings yet. Pass bz.train(model, data).model.")
    model = named_after(model, data)
    examples = read_examples(model, "data", data, sample_weight, groups=groups)
    return table_of(model, examples, level, setting)


def table_of(
    model: BoltzmannMachine, examples: Examples, level: float, setting: Setting,
    most_work: float = MOST_WORK,
) -> Any:  # fmt: skip
    """Do the work of `edge_table`, unless it is more than `most_work`."""
    import pandas as pd
    from scipy.stats import false_discovery_control

    n, scale, examples = model.n_visible, model.unit_type.scale**2, without_empty_rows(examples)
    require_memory(f"The edges of {model}", 40 * len(examples) * model.n_units, "Use fewer rows.")
    n_pairs = math.comb(n, 2) if model.n_hidden else model.graph.variables.n_edges
    # Before the pairs are listed, the least that their regressions could cost.
    _require_affordable(
        model, n * (2 * n_pairs / n) ** 2 * (len(examples) + n_pairs / n), most_work
    )
    first, second = np.triu_indices(n, 1) if model.n_hidden else model.graph.variables.edges()
    every = Pairs(model, first, second, common_levels(model, examples))
    coverage = coverage_of(model, every, examples)
    pairs = every.only(is_seen := coverage.is_enough)
    losses = (1 - coverage.n_rows[is_seen] / examples.n_effective).round(12).clip(0)
    work = sum(n_steps_for(losses)) * Nodewise.work(pairs, len(examples))
    _require_affordable(model, work, most_work)

    with progress_bar(setting.progress, "edges"):
        with part(0.05):
            model, states, couplings = effective_on(model, examples, setting)
        entries = every.entries_in(couplings)
        fitted = every.norms(entries) if model.levels else entries
        intervals = Intervals(fitted, bool(model.levels), level)
        if len(pairs):
            with part(1) as bar:
                found = pooled(model, pairs, examples, states, losses, setting, bar.update)
            found = found._replace(entries=found.entries + entries[is_seen[every.owners]])
            intervals.fill(is_seen, pairs, found)
    if not model.levels:
        intervals.respect_thin_cells(coverage.cells)
    is_informed, flags = intervals.flags(coverage)
    q_values = np.ones(len(every))
    q_values[is_seen] = false_discovery_control(intervals.p_value[is_seen]) if len(pairs) else ()
    names = pd.Index(model.names or range(n), tupleize_cols=False)
    table = pd.DataFrame(
        {"first": names[first], "second": names[second]}
        | {name: getattr(intervals, name) / scale for name in ("coupling", "stderr", "low", "high")}
        | {"p_value": intervals.p_value, "q_value": q_values, "fitted": fitted / scale}
        | {"n_rows": coverage.n_rows, "informed": is_informed, "flag": flags}
    )
    table.attrs["names"] = list(names)
    return table


def _require_affordable(model: BoltzmannMachine, work: float, most_work: float) -> None:
    if work > most_work:
        cure = "bz.coupling_scores ranks the pairs" if model.levels else "Use fewer columns"
        raise TooLargeError(
            f"The errors of {model} would take {work / most_work:,.1f} times the limit, which is "
            f"about an hour. {cure}."
        )
