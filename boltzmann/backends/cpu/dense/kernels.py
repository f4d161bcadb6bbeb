"""The CPU kernels for dense graphs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.backends.cpu.annealing import Importance, subtract_bases
from boltzmann.backends.cpu.dense import blocks, evaluation, gibbs, nibble_sums, outer_sums, pseudo
from boltzmann.backends.cpu.dense.field_sums import TOGETHER, room_for
from boltzmann.backends.cpu.dense.tiling import TILE, cut, variables_in
from boltzmann.backends.cpu.request import request_for
from boltzmann.backends.cpu.toolkit.scratch import aligned_empty, reused
from boltzmann.backends.cpu.toolkit.threads import WORK_PER_PIECE, for_ranges, team_for
from boltzmann.backends.interface import Annealing, Ascent, Centring, Chains, Kernels, Phase, Sweeps
from boltzmann.structure.bits import Bits, mask_of
from boltzmann.structure.graph import Graph

# Work, in couplings added: a quarter of a block's rows, and a tile's noise.
_BLOCK_WORK, _TILE_WORK = TILE * TILE // 4, 2500
# Above this, a call is long enough to give each thread its own chains and leave it alone.
_LONG_CALL = 1e9
# But with so few chains, and couplings beyond L2, each thread had better read only its own part.
# The second number holds where threads can split every group by tiles, and so share the tables.
_FEW_CHAINS, _FEW_BY_TILES, _CACHED_BYTES = 64, 128, 2**20
# The errors of so many tiles of 64 rows take 64 MB.
_TALLIED_BUNDLES = 4096


class TiledKernels(Kernels):
    """Couplings as 64 x 64 blocks, in both directions."""

    def __init__(self, graph: Graph, centring: Centring, dtype: DTypeLike, n_chains: int) -> None:
        super().__init__(graph, centring, dtype)
        tiles, sources, self._groups, patches, rows = cut(graph)
        self._tiles, self._for_many = (_priced(tiles, n) for n in (n_chains, TOGETHER // 2))
        self._n_tiles, n_blocks = len(tiles), len(sources)
        self._is_unit = np.arange(TILE) < tiles["n_units"][:, None]
        self._n_columns = int(tiles["width"].sum())
        # Kernels name the fields of these: Numba would spell the names out at each call.
        self._weights = aligned_empty((n_blocks, TILE, TILE), dtype), sources, self._by_tile(0.0)
        centres = self._by_tile(centring.centres)
        self._layout = self._tiles, patches, rows, float(centring.scale), centres
        self._shifts = np.empty((n_blocks if centres.any() else 0, TILE), dtype)
        self._summed = mask_of(
            graph.hidden if graph.hidden_are_independent else range(0), graph.n_units
        )
        self._work = n_blocks * _BLOCK_WORK + self._n_tiles * _TILE_WORK
        self._variables = variables_in(graph, tiles)
        self._tally: outer_sums.Tally | None = None

    def load(self, parameters: NDArray[Any], ascent: Ascent | None = None) -> None:
        """Take new parameters."""
        couplings, _, biases = self._weights
        board = team_for(2 * couplings.size)
        spares = _spares(len(board), self.dtype)[0]
        blocks.fill(
            board, couplings, biases, self._shifts, self._layout, spares, parameters, ascent
        )

    def chains(self, bits: Bits) -> Chains:
        """Wrap packed states with room for their fields, latest flips and annealed harmonies."""
        fields = aligned_empty((len(bits), self._n_columns), self.dtype)
        flips = np.zeros((len(bits), self._n_tiles), np.uint64)
        return Chains(bits, (fields, flips, np.zeros(len(bits))))

    def sweep(self, chains: Chains, sweeps: Sweeps) -> None:
        """Run Gibbs sweeps."""
        n_chains, work = len(chains.bits), self._work * sweeps.n_sweeps
        importance = sweeps.annealing and self._importance(chains, sweeps, sweeps.annealing)
        is_short = n_chains * work < _LONG_CALL and n_chains <= 8 * TOGETHER
        few = _FEW_CHAINS if importance or self.graph.n_sequential else _FEW_BY_TILES
        if is_short or (n_chains <= few and self._weights[0].nbytes > _CACHED_BYTES):
            return self._sweep_together(chains, sweeps, importance)

        def run(start: int, stop: int) -> None:
            rows = slice(start, stop)
            self._sweep_together(
                chains.rows(rows), sweeps.rows(rows), importance and importance.rows(rows)
            )

        # Callers keep a call short, so chains need not be parted to hear Ctrl-C.
        for_ranges(run, n_chains, min(work, WORK_PER_PIECE / TOGETHER), TOGETHER)

    def _sweep_together(self, chains: Chains, sweeps: Sweeps, importance: Any) -> None:
        bits, cache = chains
        board = team_for(len(bits) * self._work / len(self.graph.groups))
        space = gibbs.space_for(len(board), len(bits), self._n_tiles, self.dtype)
        gibbs.run_sweeps(
            board, bits, cache[:2], self._weights, self._tiles, self._groups, space,
            request_for(sweeps), importance, self._variables,
        )  # fmt: skip

    def _importance(self, chains: Chains, sweeps: Sweeps, annealing: Annealing) -> Importance:
        (bases, which, log_weights), harmonies = annealing, chains.cache[2]
        # A large model's call is a single sweep, and these sums would cost half as much again.
        if not sweeps.resume or sweeps.first_sweep % gibbs.REFRESH < sweeps.n_sweeps:
            harmonies[:] = self.harmonies(chains.bits)
            subtract_bases(harmonies, chains.bits, bases, which)
        first_summed = int(self._tiles["start"].searchsorted(self.graph.last_block.start))
        return Importance(self._by_tile(bases), which, first_summed, harmonies, log_weights)

    def harmonies(self, bits: Bits) -> NDArray[np.float64]:
        """Compute the harmony of each packed state."""
        out, work = np.zeros(len(bits)), self._work / 2

        def run(start: int, stop: int) -> None:
            board = team_for((stop - start) * work)
            room = room_for(len(board), min(stop - start, TOGETHER), self._n_tiles, self.dtype)
            evaluation.compute_harmonies(
                board, out[start:stop], bits[start:stop], self._weights, self._tiles, room
            )

        if len(bits) * work < _LONG_CALL / 8:
            run(0, len(bits))
        else:
            for_ranges(run, len(bits), work)
        return out

    def fields(self, bits: Bits, units: range, out: NDArray[Any], is_many: bool = False) -> None:
        """Write b + J x for some units, on the calling thread. Many rows can share tables."""
        space = evaluation.space_for(len(bits), self._n_tiles, self.dtype)
        tiles = self._for_many if is_many else self._tiles
        evaluation.compute_fields(out, units.start, bits, self._weights, tiles, space)

    def moments(self, phases: Sequence[Phase], out: NDArray[Any]) -> None:
        """Write the weighted moments of the phases."""
        arrays = tuple([(chains.bits, chains.cache[0], weight) for chains, weight in phases])
        n_bundles = sum([-(-len(bits) // 64) for bits, _, _ in arrays])
        board = team_for(n_bundles * 8 * self._work)
        tally, spares = self._tally_for(n_bundles), _spares(len(board), np.float32)
        outer_sums.write_moments(
            board, out, arrays, self._summed, tuple(tally), spares, self._layout, self._groups
        )

    def pseudo_gradient(self, bits: Bits, weights: NDArray[Any], out: NDArray[Any]) -> float:
        """Return Σ weight · Σ_i log p(x_i | the rest), for a graph of variables alone.

        Its gradient in the kernels' centring goes to `out`.
        """
        value, step = 0.0, 64 * max(1, _TALLIED_BUNDLES // self._n_tiles)
        part = out if len(bits) <= step else np.empty_like(out)
        for first in range(0, len(bits), step):
            rows, shares = bits[first : first + step], weights[first : first + step]
            board, tally = team_for(len(rows) * self._work), self._tally_for(-(-len(rows) // 64))
            words, values = np.empty((self._n_tiles, len(rows)), np.uint64), np.empty(self._n_tiles)
            room = room_for(len(board), len(rows), self._n_tiles, self.dtype)
            spares = _spares(len(board), np.float32), _mirrors(len(board))
            given = rows, shares, words, self._variables, self._weights, self._layout
            pseudo.write_gradient(
                board, part if first else out, values, *given, tuple(tally), room, *spares
            )
            value += values.sum()
            if first:
                out += part
        return float(value)

    def _tally_for(self, n_bundles: int) -> outer_sums.Tally:
        # Kept between updates, since fresh pages cost as much as filling them.
        if self._tally is None or self._tally.histories.shape[1] != n_bundles:
            heights = self._tiles["n_units"]
            self._tally = outer_sums.Tally(
                np.empty((self._n_tiles, n_bundles, 64), np.uint64),
                aligned_empty((self._n_tiles, n_bundles, 64, TILE), np.float32),
                np.empty((self._n_tiles, TILE)),
                np.arange(n_bundles),
                np.empty(self._n_tiles, np.int64),
                n_bundles * heights * nibble_sums.cost_per_block(heights),
            )
        return self._tally

    def _by_tile(self, values: NDArray[np.float64] | float) -> NDArray[Any]:
        spread = np.zeros((*np.shape(values)[:-1], self._n_tiles, TILE), self.dtype)
        spread[..., self._is_unit] = values
        return spread


@reused
def _spares(n_threads: int, dtype: DTypeLike) -> tuple[NDArray[Any], NDArray[Any]]:
    """Allocate a block and a look-up table for each thread."""
    shapes = (n_threads, TILE, TILE), (n_threads, nibble_sums.TABLE_SIZE)
    return aligned_empty(shapes[0], dtype), aligned_empty(shapes[1], dtype)


@reused
def _mirrors(n_threads: int) -> NDArray[Any]:
    """Allocate two more blocks for each thread."""
    return aligned_empty((n_threads, 2, TILE, TILE), np.float32)


def _priced(tiles: NDArray[Any], n_chains: int) -> NDArray[Any]:
    """Say what each tile's fields cost by table, if so many chains share the tables."""
    priced, cost = tiles.copy(), nibble_sums.cost_per_block(min(n_chains, TOGETHER))
    priced["table_cost"] = cost * (tiles["stop_block"] - tiles["first_block"])
    return priced
