"""The commands."""

from argparse import Namespace
from typing import Any

import numpy as np

from boltzmann import sequences
from boltzmann.cli import files
from boltzmann.cli.answers import (
    Answer,
    call_options,
    require_out,
    save_bytes,
    save_model,
    save_table,
    table_answer,
    tell,
)
from boltzmann.cli.families import FamilyTable, read_family, weights_in
from boltzmann.cli.outputs import require_writable
from boltzmann.evaluation.compare import compare as compare_models
from boltzmann.inference.coupling_scores import coupling_scores
from boltzmann.inference.imputation import impute as impute_rows
from boltzmann.inference.likelihood import log_likelihood
from boltzmann.models.machines import RBM, FullBM, machine_on
from boltzmann.networks.edges import edge_table
from boltzmann.networks.sparse import sparse_network
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.gibbs import sample as sample_model
from boltzmann.structure.families import Family, count_free
from boltzmann.structure.graph import Graph
from boltzmann.structure.levels import read_levels
from boltzmann.support.arguments import whole_number
from boltzmann.support.files import MODEL, PAGE, SCORES, TABLE, replacing_in
from boltzmann.tables.writing import csv_text, to_coding, with_dropped
from boltzmann.training.checkpoint import Checkpoint
from boltzmann.training.methods.objectives import PseudoLikelihood
from boltzmann.training.train import train as train_model

_GRAPHS: dict[str, Family] = {
    "full": Graph.full,
    "rbm": Graph.restricted,
    "semi": Graph.semi_restricted,
}
_CONTACTS = {"contacts.csv": TABLE, "scores.txt": SCORES, "model.bm": MODEL, "report.html": PAGE}
_NETWORK = {"edges.csv": TABLE, "model.bm": MODEL, "report.html": PAGE}
_TEST_SHARE, _FEWEST_ROWS = 0.2, 10
_COMPARED = {"full.bm": MODEL, "rbm.bm": MODEL, "comparison.csv": TABLE, "report.html": PAGE}


def compare(arguments: Namespace) -> Answer:
    """Split, train a full and a size-matched restricted machine, and score them."""
    from boltzmann.plot.report.pages import page_of
    from boltzmann.plot.report.study import Tables

    outputs = {arguments.out / name: kind for name, kind in _COMPARED.items() if arguments.out}
    require_writable(arguments, outputs)
    table, options = files.read(arguments, "table"), call_options(arguments)
    setting = Setting.checked(**options)
    notes, rows = files.notes_on(table, arguments), table.frame
    levels, weights = files.levels_in(table), weights_in(table)
    train_groups = files.groups_in(table, arguments)
    if arguments.test:
        held_out = files.read(arguments, "test", notes)
        test, groups = held_out.frame, files.groups_in(held_out, arguments)
        test_weights = weights_in(held_out)
    else:
        sides = _split(arguments, len(rows), train_groups, options["seed"])
        test, rows = (rows.iloc[side] for side in sides)
        (groups, train_groups), (test_weights, weights) = (
            [None if each is None else each[side] for side in sides]
            for each in (train_groups, weights)
        )
    full = FullBM(rows.shape[1], arguments.hidden, levels=levels)
    models = {"full": full, "rbm": RBM.sized(full.n_visible, full.n_parameters, levels=levels)}
    weighing: dict[str, Any] = {"sample_weight": weights, "test_weight": test_weights}
    options |= _training(arguments, notes) | {"seeds": whole_number("--seeds", arguments.seeds)}
    tell(
        arguments,
        f"Training on {len(rows):,} rows, testing on {len(test):,}, with seed {options['seed']}.",
    )
    result = compare_models(
        models, rows, test, groups=groups, train_groups=train_groups, **weighing, **options
    )
    frame = result.to_frame().reset_index()
    if outputs:
        tell(arguments, f"Writing to {arguments.out}.")
        page = page_of(result, Tables(rows, test, weights, test_weights, train_groups), setting)
        with replacing_in(arguments.out) as drafts:
            for name, model in result.models.items():
                save_model(model, notes, drafts / f"{name}.bm")
            save_table(drafts / "comparison.csv", frame)
            save_bytes(drafts / "report.html", page)
    facts = {
        "models": frame.to_dict("records"),
        "reference": result.reference,
        "notes": result.notes(),
    }
    return repr(result), facts | {"seed": result.seed, "files": list(outputs)}


def train(arguments: Namespace) -> Answer:
    """Train one model and save it with the table's coding."""
    require_out(arguments, MODEL)
    table, options = files.read(arguments, "table"), call_options(arguments)
    notes = files.notes_on(table, arguments)
    (n_rows, n), hidden = table.frame.shape, arguments.hidden
    levels = files.levels_in(table)
    if hidden is None and arguments.kind != "full":
        size = count_free(Graph.full(n), () if levels is None else read_levels(levels, n).levels)
        hidden = RBM.sized(n, size, levels=levels).n_hidden
    model = machine_on(_GRAPHS[arguments.kind](n, hidden or 0), levels=levels)
    options |= _training(arguments, notes) | {
        "seed": arguments.seed,
        "sample_weight": weights_in(table),
        "groups": files.groups_in(table, arguments),
        "checkpoint": arguments.checkpoint and Checkpoint(arguments.checkpoint, notes=notes),
    }
    tell(arguments, f"Training on {n_rows:,} rows of {n:,} columns.")
    fit = train_model(model, table.frame, **options)
    save_model(fit.model, notes, arguments.out)
    facts = {"model": fit.model, "parameters": fit.model.n_parameters, "file": arguments.out}
    facts |= {"method": fit.recipe.method, "seed": fit.seed, "problems": fit.problems}
    tell(arguments, f"Saved {fit.model} to {arguments.out} (seed {fit.seed}).")
    return "", facts


def sample(arguments: Namespace) -> Answer:
    """Draw rows from the model, and spell the rows as the model's table did."""
    require_out(arguments, TABLE)
    (model, notes), options = files.open_model(arguments.model), call_options(arguments)
    n_rows = whole_number("--rows", arguments.rows)
    n_sweeps = whole_number("--sweeps", arguments.sweeps, maximum=10**7)
    tell(arguments, f"Sampling with seed {options['seed']}.")
    run = sample_model(model, n_rows, n_sweeps, **options)
    rows = run.to_frame() if model.levels else to_coding(run.to_frame(), files.coding_in(notes))
    return table_answer(arguments, notes, rows, {"seed": run.seed, "problems": run.problems})


def score(arguments: Namespace) -> Answer:
    """Compute or estimate a table's log-likelihood."""
    model, notes = files.open_model(arguments.model)
    rows = files.read(arguments, "table", notes).frame
    estimate = log_likelihood(model, rows, **call_options(arguments))
    names = "value", "method", "stderr", "low", "high", "row_stderr", "reliable", "problems", "seed"
    facts = {name: getattr(estimate, name) for name in names}
    return repr(estimate), facts | {"rows": len(rows)}


def impute(arguments: Namespace) -> Answer:
    """Fill a table's gaps, and keep its other cells and dropped columns."""
    require_out(arguments, TABLE)
    (model, notes), options = files.open_model(arguments.model), call_options(arguments)
    table = files.read(arguments, "table", notes)
    if arguments.draw:
        (filled,) = impute_rows(model, table.frame, n_draws=1, **options)
    else:
        filled = impute_rows(model, table.frame, likeliest=not arguments.probabilities, **options)
    if model.levels and arguments.probabilities:
        filled.columns = [f"{name}={level}" for name, level in filled.columns]
        filled, notes = table.dropped.join(filled), {}
    else:
        is_spelled = model.levels or arguments.probabilities
        filled = filled if is_spelled else to_coding(filled, table.frame.attrs["coding"])
        filled = with_dropped(filled, table)
    if isinstance(table, FamilyTable) and notes:
        filled.index = list(table.family.names)
    facts = {"filled": int(table.frame.isna().to_numpy().sum()), "seed": options["seed"]}
    tell(arguments, f"Filled {facts['filled']:,} cells, with seed {facts['seed']}.")
    return table_answer(arguments, notes, filled, facts)


def report(arguments: Namespace) -> Answer:
    """Write a model's report."""
    from boltzmann.plot.report.pages import page_of
    from boltzmann.plot.report.study import Tables

    require_out(arguments, PAGE)
    model, notes = files.open_model(arguments.model)
    setting = Setting.checked(**call_options(arguments))
    table = files.read(arguments, "table", notes)
    test = arguments.test and files.read(arguments, "test", notes)
    weights, groups = (weights_in(table), weights_in(test)), files.groups_in(table, arguments)
    tables = Tables(table.frame, test and test.frame, *weights, groups)
    tell(arguments, f"Scoring and drawing, with seed {setting.seed}.")
    save_bytes(arguments.out, page_of(model, tables, setting))
    tell(arguments, f"Wrote {arguments.out}.")
    return "", {"file": arguments.out, "seed": setting.seed}


def edges(arguments: Namespace) -> Answer:
    """List a model's couplings with their errors."""
    if arguments.out and arguments.out.suffix.lower() in (".npy", ".npz"):
        raise ValueError("An array cannot hold names. End --out in .csv, .tsv or .xlsx.")
    require_out(arguments, TABLE)
    model, notes = files.open_model(arguments.model)
    table, options = files.read(arguments, "table", notes), _network_options(arguments)
    frame = edge_table(model, table.frame, **_design(table, arguments), **options)
    return table_answer(arguments, {}, frame, {"seed": options["seed"]})


def network(arguments: Namespace) -> Answer:
    """Choose a sparse network by EBIC."""
    outputs = {arguments.out / name: kind for name, kind in _NETWORK.items() if arguments.out}
    require_writable(arguments, outputs)
    table, options = files.read(arguments, "table"), _network_options(arguments)
    options |= _design(table, arguments) | {"levels": files.levels_in(table)}
    result = sparse_network(table.frame, gamma=arguments.gamma, **options)
    tell(arguments, result.summary)
    if outputs:
        from boltzmann.plot.report.pages import network_page

        tell(arguments, f"Writing to {arguments.out}.")
        page = network_page(result)
        with replacing_in(arguments.out) as drafts:
            save_table(drafts / "edges.csv", result.edges)
            save_model(result.model, files.notes_on(table, arguments), drafts / "model.bm")
            save_bytes(drafts / "report.html", page)
    facts = {"edges": result.edges.to_dict("records"), "gamma": result.gamma, "seed": result.seed}
    return csv_text(result.edges.round(4)).removesuffix("\n"), facts | {"files": list(outputs)}


def _network_options(arguments: Namespace) -> dict[str, Any]:
    options = call_options(arguments)
    if options.pop("device") != "cpu":
        raise ValueError(f"{arguments.command} runs on the CPU. Leave --device out.")
    return options


def _design(table: Any, arguments: Namespace) -> dict[str, Any]:
    return {"sample_weight": weights_in(table), "groups": files.groups_in(table, arguments)}


def contacts(arguments: Namespace) -> Answer:
    """Fit a Potts model to an alignment by pseudo-likelihood, and rank the pairs of columns."""
    from boltzmann.plot.report.pages import contacts_page

    outputs = {arguments.out / name: kind for name, kind in _CONTACTS.items() if arguments.out}
    require_writable(arguments, outputs)
    table, options = read_family(arguments, arguments.table, {}), call_options(arguments)
    family, weights = table.family, sequences.weights(table.family.codes)
    tell(
        arguments, f"Training on {weights.sum():,.1f} effective rows, with seed {options['seed']}."
    )
    model = FullBM(len(family.positions), levels=table.frame)
    # Only the couplings' ranks matter here, and the checks are of the model's samples.
    options |= {"method": PseudoLikelihood(), "sample_weight": weights, "checks": False}
    fit = train_model(model, table.frame, **options)
    scores = coupling_scores(fit.model, leave_out="-" if "-" in family.alphabet else None)
    ranked = family.ranked(scores)
    if outputs:
        tell(arguments, f"Writing to {arguments.out}.")
        page = contacts_page(fit, family, scores, weights.sum())
        with replacing_in(arguments.out) as drafts:
            save_table(drafts / "contacts.csv", ranked)
            sequences.write_scores(drafts / "scores.txt", scores, family)
            save_model(fit.model, files.notes_on(table, arguments), drafts / "model.bm")
            save_bytes(drafts / "report.html", page)
    best = ranked.head(model.n_visible)
    facts = {"contacts": best.to_dict("records"), "effective_rows": weights.sum()}
    facts |= {"rows": len(weights), "unknown_rows": family.n_unknown, "seed": fit.seed}
    return csv_text(best.round(4)).removesuffix("\n"), facts | {"files": list(outputs)}


def _split(arguments: Namespace, n_rows: int, groups: Any, seed: int) -> tuple[Any, Any]:
    """Pick the test and the train rows at random, with each group on one side."""
    numbers = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    if (n := numbers.max() + 1) < _FEWEST_ROWS:
        what = "rows" if groups is None else "groups"
        raise ValueError(f"{arguments.table} has {n} {what}, and a split needs {_FEWEST_ROWS}.")
    turns = np.random.default_rng(seed).permutation(n).argsort()[numbers]
    order, n_test = turns.argsort(kind="stable"), np.sum(turns < round(_TEST_SHARE * n))
    return order[:n_test], order[n_test:]


def _training(arguments: Namespace, notes: dict[str, Any]) -> dict[str, Any]:
    validation = arguments.validation and files.read(arguments, "validation", notes).frame
    return {"validation": validation, "epochs": arguments.epochs}
