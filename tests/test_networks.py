import itertools
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from cases import with_gaps
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import boltzmann as bz
from boltzmann.cli.main import main

slow = pytest.mark.slow


def planted(n, n_edges, size, n_rows, seed):
    """The couplings of all pairs, and rows drawn from a table of all states."""
    generator, (i, j) = np.random.default_rng(seed), np.triu_indices(n, 1)
    values, edges = np.zeros(len(i)), generator.choice(len(i), n_edges, replace=False)
    values[edges] = size * generator.choice([-1, 1], n_edges) * generator.uniform(0.5, 1.5, n_edges)
    states = np.array(list(itertools.product([0.0, 1.0], repeat=n)))
    centred = states - 0.5
    odds = np.exp((centred[:, i] * centred[:, j]) @ values + states @ generator.normal(0, 0.5, n))
    return values, generator.choice(states, n_rows, p=odds / odds.sum())


def shrunk(rows, l1=0.03):
    model = bz.FullBM(rows.shape[1])
    return bz.train(model, rows, penalty=bz.Penalty(l1=l1), checks=False, seed=0).model


def flat(n, **options):
    model = bz.FullBM(n, **options)
    return model.with_parameters(model.parameters)


def covers(table, truth):
    return (table["low"] <= truth + 1e-12) & (truth <= table["high"])


TRUTH, ROWS = planted(5, 6, 1.0, 2000, 0)


def test_one_pair_gets_haldanes_odds_ratio_and_woolfs_error():
    counts = np.array([60, 25, 12, 43])
    rows = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], counts, axis=0)
    edge = bz.edge_table(flat(2), rows).iloc[0]
    assert_allclose(edge["coupling"], np.log(counts + 0.5) @ [1, -1, -1, 1], rtol=0.01)
    assert_allclose(edge["stderr"], np.sqrt((1 / counts).sum()), rtol=0.02)
    assert_allclose(edge["high"] - edge["coupling"], 1.977 * edge["stderr"], rtol=0.001)


def test_the_shrinkage_is_undone_whatever_the_penalty():
    slopes = np.zeros((5, 5))
    for i in range(5):
        fit = LogisticRegression(C=np.inf, tol=1e-8).fit(np.delete(ROWS, i, 1), ROWS[:, i])
        slopes[i, np.arange(5) != i] = fit.coef_[0]
    expected = ((slopes + slopes.T) / 2)[np.triu_indices(5, 1)]
    model = shrunk(ROWS)
    table = bz.edge_table(model, ROWS)
    assert_allclose(table["coupling"], expected, atol=0.015)
    assert_allclose(table["fitted"], model.parameters[5:])
    assert np.abs(table["fitted"] - expected).max() > 0.4


def test_spins_have_a_quarter_of_the_couplings_and_frames_give_names():
    model, frame = shrunk(ROWS), pd.DataFrame(2 * ROWS - 1, columns=list("abcde"))
    binary, spin = bz.edge_table(model, ROWS), bz.edge_table(model.to_spin(), frame)
    sizes = ["coupling", "stderr", "low", "high", "fitted"]
    assert_allclose(4 * spin[sizes], binary[sizes], atol=1e-9)
    assert list(spin["first"] + spin["second"])[3:5] == ["ae", "bc"]
    assert list(spin)[:6] == ["first", "second", "coupling", "stderr", "low", "high"]


def test_counts_repeat_rows_but_copies_in_groups_add_nothing():
    model, rows, sizes = shrunk(ROWS), ROWS[:600], ["coupling", "stderr"]
    plain = bz.edge_table(model, rows)[sizes]
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    assert_allclose(bz.edge_table(model, distinct, sample_weight=counts)[sizes], plain)
    many = bz.edge_table(model, distinct, sample_weight=counts * 10_000)
    assert_allclose(100 * many["stderr"], plain["stderr"], rtol=0.03)
    copies = bz.edge_table(model, rows.repeat(4, axis=0), groups=np.arange(2400) // 4)
    assert_allclose(copies[sizes], plain, atol=0.012)
    light = np.r_[np.full(600, 0.7), np.full(1400, 1e-9)]
    assert_allclose(bz.edge_table(model, ROWS, sample_weight=light)[sizes], plain, atol=1e-5)


def test_pairs_that_the_data_cannot_inform_are_flagged():
    frame = pd.DataFrame(ROWS[:400], columns=["early", "late", "left", "right", "other"])
    frame.loc[200:, "early"] = frame.loc[:199, "late"] = np.nan
    frame["right"] *= 1 - frame["left"]
    frame = frame.assign(always=1, twin=frame["other"])
    table = bz.edge_table(flat(7), frame, seed=0).set_index(["first", "second"])
    for pair, flag in {
        ("early", "late"): "never known together",
        ("left", "always"): "constant",
        ("left", "twin"): "confounded",
    }.items():
        assert (table.loc[pair, "flag"], table.loc[pair, "informed"]) == (flag, False)
    assert table.loc["early", "late"][["low", "high", "n_rows"]].tolist() == [-np.inf, np.inf, 0]
    apart = table.loc["left", "right"]
    assert (apart["flag"], apart["informed"], apart["low"]) == ("never both on", True, -np.inf)
    assert apart["high"] < 0


def test_a_sparse_graph_has_a_row_for_each_edge():
    ring = bz.BoltzmannMachine(bz.Graph.lattice(40, periodic=True), units="spin")
    ring = ring.with_parameters(np.r_[np.zeros(40), np.full(40, 0.4)])
    rows = bz.sample(ring, 500, start="random", seed=0).visible
    table = bz.edge_table(ring.with_parameters(ring.parameters / 2), rows)
    assert len(table) == 40
    assert_allclose(table["coupling"].mean(), 0.4, atol=0.025)


def test_the_sparse_fit_is_the_pseudo_likelihood_fit_of_the_true_edges():
    result = bz.sparse_network(pd.DataFrame(ROWS, columns=list("abcde")))
    assert_array_equal(result.model.parameters[5:] != 0, TRUTH != 0)
    frozen = np.r_[np.zeros(5, bool), TRUTH == 0]
    options = {"method": bz.PseudoLikelihood(), "penalty": bz.Penalty(), "frozen": frozen}
    expected = bz.train(bz.FullBM(5), ROWS, **options).model
    assert_allclose(result.model.parameters, expected.parameters, atol=0.01)
    (chosen,) = result.path[result.path["chosen"]].itertuples()
    price = np.log(2000) + 0.5 * np.log(10)
    ebic = 6 * price - 2000 * bz.pseudo_likelihood(expected, ROWS).value
    assert (chosen.n_edges, chosen.ebic) == (6, pytest.approx(ebic, abs=0.05))
    assert_allclose(
        abs(result.edges["coupling"]), -np.sort(-abs(expected.parameters[5:]))[:6], 0.02
    )
    assert len(bz.sparse_network(ROWS, gamma=30).edges) < 6
    spins = bz.sparse_network(2 * ROWS - 1, units="spin").model
    assert_allclose(spins.to_binary().parameters, result.model.parameters, atol=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bz.edge_table(bz.FullBM(5), ROWS), "has no couplings yet"),
        (lambda: bz.edge_table(flat(5), ROWS, level=95), "level must be"),
        (lambda: bz.edge_table(flat(5), ROWS, groups=[1, 2]), "one label for each"),
        (
            lambda: bz.edge_table(flat(150, levels=21), np.indices((2100, 150))[0] % 21),
            "coupling_scores",
        ),
        (lambda: bz.sparse_network(ROWS[:5]), "10 rows"),
        (lambda: bz.sparse_network(ROWS[0]), "must have shape"),
        (lambda: bz.sparse_network(ROWS, gamma=-1), "gamma must be"),
        (lambda: bz.sparse_network(flat(5)), "the data alone"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_the_commands_give_the_librarys_tables(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame, days = pd.DataFrame(ROWS, columns=["=a", *"bcde"]).astype(int), np.arange(2000) // 50
    frame.assign(day=days).to_csv("rows.csv", index=False)
    assert main(["network", "rows.csv", "--groups", "day", "--out", "n", "--seed", "0"]) == 0
    expected = bz.sparse_network(frame, groups=days)
    assert bz.load("n/model.bm") == expected.model
    assert_allclose(pd.read_csv("n/edges.csv")["coupling"], expected.edges["coupling"])
    assert "\n=a" not in capsys.readouterr().out
    assert main(["edges", "n/model.bm", "rows.csv", "--groups", "day", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    table = pd.DataFrame(facts["rows"], columns=facts["columns"])
    assert_allclose(table["low"], bz.edge_table(expected.model, frame, groups=days)["low"])


def by_default(model, rows, seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bz.ReliabilityWarning)
        return bz.edge_table(bz.train(model, rows, seed=seed).model, rows, seed=seed)


@slow
@pytest.mark.parametrize("gaps", [0, 0.25])
@pytest.mark.parametrize(("n_edges", "size"), [(45, 0.6), (12, 1.5)])
def test_intervals_cover_planted_couplings_after_default_training(n_edges, size, gaps):
    hits = []
    for seed in range(16):
        truth, rows = planted(10, n_edges, size, 500, seed)
        hits.append(covers(by_default(bz.FullBM(10), with_gaps(rows, gaps, seed), seed), truth))
    assert 0.92 <= np.mean(hits) <= 0.98


@slow
@pytest.mark.parametrize("n_hidden", [(4,), (30, 30)])
def test_intervals_cover_effective_couplings(n_hidden):
    hits, upper = [], np.triu_indices(10, 1)
    for seed in range(6):
        W = np.random.default_rng(seed).normal(0, 1.5, (10, 3))
        rbm = bz.RBM.from_weights(W, visible_biases=-W.sum(1) / 2, hidden_biases=-W.sum(0) / 2)
        rows, more = np.split(bz.sample(rbm, 20_000, seed=seed).visible, [1000])
        model = bz.BoltzmannMachine(bz.Graph.layered(10, *n_hidden))
        model = bz.train(model, rows, epochs=100, checks=False, seed=0).model
        table = bz.edge_table(model, with_gaps(rows, 0.02 * (seed == 0)), seed=0)
        hits.append(covers(table, bz.effective_couplings(rbm, more)[upper]))
    assert 0.92 <= np.mean(hits) <= 0.98


@slow
def test_levels_get_norms_that_cover_and_whole_blocks_of_zeros():
    levels, upper, hits, found = [3, 4, 2, 5, 3, 3], np.triu_indices(6, 1), [], []
    variable = np.arange(6).repeat(levels)
    for seed in range(12):
        generator = np.random.default_rng(seed)
        is_edge = np.triu(generator.random((6, 6)) < 0.4, 1)
        J = generator.normal(0, 0.8, (20, 20)) * is_edge[variable][:, variable]
        model = bz.FullBM.from_couplings(J + J.T, levels=levels)
        rows = with_gaps(bz.sample(model, 1500, seed=seed).visible, 0.05 * (seed % 3 == 0))
        norms = bz.coupling_scores(model, corrected=False)[upper]
        hits.append(covers(by_default(bz.FullBM(6, levels=levels), rows, seed), norms))
        sparse = bz.sparse_network(rows, levels=levels, seed=0).model
        found.append(
            [bz.coupling_scores(sparse, corrected=False)[upper] > 0, norms > 1, norms == 0]
        )
    assert 0.91 <= np.mean(hits) <= 0.99
    is_kept, is_strong, is_absent = np.hstack(found)
    assert is_kept[is_strong].mean() > 0.9 > 0.03 > is_kept[is_absent].mean()


@slow
@pytest.mark.parametrize(("gaps", "copies"), [(0, 1), (0.2, 1), (0, 4)])
def test_the_sparse_fit_of_noise_is_empty(gaps, copies):
    n_edges = []
    for seed in range(40):
        generator = np.random.default_rng(seed)
        rows = generator.random((400, 20)) < generator.uniform(0.1, 0.9, 20)
        rows = with_gaps(rows, gaps, seed + 99).repeat(copies, axis=0)
        groups = np.arange(len(rows)) // copies if copies > 1 else None
        n_edges.append(len(bz.sparse_network(rows, groups=groups, seed=seed).edges))
    assert np.count_nonzero(n_edges) <= 2


@slow
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_the_sparse_fit_finds_strong_edges_and_few_false_ones(gaps):
    truths, kept = [], []
    for seed in range(8):
        truth, rows = planted(16, 24, 1.0, 1000, seed)
        truths.append(truth)
        kept.append(bz.sparse_network(with_gaps(rows, gaps), seed=0).model.parameters[16:] != 0)
    truths, kept = np.array(truths), np.array(kept)
    assert kept[np.abs(truths) >= 1].mean() >= 0.9
    assert (truths[kept] == 0).mean() < 0.05


def chain(n_rows, n, flips, seed):
    """Each column copies the last, so neighbours have J = 2 log((1 - flips) / flips)."""
    chances = np.r_[0.5, np.full(n - 1, flips)]
    return 1.0 * (np.cumsum(np.random.default_rng(seed).random((n_rows, n)) < chances, 1) % 2)


def test_unseen_and_single_levels_change_nothing():
    codes = np.random.default_rng(0).integers(3, size=(500, 3))
    codes[::2, 1] = codes[::2, 0]
    plain = bz.edge_table(flat(3, levels=3), codes)
    wider = bz.edge_table(flat(4, levels=[5, 4, 3, 1]), np.c_[codes, 0 * codes[:, 0]])
    assert plain["low"][0] > 1
    assert_allclose(wider[wider["second"] < 3]["coupling"], plain["coupling"], atol=0.02)
    network = bz.sparse_network(np.c_[codes, 0 * codes[:, 0]], levels=[5, 4, 3, 1])
    assert network.edges[["first", "second"]].to_numpy().tolist() == [[0, 1]]


@slow
@pytest.mark.parametrize("shape", [(200, 50), (400, 100), (700, 50), (40, 60)])
def test_few_rows_for_each_column_give_bounds_and_no_misses(shape):
    rows = chain(*shape, 0.1, seed=0)
    table = bz.edge_table(bz.train(bz.FullBM(shape[1]), rows, epochs=50, seed=0).model, rows)
    is_edge = table["second"] == table["first"] + 1
    assert covers(table[is_edge], 2 * np.log(9)).mean() > 0.88
    assert covers(table[~is_edge], 0).mean() > 0.93


@slow
@pytest.mark.parametrize(("n_rows", "levels"), [(2000, None), (20_000, None), (1000, 6)])
def test_coincidences_of_rare_values_are_no_discoveries(n_rows, levels):
    n_tables_fooled = 0
    for seed in range(4):
        generator = np.random.default_rng(seed)
        if levels:
            rows = generator.choice(6, (n_rows, 12), p=[0.6, 0.3, 0.085, 0.005, 0.005, 0.005])
        else:
            rows = generator.random((n_rows, 30)) < 0.001 + 4 / n_rows
        model = bz.train(
            bz.FullBM(rows.shape[1], levels=levels), rows, epochs=20, checks=False, seed=0
        )
        n_tables_fooled += (bz.edge_table(model.model, rows)["q_value"] < 0.05).any()
    assert n_tables_fooled <= 1


@slow
def test_gaps_do_not_hide_that_rows_of_a_group_are_alike():
    alarms = []
    for seed in range(6):
        rows = with_gaps(chain(10, 3000, 0.03, seed).T, 0.2, seed + 9)
        table = bz.edge_table(shrunk(rows), rows, groups=np.arange(3000) // 150, seed=0)
        alarms.append(table["p_value"] < 0.05)
    assert 0.01 < np.mean(alarms) < 0.08


@slow
def test_the_sparse_fit_survives_heavy_gaps_and_empty_rows():
    edges = bz.sparse_network(with_gaps(chain(2000, 8, 0.25, 1), 0.7, 9), seed=0).edges
    assert (edges["second"] - edges["first"]).tolist().count(1) >= 6
    assert_allclose(edges["coupling"][:6].mean(), 2 * np.log(3), atol=0.45)
    rows = chain(100, 8, 0.25, 2)
    padded = bz.sparse_network(np.r_[rows, np.full((400, 8), np.nan)])
    assert_allclose(padded.model.parameters, bz.sparse_network(rows).model.parameters, atol=0.02)
