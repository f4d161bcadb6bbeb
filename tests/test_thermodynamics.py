import closed_forms
import known_models
import numpy as np
import pytest
from cases import both_units, every_topology, pair
from closed_forms import QUANTITIES, from_spectrum
from numpy.testing import assert_allclose, assert_array_equal
from potts import Potts
from scipy.special import entr, softmax

import boltzmann as bz
from boltzmann.inference import estimated_heat, information

ERRORS = [f"{name}_stderr" for name in QUANTITIES]
BETAS = [1.0, 0.0, 7.0, 1e-6, 0.4, 1.0]
NEAR_ONE, THROUGH_CRITICAL = np.linspace(0.8, 1.2, 11), np.linspace(0.3, 0.6, 16)


def potts_pair(n_hidden):
    ref = Potts("full", [2, 4, 3], n_hidden)
    return bz.FullBM.from_couplings(ref.J, ref.b, n_hidden, levels=[2, 4, 3]), ref


def misses(frame, truth):
    """Each estimate's error, in its own standard errors."""
    assert frame.reliable.all()
    return np.abs(frame[QUANTITIES].to_numpy() - truth) / frame[ERRORS].to_numpy()


@every_topology
@both_units
def test_small_models_are_exact_in_the_order_asked(shape, units):
    model, ref = pair(shape, units)
    frame = bz.thermodynamics(model.with_parameters(model.parameters, offset=ref.offset + 3), BETAS)
    assert list(frame)[:9] == ["beta", *QUANTITIES, *ERRORS]
    assert_array_equal(frame.beta, BETAS)
    truth = from_spectrum(ref.energy(ref.all_states()) + 3, 0, BETAS)
    assert_allclose(frame[QUANTITIES], truth, rtol=1e-6, atol=1e-7)
    assert frame.reliable.all()
    assert not frame[ERRORS].to_numpy().any()


@pytest.mark.parametrize("n_hidden", [0, 2])
def test_levels_are_exact(n_hidden):
    model, ref = potts_pair(n_hidden)
    truth = from_spectrum(ref.energy(ref.completions()), 0, BETAS)
    assert_allclose(bz.thermodynamics(model, BETAS)[QUANTITIES], truth, rtol=1e-6, atol=1e-7)


def test_exact_sums_resolve_a_sharp_transition():
    model, truth = closed_forms.two_phases(800, betas := np.linspace(0.99, 1.01, 9))
    assert_allclose(bz.thermodynamics(model, betas)[QUANTITIES], truth, rtol=1e-5)


def test_kaufmans_formula_matches_the_exact_sum():
    model, truth = closed_forms.torus(4, THROUGH_CRITICAL)
    assert_allclose(bz.thermodynamics(model, THROUGH_CRITICAL)[QUANTITIES], truth, rtol=1e-5)


def test_a_model_with_no_parameters_has_only_entropy():
    frame = bz.thermodynamics(bz.RBM(3, 2))
    assert 1 in frame.beta.to_numpy()
    assert_allclose(frame[QUANTITIES], [[5 * np.log(2), 0, 5 * np.log(2), 0]] * len(frame))


def test_the_cold_limit_is_the_ground_states():
    model = closed_forms.ferromagnet(8, periodic=True)
    frame = bz.thermodynamics(model, [50, 1e6])
    assert_allclose(frame[QUANTITIES[1:]], [[-8, np.log(2), 0]] * 2, atol=1e-6)
    with pytest.raises(ValueError, match="at most"):
        bz.thermodynamics(model, 1e300)


def test_errors_allow_for_excitations_too_rare_to_show():
    n, beta = 100, 17.0
    model = bz.FullBM.from_couplings(np.zeros((n, n)), -np.ones(n))
    (row,) = bz.thermodynamics(model, beta, method="AIS", seed=0).itertuples()
    assert row.heat_capacity == 0
    assert n * beta**2 * np.exp(-beta) < 2 * row.heat_capacity_stderr < 0.02


def test_estimates_cross_a_first_order_transition():
    betas = np.r_[NEAR_ONE[::-1], 1.0]
    model, truth = closed_forms.two_phases(60, betas)
    frame = bz.thermodynamics(model, betas, method="AIS", seed=0)
    assert misses(frame, truth).max() < 4
    assert frame.heat_capacity_stderr[5] < 0.02 * truth[5, 3]


def test_a_path_that_loses_a_phase_is_not_believed():
    # With the transition at 0.8 no first anchor is near it, and each side's chains stay stuck.
    betas = np.linspace(0.6, 1, 11)
    model, truth = closed_forms.two_phases(60, betas / 0.8)
    model = model.with_parameters(model.parameters / 0.8)
    frame = bz.thermodynamics(model, betas, method="AIS", effort=0.5, seed=0)
    assert misses(frame, truth / [1, 0.8, 1, 1]).max() < 4


def test_estimates_follow_the_seed_and_are_exact_at_infinite_temperature():
    model = pair(("deep", 3, 4), "spin")[0]
    first, second = (bz.thermodynamics(model, [0.5, 0], method="AIS", seed=1) for _ in range(2))
    assert first.equals(second)
    assert first[ERRORS].to_numpy().any(axis=1).tolist() == [True, False]


@pytest.mark.slow
def test_failed_checks_are_marked_and_warned_of(monkeypatch):
    monkeypatch.setattr(estimated_heat, "_ANCHOR_WORK", 1)
    J = np.triu(np.random.default_rng(0).normal(0, 1, (150, 150)), 1)
    glass = bz.FullBM.from_couplings(J + J.T, units="spin")
    with pytest.warns(bz.ReliabilityWarning, match="1 of 2 temperatures"):
        frame = bz.thermodynamics(glass, [0.01, 1], effort=0.25, seed=0)
    assert frame.reliable.tolist() == [True, False]
    assert frame.problems.map(bool).tolist() == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"betas": [1, -1]}, "at least 0"),
        ({"betas": []}, "one or more"),
        ({"betas": [[1, 2]]}, "one or more"),
        ({"betas": [np.inf]}, "finite"),
        ({"method": "tempering"}, "method must be"),
        ({"method": "exact"}, "too large"),
        ({"effort": 0}, "effort"),
        ({"data": np.zeros((2, 3))}, "50 columns"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bz.thermodynamics(bz.FullBM(50), **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "size", "betas", "n_seeds"),
    [
        (closed_forms.open_chain, 300, np.linspace(0.2, 1.2, 11), 2),
        (closed_forms.ring, 200, np.linspace(0.2, 1.2, 11), 2),
        (closed_forms.torus, 16, THROUGH_CRITICAL, 4),
        (closed_forms.torus, 32, np.linspace(0.41, 0.47, 7), 1),
        (closed_forms.mean_field_potts, 100, NEAR_ONE, 1),
    ],
)
def test_estimates_match_closed_forms_within_their_errors(make, size, betas, n_seeds):
    model, truth = make(size, betas)
    frames = [bz.thermodynamics(model, betas, seed=seed) for seed in range(n_seeds)]
    z = np.concatenate([misses(frame, truth) for frame in frames])
    assert z.max() < 4
    assert (z < 1.96).mean() > 0.85
    assert np.sqrt(np.mean(z**2)) > 0.4
    assert_allclose(frames[0].entropy, truth[:, 2], rtol=0.03)
    assert_allclose(frames[0].heat_capacity, truth[:, 3], rtol=0.12)


@pytest.mark.slow
def test_estimates_match_the_exact_sums_of_a_fitted_rbm():
    from sklearn.datasets import load_digits

    rows, betas = load_digits().data > 7, np.linspace(0.5, 1.5, 7)
    model = bz.train(bz.RBM(64, 20), rows, seed=0).model
    truth = bz.thermodynamics(model, betas, method="exact")[QUANTITIES].to_numpy()
    assert misses(bz.thermodynamics(model, betas, data=rows, method="AIS", seed=0), truth).max() < 4


def information_of(states, probabilities):
    own = [probabilities[column == x].sum() for column in states.T for x in np.unique(column)]
    return entr(own).sum() - entr(probabilities).sum()


@every_topology
@both_units
def test_multi_information_is_that_of_the_visible_units(shape, units):
    model, ref = pair(shape, units)
    rows = ref.all_states(ref.n_visible)
    result = bz.multi_information(model)
    assert result.method == "exact"
    assert_allclose(result.value, information_of(rows, softmax(-ref.free_energy(rows))), atol=1e-7)


@pytest.mark.parametrize("n_hidden", [0, 2])
def test_multi_information_counts_a_variable_once(n_hidden, monkeypatch):
    model, ref = potts_pair(n_hidden)
    rows = np.indices([2, 4, 3]).reshape(3, -1).T
    truth = information_of(rows, softmax(-ref.free_energy(rows)))
    assert_allclose(bz.multi_information(model).value, truth, atol=1e-7)
    monkeypatch.setattr(information, "_exactly", lambda _: None)
    estimate = bz.multi_information(model, seed=0)
    assert abs(estimate.value - truth) < 4 * estimate.stderr < 0.03


def test_multi_information_is_estimated_for_large_models():
    chain, heat = closed_forms.open_chain(100, [0.5])
    mixture = known_models.Clusters()
    means = np.vstack([mixture.shares @ mixture.means, mixture.means])
    pooled, *own = (entr(means) + entr(1 - means)).sum(axis=1)
    for model, truth in [
        (chain.with_parameters(chain.parameters / 2), 100 * np.log(2) - heat[0, 2]),
        (mixture.model(), pooled - mixture.shares @ own - entr(mixture.shares).sum()),
    ]:
        estimate = bz.multi_information(model, seed=0)
        assert abs(estimate.value - truth) < 4 * estimate.stderr < 0.03 * truth


def test_many_independent_units_share_no_information():
    estimate = bz.multi_information(bz.RBM(1000, 2), effort=0.25, seed=0)
    # The sampled frequencies alone would take 0.015 nats from the units' entropies.
    assert estimate.low == 0
    assert estimate.value < 0.003
