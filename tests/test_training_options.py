import numpy as np
import pytest
from cases import both_units, coin_rows, every_topology, pair, planted, with_gaps
from numpy.testing import assert_allclose, assert_array_equal
from reference import Reference
from scipy import sparse
from test_gradient import as_vector

import boltzmann as bz


def reference_of(model):
    return Reference(model.couplings, model.biases, model.n_visible, model.unit_type.off)


@every_topology
def test_exact_training_ends_where_the_penalised_gradient_is_zero(shape):
    units = "spin"
    truth, data, _ = planted(shape, 60, units)
    penalty, method = bz.Penalty(weight_decay=0.05, l1=0.03), bz.Exact(tolerance=1e-8)
    untrained = bz.BoltzmannMachine(truth.graph, units=units)
    model = bz.train(untrained, data, method=method, penalty=penalty, seed=0).model
    slopes, J = (
        as_vector(model, *reference_of(model).gradient(data)),
        model.parameters[model.n_units :],
    )
    left_over = slopes[model.n_units :] - 0.05 * J
    assert_allclose(slopes[: model.n_units], 0, atol=1e-4)
    assert_allclose(left_over[J != 0], 0.03 * np.sign(J[J != 0]), atol=1e-4)
    assert (abs(left_over[J == 0]) < 0.0301).all()


@both_units
@pytest.mark.parametrize(
    "shape", [("full", 5, 0), pytest.param(("sparse", 9, 0), marks=pytest.mark.slow)], ids=str
)
def test_the_pseudo_likelihood_gradient_matches_finite_differences(shape, units):
    model, ref = pair(shape, units)
    rows = coin_rows(30, ref.n, ref.off)

    def value(change):
        return (
            reference_of(model.with_parameters(model.parameters + change))
            .pseudo_likelihood(rows)
            .mean()
        )

    expected = [(value(step) - value(-step)) / 2e-5 for step in 1e-5 * np.eye(model.n_parameters)]
    assert_allclose(
        bz.gradient(model, rows, method=bz.PseudoLikelihood()).vector, expected, atol=1e-7
    )


def test_pseudo_likelihood_recovers_a_planted_model():
    truth, data, test = planted(("full", 6, 0), 5000)
    model = bz.train(bz.FullBM(6), data, method=bz.PseudoLikelihood(), seed=0).model
    assert bz.log_likelihood(model, test).value > bz.log_likelihood(truth, test).value - 0.02


def test_pseudo_likelihood_recovers_it_through_gaps_that_depend_on_known_cells():
    truth, data, _ = planted(("full", 6, 0), 20_000)
    gappy = data.astype(float)
    gappy[:, 1:] = np.where(data[:, :1], with_gaps(data[:, 1:], 0.6), with_gaps(data[:, 1:], 0.1))
    options = {"method": bz.PseudoLikelihood(), "epochs": 20, "seed": 0}
    model = bz.train(bz.FullBM(6), gappy, **options).model
    assert_allclose(reference_of(model).moments()[1], reference_of(truth).moments()[1], atol=0.015)
    slopes = bz.gradient(truth, gappy, method=bz.PseudoLikelihood(), seed=0).vector
    assert 0 < abs(slopes).max() < 0.02


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (bz.RBM(4, 2), {"method": bz.PseudoLikelihood()}, "has hidden units"),
        (bz.FullBM(4, 60), {"method": bz.Exact()}, "too large to finish.*PCD"),
        (bz.FullBM(4), {"method": bz.Exact(), "grey_levels": True}, "afresh"),
        (bz.FullBM(4), {"penalty": bz.Penalty(sparsity_target=0.1)}, "needs hidden units"),
        (bz.FullBM(4), {"sample_weight": -np.ones(9)}, "negative"),
        (bz.FullBM(4), {"sample_weight": np.ones(8)}, r"shape \(9,\)"),
    ],
)
def test_what_a_method_cannot_serve_is_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        bz.train(model, coin_rows(9, 4), **options)


def test_the_default_method_is_exact_only_where_that_is_cheap():
    options = {"penalty": bz.Penalty(weight_decay=1), "callbacks": [lambda fit: True], "seed": 0}
    assert bz.train(bz.FullBM(16), coin_rows(300, 16), **options).recipe.method == bz.Exact()
    assert isinstance(bz.train(bz.FullBM(30), coin_rows(300, 30), **options).recipe.method, bz.PCD)


def test_validation_picks_the_stopping_point():
    _, data, test = planted(("rbm", 6, 3), 25)
    options = {"optimizer": bz.Adam(0.1, schedule="constant"), "epochs": 200, "seed": 0}
    fit = bz.train(bz.RBM(6, 8), data, validation=test[:500], **options)
    curve = fit.history["validation_log_likelihood"]
    assert curve.max() > curve[-1] + 0.1
    assert_allclose(bz.log_likelihood(fit.model, test[:500]).value, curve.max())


@pytest.mark.parametrize("options", [{}, {"epochs": 600, "batch_size": 64}], ids=["exact", "pcd"])
def test_sample_weights_tilt_the_fit(options):
    _, ref = pair(("full", 6, 0))
    options = options | {"penalty": bz.Penalty(), "seed": 0}
    fit = bz.train(bz.FullBM(6), ref.all_states(), sample_weight=ref.probabilities(), **options)
    log_p = bz.log_likelihood(fit.model, ref.all_states()).per_row
    assert ref.probabilities() @ (np.log(ref.probabilities()) - log_p) < (
        0.01 if "epochs" in options else 1e-6
    )


def test_whole_number_weights_sparse_and_mapped_data_equal_the_plain_rows(tmp_path):
    rows, counts = coin_rows(50, 70), np.arange(50) % 3
    np.save(tmp_path / "rows.npy", repeated := rows.repeat(counts, axis=0))
    expected = bz.train(bz.RBM(70, 4), repeated, epochs=3, seed=0).model
    for data, weights in (
        (rows, counts),
        (sparse.coo_array(repeated), None),
        (np.load(tmp_path / "rows.npy", mmap_mode="r"), None),
    ):
        assert (
            bz.train(bz.RBM(70, 4), data, sample_weight=weights, epochs=3, seed=0).model == expected
        )


def test_grey_levels_are_drawn_afresh(device):
    levels = np.tile([0.1, 0.5, 0.8, 0.5], (16, 1))
    options = {"penalty": bz.Penalty(), "epochs": 2500, "seed": 0, "device": device}
    model = bz.train(bz.FullBM(4), levels, grey_levels=True, **options).model
    means, pairs = reference_of(model).moments()
    assert_allclose(means, levels[0], atol=0.02)
    assert abs(np.triu(pairs - np.outer(means, means), 1)).max() < 0.01
    with pytest.raises(ValueError, match="x / 255"):
        bz.train(bz.FullBM(4), 255 * levels, grey_levels=True)


@both_units
def test_a_sparsity_target_sets_the_hidden_activity(units, device):
    _, data, _ = planted(("rbm", 6, 3), 1000, units)
    penalty = bz.Penalty(sparsity_target=0.1)
    fit = bz.train(
        bz.RBM(6, 5, units=units), data, penalty=penalty, epochs=500, seed=0, device=device
    )
    assert_allclose(fit.model.hidden_probabilities(data).mean(axis=0), 0.1, atol=0.03)


@pytest.mark.small
@pytest.mark.parametrize(("n_updates", "n_warming"), [(None, 100), (60, 10)])
@pytest.mark.parametrize("is_trained", [False, True])
def test_l1_warms_up_in_an_untrained_model(is_trained, n_updates, n_warming, device):
    model = bz.FullBM.from_couplings(1 - np.eye(2)) if is_trained else bz.FullBM(2)
    options = {"penalty": bz.Penalty(l1=0.1, warm_up=True), "optimizer": bz.SGD(1.0)}
    trainer = bz.Trainer(model, np.eye(2), n_updates=n_updates, seed=0, device=device, **options)
    trainer.parameters = np.full(3, 10.0)
    for _ in range(20):
        trainer.step(np.zeros(3))
    shares = np.minimum(np.arange(1, 21) / (n_warming + 1) + is_trained, 1)
    assert_allclose(trainer.model.parameters, [10, 10, 10 - 0.1 * shares.sum()], rtol=1e-6)


def test_l1_leaves_exact_zeros_under_sgd(device):
    _, data, _ = planted(("sparse", 8, 0), 2000)
    options = {"optimizer": bz.SGD(0.2, centred=True), "epochs": 30, "seed": 0, "device": device}
    model = bz.train(bz.FullBM(8), data, penalty=bz.Penalty(l1=0.04), **options).model
    assert 0.3 < np.mean(model.parameters[8:] == 0) < 1


@pytest.mark.parametrize("method", [bz.PCD(3), bz.CD(3), bz.Tempering(1, 64, 3)], ids=str)
def test_averaging_keeps_the_zeros_of_l1(method):
    rows = np.random.default_rng(0).random((300, 12)) < 0.4
    exact, sampled = (
        bz.train(bz.FullBM(12), rows, penalty=bz.Penalty(l1=0.02), method=each, seed=0).model
        for each in (bz.Exact(), method)
    )
    is_zero = exact.parameters[12:] == 0
    assert 0.5 < is_zero.mean() < 0.95
    assert np.mean((sampled.parameters[12:] == 0) == is_zero) > 0.9


@pytest.mark.parametrize(
    "options", [{}, {"optimizer": bz.Adam(0.1), "epochs": 300}], ids=["exact", "adam"]
)
def test_constant_columns_keep_modest_probabilities(options):
    data = np.c_[coin_rows(200, 2), np.zeros(200), np.ones(200)]
    model = bz.train(bz.RBM(4, 2), data, seed=0, **options).model
    assert -16 < bz.log_likelihood(model, [0, 0, 1, 0]).value < -9


def test_callbacks_add_records_and_stop_the_run():
    callbacks = [
        lambda fit: {"top": fit.model.weights.max()},
        lambda fit: fit.history["epoch"][-1] == 3,
    ]
    fit = bz.train(
        bz.RBM(4, 2), coin_rows(50, 4), optimizer=bz.SGD(), epochs=9, callbacks=callbacks, seed=0
    )
    assert_array_equal(fit.history["epoch"], [0, 1, 2, 3])
    assert fit.history["top"][-1] == fit.model.weights.max()


def test_biases_can_have_their_own_rate():
    optimizer = bz.SGD(0.5, bias_factor=4)
    trainer = bz.Trainer(bz.FullBM(2).with_parameters([0, 0, 0]), [[0, 1]], optimizer=optimizer)
    trainer.step([1, 2, 3])
    assert trainer.model.parameters.tolist() == [2, 4, 1.5]
