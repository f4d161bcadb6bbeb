import numpy as np
import pytest
from cases import planted, with_gaps
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import boltzmann as bz
from boltzmann.sklearn import BoltzmannTransformer

_, TRAIN, TEST = planted(("rbm", 6, 3), 500)
QUICK = {"epochs": 3, "random_state": 0}


@parametrize_with_checks(
    [BoltzmannTransformer(3, graph=g, binarize=0.5, **QUICK) for g in ("restricted", "full")]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "graph", ["full", "semi_restricted", bz.Graph.layered(6, 2, 1), bz.Graph.restricted]
)
def test_features_and_scores_are_the_models(graph):
    fitted = BoltzmannTransformer(3, graph=graph, **QUICK).fit(TRAIN)
    assert_allclose(fitted.transform(TEST[:9]), fitted.model_.hidden_probabilities(TEST[:9]))
    rows = with_gaps(TEST[:9], 0.2)
    assert_allclose(fitted.score_samples(rows), bz.log_likelihood(fitted.model_, rows).per_row)
    assert len(fitted.get_feature_names_out()) == 3


def test_binarize_is_strict_a_threshold_or_a_draw():
    grey = 0.1 + 0.8 * TRAIN
    with pytest.raises(ValueError, match="Say which value is on"):
        BoltzmannTransformer(**QUICK).fit(grey)
    strict, cut = (
        BoltzmannTransformer(3, binarize=b, **QUICK).fit(x) for b, x in ((None, TRAIN), (0.5, grey))
    )
    assert strict.model_ == cut.model_
    drawn = BoltzmannTransformer(3, binarize="sample", **QUICK).fit(grey)
    assert_allclose(
        drawn.transform(grey), expit(grey @ drawn.model_.weights + drawn.model_.hidden_biases)
    )


def test_partial_fit_learns():
    estimator, scores = BoltzmannTransformer(4, batch_size=20, random_state=0), []
    for _ in range(40):
        scores.append(estimator.partial_fit(TRAIN).score(TEST))
    assert scores[-1] > scores[0] + 0.1


def test_grid_search_picks_by_likelihood():
    search = GridSearchCV(BoltzmannTransformer(3, random_state=0), {"epochs": [1, 200]}, cv=2).fit(
        TRAIN
    )
    assert search.best_params_ == {"epochs": 200}


@pytest.mark.slow
def test_digit_features_are_as_good_as_bernoulli_rbms():
    X, y = load_digits(return_X_y=True)

    def accuracy(features):
        pipeline = make_pipeline(features, LogisticRegression(C=100, max_iter=5000))
        return cross_val_score(pipeline, X / 16, y, cv=3).mean()

    settings = [(0.06, 10), (0.06, 50), (0.02, 100), (0.1, 20)]
    theirs = [
        accuracy(BernoulliRBM(100, learning_rate=r, n_iter=n, random_state=0)) for r, n in settings
    ]
    ours = accuracy(BoltzmannTransformer(100, binarize="sample", random_state=0))
    print(ours, theirs)
    assert ours >= np.max(theirs)


def test_the_manuals_gibbs_loop_draws_fresh_noise_and_is_reproducible():
    def loop():
        runs = [bz.sample(bz.RBM(40, 2), n_sweeps=1, start=np.zeros((2, 40)), seed=0)]
        for _ in range(4):
            runs.append(bz.sample(bz.RBM(40, 2), n_sweeps=1, start=runs[-1]))
        return [run.visible.tobytes() for run in runs]

    assert len(set(loop())) == 5
    assert loop() == loop()


def test_constant_features_are_reported():
    rows = np.cumsum(np.random.default_rng(0).random((100, 12)) < 0.1, axis=1) % 2
    transformer = BoltzmannTransformer(4, graph="semi_restricted", penalty=bz.Penalty(l1=0.05))
    with pytest.warns(bz.ReliabilityWarning, match="features are constant"):
        assert transformer.fit_transform(rows).std(axis=0).max() < 1e-6
