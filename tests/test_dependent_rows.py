"""Two models are mirror images, and the data favours neither: any verdict is a false alarm."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import boltzmann as bz
from boltzmann.evaluation.dependence import Design


def compared(test, rng, **options):
    n = test.shape[1]
    W = np.random.default_rng(1).normal(0, 0.3, (n, 2))
    models = {
        name: bz.RBM.from_weights(each, visible_biases=np.full(n, -0.8))
        for name, each in (("a", W), ("b", W[::-1]))
    }
    return bz.compare(models, draw(100, n, rng), test, speed=False, seed=0, **options)


def draw(n_rows, n_columns, rng):
    return rng.random((n_rows, n_columns)) < 0.3


def held(rows, rng):
    return rows.repeat(rng.geometric(1 / 4, len(rows)), axis=0)


def blocks(groups, n_columns, rng):
    own, shared = draw(len(groups), n_columns, rng), draw(groups.max() + 1, n_columns, rng)
    return np.where(rng.random(own.shape) < 0.8, shared[groups], own)


FIVE = np.arange(400) // 80
CASES = {
    "copies": (6, lambda rows, rng: rng.permutation(rows.repeat(4, axis=0)), None),
    "runs": (6, held, None),
    "shuffled runs": (40, lambda rows, rng: rng.permutation(held(rows, rng)), None),
    "blocks": (12, lambda rows, rng: blocks(FIVE, 12, rng), FIVE),
}


@pytest.mark.filterwarnings("ignore:Neighbouring")
@pytest.mark.parametrize(("n_columns", "spoil", "groups"), CASES.values(), ids=CASES)
def test_false_alarms_fall_to_the_stated_level(n_columns, spoil, groups):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(200):
        result = compared(spoil(draw(100, n_columns, rng), rng), rng, groups=groups)
        plain = stats.ttest_rel(*(result.entries[name].per_row for name in "ab")).pvalue
        alarms.append([plain < 0.05, result.verdict("b") != "cannot be told apart"])
    as_independent, grouped = np.mean(alarms, axis=0)
    assert as_independent > 0.25
    assert 0.005 < grouped < 0.1


@pytest.mark.parametrize("n_columns", [2, 6, 12])
def test_chance_repeats_stay_independent(n_columns):
    rng = np.random.default_rng(0)
    assert {compared(draw(500, n_columns, rng), rng).design.n_groups for _ in range(20)} == {500}


def test_equal_groups_give_the_t_interval_of_their_means_and_follow_the_index():
    rng = np.random.default_rng(0)
    test, labels = pd.DataFrame(blocks(FIVE, 12, rng)), pd.Series(np.array([*"vwxyz"])[FIVE])
    result = compared(test, rng, groups=labels.sample(frac=1, random_state=0))
    means = (result.entries[name].per_row.reshape(5, -1).mean(axis=1) for name in "ba")
    assert_allclose(result.difference("b")[2:], stats.ttest_rel(*means).confidence_interval())


def test_unequal_groups_get_an_unbiased_variance_and_satterthwaites_freedom():
    h = np.array([8, 4, 2, 1, 1]) / 16
    design = Design(np.full(16, 1 / 16), np.arange(5).repeat([8, 4, 2, 1, 1]))
    draws = np.random.default_rng(0).normal(size=(20_000, 5))
    variances, freedom = np.transpose([design.variance(each[design.groups]) for each in draws])
    assert_allclose(variances.mean(), h @ h, rtol=0.03)
    assert_allclose(freedom, 2 * variances.mean() ** 2 / variances.var(), rtol=0.06)


def test_a_verdict_that_rests_on_the_independence_of_alike_neighbours_is_doubted():
    rng = np.random.default_rng(0)
    test = blocks(np.arange(400) // 40, 40, rng)
    with pytest.warns(bz.ReliabilityWarning, match="Neighbouring.*groups="):
        result = compared(test, rng)
    assert result.caveat in result.notes()
    assert "Neighbouring" not in repr(compared(test, rng, groups=range(400)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": 3}, "one label for each test row"),
        ({"groups": np.zeros((4, 2))}, "one label for each test row"),
        ({"groups": [0, 1, 2]}, "one label for each test row"),
        ({"groups": ["a", None, "b", "b"]}, "no label for test row 1"),
        ({"groups": [0, 0, 0, 1], "test_weight": [1, 1, 1, 0]}, "two labels"),
        ({"test_weight": [1, 0, 0, 0]}, "two rows"),
        ({"test_weight": [1e12, 1, 1, 1]}, "nearly all the weight"),
        ({"test_weight": [1, -1, 1, 1]}, "test_weight must have no negative"),
        ({"validation": np.eye(4), "validation_weight": [1]}, "validation_weight must have shape"),
        ({"validation_weight": [1]}, "needs validation"),
    ],
)
def test_bad_groups_and_weights_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        compared(np.eye(4), np.random.default_rng(0), **options)
