import pickle

import numpy as np
import pandas as pd
import pytest
from cases import coin_rows, pair, planted, with_gaps
from known_models import curie_weiss
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import boltzmann as bz
from boltzmann.evaluation.entries import Entry, Outcome

TRUTH, TRAIN, TEST = planted(("full", 6, 0), 500)
TRUTH_REFERENCE = pair(("full", 6, 0), scale=2.0)[1]


def test_trained_models_get_the_paired_t_interval():
    weak = TRUTH.with_parameters(0.3 * TRUTH.parameters)
    result = bz.compare(
        {"weak": weak, "true": TRUTH, "spin": TRUTH.to_spin()},
        TRAIN,
        TEST[:300],
        validation=TEST[300:],
    )
    rows = [bz.log_likelihood(model, TEST[:300]).per_row for model in (weak, TRUTH)]
    frame = result.to_frame()
    assert result.reference in ("true", "spin")
    assert_allclose(
        frame.loc["weak", ["low", "high"]].astype(float),
        stats.ttest_rel(*rows).confidence_interval(),
    )
    assert_allclose(frame.loc["true", "train"], bz.log_likelihood(TRUTH, TRAIN).value)
    means = (TRAIN.sum(axis=0) + 1) / 502
    assert_allclose(
        frame.loc["independent units", "test"],
        stats.bernoulli.logpmf(TEST[:300], means).sum() / 300,
    )
    assert frame.loc["independent units", "verdict"] == "worse"
    assert set(frame.loc[["true", "spin"], "verdict"]) == {"cannot be told apart", "reference"}
    assert frame.loc["weak", "verdict"] == "worse"
    assert "cannot be told apart" in " ".join(result.notes())
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def entry(*scores, error=0.0):
    estimates = [
        bz.Estimate(s, "AIS", below=error, above=error, per_row=np.full(50, s)) for s in scores
    ]
    return Entry(tuple(Outcome(TRUTH, None, 0, each, None, each) for each in estimates))


def test_seeds_give_welchs_interval_and_log_z_its_own():
    a, b = [-5.0, -5.3, -5.1], [-5.5, -5.55, -5.45]
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert_allclose(entry(*a).minus(entry(*b))[2:], expected)
    assert_allclose(entry(-5, error=0.3).minus(entry(-6, error=0.4))[2:], [0.5, 1.5], atol=1e-4)


def test_untrained_models_share_one_method_and_repeat_over_seeds():
    columns, options = list("abcdef"), {"penalty": bz.Penalty(weight_decay=0.01), "seed": 0}
    train, test = (pd.DataFrame(rows, columns=columns) for rows in (TRAIN, TEST))
    models = {"full": bz.FullBM(6), "<b>rbm": bz.RBM.sized(6, 21)}
    result = bz.compare(models, train, test[columns[::-1]], seeds=2, **options)
    assert (result.method, result.reference) == (bz.Exact(), "full")
    assert result.to_frame()["parameters"].tolist() == [21, 20, 6]
    assert result.verdict("independent units") == "worse"
    assert len({each.fit.seed for each in result.entries["full"].outcomes}) == 2
    assert_allclose(
        result.entries["full"].outcomes[0].test.value,
        bz.log_likelihood(result.models["full"], test).value,
    )
    assert "&lt;b&gt;rbm" in result._repr_html_()
    assert "Trained by exact maximum likelihood" in repr(result)


def test_a_model_too_large_for_exact_training_moves_all_to_pcd(monkeypatch):
    monkeypatch.setattr("boltzmann.training.tuning.sizes._LENGTH", (600, 40))
    models = {"small": bz.RBM(30, 2), "large": bz.FullBM(30)}
    result = bz.compare(
        models,
        coin_rows(99, 30),
        coin_rows(9, 30),
        seeds=1,
        penalty=bz.Penalty(weight_decay=1),
        seed=0,
    )
    assert {type(e.outcomes[0].fit.recipe.method) for e in map(result.entries.get, models)} == {
        bz.PCD
    }


def test_an_unreliable_score_is_not_ranked(only_the_low_mode):
    rows = np.random.default_rng(0).random((100, 100)) < 0.035
    models = {"trap": curie_weiss()[0], "plain": curie_weiss(J=0.01)[0]}
    with pytest.warns(bz.ReliabilityWarning, match="trap"):
        result = bz.compare(models, rows, rows, estimator=bz.AIS(64, 100), seed=0)
    assert (result.reference, result.verdict("trap")) == ("plain", "unreliable: not ranked")
    assert np.isnan(result.to_frame().loc["trap", "rank"])
    assert "missed a mode" in " ".join(result.notes())


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([TRUTH], {}, "dict by name"),
        ({"a": TRUTH, "b": bz.FullBM(5)}, {}, "same visible units"),
        ({"a": TRUTH}, {"reference": "b"}, "reference must be"),
        ({"a": TRUTH}, {"epoch": 3}, "no option epoch"),
        ({"a": bz.FullBM(6), "b": bz.RBM(6, 2)}, {"method": bz.PseudoLikelihood()}, "hidden units"),
    ],
)
def test_bad_comparisons_are_refused_before_any_training(models, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bz.compare(models, TRAIN, TEST, **options)


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_all_models_are_scored_on_the_same_rows(gaps):
    rows = with_gaps(TEST, gaps)
    padded = bz.FullBM.from_couplings(np.pad(TRUTH.couplings, (0, 2)), np.r_[TRUTH.biases, 0, 0], 2)
    frame = bz.compare({"a": TRUTH, "b": padded}, rows, TRAIN, validation=rows[:3000]).to_frame()
    for column in ("train", "validation"):
        assert_allclose(frame.loc["a", column], frame.loc["b", column])


@pytest.mark.parametrize(("estimator", "error"), [("ais", TypeError), ("exact", bz.TooLargeError)])
def test_a_bad_estimator_is_refused_before_any_training(estimator, error, monkeypatch):
    monkeypatch.delattr("boltzmann.evaluation.compare.train_model")
    with pytest.raises(error, match="estimator"):
        bz.compare({"full": bz.FullBM(60)}, np.eye(60), np.eye(60), estimator=estimator)


def test_weights_equal_repeated_rows_in_training_and_in_every_score():
    counts, rows = np.arange(200) % 4, (TRAIN[:200], TEST[:200], TEST[200:400])
    models, options = {"full": bz.FullBM(6), "true": TRUTH}, {"seeds": 1, "seed": 0}
    weights = dict.fromkeys(("sample_weight", "test_weight", "validation_weight"), counts)
    weighted = bz.compare(models, *rows[:2], validation=rows[2], **weights, **options)
    train, test, valid = (each.repeat(counts, axis=0) for each in rows)
    groups = np.arange(200).repeat(counts)
    repeated = bz.compare(models, train, test, validation=valid, groups=groups, **options)
    columns = ["train", "validation", "test", "low", "high"]
    assert_allclose(weighted.to_frame()[columns], repeated.to_frame()[columns])


def test_fractional_weights_give_weighted_means_and_follow_the_index():
    rows, weights = pd.DataFrame(TEST[:300]), pd.Series(np.random.default_rng(0).random(300))
    given = dict.fromkeys(("sample_weight", "test_weight", "validation_weight"), weights[::-1])
    frame = bz.compare({"a": TRUTH}, rows, rows, validation=rows, **given).to_frame()
    expected = np.average(bz.log_likelihood(TRUTH, rows).per_row, weights=weights)
    assert_allclose(frame.loc["a", ["train", "validation", "test"]].astype(float), expected)


def test_grey_levels_are_scored_on_one_draw_for_all_models():
    grey, models = 0.2 + 0.6 * TEST, {"a": TRUTH, "spin": TRUTH.to_spin(), "new": bz.FullBM(6)}
    grey += np.random.default_rng(0).uniform(-0.01, 0.01, grey.shape)
    result = bz.compare(models, grey[:500], grey, grey_levels=True, epochs=30, seeds=1, seed=0)
    states = TRUTH_REFERENCE.all_states()
    chances = np.where(states, grey[:, None], 1 - grey[:, None]).prod(axis=2).mean(axis=0)
    score = result.entries["a"].outcomes[0].test
    expected = chances @ TRUTH_REFERENCE.log_likelihood(states)
    assert abs(score.value - expected) < 4 * score.row_stderr
    assert abs(result.difference("spin").value) < 1e-9
    assert result.verdict("new") == "better"
    assert (
        bz.compare(
            {"a": TRUTH}, grey, grey[:50].repeat(3, 0), grey_levels=True, seed=0
        ).design.n_groups
        == 50
    )


def test_only_the_settings_that_differ_are_named():
    models = {"full": bz.FullBM(6), "rbm": bz.RBM(6, 2), "given": TRUTH}
    result = bz.compare(models, TRAIN, TEST, epochs=2, seeds=1, seed=0)
    for name in ("full", "rbm"):
        rate = result.entries[name].outcomes[0].fit.recipe.optimizer.learning_rate
        assert f"learning rate {rate:.3g}" in result.to_frame().loc[name, "recipe"]
    assert "Recipe of rbm: " in repr(result)
    assert "recipe of their own: given" in repr(result)
    alike = bz.compare(models, TRAIN, TEST, epochs=2, optimizer=bz.SGD(0.1), seeds=2, seed=0)
    assert not any(alike.to_frame()["recipe"])


def test_the_speed_is_of_the_slowest_quantity_and_changes_no_score():
    # Each of two spins follows the other, so its autocorrelation at lag t is tanh(J)^(2t).
    slow = bz.FullBM.from_couplings([[0, 1.2], [1.2, 0]], units="spin")
    models, rows = {"slow": slow, "new": bz.FullBM(2)}, coin_rows(50, 2, off=-1)
    timed, plain = (
        bz.compare(models, rows, rows, seeds=2, epochs=2, seed=0, speed=each) for each in (1, 0)
    )
    rho, frame = np.tanh(1.2) ** 2, timed.to_frame()
    expected = timed.entries["slow"].speed.sweeps_per_second * (1 - rho) / (1 + rho)
    assert_allclose(frame.loc["slow", "ess_per_second"], expected, rtol=0.3)
    assert frame[["test", "low"]].equals(plain.to_frame()[["test", "low"]])
    assert plain.to_frame()["ess_per_second"].isna().all()


def test_chains_that_do_not_mix_get_no_speed_even_if_the_data_has_one_mode():
    stuck = bz.FullBM.from_couplings(1 - np.eye(12), units="spin")
    result = bz.compare({"stuck": stuck}, np.ones((9, 12)), np.ones((9, 12)), seed=0)
    assert np.isnan(result.to_frame().loc["stuck", "ess_per_second"])
    assert "not mixed" in repr(result)
    assert result.verdict("stuck") == "reference"


def test_each_family_is_a_line_with_the_intervals_of_the_table():
    models = {(f, n): bz.sized(f, 6, n) for f in ("full", "deep") for n in (45, 28)}
    result = bz.compare(models | {"rbm": bz.RBM(6, 1)}, TRAIN, TEST, epochs=2, seeds=1, seed=0)
    assert list(result.families) == ["full", "deep", "restricted"]
    frame, ax = result.to_frame().iloc[[3, 2]], result.plot_sizes(Figure().add_subplot())
    line, _, (bars,) = ax.containers[1]
    assert_allclose(line.get_xydata(), frame[["parameters", "test"]])
    level = result.entries[result.reference].mean("test")
    assert_allclose(np.array(bars.get_segments())[:, :, 1] - level, frame[["low", "high"]])
