"""Weighted sums of x_i x_j over chains, edge by edge."""

from typing import Any

import numpy as np

from boltzmann.backends.adjacency import Adjacency
from boltzmann.backends.cpu.exact.pair_counts import both_on
from boltzmann.backends.cpu.sparse.gibbs import lane_fields
from boltzmann.backends.cpu.thresholds import LANES
from boltzmann.backends.cpu.toolkit.compiler import kernel
from boltzmann.backends.cpu.toolkit.simd import convert, load, select, splat, store, total
from boltzmann.backends.cpu.toolkit.vector_math import sigmoid32
from boltzmann.backends.cpu.toolkit.words import low_ones


@kernel
def add_phase(
    sums: Any, weight: float, n_chains: int, histories: Any, means: Any, edges: Any,
    graph: Adjacency, couplings: Any, biases: Any,
) -> None:  # fmt: skip
    """Add one phase's moments. The last units, one per row of `means`, enter as probabilities."""
    n, n_hard, lanes = len(biases), len(biases) - len(means), histories.view(np.uint16)
    for unit in range(n_hard):
        sums[unit] += weight * both_on(histories, unit, unit)
    for unit in range(n_hard, n):
        summed = splat(0.0, LANES)
        for at in range(0, n_chains, LANES):
            states = lanes[:, at // LANES]
            fields = lane_fields(np.uint64(unit), states, graph, couplings, biases[unit])
            chances = sigmoid32(convert(fields, np.float32))
            store(means, (unit - n_hard, at), chances)
            summed += convert(select(low_ones(min(LANES, n_chains - at)), chances, 0.0), np.float64)
        sums[unit] += weight * total(summed)
    for edge in range(len(edges[0])):
        lower, higher = edges[0][edge], edges[1][edge]
        if higher < n_hard:
            sums[n + edge] += weight * both_on(histories, lower, higher)
            continue
        summed = splat(0.0, LANES)
        for at in range(0, n_chains, LANES):
            chances = load(means, (higher - n_hard, at), LANES)
            summed += convert(select(lanes[lower, at // LANES], chances, 0.0), np.float64)
        sums[n + edge] += weight * total(summed)


@kernel
def write_in_centring(out: Any, sums: Any, edges: Any, scale: float, centres: Any) -> None:
    """Restate moments of bits as `Kernels.moments` describes."""
    n = len(centres)
    for unit in range(n):
        out[unit] = scale * sums[unit]
    for edge in range(len(edges[0])):
        i, j = edges[0][edge], edges[1][edge]
        out[n + edge] = scale**2 * (sums[n + edge] - centres[i] * sums[j] - centres[j] * sums[i])
