"""Harmonies, fields and conditionals of packed states, in float64."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.backends.costs import TERM_WORK
from boltzmann.backends.host import apply_sigmoid, for_ranges
from boltzmann.models import couplings
from boltzmann.models.bit_model import BitModel
from boltzmann.structure.bits import Bits
from boltzmann.support.arguments import Floats

_FIELDS_AT_ONCE, _MOST_ROWS_AT_ONCE = 2**18, 1024
# With fewer rows in a piece, look-up tables would not pay.
_MANY_ROWS = 64


def harmonies(model: BitModel, bits: Bits) -> Floats:
    """Compute the harmony of each packed state."""
    return _kernels(model).harmonies(bits)


def energies(model: BitModel, bits: Bits) -> Floats:
    """Compute the energy of each packed state."""
    return model.constant - harmonies(model, bits)


def for_fields(
    model: BitModel,
    bits: Bits,
    units: range,
    use: Callable[[slice, Floats], None],
    work: float = 0,
    out: Floats | None = None,
) -> None:
    """Call ``use(rows, fields of the units)`` on small ranges of rows, in parallel."""
    kernels, graph = _kernels(model), model.graph
    longest = min(_MOST_ROWS_AT_ONCE, 1 + _FIELDS_AT_ONCE // (1 + len(units)))
    is_many = min(len(bits) // 2, longest) >= _MANY_ROWS

    def run(start: int, stop: int) -> None:
        fields = np.empty((stop - start, len(units))) if out is None else out[start:stop]
        kernels.fields(bits[start:stop], units, fields, is_many)
        use(slice(start, stop), fields)

    work += len(units) * (TERM_WORK + graph.n_edges / graph.n_units)
    for_ranges(run, len(bits), work, longest)


def fields(model: BitModel, bits: Bits, units: range) -> Floats:
    """Compute b + J x on bits, for some units."""
    out = np.empty((len(bits), len(units)))
    for_fields(model, bits, units, lambda *_: None, out=out)
    return out


def conditionals(model: BitModel, bits: Bits, units: range) -> Floats:
    """Compute p(x_i on | all other units) for some units."""
    out = np.empty((len(bits), len(units)))
    for_fields(model, bits, units, lambda _, fields: apply_sigmoid(fields.reshape(-1)), out=out)
    return out


def reconstruction(model: BitModel, bits: Bits, hidden: Floats) -> Floats:
    """Compute the visible units' conditionals, with the hidden units at their probabilities."""
    graph, scale = model.graph, model.unit_type.scale
    out, step = fields(model, bits, graph.visible), 1 + 4 * _FIELDS_AT_ONCE // graph.n_visible
    pull = couplings.multiplier(graph, model.parameters, graph.hidden, graph.visible)
    for first in range(0, len(out), step):
        part = out[first : first + step]
        apply_sigmoid(pull(scale**2 * hidden[first : first + step], part).reshape(-1))
    return out


def _kernels(model: BitModel) -> Any:
    return model.kernels(get_backend("cpu"), np.float64)
