"""The CPU machine for dense graphs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.backends.cpu import blocks, gibbs, outer_sums, row_sums
from boltzmann.backends.cpu.annealing import Ledger
from boltzmann.backends.cpu.request import request_for
from boltzmann.backends.cpu.simd import aligned_empty
from boltzmann.backends.cpu.threads import for_ranges
from boltzmann.backends.cpu.tiling import TILE, cut
from boltzmann.backends.interface import Chains, Frame, Machine, Phase, Sweeps
from boltzmann.bits import Bits, mask_of
from boltzmann.graph import Graph

# Chains that pass through a block while it is in cache.
_CHAINS_TOGETHER = 256
# Work, in couplings added: a quarter of a block's rows, and a tile's noise.
_BLOCK_WORK, _TILE_WORK = TILE * TILE // 4, 2500


class TiledMachine(Machine):
    """Couplings as 64 x 64 blocks, in both directions."""

    def __init__(self, graph: Graph, frame: Frame, dtype: DTypeLike) -> None:
        super().__init__(graph, frame, dtype)
        self._tiles, self._patches = cut(graph)
        self._n_tiles, n_blocks = len(self._tiles.inner_block), len(self._tiles.sources)
        self._is_unit = np.arange(TILE) < np.diff(self._tiles.starts)[:, None]
        self._blocks = aligned_empty((n_blocks, TILE, TILE), dtype)
        self._shifts = np.empty((n_blocks if frame.centres.any() else 0, TILE), dtype)
        self._biases = self._by_tile(0.0)
        self._centres = self._by_tile(frame.centres)
        self._summed = mask_of(
            graph.hidden if graph.hidden_are_independent else range(0), graph.n_units
        )
        self._work = n_blocks * _BLOCK_WORK + self._n_tiles * _TILE_WORK
        self._tally: outer_sums.Tally | None = None

    def load(self, parameters: NDArray[Any]) -> None:
        """Take new parameters."""
        tiles, patches, scale = self._tiles, self._patches, float(self.frame.scale)

        def fill(first: int, last: int) -> None:
            spare = np.empty((TILE, TILE), self.dtype)
            blocks.fill_blocks(
                self._blocks, self._shifts, spare, tiles, patches,
                parameters, scale, self._centres, first, last,
            )  # fmt: skip

        for_ranges(fill, len(patches.block), 10 * TILE * TILE)
        blocks.fill_biases(self._biases, self._shifts, tiles, parameters, scale)

    def chains(self, bits: Bits) -> Chains:
        """Wrap packed states with room for their fields and latest flips."""
        fields = aligned_empty((len(bits), int(self._tiles.columns[-1])), self.dtype)
        return Chains(bits, (fields, np.zeros((len(bits), self._n_tiles), np.uint64)))

    def sweep(self, chains: Chains, sweeps: Sweeps) -> None:
        """Run Gibbs sweeps."""

        if annealing := sweeps.annealing:
            base, scores = self._by_tile(annealing.base), self.scores(chains.bits)
            first_summed = int(self._tiles.starts.searchsorted(self.graph.last_block.start))

        def run(start: int, stop: int) -> None:
            ledger = None
            if annealing:
                log_weights = annealing.log_weights[start:stop]
                ledger = Ledger(base, first_summed, scores[start:stop], log_weights)
            gibbs.run_sweeps(
                *chains.rows(slice(start, stop)),
                self._blocks,
                self._biases,
                self._tiles,
                gibbs.scratch_for(stop - start, self._n_tiles, self.dtype),
                request_for(sweeps, start, stop),
                ledger,
            )

        for_ranges(run, len(chains.bits), self._work * sweeps.count, _CHAINS_TOGETHER)

    def scores(self, bits: Bits) -> NDArray[np.float64]:
        """Compute the score of each packed state."""
        out = np.empty(len(bits))

        def run(start: int, stop: int) -> None:
            row_sums.compute_scores(
                out[start:stop], bits[start:stop],
                self._blocks, self._biases, self._tiles, self._scratch(stop - start),
            )  # fmt: skip

        for_ranges(run, len(bits), self._work / 2, _CHAINS_TOGETHER)
        return out

    def fields(self, bits: Bits, units: range, out: NDArray[Any]) -> None:
        """Write b + J x for some units, on the calling thread."""
        scratch = self._scratch(len(bits))
        row_sums.compute_fields(
            out, units.start, bits, self._blocks, self._biases, self._tiles, scratch
        )

    def moments(self, phases: Sequence[Phase], out: NDArray[Any]) -> None:
        """Write the weighted moments of the phases."""
        tiles, patches, scale = self._tiles, self._patches, float(self.frame.scale)
        arrays = tuple((chains.bits, chains.cache[0], weight) for chains, weight in phases)
        n_bundles = sum(-(-len(phase.chains.bits) // 64) for phase in phases)
        tally = self._tally_for(n_bundles)

        def count(first: int, last: int) -> None:
            outer_sums.tally_tiles(tally, arrays, self._summed, tiles, first, last)

        def write(first: int, last: int) -> None:
            sums = aligned_empty((TILE, TILE), np.float32)
            outer_sums.write_moments(
                out, tally, sums, tiles, patches, scale, self._centres, first, last
            )

        for_ranges(count, self._n_tiles, n_bundles * 10 * TILE * TILE)
        for_ranges(write, len(patches.block), (n_bundles * 64 + 320) * _BLOCK_WORK)
        out[: self.graph.n_units] = tally.totals[self._is_unit] * scale

    def _tally_for(self, n_bundles: int) -> outer_sums.Tally:
        # Kept between updates, since fresh pages cost as much as filling them.
        if self._tally is None or self._tally.histories.shape[1] != n_bundles:
            self._tally = outer_sums.Tally(
                np.empty((self._n_tiles, n_bundles, 64), np.uint64),
                aligned_empty((self._n_tiles, n_bundles, 64, TILE), np.float32),
                np.empty((self._n_tiles, TILE), np.float32),
            )
        return self._tally

    def _scratch(self, n_chains: int) -> tuple[NDArray[Any], Bits]:
        sums = aligned_empty((n_chains, TILE), self.dtype)
        return sums, np.empty((self._n_tiles, n_chains), np.uint64)

    def _by_tile(self, values: NDArray[np.float64] | float) -> NDArray[Any]:
        spread = np.zeros((self._n_tiles, TILE), self.dtype)
        spread[self._is_unit] = values
        return spread
