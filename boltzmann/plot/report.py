"""A fit or a comparison as one HTML file."""

import base64
import html
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from boltzmann import plot
from boltzmann.evaluation.check import check
from boltzmann.evaluation.comparison import BASELINE, Comparison
from boltzmann.inference.estimate import Estimate
from boltzmann.inference.likelihood import log_likelihood
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.couplings import MAX_DENSE_UNITS
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot.canvas import png_of
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.typical import typical_run
from boltzmann.sequences.alignment import Alignment
from boltzmann.support.arguments import Floats
from boltzmann.support.files import PAGE, PathLike, check_ending, replacing
from boltzmann.training.history import Fit

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .25em .8em; border-bottom: 1px solid #ccc; text-align: left }
figure { display: inline-block; vertical-align: top; width: 34em; max-width: 100%; margin: .6em }
img { width: 100% } figcaption { color: #444; font-size: 90% }
.problem { border-left: 4px solid #D55E00; padding-left: .6em }
"""
_SAMPLES = 20_000

#: The arguments of `check` that weigh the rows.
Weights = dict[str, Any]


def report(
    result: Fit | Comparison | BoltzmannMachine,
    path: PathLike,
    *,
    train: Any = None,
    test: Any = None,
    sample_weight: Any = None,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
) -> None:
    """Write a self-contained HTML page of scores and figures.

    Parameters
    ----------
    result : Fit, Comparison or BoltzmannMachine
    path : str or path
        An existing file is replaced only once the new one is complete. The ending of another
        format, such as ``.pdf``, is refused.
    train, test : array_like, shape (n_rows, n_visible), optional
        With rows, the page also scores the model and sets its samples against them.
    sample_weight : array_like, shape (n_rows,), optional
        Of the train rows, for the statistics that samples are set against.
    seed : int, optional
    device : {"cpu", "cuda"}
    progress : bool, optional
    """
    check_ending(path, PAGE)
    page = page_of(
        result,
        train,
        test,
        Setting.checked(seed, device, progress),
        {"sample_weight": sample_weight},
    )
    with replacing(path) as file:
        file.write(page)


def page_of(result: Any, train: Any, test: Any, setting: Setting, weights: Weights) -> bytes:
    """Make the page."""
    if train is None and test is not None:
        raise ValueError("test is set beside train, so give both. For one table, pass it as train.")
    tables = {name: rows for name, rows in (("train", train), ("test", test)) if rows is not None}
    if isinstance(result, Comparison):
        title, parts = (
            "Comparison of Boltzmann machines",
            _of_comparison(result, tables, weights, setting),
        )
    else:
        title, parts = "A Boltzmann machine", _of_model(result, tables, weights, setting)
    return _page(title, parts)


def contacts_page(fit: Fit, family: Alignment, scores: Floats, n_effective: float) -> bytes:
    """Make the page of a family's ranked contacts."""
    n, best = len(scores), family.ranked(scores)
    facts = {"alignment": family, "effective rows": f"{n_effective:,.1f}", "model": fit.model}
    facts |= {"method": type(fit.recipe.method).__name__, "seed": fit.seed}
    facts["L2 penalty"] = f"{fit.recipe.penalty.weight_decay:.3g}"
    draw = partial(plot.contact_map, scores, positions=family.positions)
    parts = [
        _facts(facts),
        f"<p>There are {n_effective / n:.1f} effective rows per column. The more there are, the "
        "more of the best pairs are contacts. Pairs less than 5 positions apart are left out.</p>",
        *_problems(fit.problems),
        _figure("The best pairs, as many as there are columns.", draw, (6.4, 5.6)),
        _figure(
            "The couplings before the correction.", partial(plot.weights, fit.model), (6.4, 5.6)
        ),
        best.head(n).to_html(index=False, float_format="{:.3f}".format, border=0),
    ]
    return _page("Contacts by a Boltzmann machine", parts)


def _page(title: str, parts: Iterable[str]) -> bytes:
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
        f"<h1>{title}</h1>\n" + "\n".join(parts) + "</html>\n"
    ).encode()


def _of_comparison(
    result: Comparison, tables: dict[str, Any], weights: Weights, setting: Setting
) -> Iterator[str]:
    yield result._repr_html_()
    yield _figure("Paired differences.", result.plot, (6.0, 3.0))
    if any(len(names) > 1 for names in result.families.values()):
        yield _figure("Score against size.", result.plot_sizes)
    is_spin = result.entries[BASELINE].outcomes[0].model.units == "spin"
    for name, model in result.models.items():
        first, *others = result.entries[name].outcomes
        yield f"<h2>{html.escape(str(name))}</h2>"
        if others:
            yield "<p>The fit of the first seed. The table above averages all.</p>"
        model = model.to_spin() if is_spin else model.to_binary()
        scores = {"train": first.train, "test": first.test}
        yield from _section(model, first.fit, scores, tables, weights, setting)


def _of_model(
    result: Any, tables: dict[str, Any], weights: Weights, setting: Setting
) -> Iterator[str]:
    fit = result if isinstance(result, Fit) else None
    model, scores, log_z = fit.model if fit else require_model(result), {}, None
    for name, rows in tables.items():
        scores[name] = log_likelihood(model, rows, method=log_z, **setting.keywords)
        log_z = scores[name].log_partition
    return _section(model, fit, scores, tables, weights, setting)


def _section(
    model: BoltzmannMachine,
    fit: Fit | None,
    scores: dict[str, Estimate],
    tables: dict[str, Any],
    weights: Weights,
    setting: Setting,
) -> Iterator[str]:
    facts: dict[str, Any] = {"model": model, "parameters": f"{model.n_parameters:,}"}
    facts |= {f"{name} log-likelihood": score for name, score in scores.items()}
    if fit:
        facts |= {"method": fit.recipe.method, "penalty": fit.recipe.penalty, "seed": fit.seed}
    if model.names:
        facts["visible units"] = ", ".join(map(str, model.names))
    yield _facts(facts)

    name, rows = next(iter(tables.items()), ("", None))
    run = typical_run(model, read_visible(model, name, rows) if name else None, _SAMPLES, setting)
    checked = check(run, *tables.values(), **weights, seed=setting.seed) if tables else None
    yield from _problems([*(fit.problems if fit else ()), *(checked or run).problems])
    if checked and not math.isnan(checked.pearson):
        yield (
            "<p>The Pearson correlation of connected correlations, between fresh samples and the "
            f"train rows, is {checked.pearson:.3f}.</p>"
        )
    if model.graph.variables.n_units <= MAX_DENSE_UNITS // 4:
        yield _figure("The couplings.", partial(plot.weights, model), (6.4, 5.4))
    if model.levels and model.n_hidden:
        yield _figure("The hidden units of largest norm.", partial(plot.logos, model), (6.4, 5.4))
    yield _figure(
        "Samples." if model.levels else "Samples, with on in black.",
        partial(plot.samples, run),
        (6.4, 5.4),
    )
    if fit and fit.history.records:
        yield _figure("The final training run.", partial(plot.training, fit))
    yield _figure("Traces that stay apart have not mixed.", partial(plot.energy, model, rows))
    if checked:
        draw = partial(plot.free_energies, model, **tables, samples=run, noise=False)
        yield _figure("Test rows to the right of train rows mean overfitting.", draw)
        for kind in checked.statistics:
            yield _figure(f"Model against data: {kind}.", partial(plot.check, checked, kind))
    estimate = next(iter(scores.values()), None)
    if estimate and estimate.log_partition and estimate.log_partition.per_chain:
        yield _figure("Forward and reverse AIS.", partial(plot.ais_weights, estimate))


def _facts(facts: dict[str, Any]) -> str:
    cells = (
        f"<tr><th>{name}</th><td>{html.escape(str(fact))}</td></tr>" for name, fact in facts.items()
    )
    return f"<table>{''.join(cells)}</table>"


def _problems(problems: Iterable[str]) -> Iterator[str]:
    return (f'<p class="problem">{html.escape(problem)}</p>' for problem in problems)


def _figure(caption: str, draw: Callable[..., Any], size: tuple[float, float] = (6.0, 4.0)) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png_of(draw, size)).decode()}"
    return (
        f'<figure><img alt="{caption}" src="{source}"><figcaption>{caption}</figcaption></figure>'
    )
