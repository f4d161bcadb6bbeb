import functools
import itertools

import numpy as np
import pytest
from cases import coin_rows, with_gaps
from numpy.testing import assert_allclose

import boltzmann as bz
from boltzmann.training.examples import read_examples
from boltzmann.training.history import Trial
from boltzmann.training.tuning.coherence import n_in_step
from boltzmann.training.tuning.priors import Search

slow = pytest.mark.slow


def two_parties(n_rows, n_columns, seed=0):
    dissents = np.random.default_rng(seed).random((n_rows, n_columns)) < 0.1
    return 1.0 * ((np.arange(n_rows) < 0.55 * n_rows)[:, None] != dissents)


def all_rows(n):
    return np.array(list(itertools.product([0, 1], repeat=n)))


def parity(n):
    return all_rows(n)[all_rows(n).sum(axis=1) % 2 == 0]


def bars_and_stripes(n):
    bars = [np.tile(each, (n, 1)) for each in all_rows(n)]
    return np.array([each.ravel() for each in bars] + [each.T.ravel() for each in bars])


def shifter(n):
    cases = itertools.product(all_rows(n), (-1, 0, 1))
    return np.array([np.r_[row, np.roll(row, by), np.arange(3) == by + 1] for row, by in cases])


def best_and_independent(rows):
    shares, on = np.unique(rows, axis=0, return_counts=True)[1] / len(rows), rows.mean(axis=0)
    return shares @ np.log(shares), on @ np.log(on) + (1 - on) @ np.log(1 - on)


@pytest.mark.parametrize(
    ("model", "share_missing"),
    [
        (bz.RBM(450, 2), 0),
        (bz.RBM(120, 40), 0),
        pytest.param(bz.RBM(450, 2), 0.05, marks=slow),
        pytest.param(bz.RBM(450, 100), 0.05, marks=slow),
        pytest.param(bz.FullBM(450), 0, marks=slow),
    ],
    ids=str,
)
def test_each_party_gets_its_share(model, share_missing):
    n = model.n_visible
    fit = bz.train(model, with_gaps(two_parties(100, n), share_missing, 1), seed=0)
    drawn = bz.sample(fit.model, 4000, 1, seed=0).visible
    assert abs(np.mean(drawn.mean(axis=1) > 0.5) - 0.55) < 0.05
    # Each cell has an entropy of 0.325, and about 2 / 100 more for what the rows leave unknown.
    assert bz.log_likelihood(fit.model, two_parties(500, n, 1), seed=0).value > -0.35 * n


def test_chains_that_cannot_cross_do_not_drive_the_parties_apart():
    fit = bz.train(bz.RBM(450, 16), two_parties(100, 450), epochs=1000, seed=1)
    assert bz.log_likelihood(fit.model, two_parties(500, 450, 1), seed=0).value > -0.35 * 450


def test_calibration_sets_the_weights_of_modes_that_no_chain_crosses():
    W, biases = np.full((100, 1), 4.4), {"visible_biases": np.full(100, -2.2)}
    model = bz.RBM.from_weights(W, hidden_biases=[-228], **biases)
    options = {"method": bz.PCD(10, 128, calibrate=True), "optimizer": bz.SGD(1e-7), "seed": 0}
    model = bz.train(model, two_parties(400, 100), checks=False, **options).model
    on, off = (np.logaddexp(0, model.visible_biases + w).sum() for w in (model.weights[:, 0], 0))
    assert abs(model.hidden_biases[0] + on - off - np.log(0.55 / 0.45)) < 0.15


def test_calibration_refuses_biases_that_it_may_not_move():
    options = {"method": bz.PCD(calibrate=True), "frozen": np.arange(6) < 1}
    with pytest.raises(ValueError, match="calibrate moves the biases"):
        bz.train(bz.FullBM(3), coin_rows(9, 3), **options)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("penalty", [None, bz.Penalty()], ids=["repeated", "unpenalised"])
@pytest.mark.parametrize(
    ("rows", "n_hidden"),
    [(parity(3), 4), (parity(5), 32), (bars_and_stripes(3), 16), (shifter(4), 32)],
    ids=["xor", "parity", "bars", "shifter"],
)
def test_textbook_problems_are_solved(rows, n_hidden, penalty, seed):
    data = rows if penalty else np.tile(rows, (4000 // len(rows), 1))
    fit = bz.train(bz.RBM(rows.shape[1], n_hidden), data, penalty=penalty, seed=seed)
    assert bz.log_likelihood(fit.model, rows).value > best_and_independent(rows)[0] - 0.1


@pytest.mark.parametrize("rows", [bars_and_stripes(3), shifter(4)], ids=["bars", "shifter"])
def test_patterns_given_once_close_half_the_gap(rows):
    fit = bz.train(bz.RBM(rows.shape[1], 16), rows, seed=0)
    assert bz.log_likelihood(fit.model, rows).value > np.mean(best_and_independent(rows))


def test_hidden_units_that_only_overfit_give_way_to_the_machine_without_them():
    rows = np.random.default_rng(0).random((2400, 30)) < 0.3
    rows[:, 1::2] = rows[:, ::2] != (np.random.default_rng(1).random((2400, 15)) < 0.1)
    fits = [
        bz.train(bz.FullBM(30, n), rows[:200], validation=rows[200:400], seed=0) for n in (0, 10)
    ]
    without, full = (bz.log_likelihood(fit.model, rows[400:], seed=0).value for fit in fits)
    assert full > without - 0.15
    assert {trial.n_hidden for trial in fits[1].trials} == {0, 10}


@pytest.mark.filterwarnings("ignore::boltzmann.ReliabilityWarning")
def test_callbacks_and_the_history_get_the_whole_machine_when_its_rival_wins():
    rows, seen = np.tile(np.random.default_rng(0).random((100, 6)) < 0.5, 2), []
    options = {"callbacks": seen.append, "monitor": bz.Monitor(keep_models=True), "seed": 0}
    fit = bz.train(bz.FullBM(12, 14), rows, **options)
    assert fit.recipe.method == bz.Exact()
    assert {each.n_hidden for each in (*fit.history.models, *(f.model for f in seen))} == {14}


@slow
@pytest.mark.parametrize("is_validated", [True, False])
def test_a_full_machine_uses_its_hidden_units_on_the_digits(is_validated):
    pixels = pytest.importorskip("sklearn.datasets").load_digits().data > 7
    train, valid, test = np.split(np.random.default_rng(0).permutation(pixels), [1100, 1400])
    fit = bz.train(bz.FullBM(64, 24), train, validation=valid if is_validated else None, seed=0)
    assert bz.log_likelihood(fit.model, test, seed=0).value > -17.0


@pytest.mark.parametrize("steepness", [0.1, 10])
@pytest.mark.parametrize("peak", [(0.3, 0), (2, 0), (300, 0), (0.02, 5), (0.02, 0.2)])
def test_the_search_finds_the_best_prior(peak, steepness):
    def trial(prior):
        precision, rate = prior
        score = -100 - np.log(rate or precision) ** 2 / 100
        if bool(rate) == bool(peak[1]):
            distance = np.log(rate / peak[1] if rate else precision / peak[0])
            score = -90 - steepness * distance**2
        return Trial(None, score, 0, 0, 0)

    assert_allclose(Search().best(trial, trial)[0], peak, rtol=0.01)


def test_the_search_does_not_follow_noise():
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, 20).tolist()
    trial = functools.cache(lambda _: Trial(None, noise.pop(), 0, 0, 0.1))
    prior, _ = Search().best(trial, trial)
    assert prior == (0.02, 1)


def test_a_weak_penalty_that_wins_only_in_short_branches_is_not_taken():
    def peaking_at(l1, l2_score):
        def trial(prior):
            return Trial(None, -(np.log(prior.l1 / l1) ** 2) if prior.l1 else l2_score, 0, 0, 0)

        return trial

    assert Search().best(peaking_at(0.2, 1), peaking_at(1, -9))[0] == (0.02, 1)
    assert Search().best(peaking_at(0.2, -9), peaking_at(0.2, -9))[0].l1 == pytest.approx(0.2)


@pytest.mark.parametrize("share_missing", [0, 0.3])
@pytest.mark.parametrize("n_blocks", [1, 4])
def test_only_columns_that_move_together_hold_the_rate_down(n_blocks, share_missing):
    rng, model = np.random.default_rng(0), bz.FullBM(600)
    blocks = [rng.permutation(two_parties(1000, 600 // n_blocks, seed)) for seed in range(n_blocks)]
    examples = read_examples(model, "data", with_gaps(np.hstack(blocks), share_missing, 1))
    # Equal blocks can mix into one component, which is √n_blocks times as spread out.
    assert 0.95 / n_blocks < n_in_step(examples) / 600 < 1.1 / n_blocks**0.5


def test_sixty_updates_close_half_the_gap_on_strong_local_couplings(monkeypatch):
    monkeypatch.setattr("boltzmann.training.recipe._HUGE", 1000)
    monkeypatch.setattr("boltzmann.training.tuning.sizes._HUGE_WORK", 1)
    chances = np.where(np.arange(500) % 5, 0.1, 0.5)
    rows = (np.random.default_rng(0).random((700, 500)) < chances).cumsum(axis=1) % 2
    model = bz.train(bz.FullBM(500), rows[:200], checks=False, seed=0).model
    truth = np.sum(chances * np.log(chances) + (1 - chances) * np.log1p(-chances))
    score = bz.log_likelihood(model, rows[200:], seed=0).value
    assert score > (truth + 500 * np.log(0.5)) / 2


def test_hidden_units_survive_the_penalty_of_few_rows():
    rng = np.random.default_rng(0)
    causes = rng.random((1060, 10)) < 0.3
    rows = causes.repeat(15, axis=1) & (rng.random((1060, 150)) < 0.5)
    options = {"method": bz.PCD(3, 128), "optimizer": bz.Adam(0.01, 0.0), "epochs": 600, "seed": 0}
    n_alive = []
    for warm_up in False, True:
        penalty = bz.Penalty(l1=0.03, warm_up=warm_up)
        model = bz.train(bz.RBM(150, 12), rows[:60], penalty=penalty, checks=False, **options).model
        n_alive.append(np.sum(np.abs(model.weights).sum(axis=0) > 5))
    assert n_alive[0] < 5 < n_alive[1]


def test_the_defaults_do_not_overfit_a_few_rows_of_noise():
    rows = np.random.default_rng(0).random((2200, 40)) < 0.3
    fit = bz.train(bz.FullBM(40), rows[:200], seed=0)
    best = 40 * (0.3 * np.log(0.3) + 0.7 * np.log(0.7))
    assert bz.log_likelihood(fit.model, rows[200:], seed=0).value > best - 0.3
    assert len(fit.trials) >= 3


@pytest.mark.parametrize(("model", "n_counted"), [(bz.RBM(4, 2), 10_000), (bz.FullBM(4), 40_000)])
def test_many_rows_do_not_weaken_the_fixed_penalty_of_hidden_units(model, n_counted):
    data = np.random.default_rng(0).integers(2, size=(40_000, 4))
    fit = bz.train(model, data, epochs=0.5, seed=0)
    assert fit.recipe.penalty.weight_decay == 2 / n_counted


@pytest.mark.parametrize("model", [bz.FullBM(120), bz.RBM(120, 60)], ids=str)
def test_a_huge_model_gets_a_brief_fit_that_is_no_worse_than_independent(model, monkeypatch):
    monkeypatch.setattr("boltzmann.training.recipe._HUGE", 1000)
    monkeypatch.setattr("boltzmann.training.tuning.sizes._HUGE_WORK", 1)
    gains = []
    for rows in np.random.default_rng(0).random((260, 120)) < 0.3, two_parties(260, 120):
        train, test = np.split(np.random.default_rng(1).permutation(rows), [60])
        fit = bz.train(model, train, seed=0)
        assert fit.recipe.n_updates + sum(each.recipe.n_updates for each in fit.trials) < 500
        on = (train.sum(axis=0) + 1) / 62
        independent = np.where(test, np.log(on), np.log1p(-on)).sum(axis=1).mean()
        gains.append(bz.log_likelihood(fit.model, test, seed=0).value - independent)
    assert gains[0] > -0.3
    assert gains[1] > 41  # of the 44 that knowing the party is worth


@pytest.mark.parametrize(("model", "k"), [(bz.FullBM(30), 1), (bz.RBM(30, 25), 2)], ids=str)
def test_chains_that_mix_get_fewer_sweeps_and_no_trial_is_repeated(model, k, monkeypatch):
    monkeypatch.setattr("boltzmann.training.tuning.sizes._LENGTH", (600, 200))
    fit = bz.train(model, np.random.default_rng(0).random((100, 30)) < 0.3, seed=0, checks=False)
    first, *others = (each.recipe for each in fit.trials)
    assert (first.method.k, fit.recipe.method.k) == (3, k)
    assert (first.penalty, first.n_updates) not in [(r.penalty, r.n_updates) for r in others]
