import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from cases import both_units, coin_rows, every_topology, pair
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

import boltzmann as bz

EXACT = {"rtol": 1e-11, "atol": 1e-11}


def on_probability(means, off):
    return (np.asarray(means) - off) / (1 - off)


@every_topology
@both_units
def test_methods_match_enumeration(shape, units):
    model, ref = pair(shape, units)
    states = coin_rows(9, ref.n, ref.off)
    visible, hidden = np.split(states, [ref.n_visible], axis=1)
    assert_allclose(model.energy(states), ref.energy(states), **EXACT)
    assert_allclose(model.free_energy(visible), ref.free_energy(visible), **EXACT)
    assert_allclose(model.conditional_probabilities(states), ref.conditional(states), **EXACT)
    means = np.array([ref.moments(row)[0] for row in visible])
    expected = on_probability(means[:, ref.n_visible :], ref.off)
    assert_allclose(model.hidden_probabilities(visible), expected, **EXACT)
    assert_allclose(model.reconstruct(visible), ref.conditional(means)[:, : ref.n_visible], **EXACT)
    if model.n_hidden:
        unknown = np.full(ref.n_visible, np.nan)
        means = [ref.moments(np.r_[unknown, row])[0][: ref.n_visible] for row in hidden]
        assert_allclose(
            model.visible_probabilities(hidden), on_probability(means, ref.off), **EXACT
        )


@given(
    st.sampled_from(["full", "rbm", "semi", "deep", "sparse"]),
    st.integers(1, 140),
    st.integers(2, 140),
    st.sampled_from(["binary", "spin"]),
)
def test_energies_and_conditionals_at_any_size(topology, n_visible, n_hidden, units):
    model, ref = pair((topology, n_visible, n_hidden), units)
    states = coin_rows(3, ref.n, ref.off)
    assert_allclose(model.couplings, ref.J, **EXACT)
    assert_allclose(model.sparse_couplings.toarray(), ref.J, **EXACT)
    assert_allclose(model.energy(states), ref.energy(states), **EXACT)
    assert_allclose(model.conditional_probabilities(states), ref.conditional(states), **EXACT)


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from(["binary", "spin"]))
def test_an_rbms_layers_at_any_size(n_visible, n_hidden, units):
    model, ref = pair(("rbm", n_visible, n_hidden), units)
    states = coin_rows(3, ref.n, ref.off)
    visible, hidden = np.split(states, [n_visible], axis=1)
    on_visible, on_hidden = np.split(ref.conditional(states), [n_visible], axis=1)
    assert_allclose(model.visible_probabilities(hidden), on_visible, **EXACT)
    means = np.hstack([visible, ref.off + (1 - ref.off) * on_hidden])
    assert_allclose(model.reconstruct(visible), ref.conditional(means)[:, :n_visible], **EXACT)


@pytest.mark.parametrize("shape", [("rbm", 150, 70), ("full", 140, 0), ("deep", 81, 131)])
def test_empty_and_crowded_rows_mix_on_any_number_of_threads(shape, threads):
    """Crowded rows go by look-up table, and the others by row sums."""
    (model, ref), rng, results = pair(shape), np.random.default_rng(0), []
    states = rng.random((1100, ref.n)) < rng.random((1100, 1)) ** 2
    for n_threads in (1, 3):
        threads(n_threads)
        run = bz.sample(model, n_sweeps=2, start=states, seed=0)
        results.append((model.conditional_probabilities(states), run.states))
    assert_allclose(results[0][0], ref.conditional(states.astype(float)), **EXACT)
    assert_array_equal(results[0], results[1])


def test_many_connected_hidden_units_are_enumerated():
    model, ref = pair(("full", 3, 12), scale=0.7)
    visible = coin_rows(4, 3)
    assert_allclose(model.free_energy(visible), ref.free_energy(visible), **EXACT)
    expected = [ref.moments(row)[0][3:] for row in visible]
    assert_allclose(model.hidden_probabilities(visible), expected, **EXACT)


def test_full_machine_counts_each_pair_twice():
    W, b = np.array([[0, 0.75], [0.75, 0]]), np.array([0.25, -1.0])
    model = bz.FullBM.from_weights(W, b)
    assert model.energy([1, 1]) == -1.5 + 0.75
    assert_array_equal(model.weights, W)
    assert_array_equal(model.couplings, 2 * W)
    assert_allclose(model.conditional_probabilities([0, 1])[0], expit(1.75))


def test_rbm_formulas():
    rng = np.random.default_rng(0)
    W, b, c = rng.normal(size=(70, 1100)), rng.normal(size=70), rng.normal(size=1100)
    model = bz.RBM.from_weights(W, visible_biases=b, hidden_biases=c)
    v, h = coin_rows(300, 70), coin_rows(300, 1100)
    assert_array_equal(model.weights, W)
    assert_allclose(model.energy(np.c_[v, h]), -((v @ W) * h).sum(1) - v @ b - h @ c, **EXACT)
    assert_allclose(model.free_energy(v), -v @ b - np.logaddexp(0, v @ W + c).sum(1), **EXACT)
    assert_allclose(model.hidden_probabilities(v), expit(v @ W + c), rtol=1e-11)
    assert_allclose(model.visible_probabilities(h), expit(h @ W.T + b), rtol=1e-10)
    assert_allclose(model.reconstruct(v), expit(expit(v @ W + c) @ W.T + b), rtol=1e-10)


@every_topology
def test_conversions_keep_energies(shape):
    model, ref = pair(shape)
    x, spin = ref.all_states(), model.to_spin()
    assert type(spin) is type(model)
    assert_allclose(spin.energy(2 * x - 1), ref.energy(x), **EXACT)
    assert_allclose(spin.to_binary().parameters, model.parameters, **EXACT)
    assert_allclose(spin.to_binary().offset, model.offset, **EXACT)
    assert model.to_binary() == model


@both_units
def test_rbm_converts_to_the_equal_full_machine(units):
    model, ref = pair(("rbm", 4, 3), units)
    full = model.to_full()
    assert isinstance(full, bz.FullBM)
    assert (full.graph.n_edges, full.n_hidden) == (21, 3)
    assert_allclose(full.energy(ref.all_states()), ref.energy(ref.all_states()), **EXACT)


@every_topology
def test_edges_are_the_non_zero_couplings(shape):
    _, ref = pair(shape)
    dense = bz.BoltzmannMachine.from_couplings(ref.J, ref.b, shape[2])
    assert sorted(zip(*dense.graph.edges(), strict=True)) == list(
        zip(*np.triu(ref.J).nonzero(), strict=True)
    )
    assert bz.BoltzmannMachine.from_couplings(sparse.coo_array(ref.J), ref.b, shape[2]) == dense
    assert bz.FullBM.from_couplings(ref.J).graph.n_edges == ref.n * (ref.n - 1) // 2


def test_an_untrained_model_has_zero_parameters():
    model = bz.FullBM(4, n_hidden=2)
    assert not model.is_trained
    assert_array_equal(model.parameters, np.zeros(6 + 15))
    assert bz.FullBM.from_weights(np.zeros((2, 2))).is_trained


def test_models_are_immutable_and_own_their_parameters():
    W = np.ones((2, 3))
    model = bz.RBM.from_weights(W)
    W[0, 0] = 5
    for each in (model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert each == model
        assert each.energy(np.ones(5)) == -6
        for array in (each.weights, each.biases, each.couplings, each.parameters):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1
    with pytest.raises(AttributeError, match="immutable"):
        model.offset = 1.0


def test_results_take_the_leading_shape_of_the_input():
    model, ref = pair(("rbm", 4, 3))
    states = coin_rows(6, 7).reshape(2, 3, 7)
    assert_allclose(model.energy(states), ref.energy(states))
    assert isinstance(model.energy(states[0, 0]), float)
    assert model.hidden_probabilities(states[0, 0, :4]).shape == (3,)


def test_frames_are_aligned_by_name():
    frame = pd.DataFrame(coin_rows(50, 4), columns=list("abcd"))
    model = bz.train(bz.RBM(4, 2), frame, epochs=2, seed=0).model
    expected = model.free_energy(frame.to_numpy())
    assert model.names == tuple("abcd")
    assert_array_equal(model.free_energy(frame[list("dcab")]), expected)
    assert model.free_energy(frame[list("dcab")].iloc[3]) == expected[3]
    with pytest.raises(ValueError, match="lacks the columns 'd' and has the extra columns 'e'"):
        model.free_energy(frame.rename(columns={"d": "e"}))


def test_a_full_machine_keeps_the_labels_of_the_graph_that_it_is_given():
    J = np.ones((3, 3)) - np.eye(3)
    model = bz.FullBM.from_couplings(J, graph=bz.Graph.full(3).with_labels("abc"))
    assert model.names == ("a", "b", "c")
    with pytest.raises(ValueError, match="not the graph of FullBM"):
        bz.FullBM.from_couplings(0 * J, graph=bz.Graph.lattice(3))


def test_a_wide_triangle_is_summed_as_its_matrix_is(monkeypatch):
    monkeypatch.setattr("boltzmann.models.couplings._LARGEST_SQUARE", 2)
    rng, model = np.random.default_rng(0), bz.FullBM(5, 3)
    model, x = model.with_parameters(rng.normal(size=model.n_parameters)), rng.random((9, 8)) < 0.5
    assert_allclose(model.to_spin().energy(2.0 * x - 1), model.energy(x))
