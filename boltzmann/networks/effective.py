"""The couplings among the visible units of any machine."""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.costs import CHEAP_TERMS
from boltzmann.inference.coupling_scores import linear_response
from boltzmann.inference.pseudo import effective_couplings
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.sampling.equilibrium import draw_equilibrium, warn_of_draws
from boltzmann.structure.graph import Graph
from boltzmann.structure.rows import Rows
from boltzmann.structure.states import States
from boltzmann.training.examples import Examples

# The rows over which effective couplings are averaged: the fewest, and the most.
_FEWEST_AVERAGED, _MOST_AVERAGED = 200, 5000


class Effective(NamedTuple):
    """A 0/1 model whose visible units' log odds are cheap, and the examples as it fills them.

    Its `couplings` are a dense or a sparse matrix over the visible units.
    """

    model: BoltzmannMachine
    states: States
    couplings: Any


def effective_on(model: BoltzmannMachine, examples: Examples, setting: Setting) -> Effective:
    """Sum the hidden units out. Where they are too many, a pairwise machine stands in."""
    model = model.to_binary()
    n, states = model.graph.n_visible, examples.rows.states(model.n_units)
    if examples.rows.has_gaps:
        gappy = np.flatnonzero(~examples.rows.is_complete)
        drawn, problems = draw_equilibrium(model, states.take(gappy), setting)
        warn_of_draws(problems)
        states = states.with_rows([(gappy, drawn)])
    if not model.n_hidden:
        return Effective(model, states, model.sparse_couplings)
    filled = Rows.visible_in(states, n)
    typical = filled.take(examples.evenly(min(len(examples), _MOST_AVERAGED)))
    n_affordable = CHEAP_TERMS / (n * model.hidden_sum.n_terms)
    if n_affordable >= max(n * min(_FEWEST_AVERAGED, typical.n_rows), len(examples)):
        averaged = typical.spread(int(n_affordable / n))
        return Effective(model, states, effective_couplings(model, averaged, progress=False))
    couplings = linear_response(model, typical)(model.graph.visible, model.graph.visible)
    pairwise = pairwise_machine(model, couplings)
    independent = examples.independent(model.unit_type)
    biases = independent.biases - pairwise.couplings @ independent.chances
    pairwise = pairwise.with_parameters(np.r_[biases, pairwise.parameters[n:]])
    return Effective(pairwise, examples.rows.states(n).where(filled.states(n)), couplings)


def pairwise_machine(like: BoltzmannMachine, couplings: Any) -> BoltzmannMachine:
    """Make the full machine with a model's visible units, dense couplings and no biases."""
    machine = like.on_other_graph(Graph.full(like.n_visible))
    return machine.with_parameters(np.r_[machine.biases, couplings[machine.graph.edges()]])
