"""A report's figures, with the machines side by side on shared scales."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from boltzmann import plot
from boltzmann.models.couplings import MAX_DENSE_UNITS
from boltzmann.plot.canvas import figure_of
from boltzmann.plot.lettering import MOST_NAMES
from boltzmann.plot.report import markup
from boltzmann.plot.report.findings import strongest
from boltzmann.plot.report.study import Study, Tables
from boltzmann.support.progress import advance
from boltzmann.training.history import History

Studies = Mapping[Any, Study]

_PANEL, _MOST_LISTED = (6.0, 4.2), 15
_STATISTICS = {
    "means": "Each unit's mean, in the samples against the data.",
    "pairs": "Each pair's covariance, in the samples against the data.",
    "triplets": "Each triplet's third central moment, in the samples against the data.",
    "active units": "The share of rows with each number of units on.",
    "differences": "The share of rows with each number of variables off their commonest level.",
}


def network(edges: Any, is_signed: bool) -> Iterator[str]:
    """Draw and list the couplings that the data support."""
    certain = strongest(edges)
    yield markup.tagged("h2", "Which couplings are real")
    caption = (
        "The couplings that can be told from zero, corrected for the penalty's "
        f"shrinkage{'. Red is positive, and dashed blue negative' * is_signed}. Others are grey."
    )
    if len(certain):
        yield markup.figure(caption, {"": figure_of(partial(plot.graph, edges))})
    listed = certain if len(certain) else edges[edges["informed"]].sort_values("p_value")
    lead = "Those couplings, strongest first" if len(certain) else "The pairs that come nearest"
    rest = f" ({_MOST_LISTED} of {len(listed):,})" * (len(listed) > _MOST_LISTED)
    columns = {"first": "first", "second": "second", "coupling": "coupling"}
    columns |= {"stderr": "standard error", "low": "95% from", "high": "to"}
    columns |= {"fitted": "in the model", "flag": "note"}
    yield markup.tagged("p", f"{lead}{rest}:")
    yield markup.table(listed.head(_MOST_LISTED)[list(columns)].rename(columns=columns))


def couplings(studies: Studies) -> Iterator[str]:
    """Draw the couplings among the visible units, and those of the hidden ones."""
    yield markup.tagged("h2", "The couplings")
    pairwise = {name: each.pairwise for name, each in studies.items() if each.pairwise}
    panels: dict[Any, Any] = {}
    for name, model in pairwise.items():
        options: dict[str, Any] = {"cluster": model.n_visible <= MOST_NAMES}
        if panels:
            options = {"order": next(iter(panels.values())).axes[0]} if options["cluster"] else {}
        panels[name] = figure_of(partial(plot.weights, model, kind="matrix", **options))
        if studies[name].model.n_hidden and not model.levels:
            panels[name].axes[0].images[0].colorbar.set_label("effective coupling J")
    first = next(iter(studies.values())).model
    caption = "The norm of each pair's couplings" if first.levels else "Each pair's coupling J"
    caption += ", with similar units together" * (first.n_visible <= MOST_NAMES)
    has_hidden = any(each.model.n_hidden for each in studies.values())
    caption += ". Hidden units are summed out, which gives effective couplings" * has_hidden
    yield markup.figure(f"{caption}.", _on_one_colour_scale(panels))
    hidden = {name: each for name, each in studies.items() if each.model.n_hidden}
    small = {
        n: s for n, s in hidden.items() if s.model.graph.variables.n_units <= MAX_DENSE_UNITS / 4
    }
    panels = _panels(small, lambda each, ax: plot.weights(each.model, ax=ax), None)
    yield markup.figure("The hidden units' own couplings.", _on_one_colour_scale(panels))
    if first.levels:
        panels = _panels(hidden, lambda each, ax: plot.logos(each.model, ax=ax), None)
        yield markup.figure("The levels that turn the strongest hidden units on and off.", panels)


def energies(studies: Studies, tables: Tables) -> Iterator[str]:
    """Draw the basins, the free energies and the heat capacity."""
    yield markup.tagged("h2", "Where the probability lies")
    weighed = {name: each for name, each in studies.items() if each.basins is not None}
    beside = " beside its share of the data," * (tables.train is not None)
    caption = f"Each basin's probability,{beside} and what its states look like."
    yield markup.figure(caption, _panels(weighed, lambda s, ax: plot.basins(s.basins, ax=ax), None))
    if tables.train is not None:

        def projection(each: Study, ax: Any) -> None:
            plot.projection(each.run, tables.train, basins=each.basins, ax=ax)

        def free_energies(each: Study, ax: Any) -> None:
            rows = tables.train, tables.test
            plot.free_energies(each.model, *rows, samples=each.run, noise=False, ax=ax)

        caption = "Samples over the train rows, on those rows' first two principal components."
        yield markup.figure(caption, _on_shared_axes(_panels(studies, projection, (6.0, 5.0))))
        caption = (
            "The free energies of rows and of samples; lower is likelier. Each machine has its own "
            "zero, so only distances compare."
        )
        yield markup.figure(caption, _on_shared_spans(_panels(studies, free_energies)))
    if heats := {name: each.heat for name, each in studies.items() if each.heat is not None}:
        panels = {
            title: figure_of(partial(plot.thermodynamics, heats, quantity), _PANEL)
            for title, quantity in (("heat capacity", "heat_capacity"), ("entropy", "entropy"))
        }
        caption = (
            "The heat capacity and the entropy of all units, hidden ones too, as the energy is "
            "divided by a temperature T. The fitted model is at T = 1."
        )
        yield markup.figure(caption, panels)


def against_data(studies: Studies) -> Iterator[str]:
    """Draw samples, and their statistics against the data's."""
    yield markup.tagged("h2", "Samples")
    first = next(iter(studies.values()))
    caption = f"Draws from the model{', with on in black' * (not first.model.levels)}."
    yield markup.figure(caption, _panels(studies, lambda s, ax: plot.samples(s.run, ax=ax), None))
    for name in first.checked.statistics if first.checked else ():
        panels = _panels(studies, lambda s, ax, name=name: plot.check(s.checked, name, ax=ax))
        yield markup.figure(_STATISTICS[name], _on_shared_axes(panels))


def workings(studies: Studies, tables: Tables) -> Iterator[str]:
    """Draw how training ended, how chains mix, and how log Z was estimated."""
    yield markup.tagged("h2", "Training and sampling")
    recorded = {name: s for name, s in studies.items() if s.fit and _score_names(s.fit.history)}
    caption = (
        "How far the final training run stood from its last score, on some of the complete rows. "
        "A curve that still climbs at its end would gain from a longer run."
    )
    yield markup.figure(caption, _on_shared_axes(_panels(recorded, _approach), "y"))
    starts = "noise" if tables.train is None else "noise and from the data"
    caption = f"The energy of Gibbs chains that start from {starts}."
    caption += " Traces that stay apart have not mixed." * (tables.train is not None)
    panels = _panels(studies, lambda each, ax: plot.energy(each.model, tables.train, ax=ax))
    yield markup.figure(caption, _on_shared_spans(panels, "y"))
    log_zs = {
        n: next(iter(s.scores.values())).log_partition for n, s in studies.items() if s.scores
    }
    annealed = {name: log_z for name, log_z in log_zs.items() if log_z and log_z.per_chain}
    caption = (
        "Each annealed chain's estimate of log Z. Reverse runs well to the right of the line would "
        "mean that a mode was missed."
    )
    yield markup.figure(caption, _on_shared_spans(_panels(annealed, plot.ais_weights)))


def _score_names(history: History) -> list[str]:
    return [name for name in history if name.endswith("likelihood")]


def _approach(found: Study, ax: Any) -> None:
    """Draw scores less their last values. They are of other rows than the tables' scores."""
    assert found.fit
    history = found.fit.history
    names, frame = _score_names(history), history.to_frame()
    frame[names] -= frame[names].ffill().iloc[-1]
    plot.training(History(frame[["update", "epoch", *names]].to_dict("records")), ax=ax)
    kind = names[0].split("_", 1)[1].replace("_", "-")
    ax.set_ylabel(f"{kind} less its last value (nats per row)")


def _panels(
    items: Mapping[Any, Any], draw: Callable[..., Any], size: tuple[float, float] | None = _PANEL
) -> dict[Any, Figure]:
    advance(0.1)
    return {
        name: figure_of(lambda ax, each=each: draw(each, ax=ax), size)
        for name, each in items.items()
    }


def _on_shared_axes(panels: dict[Any, Figure], which: str = "xy") -> dict[Any, Figure]:
    for name in which if panels else "":
        limits = [getattr(each.axes[0], f"get_{name}lim")() for each in panels.values()]
        for each in panels.values():
            each.axes[0].set(**{f"{name}lim": (np.min(limits), np.max(limits))})
    return panels


def _on_shared_spans(panels: dict[Any, Figure], name: str = "x") -> dict[Any, Figure]:
    """Give an axis one length in all panels, about its own middle."""
    limits = [getattr(each.axes[0], f"get_{name}lim")() for each in panels.values()]
    for each, own in zip(panels.values(), limits, strict=True):
        half = np.ptp(limits, axis=1).max() / 2
        each.axes[0].set(**{f"{name}lim": (np.mean(own) - half, np.mean(own) + half)})
    return panels


def _on_one_colour_scale(panels: dict[Any, Figure]) -> dict[Any, Figure]:
    images = [image for each in panels.values() for image in each.axes[0].images if image.colorbar]
    limits = [image.get_clim() for image in images]
    for image in images:
        image.set_clim(np.min(limits), np.max(limits))
    return panels
