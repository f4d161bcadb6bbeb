"""Draws, checks, imputation and log Z on models whose modes lie far apart."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from cases import both_units, every_topology, pair, with_gaps
from known_models import Clusters, curie_weiss, hidden_mode, rbm_sums
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from scipy.special import expit, logsumexp

import boltzmann as bz
from boltzmann.cli.main import main
from boltzmann.structure.states import States

PASS = 1e-4


def two_modes(n_idle=40, n=100, w=4.4):
    """An RBM with 70% of its weight near all on. Idle hidden units put it beyond exact sums."""
    W = np.c_[np.full(n, w), np.full((n, n_idle), 1e-9)]
    c = np.r_[np.log(0.7 / 0.3) - n * w / 2, np.zeros(n_idle)]
    rng = np.random.default_rng(0)
    rows = rng.random((4000, n)) < expit(w * (rng.random((4000, 1)) < 0.7) - w / 2)
    return bz.RBM.from_weights(W, visible_biases=np.full(n, -w / 2), hidden_biases=c), rows


def sk_glass(n, seed=0):
    upper = np.triu(np.random.default_rng(seed).normal(0, n**-0.5, (n, n)), 1)
    return bz.FullBM.from_couplings(upper + upper.T, units="spin")


def take_away_chance(monkeypatch):
    """Make every origin that is not from data the same state, so that none is lucky."""

    def all_off(count, n_units, *_):
        return States.off(count, n_units)

    monkeypatch.setattr(States, "random", all_off)
    monkeypatch.setattr("boltzmann.sampling.survey.cool", lambda _, states, *__: states.cleared())
    monkeypatch.setattr(
        "boltzmann.sampling.origins._along_couplings", lambda m, n, _: all_off(n, m.n_units, _)
    )


@pytest.fixture
def sampled(annealed, monkeypatch):
    monkeypatch.setattr("boltzmann.backends.costs.CHEAP_TERMS", 0)


@every_topology
@both_units
def test_exact_draws_need_no_sweep_at_any_temperature_or_clamp(shape, units, device, monkeypatch):
    monkeypatch.setattr("boltzmann.sampling.direct._UNITS_AT_ONCE", 2)
    model, ref = pair(shape, units, scale=4)
    clamps = np.full((3, ref.n), np.nan)
    clamps[1, 0], clamps[2, 0] = 1, ref.off
    for beta in (1.0, 0.4):
        options = {"clamp": np.tile(clamps, (10_000, 1)), "beta": beta, "device": device}
        run = bz.sample(model, n_sweeps=0, seed=0, **options)
        assert run.from_equilibrium
        for i, clamp in enumerate(clamps):
            assert ref.p_value(run.states[i::3], ref.probabilities(beta, clamp)) > PASS
    assert ref.p_value(run.states[::3], ref.probabilities(0.6)) < PASS


@every_topology
def test_annealed_draws_have_the_exact_distribution(shape, annealed, device):
    model, ref = pair(shape, "spin", scale=6)
    run = bz.sample(model, 2000, 0, beta=0.8, seed=0, device=device)
    assert ref.p_value(run.states, ref.probabilities(0.8)) > PASS


@both_units
def test_a_mode_gets_its_share_and_a_given_start_is_left_alone(units, device):
    model = two_modes()[0].to_spin() if units == "spin" else two_modes()[0]
    run = bz.sample(model, 2000, 20, moments=True, seed=0, device=device)
    assert_allclose((run.hidden[:, 0] > 0).mean(), 0.7, atol=0.02)
    assert_allclose(run.moments.means[100], 0.7 if units == "binary" else 0.4, atol=0.04)
    coins = bz.sample(model, 2000, 0, start="random", seed=0, device=device)
    assert_allclose((coins.states > 0).mean(axis=0), 0.5, atol=0.05)
    assert (run.from_equilibrium, coins.from_equilibrium, coins.reliable) == (True, False, True)
    with pytest.raises(ValueError, match='"random"'):
        bz.sample(model, start="noise")


@pytest.mark.parametrize("n_modes", [3, 9])
def test_modes_of_unequal_width_behind_joined_hidden_units(n_modes, sampled, device):
    shares = np.arange(1, n_modes + 1) / np.arange(n_modes + 1).sum()
    clusters = Clusters(shares, np.linspace(0.2, 0.02, n_modes))
    model, options = clusters.model(), {"seed": 0, "device": device}
    assert_allclose(bz.sample(model, 3000, 0, **options).hidden.mean(axis=0), shares, atol=0.02)

    # Rows with few, many and no known cells, each with its own odds of the modes.
    rows = np.r_[
        tuple(with_gaps(clusters.rows(50, i), gaps, i) for i, gaps in enumerate([0.97, 0.6, 1]))
    ]
    posterior, log_p = clusters.posterior(rows)
    expected = np.where(np.isnan(rows), posterior @ clusters.means, rows)
    errors = abs(bz.impute(model, rows, **options) - expected).max(axis=1)
    assert errors.mean() < 0.02 and errors.max() < 0.1
    assert_allclose(
        bz.impute(model, rows[:3], n_draws=1000, **options).mean(axis=0), expected[:3], atol=0.06
    )
    held = bz.sample(model, n_sweeps=0, clamp=np.r_[rows[:1].repeat(900, 0), rows[1:60]], **options)
    assert_allclose(held.hidden[:900].mean(axis=0), posterior[0], atol=0.03)
    assert_array_equal(held.hidden[950:].argmax(axis=1), posterior[51:60].argmax(axis=1))

    got = bz.log_likelihood(model, rows, **options)
    assert (got.method, got.reliable) == ("clamped AIS and AIS", True)
    assert_allclose(got.log_partition.value, 40, atol=0.05)
    assert np.sqrt(np.mean((got.per_row - log_p) ** 2)) < 0.05
    assert abs(got.value - log_p.mean()) < got.high - got.low


def test_an_ordered_lattice_in_a_field_gives_each_direction_its_weight(device):
    graph, beta, field = bz.Graph.lattice(12, 12, periodic=True), 0.7, 0.004
    parameters = np.r_[np.full(144, field), np.ones(graph.n_edges)]
    model = bz.BoltzmannMachine(graph, units="spin").with_parameters(parameters)
    magnetisation = (1 - np.sinh(2 * beta) ** -4) ** (1 / 8)
    up = bz.sample(model, 2000, 0, beta=beta, seed=0, device=device).states.mean(axis=1) > 0
    assert_allclose(up.mean(), expit(2 * beta * field * 144 * magnetisation), atol=0.025)


def test_streamed_moments_need_no_burn_in():
    edges, beta = [(i, (i + 1) % 20) for i in range(20)], 1.5
    ring = bz.BoltzmannMachine.from_edges(edges, np.ones(20), np.zeros(20), units="spin")
    moments = bz.sample(ring, 10_000, 5, beta=beta, moments=True, seed=0).moments
    assert_allclose(beta**2 * moments.energy_variance, 9.75, rtol=0.05)


def test_the_true_model_passes_its_check_and_one_with_wrong_shares_does_not():
    model, rows = two_modes()
    wrong = model.with_parameters(model.parameters - 6 * (np.arange(model.n_parameters) == 100))
    right, wrong = (bz.check(m, rows[:2000], rows[2000:], seed=0) for m in (model, wrong))
    assert right.to_frame()["ratio"].max() < 2
    assert not right.problems
    assert wrong.to_frame()["ratio"].min() > 5


@pytest.mark.parametrize("has_test", [True, False])
def test_statistics_that_are_too_small_are_named_where_noise_hides_them(has_test):
    def law(share):
        """A rare cluster, whose central moments are nearly in proportion to its share."""
        noise = np.repeat([[0.3], [0.7]], 40, axis=1)
        clusters = Clusters([1 - share, share], [0.3, 0.3], 40)
        clusters.means = noise
        return clusters

    train, test = law(0.1).rows(1500, 0), law(0.1).rows(1500, 1)
    for share, expected in ((0.1, 1.0), (0.05, 0.59)):
        run = bz.sample(bz.FullBM(40), n_sweeps=0, start=law(share).rows(50_000, 2))
        result = bz.check(run, train, test if has_test else None, seed=0)
        triplets = result["triplets"]
        assert abs(triplets.scale - expected) < 3 * triplets.scale_error < 0.4
        assert ("triplets are systematically too small" in repr(result)) == (share < 0.1)
        assert not triplets.error > 1.1 * triplets.yardstick


def test_each_row_is_imputed_between_the_modes(device):
    rows = np.full((20, 100), np.nan)
    rows[:, :2] = 1, 0
    assert_allclose(bz.impute(two_modes()[0], rows, seed=0, device=device)[:, -1], 0.66, atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_mode_in_five_rows_is_found_with_or_without_them(seed, device, monkeypatch):
    model, truth, flipped = hidden_mode()
    rows = np.random.default_rng(0).random((1000, 100)) < 0.01
    rows[:5] = True
    options = {"method": bz.AIS(max_temperatures=2000), "seed": seed, "device": device}
    without = bz.log_partition(model, **options)
    take_away_chance(monkeypatch)
    assert bz.log_partition(model, **options).value < 1
    for got in (without, bz.log_partition(model, rows ^ flipped, **options)):
        assert got.reliable
        assert_allclose([got.value, truth], 26.70, atol=0.05)


def test_rows_whose_probabilities_pass_one_are_never_reliable(only_the_low_mode, monkeypatch):
    monkeypatch.setattr("boltzmann.sampling.checked._ALLOWED_GAP", np.inf)
    monkeypatch.setattr("boltzmann.sampling.checked._ALLOWED_OUTLIER", np.inf)
    (model, _), options = curie_weiss(), {"method": bz.AIS(64, 300), "seed": 0}
    missed = bz.log_partition(model, **options)
    assert missed.reliable
    for call in (
        lambda: bz.log_partition(model, np.ones((1, 100)), **options),
        lambda: bz.log_likelihood(model, np.ones((1, 100)), method=missed),
    ):
        with pytest.warns(bz.ReliabilityWarning, match="over 1"):
            assert not call().reliable
    # Repeats of a row count once, and rows with gaps overlap.
    assert bz.log_likelihood(model, np.zeros((500, 100)), method=missed).reliable
    gappy = np.where(np.eye(100), np.nan, 0)
    assert bz.log_likelihood(model, gappy, method=missed).reliable


def test_all_states_together_never_pass_one_and_raise_no_alarm():
    model, ref = pair(("rbm", 4, 3))
    for seed in range(6):
        got = bz.log_likelihood(model, ref.all_states(4), method=bz.AIS(), seed=seed)
        assert got.reliable
        assert -0.1 < logsumexp(got.per_row) < 1e-12


def separate_switches(n_blocks, size=10, strength=16):
    """Blocks that are each nearly all on or all off: 2^n_blocks modes. Returns log Z too."""
    biases = np.random.default_rng(0).normal(0, 1 / size, n_blocks) - strength / 2
    parts = [curie_weiss(size, strength / (size - 1), bias) for bias in biases]
    J = block_diag(*(model.couplings for model, _ in parts))
    return bz.FullBM.from_couplings(J, biases.repeat(size)), sum(log_z for _, log_z in parts)


@pytest.mark.filterwarnings("ignore::boltzmann.ReliabilityWarning")
@pytest.mark.parametrize("n_blocks", [5, 7, 9, 12])
def test_with_hundreds_of_modes_log_z_is_right_or_says_so(n_blocks):
    model, truth = separate_switches(n_blocks)
    got = bz.log_partition(model, method=bz.AIS(max_temperatures=20_000), seed=0)
    assert got.reliable or n_blocks > 5
    assert not got.reliable or got.low <= truth <= got.high


def test_rows_with_more_basins_than_can_be_found_say_so():
    model, _ = separate_switches(30)
    rows = np.where(np.arange(300) < 10, [[1], [0]], np.nan)
    with pytest.warns(bz.ReliabilityWarning, match="2 of the rows have more basins"):
        bz.impute(model, rows, seed=0)
    known = np.where(np.arange(300) % 10 < 6, rows[:, :1], np.nan)
    assert_allclose(bz.impute(model, known, seed=0), rows[:, :1].repeat(300, 1), atol=0.1)


def test_few_samples_of_the_true_model_raise_no_alarm():
    model, rows = two_modes(0)
    alarms = [bool(bz.check(model, rows, n_samples=100, seed=s).problems) for s in range(10)]
    assert sum(alarms) <= 1


def test_a_run_is_in_equilibrium_only_while_it_keeps_its_temperature():
    model, _ = pair(("rbm", 4, 3))
    hot = bz.sample(model, beta=0.1, seed=0)
    assert bz.sample(model, start=hot, beta=0.1).equilibrium_beta == 0.1
    assert not bz.sample(model, start=hot).from_equilibrium
    assert not bz.sample(model, 2, 2, beta=[0, 1]).from_equilibrium


def test_draws_with_no_sweeps_stay_in_equilibrium_when_continued():
    model, _ = pair(("rbm", 4, 3))
    drawn = bz.sample(model, n_sweeps=0, seed=0)
    assert bz.sample(model, start=drawn).from_equilibrium
    assert not bz.sample(model, start=drawn, clamp=[1, 1, 1, np.nan]).from_equilibrium


def test_a_glass_is_right_or_says_so():
    model = sk_glass(26)
    cold = model.with_parameters(8 * model.parameters)
    got = bz.log_partition(cold, method=bz.AIS(), seed=0)
    assert got.reliable
    assert abs(got.value - bz.log_partition(cold).value) < 0.1


@pytest.mark.parametrize(
    ("make", "budget", "problem"),
    [(lambda: sk_glass(400), 2e10, "probably more"), (lambda: sk_glass(400), 1e8, "too large")],
)
def test_where_equilibrium_is_out_of_reach_the_run_says_so(make, budget, problem, monkeypatch):
    monkeypatch.setattr("boltzmann.sampling.equilibrium.WORK_BUDGET", budget)
    with pytest.warns(bz.ReliabilityWarning, match=problem):
        run = bz.sample(make(), 4, 2, beta=20, seed=0)
    continued = bz.sample(run.model, n_sweeps=1, start=run)
    assert not (run.reliable or run.from_equilibrium or continued.reliable)
    assert "UNRELIABLE" in repr(run)


def test_a_quench_with_no_start_begins_at_the_lowest_state():
    model, ref = pair(("full", 9, 0))
    lowest = ref.all_states()[ref.energy(ref.all_states()).argmin()]
    assert_array_equal(bz.sample(model, 3, 1, beta=1e15, seed=0).states, [lowest] * 3)


def test_a_seed_gives_the_same_draws_on_any_number_of_threads_and_after_other_calls(threads):
    model, runs = two_modes()[0], []
    for n_threads in (1, 3):
        threads(n_threads)
        runs.append(bz.sample(model, 50, 1, seed=4).states)
        bz.log_partition(model, seed=1)
    assert_array_equal(*runs)


def test_a_trained_model_keeps_its_basins_and_no_row(tmp_path, monkeypatch):
    take_away_chance(monkeypatch)
    model, truth, flipped = hidden_mode(1, 400, 160, 0.075)
    rows = (
        np.random.default_rng(0).random((1000, 400)) < np.repeat([0.9, 0.01], [5, 995])[:, None]
    ) ^ flipped
    assert bz.log_partition(model, seed=0).value < truth - 50  # no other origin falls into the mode
    with pytest.warns(bz.ReliabilityWarning, match="worse than independent"):
        trained = bz.train(model, rows, optimizer=bz.SGD(0), epochs=1, seed=0).model
    bz.save(trained, tmp_path / "model")
    for each in (
        trained,
        bz.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(trained.to_spin())),
    ):
        assert_allclose(bz.log_partition(each, seed=0).value, truth, atol=0.05)
        assert ((bz.sample(each, 9, seed=0).visible > 0) ^ flipped).mean() > 0.9
    assert len(trained.basins) == 2
    assert not ((trained.basins[:, None, :400] > 0.5) == rows[:5]).all(axis=2).any()


def command_line_means(model, n_rows, folder, capsys):
    bz.save(model, folder / "model.bm")
    main(["sample", str(folder / "model.bm"), "-n", str(n_rows), "--seed", "0"])
    lines = capsys.readouterr().out.splitlines()[-n_rows:]
    return pd.read_csv(io.StringIO("\n".join(lines)), header=None).to_numpy().mean(axis=0)


def test_the_command_line_draws_from_equilibrium(tmp_path, capsys):
    means = command_line_means(two_modes()[0], 2000, tmp_path, capsys)
    assert_allclose(means.mean(), 0.66, atol=0.02)


@pytest.mark.slow
def test_fitted_models_give_their_exact_means(fitted, annealed, tmp_path, capsys):
    errors = {}
    for name, model in fitted:
        drawn = bz.sample(model, 10_000, seed=1).visible.mean(axis=0)
        both = np.array([drawn, command_line_means(model, 10_000, tmp_path, capsys)])
        errors[name, model.n_hidden] = np.abs(both - rbm_sums(model)[1]).max(axis=1).round(3)
    with capsys.disabled():
        print(errors)
    assert np.max(list(errors.values())) < 0.03
