"""Pairs of a package model and its reference."""

import os
import subprocess
import sys

import numpy as np
import pytest
from reference import random_reference

import boltzmann as bz

SMALL = {
    "rbm": ("rbm", 4, 3),
    "visible": ("full", 6, 0),
    "full-hidden": ("full", 4, 3),
    "one-hidden": ("full", 5, 1),
    "semi": ("semi", 4, 3),
    "deep": ("deep", 3, 4),
    "sparse": ("sparse", 5, 2),
    "edgeless": ("edgeless", 3, 2),
}
UNITS = {"binary": 0, "spin": -1}

every_topology = pytest.mark.parametrize("shape", SMALL.values(), ids=SMALL)
both_units = pytest.mark.parametrize("units", UNITS)


def model_of(ref, topology=None):
    n_hidden, graph = ref.n - ref.n_visible, None
    if topology == "deep":
        graph = bz.Graph.layered(ref.n_visible, (n_hidden + 1) // 2, n_hidden // 2)
    kind = {"rbm": bz.RBM, "full": bz.FullBM}.get(topology, bz.BoltzmannMachine)
    units = "spin" if ref.off else "binary"
    return kind.from_couplings(ref.J, ref.b, n_hidden, units=units, offset=ref.offset, graph=graph)


def pair(shape, units="binary", scale=1.5, seed=0):
    ref = random_reference(*shape, scale=scale, off=UNITS[units], seed=seed)
    return model_of(ref, shape[0]), ref


def coin_rows(n_rows, n_units, off=0, seed=0):
    return np.random.default_rng(seed).choice([float(off), 1.0], (n_rows, n_units))


def visiting_order(model):
    """Each unit's turn in a sweep: its number, or on a sparse graph its greedy colour."""
    if not model.graph.is_sparse:
        return np.arange(model.n_units)
    colours = []
    for row in model.couplings:
        taken = {colours[j] for j in np.flatnonzero(row[: len(colours)])}
        colours.append(min(set(range(len(taken) + 1)) - taken))
    return np.array(colours)


def run_python(code, timeout=300, **environment):
    """Run code in a new interpreter, and return what it printed."""
    options = {"env": os.environ | environment, "timeout": timeout, "text": True}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, **options)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def with_gaps(rows, share, seed=0):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


def planted(shape, n_rows, units="binary"):
    """A model, and rows drawn from it for training and testing."""
    model, ref = pair(shape, units, scale=2.0)
    rows = ref.draw(n_rows + 4000, np.random.default_rng(0))[:, : ref.n_visible]
    return model, rows[:n_rows], rows[n_rows:]
