"""Which rows `train` holds out to choose its penalty."""

import itertools

import numpy as np
import pytest

import boltzmann as bz
from boltzmann.training.examples import Examples, read_examples


def halves(rows, **options):
    examples = read_examples(bz.FullBM(rows.shape[1]), "data", rows, **options)
    return examples.split(0.25, np.random.default_rng(0))


def shared_rows(first, second):
    return {row.tobytes() for row in first.rows.on} & {row.tobytes() for row in second.rows.on}


def two_parties(n_rows, n_columns, rng):
    return (rng.random((n_rows, 1)) < 0.5) != (rng.random((n_rows, n_columns)) < 0.12)


def test_copies_stay_on_one_side():
    rng = np.random.default_rng(0)
    rows, picks = rng.random((200, 40)) < 0.4, rng.integers(200, size=200)
    for held, rest in halves(rows[picks]), halves(rows, weights=np.bincount(picks, None, 200)):
        assert not shared_rows(held, rest)
        assert abs(len(held) - 50) <= 2
        assert len(held) + len(rest) == 200


def test_copies_of_grey_rows_stay_on_one_side():
    rng = np.random.default_rng(0)
    picks = rng.integers(200, size=200)
    held, rest = halves(rng.random((200, 40))[picks], grey_seed=0)
    assert not set(picks[held.grey[1]]) & set(picks[rest.grey[1]])


def natural_repeats():
    rng = np.random.default_rng(0)
    stripes = np.array(list(itertools.product([0, 1], repeat=4))).repeat(4, axis=1)
    one_hot = np.eye(4)[rng.choice(4, (600, 6), p=[0.7, 0.1, 0.1, 0.1])].reshape(600, -1)
    return [two_parties(400, 16, rng), stripes[rng.integers(16, size=100)], one_hot]


@pytest.mark.parametrize("rows", natural_repeats(), ids=["narrow", "few patterns", "one-hot"])
def test_rows_that_are_equal_by_chance_are_split_as_any_others(rows):
    held, rest = halves(rows)
    assert shared_rows(held, rest)
    assert np.array_equal(held.rows.on, halves(rows, groups=np.arange(len(rows)))[0].rows.on)


def test_a_bootstrap_of_noise_gets_no_weak_penalty():
    rng = np.random.default_rng(0)
    rows = (rng.random((100, 16)) < 0.5)[rng.integers(100, size=100)]
    fresh = rng.random((2000, 16)) < 0.5
    mended, leaky = (
        bz.log_likelihood(bz.train(bz.FullBM(16), rows, groups=groups, seed=0).model, fresh).value
        for groups in (None, np.arange(100))
    )
    assert mended > 16 * np.log(0.5) - 0.4 > leaky


def test_groups_stay_on_one_side_in_train_and_compare(monkeypatch):
    rng, splits, split = np.random.default_rng(0), [], Examples.split
    monkeypatch.setattr(Examples, "split", lambda *a: splits.append(split(*a)) or splits[-1])
    rows, groups = two_parties(120, 5, rng), rng.choice(list("abcdefgh"), 120)
    weights = rng.integers(3, size=120)
    bz.train(bz.FullBM(5), rows, groups=groups, sample_weight=weights, seed=0)
    bz.compare({"a": bz.FullBM(5)}, rows, rows, train_groups=groups, seeds=1, speed=False, seed=0)
    assert [len(held) + len(rest) for held, rest in splits] == [weights.sum(), 120]
    for held, rest in splits:
        assert not set(held.groups) & set(rest.groups)


def test_groups_are_checked_and_belong_to_a_checkpoint(tmp_path):
    rows, path = two_parties(40, 4, np.random.default_rng(0)), tmp_path / "run.bm"
    with pytest.raises(ValueError, match="at least two groups"):
        bz.train(bz.FullBM(4), rows, groups=np.zeros(40))
    with pytest.raises(ValueError, match="one label for each row of data"):
        bz.train(bz.FullBM(4), rows, groups=np.arange(39))
    bz.train(bz.FullBM(4), rows, groups=np.arange(40) // 4, checkpoint=path)
    with pytest.raises(FileExistsError, match=r"\(groups\)"):
        bz.train(bz.FullBM(4), rows, checkpoint=path)
