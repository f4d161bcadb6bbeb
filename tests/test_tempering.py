import numpy as np
import pytest
from cases import coin_rows, every_topology, pair
from known_models import curie_weiss
from numpy.testing import assert_allclose, assert_array_equal
from test_gradient import as_vector, standard_errors_off

import boltzmann as bz


def two_modes():
    """All on and all off, each far likelier than anything between, at odds of about 3 to 1."""
    model, _ = curie_weiss(30, 0.6, -0.3 * 29 + np.log(3) / 30)
    return model


@every_topology
def test_the_coldest_rung_has_the_exact_distribution(shape, device):
    model, ref = pair(shape, scale=3)
    clamp = np.tile(np.r_[1, np.full(ref.n - 1, np.nan)], (5000, 1))
    options = {"tempering": bz.ParallelTempering(4, 24), "beta": 0.9, "seed": 0, "device": device}
    run = bz.sample(model, n_sweeps=30, start="random", clamp=clamp, **options)
    assert ref.p_value(run.states, ref.probabilities(0.9, clamp[0])) > 1e-4


def test_tempering_gets_the_weights_of_modes_that_gibbs_cannot_leave(device):
    options = {"start": np.zeros(30), "moments": True, "burn_in": 500, "seed": 0, "device": device}
    assert bz.sample(two_modes(), 50, 2500, **options).moments.means.max() < 0.01
    run = bz.sample(two_modes(), 50, 2500, tempering=True, **options)
    assert_allclose(run.moments.means, 0.75, atol=0.03)
    ladder = run.tempering
    assert ladder.betas[[0, -1]].tolist() == [1, 0]
    assert np.ptp(ladder.swap_rates) < 0.2 < ladder.swap_rates.min()
    assert ladder.round_trips.min() > 10


@pytest.mark.small
def test_round_trips_on_a_flat_ladder_take_twice_its_length(device):
    tempering = bz.ParallelTempering(6, tuning_sweeps=0)
    run = bz.sample(bz.FullBM(3), 2, 120, tempering=tempering, seed=0, device=device)
    assert_array_equal(run.tempering.swap_rates, 1)
    # Each of 6 replicas needs 12 swaps for a trip, and their first trips start late.
    assert 60 - 8 <= run.tempering.round_trips.min() <= 60


@pytest.mark.small
def test_a_tempered_run_can_be_continued(device):
    model, _ = pair(("rbm", 20, 9))
    options = {"tempering": bz.ParallelTempering(5, 20), "device": device}
    whole, first = (bz.sample(model, 7, n, seed=3, **options) for n in (50, 21))
    second = bz.sample(model, n_sweeps=29, start=first, **options)
    own = bz.ParallelTempering(ladder=[1, 0.9, 0.8, 0.7, 0], tuning_sweeps=0)
    assert (
        bz.sample(model, n_sweeps=1, start=first, tempering=own, device=device).tempering.betas[1]
        == 0.9
    )
    assert_array_equal(second.states, whole.states)
    assert_array_equal(second.tempering.round_trips, whole.tempering.round_trips)


@pytest.mark.parametrize("shape", [("rbm", 4, 3), ("full", 4, 3)], ids=str)
def test_tempered_chains_give_the_likelihood_gradient(shape, device):
    model, ref = pair(shape)
    rows = coin_rows(11, 4)
    expected, method = as_vector(model, *ref.gradient(rows)), bz.Tempering(20, 500, 3)
    assert standard_errors_off(model, np.tile(rows, (50, 1)), method, expected, device).max() < 5


def test_tempering_learns_the_weights_of_far_modes(device):
    rng = np.random.default_rng(0)
    data = (rng.random((2000, 1)) < 0.8) != (rng.random((2000, 20)) < 0.01)
    options = {
        "method": bz.Tempering(1, 64, 8),
        "optimizer": bz.Adam(0.15, beta1=0),
        "epochs": 200,
        "seed": 0,
        "device": device,
    }
    fit = bz.train(bz.RBM(20, 2), data, **options)
    best = (np.log(0.8) * 0.8 + np.log(0.2) * 0.2) + 20 * (
        np.log(0.99) * 0.99 + np.log(0.01) * 0.01
    )
    assert bz.log_likelihood(fit.model, data).value > best - 0.1
    assert fit.history["swap_rate"][-1] > 0.1
