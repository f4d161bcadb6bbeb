import numpy as np
import pandas as pd
import pytest
from cases import UNITS, both_units, with_gaps
from numpy.testing import assert_allclose
from scipy.special import expit

import boltzmann as bz
from boltzmann.training import stacking

RNG = np.random.default_rng(0)
ROWS = 1.0 * ((RNG.random((400, 2)) < 0.5).repeat(4, axis=1) != (RNG.random((400, 8)) < 0.1))
GRAPH = bz.Graph.layered(8, 4, 3, 2)


@both_units
def test_each_layer_keeps_its_mean_input_and_training_goes_on(units, monkeypatch):
    fits, off = [], UNITS[units]
    monkeypatch.setattr(
        stacking, "train", lambda *a, **k: fits.append(bz.train(*a, **k)) or fits[-1]
    )
    rows, blank = off + (1 - off) * ROWS, bz.BoltzmannMachine(GRAPH, units=units)
    deep = bz.stack_rbms(blank, rows, epochs=150, seed=0)
    values, fields = [rows], []
    for rbm in (fit.model for fit in fits):
        fields.append(values[-1] @ rbm.weights + rbm.hidden_biases)
        values.append(off + (1 - off) * expit((1 - off) * fields[-1]))
    inputs = np.hstack(values).mean(axis=0) @ deep.couplings + deep.biases
    assert_allclose(inputs[8:], np.hstack(fields).mean(axis=0), atol=1e-9)
    assert_allclose(deep.couplings[8:12, 12:15], fits[1].model.weights / 2)

    tuned, fresh = (bz.train(m, rows, epochs=2, checks=False, seed=0).model for m in (deep, blank))
    assert bz.log_likelihood(tuned, rows).value > bz.log_likelihood(fresh, rows).value + 0.5


def test_frames_gaps_weights_and_grey_levels_pass_through():
    frame = pd.DataFrame(with_gaps(0.1 + 0.8 * ROWS, 0.05), columns=list("abcdefgh"))
    weights = pd.Series(RNG.random(400))
    options = {"validation": frame[:50], "grey_levels": True, "epochs": 3, "checks": False}
    first, second = (
        bz.stack_rbms(bz.BoltzmannMachine(GRAPH), frame, sample_weight=each, seed=0, **options)
        for each in (weights[::-1], weights.to_numpy())
    )
    assert first == second
    assert (first.names, first.is_trained) == (tuple("abcdefgh"), True)


def test_bad_stacks_name_the_cause():
    with pytest.raises(ValueError, match="layered"):
        bz.stack_rbms(bz.FullBM(8, 2), ROWS)
    with pytest.raises(TypeError, match="no option checkpoint"):
        bz.stack_rbms(bz.BoltzmannMachine(GRAPH), ROWS, checkpoint="run.bm")
