"""A sparse graph's couplings on the card: neighbour lists, swept colour by colour."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.adjacency import adjacency_of
from boltzmann.backends.cuda import drawing
from boltzmann.backends.cuda.drawing import Importance, Request, Span, States, Table, cell, is_set
from boltzmann.backends.cuda.instructions import flip_bit, lane_sum, view
from boltzmann.backends.cuda.launching import THREADS, WARP, Kernel, Work, inline
from boltzmann.backends.cuda.toolchain import cuda, cupy
from boltzmann.backends.cuda.wiring import Source, Wiring
from boltzmann.backends.interface import Array
from boltzmann.structure.graph import Graph

_LANES_PER_EDGE = 4


class Lists(NamedTuple):
    """`Adjacency`, with each entry's coupling."""

    first_entry: Array
    neighbours: Array
    couplings: Array
    order: Array


class SparseWiring(Wiring):
    """A thread takes one unit in two chains."""

    room_per_chain = 0

    def __init__(self, graph: Graph, dtype: np.dtype[Any]) -> None:
        adjacency, self._graph = adjacency_of(graph), graph
        self._places = cupy.asarray(adjacency.places)
        self._lists = Lists(
            cupy.asarray(adjacency.first_entry),
            cupy.asarray(adjacency.neighbours),
            cupy.empty(len(adjacency.places), dtype),
            cupy.asarray(adjacency.order),
        )
        self._edges = tuple(map(cupy.asarray, graph.edges()))
        self._colours = [Span(*ends) for ends in pairwise(adjacency.first_of_colour.tolist())]
        self.biases = cupy.empty(graph.n_units, dtype)
        self.n_importance_rows = max(-(-(stop - first) // WARP) for first, stop in self._colours)

    @staticmethod
    def n_bytes(graph: Graph, dtype: np.dtype[Any]) -> int:
        """Estimate the memory that the lists take."""
        return graph.n_edges * (32 + 4 * dtype.itemsize)

    def load(self, source: Source) -> list[Work]:
        """Take new parameters."""
        n = self._graph.n_units
        return [_fill_lists.on_threads(n, self._lists, self.biases, n, self._places, source)]

    def sweep(
        self, states: States, request: Request, importance: Importance | None, room: Array
    ) -> list[Work]:
        """Run one sweep."""
        work: list[Work] = []
        for colour in self._colours:
            size = colour.stop - colour.first
            # A small colour shares its warps among chains, unless each must sum its weights.
            shift = max((size - 1).bit_length(), 5 if importance else 0) if size < THREADS else 7
            grid = -(-(((states.n_chains + 1) // 2) << shift) // THREADS), -(-size // THREADS)
            arguments = 0, states, request, importance, colour, shift, self.biases, self._lists
            work.append(_draw_colour.on_blocks((grid[0] * grid[1], 1), *arguments, grid[1]))
        return work

    def fields(self, out: Table, states: States, first_unit: int, room: Array) -> list[Work]:
        """Write J x for the units from `first_unit` on."""
        units = Span(first_unit, self._graph.n_units)
        n_threads = (units.stop - units.first) * ((states.n_chains + 1) // 2)
        return [_store_fields.on_threads(n_threads, out, states, units, self._lists)]

    def products(self, out: Array, weighted: Array, values: Array, spare: Array) -> list[Work]:
        """Write Σ over chains of weighted_i · values_j for each edge."""
        n_edges = self._graph.n_edges
        arguments = out, *self._edges, n_edges, weighted, values, *values.shape
        return [_edge_products.on_threads(_LANES_PER_EDGE * n_edges, *arguments)]


@Kernel
def _fill_lists(lists: Lists, biases: Any, n_units: int, places: Any, source: Source) -> None:
    unit, shift = cuda.grid(1), 0.0
    if unit < n_units:
        for entry in range(lists.first_entry[unit], lists.first_entry[unit + 1]):
            lists.couplings[entry] = source.parameters[places[entry]] * source.scale * source.scale
            shift += lists.couplings[entry] * source.centres[lists.neighbours[entry]]
        biases[unit] = source.scale * source.parameters[unit] - shift


@inline
def _fields_of(lists: Lists, states: States, unit: int, chain: int, like: Any) -> tuple[Any, Any]:
    """Compute a unit's J x in a chain and in the next one."""
    even = odd = type(like)(0)
    halves, last = view(states.bits, np.uint32), states.n_chains - 1
    rows = 2 * states.n_words * min(chain, last), 2 * states.n_words * min(chain + 1, last)
    for entry in range(lists.first_entry[unit], lists.first_entry[unit + 1]):
        other, coupling = lists.neighbours[entry], lists.couplings[entry]
        even += coupling if halves[rows[0] + (other >> 5)] >> (other & 31) & 1 else type(like)(0)
        odd += coupling if halves[rows[1] + (other >> 5)] >> (other & 31) & 1 else type(like)(0)
    return even, odd


@Kernel
def _draw_colour(
    step: int, states: States, request: Request, importance: Importance | None, colour: Span,
    shift: int, biases: Any, lists: Lists, n_across: int,
) -> None:  # fmt: skip
    """Draw the units at some positions of `lists.order`, ``1 << shift`` of them side by side."""
    down = np.uint32(np.uint32(cuda.blockIdx.x) // np.uint32(n_across))
    across, thread = cuda.blockIdx.x - down * n_across, THREADS * down + cuda.threadIdx.x
    position, first_chain = THREADS * across + (thread & (1 << shift) - 1), 2 * (thread >> shift)
    is_ours = colour.first + position < colour.stop
    unit = lists.order[min(colour.first + position, colour.stop - 1)]
    bias, moment = biases[unit], drawing.moment_of(request, step)
    words = drawing.noise_words(request, moment, unit, first_chain)
    even, odd = _fields_of(lists, states, unit, first_chain, bias)
    for c in range(2):
        chain, field, part = first_chain + c, (odd if c else even) + bias, type(bias)(0)
        is_drawn = is_ours and chain < states.n_chains
        if is_drawn and is_set(request.free, chain * request.free_stride, unit):
            betas = drawing.betas_of(request, importance, moment, colour, chain, field)
            base = drawing.base_of(importance, unit, chain, field)
            old = is_set(states.bits, chain * states.n_words, unit)
            new = drawing.is_on(
                betas, base, field, drawing.logistic(drawing.own_word(words, unit, c))
            )
            if old != new:
                # Other threads own the word's other bits.
                flip_bit(
                    view(states.bits, np.uint32),
                    2 * states.n_words * chain + (unit >> 5),
                    unit & 31,
                )
            if importance is not None:
                part = drawing.weight_part(betas, base, field, old, new)
        if importance is not None:
            part = lane_sum(part, WARP)
            if is_drawn and position & (WARP - 1) == 0:
                importance.parts[(position >> 5) * states.n_chains + chain] += part


@Kernel
def _store_fields(out: Table, states: States, units: Span, lists: Lists) -> None:
    pair, column = divmod(cuda.grid(1), units.stop - units.first)
    chain, unit = 2 * pair, units.first + column
    if chain < states.n_chains:
        even, odd = _fields_of(lists, states, unit, chain, out.cells[0])
        out.cells[cell(out, chain, unit)] = even
        if chain + 1 < states.n_chains:
            out.cells[cell(out, chain + 1, unit)] = odd


@Kernel
def _edge_products(
    out: Any, lower: Any, higher: Any, n_edges: int, weighted: Any, values: Any, n_chains: int,
    n_units: int,
) -> None:  # fmt: skip
    edge, share = divmod(cuda.grid(1), _LANES_PER_EDGE)
    total = 0.0
    if edge < n_edges:
        i, j = lower[edge], higher[edge]
        for chain in range(share, n_chains, _LANES_PER_EDGE):
            total += weighted[chain * n_units + i] * values[chain * n_units + j]
    total = lane_sum(total, _LANES_PER_EDGE)
    if edge < n_edges and share == 0:
        out[n_units + edge] = total
