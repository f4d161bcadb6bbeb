"""Where chains begin, and which of their units may move."""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.run import Run
from boltzmann.structure.bits import Bits, all_units, mask_of, n_words, widen
from boltzmann.structure.rows import Rows, read_rows
from boltzmann.support.arguments import require_chains, whole_number
from boltzmann.support.noise import Purpose, Stream

DEFAULT_CHAINS = 100
#: Sweeps that draw hidden units which share edges, given the visible ones.
CLAMPED_SWEEPS = 20


class Start(NamedTuple):
    """Packed states with the clamp applied."""

    bits: Bits
    free: Bits
    #: The hidden units are still to be drawn, given the visible ones.
    needs_hidden: bool


def starting_point(
    model: BoltzmannMachine, n_chains: int | None, start: Any, clamp: Any, seed: int
) -> Start:
    """Check the `n_chains`, `start` and `clamp` of `sample` against each other, and apply them.

    Units that neither of them sets are fair coins.
    """
    n = model.n_units
    given: Rows | None
    if isinstance(start, Run):
        if (start.model.n_units, start.model.n_visible) != (n, model.n_visible):
            raise ValueError(f"start is a run of {start.model}, whose units differ from {model}.")
        given = Rows(start.bits, None, n, (start.n_chains,))
    elif isinstance(start, str):
        if start != "random":
            raise ValueError(f'start must be states, a run, "random" or None, not {start!r}.')
        given = None
    else:
        given = _read(model, "start", start, "Use clamp= to leave units free.")
    fixed = _read(model, "clamp", clamp, None)

    counts = {"n_chains": whole_number("n_chains", n_chains)} if n_chains is not None else {}
    if given and (len(given.on) > 1 or isinstance(start, Run)):
        counts["start"] = len(given.on)
    if fixed and len(fixed.on) > 1:
        counts["clamp"] = len(fixed.on)
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{name} gives {count:,}" for name, count in counts.items())
        raise ValueError(
            f"The number of chains is unclear: {found}. Give one row, or one per chain."
        )
    one_row_each = (given or fixed) and all(rows.shape == (1,) for rows in (given, fixed) if rows)
    n_chains = next(iter(counts.values()), 1 if one_row_each else DEFAULT_CHAINS)
    require_chains(n_chains, n)

    everything = all_units(n)
    bits, free, n_given = np.zeros((n_chains, n_words(n)), np.uint64), everything, 0
    if given:
        bits, n_given = bits | widen(given.on, n), given.n_units
    if n_given < n:
        coins = random_states(n_chains, n, Stream.of(seed, Purpose.START))
        bits |= coins & mask_of(range(n_given, n), n)
    if fixed:
        free = everything & ~mask_of(range(fixed.n_units), n)
        if fixed.missing is not None:
            free = free | widen(fixed.missing, n)
        bits = (bits & free) | widen(fixed.on, n)
    return Start(bits, free, needs_hidden=0 < n_given < n)


def random_states(n_chains: int, n_units: int, stream: Stream) -> Bits:
    """Toss a fair coin for every unit."""
    words = stream.generator().integers(2**64, size=(n_chains, n_words(n_units)), dtype=np.uint64)
    return words & all_units(n_units)


def _read(model: BoltzmannMachine, name: str, table: Any, no_missing: str | None) -> Rows | None:
    if table is None:
        return None
    widths = [model.n_units, model.n_visible]
    rows = read_rows(name, table, widths, model.unit_type, model.names, no_missing=no_missing)
    if len(rows.shape) > 1:
        raise ValueError(f"{name} must be one row or one row per chain, not {rows.shape} rows.")
    return rows
