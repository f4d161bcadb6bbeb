import tracemalloc
import warnings

import numpy as np
import pytest
from cases import both_units, coin_rows, every_topology, pair, with_gaps
from known_models import calibration_set, chain, curie_weiss, wide_rbm
from numpy.testing import assert_allclose

import boltzmann as bz


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bz.ReliabilityWarning)
        return function(*arguments, **options)


@every_topology
@both_units
def test_weights_are_unbiased_however_short_the_run(shape, units, kernel):
    model, ref = pair(shape, units)
    estimate = quietly(bz.log_partition, model, method=bz.AIS(40_000, 3), seed=0, device=kernel)
    assert abs(estimate.value - ref.log_z()) < 4 * estimate.stderr < 0.08


@pytest.mark.parametrize("make", [lambda: wide_rbm(0, 0.15, 130, 10), lambda: chain(0, 0.5, 200)])
def test_the_default_run_reaches_its_precision(make, device):
    model, truth = make()
    estimate = bz.log_partition(model, method=bz.AIS(), seed=1, device=device)
    assert (estimate.method, estimate.reliable) == ("AIS", True)
    assert abs(estimate.value - truth) < 4 * estimate.stderr < 0.15
    assert 64 < estimate.ess <= 128
    assert set(estimate.per_chain) > {"forward", "all on", "all off", "quenched random states"}


@pytest.mark.parametrize("every", [pytest.param(1, marks=pytest.mark.slow), 11])
def test_intervals_of_reliable_results_cover_the_truth(every, request):
    fitted = request.getfixturevalue("fitted") if every == 1 else ()
    method, results = bz.AIS(max_temperatures=None if every == 1 else 5000), []
    for seed, (kind, model, truth) in enumerate(calibration_set(every, fitted)):
        got = quietly(bz.log_partition, model, method=method, seed=seed)
        covers, half_width = got.low <= truth <= got.high, (got.high - got.low) / 2
        results.append((kind == "weak", got.reliable, covers, abs(got.value - truth), half_width))
    weak, reliable, covers, errors, half_widths = map(np.array, zip(*results, strict=True))
    figures = {
        "models": len(results),
        "coverage": covers[reliable].mean(),
        "worst error": errors[reliable].max(),
        "weak and reliable": reliable[weak].mean(),
        "weak half-width": np.median(half_widths[weak]),
        "strong and reliable": reliable[~weak].mean(),
    }
    print(figures)
    assert figures["models"] >= 200 // every
    assert figures["coverage"] >= (0.93 if every == 1 else 0.9)
    assert figures["worst error"] <= 0.3
    assert figures["weak and reliable"] >= 0.9
    assert figures["weak half-width"] < 0.1
    assert figures["strong and reliable"] >= 0.95


def test_a_missed_mode_is_caught_by_reverse_runs_from_elsewhere(device, only_the_low_mode):
    model, truth = curie_weiss()
    assert_allclose(truth, 23.38, atol=0.005)
    low_mode = np.random.default_rng(0).random((200, 100)) < 0.035
    with pytest.warns(bz.ReliabilityWarning, match="missed a mode"):
        got = bz.log_partition(model, low_mode, method=bz.AIS(64, 300), seed=0, device=device)
    assert_allclose([got.value, got.per_chain["the data"].mean()], 3.4, atol=0.15)
    assert got.high > truth
    assert "UNRELIABLE" in str(got)
    assert "UNRELIABLE" in f"{got:.2f}"


@pytest.mark.parametrize("shape", [("rbm", 9, 5), ("full", 12, 0), ("sparse", 14, 0)], ids=str)
def test_huge_weights_are_exact_and_ais_is_right_or_says_so(shape):
    for seed in range(3):
        model, ref = pair(shape, scale=1000, seed=seed)
        assert_allclose(bz.log_partition(model).value, ref.log_z(), rtol=1e-12)
        got = quietly(bz.log_partition, model, method=bz.AIS(max_temperatures=3000), seed=seed)
        assert not got.reliable or abs(got.value - ref.log_z()) < 1


@every_topology
def test_weights_do_not_depend_on_how_a_run_is_cut_into_calls(shape, kernel, monkeypatch):
    model, options = pair(shape)[0], {"method": bz.AIS(16, 150), "seed": 0, "device": kernel}
    whole = quietly(bz.log_partition, model, **options)
    monkeypatch.setattr("boltzmann.sampling.annealing._MOST_STEPS_PER_CALL", 1)
    cut = quietly(bz.log_partition, model, **options)
    assert_allclose(cut.per_chain["forward"], whole.per_chain["forward"], atol=1e-4)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_temperatures():
    model, peaks = pair(("rbm", 4, 3))[0], []
    for n_temperatures in (10, 200_000, 400_000):
        tracemalloc.start()
        quietly(bz.log_partition, model, method=bz.AIS(2, n_temperatures), seed=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 50_000


@every_topology
@both_units
def test_rows_with_gaps_get_the_likelihood_of_their_observed_cells(shape, units):
    model, ref = pair(shape, units)
    rows = with_gaps(coin_rows(30, ref.n_visible, ref.off), 0.4)
    rows[0] = np.nan
    got = bz.log_likelihood(model, rows)
    assert got.method == "exact"
    assert_allclose(got.per_row, ref.log_likelihood(rows), atol=1e-11)


@pytest.mark.parametrize("shape", [("full", 5, 7), ("deep", 4, 8), ("rbm", 7, 4), ("sparse", 8, 4)])
def test_clamped_ais_matches_enumeration(shape, kernel, monkeypatch):
    model, ref = pair(shape)
    rows = with_gaps(coin_rows(150, ref.n_visible), 0.3 * (shape[0] != "full"))
    log_z = bz.log_partition(model)
    monkeypatch.setattr("boltzmann.backends.costs.CHEAP_TERMS", 0)
    got = bz.log_likelihood(model, rows, method=log_z, seed=0, device=kernel)
    errors = got.per_row - ref.log_likelihood(rows)
    assert (got.method, got.reliable) == ("clamped AIS", True)
    assert got.value - got.high - got.stderr < errors.mean() < got.value - got.low + got.stderr
    assert abs(errors).max() < 0.4
    assert got.stderr < 0.03 < got.row_stderr


def test_clamped_ais_weighs_two_modes_of_the_hidden_units():
    model, log_z = curie_weiss(80, 0.15, -5.9)
    model = bz.FullBM.from_couplings(model.couplings, model.biases, n_hidden=79)
    sums = [curie_weiss(79, 0.15, -5.9 + 0.15 * on)[1] - 5.9 * on for on in (0, 1)]
    got = bz.log_likelihood(model, [[0], [1]], seed=0)
    assert got.method == "clamped AIS and AIS"
    assert_allclose(got.per_row, np.subtract(sums, log_z), atol=0.1)


@pytest.mark.parametrize(("strength", "is_glassy"), [(0.1, False), (10, True)])
def test_clamped_ais_says_when_the_hidden_units_are_a_glass(strength, is_glassy, monkeypatch):
    monkeypatch.setattr("boltzmann.sampling.rowwise._MOST_TEMPERATURES", 100)  # to give up sooner
    upper = np.triu(np.random.default_rng(0).normal(0, strength * 500**-0.5, (500, 500)), 1)
    model = bz.FullBM.from_couplings(upper + upper.T, n_hidden=499, units="spin")
    got = quietly(bz.log_likelihood, model, [[-1], [1]], method=bz.AIS(16, 10), seed=0)
    assert any("each row's sum" in problem for problem in got.problems) == is_glassy
    assert (np.ptp(got.per_row) > 1) == is_glassy  # by symmetry the two rows are equally likely


def test_log_z_of_another_model_is_refused():
    (model, _), (other, _) = pair(("rbm", 4, 3)), pair(("rbm", 4, 3), seed=1)
    with pytest.raises(ValueError, match="this model's log Z"):
        bz.log_likelihood(model, coin_rows(2, 4), method=bz.log_partition(other))
    path, star = (
        bz.BoltzmannMachine.from_edges(e, 3, np.zeros(4))
        for e in ([(0, 1), (2, 3)], [(0, 1), (0, 2)])
    )
    with pytest.raises(ValueError, match="this model's log Z"):
        bz.log_likelihood(path, coin_rows(2, 4), method=bz.log_partition(star))
    with pytest.raises(bz.TooLargeError, match=r"bz\.AIS"):
        bz.log_partition(bz.RBM(50, 50), method="exact")


@every_topology
@both_units
def test_the_mean_field_bound_is_a_bound_and_is_tight_for_independent_units(shape, units):
    model, ref = pair(shape, units)
    rows = coin_rows(20, ref.n_visible, ref.off)
    slack = ref.log_likelihood(rows) - bz.mean_field_bound(model, rows).per_row
    assert slack.min() > -1e-9
    assert slack.max() < (1e-8 if model.graph.hidden_are_independent else 0.4)


@every_topology
@both_units
def test_effective_couplings_are_second_differences_of_the_free_energy(shape, units):
    model, ref = pair(shape, units)
    rows, expected = coin_rows(9, ref.n_visible, ref.off), np.zeros((ref.n_visible,) * 2)
    for i, j in np.argwhere(~np.eye(ref.n_visible, dtype=bool)):
        for a, b in np.ndindex(2, 2):
            changed = rows.copy()
            changed[:, [i, j]] = np.where([a, b], 1, ref.off)
            expected[i, j] -= (-1) ** (a + b) * ref.free_energy(changed).mean() / (1 - ref.off) ** 2
    assert_allclose(bz.effective_couplings(model, rows), expected, atol=1e-10)
