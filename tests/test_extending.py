"""The parts of training that a user can replace, against formulas and the plain reference."""

from dataclasses import dataclass

import numpy as np
import pytest
from cases import both_units, coin_rows, every_topology, pair, planted, with_gaps
from numpy.testing import assert_allclose, assert_array_equal
from test_gradient import as_vector
from test_training import pinned_problem
from test_training_options import reference_of

import boltzmann as bz

pytestmark = pytest.mark.filterwarnings("ignore::boltzmann.ReliabilityWarning")
TRUTH, DATA, VALID = planted(("rbm", 6, 3), 200)


class Resampled(bz.ModelTerm):
    def draw(self, model, data, state, seed):
        start = state.get("chains", data)
        state["chains"] = bz.sample(model, n_sweeps=1, start=start, seed=seed).states
        return state["chains"]


@dataclass(frozen=True)
class Momentum(bz.Optimizer):
    momentum: float = 0.5

    def direction(self, gradient, state):
        state["velocity"] = self.momentum * state.get("velocity", 0) + gradient
        return state["velocity"]


def ridge(strength, first=9):
    def penalty(parameters):
        parameters[:first] = 0
        return strength / 2 * parameters @ parameters, strength * parameters

    return penalty


def trained(model=None, data=DATA, **options):
    return bz.train(model or bz.RBM(6, 3), data, seed=0, **options)


@pytest.mark.parametrize("method", [bz.PCD(2, 7), bz.CD(1), bz.Tempering(1, 4, 3)], ids=str)
@pytest.mark.small
def test_a_loop_over_a_trainer_is_train(method, device):
    options = {"method": method, "optimizer": bz.Adam(average=0.5), "batch_size": 70}
    options |= {"penalty": bz.Penalty(l1=0.01), "device": device}
    trainer = bz.Trainer(bz.RBM(6, 3), DATA, n_updates=9, adapt_every=3, seed=0, **options)
    for _ in range(9):
        trainer.step(trainer.gradient())
    assert trainer.model == trained(epochs=3, checks=False, **options).model
    with pytest.raises(ValueError, match="n_updates=9"):
        trainer.step()


def test_chains_persist_between_gradients():
    """From data in one corner, one sweep is far from equilibrium, and many are not."""
    model, ref = pair(("full", 6, 0), scale=2.5)
    rows = ref.all_states()[[ref.probabilities().argmin()]]
    trainer = bz.Trainer(model, rows, method=bz.PCD(1, 20_000), seed=0)
    gradients = [trainer.gradient() for _ in range(60)]
    errors = np.abs(gradients - as_vector(model, *ref.gradient(rows))).max(axis=1)
    assert errors[0] > 0.05 > 0.015 > errors[-1]


@pytest.mark.small
def test_changes_to_the_parameters_reach_the_chains_however_they_are_made(device):
    trainer = bz.Trainer(bz.FullBM(3), np.eye(3), seed=0, device=device)
    shared = trainer.parameters
    for bias, mean in ((50, 1), (-50, 0)):
        shared[:3] = bias
        assert_allclose(trainer.gradient().tolist()[:3], 1 / 3 - mean, atol=1e-6)
    trainer.parameters = [50, -50, 50, 0, 0, 0]
    assert_allclose(trainer.gradient().tolist()[:3], np.subtract(1 / 3, [1, 0, 1]), atol=1e-6)
    assert trainer.model.biases.tolist() == [50, -50, 50]


@pytest.mark.parametrize("method", [bz.CD(1), bz.PCD(1, 5), bz.Exact()], ids=str)
@both_units
def test_a_gradient_is_of_the_rows_given_whatever_their_number(method, units, device):
    model, data, _ = pinned_problem(units)
    ref, trainer = reference_of(model), bz.Trainer(model, data[:9], method=method, device=device)
    for rows in (data[:3], data, data[:1], with_gaps(data, 0.3)):
        known = np.nan_to_num(rows, nan=ref.off)  # a missing cell is as pinned as the model
        expected = as_vector(model, *ref.gradient(known))
        assert_allclose(trainer.gradient(rows).tolist(), expected, atol=1e-5)


@every_topology
@both_units
def test_the_exact_gradient_under_sgd_follows_the_reference(shape, units):
    model, ref = pair(shape, units)
    rows, expected = coin_rows(300, ref.n_visible, ref.off), model
    for _ in range(3):
        gradient = as_vector(model, *reference_of(expected).gradient(rows))
        expected = model.with_parameters(expected.parameters + 0.3 * gradient)
    got = trained(model, rows, method=bz.Exact(), optimizer=bz.SGD(0.3), epochs=3).model
    assert_allclose(got.parameters, expected.parameters, atol=2e-6)


@both_units
@pytest.mark.parametrize("centred", [False, True])
def test_every_kind_of_method_gives_the_same_steps_where_the_model_term_is_known(units, centred):
    class AllOff(bz.ModelTerm):
        def draw(self, model, data, state, seed):
            return np.full((3, 5), model.unit_type.off)

    model, data, _ = pinned_problem(units)
    options = {"optimizer": bz.SGD(0.1, centred=centred), "epochs": 3, "batch_size": 15}
    first, *others = (
        trained(model, data, method=method, **options).model.parameters
        for method in (bz.CD(1), bz.Exact(), AllOff())
    )
    assert_allclose(others, [first] * 2, atol=5e-5)
    assert abs(first - model.parameters).max() > 0.1


@every_topology
def test_a_model_term_of_exact_draws_gives_the_likelihood_gradient(shape):
    model, ref = pair(shape, "spin")

    class Drawn(bz.ModelTerm):
        def draw(self, model, data, state, seed):
            return ref.draw(100_000, np.random.default_rng(seed))

    rows = coin_rows(8, ref.n_visible, ref.off)
    got = bz.gradient(model, np.tile(rows, (1500, 1)), method=Drawn(), seed=0)
    assert_allclose(got.vector, as_vector(model, *ref.gradient(rows)), atol=0.035)


@pytest.mark.small
def test_an_optimizer_of_ones_own_can_be_sgd(device):
    shared = {"schedule": "cosine", "centred": True, "average": 0.5}
    options = {"penalty": bz.Penalty(weight_decay=0.1), "epochs": 6, "checks": False}
    ours, theirs = (
        trained(optimizer=kind(0.3, 0.5, **shared), method=bz.Exact(), device=device, **options)
        for kind in (Momentum, bz.SGD)
    )
    assert_allclose(ours.model.parameters, theirs.model.parameters, atol=1e-6)


def test_l1_under_an_optimizer_of_ones_own_has_the_right_optimum():
    options = {"model": bz.FullBM(6), "method": bz.Exact(), "penalty": bz.Penalty(l1=0.01)}
    stepped = trained(optimizer=Momentum(1, 0.9, schedule="linear"), epochs=500, **options).model
    assert_allclose(stepped.parameters, trained(**options).model.parameters, atol=0.01)


@pytest.mark.parametrize(
    "options", [{}, {"method": bz.Exact(), "optimizer": bz.Adam(0.05), "epochs": 20}], ids=str
)
@both_units
def test_a_penalty_function_can_be_weight_decay(options, units):
    model, data, _ = planted(("rbm", 6, 3), 200, units)
    by_function, built_in = (
        trained(model, data, penalty=penalty, **options).model.parameters
        for penalty in (ridge(0.05), bz.Penalty(weight_decay=0.05))
    )
    assert_allclose(by_function, built_in, atol=5e-3)


def test_a_penalty_function_acts_on_the_models_own_biases():
    """Under centring, the variables that move are others."""
    for options in ({}, {"optimizer": bz.Adam(0.05), "epochs": 600}):
        model = trained(bz.FullBM(6), penalty=ridge(0.2, 0), method=bz.Exact(), **options).model
        slopes = as_vector(model, *reference_of(model).gradient(DATA))
        assert_allclose(slopes, 0.2 * model.parameters, atol=2e-3)


@pytest.mark.parametrize("first", [0, 9], ids=["any", "couplings"])
@pytest.mark.parametrize(
    "options",
    [{}, {"epochs": 600}, {"optimizer": Momentum(0.5), "epochs": 600}],
    ids=["lbfgs", "adam", "own"],
)
def test_frozen_parameters_stay_and_the_others_reach_their_optimum(first, options):
    frozen = (np.arange(27) % 3 == 0) & (np.arange(27) >= first)
    penalty = bz.Penalty(weight_decay=0.05, l1=1e-4)
    model = trained(TRUTH, frozen=frozen, method=bz.Exact(), penalty=penalty, **options).model
    assert_array_equal(model.parameters[frozen], TRUTH.parameters[frozen])
    slopes = as_vector(model, *reference_of(model).gradient(DATA))
    slopes[9:] -= 0.05 * model.parameters[9:]
    assert abs(slopes[~frozen]).max() < 0.004 < 0.02 < abs(slopes[frozen]).max()


@pytest.mark.small
def test_frozen_parameters_of_an_untrained_model_stay_zero(device):
    frozen = np.arange(27) % 2 == 0
    model = trained(frozen=frozen, epochs=3, checks=False, device=device).model
    assert_array_equal(model.parameters == 0, frozen)


@pytest.mark.parametrize("options", [{"epochs": 12}, {"method": bz.Exact(12)}], ids=str)
def test_a_monitor_chooses_the_records_and_leaves_the_fit_alone(options):
    options = options | {"validation": VALID[:50], "penalty": bz.Penalty()}
    monitor = bz.Monitor(5, ["train_pseudo_likelihood", "validation_log_likelihood"], True)
    fit = trained(monitor=monitor, **options)
    history, models = fit.history, fit.history.models
    assert (fit.model, history["update"].tolist()) == (trained(**options).model, [0, 5, 10, 12])
    assert set(history) == {"update", "epoch", "seconds", *monitor.measures}
    expected = [bz.pseudo_likelihood(model, DATA).value for model in models]
    assert_allclose(history["train_pseudo_likelihood"], expected)
    expected = [reference_of(model).log_likelihood(VALID[:50]).mean() for model in models]
    assert_allclose(history["validation_log_likelihood"], expected)


def test_the_first_record_is_of_the_model_that_was_given():
    history = trained(TRUTH, epochs=1, batch_size=200).history
    assert_allclose(history["train_log_likelihood"][0], bz.log_likelihood(TRUTH, DATA).value, 1e-6)
    assert np.isfinite([history[name][0] for name in ("data_energy", "model_energy")]).all()


def test_a_likelihood_that_is_named_is_taken_however_large_the_model():
    rows, monitor = coin_rows(50, 40), bz.Monitor(measures="train_log_likelihood")
    fit = trained(bz.RBM(40, 40), rows, epochs=1, monitor=monitor)
    expected = bz.log_likelihood(fit.model, rows, seed=1).value
    assert_allclose(fit.history["train_log_likelihood"][-1], expected, atol=0.05)


class VisibleOnly(bz.ModelTerm):
    def draw(self, model, data, state, seed):
        return data[:, :6]


class Forgetful(bz.Optimizer):
    def direction(self, gradient, state):
        gradient *= 2


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": VisibleOnly()}, ValueError, "VisibleOnly.draw must return rows of all 9"),
        ({"optimizer": Forgetful(0.1)}, ValueError, r"Forgetful.direction .* shape \(27,\)"),
        ({"optimizer": bz.Optimizer(0.1)}, TypeError, "must define direction"),
        ({"penalty": np.sum}, TypeError, "its value, and its gradient"),
        ({"penalty": lambda x: (0, x[9:])}, ValueError, r"gradient must have shape \(27,\)"),
        ({"frozen": np.arange(27)}, ValueError, "True or False for each of the 27"),
        ({"monitor": 5}, TypeError, "bz.Monitor"),
        ({"monitor": bz.Monitor(1, "validation_log_likelihood")}, ValueError, "validation rows"),
        ({"checks": "no"}, ValueError, "quiet"),
    ],
)
def test_a_faulty_part_is_named(options, error, message):
    with pytest.raises(error, match=message):
        trained(epochs=1, **options)


def test_a_trainer_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match="Pass n_updates"):
        bz.Trainer(TRUTH, DATA, optimizer=bz.Adam())
    with pytest.raises(ValueError, match=r"shape \(27,\), not \(\)"):
        bz.Trainer(TRUTH, DATA).step(0.1)
    with pytest.raises(ValueError, match="no measure 'loss'"):
        bz.Monitor(measures=["loss"])
