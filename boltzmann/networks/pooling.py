"""The corrections to a model's couplings and their errors, from rows with gaps or in groups.

Gaps are filled many times, each time under couplings drawn from what the last filling gave (data
augmentation: Tanner and Wong 1987). Rubin's rules pool the results.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.nodewise import Corrections, Nodewise
from boltzmann.networks.observations import Observations, n_groups_of
from boltzmann.networks.pairs import Pairs
from boltzmann.sampling.engine import Setting, settle
from boltzmann.structure.graph import Graph
from boltzmann.structure.states import States
from boltzmann.structure.units import Flags
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Purpose
from boltzmann.training.examples import Examples

# Independent fillings: the fewest, and so many times the share of the information that is lost.
_FEWEST_FILLINGS, _FILLINGS_PER_LOSS = 5, 40
# A loss above this would make a run of hundreds of steps longer still.
_HEAVIEST_LOSS = 0.85
# Fillings are discarded until only this share of the model's shrinkage is left in them.
_LEFT_OF_START = 0.02
_SWEEPS = 10


class Pooled(NamedTuple):
    """The first three fields of `Corrections`, and each pair's degrees of freedom."""

    entries: Floats
    covariances: dict[int, Floats]
    is_sound: Flags
    freedom: Floats


def n_steps_for(losses: Floats) -> tuple[int, int]:
    """Count the fillings to discard and to keep, given the share of rows that each pair lacks."""
    if not losses.any():
        return 0, 1
    loss = min(float(np.quantile(losses, 0.9)), _HEAVIEST_LOSS)
    n_kept = _correlation_time(loss) * max(_FEWEST_FILLINGS, _FILLINGS_PER_LOSS * loss)
    return math.ceil(math.log(_LEFT_OF_START, max(loss, _LEFT_OF_START))), round(n_kept)


def pooled(
    model: BoltzmannMachine, pairs: Pairs, examples: Examples, states: States, losses: Floats,
    setting: Setting, report: Callable[[float], Any],
) -> Pooled:  # fmt: skip
    """Estimate the corrections to a 0/1 model. `states` are the examples, filled by it once."""
    stream, is_grouped = setting.stream(Purpose.DATA_TERM), examples.groups is not None
    # A cell is filled from its own row alone, so it has nothing in common with its group.
    nodewise = Nodewise(model, pairs, 1 - losses * is_grouped)
    n_discarded, n_kept = n_steps_for(losses)
    n_passes, design_effect = n_discarded + n_kept + is_grouped, 1.0

    def corrections(step: int) -> Corrections:
        seen = states.freeing(model.graph.hidden).cleared()
        rows = Observations(examples, seen, design_effect)
        return nodewise(rows, stream.generator(step), lambda share: report(share / n_passes))

    if is_grouped:
        # The bias of a regression, too, is that of the fewer rows which dependent ones are worth.
        design_effect = max(corrections(0).design_effect, 1.0)
    estimates, within = [], dict.fromkeys(pairs.by_size(), np.zeros(()))
    n_sound = np.zeros(len(pairs))
    for step in range(-n_discarded, n_kept):
        found = corrections(step + n_passes)
        if step >= 0:
            estimates.append(found.entries)
            n_sound += found.is_sound
            within = {d: within[d] + each / n_kept for d, each in found.covariances.items()}
        if step < n_kept - 1:
            drawn, first = _corrected(model, pairs, found), (step + n_discarded) * _SWEEPS
            states = settle(drawn.on_bits, states, _SWEEPS, stream, "cpu", first)
    freedom = np.full(len(pairs), max(n_groups_of(examples) - 1, 1))
    mean = _by_rubins_rules(pairs, np.array(estimates), within, losses, freedom)
    return Pooled(mean, within, 2 * n_sound > n_kept, freedom)


def _correlation_time(loss: Any) -> Any:
    """Successive fillings are correlated by the share of the information that is lost."""
    return (1 + loss) / (1 - loss)


def _corrected(model: BoltzmannMachine, pairs: Pairs, found: Corrections) -> BoltzmannMachine:
    n = model.graph.n_visible
    if model.n_hidden and not model.graph.is_full:
        full = model.on_other_graph(Graph.full(model.n_visible, model.n_hidden))
        model = full.with_parameters(np.r_[model.biases, model.couplings[full.graph.edges()]])
    added = pairs.coding @ pairs.matrix_of(found.couplings) @ pairs.coding.T
    parameters, (lower, higher) = model.parameters.copy(), model.graph.edges()
    parameters[:n] += pairs.coding @ found.fields
    parameters[model.n_units :][higher < n] += added[lower[higher < n], higher[higher < n]]
    return model.with_parameters(parameters)


def _by_rubins_rules(
    pairs: Pairs, estimates: Floats, within: dict[int, Floats], losses: Floats, freedom: Floats
) -> Floats:
    """Average the estimates, and change the covariances and the degrees of freedom in place.

    Each pair's covariance widens by one factor (Li, Raghunathan and Rubin 1991).
    """
    n_fillings, mean = len(estimates), estimates.mean(axis=0)
    for size, own in pairs.by_size().items() if n_fillings > 1 else ():
        spread = (estimates - mean)[:, pairs.entries_of(own)].transpose(1, 2, 0)
        between = np.linalg.solve(within[size], spread @ spread.mT / n_fillings)
        ratio = between.trace(axis1=1, axis2=2) / size
        loss = np.maximum(ratio / (1 + ratio), losses[own])
        n_apart = np.maximum(n_fillings / _correlation_time(loss), 1.5)
        ratio *= (n_apart + 1) / (n_apart - 1)
        within[size] = within[size] * (1 + ratio)[:, None, None]
        unsure = (ratio / (1 + ratio)) ** 2 / (size * (n_apart - 1))
        freedom[own] = 1 / (1 / freedom[own] + unsure)
    return mean
