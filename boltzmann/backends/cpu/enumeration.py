"""Exact sums over states, in float64.

Some units are enumerated and the rest, which share no edge, are summed in closed form. The 16
states of the first four enumerated units lie across the lanes. The others advance in Gray-code
order, so that each step adds one row of couplings to the fields.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.compiler import inline, kernel
from boltzmann.backends.cpu.philox import LANES
from boltzmann.backends.cpu.simd import (
    convert,
    largest,
    load,
    lowest_one,
    maximum,
    product,
    reinterpret,
    select,
    splat,
    store,
    total,
)
from boltzmann.backends.cpu.vector_math import exp64, minus_abs

LANE_UNITS = 4
# A product of this many factors between 1 and 2 cannot overflow.
_FACTORS = 512
_LN2 = math.log(2)
_ONE_BITS, _FRACTION_BITS = 0x3FF << 52, 2**52 - 1
_NO_STATE = -1e300


class Terms(NamedTuple):
    """The couplings among n units, of which the first are enumerated."""

    couplings: Any  # (enumerated, n)
    lane_states: Any  # (lane units, 16)
    lane_fields: Any  # (n, 16): what the lane units add to each field
    lane_scores: Any  # (16,): their couplings with each other


class Tallies(NamedTuple):
    """Expectations under the normalised distribution of each row."""

    log_totals: Any  # (rows,), given
    row_weights: Any  # (rows,), given
    means: Any  # (rows, n)
    pairs: Any  # (enumerated, n, 16): Σ row weight · ⟨x_e x_j⟩, lane by lane
    values: Any  # (n, 16) scratch: each unit's state or probability
    running: Any  # (n, 16) scratch: Σ probability · value so far


def terms_for(couplings: Any) -> Terms:
    """Prepare the (enumerated, n) couplings of the enumerated units with all units."""
    n = min(LANE_UNITS, len(couplings))
    states = ((np.arange(LANES) >> np.arange(n)[:, None]) & 1).astype(np.float64)
    fields = np.ascontiguousarray(np.einsum("ej,el->jl", couplings[:n], states))
    scores = np.where(np.arange(LANES) < 2**n, 0.5 * (fields[:n] * states).sum(axis=0), _NO_STATE)
    return Terms(np.ascontiguousarray(couplings), states, fields, scores)


@inline
def _carry(exponent: Any, factor: Any) -> Any:
    """Restate factor · e^exponent with the factor between 1 and 2."""
    raw = reinterpret(factor, np.uint64)
    power = convert(convert(raw >> 52, np.int32), np.float64) - 1023.0
    return exponent + power * _LN2, reinterpret((raw & _FRACTION_BITS) | _ONE_BITS, np.float64)


@inline
def _sigmoid(field: Any, decay: Any) -> Any:
    return select(field > 0.0, 1.0, decay) / (1.0 + decay)


@inline
def _flip(fields: Any, couplings: Any, unit: int, sign: float) -> Any:
    """Turn a unit on (+1) or off (-1), and return the change in score."""
    for j in range(len(fields)):
        fields[j] += sign * couplings[unit, j]
    return sign * fields[unit]


@inline
def _lane_terms(fields: Any, terms: Terms, score: float, tallies: Any) -> Any:
    """Return each lane's unnormalised probability as (exponent, factor)."""
    exponent, factor = load(terms.lane_scores, (0,), LANES) + score, splat(1.0, LANES)
    for e in range(len(terms.lane_states)):
        exponent += load(terms.lane_states, (e, 0), LANES) * fields[e]
    for first in range(len(terms.couplings), len(fields), _FACTORS):
        for j in range(first, min(first + _FACTORS, len(fields))):
            field = load(terms.lane_fields, (j, 0), LANES) + fields[j]
            decay = exp64(minus_abs(field))
            exponent += maximum(field, 0.0)
            factor += factor * decay
            if tallies is not None:
                store(tallies.values, (j, 0), _sigmoid(field, decay))
        exponent, factor = _carry(exponent, factor)
    return exponent, factor


@inline
def _credit(tallies: Tallies, unit: int, weight: Any) -> None:
    """Add the running sums to a unit's pairs: with +1 as it turns off and -1 as it turns on."""
    for j in range(len(tallies.running)):
        gained = load(tallies.running, (j, 0), LANES) * weight
        store(tallies.pairs, (unit, j, 0), load(tallies.pairs, (unit, j, 0), LANES) + gained)


@inline
def _close_row(tallies: Tallies, row: int, terms: Terms, code: int) -> None:
    weight = splat(tallies.row_weights[row], LANES)
    for e in range(len(terms.couplings)):
        if e < LANE_UNITS:
            _credit(tallies, e, weight * load(terms.lane_states, (e, 0), LANES))
        elif (code >> (e - LANE_UNITS)) & 1:
            _credit(tallies, e, weight)
    for j in range(len(tallies.running)):
        tallies.means[row, j] = total(load(tallies.running, (j, 0), LANES))
        store(tallies.running, (j, 0), splat(0.0, LANES))


@kernel
def enumerate_states(
    out: Any, biases: Any, terms: Terms, fields: Any, first: int, last: int, tallies: Any
) -> None:
    """For each row of biases, go through the Gray-code steps from `first` to `last`.

    Without `tallies`, write the log of the summed terms to `out`. With them, tally moments.
    """
    n_enumerated = len(terms.couplings)
    for row in range(len(biases)):
        for j in range(len(fields)):
            fields[j] = biases[row, j]
        code, score = first ^ (first >> 1), 0.0
        for e in range(LANE_UNITS, n_enumerated):
            if (code >> (e - LANE_UNITS)) & 1:
                score += _flip(fields, terms.couplings, e, 1.0)
        peak, mass = splat(_NO_STATE, LANES), splat(0.0, LANES)
        for step in range(first, last):
            if step > first:
                bit = np.int64(lowest_one(step))
                code ^= 1 << bit
                sign = 2.0 * ((code >> bit) & 1) - 1.0
                score += _flip(fields, terms.couplings, LANE_UNITS + bit, sign)
                if tallies is not None:
                    weight = splat(-sign * tallies.row_weights[row], LANES)
                    _credit(tallies, LANE_UNITS + bit, weight)
            exponent, factor = _lane_terms(fields, terms, score, tallies)
            if tallies is None:
                ratio = exp64(minus_abs(exponent - peak))
                mass = select(exponent > peak, mass * ratio + factor, mass + factor * ratio)
                peak = maximum(peak, exponent)
            else:
                probability = factor * exp64(exponent - tallies.log_totals[row])
                for j in range(len(fields)):
                    if j >= n_enumerated:
                        value = load(tallies.values, (j, 0), LANES)
                    elif j < LANE_UNITS:
                        value = load(terms.lane_states, (j, 0), LANES)
                    else:
                        value = splat(np.float64((code >> (j - LANE_UNITS)) & 1), LANES)
                    summed = load(tallies.running, (j, 0), LANES) + probability * value
                    store(tallies.running, (j, 0), summed)
        if tallies is None:
            top = largest(peak)
            out[row] = top + math.log(total(mass * exp64(peak - top)))
        else:
            _close_row(tallies, row, terms, code)


@kernel
def sum_softplus(out: Any, fields: Any) -> None:
    """Set ``out[r]`` to Σ_j log(1 + exp(fields[r, j])), with one logarithm per 512 terms."""
    n = fields.shape[1]
    whole = n - n % LANES
    for row in range(len(fields)):
        linear, result = splat(0.0, LANES), 0.0
        for first in range(0, whole, _FACTORS):
            factor = splat(1.0, LANES)
            for at in range(first, min(first + _FACTORS, whole), LANES):
                field = load(fields, (row, at), LANES)
                linear += maximum(field, 0.0)
                factor += factor * exp64(minus_abs(field))
            result += math.log(product(factor))
        rest = 1.0
        for j in range(whole, n):
            result += max(fields[row, j], 0.0)
            rest += rest * math.exp(-abs(fields[row, j]))
        out[row] = result + total(linear) + math.log(rest)


@kernel
def apply_sigmoid(fields: Any) -> None:
    """Replace each value of a flat array by its sigmoid."""
    whole = len(fields) - len(fields) % LANES
    for at in range(0, whole, LANES):
        field = load(fields, (at,), LANES)
        store(fields, (at,), _sigmoid(field, exp64(minus_abs(field))))
    for at in range(whole, len(fields)):
        fields[at] = 1.0 / (1.0 + math.exp(-fields[at]))
