"""Pictures of models with levels, as the study of sequence families draws them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from boltzmann.models import couplings
from boltzmann.models.arguments import require_model
from boltzmann.models.model import BoltzmannMachine
from boltzmann.plot import canvas, framing, scales
from boltzmann.sequences.alignment import PROTEIN
from boltzmann.support.arguments import finite_array, numeric_array, whole_number

# Amino acids by their chemistry: basic, acidic, polar, aromatic, cysteine, small, aliphatic.
_KINDS = ("HKR", "DE", "NQST", "FWY", "C", "AGP", "ILMV")
# A letter below this share of the tallest stack could not be seen.
_TOO_SMALL = 0.004


def contact_map(
    scores: Any,
    contacts: Any = None,
    *,
    positions: Any = None,
    n_pairs: int | None = None,
    min_separation: int = 5,
    ax: Axes | None = None,
) -> Axes:
    """Draw the best-scoring pairs of columns, over the known contacts if there are any.

    Parameters
    ----------
    scores : array_like, shape (n, n)
        From `bz.coupling_scores`.
    contacts : array_like of bool, shape (n, n), optional
        The title then gives the share of the drawn pairs that are contacts.
    positions : array_like, shape (n,), optional
        The columns' numbers; by default from 1.
    n_pairs : int, optional
        By default n.
    min_separation : int
        The least difference of positions in a pair.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    n = len(numeric_array("scores", scores))
    scores = finite_array("scores", scores, (n, n))
    at = np.arange(1, n + 1) if positions is None else finite_array("positions", positions, (n,))
    i, j = np.nonzero(at - at[:, None] >= whole_number("min_separation", min_separation))
    best = np.argsort(-scores[i, j], kind="stable")[
        : whole_number("n_pairs", n if n_pairs is None else n_pairs)
    ]
    ax, size = canvas.axes_for(ax, (6.4, 6.0)), float(np.clip((300 / (np.ptp(at) + 1)) ** 2, 4, 60))

    def dots(first: Any, second: Any, **style: Any) -> Any:
        return ax.scatter(at[np.r_[first, second]], at[np.r_[second, first]], **style)

    i, j, title = i[best], j[best], f"the {len(best):,} best pairs"
    if contacts is None:
        drawn = dots(
            i[::-1], j[::-1], s=2 * size, c=np.tile(scores[i, j][::-1], 2), cmap="copper_r", lw=0
        )
        scales.colour_bar(ax, drawn, "score")
    else:
        known = finite_array("contacts", contacts, (n, n)) > 0
        is_hit = (known | known.T)[i, j]
        series = {
            "contact": dots(*np.nonzero(known), s=1.5 * size, color="0.82", marker="s", lw=0),
            "found": dots(i[is_hit], j[is_hit], s=1.5 * size, color=canvas.colour(0), lw=0),
            "no contact": dots(
                i[~is_hit], j[~is_hit], s=1.5 * size, color=canvas.colour(1), marker="x", lw=0.8
            ),
        }
        series = {name: each for name, each in series.items() if len(each.get_offsets())}
        if series:
            for handle in canvas.legend_below(ax, [*series.values()], [*series], 30).legend_handles:
                handle.set_sizes([45])
        title += f": {is_hit.sum() / max(1, len(i)):.0%} are contacts"
    ends = at.min() - 1, at.max() + 1
    ax.set(xlim=ends, ylim=ends[::-1], aspect=1, xlabel="position", ylabel="position")
    return framing.finished(ax, title)


def logos(
    model: BoltzmannMachine, units: int | Sequence[int] = 4, *, ax: Axes | None = None
) -> Axes:
    """Draw hidden units' weights as sequence logos, on one scale.

    A letter's height is its weight in the zero-sum gauge. Those above the line turn the unit on.

    Parameters
    ----------
    model : BoltzmannMachine
        With `levels` and hidden units.
    units : int or sequence of int
        So many hidden units of the largest norm, or their numbers from 0.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    graph, categories = require_model(model).graph, model.categories
    if not (categories and model.n_hidden):
        raise ValueError(f"Logos need levels and hidden units, unlike {model}.")
    weights = couplings.block(graph, model.parameters, graph.hidden, graph.visible)
    weights = couplings.zero_sum(weights, (), graph.levels)
    if isinstance(units, int | np.integer):
        units = np.argsort(-np.square(weights).sum(axis=1))[: whole_number("units", units)].tolist()
    chosen = [whole_number("A unit", unit, 0, model.n_hidden - 1) for unit in np.ravel(units)]
    whole_number("The number of units", len(chosen))
    height = np.add.reduceat(weights[chosen].clip(0), graph.starts[: len(categories)], 1).max() or 1
    glyphs = {label: _glyph(label) for labels in set(categories) for label in labels}
    paths, colours = [], []
    for line, unit in enumerate(chosen):
        for x, labels in enumerate(categories):
            own, ends = (
                weights[unit, graph.starts[x] : graph.starts[x + 1]] / (2.1 * height),
                [0.0, 0.0],
            )
            for level in np.argsort(np.abs(own)):
                size, side = abs(own[level]), int(own[level] < 0)
                bottom = -line + (-ends[1] - size if side else ends[0])
                ends[side] += size
                if size > _TOO_SMALL:
                    place = Affine2D().scale(0.9, size).translate(x - 0.45, bottom)
                    paths.append(glyphs[labels[level]].transformed(place))
                    colours.append(_colour(labels, level))
    ax = canvas.axes_for(ax, (float(np.clip(len(categories) / 8, 6, 16)), 1 + 1.3 * len(chosen)))
    ax.add_collection(PathCollection(paths, facecolors=colours, linewidths=0))
    ax.hlines(-np.arange(len(chosen)), -0.5, len(categories) - 0.5, "grey", linewidth=0.5)
    ax.set(xlim=(-0.5, len(categories) - 0.5), ylim=(0.5 - len(chosen), 0.5))
    ax.set_yticks(-np.arange(len(chosen)), [f"h{unit}" for unit in chosen])
    canvas.name_ticks(ax, "x", model.names, "variable")
    return framing.finished(ax, f"weights; the tallest stack is {height:.2g}")


def _glyph(label: object) -> Path:
    """Draw a label in the unit square. A gap is a thin box, since a stretched dash is a block."""
    text = canvas.literal(label)
    if text in ("-", ""):
        outer, inner = Path.unit_rectangle(), Affine2D().scale(-0.8, 0.8).translate(0.9, 0.1)
        return Path.make_compound_path(outer, outer.transformed(inner))
    path = TextPath((0, 0), text, prop=FontProperties(family="DejaVu Sans Mono", weight="bold"))
    box = path.get_extents()
    return path.transformed(
        Affine2D().translate(-box.x0, -box.y0).scale(1 / box.width, 1 / box.height)
    )


def _colour(labels: tuple[Any, ...], level: int) -> str:
    if labels[level] == "-":
        return "grey"
    if set(PROTEIN[1:]) <= set(labels) <= set(PROTEIN):
        return canvas.colour(next(i for i, kind in enumerate(_KINDS) if labels[level] in kind))
    return canvas.colour(level)
