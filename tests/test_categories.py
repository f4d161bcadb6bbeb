"""Levels as users meet them: labels, tables, files, figures and commands."""

import io
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_levels import SHAPES, every_topology, potts, rows_of

import boltzmann as bz
from boltzmann.cli.main import main
from boltzmann.sklearn import BoltzmannTransformer

LABELS = {"answer": ["no", "yes"], "score": [1, 2, 3, 4, 5], "colour": ["=red", "blue", "green"]}


@pytest.fixture(scope="module")
def planted():
    model, ref = potts(SHAPES["rbm"], 1.5)
    return model.with_categories(LABELS.values()).with_names(LABELS), ref


@pytest.fixture(scope="module")
def survey(planted):
    return planted[0].to_frame(rows_of(planted[1], 400))


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f,
        lambda f: f[f.columns[::-1]],
        lambda f: f.astype(str),
        lambda f: f.astype({"score": float}),
        lambda f: f.assign(colour=f["colour"].cat.reorder_categories(LABELS["colour"][::-1])),
        lambda f: pl.DataFrame(f.astype(object).to_dict("list")),
        lambda f: f.to_numpy(object),
        lambda f: [row for _, row in f.iterrows()],
        lambda f: f.to_numpy(object).tolist(),
    ],
)
def test_labels_are_matched_in_any_form(planted, survey, convert):
    model, ref = planted
    assert_allclose(
        model.free_energy(convert(survey[:20])), ref.free_energy(rows_of(ref, 400)[:20])
    )


def test_answers_are_in_labels(planted, survey):
    model, ref = planted
    gappy = survey[:3].assign(colour=None).set_axis(["a", "b", "c"])[["colour", "score", "answer"]]
    expected = np.array([ref.moments([*row[:2], np.nan])[0][7:10] for row in rows_of(ref, 400)[:3]])
    chances = bz.impute(model, gappy)["colour"]
    assert_allclose(chances[LABELS["colour"]].loc[["a", "b", "c"]], expected)
    filled = bz.impute(model, gappy, likeliest=True)
    assert filled["colour"].tolist() == chances.idxmax(axis=1).tolist()
    assert filled["score"].tolist() == gappy["score"].tolist()
    assert list(filled) == list(gappy)
    assert bz.impute(model, gappy.loc["b"], likeliest=True).tolist() == filled.loc["b"].tolist()
    (drawn,) = bz.impute(model, gappy, n_draws=1, seed=0)
    assert set(drawn["colour"]) <= set(LABELS["colour"])
    run = bz.sample(model, 50, clamp=gappy.loc["a"], seed=0)
    assert set(run.to_frame()["score"]) == {gappy["score"]["a"]}


def test_a_model_takes_its_levels_from_a_frame(survey):
    named = bz.FullBM(3, levels=survey)
    assert named.names == tuple(LABELS)
    assert named.categories == tuple(map(tuple, LABELS.values()))
    assert bz.FullBM(3, levels=LABELS | {"answer": ["no", np.nan, "yes"]}) == named
    with pytest.raises(TypeError, match="labels for each variable, not 'no'"):
        bz.FullBM(2, levels=["no", "yes"])
    counted = bz.train(bz.FullBM(3, levels=[2, 5, 3]), survey, seed=0).model
    assert counted == bz.train(named, survey, seed=0).model


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, f: m.free_energy(f.assign(colour="pink")), "'colour' of visible has 'pink'"),
        (lambda m, f: m.free_energy(f.assign(score=0)), "'score' of visible has '0'"),
        (lambda m, f: m.free_energy([0, 5, 0]), "has 5 in row 0, column 'score', whose levels"),
        (lambda m, f: m.free_energy([0, 0.5, 0]), "has 0.5"),
        (lambda m, f: m.free_energy([0, -1, 0]), "has -1"),
        (lambda m, f: m.free_energy([0, 1, np.nan]), "nan in row 0, column 'colour'"),
        (lambda m, f: m.free_energy(np.zeros((2, 10))), "must have 3 columns"),
        (lambda m, f: bz.train(bz.FullBM(3, levels=3), f), "'answer' of data has 2 values"),
        (lambda m, f: m.to_spin(), "no form in spins"),
        (lambda m, f: bz.to_dimod(m), "no variables with levels"),
        (lambda m, f: bz.train(m, f, grey_levels=True), "takes none"),
        (lambda m, f: bz.FullBM(2, levels=65), "65 levels, and there can be 1 to 64"),
        (lambda m, f: bz.FullBM(1, levels=pd.DataFrame({"id": range(99)})), "'id' has 99 levels"),
        (lambda m, f: bz.FullBM(2, levels=[3]), "describes 1 variables"),
        (lambda m, f: bz.FullBM(2, levels="AA"), "a level twice"),
        (lambda m, f: bz.FullBM(2, levels=3, units="spin"), "no form in spins"),
        (lambda m, f: bz.FullBM.from_couplings(1 - np.eye(4), levels=2), "no such edge"),
        (lambda m, f: bz.FullBM.from_couplings(np.zeros((5, 5)), levels=2), "adds up to 4"),
        (lambda m, f: bz.compare({"a": m, "b": bz.FullBM(3)}, f, f), "same visible units and"),
        (lambda m, f: bz.coupling_scores(m, f, leave_out="x"), "no variable has that level"),
    ],
)
def test_bad_input_is_named(planted, survey, call, message):
    with pytest.raises(ValueError, match=message):
        call(planted[0], survey)


def test_what_cannot_fit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr("boltzmann.support.arguments.memory_limit", lambda: 2**26)
    with pytest.raises(MemoryError, match=r"would need 176\.\d GB"):
        bz.FullBM(10_000, levels=21)
    rows = np.zeros((30, 80))
    with pytest.raises(MemoryError, match=r"Training FullBM.* 0\.1 GB"):
        bz.train(bz.FullBM(80, levels=21), rows)
    with pytest.raises(MemoryError, match="L-BFGS on"):
        bz.train(bz.FullBM(30, levels=21), rows[:, :30], method=bz.PseudoLikelihood())


@every_topology
def test_a_saved_model_is_the_same(shape, planted, tmp_path):
    for model in (potts(shape)[0], planted[0]):
        bz.save(model, tmp_path / "m.bm")
        assert bz.load(tmp_path / "m.bm") == pickle.loads(pickle.dumps(model)) == model


def test_a_checkpoint_resumes(survey, tmp_path):
    options = {"method": bz.PCD(), "penalty": bz.Penalty(l1=0.01), "epochs": 30, "seed": 0}
    blank = bz.RBM(3, 2, levels=survey)
    options["checks"] = False
    whole = bz.train(blank, survey, **options).model
    options["checkpoint"] = tmp_path / "run.bm"
    bz.train(blank, survey, callbacks=lambda fit: len(fit.history["update"]) > 25, **options)
    assert bz.train(blank, survey, **options).model == whole


def test_a_deep_machine_can_be_stacked(planted, survey):
    blank = bz.BoltzmannMachine(bz.Graph.layered(3, 3, 2), levels=survey)
    start = bz.stack_rbms(blank, survey, seed=0, checks=False, epochs=300)
    best = bz.log_likelihood(planted[0], survey).value
    assert bz.log_likelihood(start, survey).value > best - 0.1


@pytest.mark.parametrize("n", [4, 70])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_check_gives_the_pearson_correlation_of_weighted_rows(n, has_gaps):
    model, ref = potts(("full", [3] * n, 0), 1.5 / n**0.5)
    run, other = (bz.sample(model, 600, 30, start="random", seed=seed) for seed in (0, 1))
    rng, rows = np.random.default_rng(0), other.visible.copy()
    weights = rng.random(600) ** 3
    rows[:200, 1] = np.nan if has_gaps else rows[:200, 1]
    x, is_known = ref.one_hot(rows), ~np.isnan(rows[:, ref.node])
    first, totals = (x.T * weights) @ is_known, (is_known.T * weights) @ is_known
    data = (x.T * weights) @ x / totals - first * first.T / totals**2
    is_pair = ref.node[:, None] < ref.node
    expected = np.corrcoef(np.cov(ref.one_hot(run.visible).T)[is_pair], data[is_pair])[0, 1]
    found = bz.check(run, rows, sample_weight=weights, seed=0)
    assert_allclose(found.pearson, expected, atol=1e-3)
    usual = [np.bincount(c[k].astype(int), weights[k]).argmax() for c in rows.T for k in [c == c]]
    counts = np.bincount((run.visible != usual).sum(axis=1), minlength=n + 1)
    assert_allclose(found["differences"].model, counts / 600)


@pytest.mark.parametrize("as_codes", [False, True])
def test_the_transformer(survey, as_codes):
    X = np.r_[survey.apply(lambda column: column.cat.codes), [[1, 4, 2]]] if as_codes else survey
    transformer = BoltzmannTransformer(2, levels="auto", random_state=0).fit(X)
    assert transformer.model_.levels == (2, 5, 3)
    assert_allclose(transformer.transform(X), transformer.model_.hidden_probabilities(X))
    assert_allclose(transformer.score(X), bz.log_likelihood(transformer.model_, X).value)


def test_the_transformer_aligns_levels_by_name(survey):
    transformer = BoltzmannTransformer(1, levels=survey[survey.columns[::-1]], epochs=1).fit(survey)
    assert transformer.model_.levels == (2, 5, 3)


def test_the_array_of_a_frame_of_numbers_is_suspected():
    frame = pd.DataFrame({"a": [1, 2] * 50, "b": [2, 1] * 50})
    with pytest.warns(UserWarning, match="may hold labels"):
        bz.FullBM(2, levels=[[1, 2, 3]] * 2).free_energy(frame.to_numpy())


def test_figures(planted, survey):
    model, ref = planted
    blocks = [ref.J[ref.node == i, 10:] for i in range(3)]
    norms = [np.linalg.norm(block - block.mean(axis=0), axis=0) for block in blocks]
    assert_allclose(bz.plot.weights(model).images[0].get_array(), norms)
    assert_array_equal(bz.plot.samples(survey).images[0].get_array(), rows_of(ref, 400)[:64])
    lowest = ref.free_energy(np.unique(ref.completions()[:, :3], axis=0))
    assert_allclose(np.sort(bz.plot.landscape(model).lines[0].get_ydata()), np.sort(lowest))
    heights = [
        path.get_extents().height for path in bz.plot.logos(model, [1]).collections[0].get_paths()
    ]
    sizes = np.concatenate([np.sort(abs(block[:, 1] - block[:, 1].mean())) for block in blocks])
    assert_allclose(heights / np.max(heights), sizes / sizes.max())
    gappy = survey[:4].assign(score=np.nan)
    assert bz.plot.inpainting(model, gappy, survey[:4]).images[0].get_array().shape == (16, 3)
    assert bz.plot.hidden_activity(model, gappy).images[0].get_array().shape == (4, 3)
    assert "norm" in bz.plot.hinton(model).get_title()
    assert len(bz.plot.graph(model).collections[0].get_segments()) == 9
    plt.close("all")


def read(tmp_path, text, name="t.csv", **options):
    (tmp_path / name).write_text(text, "utf-8")
    return bz.read_table(tmp_path / name, **{"categorical": "coding" not in options} | options)


ROWS = [["Agree", 1, "a"], ["Disagree", 5, "A"], ["No view", 3, "b"], ["Agree", 5, "a"]] * 5
TITLES = "", "A survey\n\n", "A survey,,\n", "Exported,2024-01-01,\n"


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("top", ["", *(f"{title}view,mark,gene\n" for title in TITLES)])
def test_words_and_numbers_are_read_as_levels(tmp_path, separator, top):
    text = top + "".join(f"{a},{b},{c}\n" for a, b, c in ROWS) + " agree ,5.0,?\n"
    frame = read(tmp_path, text.replace(",", separator))
    assert frame[:-1].to_numpy(object).tolist() == ROWS
    assert frame.iloc[-1].fillna("gap").tolist() == ["Agree", 5, "gap"]
    assert list(frame) == (["view", "mark", "gene"] if top else [0, 1, 2])
    one = read(tmp_path, top + "No view,1,b\n", coding=frame.attrs["coding"])
    assert one.dtypes.tolist() == frame.dtypes.tolist()
    assert one.iloc[0].tolist() == ["No view", 1, "b"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"p{i}" for i in range(40)], "40 different values.* identifiers"),
        ([f"p{i // 2}" for i in range(140)], "the limit is 64 levels"),
        (np.arange(40) // 2 / 7, "measurements"),
        (np.arange(80) // 2 + 18, "measurements"),
        (["NA"] * 40, "no value"),
    ],
)
def test_columns_that_are_no_categories_are_named(tmp_path, values, message):
    text = "odd,b,c\n" + "".join(f"{x},{'uvw'[i % 3]},{i % 4}\n" for i, x in enumerate(values))
    with pytest.raises(ValueError, match=rf"'odd' has .*{message}.*drop=\['odd'\]"):
        read(tmp_path, text)
    assert read(tmp_path, text, drop=["odd"]).shape == (len(values), 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2\n" + "2,0,1\n1,2,0\n0,1,1\n" * 4, "could be a header or data"),
        ("1,2,3,4\n" + "2,3,1,1\n1,2,3,1\n3,1,1,2\n" * 4, "could be a header or data"),
        ("red,S\nblue,M\nblue,M\ngreen,L\n", "could be a header or data"),
        ("Q1,Q2\nWhat colour,What size\n" + "red,S\nblue,M\n" * 9, "Keep one header"),
        (("Q1,Q2\n" + "red,S\nblue,M\n" * 9) * 2, "header comes again in line 20"),
    ],
)
def test_a_header_in_doubt_is_asked_about(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_a_slip_among_numbers_is_no_level(tmp_path):
    text = "a,b\n" + "1,x\n2,y\n3,x\n" * 9 + "#DIV/0!,y\n"
    with pytest.raises(ValueError, match="'a' has '#DIV/0!' in line 29, among numbers"):
        read(tmp_path, text)
    assert read(tmp_path, text, missing=["#DIV/0!"])["a"].cat.categories.tolist() == [1, 2, 3]


def test_codes_and_stored_labels_are_read_as_spelled(tmp_path):
    rows = [["AA", "01", "NA"], ["Aa", "1", "EU"], ["aa", "001", "eu"]] * 3
    text = "gene,code,area\n" + "".join(",".join(row) + "\n" for row in rows)
    coding = read(tmp_path, text).attrs["coding"] | {"area": {"levels": ["EU", "NA", "eu"]}}
    assert read(tmp_path, text, coding=coding).to_numpy(object).tolist() == rows


def test_the_commands_on_a_survey(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, ref = potts(("rbm", [4, 5, 2], 2), 1.5)
    labels = [["=a", "b b", "c,d", "e"], [1, 2, 3, 4, 5], ["n", "y"]]
    frame = model.with_categories(labels).with_names("pqr").to_frame(rows_of(ref, 500))
    frame.to_csv("t.csv", index=False)

    def run(line):
        assert main([*line.split(), "--seed", "0", "--quiet"]) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    assert "rbm" in run("compare t.csv --seeds 1 --out out")
    assert "Pearson" in (tmp_path / "out/report.html").read_text()
    fitted = bz.load("out/full.bm")
    assert fitted.categories == tuple(map(tuple, labels))
    assert run("score out/full.bm t.csv").startswith(f"{bz.log_likelihood(fitted, frame):.4f}")
    run("sample out/rbm.bm -n 300 --out s.csv")
    assert bz.read_table("s.csv", categorical=True).dtypes.tolist() == frame.dtypes.tolist()
    (tmp_path / "gap.csv").write_text("r,p,q\ny,e,?\n")
    chances = bz.impute(fitted, pd.DataFrame({"p": ["e"], "q": None, "r": "y"}))["q"].iloc[0]
    assert run("impute out/full.bm gap.csv") == f"r,p,q\ny,e,{chances.idxmax()}\n"
    found = pd.read_csv(io.StringIO(run("impute out/full.bm gap.csv --probabilities")))
    assert_allclose(found.filter(like="q=").iloc[0], chances)
    (tmp_path / "new.csv").write_text("p,q,r\ne,1,y\ne,6,y\n")
    assert main(["score", "out/full.bm", "new.csv"]) == 1
    assert "'q' has '6' in line 3" in capsys.readouterr().err
