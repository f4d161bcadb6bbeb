import numpy as np
import pandas as pd
import pytest
from cases import both_units, coin_rows, every_topology, pair, with_gaps
from numpy.testing import assert_allclose, assert_array_equal
from test_gradient import as_vector, standard_errors_off

import boltzmann as bz


def expected_fill(ref, rows):
    means = np.array([ref.moments(row)[0][: ref.n_visible] for row in rows])
    return np.where(np.isnan(rows), (means - ref.off) / (1 - ref.off), rows)


@every_topology
@both_units
def test_the_exact_gradient_sums_missing_cells_out(shape, units):
    model, ref = pair(shape, units)
    for share in (0, 0.3):
        rows = with_gaps(coin_rows(25, ref.n_visible, ref.off), share)
        got = bz.gradient(model, rows, method=bz.Exact()).vector
        assert_allclose(got, as_vector(model, *ref.gradient(rows)), atol=1e-11)


@every_topology
def test_sampled_gradients_sample_missing_cells_out(shape, device):
    model, ref = pair(shape)
    rows = with_gaps(coin_rows(11, ref.n_visible), 0.3)
    data, method = np.tile(rows, (100, 1)), bz.PCD(30, n_chains=1000)
    for filled, agrees in ((rows, True), (np.nan_to_num(rows), False)):
        expected = as_vector(model, *ref.gradient(filled))
        assert (standard_errors_off(model, data, method, expected, device).max() < 5) == agrees


@every_topology
@both_units
def test_imputed_probabilities_are_exact_where_that_is_cheap(shape, units):
    model, ref = pair(shape, units)
    rows = with_gaps(coin_rows(40, ref.n_visible, ref.off), 0.4)
    assert_allclose(bz.impute(model, rows), expected_fill(ref, rows), atol=1e-11)
    assert_allclose(bz.impute(model, rows[3]), expected_fill(ref, rows)[3], atol=1e-11)


@pytest.mark.parametrize("shape", [("rbm", 6, 4), ("full", 6, 3)], ids=str)
def test_sampled_imputation_matches_enumeration(shape, device, monkeypatch):
    monkeypatch.setattr("boltzmann.backends.costs.CHEAP_TERMS", 0)
    model, ref = pair(shape, "spin")
    rows = with_gaps(coin_rows(40, 6, -1), 0.5)
    errors = bz.impute(model, rows, seed=0, device=device) - expected_fill(ref, rows)
    assert 0 < abs(errors).max() < 0.08

    row = np.array([1, np.nan, np.nan, -1, np.nan, np.nan])
    draws = bz.impute(model, [row], n_draws=3000, seed=0, device=device)[:, 0]
    visible = ref.probabilities(clamp=row).reshape(2**6, -1).sum(axis=1)
    assert ref.p_value(draws, visible) > 1e-4


@pytest.mark.parametrize("shape", [("rbm", 6, 3), ("semi", 6, 2), ("full", 6, 0)], ids=str)
@both_units
def test_rows_with_gaps_of_their_own_are_summed_and_drawn_together(shape, units, monkeypatch):
    model, ref = pair(shape, units)
    rows = coin_rows(3, 6, ref.off)
    rows[0, [0, 2, 5]] = rows[1, [1, 2, 3]] = rows[2, 4] = np.nan
    log_z = bz.log_partition(model)
    monkeypatch.setattr("boltzmann.models.patterns.Elimination", None)
    assert_allclose(bz.log_likelihood(model, rows, method=log_z).per_row, ref.log_likelihood(rows))
    states = bz.sample(model, n_sweeps=0, clamp=np.tile(rows, (2000, 1)), seed=0).states
    for i, row in enumerate(rows):
        assert ref.p_value(states[i::3], ref.probabilities(clamp=row)) > 1e-4
        assert ref.p_value(states[i::3], ref.probabilities(0.5, clamp=row)) < 1e-4


def test_a_frame_comes_back_with_its_own_labels_and_order():
    model, ref = pair(("rbm", 4, 3))
    rows = with_gaps(coin_rows(6, 4), 0.4)
    frame = pd.DataFrame(rows, index=list("uvwxyz"), columns=list("abcd"))[list("dbac")]
    named = model.with_names("abcd")
    filled = bz.impute(named, frame)
    assert list(filled) == list("dbac")
    assert list(filled.index) == list("uvwxyz")
    assert_allclose(filled[list("abcd")], expected_fill(ref, rows))
    for draw in bz.impute(named, frame, n_draws=2, seed=0):
        assert_array_equal(draw.where(frame.notna()), frame)
        assert draw.isin([0, 1]).all(axis=None)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0, 0.2])
def test_a_planted_machine_is_recovered_with_an_error_that_falls_as_the_root_of_the_rows(share):
    truth, _ = pair(("full", 100, 0), scale=0.2)
    draws = bz.sample(truth, 64_000, 60, seed=0).states
    errors = []
    for n_rows in (4000, 16_000, 64_000):
        data = with_gaps(draws[:n_rows], share)
        fit = bz.train(bz.FullBM(100), data, penalty=bz.Penalty(), seed=0)
        errors.append(np.sqrt(np.mean((fit.model.parameters - truth.parameters)[100:] ** 2)))
    print(errors)
    assert_allclose(np.diff(np.log(errors)) / np.log(4), -0.5, atol=0.07)


@pytest.mark.parametrize("names", [None, (2, 0, 3, 1)])
def test_numbered_columns_are_aligned_by_their_numbers(names):
    model, ref = pair(("rbm", 4, 3))
    rows = with_gaps(coin_rows(6, 4), 0.3)
    frame = pd.DataFrame(rows, columns=names)
    for order in ([0, 1, 2, 3], [3, 2, 1, 0]):
        got = bz.log_likelihood(model.with_names(names), frame[order])
        assert_allclose(got.per_row, ref.log_likelihood(rows))
        filled = bz.impute(model.with_names(names), frame[order])
        assert_allclose(filled[frame.columns], expected_fill(ref, rows))


@pytest.mark.parametrize("share", [0.001, 0.5])
def test_gaps_do_not_hide_a_failed_fit(share):
    data, options = with_gaps(coin_rows(1200, 12), share), {"method": bz.CD(), "epochs": 2}
    with pytest.warns(bz.ReliabilityWarning, match="worse than independent"):
        bz.train(bz.RBM(12, 2), data, optimizer=bz.SGD(50), seed=0, **options)
