import functools

import numpy as np
import pytest
from cases import coin_rows, planted
from test_defaults import parity, two_parties

import boltzmann as bz
from boltzmann.sampling.engine import Setting
from boltzmann.training.calibration import probed, weighed
from boltzmann.training.examples import read_examples
from boltzmann.training.tuning.verdict import _stray_mode


@pytest.mark.parametrize("n", [6, 60])
def test_a_model_worse_than_independent_units_is_reported(n):
    with pytest.warns(
        bz.ReliabilityWarning, match="worse than independent.*learning rate"
    ) as caught:
        fit = bz.train(
            bz.RBM(n, n), coin_rows(200, n), method=bz.CD(), optimizer=bz.SGD(20), epochs=9, seed=0
        )
    assert fit.problems == (str(caught[0].message),)


@pytest.mark.filterwarnings("ignore:The model is worse")
def test_chains_that_have_stopped_mixing_are_reported():
    data = np.repeat(coin_rows(200, 1), 30, axis=1)
    stiff = bz.FullBM.from_couplings(1 - np.eye(30), np.full(30, -14.5))
    with pytest.warns(bz.ReliabilityWarning, match="stopped mixing.*Tempering"):
        bz.train(
            stiff, data, method=bz.PCD(10), optimizer=bz.SGD(1e-4), epochs=20, batch_size=50, seed=0
        )


@pytest.mark.filterwarnings("ignore::boltzmann.ReliabilityWarning")
@pytest.mark.parametrize(("hidden_bias", "is_heavy"), [(-115, True), (-140, False)])
def test_a_mode_far_from_the_data_is_reported_if_it_holds_the_probability(hidden_bias, is_heavy):
    # With the hidden unit on, log Z is the bias plus 131.3. With it off, it is 4.9.
    biases = {"visible_biases": np.full(100, -3.0), "hidden_biases": [hidden_bias]}
    model = bz.RBM.from_weights(np.full((100, 1), 4.0), **biases)
    data = np.random.default_rng(0).random((300, 100)) < 0.05
    fit = bz.train(model, data, method=bz.PCD(1, 8), optimizer=bz.SGD(1e-7), seed=0)
    assert any("far from the data" in problem for problem in fit.problems) == is_heavy


def test_new_rows_are_not_strays_where_few_rows_flatter_independent_units():
    rows = np.random.default_rng(0).random((50, 20_000)) < 0.3
    W, biases = np.zeros((20_000, 1)), np.full(20_000, np.log(0.3 / 0.7))
    truth = bz.RBM.from_weights(W, visible_biases=biases)
    examples, setting = read_examples(truth, "data", rows), Setting(0)
    weigh = functools.cache(
        lambda: weighed(truth, probed(truth, examples.rows, setting, 3), 16, setting, 2)
    )
    assert _stray_mode(truth, examples, setting, weigh) is None


def test_an_lbfgs_run_that_stopped_short_is_reported():
    _, data, _ = planted(("full", 8, 0), 500)
    with pytest.warns(bz.ReliabilityWarning, match="not converged.*max_iterations"):
        bz.train(bz.FullBM(8), data, method=bz.Exact(max_iterations=1), seed=0)


@pytest.mark.parametrize(
    ("model", "penalty", "advice"),
    [
        (bz.FullBM(3), None, "takes hidden units"),
        (bz.RBM(3, 8), bz.Penalty(weight_decay=10), "Lower the penalty"),
    ],
)
def test_a_fit_no_better_than_independent_units_is_reported(model, penalty, advice):
    with pytest.warns(bz.ReliabilityWarning, match=f"no better than independent.*{advice}"):
        bz.train(model, np.tile(parity(3), (200, 1)), penalty=penalty, seed=0)


def test_independent_columns_raise_no_alarm():
    assert not bz.train(bz.RBM(8, 3), coin_rows(500, 8), seed=0).problems


def test_means_that_miss_the_data_are_reported():
    # The right modes, with odds of e⁻⁸ where the data has even ones. No chain can cross.
    W, biases = np.full((100, 1), 4.4), {"visible_biases": np.full(100, -2.2)}
    model = bz.RBM.from_weights(W, hidden_biases=[-228], **biases)
    options = {"method": bz.PCD(10, 128), "optimizer": bz.SGD(1e-7), "checks": "quiet", "seed": 0}
    fit = bz.train(model, two_parties(100, 100), **options)
    assert any("means miss" in each and "calibrate=True" in each for each in fit.problems)
