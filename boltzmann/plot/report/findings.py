"""What a report found, in plain sentences."""

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from boltzmann.evaluation.comparison import BASELINE, Comparison
from boltzmann.inference.estimate import Estimate
from boltzmann.models.arguments import read_visible
from boltzmann.plot.edges import of_table
from boltzmann.plot.report.study import Study, Tables
from boltzmann.structure.frames import one_per_row
from boltzmann.support.prose import counted, joined

_MOST_NAMED = 3


def of_comparison(result: Comparison) -> Iterator[str]:
    """Say which machine is best, and by how much."""
    ranked = [name for name in result.models if not result.entries[name].problems]
    ranked.sort(key=lambda name: -result.entries[name].mean("test"))
    if unranked := [str(name) for name in result.models if name not in ranked]:
        yield f"No reliable score was found for {joined(unranked)}."
    if not ranked:
        return
    best, *others = ranked
    n_rows, score = len(result.entries[best].per_row), result.entries[best].mean("test")
    rivals = [_against(result, name, best) for name in others[:_MOST_NAMED]]
    lead = f"“{best}” {'has the best score' if others else 'was scored'} on {n_rows:,} test rows"
    yield " ".join([f"{lead}: {score:.2f} nats per row.", *rivals])
    gain, _, low, high = result.difference(best, BASELINE)
    span = f"95% interval {low:.2f} to {high:.2f}"
    if low > 0:
        yield f"It gains {gain:.2f} nats per row on independent units ({span})."
    else:
        yield f"It is no better than independent units: the gain is {gain:.2f} ({span})."


def _against(result: Comparison, name: Hashable, best: Hashable) -> str:
    lead, _, low, high = result.difference(best, name)
    span = f"95% interval {low:.2f} to {high:.2f}"
    if low > 0:
        return f"“{name}” is {lead:.2f} worse ({span})."
    return f"“{name}” cannot be told apart from it: the lead is {lead:.2f} ({span})."


def of_scores(found: Study, tables: Tables) -> Iterator[str]:
    """Set a lone machine's score beside that of independent units."""
    if not (examples := tables.examples(found.model)):
        yield "No rows were given, so this page cannot say how well the model fits."
        return
    name, score = list(found.scores.items())[-1]
    if not score.reliable:
        yield f"No reliable score was found for the {name} rows."
        return
    table = getattr(tables, name)
    rows = read_visible(found.model, name, table)
    weights = tables.test_weight if name == "test" else tables.sample_weight
    weights = None if weights is None else one_per_row("weights", weights, table, rows.n_rows)
    plain = examples.independent(found.model.unit_type).log_likelihoods(rows)
    gain = score.value - np.average(plain, weights=weights)
    standing = f"{abs(gain):.2f} {'better' if gain > 0 else 'worse'} than"
    standing = standing if abs(gain) >= 0.005 else "the same as under"
    caveat = "Rows that a model was fitted to flatter it."
    if name == "test":
        caveat = f"The train rows score {found.scores['train'].value:.2f}."
    yield (
        f"The model gives the {rows.n_rows:,} {name} rows {score.value:.2f} nats per row, which is "
        f"{standing} independent units. {caveat}"
    )


def of_edges(edges: Any, is_signed: bool) -> Iterator[str]:
    """Say how many couplings are real, and which are strongest."""
    certain = strongest(edges)
    of_all = f"of {counted(len(edges), 'pair')}"
    if len(certain):
        named = [
            f"{row.first} with {row.second} ({row.coupling:{'+' * is_signed}.2f})"
            for row in certain.head(_MOST_NAMED).itertuples()
        ]
        yield (
            f"The data show a direct coupling in {len(certain):,} {of_all}, at a false discovery "
            f"rate of 5%. The strongest: {joined(named)}."
        )
    else:
        yield f"No single coupling can be told from zero in any {of_all}."
    if n_silent := int((~edges["informed"]).sum()):
        counts = edges["flag"][~edges["informed"]].value_counts()
        reasons = ", ".join(f"{flag}: {count:,}" for flag, count in counts.items())
        yield f"The data cannot inform {counted(n_silent, 'pair')} ({reasons})."


def strongest(edges: Any) -> Any:
    """Sort the edges that are certain by their size."""
    return edges[of_table(edges).is_certain].sort_values("coupling", key=abs, ascending=False)


def of_machines(studies: Mapping[Any, Study]) -> Iterator[str]:
    """Say how much structure each machine has, and how like the data its samples are."""
    topics = {
        "Dependence lowers the entropy of the visible units (the multi-information) by": _structure,
        "The probability lies in": _basins,
        "The heat capacity is largest": _peak,
        "The Pearson correlation of covariances, samples against train rows, is": _likeness,
    }
    for opening, answer in topics.items():
        answers = {name: said for name, each in studies.items() if (said := answer(each))}
        clauses = [said + f" for “{name}”" * (name != "") for name, said in answers.items()]
        if 0 < len(clauses) <= _MOST_NAMED:
            yield f"{opening} {'; '.join(clauses)}."


def rounded(estimate: Estimate) -> str:
    """Show an estimate with its Monte Carlo interval, if that has any width."""
    if not estimate.reliable:
        return f"{estimate.value:.2f}, unreliable"
    reach = max(estimate.below, estimate.above)
    form = ".2f" if reach < 1 else ".0f"
    return f"{estimate.value:{form}}" + f" ± {reach:{form}}" * bool(reach >= 0.005)


def _structure(found: Study) -> str:
    information = found.information
    return f"{rounded(information)} nats" if information and information.reliable else ""


def _basins(found: Study) -> str:
    if found.basins is None or not found.basins.reliable:
        return ""
    if len(found.basins) == 1:
        return "one basin"
    shares = found.basins.probabilities, found.basins.data_shares
    lists = [", ".join(f"{share:.0%}" for share in each) for each in shares if each is not None]
    return f"{len(found.basins)} basins ({', against the data’s '.join(lists)})"


def _peak(found: Study) -> str:
    if found.heat is None or not found.heat["reliable"].all():
        return ""
    at, temperatures = int(found.heat["heat_capacity"].argmax()), 1 / found.heat["beta"]
    side = {0: "at or above", len(temperatures) - 1: "at or below"}.get(at, "near")
    return f"{side} T = {temperatures.iloc[at]:.2g}"


def _likeness(found: Study) -> str:
    is_known = found.checked and not math.isnan(found.checked.pearson)
    return f"{found.checked.pearson:.3f}" if found.checked and is_known else ""
