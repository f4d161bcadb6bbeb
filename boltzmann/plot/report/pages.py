"""The pages: of a machine, a comparison, a sparse network, and a family's contacts."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from boltzmann import plot
from boltzmann.evaluation.comparison import BASELINE, Comparison
from boltzmann.evaluation.settings import (
    machine_in_words,
    method_in_words,
    penalty_in_words,
    steps_in_words,
)
from boltzmann.models.arguments import named_after, require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.sparse import SparseNetwork
from boltzmann.plot.canvas import figure_of
from boltzmann.plot.report import findings, markup, sections
from boltzmann.plot.report.study import Study, Tables, edges_of, study
from boltzmann.sampling.engine import Setting
from boltzmann.sequences.alignment import Alignment
from boltzmann.support.arguments import Floats
from boltzmann.support.files import PAGE, PathLike, check_ending, replacing
from boltzmann.support.progress import part, progress_bar
from boltzmann.support.prose import counted
from boltzmann.training.history import Fit

_MOST_LISTED = 200


def report(
    result: Fit | Comparison | SparseNetwork | BoltzmannMachine,
    path: PathLike,
    *,
    train: Any = None,
    test: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
) -> None:
    """Write a self-contained HTML page: what was found, then its tables and figures.

    Parameters
    ----------
    result : Fit, Comparison, SparseNetwork or BoltzmannMachine
    path : str or path
        An existing file is replaced only once the new one is complete. The ending of another
        format, such as ``.pdf``, is refused.
    train, test : array_like, shape (n_rows, n_visible), optional
        With rows, the page also scores the model, says which couplings are real, and sets samples
        against the rows. A sparse network's page takes none.
    sample_weight, groups : array_like, shape (n_rows,), optional
        Of the train rows, as for `edge_table`.
    seed : int, optional
    device : {"cpu", "cuda"}
    progress : bool, optional
    """
    check_ending(path, PAGE)
    tables = Tables(train, test, sample_weight, groups=groups)
    page = page_of(result, tables, Setting.checked(seed, device, progress))
    with replacing(path) as file:
        file.write(page)


def page_of(result: Any, tables: Tables, setting: Setting) -> bytes:
    """Make the page."""
    with progress_bar(setting.progress, "report"):
        if isinstance(result, SparseNetwork):
            if any(each is not None for each in tables):
                raise ValueError(
                    "A sparse network's page takes no rows. For those, pass its .model."
                )
            return network_page(result)
        if isinstance(result, Comparison):
            parts = _of_comparison(result, tables, setting)
            return markup.page("Comparison of Boltzmann machines", parts)
        return markup.page("A Boltzmann machine", _of_model(result, tables, setting))


def contacts_page(fit: Fit, family: Alignment, scores: Floats, n_effective: float) -> bytes:
    """Make the page of a family's ranked contacts."""
    n, best = len(scores), family.ranked(scores)
    found = (
        f"The alignment has {len(family.codes):,} rows of {n:,} columns. They are worth "
        f"{n_effective:,.0f} independent ones, or {n_effective / n:.1f} per column. The more there "
        "are, the more of the best pairs are contacts."
    )
    contacts = figure_of(partial(plot.contact_map, scores, positions=family.positions))
    parts = [
        markup.tagged("p", found),
        markup.problems(fit.problems),
        markup.facts({"": _facts(fit.model, fit)}),
        markup.figure(f"The {n:,} best pairs that are 5 or more positions apart.", {"": contacts}),
        markup.figure(
            "The norm of each pair's couplings, before the average product correction.",
            {"": figure_of(partial(plot.weights, fit.model), (7.0, 6.0))},
        ),
        markup.table(best.head(n), 3),
    ]
    return markup.page("Contacts by a Boltzmann machine", parts)


def network_page(result: SparseNetwork) -> bytes:
    """Make the page of a sparse network."""
    parts = [markup.tagged("p", result.summary)]
    if len(listed := result.edges.head(_MOST_LISTED)):
        caption = "The edges that were kept, refitted without the penalty."
        caption += " Red is positive, and dashed blue negative." * (not result.model.levels)
        parts.append(markup.figure(caption, {"": figure_of(partial(plot.graph, result.model))}))
        parts.append(markup.tagged("p", f"The {counted(len(listed), 'strongest edge')}:"))
        parts.append(markup.table(listed))
    return markup.page("A sparse Boltzmann machine", parts)


def _of_comparison(result: Comparison, tables: Tables, setting: Setting) -> Iterator[str]:
    is_spin, studies = result.entries[BASELINE].outcomes[0].model.units == "spin", {}
    for number, (name, model) in enumerate(result.models.items()):
        first, model = result.entries[name].outcomes[0], model.to_binary()
        with part(1 / (len(result.models) + 1 - number), str(name)):
            scores = {"train": first.train, "test": first.test}
            studies[name] = study(
                model.to_spin() if is_spin else model, first.fit, scores, tables, setting
            )
    middle = [markup.tagged("h2", "Scores"), result._repr_html_()]
    caption = f"Each test score less that of “{result.reference}”, with its 95% interval."
    middle.append(markup.figure(caption, {"": figure_of(result.plot)}))
    if any(len(names) > 1 for names in result.families.values()):
        caption = "The test score against the number of parameters, for each family."
        middle.append(markup.figure(caption, {"": figure_of(result.plot_sizes)}))
    middle.append(markup.tagged("h2", "The machines"))
    if any(len(entry.outcomes) > 1 for entry in result.entries.values()):
        note = "The scores above average all seeds. All else on this page is of each first fit."
        middle.append(markup.tagged("p", note))
    middle.append(markup.facts({name: _facts(s.model, s.fit, s) for name, s in studies.items()}))
    return _body(list(findings.of_comparison(result)), middle, studies, tables, setting)


def _of_model(result: Any, tables: Tables, setting: Setting) -> Iterator[str]:
    fit = result if isinstance(result, Fit) else None
    model = named_after(fit.model if fit else require_model(result), tables.train)
    tables.examples(model)  # refuses bad rows before any work
    with part(0.2):
        scores = tables.scores(model, setting)
    with part(0.6):
        found = study(model, fit, scores, tables, setting)
    facts = {f"{name} log-likelihood": findings.rounded(each) for name, each in scores.items()}
    middle = [markup.tagged("h2", "The machine")]
    middle.append(markup.facts({"": _facts(model, fit, found) | facts}))
    return _body(list(findings.of_scores(found, tables)), middle, {"": found}, tables, setting)


def _body(
    opening: list[str], middle: list[str], studies: sections.Studies, tables: Tables,
    setting: Setting,
) -> Iterator[str]:  # fmt: skip
    # The couplings' errors come from the data, so one machine serves for all.
    plainest = min((each.model for each in studies.values()), key=_plainness)
    with part(0.4):
        edges = edges_of(plainest, tables, setting)
    if edges is not None:
        opening += findings.of_edges(edges, not plainest.levels)
    elif tables.train is not None and plainest.n_visible > 1:
        opening.append("The couplings are too many for this page to say which of them are real.")
    yield markup.tagged("h2", "What was found")
    yield markup.bullets([*opening, *findings.of_machines(studies)])
    yield markup.problems(
        f"{name}: " * (name != "") + problem
        for name, s in studies.items()
        for problem in s.problems
    )
    yield from middle
    if plainest.names:
        yield markup.tagged("p", f"The columns are {', '.join(map(str, plainest.names))}.")
    yield from () if edges is None else sections.network(edges, not plainest.levels)
    yield from sections.couplings(studies)
    yield from sections.energies(studies, tables)
    yield from sections.against_data(studies)
    yield from sections.workings(studies, tables)


def _plainness(model: BoltzmannMachine) -> tuple[int, int]:
    """Rank first a machine whose edge table has every pair, and then one with few hidden units."""
    n_missing = math.comb(model.n_visible, 2) - model.graph.variables.n_edges
    return 0 if model.n_hidden else n_missing, model.n_hidden


def _facts(model: BoltzmannMachine, fit: Fit | None, found: Study | None = None) -> dict[str, str]:
    facts = {"machine": machine_in_words(model), "parameters": f"{model.n_parameters:,}"}
    if fit:
        facts["method"] = method_in_words(fit.recipe.method)
        facts["steps"] = steps_in_words(fit.recipe)
        facts |= {"penalty": penalty_in_words(fit.recipe.penalty), "seed": str(fit.seed)}
    if found and found.information:
        facts["multi-information (nats)"] = findings.rounded(found.information)
    return facts
