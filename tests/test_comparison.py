import pickle

import numpy as np
import pandas as pd
import pytest
from cases import coin_rows, planted, with_gaps
from known_models import curie_weiss
from numpy.testing import assert_allclose
from scipy import stats

import boltzmann as bz
from boltzmann.evaluation.entries import Entry, Outcome

TRUTH, TRAIN, TEST = planted(("full", 6, 0), 500)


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
    assert "Trained by Exact" in repr(result)


def test_a_model_too_large_for_exact_training_moves_all_to_pcd(monkeypatch):
    monkeypatch.setattr("boltzmann.training.tuning.defaults._MOST_UPDATES", 40)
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
