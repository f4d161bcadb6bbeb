"""Where chains begin, and which of their units may move."""

from typing import Any

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting, settle
from boltzmann.sampling.run import Run
from boltzmann.structure.rows import Rows, read_rows
from boltzmann.structure.states import States
from boltzmann.support.arguments import require_chains, whole_number
from boltzmann.support.noise import Purpose

DEFAULT_CHAINS = 100
#: Sweeps that draw hidden units which share edges, given the visible ones.
CLAMPED_SWEEPS = 20


def starting_point(
    model: BoltzmannMachine, n_chains: Any, start: Any, clamp: Any, setting: Setting, beta: float
) -> States:
    """Check the `n_chains`, `start` and `clamp` of `sample` against each other, and apply them.

    Hidden units are drawn given visible rows in `start`. Any other unset units are fair coins.
    """
    n = model.n_units
    given: Rows | None = None
    if isinstance(start, Run):
        if len({(each.n_units, each.n_visible, each.levels) for each in (start.model, model)}) > 1:
            raise ValueError(f"start is a run of {start.model}, whose units differ from {model}.")
        given = Rows(start.bits, None, n, (start.n_chains,))
    elif not isinstance(start, str):
        given = _read(model, "start", start, "Use clamp= to leave units free.")
    elif start != "random":
        raise ValueError(f'start must be states, a run, "random" or None, not {start!r}.')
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

    n_given = given.n_units if given else 0
    if n_given == n or (n_given and model.graph.hidden_are_independent):
        states = States.off(n_chains, n)  # since no unit will remember how it began
    else:
        states = States.random(n_chains, n, model.unit_type, setting.stream(Purpose.START))
    for rows in filter(None, (given, fixed)):
        states = rows.states(n).where(states)
    states = states if fixed else states.freeing(range(n))
    if 0 < n_given < n:
        states = states.where(completed(model, states.clamping(model.graph.visible), setting, beta))
    return states


def completed(
    model: BoltzmannMachine, states: States, setting: Setting, beta: float = 1.0
) -> States:
    """Draw the free units given the others: exactly if they share no edge, else by a few sweeps."""
    graph, stream = model.graph, setting.stream(Purpose.START)
    is_exact = graph.hidden_are_independent and not states.clamping(graph.hidden).free.any()
    count = 1 if is_exact else CLAMPED_SWEEPS
    states = settle(model.on_bits, states, count, stream, setting.device, beta=beta)
    return states.freeing(range(model.n_units))


def _read(model: BoltzmannMachine, name: str, table: Any, no_missing: str | None) -> Rows | None:
    if table is None:
        return None
    widths = [model.n_visible + model.n_hidden, model.n_visible]
    rows = read_rows(name, table, widths, model.unit_type, model.names, no_missing=no_missing)
    if len(rows.shape) > 1:
        raise ValueError(f"{name} must be one row or one row per chain, not {rows.shape} rows.")
    return rows
