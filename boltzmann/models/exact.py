"""Harmonies, fields and conditionals of states, in float64."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boltzmann.backends import get_backend
from boltzmann.backends.costs import TERM_WORK
from boltzmann.backends.host import apply_sigmoid, for_ranges
from boltzmann.models import couplings
from boltzmann.models.bit_model import BitModel
from boltzmann.structure.categorical import Categorical
from boltzmann.structure.states import States
from boltzmann.structure.units import UnitType
from boltzmann.support.arguments import Floats

_FIELDS_AT_ONCE, _MOST_ROWS_AT_ONCE = 2**18, 1024
# With fewer rows in a piece, look-up tables would not pay.
_MANY_ROWS = 64


def harmonies(model: BitModel, states: States) -> Floats:
    """Compute the harmony of each state."""
    return _kernels(model).harmonies(states.bits)


def energies(model: BitModel, states: States) -> Floats:
    """Compute the energy of each state."""
    return model.constant - harmonies(model, states)


def for_fields(
    model: BitModel,
    states: States,
    units: range,
    use: Callable[[slice, Floats], object],
    work: float = 0,
    out: Floats | None = None,
) -> None:
    """Call ``use(rows, fields of the units)`` on small ranges of rows, in parallel."""
    kernels, graph = _kernels(model), model.graph
    longest = min(_MOST_ROWS_AT_ONCE, 1 + _FIELDS_AT_ONCE // (1 + len(units)))
    is_many = min(len(states) // 2, longest) >= _MANY_ROWS

    def run(start: int, stop: int) -> None:
        fields = np.empty((stop - start, len(units))) if out is None else out[start:stop]
        kernels.fields(states.bits[start:stop], units, fields, is_many)
        use(slice(start, stop), fields)

    work += len(units) * (TERM_WORK + graph.n_edges / graph.n_units)
    for_ranges(run, len(states), work, longest)


def fields(model: BitModel, states: States, units: range) -> Floats:
    """Compute b + J x on bits, for some units."""
    out = np.empty((len(states), len(units)))
    for_fields(model, states, units, lambda *_: None, out=out)
    return out


def conditionals(model: BitModel, states: States, units: range) -> Floats:
    """Compute p(x_i on | all other units) for some units."""
    out = np.empty((len(states), len(units)))
    unit_type = model.unit_type.from_unit(units.start)
    for_fields(model, states, units, lambda _, fields: to_chances(unit_type, fields), out=out)
    return out


def to_chances(unit_type: UnitType, fields: Floats) -> Floats:
    """Replace contiguous rows of fields by the chances that they give."""
    of_levels = unit_type.softmax(fields) if isinstance(unit_type, Categorical) else fields[..., :0]
    if of_levels.size < fields.size:
        apply_sigmoid(fields.reshape(-1))
    fields[..., : of_levels.shape[-1]] = of_levels
    return fields


def reconstruction(model: BitModel, states: States, hidden: Floats) -> Floats:
    """Compute the visible units' conditionals, with the hidden units at their probabilities."""
    graph, scale = model.graph, model.unit_type.scale
    out, step = fields(model, states, graph.visible), 1 + 4 * _FIELDS_AT_ONCE // graph.n_visible
    pull = couplings.multiplier(graph, model.parameters, graph.hidden, graph.visible)
    for first in range(0, len(out), step):
        part = out[first : first + step]
        to_chances(model.unit_type, pull(scale**2 * hidden[first : first + step], part))
    return out


def _kernels(model: BitModel) -> Any:
    return model.kernels(get_backend("cpu"), np.float64)
