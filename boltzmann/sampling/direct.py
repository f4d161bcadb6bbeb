"""Exact draws, where a sum over the free units is cheap."""

import numpy as np

from boltzmann.models.bit_model import BitModel
from boltzmann.models.elimination import Elimination
from boltzmann.sampling.engine import settle
from boltzmann.structure.bits import Bits, distinct_rows, pack
from boltzmann.structure.links import Indices
from boltzmann.support.noise import Stream

_UNITS_AT_ONCE = 5


def draw_exactly(plan: Elimination, bits: Bits, stream: Stream, device: str) -> Bits:
    """Draw a plan's units, which are off in the packed rows, given the others.

    Enumerated units go a few at a time, with all later ones summed out. The rest share no edge,
    so one sweep draws them.
    """
    model, generator = plan.model, stream.generator()
    while plan.n_enumerated:
        units, rest = np.split(plan.units, [min(plan.n_enumerated, _UNITS_AT_ONCE)])
        values = (np.arange(2 ** len(units))[:, None] >> np.arange(len(units))) & 1
        choices, plan = _packed(model, units, values), Elimination(model, np.sort(rest))
        known, which = distinct_rows(bits)
        log_sums = plan.log_sums((known[:, None] | choices).reshape(-1, bits.shape[1]))
        log_sums = log_sums.reshape(len(known), -1)
        ends = np.exp(log_sums - log_sums.max(axis=1, keepdims=True)).cumsum(axis=1)[which]
        bits = bits | choices[(ends <= ends[:, -1:] * generator.random((len(bits), 1))).sum(axis=1)]
    return settle(model, bits, _packed(model, plan.units, 1), 1, stream, device)


def _packed(model: BitModel, units: Indices, values: Indices | int) -> Bits:
    flags = np.zeros((len(np.atleast_2d(values)), model.graph.n_units), bool)
    flags[:, units] = values
    return pack(flags)
