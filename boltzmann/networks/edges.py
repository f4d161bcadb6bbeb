"""A table of couplings with their errors."""

from typing import Any

import numpy as np

from boltzmann.backends.costs import SECOND
from boltzmann.models.arguments import named_after, require_model
from boltzmann.models.elimination import TooLargeError
from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.coverage import FEWEST_ROWS, Coverage, coverage_of
from boltzmann.networks.effective import effective_on
from boltzmann.networks.nodewise import Nodewise
from boltzmann.networks.pairs import Pairs
from boltzmann.networks.pooling import Pooled, n_steps_for, pooled
from boltzmann.networks.regression import PRIOR_VARIANCE
from boltzmann.sampling.engine import Setting
from boltzmann.support.arguments import Floats, real_number, require_memory
from boltzmann.support.progress import progress_bar
from boltzmann.training.examples import Examples, read_examples

# The data inform a coupling if they remove at least three quarters of the prior's variance.
_MOST_VARIANCE = PRIOR_VARIANCE / 4
#: The work of the largest table: about an hour, since a regression takes several Hessians.
MOST_WORK = 1000 * SECOND
_EMPTY_CELLS = (
    "never both off",
    "second never on alone",
    "first never on alone",
    "never both on",
)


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
            zero-sum gauge, less the part that is noise.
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

    n, scale = model.n_visible, model.unit_type.scale**2
    require_memory(f"The edges of {model}", 40 * len(examples) * model.n_units, "Use fewer rows.")
    ends = np.triu_indices(n, 1) if model.n_hidden else model.graph.variables.edges()
    _require_affordable(model, ends, len(examples), 1, most_work)
    every = Pairs(model, *ends)
    coverage = coverage_of(model, every, examples)
    is_seen = coverage.is_enough
    pairs = Pairs(model, every.first[is_seen], every.second[is_seen])
    losses = (1 - coverage.n_rows[is_seen] / examples.n_effective).round(12).clip(0)
    _require_affordable(model, ends, len(examples), sum(n_steps_for(losses)), most_work)

    with progress_bar(setting.progress, "edges") as bar:
        model, states, couplings = effective_on(model, examples, setting)
        entries = every.entries_in(couplings)
        fitted = every.norms(entries) if model.levels else entries
        columns = np.array([[0, np.inf, 0 if model.levels else -np.inf, np.inf, 1, np.inf]]).T
        columns = columns.repeat(len(every), axis=1)
        if len(pairs):
            found = pooled(model, pairs, examples, states, losses, setting, bar.update)
            found = found._replace(entries=found.entries + entries[is_seen[every.owners]])
            columns[:, is_seen] = _summary(pairs, found, level, bool(model.levels))
    coupling, stderr, low, high, p_values, variances = columns
    is_informed, flags = _flags(coverage, variances, p_values < 1 - level)
    is_open = coverage.is_empty & is_seen
    low[is_open[0, 0] | is_open[1, 1]], high[is_open[0, 1] | is_open[1, 0]] = -np.inf, np.inf
    q_values = np.ones(len(every))
    q_values[is_seen] = false_discovery_control(p_values[is_seen]) if len(pairs) else ()
    names = pd.Index(model.names or range(n), tupleize_cols=False)
    sizes = {"coupling": np.where(is_seen, coupling, fitted), "stderr": stderr, "low": low}
    table = pd.DataFrame(
        {"first": names[every.first], "second": names[every.second]}
        | {name: values / scale for name, values in (sizes | {"high": high}).items()}
        | {"p_value": p_values, "q_value": q_values, "fitted": fitted / scale}
        | {"n_rows": coverage.n_rows, "informed": is_informed, "flag": flags}
    )
    table.attrs["names"] = list(names)
    return table


def _require_affordable(
    model: BoltzmannMachine, ends: Any, n_rows: int, n_passes: int, most_work: float
) -> None:
    if (work := n_passes * Nodewise.work(model, ends[0], ends[1], n_rows)) > most_work:
        cure = "bz.coupling_scores ranks the pairs" if model.levels else "Use fewer columns"
        raise TooLargeError(
            f"The errors of {model} on {n_rows:,} rows would take {work / most_work:,.1f} times "
            f"the limit, which is about an hour. {cure}."
        )


def _summary(pairs: Pairs, found: Pooled, level: float, has_levels: bool) -> Floats:
    """Compute each pair's coupling, error, interval, p-value and least variance."""
    from scipy.special import fdtrc, stdtrit

    columns = np.empty((6, len(pairs)))
    for size, own in pairs.by_size().items():
        blocks, covariances = found.entries[pairs.entries_of(own)], found.covariances[size]
        variances, axes = np.linalg.eigh(covariances)
        squares = np.einsum("pe,pea->pa", blocks, axes) ** 2
        reach = stdtrit(found.freedom[own], (1 + level) / 2)
        if has_levels:
            value, low, high = _norms(squares, variances, reach)
        else:
            value, error = blocks[:, 0], variances[:, 0] ** 0.5
            low, high = value - reach * error, value + reach * error
        p_values = fdtrc(size, found.freedom[own], (squares / variances).mean(axis=1))
        columns[:, own] = value, (high - low) / (2 * reach), low, high, p_values, variances[:, 0]
    return columns


def _norms(squares: Floats, variances: Floats, reach: Floats) -> tuple[Floats, Floats, Floats]:
    """Estimate blocks' norms, from their squares and variances along independent axes.

    The squared norm less its noise has the mean t and the variance 4 s t + 2 Σ variance², with s
    the variance along the block. The interval has each t within `reach` errors of it.
    """
    value = (squares - variances).sum(axis=1)
    along = (squares * variances).sum(axis=1) / np.maximum(squares.sum(axis=1), 1e-300)
    centre, kept = value.clip(0) + 2 * reach**2 * along, value.clip(0)
    half = np.sqrt(centre**2 - kept**2 + 2 * reach**2 * (variances**2).sum(axis=1))
    return kept**0.5, (centre - half).clip(0) ** 0.5, (centre + half) ** 0.5


def _flags(coverage: Coverage, variances: Floats, is_significant: Any) -> tuple[Any, Any]:
    """Tell which pairs the data inform, and word the first thing that is amiss with each."""
    silent = {
        "never known together": coverage.n_rows == 0,
        "too few rows": coverage.n_rows < FEWEST_ROWS,
        "constant": ~coverage.varies,
        "confounded": (variances > _MOST_VARIANCE) & ~coverage.is_empty.any(axis=(0, 1)),
    }
    empty = zip(_EMPTY_CELLS, coverage.is_empty.reshape(4, -1), strict=True)
    reasons = silent | dict(empty)
    # An empty cell bounds a coupling on one side, which is news only if the bound excludes zero.
    is_unbounded = coverage.is_empty.any(axis=(0, 1)) & ~is_significant
    is_informed = ~np.any([*silent.values(), is_unbounded], axis=0)
    return is_informed, np.select(list(reasons.values()), list(reasons), "")
