"""Train and score the models of a comparison."""

import math
import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Executor
from copy import copy
from dataclasses import replace
from typing import Any

from boltzmann.backends.costs import CHEAP_TERMS
from boltzmann.evaluation.comparison import BASELINE, Comparison
from boltzmann.evaluation.entries import Entry, Outcome
from boltzmann.evaluation.speed import speed_of
from boltzmann.evaluation.splits import Scored, guessed_design, read_test, read_weights, scored_rows
from boltzmann.inference.ais import AIS
from boltzmann.inference.estimate import Estimate
from boltzmann.inference.likelihood import (
    exact_plan,
    log_sums,
    normalised,
    partition,
    share_for_log_z,
)
from boltzmann.models.arguments import named_after, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.structure.graph import Graph
from boltzmann.support.arguments import whole_number
from boltzmann.support.jobs import run_jobs
from boltzmann.support.noise import Purpose
from boltzmann.support.progress import part, progress_bar, whole_part
from boltzmann.support.reliability import ReliabilityWarning, warn
from boltzmann.training.examples import Examples, read_examples
from boltzmann.training.train import train as train_model
from boltzmann.training.tuning.defaults import Options
from boltzmann.training.tuning.tuner import method_for_all


def compare(
    models: Mapping[Any, BoltzmannMachine],
    train: Any,
    test: Any,
    *,
    validation: Any = None,
    groups: Any = None,
    train_groups: Any = None,
    sample_weight: Any = None,
    validation_weight: Any = None,
    test_weight: Any = None,
    grey_levels: bool = False,
    seeds: int = 3,
    reference: Hashable | None = None,
    estimator: AIS | str | None = None,
    speed: bool = True,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
    executor: Executor | None = None,
    **training: Any,
) -> Comparison:
    """Find out which model gives held-out rows the highest likelihood.

    Untrained models are all trained by one method, once per seed. Trained ones are only scored.

    Parameters
    ----------
    models : dict of BoltzmannMachine
        By name. They must have the same visible units. For `Comparison.plot_sizes`, a name such as
        ``("deep", 3000)`` gives the model's family.
    train, test : array_like or DataFrame, shape (n_rows, n_visible)
        In the first model's coding. The test rows are used for no choice.
    validation : array_like or DataFrame, optional
        Used by `train`, and to choose the reference.
    groups : array_like, shape (n_test_rows,), optional
        A label for each test row. Rows with one label may depend on each other in any way, as
        those of a subject or of a stretch of time do. By default rows are independent, except
        for exact copies that chance does not explain. A Series is aligned with the index.
    train_groups : array_like, shape (n_train_rows,), optional
        The same for the train rows: the `groups` of `train`.
    sample_weight, validation_weight : array_like, shape (n_rows,), optional
        Of the train and the validation rows, as for `train`. They also weigh the scores.
    test_weight : array_like, shape (n_test_rows,), optional
        Only the ratios matter: a row is one observation, however heavy. Write out a table of
        counts as repeated rows.
    grey_levels : bool
        Read all values as probabilities of being on. Training draws them afresh at each use, and
        all models are scored on one draw.
    seeds : int
        Fits per untrained model.
    reference : str, optional
        The model from which differences are taken. By default the reliable one with the best
        validation score, or with no `validation` the first reliable one.
    estimator : AIS or "exact", optional
        The `method` of `log_partition`.
    speed : bool
        Whether to measure effective samples per second, in a short run of each model's first fit.
    seed : int, optional
    device : {"cpu", "cuda"}
    progress : bool, optional
    executor : concurrent.futures.Executor, optional
        Spreads the fits over its workers. The scores are the same.
    **training
        ``method``, ``optimizer``, ``penalty``, ``epochs``, ``batch_size`` and ``shuffle``, as for
        `train`. The default method is `Exact` if that is cheap for all models, and else `PCD`,
        or `Tempering` if the chains of any get stuck in a trial run.

    Returns
    -------
    Comparison
    """
    setting, seeds = Setting.checked(seed, device, False), whole_number("seeds", seeds)
    if unknown := set(training) - (set(Options._fields) - {"frozen"}):
        raise TypeError(f"compare has no option {', '.join(sorted(unknown))}.")
    models = _alike(models, train, reference)
    for model in models.values():
        exact_plan(model, estimator, "estimator")
    first = next(iter(models.values()))
    # Each table has its own noise for grey levels, or rows with one number would be drawn alike.
    grey = setting.stream(Purpose.GREY_LEVELS)
    grey_seeds = [grey.round(i).key if grey_levels else None for i in range(3)]
    sets = {
        "train": _read(
            first, "train", train, "sample_weight", sample_weight, grey_seeds[0], train_groups
        )
    }
    if validation is not None:
        sets["validation"] = _read(
            first, "validation", validation, "validation_weight", validation_weight, grey_seeds[1]
        )
    elif validation_weight is not None:
        raise ValueError("validation_weight needs validation rows.")
    sets["test"], design = read_test(first, test, test_weight, groups, grey_seeds[2])
    scored, method = scored_rows(models.values(), sets), None
    with progress_bar(progress, "comparing"):
        if untrained := [model for model in models.values() if not model.is_trained]:
            rows = sets["train"], sets.get("validation")
            with part(0.1 / seeds, "choosing a method"):
                method = method_for_all(untrained, *rows, Options(**training), setting)
        stream, names = setting.stream(Purpose.REPEATS), []
        jobs: list[tuple[Any, ...]] = []
        for name, model in models.items():
            for _ in range(1 if model.is_trained else seeds):
                own = replace(setting, seed=stream.round(len(jobs)).key >> 1)
                options = training | {"method": method}
                jobs.append((name, model, sets, scored, options, estimator, own))
                names.append(name)
        with part(0.98 if speed else 1) as bar:
            outcomes = run_jobs(_train_and_score, jobs, executor, bar)
        entries: dict[Hashable, Entry] = {}
        for name in models:
            found = tuple(o for o, whose in zip(outcomes, names, strict=True) if whose == name)
            # Here and one at a time, so that all are timed on one computer with no fit running.
            with whole_part(1 / (len(models) - len(entries)), "timing the sampler"):
                timed = speed_of(found[0].model, sets["train"], setting) if speed else None
            found[0].model.on_bits.release()
            entries[name] = Entry(found, timed)
    if unreliable := [str(name) for name, entry in entries.items() if entry.problems]:
        warn(
            f"The scores of {', '.join(unreliable)} are unreliable, so they are not ranked. Allow "
            "longer runs with estimator=bz.AIS(max_temperatures=...).",
            ReliabilityWarning,
            stacklevel=2,
        )
    choice = (reference, "as asked") if reference is not None else _reference(entries)
    entries[BASELINE] = Entry((_baseline(first, sets["train"], scored),))
    if groups is None:
        trusted = [entry.per_row for entry in entries.values() if not entry.problems]
        design = guessed_design(design, sets["train"].rows, sets["test"], trusted)
    result = Comparison(entries, *choice, method, setting.seed, design)
    if groups is None and (caveat := result.caveat):
        warn(caveat, ReliabilityWarning, stacklevel=2)
    return result


def _alike(models: Any, train: Any, reference: Any) -> dict[Hashable, BoltzmannMachine]:
    if not isinstance(models, Mapping) or not models:
        raise TypeError('models must be a dict by name, such as {"full": ..., "rbm": ...}.')
    if BASELINE in models:
        raise ValueError(f"The name {BASELINE!r} is the baseline's. Choose another.")
    if reference is not None and reference not in [*models, BASELINE]:
        raise ValueError(f"reference must be one of {list(models)}, not {reference!r}.")
    named = {name: named_after(require_model(model), train) for name, model in models.items()}
    names = {model.names for model in named.values()} - {None}
    if len(names) > 1:
        raise ValueError(f"The models must name the same visible units in one order, not {names}.")
    if len({(model.n_visible, model.categories) for model in named.values()}) > 1:
        raise ValueError(
            f"The models must have the same visible units and levels, but they are {named}."
        )
    return {name: model.with_names(next(iter(names), None)) for name, model in named.items()}


def _read(
    model: BoltzmannMachine, name: str, table: Any, weights_name: str, weights: Any,
    grey_seed: int | None, groups: Any = None,
) -> Examples:  # fmt: skip
    examples = read_examples(model, name, table, grey_seed=grey_seed, groups=groups)
    weights = read_weights(weights_name, weights, table, len(examples))
    if weights is None:
        return examples
    return read_examples(model, name, table, weights, grey_seed, groups)


def _train_and_score(
    name: Hashable,
    model: BoltzmannMachine,
    sets: dict[str, Examples],
    scored: dict[str, Scored],
    options: dict[str, Any],
    estimator: Any,
    setting: Setting,
    _: Callable[[float], None],
) -> Outcome:
    fit, seconds, started = None, math.nan, time.perf_counter()
    if not model.is_trained:
        options = options | {"seed": setting.seed, "device": setting.device, "progress": False}
        with part(0.7, str(name)):
            rows, held_out = sets["train"], sets.get("validation")
            fit = train_model(model, rows, validation=held_out, checks="quiet", **options)
        model, seconds = fit.model, time.perf_counter() - started
        fit = replace(fit, history=copy(fit.history))  # a copy lets go of the run's memory
    with part(1, f"scoring {name}"):
        with part(share_for_log_z(model, scored["test"].rows, estimator)):
            log_z = partition(model, sets["train"].rows, estimator, setting)
        scores: dict[str, Estimate] = {}
        for which, each in scored.items():
            with part(1 / (len(scored) - len(scores))):
                sums = log_sums(model, each.rows, setting, CHEAP_TERMS)
            scores[which] = each.averaged(normalised(model, each.rows, sums, log_z))
    model.on_bits.release()
    return Outcome(model, fit, seconds, scores["train"], scores.get("validation"), scores["test"])


def _baseline(like: BoltzmannMachine, train: Examples, scored: dict[str, Scored]) -> Outcome:
    independent, scores = train.independent(like.unit_type), {}
    model = like.on_other_graph(Graph.from_edges([], like.n_visible))
    model = model.with_parameters(independent.biases)
    for name, each in scored.items():
        per_row = independent.log_likelihoods(each.rows)
        scores[name] = each.averaged(Estimate(math.nan, "exact", per_row=per_row))
    return Outcome(model, None, math.nan, scores["train"], scores.get("validation"), scores["test"])


def _reference(entries: dict[Hashable, Entry]) -> tuple[Hashable, str]:
    trusted = [
        name
        for name, entry in entries.items()
        if all((each.validation or each.train).reliable for each in entry.outcomes)
    ]
    if not trusted:
        return BASELINE, "no model has a reliable score"
    if entries[trusted[0]].outcomes[0].validation is None:
        return trusted[0], "the first with a reliable score"
    return max(trusted, key=lambda name: entries[name].mean("validation")), "best on validation"
