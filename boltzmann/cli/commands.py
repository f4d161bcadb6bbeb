"""The commands. Each returns its result as text, which may be empty, and as facts for JSON."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from boltzmann import sequences
from boltzmann.cli import files
from boltzmann.cli.families import FamilyTable, as_fasta, is_alignment, read_family, weights_in
from boltzmann.cli.outputs import require_writable
from boltzmann.evaluation.compare import compare as compare_models
from boltzmann.inference.coupling_scores import coupling_scores
from boltzmann.inference.imputation import impute as impute_rows
from boltzmann.inference.likelihood import log_likelihood
from boltzmann.models import storage
from boltzmann.models.machines import RBM, FullBM, machine_on
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.gibbs import sample as sample_model
from boltzmann.structure.families import Family, count_free
from boltzmann.structure.graph import Graph
from boltzmann.structure.levels import read_levels
from boltzmann.support.arguments import whole_number
from boltzmann.support.files import MODEL, PAGE, SCORES, TABLE, replacing, replacing_in
from boltzmann.support.noise import resolve_seed
from boltzmann.tables.writing import csv_text, to_coding, with_dropped, write_table
from boltzmann.training.checkpoint import Checkpoint
from boltzmann.training.methods.objectives import PseudoLikelihood
from boltzmann.training.train import train as train_model

Answer = tuple[str, dict[str, Any]]

_GRAPHS: dict[str, Family] = {
    "full": Graph.full,
    "rbm": Graph.restricted,
    "semi": Graph.semi_restricted,
}
_CONTACTS = {"contacts.csv": TABLE, "scores.txt": SCORES, "model.bm": MODEL, "report.html": PAGE}
_TEST_SHARE, _FEWEST_ROWS = 0.2, 10
_COMPARED = {"full.bm": MODEL, "rbm.bm": MODEL, "comparison.csv": TABLE, "report.html": PAGE}


def compare(arguments: Namespace) -> Answer:
    """Split, train a full and a size-matched restricted machine, and score them."""
    from boltzmann.plot.report import page_of

    outputs = {arguments.out / name: kind for name, kind in _COMPARED.items() if arguments.out}
    require_writable(arguments, outputs)
    if arguments.groups:
        arguments.drop = [*(arguments.drop or ()), arguments.groups]
    table, options = files.read(arguments, "table"), _options(arguments)
    setting = Setting.checked(**options)
    notes, rows = files.notes_on(table, arguments), table.frame
    levels, weights = files.levels_in(table), weights_in(table)
    if arguments.test:
        held_out = files.read(arguments, "test", notes)
        test, groups = held_out.frame, files.groups_in(held_out, arguments)
        test_weights = weights_in(held_out)
    else:
        groups = files.groups_in(table, arguments)
        in_test, in_train = _split(arguments, len(rows), groups, options["seed"])
        test, rows = rows.iloc[in_test], rows.iloc[in_train]
        groups = None if groups is None else groups[in_test]
        test_weights, weights = (
            (None, None) if weights is None else (weights[in_test], weights[in_train])
        )
    full = FullBM(rows.shape[1], arguments.hidden, levels=levels)
    models = {"full": full, "rbm": RBM.sized(full.n_visible, full.n_parameters, levels=levels)}
    weighing: dict[str, Any] = {"sample_weight": weights, "test_weight": test_weights}
    options |= _training(arguments, notes) | {"seeds": whole_number("--seeds", arguments.seeds)}
    _tell(
        arguments,
        f"Training on {len(rows):,} rows, testing on {len(test):,}, with seed {options['seed']}.",
    )
    result = compare_models(models, rows, test, groups=groups, **weighing, **options)
    frame = result.to_frame().reset_index()
    if outputs:
        _tell(arguments, f"Writing to {arguments.out}.")
        page = page_of(result, rows, test, setting, weighing)
        with replacing_in(arguments.out) as drafts:
            for name, model in result.models.items():
                _save(model, notes, drafts / f"{name}.bm")
            _write_table(drafts / "comparison.csv", frame)
            _write(drafts / "report.html", page)
    facts = {
        "models": frame.to_dict("records"),
        "reference": result.reference,
        "notes": result.notes(),
    }
    return repr(result), facts | {"seed": result.seed, "files": list(outputs)}


def train(arguments: Namespace) -> Answer:
    """Train one model and save it with the table's coding."""
    _require_out(arguments, MODEL)
    table, options = files.read(arguments, "table"), _options(arguments)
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
        "checkpoint": arguments.checkpoint and Checkpoint(arguments.checkpoint, notes=notes),
    }
    _tell(arguments, f"Training on {n_rows:,} rows of {n:,} columns.")
    fit = train_model(model, table.frame, **options)
    _save(fit.model, notes, arguments.out)
    facts = {"model": fit.model, "parameters": fit.model.n_parameters, "file": arguments.out}
    facts |= {"method": fit.recipe.method, "seed": fit.seed, "problems": fit.problems}
    _tell(arguments, f"Saved {fit.model} to {arguments.out} (seed {fit.seed}).")
    return "", facts


def sample(arguments: Namespace) -> Answer:
    """Draw rows from the model, and spell the rows as the model's table did."""
    _require_out(arguments, TABLE)
    (model, notes), options = files.open_model(arguments.model), _options(arguments)
    n_rows = whole_number("--rows", arguments.rows)
    n_sweeps = whole_number("--sweeps", arguments.sweeps, maximum=10**7)
    _tell(arguments, f"Sampling with seed {options['seed']}.")
    run = sample_model(model, n_rows, n_sweeps, **options)
    rows = run.to_frame() if model.levels else to_coding(run.to_frame(), files.coding_in(notes))
    return _table_answer(arguments, notes, rows, {"seed": run.seed, "problems": run.problems})


def score(arguments: Namespace) -> Answer:
    """Compute or estimate a table's log-likelihood."""
    model, notes = files.open_model(arguments.model)
    rows = files.read(arguments, "table", notes).frame
    estimate = log_likelihood(model, rows, **_options(arguments))
    names = "value", "method", "stderr", "low", "high", "row_stderr", "reliable", "problems", "seed"
    facts = {name: getattr(estimate, name) for name in names}
    return repr(estimate), facts | {"rows": len(rows)}


def impute(arguments: Namespace) -> Answer:
    """Fill a table's gaps, and keep its other cells and dropped columns."""
    _require_out(arguments, TABLE)
    (model, notes), options = files.open_model(arguments.model), _options(arguments)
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
    _tell(arguments, f"Filled {facts['filled']:,} cells, with seed {facts['seed']}.")
    return _table_answer(arguments, notes, filled, facts)


def report(arguments: Namespace) -> Answer:
    """Write a model's report."""
    from boltzmann.plot.report import page_of

    _require_out(arguments, PAGE)
    model, notes = files.open_model(arguments.model)
    setting = Setting.checked(**_options(arguments))
    table = files.read(arguments, "table", notes)
    test = arguments.test and files.read(arguments, "test", notes)
    weighing = {"sample_weight": weights_in(table), "test_weight": weights_in(test)}
    _tell(arguments, f"Scoring and drawing, with seed {setting.seed}.")
    _write(arguments.out, page_of(model, table.frame, test and test.frame, setting, weighing))
    _tell(arguments, f"Wrote {arguments.out}.")
    return "", {"file": arguments.out, "seed": setting.seed}


def contacts(arguments: Namespace) -> Answer:
    """Fit a Potts model to an alignment by pseudo-likelihood, and rank the pairs of columns."""
    from boltzmann.plot.report import contacts_page

    outputs = {arguments.out / name: kind for name, kind in _CONTACTS.items() if arguments.out}
    require_writable(arguments, outputs)
    table, options = read_family(arguments, arguments.table, {}), _options(arguments)
    family, weights = table.family, sequences.weights(table.family.codes)
    _tell(
        arguments, f"Training on {weights.sum():,.1f} effective rows, with seed {options['seed']}."
    )
    model = FullBM(len(family.positions), levels=table.frame)
    # Only the couplings' ranks matter here, and the checks are of the model's samples.
    options |= {"method": PseudoLikelihood(), "sample_weight": weights, "checks": False}
    fit = train_model(model, table.frame, **options)
    scores = coupling_scores(fit.model, leave_out="-" if "-" in family.alphabet else None)
    ranked = family.ranked(scores)
    if outputs:
        _tell(arguments, f"Writing to {arguments.out}.")
        page = contacts_page(fit, family, scores, weights.sum())
        with replacing_in(arguments.out) as drafts:
            _write_table(drafts / "contacts.csv", ranked)
            sequences.write_scores(drafts / "scores.txt", scores, family)
            _save(fit.model, files.notes_on(table, arguments), drafts / "model.bm")
            _write(drafts / "report.html", page)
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


def _require_out(arguments: Namespace, kind: str) -> None:
    require_writable(arguments, {arguments.out: kind} if arguments.out else {})


def _options(arguments: Namespace) -> dict[str, Any]:
    progress = False if arguments.quiet else None
    return {"seed": resolve_seed(arguments.seed), "device": arguments.device, "progress": progress}


def _training(arguments: Namespace, notes: dict[str, Any]) -> dict[str, Any]:
    validation = arguments.validation and files.read(arguments, "validation", notes).frame
    return {"validation": validation, "epochs": arguments.epochs}


def _table_answer(
    arguments: Namespace, notes: dict[str, Any], frame: Any, facts: dict[str, Any]
) -> Answer:
    is_fasta = is_alignment(arguments.out) if arguments.out else "alignment" in notes
    if is_fasta and arguments.out and arguments.out.suffix.lower().startswith(".st"):
        raise ValueError(f"Sequences are written as FASTA. End {arguments.out} in .fasta.")
    text = as_fasta(frame) if is_fasta else None
    if not is_fasta and isinstance(frame.index[0], str):
        frame = frame.reset_index(names="name")
    if arguments.out:
        if text:
            _write(arguments.out, text.encode())
        else:
            _write_table(arguments.out, frame)
        _tell(arguments, f"Wrote {len(frame):,} rows to {arguments.out}.")
        return "", facts | {"file": arguments.out}
    if arguments.json:
        return "", facts | {"columns": list(frame), "rows": frame.to_numpy(object).tolist()}
    return (text or csv_text(frame)).removesuffix("\n"), facts


def _tell(arguments: Namespace, message: str) -> None:
    if not arguments.quiet:
        print(message, file=sys.stderr)


def _save(model: BoltzmannMachine, notes: dict[str, Any], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    storage.write(storage.Contents(model, notes, {}), path)


def _write_table(path: Path, frame: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        write_table(frame, file, path.suffix.lower())


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(content)
