"""Gibbs sweeps on neighbour lists, colour by colour.

Sixteen chains share a uint16 per unit, one bit each, and a neighbour's coupling is added to the
lanes in which it is on. With very few chains the lanes would be empty, so they take one each.
"""

from typing import Any

import numpy as np

from boltzmann.backends.adjacency import Adjacency
from boltzmann.backends.cpu.request import Request, beta_at, draw_number
from boltzmann.backends.cpu.thresholds import LANES, fill_logistic
from boltzmann.backends.cpu.toolkit.compiler import inline, kernel
from boltzmann.backends.cpu.toolkit.scratch import aligned_empty, reused
from boltzmann.backends.cpu.toolkit.simd import convert, load, select, splat, store
from boltzmann.backends.cpu.toolkit.words import NONE, ONE, transpose_words

# Noise is made for this many units at a time.
_NOISE = 64


@reused
def space_for(n_words: int, dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Allocate lanes of states and of free units, a square of bits, noise, and one vector."""
    lanes, free = np.empty((2, 64 * n_words), np.uint16)
    noise = aligned_empty((LANES, _NOISE), np.float32)
    return lanes, free, np.empty(64, np.uint64), noise, np.empty(LANES, dtype)


@inline
def spread_lanes(lanes: Any, bits: Any, first: int, square: Any) -> None:
    """Set bit l of ``lanes[i]`` to unit i of row ``first + l``. One row serves every lane."""
    for w in range(bits.shape[1]):
        for lane in range(64):
            square[lane] = bits[min(first + lane, len(bits) - 1), w] if lane < LANES else NONE
        transpose_words(square)
        for i in range(64):
            lanes[64 * w + i] = square[i]


@inline
def _gather_lanes(out: Any, first: int, draw: int, lanes: Any, square: Any) -> None:
    for w in range(out.shape[2]):
        for i in range(64):
            square[i] = lanes[64 * w + i]
        transpose_words(square)
        for lane in range(min(LANES, len(out) - first)):
            out[first + lane, draw, w] = square[lane]


@inline
def lane_fields(unit: Any, lanes: Any, graph: Adjacency, couplings: Any, bias: Any) -> Any:
    """Compute a unit's field in 16 chains."""
    fields = splat(bias, LANES)
    for entry in range(
        np.uint64(graph.first_entry[unit]), np.uint64(graph.first_entry[unit + ONE])
    ):
        on = lanes[np.uint32(graph.neighbours[entry])]
        fields += select(on, splat(couplings[entry], LANES), 0.0)
    return fields


@kernel
def sweep_lanes(
    bits: Any, graph: Adjacency, couplings: Any, biases: Any, space: Any, asked: Any,
    annealing: Any,
) -> None:  # fmt: skip
    """Sweep chains 16 at a time.

    `annealing` is None or (room for 16 bases, bases, which, padded harmonies, log weights).
    """
    (lanes, free, square, noise, betas), request = space, Request(*asked)
    for first in range(0, len(bits), LANES):
        spread_lanes(lanes, bits, first, square)
        if first == 0 or len(request.free) > 1:
            spread_lanes(free, request.free, first, square)
        if annealing is not None:
            by_lane, bases, which = annealing[:3]
            for i in range(len(biases)):
                for lane in range(LANES):
                    by_lane[i, lane] = bases[which[min(first + lane, len(bits) - 1)], i]
        for step in range(request.n_sweeps):
            for lane in range(LANES):
                betas[lane] = beta_at(request.betas, step, first + lane)
            beta, gained = load(betas, (0,), LANES), splat(0.0, LANES)
            chain, sweep = request.first_chain + first, request.first_sweep + step
            for start in range(0, len(biases), _NOISE):
                # The 16 chains pool their noise: a row of it serves all lanes of four units.
                count = min(_NOISE, len(biases) - start)
                fill_logistic(noise, -(-count // 4), _NOISE, start, chain, sweep, request.stream)
                for k in range(np.uint64(count)):
                    unit = np.uint64(graph.order[np.uint64(start) + k])
                    fields = lane_fields(unit, lanes, graph, couplings, biases[unit])
                    row, at = divmod(np.int64(k), 4)
                    thresholds = convert(load(noise, (row, at * LANES), LANES), biases.dtype)
                    old = np.uint64(lanes[unit])
                    if annealing is not None:
                        base = load(annealing[0], (unit, 0), LANES)
                        thresholds, fields = thresholds - base, fields - base
                    flips = ((fields * beta > thresholds) ^ old) & np.uint64(free[unit])
                    lanes[unit] = old ^ flips
                    if annealing is not None:
                        change = select(flips & ~old, fields, 0.0)
                        change -= select(flips & old, fields, 0.0)
                        gained += convert(change, np.float64)
            if annealing is not None:
                harmonies, log_weights = annealing[3:]
                store(harmonies, (first,), load(harmonies, (first,), LANES) + gained)
                for c in range(first, min(first + LANES, len(bits))):
                    rise = beta_at(request.betas, step + 1, c) - beta_at(request.betas, step, c)
                    log_weights[c] += rise * harmonies[c]
            draw = draw_number(request, step)
            if draw >= 0:
                _gather_lanes(request.draws, first, draw, lanes, square)
        _gather_lanes(bits[:, None, :], first, 0, lanes, square)


@inline
def _unpack_row(values: Any, row: Any) -> None:
    for i in range(np.uint64(len(values))):
        values[i] = (row[i >> np.uint64(6)] >> (i & np.uint64(63))) & ONE


@inline
def _pack_row(row: Any, values: Any) -> None:
    for w in range(len(row)):
        word = NONE
        for at in range(0, 64, LANES):
            word |= (load(values, (64 * w + at,), LANES) > 0.5) << np.uint64(at)
        row[w] = word


@inline
def _field(unit: Any, values: Any, graph: Adjacency, couplings: Any, field: Any) -> Any:
    for entry in range(
        np.uint64(graph.first_entry[unit]), np.uint64(graph.first_entry[unit + ONE])
    ):
        field += couplings[entry] * values[np.uint32(graph.neighbours[entry])]
    return field


@kernel
def sweep_singly(
    bits: Any, graph: Adjacency, couplings: Any, biases: Any, space: Any, asked: Any
) -> None:
    """Sweep chains one after another."""
    (values, noise), request = space, Request(*asked)
    for c in range(len(bits)):
        _unpack_row(values, bits[c])
        free = request.free[min(c, len(request.free) - 1)]
        for step in range(request.n_sweeps):
            beta, sweep = (
                biases.dtype.type(beta_at(request.betas, step, c)),
                request.first_sweep + step,
            )
            for start in range(0, len(biases), noise.size):
                count = min(noise.size, len(biases) - start)
                fill_logistic(
                    noise, 1, count, start, request.first_chain + c, sweep, request.stream
                )
                for k in range(np.uint64(count)):
                    unit = np.uint64(graph.order[np.uint64(start) + k])
                    if (free[unit >> np.uint64(6)] >> (unit & np.uint64(63))) & ONE:
                        field = _field(unit, values, graph, couplings, biases[unit])
                        values[unit] = np.uint8(beta * field > noise[0, k])
            draw = draw_number(request, step)
            if draw >= 0:
                _pack_row(request.draws[c, draw], values)
        _pack_row(bits[c], values)


@kernel
def compute_fields(
    out: Any, first_unit: int, bits: Any, graph: Adjacency, couplings: Any, biases: Any, space: Any
) -> None:
    """Set ``out[c, i]`` to the field b + J x on unit ``first_unit + i`` in state c."""
    lanes, _, square, _, spare = space
    for first in range(0, len(bits), LANES):
        spread_lanes(lanes, bits, first, square)
        for i in range(out.shape[1]):
            unit = np.uint64(first_unit + i)
            store(spare, (0,), lane_fields(unit, lanes, graph, couplings, biases[unit]))
            for lane in range(min(LANES, len(bits) - first)):
                out[first + lane, i] = spare[lane]


@kernel
def compute_harmonies(
    out: Any, bits: Any, graph: Adjacency, couplings: Any, biases: Any, space: Any
) -> None:
    """Set ``out[c]``, which is padded to whole vectors, to the harmony of state c."""
    lanes, _, square, _, _ = space
    for first in range(0, len(bits), LANES):
        spread_lanes(lanes, bits, first, square)
        twice = splat(0.0, LANES)
        for unit in range(np.uint64(len(biases))):
            fields = lane_fields(unit, lanes, graph, couplings, biases[unit] + biases[unit])
            twice += convert(select(lanes[unit], fields, 0.0), np.float64)
        store(out, (first,), twice * 0.5)
