import gzip
import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_levels import potts

import boltzmann as bz
from boltzmann import sequences
from boltzmann.cli.main import main

ROWS = ["MKV-W", "MRVLW", "-KILF"]
STOCKHOLM = "# STOCKHOLM 1.0\n{}\n//\n"
FILES = {
    "plain.fasta": ">a\nMKV-W\n>b\nMRV\nLW\n>c\n-KILF\n",
    "windows.fa": "\ufeff\r\n>a\r\nMKV-W\r\n\r\n>b\r\nMRVLW\r\n>c\r\n-KILF",
    "dots.fasta": ">a\nMKV.W\n>b\nMRVLW\n>c\n.KILF\n",
    "lower.fasta": ">a\nmkv-w\n>b\nmrvlw\n>c\n-kilf\n",
    "masked.fasta": ">a\nmkV-W\n>b\nMRVLW\n>c\n-KILF\n",
    "a2m.fasta": ">a\nMK..V-W\n>b\nMRggVLW\n>c\n-Kx.ILF\n",
    "full.a2m": ">a\nMK..V-W\n>b\nMRggVLW\n>c\n-Kx.ILF\n",
    "short.a3m": "#5\t1\n>ss_pred\nCCHHH\n>a\nMKV-W\n>b\nMRggVLW\n>c\n-KxILF\n\0",
    "case.sto": STOCKHOLM.format("a MK..V-W\nb MRggVLW\nc -Kx.ILF"),
    "marked.stk": STOCKHOLM.format(
        "a MK--\nb MRGG\nc .KX-\n#=GC RF xx..\n\na V-W\nb VLW\nc ILF\n#=GC RF xxx"
    ),
}


def read(tmp_path, name, text, **options):
    content = text.encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return sequences.read_alignment(tmp_path / name, **options)


def letters(family):
    return ["".join(row) for row in family.to_frame().astype(object).fillna("?").to_numpy()]


@pytest.mark.parametrize("ending", ["", ".gz"])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_model_columns(tmp_path, name, ending):
    family = read(tmp_path, name + ending, FILES[name], focus=False)
    assert (letters(family), family.names) == (ROWS, ("a", "b", "c"))
    assert family.positions.tolist() == [1, 2, 3, 4, 5]
    assert family.codes[0].tolist() == [11, 9, 18, 0, 19]


def test_the_focus_numbers_the_columns(tmp_path):
    text = ">one/24-29 x\nhpMK-vW\n>two\n..MRLaF\n"
    family = read(tmp_path, "f.a2m", text)
    assert (letters(family), family.focus) == (["MKW", "MRF"], "MKW")
    assert family.positions.tolist() == [26, 27, 29]
    for focus in ("two", 1):
        assert read(tmp_path, "f.a2m", text, focus=focus).positions.tolist() == [1, 2, 3, 5]


def test_another_part_of_a_family_gets_its_columns(tmp_path):
    family = read(tmp_path, "f.a2m", ">a/5-7\n-MKV\n>b\nWMRV\n")
    for text in (">c\nWMK-\n", ">c\nMK-\n"):
        other = read(tmp_path, "g.a2m", text, like=family)
        assert (letters(other), other.positions.tolist()) == (["MK-"], [5, 6, 7])
    with pytest.raises(ValueError, match="2 model columns, and the family 3 or 4"):
        read(tmp_path, "g.a2m", ">c\nMK\n", like=family)


def test_masking_that_happens_to_be_even_is_no_insertion(tmp_path):
    assert letters(read(tmp_path, "f.fa", ">a\nACgt\n>b\nacGT\n")) == ["ACGT"] * 2


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({}, ["AC-U", "ACGU"]),
        ({"unknown": "gap"}, ["AC-U", "ACGU", "A-GU"]),
        ({"unknown": "missing"}, ["AC-U", "ACGU", "A?GU"]),
        ({"gaps": "missing"}, ["AC?U", "ACGU"]),
    ],
)
def test_unknown_letters_and_gaps(tmp_path, options, rows):
    family = read(tmp_path, "f.fa", ">a\nAC-U\n>b\nACGT\n>c\nANGU\n", **options)
    assert (letters(family), family.n_unknown, len(family.names)) == (rows, 1, len(rows))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,0\n", {}, "no line that starts with '>'"),
        (">a\nMKV\n>b\nMK\n", {}, "The row 'b' has 2 model columns"),
        (">a\nMKV\n", {"focus": "z"}, "No row's name starts with 'z'"),
        (">a\nMKV\n", {"alphabet": sequences.RNA}, "Most rows have letters outside"),
        (">a\n\n", {}, "no model column"),
        ("# STOCKHOLM 1.0\na MK\nb M\n//\n", {}, "not a readable Stockholm"),
    ],
)
def test_bad_files_are_named(tmp_path, text, options, message):
    with pytest.raises(ValueError, match=f"Cannot read f.fa. .*{message}"):
        read(tmp_path, "f.fa", text, **options)


@pytest.mark.parametrize(("width", "identity"), [(5, 0.8), (70, 0.7), (130, 0.72)])
def test_weights_and_clusters(width, identity):
    codes = np.random.default_rng(0).choice(3, (200, width), p=[0.8, 0.1, 0.1])
    are_near = (codes[:, None] == codes).sum(axis=2) >= identity * width - 1e-9
    assert_allclose(sequences.weights(codes, identity), 1 / are_near.sum(axis=1))
    clusters = sequences.clusters(codes, identity)
    assert_array_equal(clusters, clusters[are_near.argmax(axis=1)])
    assert clusters.max() + 1 == np.sum(are_near.argmax(axis=1) == np.arange(200))


def test_parameter_text(tmp_path):
    path = tmp_path / "p.dat"
    fields = "".join(f"h {i} {a} {i + k / 10}\n" for i in range(2) for k, a in enumerate("ACGU-"))
    path.write_text("J 0 1 A U 1.5\nJ 0 1 - C -2\n" + fields)
    model = sequences.read_parameters(path)
    assert_allclose([model.energy(row) for row in ("AU", "-C", "UA")], [-2.8, 0.5, -1.3])
    assert_allclose(model.energy(["AU", "-C"]), [-2.8, 0.5])
    model = potts(("full", [21] * 3, 0))[0]
    sequences.write_parameters(path, model)
    assert path.read_text().startswith(f"J 0 1 - - {model.couplings[0, 21]}\n")
    found = sequences.read_parameters(path)
    assert_allclose(found.parameters, model.parameters, rtol=1e-11)
    assert found.categories == (tuple(sequences.PROTEIN),) * 3
    for text, message in ((fields[:-10], "cut short"), ("J 0 2 A A 1\n" + fields, "has '2'")):
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            sequences.read_parameters(path)


@pytest.fixture(scope="module")
def hairpin():
    """Rows of RNA in which column i pairs with column 19 - i, for i up to 5."""
    codes = np.random.default_rng(0).integers(1, 5, (500, 20))
    codes[:, :13:-1] = 5 - codes[:, :6]
    return codes


def test_a_large_model_finds_the_pairs_in_steps(hairpin, monkeypatch):
    monkeypatch.setattr("boltzmann.training.tuning.sizes._MANY_PARAMETERS", 1000)
    blank, method = bz.FullBM(20, levels=5), bz.PseudoLikelihood()
    fit = bz.train(blank, hairpin, method=method, seed=0)
    monkeypatch.undo()
    best = bz.train(blank, hairpin, method=method, seed=0)
    assert (bool(fit.recipe.optimizer), bool(best.recipe.optimizer)) == (True, False)
    scores, converged = (bz.coupling_scores(each.model) for each in (fit, best))
    assert_allclose(scores, converged, atol=0.1 * converged.max())
    contacts = np.eye(20, dtype=bool)[::-1] & (np.arange(20) < 6)
    assert "75% are" in bz.plot.contact_map(scores, contacts, n_pairs=8).get_title()
    plt.close("all")


def test_the_commands_on_an_alignment(hairpin, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [f"<row>{i}/11-30" for i in range(500)]
    sequences.write_fasta("f.a2m", hairpin, sequences.RNA, names)

    def run(line):
        assert main([*line.split(), "--seed", "0", "--quiet"]) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    for _ in range(2):  # the second run replaces its own files
        best = pd.read_csv(io.StringIO(run("contacts f.a2m --out out")))
    assert set(zip(best["first"][:6], best["second"], strict=False)) == {
        (11 + i, 30 - i) for i in range(6)
    }
    first, second = (sequences.RNA[code] for code in hairpin[0, :2])
    score = bz.coupling_scores(bz.load("out/model.bm"), leave_out=0)[0, 1]
    lines = (tmp_path / "out/scores.txt").read_text().splitlines()
    assert (lines[0], len(lines)) == (f"11 {first} 12 {second} 0 {score:f}", 190)
    assert "<img" in (tmp_path / "out/report.html").read_text()

    run("train f.a2m --epochs 150 --out m.bm")
    run("sample m.bm -n 200 --out s.fasta")
    drawn = sequences.read_alignment("s.fasta").codes
    assert np.mean(drawn[:, 0] + drawn[:, 19] == 5) > 0.8
    assert float(run("score m.bm s.fasta").split()[0]) > -26
    row = "".join(sequences.RNA[code] for code in hairpin[0])
    (tmp_path / "gap.fa").write_text(f">x\nN{row[1:]}\n")
    assert run("impute m.bm gap.fa") == f">x\n{row}\n"
    (tmp_path / "part.a2m").write_text(f">x\n-{row[1:]}\n")
    assert run("impute m.bm part.a2m") == f">x\n-{row[1:]}\n"
    run("impute m.bm part.a2m --out filled.csv")
    assert run("score m.bm filled.csv --drop name") == run("score m.bm part.a2m")
