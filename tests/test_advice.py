"""A table that can be read in two ways is refused, and what the error offers works."""

import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import boltzmann as bz
from boltzmann.cli.main import main
from boltzmann.tables.reading import load_table
from boltzmann.tables.writing import csv_text, to_coding, with_dropped

pytestmark = pytest.mark.usefixtures("folder")
# The first, a middle and the last row have no tick, as have the margins of a sheet.
TICKS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 1], [0, 0, 0], [1, 1, 0], [0, 0, 1], [0, 0, 0]])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="t.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def ticked(ticks, separator=","):
    rows = [list("abc"), *np.where(TICKS, ticks, "")]
    return saved("".join(separator.join(row) + "\n" for row in rows))


def refusal(path, **options):
    with pytest.raises(ValueError) as caught:
        bz.read_table(path, **options)
    return str(caught.value)


def readings(message):
    return re.search("Pass (.*) if it means off, or (.*) if it means missing", message).groups()


every_tick = pytest.mark.parametrize(
    "ticks", ["1", "Yes", "TRUE", "x", "✓", "-x", "it's", ["1", "y", "X"], ["red", "pink", "tan"]]
)


@every_tick
@pytest.mark.parametrize("separator", ",;\t")
def test_both_readings_of_ticks_and_blanks_work(ticks, separator):
    path = ticked(ticks, separator)
    as_off, as_missing = (eval(f"dict({each})") for each in readings(refusal(path)))
    assert_array_equal(bz.read_table(path, **as_off), TICKS)
    assert_array_equal(bz.read_table(path, **as_missing), np.where(TICKS, 1, np.nan)[:-1])


@every_tick
def test_both_readings_work_on_the_command_line(ticks, capsys):
    command = ["train", ticked(ticks), "--epochs", "30", "--seed", "0", "--out", "m.bm"]
    assert main(command) == 1
    as_off, as_missing = map(shlex.split, readings(capsys.readouterr().err))
    assert main(command + as_missing) == 0
    assert (bz.load("m.bm").biases > 0).all()
    assert main(command + as_off) == 0
    assert main(["impute", "m.bm", "t.csv", "--out", "again.csv"]) == 0
    coding = bz.load("m.bm").table_options["coding"]
    assert_array_equal(bz.read_table("again.csv", coding=coding), TICKS)


def test_blank_rows_of_a_sheet_are_examples_where_a_blank_is_off():
    book = openpyxl.Workbook()
    for row in [list("abc"), *np.where(TICKS, "x", None).tolist()]:
        book.active.append(row)
    book.save("t.xlsx")
    assert "on='x', off=''" in refusal("t.xlsx")
    assert_array_equal(bz.read_table("t.xlsx", on="x", off=""), TICKS[:-1])


def test_blanks_are_off_only_in_columns_that_have_no_other_off():
    text = "id,a,b,c\nann,1,y,\nbob,,,\ncat,NA,n,\n"
    path = saved(text.replace("bob", ",,,\nbob") + ",,,\n")
    assert "column 'a' is only '1' and blanks" in refusal(path, drop="id")
    table = load_table(path, drop="id", off="")
    assert_array_equal(table.frame, [[1, 1, 0], [0, np.nan, 0], [np.nan, 0, 0]])
    shuffled = to_coding(table.frame)[::-1]
    assert csv_text(with_dropped(shuffled, table)) == text.replace("bob,,", "bob,,NA")


@pytest.mark.parametrize(
    ("text", "options"),
    [("a,b\n1,0\n,1\n", {}), ("a,b\n1,1\nNA,1\n", {}), ("a,b\n1,1\n,1\n", {"on": 1, "off": 0})],
)
def test_a_table_that_names_its_off_or_its_gaps_is_clear(text, options):
    assert np.isnan(bz.read_table(saved(text), **options).a[1])


def test_a_stored_coding_reads_blanks_as_missing_and_says_so():
    coding = {name: {"on": "1", "off": "0"} for name in "abc"}
    with pytest.warns(UserWarning, match="off=''.*stored coding") as caught:
        assert bz.read_table(ticked("1"), coding=coding).isna().any(axis=None)
    assert caught[0].filename == __file__


def test_each_column_uses_one_of_several_codings():
    path = saved("party,a,b\nleft,aye,1\nright,nay,0\nleft,nay,0\n")
    advice = re.search(r"as in (.*\]), or leave", refusal(path, on="aye", off="nay"))[1]
    assert_array_equal(
        bz.read_table(path, **eval(f"dict({advice})")), [[0, 1, 1], [1, 0, 0], [0] * 3]
    )
    assert "only one coding" in refusal(saved("a\n1\n4\n5\n"), on=[4, 5], off=1, header=True)
    assert "same value" in refusal(path, on=[2, 1], off=[1, 0])
    assert "one of each" in refusal(path, on=[1, 2, 3], off=[4, 5])


RNG = np.random.default_rng(0)


def table(**choices):
    """Save three columns for each set of values."""
    columns = {
        f"{name}{i}": RNG.choice(values, 60) for name, values in choices.items() for i in range(3)
    }
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    return "t.csv"


@pytest.mark.parametrize(
    ("choices", "offered", "withheld"),
    [
        ({"q": range(1, 7)}, "threshold", "drop=|missing="),
        ({"q": list("pqrs"), "flag": [1]}, "categorical=True", "drop=|missing="),
        ({"q": [1, 2, 3]}, "on=", "drop=|missing="),
        ({"q": [1, 2], "r": [2, 1], "age": range(50)}, "on='2', off='1'", "drop="),
        ({"q": [1, 2] * 4 + [9]}, "on='2', off='1'", "drop="),
        ({"q": [0, 1], "sex": [1, 2]}, r"drop=\['sex0', 'sex1', 'sex2'\]", "on=|missing="),
        ({"q": [0, 1, -9]}, r"missing=\['-9'\]", "drop=|on="),
        ({"q": [0, 1], "note": ["", "late"]}, r"drop=\['note0'", "threshold"),
    ],
)
def test_advice_leaves_a_table_worth_modelling(choices, offered, withheld):
    message = refusal(table(**choices))
    assert re.search(offered, message)
    assert not re.search(withheld, message)


def test_advice_can_be_pasted_into_a_shell(capsys):
    path = saved(
        '"a, b","it\'s  me",-x,c,d,e\n' + "7,7,7,1,0,1\n8,8,8,0,1,0\n9,9,9,0,0,0\n10,10,10,1,1,1\n"
    )
    command = ["train", path, "--epochs", "5", "--out", "m.bm"]
    assert main(command) == 1
    assert main(command + shlex.split(re.search(r"with (.*)\.$", capsys.readouterr().err)[1])) == 0
    assert bz.load("m.bm").names == tuple("cde")
