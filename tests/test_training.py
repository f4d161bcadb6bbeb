import numpy as np
import pytest
from cases import both_units, coin_rows, pair, planted
from numpy.testing import assert_allclose, assert_array_equal

import boltzmann as bz
from boltzmann.backends import get_backend
from boltzmann.training.batches import Batches
from boltzmann.training.examples import read_examples

CLASSIC = [("rbm", 6, 3), ("full", 6, 0), ("full", 6, 3)]
classic = pytest.mark.parametrize("shape", CLASSIC, ids=str)


def score(model, rows):
    return bz.log_likelihood(model, rows).value


@classic
@both_units
@pytest.mark.parametrize(
    "options",
    [
        {"penalty": bz.Penalty(weight_decay=1e-3)},
        {"epochs": 60},
        {"method": bz.CD(5), "optimizer": bz.Adam(0.03), "epochs": 60},
        {"method": bz.PCD(2), "optimizer": bz.SGD(0.1, 0.8, schedule="cosine"), "epochs": 150},
    ],
    ids=["exact", "pcd", "cd-adam", "pcd-sgd"],
)
def test_training_recovers_a_planted_model(shape, units, options, device):
    truth, data, test = planted(shape, 5000, units)
    untrained = bz.BoltzmannMachine(truth.graph, units=units)
    fit = bz.train(untrained, data, seed=0, device=device, **options)
    independent = score(
        bz.train(untrained, data, optimizer=bz.SGD(0), epochs=1, seed=0).model, test
    )
    assert score(truth, test) - independent > 0.15
    assert score(fit.model, test) > score(truth, test) - 0.03


def pinned_problem(units):
    """A model whose chains stay at all-off, so that its gradient is known and constant."""
    model, ref = pair(("full", 5, 0), units, scale=0.3)
    model = model.with_parameters(np.r_[np.full(5, -60.0), model.parameters[5:]])
    data = coin_rows(40, 5, ref.off)
    second = (data.T @ data / 40 - ref.off**2)[model.graph.edges()]
    return model, data, np.r_[data.mean(axis=0) - ref.off, second]


def five_steps(model, data, optimizer, penalty, device):
    options = {"method": bz.CD(1), "epochs": 5, "batch_size": 40, "seed": 0, "device": device}
    with pytest.warns(bz.ReliabilityWarning, match="worse than independent"):
        fit = bz.train(model, data, optimizer=optimizer, penalty=penalty, **options)
    return fit.model.parameters


@both_units
@pytest.mark.small
def test_sgd_momentum_decay_and_averaging_follow_their_formulas(units, device):
    model, data, gradient = pinned_problem(units)
    theta, velocity, path = model.parameters.copy(), 0, []
    for _ in range(5):
        velocity = 0.5 * velocity + gradient - 0.3 * np.r_[np.zeros(5), theta[5:]]
        theta = theta + 0.1 * velocity
        path.append(theta)
    penalty = bz.Penalty(weight_decay=0.3)
    assert_allclose(five_steps(model, data, bz.SGD(0.1, 0.5), penalty, device), theta, atol=2e-5)
    averaged = five_steps(model, data, bz.SGD(0.1, 0.5, average=0.6), penalty, device)
    assert_allclose(averaged, np.mean(path[2:], axis=0), atol=2e-5)


@pytest.mark.small
def test_adam_follows_its_formula(device):
    model, data, gradient = pinned_problem("binary")
    theta, m, v = model.parameters.copy(), 0, 0
    for t in range(1, 6):
        g = gradient - 2 * np.r_[np.zeros(5), theta[5:]]
        m, v = 0.8 * m + 0.2 * g, 0.9 * v + 0.1 * g * g
        rate = 0.1 * (1 - (t - 1) / 5)
        theta += rate * m / (1 - 0.8**t) / (np.sqrt(v / (1 - 0.9**t)) + 0.01)
    adam = bz.Adam(0.1, 0.8, 0.9, 0.01, centred=False)
    assert_allclose(
        five_steps(model, data, adam, bz.Penalty(weight_decay=2), device), theta, atol=2e-5
    )


@both_units
@pytest.mark.small
def test_the_centred_gradient_follows_its_formula(units, device):
    model, data, gradient = pinned_problem(units)
    off, (i, j) = model.unit_type.off, model.graph.edges()
    centre = off + (1 - off) * ((data == 1).sum(axis=0) + 1) / 42
    on_J = np.zeros((5, 5))
    on_J[i, j] = on_J[j, i] = gradient[5:] - centre[i] * gradient[j] - centre[j] * gradient[i]
    expected = model.parameters + 5 * 0.1 * np.r_[gradient[:5] - on_J @ centre, on_J[i, j]]
    assert_allclose(
        five_steps(model, data, bz.SGD(0.1, centred=True), None, device), expected, atol=3e-5
    )


@classic
def test_one_row_more_trains_as_well(shape, device):
    truth, data, test = planted(shape, 1001)
    options = {"optimizer": bz.SGD(0.2), "method": bz.PCD(1), "epochs": 60, "batch_size": 100}
    untrained = bz.BoltzmannMachine(truth.graph)
    even, odd = (
        np.mean(
            [
                score(bz.train(untrained, rows, seed=seed, device=device, **options).model, test)
                for seed in range(4)
            ]
        )
        for rows in (data[:1000], data)
    )
    assert odd > even - 0.01


@pytest.mark.parametrize("resident", [True, False])
def test_each_epoch_uses_each_row_once_in_even_batches(resident, monkeypatch):
    if not resident:
        monkeypatch.setattr("boltzmann.training.batches.RESIDENT_BYTES", 0)
    rows = read_examples(bz.FullBM(10), "data", (np.arange(1001)[:, None] >> np.arange(10)) & 1)
    batches = Batches(get_backend("cpu"), rows, 100, seed=0, shuffle=True, n_updates=1000)
    epochs = np.array([batches[update].on[:, 0] for update in range(330)]).reshape(30, 1001)
    assert_array_equal(np.sort(epochs), np.tile(np.arange(1001), (30, 1)))
    assert len(np.unique(epochs, axis=0)) == 30
    in_order = Batches(get_backend("cpu"), rows, 100, seed=0, shuffle=False, n_updates=13)
    assert_array_equal(in_order[12].on[:, 0], np.arange(91, 182))


@pytest.mark.parametrize("model", [bz.RBM(400, 270), bz.FullBM(130), bz.FullBM(100, 30)], ids=repr)
def test_the_thread_count_does_not_change_a_fit(model, threads):
    data, fits = coin_rows(500, model.n_visible), []
    for n_threads in (1, 2, 3):
        threads(n_threads)
        fits.append(bz.train(model, data, epochs=4, batch_size=150, seed=1).model)
    assert fits[0] == fits[1] == fits[2] != bz.train(model, data, epochs=4, seed=2).model


@both_units
def test_an_untrained_model_starts_from_the_column_means(units):
    on = np.random.default_rng(0).random((998, 4)) < [0, 0.2, 0.7, 1]
    model = bz.train(bz.FullBM(4, units=units), on, optimizer=bz.SGD(0), epochs=1).model
    assert_allclose(model.reconstruct(on[0]), (on.sum(axis=0) + 1) / 1000, rtol=1e-5)


@classic
def test_a_trained_model_continues_from_where_it_is(shape):
    model, data, _ = planted(shape, 100)
    after = bz.train(model, data, optimizer=bz.Adam(0), epochs=1).model
    assert type(after) is type(model)
    assert_allclose(after.parameters, model.parameters, atol=1e-5)


def test_the_history_has_one_record_per_epoch(capsys):
    truth, data, test = planted(("rbm", 6, 3), 600)
    fit = bz.train(truth, data, validation=test[:500], optimizer=bz.SGD(), epochs=4, progress=True)
    assert_array_equal(fit.history["epoch"], [0, 1, 2, 3, 4])
    best = fit.history["validation_score"][1:].argmax() + 1
    assert_allclose(fit.history["train_log_likelihood"][best], score(fit.model, data))
    assert_allclose(
        fit.history["validation_log_likelihood"][1:].max(), score(fit.model, test[:500])
    )
    assert_allclose(fit.history["coupling_rms"][best], np.sqrt(np.mean(fit.model.weights**2)))
    assert len(fit.history.to_frame()) == 5
    assert "training: 100%" in capsys.readouterr().err


def test_a_large_model_is_tracked_by_pseudo_likelihood():
    data = coin_rows(100, 50)
    fit = bz.train(bz.RBM(50, 50), data, epochs=2, seed=0)
    expected = bz.pseudo_likelihood(fit.model, data).value
    assert_allclose(fit.history["train_pseudo_likelihood"][-1], expected)


def test_divergence_stops_the_run():
    options = {"optimizer": bz.SGD(50), "penalty": bz.Penalty(weight_decay=1), "batch_size": 1}
    with pytest.raises(FloatingPointError, match="Lower the learning rate"):
        bz.train(bz.RBM(4, 2), coin_rows(100, 4), epochs=2, seed=0, **options)
