"""The dense kernels with no team: each step of an update goes through the plain thread pool."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numba
import numpy as np

import boltzmann as bz
from boltzmann.backends.cpu.dense import blocks, kernels, outer_sums
from boltzmann.backends.cpu.toolkit import threads
from boltzmann.backends.cpu.toolkit.compiler import unnamed

FILL = blocks.fill
fill_blocks, tally_group, write_patches = (
    numba.njit(nogil=True, _nrt=False, error_model="numpy")(step.function)
    for step in (blocks._fill_blocks, outer_sums._tally_group, outer_sums._write_patches)
)


def in_shares(layout, task):
    """Call ``task(share, n_shares)`` on the pool, which keeps small work on this thread."""
    n, work = bz.get_num_threads(), 2 * layout.blocks.size
    threads.for_ranges(lambda *ends: [task(share, n) for share in range(*ends)], n, work / n)


def fill(board, parts, spares, parameters, ascent):
    layout = blocks.layout_of.py_func(parts)
    spares = kernels._spares(bz.get_num_threads(), spares.dtype)[0]
    in_shares(layout, lambda *share: fill_blocks(*share, layout, spares, parameters, ascent))
    no_patches = layout.patches._replace(block=layout.patches.block[:0])
    FILL(board, unnamed(layout._replace(patches=no_patches)), spares, parameters, ascent)


def write_moments(_, out, phases, summed, room, spares, parts):
    tally, layout = outer_sums.Tally(*room), blocks.layout_of.py_func(parts)

    def tally_groups(*share):
        for group in range(len(layout.tiles.groups) - 1):
            tally_group(*share, group, tally, phases, summed, layout)

    spares = kernels._spares(bz.get_num_threads(), np.float32)
    in_shares(layout, tally_groups)
    in_shares(layout, lambda *share: write_patches(*share, out, tally, spares, layout))
    is_unit = np.arange(64) < np.diff(layout.tiles.starts)[:, None]
    out[: layout.tiles.starts[-1]] = tally.totals[is_unit] * layout.scale


@contextmanager
def plain_pool():
    changes = [(kernels, "team_for", lambda work: threads.team_for(0)), (kernels, "_LONG_CALL", 0)]
    changes += [(blocks, "fill", fill), (outer_sums, "write_moments", write_moments)]
    with ExitStack() as patches:
        for change in changes:
            patches.enter_context(mock.patch.object(*change))
        yield
