"""The dense kernels with no team: each step of an update goes through the plain thread pool."""

from contextlib import ExitStack, contextmanager
from itertools import pairwise
from unittest import mock

import numba
import numpy as np

import boltzmann as bz
from boltzmann.backends.cpu.dense import blocks, kernels, outer_sums
from boltzmann.backends.cpu.toolkit import threads
from boltzmann.backends.cpu.toolkit.pipeline import OPTIONS, KernelCompiler

FILL = blocks.fill
fill_blocks, tally_group, write_patches = (
    numba.njit(nogil=True, pipeline_class=KernelCompiler, **OPTIONS)(step.function)
    for step in (blocks._fill_blocks, outer_sums._tally_group, outer_sums.write_patches)
)


def in_shares(layout, task):
    """Call ``task(share, n_shares)`` on the pool, which keeps small work on this thread."""
    n, work = bz.get_num_threads(), 4 * 64 * layout.rows.size
    threads.for_ranges(lambda *ends: [task(share, n) for share in range(*ends)], n, work / n)


def fill(board, couplings, biases, shifts, parts, spares, parameters, ascent):
    layout = blocks.Layout(*parts)
    given = kernels._spares(bz.get_num_threads(), spares.dtype)[0], parameters, ascent
    in_shares(layout, lambda *share: fill_blocks(*share, couplings, shifts, layout, *given))
    no_patches = tuple(layout._replace(patches=layout.patches[:0]))
    FILL(board, couplings, biases, shifts, no_patches, *given)


def write_moments(_, out, phases, summed, room, spares, parts, groups):
    tally, layout = outer_sums.Tally(*room), blocks.Layout(*parts)

    def tally_groups(*share):
        for group in pairwise(groups.tolist()):
            tally_group(*share, group, tally, phases, summed, layout.tiles)

    spares = kernels._spares(bz.get_num_threads(), np.float32)
    in_shares(layout, tally_groups)
    in_shares(layout, lambda *share: write_patches(*share, out, tally, spares, None, layout))
    is_unit = np.arange(64) < layout.tiles["n_units"][:, None]
    out[: is_unit.sum()] = tally.totals[is_unit] * layout.scale


@contextmanager
def plain_pool():
    changes = [(kernels, "team_for", lambda work: threads.team_for(0)), (kernels, "_LONG_CALL", 0)]
    changes += [
        (kernels, "_FEW_CHAINS", 0),
        (blocks, "fill", fill),
        (outer_sums, "write_moments", write_moments),
    ]
    with ExitStack() as patches:
        for change in changes:
            patches.enter_context(mock.patch.object(*change))
        yield
