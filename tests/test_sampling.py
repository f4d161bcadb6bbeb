import pickle

import numpy as np
import pytest
from cases import both_units, coin_rows, every_topology, model_of, pair, visiting_order
from numpy.testing import assert_allclose, assert_array_equal
from reference import Reference
from scipy import stats

import boltzmann as bz

N = 100_000
PASS, REJECT = 1e-4, 1e-8
RAGGED = [
    ("full", 1, 0),
    ("rbm", 1, 1),
    *[("full", n, 0) for n in (15, 16, 17, 31, 33, 63, 64, 65, 129, 300)],
    *[("rbm", v, h) for v, h in ((15, 17), (16, 33), (63, 65), (64, 64), (65, 127), (200, 129))],
    ("full", 60, 9),
    ("semi", 70, 66),
    ("deep", 65, 131),
    ("sparse", 190, 10),
]
ragged = pytest.mark.parametrize("shape", RAGGED, ids=str)


@every_topology
@both_units
def test_chains_stay_at_the_exact_distribution(shape, units, kernel):
    model, ref = pair(shape, units)
    start = ref.draw(N, np.random.default_rng(1))
    for n_sweeps in (1, 7):
        run = bz.sample(model, n_sweeps=n_sweeps, start=start, seed=2, device=kernel)
        assert ref.p_value(run.states, ref.probabilities()) > PASS


@every_topology
def test_chains_reach_the_distribution_and_a_wrong_temperature_is_rejected(shape, kernel):
    model, ref = pair(shape)
    for beta in (1.0, 1.1):
        run = bz.sample(model, N // 2, 50, start=np.zeros(ref.n), beta=beta, seed=3, device=kernel)
        assert ref.p_value(run.states, ref.probabilities(beta)) > PASS
    assert ref.p_value(run.states, ref.probabilities(1.0)) < REJECT


@pytest.mark.parametrize("n_chains", [1, 3])
@both_units
def test_single_chains_on_a_sparse_graph_follow_the_distribution(n_chains, units, monkeypatch):
    monkeypatch.delattr("boltzmann.backends.cpu.sparse.gibbs.sweep_lanes")  # so it cannot stand in
    model, ref = pair(("sparse", 5, 2), units)
    options = {"start": np.ones(ref.n), "draws": True, "thin": 25, "seed": 3}
    for beta, clamp in ((1.0, [1, *[np.nan] * 6]), (1.0, None), (1.1, None)):
        run = bz.sample(model, n_chains, 25 * N // n_chains, beta=beta, clamp=clamp, **options)
        states = run.draws.reshape(-1, ref.n)
        assert ref.p_value(states, ref.probabilities(beta, clamp=clamp)) > PASS
    assert ref.p_value(states, ref.probabilities(1.0)) < REJECT


@pytest.mark.parametrize("shape", [("rbm", 4, 3), ("full", 4, 3), ("semi", 4, 3), ("deep", 3, 4)])
def test_a_sweep_updates_each_unit_once_in_order(shape, kernel):
    model, ref = pair(shape)
    run = bz.sample(model, N, 2, start=np.ones(ref.n), seed=4, device=kernel)
    assert ref.p_value(run.states, np.linalg.matrix_power(ref.sweep_matrix(), 2)[-1]) > PASS


@every_topology
@both_units
def test_each_chain_follows_its_own_clamp(shape, units, kernel):
    model, ref = pair(shape, units)
    patterns = np.full((2, ref.n), np.nan)
    patterns[0, [0, -1]] = 1, ref.off
    patterns[1, 1] = 1
    clamp = np.tile(patterns, (20_000, 1))
    run = bz.sample(model, n_sweeps=50, start="random", clamp=clamp, seed=5, device=kernel)
    for i, pattern in enumerate(patterns):
        assert ref.p_value(run.states[i::2], ref.probabilities(clamp=pattern)) > PASS


@every_topology
def test_visible_start_draws_the_hidden_units_given_it(shape, device):
    model, ref = pair(shape)
    visible = np.arange(ref.n_visible) % 2
    run = bz.sample(model, N, 0, start=visible, seed=6, device=device)
    assert ref.p_value(run.states, ref.probabilities(clamp=visible)) > PASS


@pytest.mark.small
def test_a_fully_clamped_model_does_not_move(device):
    model, ref = pair(("full", 70, 3))
    clamp = coin_rows(5, 73)
    run = bz.sample(model, clamp=clamp, energies=True, n_sweeps=3, seed=0, device=device)
    assert_array_equal(run.states, clamp)
    assert_allclose(run.energies[:, -1], ref.energy(clamp), rtol=1e-5)


@ragged
@both_units
def test_updates_follow_their_conditionals_at_ragged_sizes(shape, units, kernel):
    """Given the states that it saw, each update's outcome must be a calibrated coin."""
    model, ref = pair(shape, units, scale=3 / np.sqrt(sum(shape[1:])))
    run = bz.sample(model, 67, 70, start="random", draws=True, seed=7, device=kernel)
    draws = run.draws.astype(float)
    old, new = draws[:, :-1].reshape(-1, ref.n), draws[:, 1:].reshape(-1, ref.n)
    first = visiting_order(model)
    earlier = first[:, None] < first
    fields = (1 - ref.off) * (new @ (ref.J * earlier) + old @ (ref.J * ~earlier) + ref.b)
    p = stats.logistic.cdf(fields)
    surprise, variance = (new == 1) - p, p * (1 - p)
    per_unit = surprise.sum(0) / np.sqrt(variance.sum(0) + 1)
    temperature = (surprise * fields).sum() / np.sqrt((variance * fields**2).sum())
    assert abs(per_unit).max() < 4.8
    assert abs(temperature) < 4


@ragged
@pytest.mark.small
def test_a_quench_is_the_deterministic_descent(shape, kernel):
    model, ref = pair(shape)
    x = coin_rows(67, ref.n)
    run = bz.sample(model, n_sweeps=3, start=x, beta=1e12, seed=0, device=kernel)
    for i in np.tile(np.argsort(visiting_order(model), kind="stable"), 3):
        x[:, i] = x @ ref.J[i] + ref.b[i] > 0
    assert_array_equal(run.states, x)


def test_free_units_are_independent_fair_coins_at_infinite_temperature(device):
    model, _ = pair(("rbm", 70, 70))
    draws = 2 * bz.sample(model, 200, 100, beta=0, draws=True, seed=1, device=device).draws - 1
    flat = draws.reshape(-1, 140).astype(float)
    assert abs(flat.T @ flat / len(flat) - np.eye(140)).max() < 5.2 / np.sqrt(len(flat))
    for product in (draws, draws[1:] * draws[:-1], draws[:, 1:] * draws[:, :-1]):
        assert abs(product.mean()) < 4 / np.sqrt(product.size)


def test_rare_events_happen_at_their_rate(device):
    model = bz.BoltzmannMachine.from_couplings(np.zeros((128, 128)), np.repeat([-12.0, 12.0], 64))
    run = bz.sample(model, 1000, 1000, energies=True, seed=0, device=device)
    n_events = ((run.energies + 12 * 64) / 12).round().sum()
    assert stats.binomtest(int(n_events), 128 * 10**6, stats.logistic.cdf(-12)).pvalue > PASS


def test_a_hard_constraint_leaves_small_couplings_exact(kernel):
    _, ref = pair(("full", 5, 0), scale=0.7)
    ref.J[0, 1] = ref.J[1, 0] = -1e9
    run = bz.sample(model_of(ref), N, 30, start=np.ones(5), seed=0, device=kernel)
    assert ref.p_value(run.states, ref.probabilities()) > PASS


@pytest.mark.parametrize("shape", [("rbm", 290, 270), ("full", 130, 7), ("sparse", 300, 0)])
def test_a_continued_run_equals_one_long_run(shape, device):
    model, ref = pair(shape, scale=0.3)
    clamp = np.where(np.arange(ref.n) % 9 == 0, 1, np.nan)
    options = {"clamp": clamp, "draws": True, "energies": True, "thin": 7, "device": device}
    whole = bz.sample(model, 300, 100, start="random", seed=8, **options)
    first = bz.sample(model, 300, 37, start="random", seed=8, **options)
    second = bz.sample(model, n_sweeps=63, start=pickle.loads(pickle.dumps(first)), **options)
    assert_array_equal(second.states, whole.states)
    assert_array_equal(np.hstack([first.draws, second.draws]), whole.draws)
    assert_array_equal(np.hstack([first.energies, second.energies]), whole.energies)
    for got, wanted in zip(second.cache, whole.cache, strict=True):
        assert_array_equal(got, wanted)
    assert_array_equal(bz.sample(model, n_sweeps=63, start=first, **options).states, whole.states)


def test_a_run_continued_under_other_settings_forgets_its_cached_fields(device):
    (model, _), (other, ref) = pair(("rbm", 4, 3), seed=1), pair(("rbm", 4, 3), seed=2)
    for first in (
        bz.sample(model, N, 1, seed=0, device=device),
        bz.sample(other, N, 1, clamp=np.ones(4), seed=0, device=device),
    ):
        run = bz.sample(other, n_sweeps=50, start=first, device=device)
        assert ref.p_value(run.states, ref.probabilities()) > PASS


@pytest.mark.parametrize("shape", [("rbm", 290, 270), ("full", 130, 7), ("sparse", 300, 0)])
def test_the_thread_count_does_not_change_a_run(shape, threads):
    model, _ = pair(shape, scale=0.3)
    runs = []
    for n_threads in (1, 2, 5):
        threads(n_threads)
        runs.append(bz.sample(model, 203, 70, start="random", energies=True, seed=9))
    for run in runs[1:]:
        assert_array_equal(run.states, runs[0].states)
        assert_array_equal(run.energies, runs[0].energies)


@both_units
@pytest.mark.small
def test_draws_and_energies(units, device):
    model, ref = pair(("full", 66, 4), units, scale=0.2)
    options = {"start": "random", "seed": 1, "device": device}
    run = bz.sample(model, 5, 25, draws=True, energies=True, thin=5, burn_in=10, **options)
    assert list(run.draw_sweeps) == [15, 20, 25]
    assert run.draws.shape == (5, 3, 70)
    assert run.draws.dtype == run.states.dtype == np.float32
    assert_array_equal(run.draws[:, 1], bz.sample(model, 5, 20, **options).states)
    assert_array_equal(np.hstack([run.visible, run.hidden]), run.draws[:, -1])
    assert_allclose(run.energies, ref.energy(run.draws), atol=1e-4)


@both_units
def test_draws_are_unpacked_alike_in_pieces_and_on_threads(units, threads, monkeypatch):
    monkeypatch.setattr("boltzmann.sampling.run._CELLS_AT_ONCE", 200)
    threads(3)
    model, _ = pair(("rbm", 66, 4), units, scale=0.2)
    run = bz.sample(model, 7, 5, start="random", draws=True, seed=0)
    is_on = np.unpackbits(run.draw_bits.view(np.uint8), axis=-1, count=70, bitorder="little")
    assert_array_equal(run.draws, np.where(is_on, 1, model.unit_type.off))


def test_the_start_and_the_sweeps_share_one_bar(capsys):
    bz.sample(pair(("rbm", 6, 4))[0], seed=0, progress=True)
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1
    assert "sampling: 100%" in shown


def test_a_schedule_gives_each_sweep_its_temperature(device):
    ref = Reference(np.zeros((2, 2)), np.array([1.0, -2.0]), 2)
    betas = [0.0, 2.0, 0.5]
    run = bz.sample(model_of(ref), N, 3, beta=betas, draws=True, seed=0, device=device)
    for i, beta in enumerate(betas):
        assert ref.p_value(run.draws[:, i], ref.probabilities(beta)) > PASS


def test_a_fresh_seed_is_recorded():
    model, _ = pair(("rbm", 30, 30))
    first, second = bz.sample(model), bz.sample(model)
    assert not np.array_equal(first.states, second.states)
    assert_array_equal(bz.sample(model, seed=first.seed).states, first.states)
