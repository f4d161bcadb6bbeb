"""A fit or a comparison as one HTML file."""

import base64
import html
from collections.abc import Callable, Iterator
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


def report(
    result: Fit | Comparison | BoltzmannMachine,
    path: PathLike,
    *,
    train: Any = None,
    test: Any = None,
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
    seed : int, optional
    device : {"cpu", "cuda"}
    progress : bool, optional
    """
    check_ending(path, PAGE)
    page = page_of(result, train, test, Setting.checked(seed, device, progress))
    with replacing(path) as file:
        file.write(page)


def page_of(result: Any, train: Any, test: Any, setting: Setting) -> bytes:
    """Make the page."""
    if train is None and test is not None:
        raise ValueError("test is set beside train, so give both. For one table, pass it as train.")
    tables = {name: rows for name, rows in (("train", train), ("test", test)) if rows is not None}
    if isinstance(result, Comparison):
        title, parts = "Comparison of Boltzmann machines", _of_comparison(result, tables, setting)
    else:
        title, parts = "A Boltzmann machine", _of_model(result, tables, setting)
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
        f"<h1>{title}</h1>\n" + "\n".join(parts) + "</html>\n"
    ).encode()


def _of_comparison(result: Comparison, tables: dict[str, Any], setting: Setting) -> Iterator[str]:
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
        yield from _section(model, first.fit, scores, tables, setting)


def _of_model(result: Any, tables: dict[str, Any], setting: Setting) -> Iterator[str]:
    fit = result if isinstance(result, Fit) else None
    model, scores, log_z = fit.model if fit else require_model(result), {}, None
    for name, rows in tables.items():
        scores[name] = log_likelihood(model, rows, method=log_z, **setting.keywords)
        log_z = scores[name].log_partition
    return _section(model, fit, scores, tables, setting)


def _section(
    model: BoltzmannMachine,
    fit: Fit | None,
    scores: dict[str, Estimate],
    tables: dict[str, Any],
    setting: Setting,
) -> Iterator[str]:
    facts: dict[str, Any] = {"model": model, "parameters": f"{model.n_parameters:,}"}
    facts |= {f"{name} log-likelihood": score for name, score in scores.items()}
    if fit:
        facts |= {"method": fit.recipe.method, "penalty": fit.recipe.penalty, "seed": fit.seed}
    if model.names:
        facts["visible units"] = ", ".join(map(str, model.names))
    cells = (
        f"<tr><th>{name}</th><td>{html.escape(str(fact))}</td></tr>" for name, fact in facts.items()
    )
    yield f"<table>{''.join(cells)}</table>"

    name, rows = next(iter(tables.items()), ("", None))
    run = typical_run(model, read_visible(model, name, rows) if name else None, _SAMPLES, setting)
    checked = check(run, *tables.values(), seed=setting.seed) if tables else None
    problems = *(fit.problems if fit else ()), *(checked or run).problems
    yield from (f'<p class="problem">{html.escape(problem)}</p>' for problem in problems)
    if model.n_units <= MAX_DENSE_UNITS // 4:
        yield _figure("The couplings.", partial(plot.weights, model), (6.4, 5.4))
    yield _figure("Samples, with on in black.", partial(plot.samples, run), (6.4, 5.4))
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


def _figure(caption: str, draw: Callable[..., Any], size: tuple[float, float] = (6.0, 4.0)) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png_of(draw, size)).decode()}"
    return (
        f'<figure><img alt="{caption}" src="{source}"><figcaption>{caption}</figcaption></figure>'
    )
