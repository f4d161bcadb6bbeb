import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import pair, planted, with_gaps
from numpy.testing import assert_allclose, assert_array_equal

import boltzmann as bz
from boltzmann.cli.main import main

ROWS = with_gaps(planted(("full", 4, 0), 120)[1], 0.05)
NAMES = ["=1+1", "b", "c", "d"]


@pytest.fixture(autouse=True)
def votes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(
        np.where(np.isnan(ROWS), "?", np.where(ROWS == 1, "aye", "nay")), columns=NAMES
    )
    frame.insert(1, "Class", [f"@party {i % 3}" for i in range(120)])
    frame.to_csv("votes.csv", index=False)
    return frame


def run(capsys, command, status=0):
    assert main(command.split()) == status
    return capsys.readouterr()


READ = "votes.csv --drop Class --on aye --off nay --epochs 60 --seed 0"


def test_a_model_remembers_its_files_coding(capsys, votes):
    assert "Training on 120 rows" in run(capsys, f"train {READ} --out m/model.bm").err
    model = bz.load("m/model.bm")
    assert model.names == tuple(NAMES)

    facts = json.loads(run(capsys, "score m/model.bm votes.csv --json").out)
    assert_allclose(facts["value"], bz.log_likelihood(model, ROWS).value)
    assert (facts["method"], facts["reliable"], facts["rows"]) == ("exact", True, 120)

    lines = run(capsys, "sample m/model.bm -n 50 --sweeps 10").out.splitlines()
    assert not lines[0].lstrip('"').startswith("=")
    assert len(lines) == 51
    assert set(",".join(lines[1:]).split(",")) == {"aye", "nay"}

    run(capsys, "impute m/model.bm votes.csv --out filled.csv")
    filled = bz.read_table("filled.csv", drop=["Class"], on="aye", off="nay")
    assert_array_equal(filled, bz.impute(model, ROWS) > 0.5)
    answer = json.loads(run(capsys, "impute m/model.bm votes.csv --probabilities --json").out)
    assert [row.pop(1) for row in answer["rows"]] == votes["Class"].tolist()
    assert_allclose(answer["rows"], bz.impute(model, ROWS))

    run(capsys, "report m/model.bm votes.csv --test filled.csv")
    assert "=1+1" in Path("report.html").read_text(encoding="utf-8")


def test_compare_prints_the_table_and_writes_the_report_and_the_models(capsys):
    facts = json.loads(run(capsys, f"compare {READ} --seeds 2 --out results --json").out)
    assert [row["model"] for row in facts["models"]] == ["full", "rbm", "independent units"]
    assert sorted(os.listdir("results")) == ["comparison.csv", "full.bm", "rbm.bm", "report.html"]
    assert_allclose(
        pd.read_csv("results/comparison.csv")["test"], [row["test"] for row in facts["models"]]
    )
    assert "exact" in run(capsys, "score results/rbm.bm votes.csv").out


def test_groups_stay_on_one_side_of_the_split_and_set_the_interval(capsys, votes):
    votes.assign(Subject=[f"s{i % 15}" for i in range(120)]).to_csv("votes.csv", index=False)
    notes = json.loads(run(capsys, f"compare {READ} --groups subject --seeds 1 --json").out)[
        "notes"
    ]
    assert "on 24 test rows" in notes[0]
    assert "3 independent groups, as given" in notes[1]
    assert "3 groups" in run(capsys, f"compare {READ} --drop Subject --groups 1", status=1).err


def test_a_spin_model_from_python_answers_in_spins(capsys):
    bz.save(pair(("rbm", 3, 2), "spin")[0], "spin.bm")
    assert set(run(capsys, "sample spin.bm --sweeps 5").out.replace("\n", ",").split(",")) == {
        "1",
        "-1",
        "",
    }


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train votes.csv --on aye --off nay --out m.bm", "--drop 'Class'"),
        ("train votes.csv --drop Class --out m.bm", "--on '"),
        ("train absent.csv --out m.bm", "absent.csv"),
        (f"train {READ} --out votes.csv", "also an input"),
        (f"compare {READ} --out votes.csv", "no writable folder"),
        (f"compare {READ} --seeds 0 --out results", "--seeds must be"),
        (f"compare {READ} --test votes.csv", "same rows"),
        ("score votes.csv votes.csv", "not a model file"),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing_behind(capsys, command, message):
    printed = run(capsys, command, status=1)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert os.listdir() == ["votes.csv"]


def test_a_position_can_be_dropped_and_a_checkpoint_knows_the_coding(capsys):
    run(capsys, f"train {READ.replace('Class', '1')} --checkpoint run.bm --out model.bm")
    assert "aye" in run(capsys, "sample run.bm --sweeps 5").out
    assert run(capsys, "score run.bm votes.csv").out == run(capsys, "score model.bm votes.csv").out


def test_each_split_of_one_archive_has_its_own_key(capsys):
    np.savez("splits.npz", a=ROWS[:80], b=ROWS[80:])
    command = "compare splits.npz --key a --test splits.npz --test-key b --epochs 9 --seeds 1"
    assert "Training on 80 rows, testing on 40" in run(capsys, command).err


def test_every_format_gives_the_same_score(capsys, votes):
    run(capsys, f"train {READ} --out m.bm")
    votes.to_csv("votes.csv.gz", index=False)
    votes.to_csv("votes.txt", sep="\t", encoding="utf-16", index=False)
    votes.to_parquet("votes.parquet")
    endings = "csv", "csv.gz", "txt", "parquet"
    assert len({run(capsys, f"score m.bm votes.{ending}").out for ending in endings}) == 1


def test_short_rows_of_digits_are_read_as_the_error_advises(capsys):
    Path("bits.txt").write_text("10\n11\n10\n")
    assert "--separator '' for digits" in run(capsys, "train bits.txt --out m.bm", status=1).err
    run(capsys, "train bits.txt --separator= --epochs 2 --out m.bm")
    assert bz.load("m.bm").n_visible == 2


def test_a_quiet_report_shows_no_bar(capsys, monkeypatch):
    bz.save(pair(("full", 4, 0))[0], "m.bm")
    bars, options = [], "votes.csv --drop Class --on aye --off nay --quiet"
    monkeypatch.setattr("boltzmann.support.progress.is_watched", lambda: True)
    monkeypatch.setattr("boltzmann.support.progress.Display", lambda *a, **_: bars.append(a))
    run(capsys, f"report m.bm {options}")
    assert not bars
    run(capsys, f"report m.bm {options.removesuffix('--quiet')}")
    assert bars


def test_a_position_is_dropped_from_a_later_file_only_if_it_has_a_column_to_spare(capsys, votes):
    votes.drop(columns="Class").to_csv("bare.csv", index=False)
    run(capsys, "train bare.csv --on aye --off nay --epochs 2 --out m.bm")
    scores = {run(capsys, f"score m.bm {name}.csv --drop 1").out for name in ("votes", "bare")}
    assert scores == {run(capsys, "score m.bm bare.csv").out}
