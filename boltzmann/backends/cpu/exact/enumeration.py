"""Exact sums over states, in float64.

Some units are enumerated and the rest, which share no edge, are summed in closed form. The 16
states of the first four enumerated units lie across the lanes. The others advance in Gray-code
order, so that each step adds one row of couplings to the fields.

A closed-form unit with field a + w, where w is the lane's share, gives the factor
1 + e^(a + w) = e^max(a, 0) (p + q e^w), with p = e^-max(a, 0) and q = e^min(a, 0). As e^w never
changes, one exponential serves all lanes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import inline, kernel
from boltzmann.backends.cpu.toolkit.simd import (
    convert,
    largest,
    load,
    load_first,
    lowest_one,
    product,
    reinterpret,
    select,
    splat,
    store,
    total,
)
from boltzmann.backends.cpu.toolkit.vector_math import exp64, minus_abs
from boltzmann.backends.cpu.toolkit.words import ONE, low_ones, read_word

_LANE_UNITS = 4
#: The largest |w| for which e^w is tabulated, and the log of the largest product of factors.
LOG_RANGE = 600.0
# A product of this many factors between 1 and 2 cannot overflow.
_FACTORS = 512
_LN2 = math.log(2)
_ONE_BITS, _FRACTION_BITS = 0x3FF << 52, 2**52 - 1
_NO_STATE = -1e300


class Terms(NamedTuple):
    """The couplings among n units, of which the first are enumerated."""

    couplings: Any  # (enumerated, n and a vector of zeros)
    lane_states: Any  # (lane units, 16)
    lane_odds: Any  # (n, 16): e^w
    lane_harmonies: Any  # (16,): the lane units' couplings with each other
    run: int  # how many factors can be multiplied without overflow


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
    # Huge couplings leave fewer units in the lanes: slower, but just as exact.
    reach = np.abs(couplings[:_LANE_UNITS]).cumsum(axis=0).max(axis=1, initial=0)
    n = int(np.count_nonzero(reach < LOG_RANGE - 1))
    states = ((np.arange(LANES) >> np.arange(n)[:, None]) & 1).astype(np.float64)
    fields = np.ascontiguousarray(np.einsum("ej,el->jl", couplings[:n], states))
    harmonies = np.where(
        np.arange(LANES) < 2**n, 0.5 * (fields[:n] * states).sum(axis=0), _NO_STATE
    )
    return Terms(padded(couplings), states, np.exp(fields), harmonies, run_length(fields))


def padded(rows: Any) -> Any:
    """Copy rows with a vector of zeros after each, so that no load runs past the end."""
    out = np.zeros((len(rows), rows.shape[1] + LANES))
    out[:, : rows.shape[1]] = rows
    return out


def run_length(exponents: Any) -> int:
    """Count how many factors p + q e^w can be multiplied without overflow."""
    return int(LOG_RANGE / (np.abs(exponents).max(initial=0) + _LN2))


@inline
def _split_odds(odds: Any, fields: Any, first: int, last: int) -> float:
    """Write p and q for some fields, and return the sum of their max(a, 0)."""
    linear = splat(0.0, LANES)
    for at in range(first, last, LANES):
        field = select(low_ones(min(LANES, last - at)), load(fields, (at,), LANES), 0.0)
        decay = exp64(minus_abs(field))
        store(odds, (0, at), select(field > 0.0, decay, 1.0))
        store(odds, (1, at), select(field > 0.0, 1.0, decay))
        linear += max(field, 0.0)
    return total(linear)


@inline
def _carry(exponent: Any, factor: Any) -> Any:
    """Restate factor · e^exponent with the factor between 1 and 2."""
    raw = reinterpret(factor, np.uint64)
    power = convert(convert(raw >> 52, np.int32), np.float64) - 1023.0
    return exponent + power * _LN2, reinterpret((raw & _FRACTION_BITS) | _ONE_BITS, np.float64)


@inline
def _sigmoid(field: Any) -> Any:
    decay = exp64(minus_abs(field))
    return select(field > 0.0, 1.0, decay) / (1.0 + decay)


@inline
def _flip(fields: Any, couplings: Any, unit: int, sign: float) -> Any:
    """Turn a unit on (+1) or off (-1), and return the change in harmony."""
    for j in range(len(fields)):
        fields[j] += sign * couplings[unit, j]
    return sign * fields[unit]


@inline
def _lane_terms(fields: Any, odds: Any, terms: Terms, harmony: float, tallies: Any) -> Any:
    """Return each lane's unnormalised probability as (exponent, factor)."""
    n = len(terms.lane_odds)
    harmony += _split_odds(odds, fields, len(terms.couplings), n)
    exponent, factor = load(terms.lane_harmonies, (0,), LANES) + harmony, splat(1.0, LANES)
    for e in range(len(terms.lane_states)):
        exponent += load(terms.lane_states, (e, 0), LANES) * fields[e]
    for first in range(len(terms.couplings), n, terms.run):
        for j in range(np.uint64(first), np.uint64(min(first + terms.run, n))):
            on = load(terms.lane_odds, (j, 0), LANES) * odds[1, j]
            factor *= on + odds[0, j]
            if tallies is not None:
                store(tallies.values, (j, 0), on / (on + odds[0, j]))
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
        if e < len(terms.lane_states):
            _credit(tallies, e, weight * load(terms.lane_states, (e, 0), LANES))
        elif (code >> (e - len(terms.lane_states))) & 1:
            _credit(tallies, e, weight)
    for j in range(len(tallies.running)):
        tallies.means[row, j] = total(load(tallies.running, (j, 0), LANES))
        store(tallies.running, (j, 0), splat(0.0, LANES))


@kernel
def enumerate_states(
    out: Any, biases: Any, terms: Terms, space: Any, first: int, last: int, tallies: Any
) -> None:
    """For each row of biases, go through the Gray-code steps from `first` to `last`.

    Without `tallies`, write the log of the summed terms to `out`. With them, tally moments.
    """
    n_enumerated, n_lane_units, n = len(terms.couplings), len(terms.lane_states), biases.shape[1]
    fields, odds = space[0], space[1:]
    for row in range(len(biases)):
        for j in range(n):
            fields[j] = biases[row, j]
        code, harmony = first ^ (first >> 1), 0.0
        for e in range(n_lane_units, n_enumerated):
            if (code >> (e - n_lane_units)) & 1:
                harmony += _flip(fields, terms.couplings, e, 1.0)
        peak, mass = splat(_NO_STATE, LANES), splat(0.0, LANES)
        for step in range(first, last):
            if step > first:
                bit = np.int64(lowest_one(step))
                code ^= 1 << bit
                sign = 2.0 * ((code >> bit) & 1) - 1.0
                harmony += _flip(fields, terms.couplings, n_lane_units + bit, sign)
                if tallies is not None:
                    weight = splat(-sign * tallies.row_weights[row], LANES)
                    _credit(tallies, n_lane_units + bit, weight)
            exponent, factor = _lane_terms(fields, odds, terms, harmony, tallies)
            if tallies is None:
                ratio = exp64(minus_abs(exponent - peak))
                mass = select(exponent > peak, mass * ratio + factor, mass + factor * ratio)
                peak = max(peak, exponent)
            else:
                probability = factor * exp64(exponent - tallies.log_totals[row])
                for j in range(n):
                    if j >= n_enumerated:
                        value = load(tallies.values, (j, 0), LANES)
                    elif j < n_lane_units:
                        value = load(terms.lane_states, (j, 0), LANES)
                    else:
                        value = splat(np.float64((code >> (j - n_lane_units)) & 1), LANES)
                    summed = load(tallies.running, (j, 0), LANES) + probability * value
                    store(tallies.running, (j, 0), summed)
        if tallies is None:
            top = largest(peak)
            out[row] = top + math.log(total(mass * exp64(peak - top)))
        else:
            _close_row(tallies, row, terms, code)


@kernel
def sum_flipped_softplus(
    out: Any, bits: Any, fields: Any, table: Any, run: int, space: Any
) -> None:
    """Set ``out[r, i]`` to Σ_j log(1 + e^(a_j + w_ij)) if bit i of row r is off.

    If it is on, the sum is of log(e^w_ij + e^a_j). `table` holds e^w, and `fields` holds a; both
    are padded. A table of zeros at a padded place makes its factor 1.
    """
    n = fields.shape[1] - LANES
    for row in range(len(out)):
        linear = _split_odds(space[row], fields[row], 0, n)
        for i in range(out.shape[1]):
            out[row, i] = linear
    # A lane multiplies at most `run` factors, and then all lanes are reduced to 1 to 2.
    for i in range(out.shape[1]):
        for row in range(len(out)):
            on = read_word(bits, row, i, 1)
            exponent, factor = splat(0.0, LANES), splat(1.0, LANES)
            for first in range(0, n, run * LANES):
                for at in range(first, min(first + run * LANES, n), LANES):
                    scaled = load(table, (i, at), LANES) * load(space, (row, ONE - on, at), LANES)
                    factor *= scaled + load(space, (row, on, at), LANES)
                exponent, factor = _carry(exponent, factor)
            out[row, i] += total(exponent) + math.log(product(factor))


@kernel
def sum_softplus(out: Any, fields: Any) -> None:
    """Set ``out[r]`` to Σ_j log(1 + exp(fields[r, j])), with one logarithm per 512 terms."""
    n = fields.shape[1]
    for row in range(len(fields)):
        linear, result = splat(0.0, LANES), 0.0
        for first in range(0, n, _FACTORS):
            factor = splat(1.0, LANES)
            for at in range(first, min(first + _FACTORS, n), LANES):
                if at + LANES <= n:
                    field = load(fields, (row, at), LANES)
                else:
                    field = select(
                        low_ones(n - at), load_first(fields, (row, at), n - at, LANES), _NO_STATE
                    )
                linear += max(field, 0.0)
                factor += factor * exp64(minus_abs(field))
            result += math.log(product(factor))
        out[row] = result + total(linear)


@kernel
def apply_sigmoid(fields: Any) -> None:
    """Replace each value of a flat array by its sigmoid."""
    whole = len(fields) - len(fields) % LANES
    for at in range(0, whole, LANES):
        store(fields, (at,), _sigmoid(load(fields, (at,), LANES)))
    # The same arithmetic for the rest, so that no value depends on where a piece ends.
    for at in range(whole, len(fields)):
        fields[at] = largest(_sigmoid(splat(fields[at], 4)))
