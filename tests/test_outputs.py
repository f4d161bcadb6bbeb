"""The commands lose no file and no option, and write what a name promises."""

import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import boltzmann as bz
from boltzmann.cli.main import main

ROWS = np.random.default_rng(0).random((40, 3)) < [0.2, 0.5, 0.8]
READ = "t.csv --drop id --on aye --off nay --on hot --off cold --seed 0"
WRITERS = {
    "model": f"train {READ} --epochs 5",
    "table": "impute m.bm t.csv",
    "page": "report m.bm t.csv",
}
COMPARE = f"compare {READ} --epochs 5 --seeds 1 --out results"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Figures are slow, and only the start of a page matters here.
    monkeypatch.setattr("boltzmann.plot.report.pages._of_comparison", lambda r, *_: [repr(r)])
    monkeypatch.setattr("boltzmann.plot.report.pages._of_model", lambda *_: [])
    cells = np.where(ROWS, ["aye", "aye", "hot"], ["nay", "nay", "cold"])
    frame = pd.DataFrame(cells, columns=["a", "=b", "c"])
    frame.assign(id=[f"{i:03}" for i in range(40)]).to_csv("t.csv", index=False)
    assert run(f"{WRITERS['model']} --checkpoint run.bm --out m.bm") == 0


def run(command):
    return main(command.split())


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("old", [*WRITERS, "prose", "checkpoint", "other page"])
def test_only_a_file_of_the_same_kind_is_replaced_unless_forced(kind, old, capsys):
    others = {
        "prose": b"Dear Ann, hello\n",
        "checkpoint": Path("run.bm").read_bytes(),
        "other page": b"<!doctype html><title>Mine</title>",
    }
    if old in others:
        Path("out").write_bytes(others[old])
    else:
        run(f"{WRITERS[old]} --out out")
    before = contents(".")
    assert run(f"{WRITERS[kind]} --out out") == (old != kind)
    if old != kind:
        assert "--force" in capsys.readouterr().err
        assert contents(".") == before
        assert run(f"{WRITERS[kind]} --out out --force") == 0
        assert contents(".") != before


def test_a_file_of_several_tables_is_kept():
    np.savez("splits.npz", train=ROWS, test=ROWS)
    with pd.ExcelWriter("book.xlsx") as book:
        for sheet in "ab":
            pd.DataFrame(ROWS).to_excel(book, sheet_name=sheet)
    assert [run(f"{WRITERS['table']} --out {name}") for name in ("splits.npz", "book.xlsx")] == [
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("model", "--out other.csv", "ends in .csv"),
        ("model", "--out new.bm --checkpoint run.json", "ends in .json"),
        ("table", "--out x.JSON", "ends in .json"),
        ("table", "--out x.csv.gz", "ends in .gz"),
        ("table", "--out x.parquet", "ends in .parquet"),
        ("table", "--out x.pq", "ends in .pq"),
        ("table", "--out x.mat", "ends in .mat"),
        ("table", "--out x.zip", "ends in .zip"),
        ("table", "--out run.bm", "ends in .bm"),
        ("page", "--out x.pdf", "ends in .pdf"),
        ("table", "--out t.csv", "also an input"),
    ],
)
def test_force_allows_no_wrong_ending_and_no_input(kind, options, message, capsys):
    Path("other.csv").write_text("a,b,c\n1,0,1\n")
    before = contents(".")
    assert run(f"{WRITERS[kind]} {options} --force") == 1
    assert message in capsys.readouterr().err
    assert contents(".") == before


def test_the_library_minds_endings_too():
    model = bz.load("m.bm")
    with pytest.raises(ValueError, match=r"ends in \.pdf"):
        bz.report(model, "x.pdf")
    with pytest.warns(UserWarning, match=r"ends in \.csv"):
        bz.save(model, "x.csv")
    assert bz.load("x.csv") == model


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("x.csv", lambda name: pd.read_csv(name, dtype=str)),
        ("x.txt", lambda name: pd.read_csv(name, dtype=str)),
        ("x.tsv", lambda name: pd.read_csv(name, sep="\t", dtype=str)),
        ("x.XLSX", lambda name: pd.read_excel(name, dtype=str)),
        ("x.npy", np.load),
        ("x.npz", lambda name: dict(np.load(name))["rows"]),
    ],
)
def test_a_table_has_the_format_of_its_ending(name, read):
    assert [run(f"{WRITERS['table']} --out {name}") for _ in range(2)] == [0, 0]
    assert_array_equal(read(name), pd.read_csv("t.csv", dtype=str))
    coding = bz.load("m.bm").table_options["coding"]
    assert_array_equal(bz.read_table(name, coding=coding, drop=[3]), ROWS)


@pytest.mark.parametrize("name", ["x.npy", "x.xlsx"])
def test_numbers_are_written_as_numbers(name):
    bz.save(bz.FullBM.from_weights(np.zeros((2, 2)), [30, -30], units="spin"), "spin.bm")
    run(f"sample spin.bm -n 3 --out {name}")
    rows = np.load(name) if name == "x.npy" else pd.read_excel(name, header=None, dtype=object)
    assert_array_equal(rows, [[1, -1]] * 3)


@pytest.mark.parametrize("failing", range(12))
def test_a_folder_is_replaced_whole_or_not_at_all(failing, monkeypatch):
    run(COMPARE)
    Path("results/mine.txt").write_text("mine")
    before, replace, calls = contents("results"), os.replace, iter(range(99))

    def replace_or_fail(*paths):
        if next(calls) == failing:
            raise OSError("The disk is full.")
        replace(*paths)

    monkeypatch.setattr(os, "replace", replace_or_fail)
    assert run(f"{COMPARE} --hidden 1") == 1
    assert contents("results") == before
    assert run(f"{COMPARE} --hidden 1") == 0
    after = contents("results")
    assert [path.name for path in after if after[path] == before[path]] == ["mine.txt"]


def test_a_failed_run_makes_no_folder_and_a_strangers_file_stops_one(monkeypatch):
    before = contents(".")
    with monkeypatch.context() as patch:
        patch.setattr("boltzmann.plot.report.pages.page_of", lambda *_: None)
        assert run(COMPARE) == 1
    assert contents(".") == before
    Path("results").mkdir()
    Path("results/report.html").write_text("<p>Mine</p>")
    assert (run(COMPARE), os.listdir("results")) == (1, ["report.html"])


@pytest.mark.parametrize("kind", WRITERS)
def test_notices_go_to_standard_error(kind, capsys):
    assert run(f"{WRITERS[kind]} --out out") == 0
    printed = capsys.readouterr()
    assert printed.out == "" and " out" in printed.err


def test_notices_stay_out_of_the_result_when_standard_error_is_closed(capsys, monkeypatch):
    run(WRITERS["table"])
    expected = capsys.readouterr().out
    monkeypatch.setattr(sys, "stderr", None)
    assert (run(WRITERS["table"]), run("score absent.bm t.csv")) == (0, 1)
    assert capsys.readouterr().out == expected


def test_a_second_value_is_used_or_refused(capsys):
    assert [each["on"] for each in bz.load("m.bm").table_options["coding"].values()] == [
        "aye",
        "aye",
        "hot",
    ]
    with pytest.raises(SystemExit, match="2"):
        run(f"{COMPARE} --test a.csv --test b.csv")
    assert "--test is given twice" in capsys.readouterr().err


@pytest.mark.parametrize(
    "copy",
    [
        lambda model: model,
        lambda model: model.with_parameters(model.parameters).to_spin(),
        lambda model: model.with_names("xyz").with_names(None).with_names(model.names),
        lambda model: pickle.loads(pickle.dumps(model)),
        lambda model: bz.train(model, ROWS, method=bz.Exact()).model,
        lambda model: bz.load("run.bm"),
    ],
)
def test_a_tables_coding_survives_a_copy_and_a_save(copy, capsys):
    bz.save(copy(bz.load("m.bm")), "copy.bm")
    assert run("impute copy.bm t.csv") == 0
    assert capsys.readouterr().out == Path("t.csv").read_text().replace("=b", "'=b")
