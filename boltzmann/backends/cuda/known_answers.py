"""A tiny problem that each family of kernels must get right before it is trusted.

Cards, drivers and compilers come in more combinations than anyone has tested.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.cuda.kernels import CudaKernels
from boltzmann.backends.cuda.sparse import SparseWiring
from boltzmann.backends.cuda.toolchain import cupy, describe_card
from boltzmann.backends.interface import Annealing, Ascent, Centring, Chains, Phase, Step, Sweeps
from boltzmann.backends.philox import LOW, philox, sweep_words
from boltzmann.structure.bits import all_units, pack, unpack
from boltzmann.structure.categorical import Categorical
from boltzmann.structure.graph import Graph
from boltzmann.support.noise import Stream

_CHAINS, _VISIBLE, _HIDDEN = 19, 37, 30
_LEVELS = (2, 34, 1)
_STREAM, _SWEEP, _BETAS = Stream(0x0123456789ABCDEF, 1), 5, np.array([[0.5], [0.75]])
# Rounding gives under a tenth of this, and TF32 over ten times as much.
_TOLERANCE = 2e-5

Floats = NDArray[np.float64]


def check(wiring: type, dtype: np.dtype[Any], has_levels: bool = False) -> None:
    """Step, load, evaluate, sweep, anneal and take moments. Raise unless NumPy agrees."""
    if wiring is SparseWiring:
        ends = np.arange(2 * _HIDDEN)
        graph = Graph.from_edges(np.c_[ends % _VISIBLE, _VISIBLE + ends // 2], _VISIBLE, _HIDDEN)
    elif has_levels:
        graph = Graph.semi_restricted(len(_LEVELS), _HIDDEN).with_levels(_LEVELS)
    else:
        graph = Graph.semi_restricted(_VISIBLE, _HIDDEN)
    n, generator = graph.n_units, np.random.default_rng(0)
    first, slope = generator.normal(0, 0.2, (2, graph.n_parameters)).astype(dtype)
    base, start = generator.normal(size=(_CHAINS, n)), generator.random((_CHAINS, n)) < 0.5
    if has_levels:
        start = Categorical(levels=_LEVELS).likeliest(start - 0.5)
    parameters = first + 0.5 * slope.astype(np.float64)
    biases, couplings = parameters[:n], np.zeros((n, n))
    couplings[graph.edges()] = parameters[n:]
    couplings += couplings.T

    def log_f(x: Floats, beta: float) -> Floats:
        """Compute the annealed density, with the last block summed out."""
        kept = x * (np.arange(n) < graph.last_block.start)
        fields, start = kept @ couplings + biases, (1 - beta) * base
        summed = np.logaddexp(0, start + beta * fields)[:, graph.last_block.start :]
        return (kept * (start + beta * (fields + biases) / 2)).sum(axis=1) + summed.sum(axis=1)

    def swept(base: Floats, last_beta: float) -> Floats:
        x, uniforms = start.astype(np.float64), _uniforms(n)
        for node, units in enumerate(map(slice, graph.starts, graph.starts[1:])):
            beta, u = (
                last_beta if units.start in graph.last_block else _BETAS[0, 0],
                uniforms[:, units],
            )
            fields = beta * (x @ couplings[:, units] + biases[units]) + (1 - beta) * base[:, units]
            if node < len(graph.levels):
                scores = fields - np.log(-np.log(u))
                x[:, units] = scores == scores.max(axis=1, keepdims=True)
            else:
                x[:, units] = fields > np.log(u / (1 - u))
        return x

    kernels = CudaKernels(graph, Centring(1.0, np.zeros(n)), dtype, wiring)
    gradient = cupy.asarray(slope)
    step = Step(*np.array([0.5, 0, 0, 0, 0, 0, 0, 0], np.float32))
    kernels.load(cupy.asarray(first), Ascent(gradient, (gradient,) * 3, step))
    plain, annealed = (Chains(cupy.asarray(pack(start)), ()) for _ in range(2))
    harmonies = (start * (start @ couplings / 2 + biases)).sum(axis=1)
    _compare("harmonies", kernels.harmonies(plain.bits).get(), harmonies)

    sweeps = Sweeps(_STREAM, _SWEEP, 1, cupy.asarray(_BETAS), cupy.asarray(all_units(n)))
    kernels.sweep(plain, sweeps)
    x = swept(0 * base, _BETAS[0, 0])
    _compare("states", unpack(plain.bits.get(), n), x)

    annealing = Annealing(cupy.asarray(base), cupy.arange(_CHAINS), cupy.zeros(_CHAINS))
    kernels.sweep(annealed, sweeps._replace(annealing=annealing))
    y = swept(base, _BETAS[1, 0])
    _compare("annealed states", unpack(annealed.bits.get(), n), y)
    gains = log_f(y, _BETAS[1, 0]) - log_f(y, _BETAS[0, 0])
    _compare("importance weights", annealing.log_weights.get(), gains)

    moments = cupy.empty(graph.n_parameters, np.float32)
    kernels.moments([Phase(plain, 1.0), Phase(annealed, -1.0)], moments)
    for states in (x, y):
        states[:, _VISIBLE:] = 1 / (1 + np.exp(-(states @ couplings + biases)[:, _VISIBLE:]))
    pairs = (x.T @ x - y.T @ y)[graph.edges()]
    _compare("moments", moments.get(), np.r_[(x - y).sum(axis=0), pairs])


def _uniforms(n_units: int) -> Floats:
    chain, unit = np.indices((_CHAINS, n_units), np.uint64)
    with np.errstate(over="ignore"):
        sweep = sweep_words(_SWEEP, _STREAM.purpose)
        words = philox(unit >> 1, chain >> 1, *sweep, np.uint64(_STREAM.key))
    word = np.choose((unit % 2 + 2 * (chain % 2)).astype(np.intp), words) & LOW
    uniform = ((word >> 1) + 0.5) / 2**32
    return np.where(word & 1, uniform, 1 - uniform)


def _compare(what: str, found: NDArray[Any], known: Floats) -> None:
    error = np.abs(found - known).max()
    if not error <= _TOLERANCE:
        raise RuntimeError(
            f"The CUDA kernels got the {what} of a known problem wrong, by {error:.3g}, on "
            f'{describe_card()}. Their results cannot be trusted here: use device="cpu", and '
            "report this message."
        )
