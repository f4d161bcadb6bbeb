import tracemalloc

import numpy as np
import pytest
from cases import both_units, coin_rows, every_topology, pair
from numpy.testing import assert_allclose
from reference import Reference

import boltzmann as bz

REPEATS = 24


def as_vector(model, first, second):
    return np.r_[first, second[model.graph.edges()]]


def standard_errors_off(model, data, method, expected, device):
    estimates = np.array(
        [
            bz.gradient(model, data, method=method, seed=seed, device=device).vector
            for seed in range(REPEATS)
        ]
    )
    error = estimates.std(axis=0, ddof=1) / np.sqrt(REPEATS) + 1e-6
    return abs(estimates.mean(axis=0) - expected) / error


@every_topology
@both_units
def test_long_chains_give_the_likelihood_gradient(shape, units, device):
    model, ref = pair(shape, units)
    rows = coin_rows(11, ref.n_visible, ref.off)
    data, method = np.tile(rows, (370, 1)), bz.PCD(30, n_chains=5001)
    expected = as_vector(model, *ref.gradient(rows))
    assert standard_errors_off(model, data, method, expected, device).max() < 5
    hotter = Reference(0.9 * ref.J, 0.9 * ref.b, ref.n_visible, ref.off)
    wrong = as_vector(model, *hotter.gradient(rows))
    assert standard_errors_off(model, data, method, wrong, device).max() > 5


@pytest.mark.parametrize("shape", [("rbm", 4, 3), ("full", 6, 0), ("full", 4, 3)])
@pytest.mark.parametrize("k", [1, 3])
def test_cd_runs_k_sweeps_from_the_data_term(shape, k, kernel):
    model, ref = pair(shape)
    rows, states = coin_rows(5, ref.n_visible), ref.all_states()
    start = np.mean([ref.probabilities(clamp=row) for row in rows], axis=0)
    change = start - start @ np.linalg.matrix_power(ref.sweep_matrix(), k)
    expected = as_vector(model, change @ states, states.T @ (change[:, None] * states))
    off = standard_errors_off(model, np.tile(rows, (1001, 1)), bz.CD(k), expected, kernel)
    assert off.max() < 5


@pytest.mark.parametrize(
    "shape",
    [
        ("rbm", 1, 1),
        ("rbm", 63, 65),
        ("rbm", 129, 17),
        ("full", 65, 0),
        ("full", 130, 1),
        ("semi", 70, 66),
        ("sparse", 150, 0),
    ],
    ids=str,
)
@both_units
@pytest.mark.small
def test_the_data_term_is_exact_at_ragged_sizes(shape, units, kernel):
    """Huge visible biases pin the model term to one state, so the whole gradient is exact."""
    model, ref = pair(shape, units, scale=0.2)
    pinned = coin_rows(1, ref.n_visible, ref.off, seed=1)
    ref.b[: ref.n_visible] = np.where(pinned[0] == 1, 100, -100)
    model = model.with_parameters(np.r_[ref.b, model.parameters[ref.n :]])

    def moments(visible):
        x = np.pad(visible, ((0, 0), (0, shape[2])))
        x[:, ref.n_visible :] = ref.off + (1 - ref.off) * ref.conditional(x)[:, ref.n_visible :]
        return as_vector(model, x.mean(axis=0), x.T @ x / len(x))

    data = coin_rows(131, ref.n_visible, ref.off)
    expected, options = moments(data) - moments(pinned), {"seed": 0, "device": kernel}
    trainer = bz.Trainer(model, data, method=bz.PCD(1, n_chains=65), **options)
    assert_allclose(trainer.gradient().tolist(), expected, atol=2e-5)
    got = bz.gradient(model, data, method=bz.CD(1), **options)
    assert_allclose(got.vector, expected, atol=2e-5)
    assert_allclose(got.couplings[model.graph.edges()], got.vector[ref.n :])


@pytest.mark.parametrize("shape", [("full", 9, 0), ("sparse", 30, 0)], ids=str)
@both_units
def test_the_pseudo_likelihood_gradient_in_pieces(shape, units, threads, monkeypatch):
    monkeypatch.setattr("boltzmann.training.methods.objectives._CELLS_AT_ONCE", 200)
    (model, ref), vectors = pair(shape, units), []
    rows = coin_rows(90, ref.n, ref.off)
    for n_threads in (1, 3):
        threads(n_threads)
        vectors.append(bz.gradient(model, rows, method=bz.PseudoLikelihood()).vector.tolist())
    errors = (rows - ref.off - (1 - ref.off) * ref.conditional(rows)) / len(rows)
    expected = as_vector(model, errors.sum(axis=0), errors.T @ rows + rows.T @ errors)
    assert_allclose(vectors[0], expected, atol=1e-12)
    assert vectors[0] == vectors[1]


def test_a_sparse_gradient_holds_nothing_per_hidden_unit_and_row():
    hidden = np.arange(5000)
    graph = bz.Graph.from_edges(np.column_stack([hidden % 100, 100 + hidden]), 100, 5000)
    model, rows, peaks = bz.BoltzmannMachine(graph), coin_rows(4000, 100), []
    for _ in range(2):  # the first compiles
        tracemalloc.start()
        bz.gradient(model, rows, method=bz.CD(1), seed=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 5000 * 4000


@pytest.mark.parametrize("method", [None, bz.PCD(1, 4000), bz.Tempering(1, 4000, 3)], ids=str)
def test_persistent_chains_weigh_the_modes_as_the_model_does(method):
    """The model has 70% of its probability in the mode of which the data has no row."""
    n, w = 100, 4.4
    biases = {"visible_biases": np.full(n, -w / 2), "hidden_biases": [np.log(7 / 3) - n * w / 2]}
    model = bz.RBM.from_weights(np.full((n, 1), w), **biases)
    rows = np.random.default_rng(0).random((200, n)) < 0.1
    assert_allclose(bz.gradient(model, rows, method=method, seed=0).biases[-1], -0.7, atol=0.04)
