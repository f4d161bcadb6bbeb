"""Variables with levels, against enumeration."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import pair, with_gaps
from numpy.testing import assert_allclose, assert_array_equal
from potts import Potts
from scipy.special import softmax

import boltzmann as bz

SHAPES = {
    "rbm": ("rbm", [2, 5, 3], 3),
    "visible": ("full", [3, 1, 4, 2, 5], 0),
    "full-hidden": ("full", [4, 2, 3], 3),
    "semi": ("semi", [3, 4, 2], 2),
    "deep": ("deep", [3, 2, 4], 4),
    "sparse": ("sparse", [3, 2, 4, 3], 2),
    "edgeless": ("edgeless", [3, 5], 0),
    "tiles": ("full", [3, 64, 21], 1),
    "wide-rbm": ("rbm", [40, 30], 2),
}
every_topology = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
small = pytest.mark.small


def potts(shape, scale=1.0, seed=0):
    ref, (topology, levels, n_hidden), graph = Potts(*shape, scale, seed), shape, None
    if topology == "deep":
        graph = bz.Graph.layered(len(levels), (n_hidden + 1) // 2, n_hidden // 2)
    kind = {"rbm": bz.RBM, "full": bz.FullBM}.get(topology, bz.BoltzmannMachine)
    return kind.from_couplings(ref.J, ref.b, n_hidden, graph=graph, levels=levels), ref


def rows_of(ref, n_rows, seed=1):
    return ref.draw(n_rows, np.random.default_rng(seed))[:, : ref.n_visible]


@every_topology
def test_exact_sums(shape):
    model, ref = potts(shape)
    states, rows = ref.draw(6, np.random.default_rng(0)), with_gaps(rows_of(ref, 12), 0.4)
    assert_allclose(model.couplings, ref.J)
    assert_allclose(model.energy(states), ref.energy(states))
    assert_allclose(bz.log_partition(model).value, ref.log_z())
    expected = -ref.free_energy(rows) - ref.log_z()
    assert_allclose(bz.log_likelihood(model, rows).per_row, expected, atol=1e-12)
    means = np.array([ref.moments(row)[0] for row in rows])
    assert_allclose(bz.impute(model, rows), means[:, : sum(ref.levels)], atol=1e-12)
    visible = states[:, : ref.n_visible]
    hidden = np.array([ref.moments(row)[0][sum(ref.levels) :] for row in visible])
    assert_allclose(model.hidden_probabilities(visible), hidden)
    assert_allclose(bz.mutation_effects(model, visible[0]), ref.effects(visible[0]), atol=1e-12)
    assert_allclose(bz.pseudo_likelihood(model, visible).per_row, ref.pseudo_likelihood(visible))


@every_topology
def test_conditionals(shape):
    model, ref = potts(shape)
    (state,), n = ref.draw(1, np.random.default_rng(0)), sum(ref.levels)
    expected = np.empty(model.n_units)
    for i in range(len(state)):
        others = np.where(np.arange(len(state)) == i, np.nan, state)
        expected[ref.node == i] = ref.moments(others)[0][ref.node == i]
    assert_allclose(model.conditional_probabilities(state), expected)
    if model.n_hidden:
        given = np.where(np.arange(len(state)) < ref.n_visible, np.nan, state)
        found = model.visible_probabilities(state[ref.n_visible :])
        assert_allclose(found, ref.moments(given)[0][:n])


@every_topology
def test_exact_gradient(shape):
    model, ref = potts(shape)
    rows = with_gaps(rows_of(ref, 9), 0.3)
    found, (first, second) = bz.gradient(model, rows, method=bz.Exact()), ref.gradient(rows)
    assert_allclose(found.biases, first, atol=1e-12)
    assert_allclose(found.couplings, second * (ref.J != 0), atol=1e-12)


@small
@pytest.mark.parametrize("shape", [SHAPES["semi"], SHAPES["full-hidden"]])
@pytest.mark.parametrize("method", [bz.PCD(3, 4000), bz.Tempering(2, 2000, 3)], ids=str)
def test_sampled_gradient(shape, method, device):
    model, ref = potts(shape, 0.6)
    rows = with_gaps(rows_of(ref, 8), 0.2)
    found = bz.gradient(model, rows.repeat(300, axis=0), method=method, seed=0, device=device)
    first, second = ref.gradient(rows)
    assert_allclose(found.biases, first, atol=0.045)
    assert_allclose(found.couplings, second * (ref.J != 0), atol=0.045)


@pytest.mark.parametrize("shape", [SHAPES["visible"], ("sparse", [30, 5, 40, 2, 9], 0)])
def test_the_gradient_of_the_pseudo_likelihood(shape, monkeypatch):
    monkeypatch.setattr("boltzmann.backends.cpu.dense.kernels._TALLIED_BUNDLES", 1)
    model, rng = potts(shape)[0], np.random.default_rng(0)
    rows, way = rng.integers(shape[1], size=(150, 5)), rng.normal(size=len(model.parameters))
    low, high = (
        bz.pseudo_likelihood(model.with_parameters(model.parameters + step * way), rows).value
        for step in (-1e-5, 1e-5)
    )
    slope = bz.gradient(model, rows, method=bz.PseudoLikelihood()).vector
    assert_allclose(slope @ way, (high - low) / 2e-5, rtol=1e-5)
    trainer = bz.Trainer(model, rows, method=bz.PseudoLikelihood())
    assert_allclose(trainer.gradient(), slope, atol=1e-6)


@small
@every_topology
def test_chains_reach_the_distribution_at_their_temperature(shape, device):
    model, ref = potts(shape, 0.7)
    n_chains = 30_000 if device == "cpu" else 1500
    run = bz.sample(model, n_chains, 12, start="random", beta=0.8, seed=0, device=device)
    assert ref.p_value(run.states, ref.probabilities(0.8)) > 1e-3
    if device == "cpu":
        assert ref.p_value(run.states, ref.probabilities(1.0)) < 1e-3


@small
@pytest.mark.parametrize("tempering", [False, bz.ParallelTempering(3, 0)], ids=["plain", "ladder"])
def test_clamps_hold(tempering, device):
    model, ref = potts(SHAPES["full-hidden"])
    options = {"start": "random", "tempering": tempering, "seed": 0, "device": device}
    run = bz.sample(model, 2000, 15, clamp=[np.nan, 1, np.nan], **options)
    assert ref.p_value(run.states, ref.probabilities(clamp=[np.nan, 1])) > 1e-3


@every_topology
@pytest.mark.parametrize("is_annealed", [False, True])
def test_chains_begin_as_draws_from_the_model(shape, is_annealed, request):
    if is_annealed:
        request.getfixturevalue("annealed")
    model, ref = potts(shape)
    assert ref.p_value(bz.sample(model, 5000, 0, seed=0).states, ref.probabilities()) > 1e-3


@small
def test_a_quench_breaks_ties_at_random(device):
    model = bz.FullBM.from_couplings(np.zeros((5, 5)), [3, 0, 3, 1, 0], levels=[3, 2])
    states = bz.sample(model, 1000, 1, start="random", beta=1e40, seed=0, device=device).states
    assert set(states[:, 0]) == {0, 2}
    assert abs(states[:, 0].mean() - 1) < 0.12
    assert not states[:, 1].any()


@small
@pytest.mark.parametrize("n_hidden", [0, 70])
def test_fields_stay_right_across_many_tiles(n_hidden, device):
    """After a quench, each variable has its best level given the others."""
    levels = [21, 5, 64, 2, 33, 21, 21, 8, 9, 50, 1, 40, 17]
    model, ref = potts(("full", levels, n_hidden))
    states = bz.sample(model, 6, 40, start="random", beta=1e6, seed=0, device=device).states
    fields = ref.one_hot(states) @ ref.J + ref.b
    best = [fields[:, ref.node == i].argmax(axis=1) for i in range(len(levels))]
    assert_array_equal(states, np.column_stack([*best, fields[:, sum(levels) :] > 0]))


def test_runs_depend_neither_on_threads_nor_on_where_they_are_cut(threads):
    model = potts(("semi", [21] * 20, 70), 0.2)[0]
    threads(1)
    whole = bz.sample(model, 40, 70, start="random", seed=0)
    threads(3)
    parts = bz.sample(model, None, 40, start=bz.sample(model, 40, 30, start="random", seed=0))
    assert_array_equal(whole.states, parts.states)


def test_an_executor_gives_the_same_states():
    model, options = potts(("semi", [21, 5, 2], 3))[0], {"start": "random", "seed": 0}
    with ThreadPoolExecutor(2) as executor:
        spread = bz.sample(model, 100, 5, executor=executor, **options)
    assert_array_equal(spread.states, bz.sample(model, 100, 5, **options).states)


@every_topology
def test_annealing_covers_log_z(shape):
    models = [potts(shape, 1.5, seed) for seed in range(4)]
    found = [(bz.log_partition(model, method=bz.AIS(), seed=0), r.log_z()) for model, r in models]
    assert sum(each.low <= truth <= each.high for each, truth in found) >= 3
    assert max(abs(each.value - truth) for each, truth in found) < 0.1


@small
@pytest.mark.parametrize("name", ["rbm", "tiles"])
def test_annealing_on_each_device(name, device, short_search):
    model, ref = potts(SHAPES[name], 0.7)
    found = bz.log_partition(model, method=bz.AIS(64, 30), seed=0, device=device)
    assert abs(found.value - ref.log_z()) < 4 * found.stderr < 0.4


def test_annealed_rows(monkeypatch):
    monkeypatch.setattr("boltzmann.backends.costs.CHEAP_TERMS", 0)
    model, ref = potts(SHAPES["full-hidden"])
    rows = with_gaps(rows_of(ref, 10), 0.5)
    found = bz.log_likelihood(model, rows, seed=0)
    assert "clamped AIS" in found.method
    assert_allclose(found.per_row, -ref.free_energy(rows) - ref.log_z(), atol=0.15)
    means = [ref.moments(row)[0][:9] for row in rows]
    assert_allclose(bz.impute(model, rows, seed=0), means, atol=0.03)


@pytest.mark.parametrize("shape", [("full", 4, 2), ("rbm", 4, 3)])
def test_two_levels_give_the_binary_model(shape):
    binary, ref = pair(shape)
    is_on = np.r_[1:8:2, 8 : 8 + shape[2]]
    J, b = np.zeros((2, 8 + shape[2], 8 + shape[2]))
    J[np.ix_(is_on, is_on)], b[0, is_on] = ref.J, ref.b
    model, rows = type(binary).from_couplings(J, b[0], shape[2], levels=2), ref.all_states(4)
    assert model.n_parameters == binary.n_parameters
    assert_allclose(bz.log_likelihood(model, rows).per_row, ref.log_likelihood(rows))
    assert_allclose(bz.pseudo_likelihood(model, rows).per_row, ref.pseudo_likelihood(rows))
    effective = bz.effective_couplings(model, rows)[1::2, 1::2]
    assert_allclose(4 * effective, bz.effective_couplings(binary, rows), atol=1e-12)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES.values() if max(shape[1]) < 10])
def test_the_count_of_parameters_leaves_out_the_gauge(shape):
    model, ref = potts(shape)
    x, (lower, higher) = ref.one_hot(ref.completions()), model.graph.edges()
    statistics = np.c_[x, x[:, lower] * x[:, higher]]
    assert model.n_parameters == np.linalg.matrix_rank(statistics - statistics[0])


def test_sizes_are_matched_on_the_parameters_that_matter():
    full = bz.FullBM(10, levels=5)
    assert full.n_parameters == 40 + 45 * 16
    assert bz.RBM.sized(10, full.n_parameters, levels=5).n_hidden == round(45 * 16 / 41)


def test_mean_fields():
    model, ref = potts(SHAPES["deep"], 0.5)
    rows = with_gaps(rows_of(ref, 10), 0.3)
    gaps = -ref.free_energy(rows) - ref.log_z() - bz.mean_field_bound(model, rows).per_row
    assert -1e-9 < gaps.min() <= gaps.max() < 0.2
    assert_allclose(bz.features(model, rows), [ref.moments(r)[0][9:] for r in rows], atol=0.03)


METHODS = {
    "default": {},
    "exact": {"method": bz.Exact()},
    "pseudo": {"method": bz.PseudoLikelihood()},
    "pseudo-steps": {"method": bz.PseudoLikelihood(), "epochs": 200},
    "cd": {"method": bz.CD(5), "epochs": 60},
    "pcd": {"method": bz.PCD(3), "epochs": 60},
    "tempering": {"method": bz.Tempering(n_temperatures=4), "epochs": 60},
}


@pytest.mark.parametrize("share_missing", [0, 0.15])
@pytest.mark.parametrize("options", METHODS.values(), ids=METHODS)
def test_every_method_finds_a_planted_model(options, share_missing):
    planted, ref = potts(("full", [3, 4, 2, 5], 0), 0.7)
    rows, test = with_gaps(rows_of(ref, 3000), share_missing), rows_of(ref, 20_000, 2)
    fit = bz.train(bz.FullBM(4, levels=ref.levels), rows, seed=0, **options)
    assert bz.log_likelihood(fit.model, test).value > bz.log_likelihood(planted, test).value - 0.03


@pytest.mark.parametrize("family", ["restricted", "semi_restricted", "deep", "full"])
def test_hidden_units_learn(family):
    planted, ref = potts(("rbm", [3, 4, 2, 5, 3], 2), 1.5)
    rows, test = rows_of(ref, 2000), rows_of(ref, 20_000, 2)
    model = bz.sized(family, 5, 100, levels=ref.levels)
    fit = bz.train(model, rows, method=bz.PCD(5), epochs=150, seed=0)
    assert bz.log_likelihood(fit.model, test).value > bz.log_likelihood(planted, test).value - 0.06


@small
def test_training_on_each_device(device):
    planted, ref = potts(("full", [3, 4, 2], 0), 0.7)
    rows, blank = with_gaps(rows_of(ref, 600), 0.1), bz.FullBM(3, levels=ref.levels)
    options = {"method": bz.PCD(2, 64, clamped_sweeps=2), "penalty": bz.Penalty(l1=0.003)}
    options |= {"optimizer": bz.Adam(0.15, 0.0), "n_updates": 60, "batch_size": 64}
    trainer = bz.Trainer(blank, rows, seed=0, device=device, **options)
    for _ in range(60):
        trainer.step()
    found, best = (bz.log_likelihood(each, rows).value for each in (trainer.model, planted))
    assert found > best - 0.02


def test_a_model_term_of_ones_own_takes_and_gives_variables():
    class Gibbs(bz.ModelTerm):
        def draw(self, model, data, state, seed):
            return bz.sample(model, n_sweeps=10, start=data, seed=seed).states

    model, ref = potts(SHAPES["rbm"], 0.6)
    rows = rows_of(ref, 5)
    found = bz.gradient(model, rows.repeat(800, axis=0), method=Gibbs(), seed=0)
    assert_allclose(found.couplings, ref.gradient(rows)[1] * (ref.J != 0), atol=0.04)


@pytest.mark.parametrize("method", [bz.Exact(), bz.PseudoLikelihood(), bz.PCD(3)], ids=str)
def test_l1_acts_on_whole_blocks(method):
    ref = Potts("full", [3, 4, 2, 5, 3], 0)
    is_joined = abs(ref.node[:, None] - ref.node) == 1
    ref.J *= is_joined
    rows, l1 = rows_of(ref, 5000), 0.03 * (2 if method == bz.PseudoLikelihood() else 1)
    blank, penalty = bz.FullBM(5, levels=ref.levels), bz.Penalty(l1=l1)
    model = bz.train(blank, rows, method=method, penalty=penalty, seed=0).model
    assert_array_equal(model.couplings != 0, is_joined)
    if method == bz.Exact():
        # At the optimum, the slope of a block in use has the norm l1.
        slope = bz.gradient(model, rows, method=method).couplings
        assert_allclose(np.linalg.norm(slope[:3, 3:7]), l1, rtol=0.03)


@pytest.mark.parametrize("options", [{}, {"method": bz.PCD()}], ids=["lbfgs", "steps"])
def test_a_level_that_is_never_seen_keeps_a_fair_chance(options):
    rows = np.random.default_rng(0).integers(2, size=(100, 3))
    model = bz.train(bz.FullBM(3, levels=3), rows, seed=0, **options).model
    assert 1e-3 < bz.impute(model, [np.nan] * 3)[2] < 2e-2


def test_coupling_scores_follow_their_definition():
    model, ref = potts(("full", [4] * 6, 0))
    J = ref.J.reshape(6, 4, 6, 4)
    J = J - J.mean(1, keepdims=True) - J.mean(3, keepdims=True) + J.mean((1, 3), keepdims=True)
    for leave_out, kept in ((None, J), (0, J[:, 1:, :, 1:])):
        F = np.sqrt(np.square(kept).sum((1, 3)))
        expected = (F - np.outer(F.sum(0) / 5, F.sum(0) / 5) / (F.sum() / 30)) * (1 - np.eye(6))
        assert_allclose(bz.coupling_scores(model, leave_out=leave_out), expected, atol=1e-12)


@pytest.mark.parametrize("topology", ["rbm", "full"])
def test_weak_hidden_units_are_scored_by_their_effective_couplings(topology):
    model, ref = potts((topology, [3] * 4, 3), 0.15)
    rows = rows_of(ref, 30)
    expected = np.sqrt(
        np.square(bz.effective_couplings(model, rows).reshape(4, 3, 4, 3)).sum((1, 3))
    )
    assert_allclose(bz.coupling_scores(model, rows, corrected=False), expected, rtol=0.03)


def test_a_reconstruction_is_a_softmax():
    model, row = potts(SHAPES["rbm"])[0], [1, 4, 0]
    fields = model.weights @ model.hidden_probabilities(row) + model.visible_biases
    assert_allclose(model.reconstruct(row)[2:7], softmax(fields[2:7]))
