"""A dense graph's couplings on the card: for each group, a matrix with one row per unit."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cuda import blas, blocks, levels, sequential, tensor_cores
from boltzmann.backends.cuda.drawing import Importance, Request, Span, States, Table, cell, is_set
from boltzmann.backends.cuda.instructions import lane_sum, warp_and_lane
from boltzmann.backends.cuda.launching import WARP, Kernel, Work
from boltzmann.backends.cuda.toolchain import cuda, cupy
from boltzmann.backends.cuda.wiring import Source, Wiring
from boltzmann.backends.interface import Array
from boltzmann.structure.bits import WORD, n_words
from boltzmann.structure.graph import Graph, kept_per_graph
from boltzmann.structure.links import Between, as_slice

#: Larger shapes load less for each product, and smaller ones keep more of the card busy.
SHAPES = blocks.Shape(1, 2, 3, 1), blocks.Shape(1, 3, 1, 4), blocks.Shape(2, 4, 1, 3)
#: Importance weights take registers and time, so they do better in smaller ones.
ANNEALING_SHAPES = blocks.Shape(1, 1, 5, 1), *SHAPES[:2]
_WARPS_TO_FILL_A_MULTIPROCESSOR = 7
_ONE_TILE = blocks.Shape(1, 1, 1, 1)


class _Group(NamedTuple):
    units: range
    #: Each cell's place in the parameter vector, or 0 where there is no edge.
    places: Table
    matrix: Table


class DenseWiring(Wiring):
    """cuBLAS computes the fields, from unpacked states. Any card and either type will do."""

    def __init__(self, graph: Graph, dtype: np.dtype[Any]) -> None:
        self._graph, self.biases = graph, cupy.zeros(graph.n_units + WARP, dtype)
        self._groups = {
            units: _Group(
                units, places, places._replace(cells=cupy.empty_like(places.cells, dtype))
            )
            for units, places in zip(graph.groups, _places_of(graph), strict=True)
        }
        self._in_order = [units for units in graph.groups if graph.count_edges_among(units)]
        self._starts = cupy.asarray(graph.starts) if graph.levels else None
        self.room_per_chain = 2 * WORD * n_words(graph.n_units)
        self.n_importance_rows = 8 * n_words(graph.n_units)
        inner = [len(link.source) for link in graph.links if not isinstance(link, Between)]
        self.n_spare = max(inner, default=0) ** 2

    @staticmethod
    def n_bytes(graph: Graph, dtype: np.dtype[Any]) -> int:
        """Estimate the memory for places, matrices and digits, and to compute moments."""
        return 16 * sum(len(units) * len(_sources(graph, units)) for units in graph.groups)

    def load(self, source: Source) -> list[Work]:
        """Take new parameters."""
        return [
            _fill_rows.on_threads(
                WARP * len(units), matrix, self.biases, _span(units), places, source
            )
            for units, places, matrix in self._groups.values()
        ]

    def sweep(
        self, states: States, request: Request, importance: Importance | None, room: Array
    ) -> list[Work]:
        """Run one sweep."""
        work, common = [], (0, states, request, importance)
        for units, group in self._groups.items():
            if units.start < (n_levels := sum(self._graph.levels)):
                work += self._draw_variables(group, common, room)
            elif units not in self._in_order:
                work += self._draw_block(group, common, room)
                continue
            if (start := max(units.start, n_levels)) >= units.stop:
                continue
            size = sequential.PANEL
            ends = range(size * (start // size + 1), units.stop, size)
            for panel in map(Span._make, pairwise([start, *ends, units.stop])):
                given = Table(room, panel.stop - panel.first, panel.first)
                arguments = *common, panel, self.biases, given, group.matrix, units.start
                work += self._multiply(given, states, group, panel, room)
                work += [sequential.draw_in_order.on_threads(WARP * states.n_chains, *arguments)]
        return work

    def fields(self, out: Table, states: States, first_unit: int, room: Array) -> list[Work]:
        """Write J x for the units from `first_unit` on."""
        work = []
        for units, group in self._groups.items():
            if units.stop > first_unit:
                part = Span(max(units.start, first_unit), units.stop)
                work += self._multiply(out, states, group, part, room)
        return work

    def products(self, out: Array, weighted: Array, values: Array, spare: Array) -> list[Work]:
        """Write Σ over chains of weighted_i · values_j for each edge."""
        work = []
        for link, where in zip(self._graph.links, self._graph.link_slices, strict=True):
            sides = weighted[:, as_slice(link.source)].T, values[:, as_slice(link.target)]
            n = len(link.source)
            if isinstance(link, Between):
                work += [blas.product(*sides, out[where].reshape(n, -1))]
            else:
                pairs, places = spare[: n * n].reshape(n, n), self._groups[link.source].places
                work += [blas.product(*sides, pairs)]
                work += [_file_pairs.on_threads(n * n, out, pairs, _span(link.source), places)]
        return work

    def _draw_variables(self, group: _Group, common: tuple[Any, ...], room: Array) -> list[Work]:
        """Draw the categorical variables, in panels of whole ones."""
        work, states, first = [], common[1], 0
        starts = self._graph.starts[: len(self._graph.levels) + 1]
        while first < len(starts) - 1:
            stop = int(starts.searchsorted(starts[first] + sequential.PANEL, "right")) - 1
            panel = Span(int(starts[first]), int(starts[stop]))
            given = Table(room, panel.stop - panel.first, panel.first)
            arguments = *common, Span(first, stop), self._starts, self.biases, given, group.matrix
            are_joined, first = int(group.units in self._in_order), stop
            work += self._multiply(given, states, group, panel, room)
            work += [levels.draw_levels.on_threads(WARP * states.n_chains, *arguments, are_joined)]
        return work

    def _draw_block(self, group: _Group, common: tuple[Any, ...], room: Array) -> list[Work]:
        states, units = common[1], _span(group.units)
        given, grid = (
            Table(room, len(group.units), units.first),
            _ONE_TILE.grid(units, states.n_chains),
        )
        draw = blocks.draw_block.on_blocks(grid, *common, units, self.biases, given)
        return [*self._multiply(given, states, group, units, room), draw]

    def _multiply(
        self, out: Table, states: States, group: _Group, units: Span, room: Array
    ) -> list[Work]:
        """Write J x for some of a group's units. `out` may lie in the first half of `room`."""
        n_chains, (matrix, width, first) = states.n_chains, group.matrix
        values = room[len(room) - n_chains * width :].reshape(n_chains, width)
        wanted = range(*units)
        fields = out.cells.ravel()[: n_chains * out.width].reshape(n_chains, out.width)
        rows = matrix[as_slice(wanted, group.units.start)]
        return [
            _unpack.on_threads(values.size, Table(values, width, first), states),
            blas.product(values, rows.T, fields[:, as_slice(wanted, out.first)]),
        ]


class TensorWiring(DenseWiring):
    """The tensor cores compute the fields, from packed states."""

    def __init__(self, graph: Graph, dtype: np.dtype[Any]) -> None:
        super().__init__(graph, dtype)
        self.room_per_chain = sequential.PANEL if self._in_order or graph.levels else 0
        self._digits = {units: _digits_for(group) for units, group in self._groups.items()}
        self._n_multiprocessors = cupy.cuda.Device().attributes["MultiProcessorCount"]

    @staticmethod
    def suits(graph: Graph, dtype: np.dtype[Any]) -> bool:
        """Tell whether the current card can run a graph this way."""
        return (
            dtype == np.float32
            and int(cupy.cuda.Device().compute_capability) >= tensor_cores.OLDEST_CARD
            and graph.n_units <= tensor_cores.MOST_SOURCES
        )

    def load(self, source: Source) -> list[Work]:
        """Take new parameters."""
        return super().load(source) + [
            tensor_cores.split_rows.on_threads(
                WARP * len(units), self._digits[units], matrix, _span(units)
            )
            for units, _, matrix in self._groups.values()
        ]

    def _draw_block(self, group: _Group, common: tuple[Any, ...], room: Array) -> list[Work]:
        (_, states, _, importance), units = common, _span(group.units)
        shape = self._shape_for(ANNEALING_SHAPES if importance else SHAPES, units, states.n_chains)
        arguments = *common, units, self.biases, self._digits[group.units]
        return [
            blocks.kernels_for(*shape)[0].on_blocks(shape.grid(units, states.n_chains), *arguments)
        ]

    def _multiply(
        self, out: Table, states: States, group: _Group, units: Span, room: Array
    ) -> list[Work]:
        shape = self._shape_for(SHAPES, units, states.n_chains)
        arguments = out, states, units, self._digits[group.units]
        return [
            blocks.kernels_for(*shape)[1].on_blocks(shape.grid(units, states.n_chains), *arguments)
        ]

    def _shape_for(
        self, shapes: Sequence[blocks.Shape], units: Span, n_chains: int
    ) -> blocks.Shape:
        """Choose the largest shape that fills the card. Every shape gives the same result."""
        n_tiles = n_chains * (units.stop - units.first) / (16 * 8)
        tiles_per_warp = n_tiles / (_WARPS_TO_FILL_A_MULTIPROCESSOR * self._n_multiprocessors)
        return [shapes[0], *(each for each in shapes if each.high * each.wide <= tiles_per_warp)][
            -1
        ]


def _span(units: range) -> Span:
    return Span(units.start, units.stop)


def _sources(graph: Graph, units: range) -> range:
    """Find the whole words that hold all neighbours of a group."""
    ends = [(link.source, link.target) for link in graph.links]
    linked = [other for pair in ends for own, other in (pair, pair[::-1]) if own == units]
    first, stop = min(each.start for each in linked), max(each.stop for each in linked)
    return range(first // WORD * WORD, n_words(stop) * WORD)


@kept_per_graph
def _places_by_card(graph: Graph) -> dict[int, list[Table]]:
    return {}


def _places_of(graph: Graph) -> list[Table]:
    """Find each group's `places`, once for each graph and card."""
    kept, card = _places_by_card(graph), cupy.cuda.Device().id
    if card not in kept:
        tables = {}
        for units in graph.groups:
            sources = _sources(graph, units)
            kind = np.int32 if graph.n_parameters < 2**31 else np.int64
            cells = cupy.zeros((len(units), len(sources)), kind)
            tables[units] = Table(cells, len(sources), sources.start)
        for link, where in zip(graph.links, graph.link_slices, strict=True):
            lower, higher = (cupy.asarray(ends, np.int32) for ends in link.edges())
            for units, ends in ((link.source, (lower, higher)), (link.target, (higher, lower))):
                arguments = tables[units], units.start, *ends, where.start, link.n_edges
                _number_edges.on_threads(link.n_edges, *arguments)()
        kept[card] = list(tables.values())
    return kept[card]


def _digits_for(group: _Group) -> tensor_cores.Digits:
    first_byte, words = group.units.start // 8, group.matrix.width // WORD
    # The widest shape may reach three bytes past the last unit.
    n_bytes = -(-group.units.stop // 8) - first_byte + 3
    return tensor_cores.Digits(
        cupy.zeros((n_bytes, words, tensor_cores.N_DIGITS, WARP, 4), np.int32),
        cupy.zeros(8 * n_bytes, np.float32),
        first_byte,
        group.matrix.first // WORD,
        words,
    )


@Kernel
def _number_edges(
    places: Table, first_row: int, own: Any, other: Any, first_place: int, n_edges: int
) -> None:
    edge = cuda.grid(1)
    if edge < n_edges:
        places.cells[cell(places, own[edge] - first_row, other[edge])] = first_place + edge


@Kernel
def _fill_rows(matrix: Table, biases: Any, units: Span, places: Table, source: Source) -> None:
    """Restate a group's parameters on bits. A warp takes a unit."""
    row, lane = warp_and_lane()
    unit, shift = units.first + row, 0.0
    if unit >= units.stop:
        return
    real = type(biases[0])
    factor = real(source.scale * source.scale)
    # Loads go out together, before the stores that might overlap them.
    values = cuda.local.array(8, real)
    for first in range(lane, matrix.width, 8 * WARP):
        for i in range(8):
            column = min(first + WARP * i, matrix.width - 1)
            place = places.cells[row * matrix.width + column]
            values[i] = source.parameters[place] * (factor if place else real(0))
        for i in range(8):
            if first + WARP * i < matrix.width:
                shift += values[i] * source.centres[matrix.first + first + WARP * i]
        for i in range(8):
            if first + WARP * i < matrix.width:
                matrix.cells[row * matrix.width + first + WARP * i] = values[i]
    biases[unit] = source.scale * source.parameters[unit] - lane_sum(shift, WARP)


@Kernel
def _unpack(out: Table, states: States) -> None:
    chain, column = divmod(cuda.grid(1), out.width)
    if chain < states.n_chains:
        on = is_set(states.bits, chain * states.n_words, out.first + column)
        out.cells[chain * out.width + column] = np.float32(on)


@Kernel
def _file_pairs(out: Any, pairs: Any, units: Span, places: Table) -> None:
    """Copy the edges of a square matrix's upper triangle to their places."""
    row, column = divmod(cuda.grid(1), units.stop - units.first)
    if row < column:
        place = places.cells[cell(places, row, units.first + column)]
        if place:
            out[place] = pairs[cuda.grid(1)]
