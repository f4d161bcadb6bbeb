import numpy as np
import pytest
from cases import both_units, coin_rows, every_topology, model_of, pair
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import boltzmann as bz


@every_topology
@both_units
def test_scores_match_enumeration(shape, units):
    model, ref = pair(shape, units)
    rows = coin_rows(7, ref.n_visible, ref.off)
    log_z, likelihood = bz.log_partition(model), bz.log_likelihood(model, rows)
    assert_allclose(log_z.value, ref.log_z(), rtol=1e-12)
    assert (log_z.method, log_z.stderr, log_z.reliable) == ("exact", 0, True)
    assert log_z.low == log_z.value == log_z.high == float(log_z)
    assert_allclose(likelihood.per_row, ref.log_likelihood(rows), rtol=1e-11)
    assert_allclose(likelihood.value, ref.log_likelihood(rows).mean(), rtol=1e-11)
    pseudo = bz.pseudo_likelihood(model, rows)
    assert_allclose(pseudo.per_row, ref.pseudo_likelihood(rows), rtol=1e-11)


@pytest.mark.parametrize("n", [1, 2, 4, 5, 6, 7, 16])
@pytest.mark.parametrize("scale", [1, 1000])
def test_log_z_at_every_split_of_lanes_and_steps(n, scale):
    model, ref = pair(("full", n, 0), scale=scale)
    assert_allclose(bz.log_partition(model).value, ref.log_z(), rtol=1e-12)


@pytest.mark.parametrize("scale", [0, 0.2, 20, 90, 1000])
def test_only_the_smaller_side_of_an_rbm_is_enumerated(scale):
    rng = np.random.default_rng(0)
    W, b, c = (scale * rng.normal(size=shape) for shape in ((1300, 12), 1300, 12))
    h = (np.arange(2**12)[:, None] >> np.arange(12)) & 1
    expected = logsumexp(h @ c + np.logaddexp(0, h @ W.T + b).sum(axis=1))
    for model in (
        bz.RBM.from_weights(W, visible_biases=b, hidden_biases=c),
        bz.RBM.from_weights(W.T, visible_biases=c, hidden_biases=b),
    ):
        assert_allclose(bz.log_partition(model).value, expected, rtol=1e-12)


def test_likelihoods_add_up_to_one():
    model, ref = pair(("full", 8, 9))
    assert_allclose(logsumexp(bz.log_likelihood(model, ref.all_states(8)).per_row), 0, atol=1e-11)


def test_the_thread_count_does_not_change_log_z(threads):
    _, ref = pair(("full", 22, 0), scale=0.4)
    values = set()
    for n_threads in (1, 2, 3):
        threads(n_threads)
        values.add(bz.log_partition(model_of(ref)).value)
    assert len(values) == 1


@pytest.mark.parametrize("scale", [0.3, 30, 150, 1000])
@pytest.mark.parametrize("n_hidden", [15, 16, 700])
def test_pseudo_likelihood_of_a_wide_rbm_at_any_strength(scale, n_hidden):
    model, _ = pair(("rbm", 67, n_hidden), scale=scale)
    rows = coin_rows(35, 67)

    def log_p(v):
        return v @ model.visible_biases + np.logaddexp(
            0, v @ model.weights + model.hidden_biases
        ).sum(-1)

    gains = log_p(abs(rows[:, None] - np.eye(67))) - log_p(rows)[:, None]
    expected = -np.logaddexp(0, gains).sum(axis=1)
    assert_allclose(bz.pseudo_likelihood(model, rows).per_row, expected, rtol=1e-9)
