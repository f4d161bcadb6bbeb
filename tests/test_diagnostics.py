import itertools

import numpy as np
import pytest
from cases import both_units, pair, planted, with_gaps
from numpy.testing import assert_allclose, assert_array_equal
from test_tempering import two_modes

import boltzmann as bz


@both_units
@pytest.mark.parametrize("shape", [("rbm", 70, 5), ("sparse", 130, 0)], ids=str)
@pytest.mark.small
def test_streamed_moments_equal_those_of_the_draws(shape, units, device, monkeypatch):
    monkeypatch.setattr("boltzmann.sampling.recorder._WORDS_PER_CALL", 700)
    model, _ = pair(shape, units, scale=0.5)
    options = {"start": "random", "thin": 2, "burn_in": 7, "seed": 0, "device": device}
    kept = bz.sample(model, 33, 100, draws=True, energies=True, **options)
    x = kept.draws.reshape(-1, model.n_units).astype(float)
    for kind in ("edges", True):
        run = bz.sample(model, 33, 100, moments=kind, **options)
        assert run.draws is run.energies is None
        assert_allclose(run.moments.means, x.mean(axis=0), atol=1e-12)
        assert_allclose(run.moments.edge_pairs, (x.T @ x / len(x))[model.graph.edges()], atol=1e-12)
        assert_allclose(run.moments.energy, kept.energies.mean())
        assert_allclose(run.moments.energy_variance, kept.energies.var())
    assert_allclose(run.moments.covariances, np.cov(x.T, bias=True), atol=1e-12)


def test_the_autocorrelation_time_of_two_coupled_spins():
    """Each sweep multiplies a spin's autocorrelation by tanh² J."""
    model = bz.FullBM.from_couplings([[0, 1.5], [1.5, 0]], units="spin")
    mixing, rho = bz.diagnose(bz.sample(model, 20, 10_000, draws=True, seed=0)), np.tanh(1.5) ** 2
    assert mixing.mixed
    assert_allclose(
        mixing.to_frame().loc[0, "autocorrelation_time"], (1 + rho) / (1 - rho), rtol=0.1
    )
    assert_allclose(mixing.r_hat, 1, atol=0.01)


def test_stuck_chains_are_reported_and_tempered_ones_pass():
    options = {"start": "random", "draws": True, "burn_in": 200, "seed": 0}
    stuck = bz.sample(two_modes(), 12, 1200, **options)
    mixing = bz.diagnose(stuck)
    assert "stuck in 2 different modes" in repr(mixing)
    assert not mixing.mixed
    assert len({*zip(mixing.modes, stuck.states.mean(axis=1).round(), strict=True)}) == 2
    assert bz.diagnose(bz.sample(two_modes(), 12, 1200, tempering=True, **options)).mixed


def test_clamped_units_one_chain_and_energies_alone_can_be_diagnosed():
    model, _ = pair(("rbm", 4, 3), scale=0.5)
    clamp = [1, np.nan, np.nan, np.nan]
    mixing = bz.diagnose(bz.sample(model, 1, 2001, clamp=clamp, draws=True, seed=0))
    assert mixing.mixed
    assert np.isnan(mixing.to_frame().loc[0]).all()
    assert bz.diagnose(bz.sample(model, 4, 500, energies=True, seed=0)).quantities == ("energy",)
    with pytest.raises(ValueError, match="draws"):
        bz.diagnose(bz.sample(model))


@both_units
def test_statistics_match_plain_numpy(units):
    model, train, test = planted(("rbm", 6, 3), 300, units)
    run, train = bz.sample(model, 500, 20, seed=0), with_gaps(train, 0.1)
    result = bz.check(run, train, test)
    for rows, side in ((run.visible.astype(float), "model"), (train, "train"), (test, "test")):
        assert_allclose(getattr(result["means"], side), np.nanmean(rows, axis=0))
        for name, order in (("pairs", 2), ("triplets", 3)):
            index = list(itertools.combinations(range(6), order))
            known = [rows[:, each][~np.isnan(rows[:, each]).any(axis=1)] for each in index]
            expected = [(x - x.mean(axis=0)).prod(axis=1).mean() for x in known]
            assert_array_equal(result[name].index, index)
            assert_allclose(getattr(result[name], side), expected, atol=1e-12)
        counts = (rows[~np.isnan(rows).any(axis=1)] == 1).sum(axis=1)
        assert_allclose(
            getattr(result["active units"], side), np.bincount(counts, minlength=7) / len(counts)
        )


def test_the_true_model_meets_the_yardstick_and_a_wrong_one_does_not():
    model, train, test = planted(("full", 8, 0), 4000)
    right, wrong = (
        bz.check(each, train, test, n_samples=20_000, seed=0).to_frame()["ratio"]
        for each in (model, model.with_parameters(0.7 * model.parameters))
    )
    assert right.max() < 2
    assert wrong["pairs"] > 3


def test_chains_that_never_move_have_not_mixed():
    frozen = bz.FullBM.from_couplings(6 * (1 - np.eye(10)), np.full(10, -27))
    assert not bz.diagnose(bz.sample(frozen, 8, 100, start=np.zeros(10), draws=True, seed=0)).mixed
