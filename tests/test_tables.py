import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from boltzmann.tables.reading import load_table, read_table
from boltzmann.tables.writing import csv_text, to_coding, with_dropped

NAN = np.nan
NAMES = ["a", "b", "c"]
STATES = [[1, 0, 1], [0, NAN, 1], [0, 1, 0]]
CLEAN = "a,b,c\n1,0,1\n0,NA,1\n0,1,0\n"
BODY = CLEAN.removeprefix("a,b,c\n")
SHEET = [NAMES, [1, 0, 1], [0, None, 1], [0, 1, 0]]

states = arrays(
    np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 1, NAN])
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.fixture(scope="module")
def saved(folder):
    def save(content, name="table.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


@pytest.fixture
def workbook(folder):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(folder / "table.xlsx")
        return folder / "table.xlsx"

    return save


def check(frame, values=STATES, names=NAMES):
    np.testing.assert_array_equal(frame.to_numpy(), np.array(values, np.float32), strict=True)
    if names is None:
        assert isinstance(frame.columns, pd.RangeIndex)
    assert list(frame.columns) == (names or list(range(len(values[0]))))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("NA", ""),
        CLEAN.replace("NA", "?"),
        CLEAN.replace("\n", "\n  \n"),
        CLEAN.replace("\n", ",\n"),
        "a,b,c\n" + BODY.replace("\n", ",\n"),
        "a,b,c,\n" + BODY,
        "a,b,c\n\n" + BODY,
        CLEAN + ",,\n,,\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Votes\n\n" + CLEAN,
        "Votes of 1984,,\n,,\n" + CLEAN,
        "Votes; by member, 1984\n" + CLEAN,
        "Votes, by member, 1984\n\n" + CLEAN,
        "# Exported: today\n# by me, with care, twice\n" + CLEAN,
        "# " + CLEAN,
        "# " + CLEAN.replace(",", " "),
        "Run 1 of the votes\n" + CLEAN.replace(",", " "),
        ",,,\n,a,b,c\n,1,0,1\n,0,,1\n,0,1,0\n",
        '"a" , "b" , "c" \n"1","0","1"\n"0","","1"\n"0","1","0"\n',
        "a;b;c\n1,0;0,0;1,0\n0,0;;1,0\n0,0;1,0;0,0\n",
        "a b c\n1,0 0,0 1,0\n0,0 NA 1,0\n0,0 1,0 0,0\n",
        "   a   b\tc\n  1.0  -1 1e0\n -1.0 nan  +1\n −1    1 -1\n",
        f"```csv\n{CLEAN}```\n",
        "a,b,c\n" + BODY.replace("0", "(1)"),
        "a,b,c\n" + BODY.replace("0", "1-"),
        "a,b,c\n101\n0?1\n010\n",
        "a,b,c\nYES,n,True\nno,?,TRUE\nN,Y,false\n",
    ],
)
def test_saved_forms_give_the_clean_result(saved, text):
    check(read_table(saved(text)))


@pytest.mark.parametrize(
    "top", ["", "Votes\n", "Votes,,\n,,\n", "# Source: me\n", "0,1,2\n", "My votes, 1984\n\n"]
)
def test_no_header_gives_numbered_columns(saved, top):
    check(read_table(saved(top + BODY)), names=None)


@pytest.mark.parametrize(
    ("text", "options", "values", "names"),
    [
        ("x,y\n1,0\n0,1\n", {}, [[1, 0], [0, 1]], ["x", "y"]),
        ("x,y\ny,n\nn,y\n", {"header": True}, [[1, 0], [0, 1]], ["x", "y"]),
        ("0,1\n1,1\n", {"header": True}, [[1, 1]], None),
        ("1,2,3\n0,1,1\n", {}, [[0, 1, 1]], ["1", "2", "3"]),
        ("NA,EU\n0,1\n", {}, [[0, 1]], ["NA", "EU"]),
        ("1,0,1\n", {}, [[1, 0, 1]], None),
        ('a\n1\n""\n0\n', {}, [[1], [NAN], [0]], ["a"]),
        ("a\n1,0\n0,0\n", {}, [[1], [0]], ["a"]),
        ("a\nat home\naway\n", {"on": "at home", "off": "away"}, [[1], [0]], ["a"]),
        ("a,b\n,\n1,0\nNA,NA\n", {}, [[NAN, NAN], [1, 0], [NAN, NAN]], ["a", "b"]),
        ("a,b\n1,\n0,\n", {}, [[1, NAN], [0, NAN]], ["a", "b"]),
        ("a,b\n1,-9\n0,1\n", {"missing": -9}, [[1, NAN], [0, 1]], ["a", "b"]),
        ("a,b\n1,2.0\n1,1\n", {"on": 2, "off": 1}, [[0, 1], [0, 0]], ["a", "b"]),
        ("a,b\n2,no\n1,yes\n", {"on": 2, "off": 1}, [[1, 0], [0, 1]], ["a", "b"]),
        ("a,b\ny,n\n", {"on": "N", "off": "Y"}, [[0, 1]], ["a", "b"]),
        ("rep,y,n\ndem,n,n\n", {"drop": [0]}, [[1, 0], [0, 0]], None),
        ("rep,y,n\ndem,n,n\n", {"drop": "0"}, [[1, 0], [0, 0]], None),
        ("ann,?,?\nbob,n,y\n", {"drop": 0}, [[NAN, NAN], [0, 1]], None),
        ("ann,,\nbob,n,y\n", {"drop": 0, "header": False}, [[NAN, NAN], [0, 1]], None),
        ("id,a,b\nann,,\nbob,n,y\n", {"drop": "id"}, [[NAN, NAN], [0, 1]], ["a", "b"]),
        (",a\n0,1\n1,1\n2,0\n", {"drop": ["Unnamed: 0"]}, [[1], [1], [0]], ["a"]),
        (",0,1,2\n0,1,0,0\n1,0,1,0\n2,0,0,1\n", {"drop": 0}, np.eye(3), None),
        ('"a" "b"\n"r1" 1 0\n"r2" 0 0\n', {"drop": 0}, [[1, 0], [0, 0]], ["a", "b"]),
        ('a,b\n"no, no\nno",1\nsay no,0\n', {"drop": "a"}, [[1], [0]], ["b"]),
        ("id\tb\nA 1\t1\nA 0\t0\n", {"drop": "id"}, [[1], [0]], ["b"]),
        (
            "\ta\tb\n0\t1\t\n1\t\t0\n2\t1\t\n",
            {"drop": 0},
            [[1, NAN], [NAN, 0], [1, NAN]],
            ["a", "b"],
        ),
        ("a, b, \n1, 0, \n", {}, [[1, 0]], ["a", "b"]),
        (",\n1,0\n", {"header": False}, [[NAN, NAN], [1, 0]], None),
        ("1984 votes\na,b\n0?\n", {}, [[0, NAN]], ["a", "b"]),
        ("ID,b\nx,1\n", {"drop": "id"}, [[1]], ["b"]),
        ("#,b\n7,1\n8,0\n", {"drop": "#"}, [[1], [0]], ["b"]),
        ("# On: Monday\n# By: me\n1 0 1\n", {}, [[1, 0, 1]], None),
        ('My votes\n""\n1 0 1\n0 0 1\n', {}, [[1, 0, 1], [0, 0, 1]], None),
        ("10\n11\n", {"separator": ""}, [[1, 0], [1, 1]], None),
        ("10\n11\n", {"on": 11, "off": 10}, [[0], [1]], None),
        ("01\n00\n", {"separator": ","}, [[1], [0]], None),
        ("1\n0\n1\n", {}, [[1], [0], [1]], None),
        ("0000001\n", {}, [[0] * 6 + [1]], None),
        ("Spikes\n1100\r\n0010\r\n", {}, [[1, 1, 0, 0], [0, 0, 1, 0]], None),
        ("None,nil,a.1,a\n1,0,1,0\n", {}, [[1, 0, 1, 0]], ["None", "nil", "a.1", "a"]),
        ("Run,1\na,b\n1,0\n", {"skip": 1, "separator": ","}, [[1, 0]], ["a", "b"]),
    ],
)
def test_particular_tables(saved, text, options, values, names):
    check(read_table(saved(text), **options), values, names)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,b\n", {}, "no rows of data"),
        ("a,b\n1,2\n2,1\n", {}, "on='2', off='1'"),
        ("a,b\nagree,disagree\ndisagree,agree\nagree,agree\n", {}, "on='disagree', off='agree'"),
        ("id,b\nx,1\nz,0\nw,0\n", {}, r"'id' is not binary.*drop=\['id'\]"),
        (CLEAN + "\n0,7,1\n", {}, r"'b' is not binary: it has '7' in line 6.*missing=\['7'\]"),
        ('a,b\n"x\nz",1\nw,0\nw,7\n', {"drop": "a"}, "'7' in line 5"),
        (CLEAN + CLEAN, {}, "'a' in line 5"),
        ("a\n1\n0\n-1\n", {}, "not binary"),
        ("a\n1\n0.9999999\n0\n", {}, "not binary"),
        ("a,b\n2,0\n1,1\n", {"on": 2, "off": 1}, "'b' is not binary.*'0' in line 2"),
        ('a,b\n"1,000",1\n0,0\n', {}, "one or a thousand"),
        (CLEAN + "0,1\n", {}, "Line 5 has 2 cells, but the table has 3"),
        (CLEAN + "0,1,1,1\n", {}, "Line 5 has 4 cells"),
        ("1,0\n" + BODY, {}, "Line 1 has 2 cells"),
        ("a,b\n" + BODY, {}, "header on line 1 has 2 cells"),
        ("a,b\nann,1,0\n", {"drop": 0}, "header on line 1 has 2 cells"),
        ('a,b\n1,"open\n0,x\n', {"drop": "b"}, "starts on line 2"),
        ("a,b,c\nkg,m,s\n" + BODY, {}, "Both line 1 .* and line 2"),
        ("a b c\n# see the notes\n1 0 1\n0 1 1\n", {}, "Both line 1 .* and line 2"),
        ("a,b,c\n7,8,9\n" + BODY, {}, "line 2"),
        ("1,oops,0\n" + BODY, {}, "header or data"),
        ("2\n0\n1\n", {}, "header or data"),
        ("x,y\ny,n\nn,y\n", {}, "header=True"),
        ("a,a\n1,0\n", {}, "'a' appear more than once"),
        (CLEAN, {"drop": ["d"]}, "no column 'd'"),
        ("Class,b\nx,1\n", {"drop": ["Clas"]}, "no column 'Clas'.*'Class', 'b'"),
        (CLEAN, {"drop": NAMES}, "leaves no column"),
        (CLEAN, {"on": 1}, "together"),
        (CLEAN, {"on": 1, "off": "1.0"}, "same value"),
        (CLEAN, {"on": "x", "off": "NA"}, "marks a missing cell"),
        (CLEAN, {"key": "train"}, "does not apply"),
        (CLEAN.encode("utf-16-le"), {}, "not text in UTF-8"),
        (b"\x81,b\n1,0\n", {}, "not text in UTF-8"),
        (b"\xef\xbb\xbf\xe9,b\n1,0\n", {}, "not text in UTF-8"),
        (CLEAN + "1\0x,0,1\n", {}, r"'1\\x00x' in line 5"),
        ('a,b\n"1"0,1\n', {}, "line 2 has an open or stray"),
        ('a,b\n1,"open\n0,"x"\n1,z\n', {"drop": "b"}, "starts on line 2"),
        ("10\n11\n10\n", {}, "could be numbers.*separator=''"),
        ("id\n1000\n1001\n", {}, "could be numbers"),
        ("01\n00\n", {}, "could be numbers"),
        ("id\n10\n11\n101\n", {}, "'id' is not binary"),
        ("0101\n1100\n110\n0011\n", {}, "Line 3 has 3 cells"),
        ("0101\n1100\n1120\n0011\n", {}, "'2' in line 3"),
    ],
)
def test_faults_are_named(saved, text, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        read_table(saved(text), **options)
    assert "\n" not in str(caught.value)


@settings(max_examples=150)
@given(
    states,
    st.sampled_from([("1", "0"), ("1", "-1"), ("Yes", "No"), ("y", "n"), ("TRUE", "FALSE")]),
    st.sampled_from([",", ";", "\t", " ", ", "]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["NA", "?"]),
    st.sampled_from(["{}", '"{}"']),
    st.booleans(),
    st.booleans(),
)
def test_any_shape_in_any_dialect(saved, values, pair, separator, end, gap, quote, named, labelled):
    values = np.where(np.arange(len(values))[:, None] == len(values) - 1, 1, values)
    rows = [[gap if np.isnan(x) else pair[int(1 - x)] for x in row] for row in values]
    names = [f"q{i}" for i in range(values.shape[1])] if named else None
    rows = [names, *rows] if named else rows
    labelled = labelled and len(rows) > 1
    if labelled:
        rows = [[f"row{i}", *row] for i, row in enumerate(rows)]
    text = end.join(separator.join(map(quote.format, row)) for row in rows)
    check(read_table(saved(text), drop=[0] if labelled else []), values, names)


@settings(max_examples=300)
@given(st.text('01,;\t \n\r"#ay?-', max_size=30), st.sampled_from([None, True, False]))
def test_any_text_is_read_or_refused(saved, text, header):
    try:
        frame = read_table(saved(text), header=header)
    except ValueError as error:
        assert str(error).startswith("Cannot read table.csv. ") and str(error).endswith((".", "?"))
    else:
        assert frame.size and set(frame.fillna(0).to_numpy().ravel()) <= {0, 1}


def test_rows_past_the_sample_are_read_and_checked(saved):
    values = np.random.default_rng(0).integers(0, 2, (700, 3))
    text = "id,a,b,c\n" + "".join(f"{i},{a},{b},{c}\n" for i, (a, b, c) in enumerate(values))
    check(read_table(saved(text), drop="id"), values)
    with pytest.raises(ValueError, match="'2' in line 702"):
        read_table(saved(text + "7,0,2,1\n"), drop="id")


def test_coding_has_each_columns_spelling(saved):
    frame = read_table(saved("a,b,c,d,e\nYes,1,1,TRUE,Y\nNo,-1,1,TRUE,Y\n"))
    pairs = [("Yes", "No"), ("1", "-1"), ("1", "-1"), ("TRUE", "FALSE"), ("Y", "N")]
    assert json.loads(json.dumps(frame.iloc[:1].attrs["coding"])) == {
        name: {"on": on, "off": off} for name, (on, off) in zip("abcde", pairs, strict=True)
    }


def test_a_stored_coding_reads_later_files(saved):
    first = read_table(saved("id,a,b\nx,2,no\nz,1,yes\n"), on=2, off=1, drop="id")
    coding = json.loads(json.dumps(first.attrs["coding"]))
    later = read_table(saved("b,a\nNA,1\n"), coding=coding, drop="id")
    check(later, [[NAN, 0]], ["b", "a"])
    assert later.attrs["coding"] == coding
    check(read_table(saved("1,yes\n"), coding=coding), [[0, 1]], None)
    bits = read_table(saved("0101\n")).attrs["coding"]
    check(read_table(saved("0001\n"), coding=bits), [[0, 0, 0, 1]], None)
    with pytest.raises(ValueError, match="'a' is not binary"):
        read_table(saved("a,b\n0,no\n1,no\n"), coding=coding)
    with pytest.raises(ValueError, match="3 columns, but the coding has 2"):
        read_table(saved("1,no,no\n"), coding=coding)


def test_workbooks(workbook):
    check(read_table(workbook(data=SHEET)))
    check(read_table(workbook(data=SHEET[1:])), names=None)
    shifted = [[None, *row] for row in [[], ["Votes"], [], *SHEET[:2], [], *SHEET[2:]]]
    check(read_table(workbook(empty=[], data=shifted, notes=[["Read me"]])))
    flags = read_table(workbook(data=[["a", "b"], [True, "no"], [False]]))
    check(flags, [[1, 0], [0, NAN]], ["a", "b"])
    path = workbook(notes=[["Read me"]], data=SHEET)
    check(read_table(path, key="data"))
    with pytest.raises(ValueError, match="key= picks one of 'notes', 'data'"):
        read_table(path)
    with pytest.raises(ValueError, match="formula in cell B5"):
        read_table(workbook(data=[*SHEET, [1, "=A5", 0]]))


def test_a_spreadsheets_error_is_no_gap(workbook):
    with pytest.raises(ValueError, match="'#DIV/0!' in row 5"):
        read_table(workbook(data=[*SHEET, [1, "#DIV/0!", 0]]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["Größe", "café", "naïve", "€", "ÄÖÜ", "l’été", "°C"])
def test_names_survive_the_encodings_of_excel(saved, encoding, name):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    check(read_table(saved(f"{mark}{name}\tb\r\n1\t0\r\n".encode(encoding))), [[1, 0]], [name, "b"])


def zipped(content, names=("folder/x.csv", "__MACOSX/folder/._x.csv")):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("ending", "compress"),
    [
        ("gz", gzip.compress),
        ("BZ2", bz2.compress),
        ("xz", lzma.compress),
        ("zip", zipped),
        ("zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed_text(saved, monkeypatch, ending, compress):
    name, content = f"x.csv.{ending}", compress(f"Votes\n{CLEAN}".encode("utf-16"))
    check(read_table(saved(content, name)))
    with pytest.raises(ValueError, match="not a readable"):
        read_table(saved(content[:-9], name))
    monkeypatch.setattr("boltzmann.tables.sources.MAX_UNPACKED", 20)
    with pytest.raises(ValueError, match="20 bytes unpacked"):
        read_table(saved(content, name))


def test_a_zip_archive_of_several_files_needs_a_key(saved):
    path = saved(zipped(CLEAN, ["train.csv", "test.csv"]), "x.zip")
    check(read_table(path, key="test.csv"))
    with pytest.raises(ValueError, match=r"one of 'train\.csv', 'test\.csv' as key="):
        read_table(path)


def test_only_local_files_are_opened(saved):
    with pytest.raises(FileNotFoundError):
        read_table(saved(CLEAN).as_uri())


@pytest.mark.parametrize("kind", ["csr_array", "csc_matrix", "coo_array", "dia_array"])
def test_sparse_matrices(folder, kind):
    scipy.sparse.save_npz(folder / "x.npz", getattr(scipy.sparse, kind)(np.array(STATES)))
    check(read_table(folder / "x.npz"), names=None)


def test_a_huge_sparse_matrix_is_refused_before_it_is_filled_in(folder):
    scipy.sparse.save_npz(folder / "x.npz", scipy.sparse.coo_array((10**6, 10**6)))
    with pytest.raises(ValueError, match="limit"):
        read_table(folder / "x.npz")


def test_matlab_files(folder, saved):
    path, flags = folder / "x.mat", np.eye(2, 3, dtype=bool)
    scipy.io.savemat(path, {"votes": STATES})
    check(read_table(path), names=None)
    variables = {"flags": flags, "sparse": scipy.sparse.csc_array(flags), "about": {"n": 2}}
    scipy.io.savemat(path, variables, do_compression=True)
    for key in ("flags", "sparse"):
        check(read_table(path, key=key), flags, None)
    for key, message in [(None, "'flags', 'sparse', 'about' as key="), ("about", "plain numbers")]:
        with pytest.raises(ValueError, match=message):
            read_table(path, key=key)
    with pytest.raises(ValueError, match=r"7\.3.*-v7"):
        read_table(saved(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400), "x.mat"))


TYPED = {"id": [7, 8, 9], "a": ["yes", "no", "no"], "b": [False, None, True], "c": [1, 1, -1]}


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_frames_are_decoded(kind):
    frame = read_table(kind(TYPED), drop="id")
    check(frame)
    assert frame.attrs["coding"]["a"] == {"on": "yes", "off": "no"}
    with pytest.raises(ValueError, match=r"the frame.*'id' is not binary.*'7' in row 0"):
        read_table(kind(TYPED))


def test_a_frame_without_names_has_numbered_columns():
    check(read_table(pd.DataFrame([[7, *row] for row in STATES]), drop=0), names=None)


def test_a_frame_keeps_its_index():
    frame = read_table(pd.DataFrame(TYPED).set_index("id").astype("category"))
    check(frame)
    assert frame.index.tolist() == TYPED["id"]
    table = load_table(pd.DataFrame(TYPED, [5, 5, 4]), drop="id")
    assert with_dropped(table.frame, table)["id"].tolist() == ["7", "8", "9"]


def test_parquet(folder, monkeypatch):
    path = folder / "x.parquet"
    pd.DataFrame(TYPED).set_index("id").to_parquet(path)
    table = load_table(path, drop="id")
    check(table.frame)
    assert table.dropped["id"].tolist() == ["7", "8", "9"]
    pd.DataFrame(STATES, [5, 3, 4]).to_parquet(path)
    check(read_table(path), names=None)
    pl.DataFrame(TYPED | {"id": [2**60 + 1, None, 3]}).write_parquet(path)
    assert load_table(path, drop="id").dropped["id"].tolist() == [str(2**60 + 1), "", "3"]
    pl.DataFrame(TYPED | {"id": [[1], [], [2, 3]]}).write_parquet(path)
    check(read_table(path, drop="id"))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match="pip install pyarrow"):
        read_table(path)


def test_a_row_of_gaps_saved_by_pandas_stays(folder):
    values = [[1, 0, 1], [NAN] * 3, [0, 1, NAN]]
    pd.DataFrame(values, columns=NAMES).to_excel(folder / "gaps.xlsx", index=False)
    check(read_table(folder / "gaps.xlsx"), values)


@pytest.mark.parametrize("dtype", [bool, np.uint8, ">i4", np.float16, "U5"])
def test_arrays_of_any_type(folder, dtype):
    values = [[1, 0, 1], [0, 0, 1]]
    np.save(folder / "x.npy", np.array(values, dtype, order="F"))
    check(read_table(folder / "x.npy"), values, None)


def test_archives(folder):
    np.savez_compressed(folder / "x.npz", spins=2 * np.array(STATES) - 1)
    frame = read_table(folder / "x.npz")
    check(frame, names=None)
    assert frame.attrs["coding"]["2"] == {"on": "1", "off": "-1"}
    np.savez(folder / "x.npz", train=STATES, flat=[0, 1], objects=np.array([[{}]]))
    check(read_table(folder / "x.npz", key="train"), names=None)
    for key, message in [(None, "'train', 'flat'"), ("flat", "reshape"), ("objects", "object")]:
        with pytest.raises(ValueError, match=message):
            read_table(folder / "x.npz", key=key)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.xlsx", "x.mat", "x.parquet", "x.zip"])
@pytest.mark.parametrize("content", [b"", CLEAN.encode(), b"PK\x05\x06" + bytes(18)])
def test_damaged_files(saved, name, content):
    with pytest.raises(ValueError, match=f"Cannot read {name}. It (is not|holds no)"):
        read_table(saved(content, name))


@pytest.mark.parametrize(
    ("shape", "message"), [((10**12, 9), "limit"), ((99, 9), "not a readable")]
)
def test_an_arrays_claimed_size_is_checked_first(saved, folder, shape, message):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(folder / "x.npz", "w") as archive:
        archive.writestr("x.npy", file.getvalue())
    for path in (saved(file.getvalue(), "x.npy"), folder / "x.npz"):
        with pytest.raises(ValueError, match=message):
            read_table(path)


@pytest.mark.parametrize(
    "limit",
    [
        "cells.MAX_COLUMNS",
        "cells.MAX_DISTINCT",
        "delimited.MAX_LINE",
        "workbook.MAX_ROWS",
        "workbook.MAX_UNPACKED",
        "workbook.MAX_SHEET_CELLS",
    ],
)
def test_limits(saved, workbook, monkeypatch, limit):
    monkeypatch.setattr(f"boltzmann.tables.{limit}", 2)
    with pytest.raises(ValueError, match="limit"):
        read_table(workbook(data=SHEET) if "workbook" in limit else saved(CLEAN))


def test_filled_cells_go_back_beside_the_dropped_columns(saved):
    text = 'a,who,b,age\ny,"Lee, A",?,007\n?,=1+1,n,-3\n'
    table = load_table(saved(text), drop=["age", "who"])
    filled = pd.DataFrame({"b": [1, 0], "a": [1, NAN]})
    whole = with_dropped(to_coding(filled, table.frame.attrs["coding"]), table)
    written = csv_text(whole)
    assert written == 'a,who,b,age\ny,"Lee, A",y,007\nNA,\'=1+1,n,-3\n'
    again = load_table(saved(written), drop=["age", "who"])
    assert again.dropped.to_dict("list") == {"who": ["Lee, A", "=1+1"], "age": ["007", "-3"]}


def test_a_file_without_a_header_is_answered_without_one(saved):
    text = "1,ann,-1\n-1,bob,NA\n"
    table = load_table(saved(text), drop=[1])
    assert csv_text(with_dropped(to_coding(table.frame), table)) == text


def test_only_states_have_a_spelling():
    with pytest.raises(ValueError, match=r"'a' has 0\.3"):
        to_coding(pd.DataFrame({"a": [0.3]}), {"a": {"on": "y", "off": "n"}})


def test_text_stays_text_and_numbers_stay_numbers():
    frame = pd.DataFrame(
        {"=a": ["=1+1", "+x", "@a", "-x", "\t=1"], "b": [-1, -0.25, 1e-9, NAN, 2]},
    ).assign(c=[-1, "-1", True, None, "x;=1"])
    assert list(csv.reader(io.StringIO(csv_text(frame)))) == [
        ["'=a", "b", "c"],
        ["'=1+1", "-1", "-1"],
        ["'+x", "-0.25", "-1"],
        ["'@a", "1e-09", "True"],
        ["'-x", "NA", "NA"],
        ["'\t=1", "2", "x;=1"],
    ]
    assert '"x;=1"' in csv_text(frame)


@pytest.mark.parametrize("names", [["-"], ["", "-"], ["a", "+", "-"]])
def test_a_name_that_is_also_a_value_is_no_row(saved, names):
    frame = pd.DataFrame(np.zeros((2, len(names))), columns=names)
    coding = {name: {"on": "+", "off": "-"} for name in names}
    check(read_table(saved(csv_text(to_coding(frame, coding))), coding=coding), frame, names)


awkward_names = st.text("=+-@'\" ,;#\t\n\rané12", max_size=4) | st.sampled_from(
    ["y", "NA", "TRUE", "1994", "sep=", "# a", "<b>"]
)


@settings(max_examples=200)
@given(states, st.sampled_from([("1", "0"), ("1", "-1"), ("y", "n"), ("+", "-")]), st.data())
def test_our_csv_reads_back(saved, values, pair, data):
    width = values.shape[1]
    named = st.lists(awkward_names, min_size=width, max_size=width, unique=True)
    names = data.draw(st.none() | named)
    frame = pd.DataFrame(values, columns=names)
    coding = {str(name): {"on": pair[0], "off": pair[1]} for name in frame.columns}
    check(read_table(saved(csv_text(to_coding(frame, coding))), coding=coding), values, names)


def test_importing_the_reader_does_not_import_pandas():
    code = (
        "import sys, boltzmann.tables.writing; assert not {'pandas', 'openpyxl'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@settings(max_examples=150)
@given(
    st.sampled_from(",;\t| "),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.data(),
)
def test_long_files_read_as_pythons_csv_module_splits_them(saved, separator, end, quoting, data):
    spellings = {"1": 1, "1.000000": 1, "-1": 0, "−1": 0, "-1.0000": 0, "NA": NAN}
    notes = st.sampled_from(["é", "ann", "a-long-name", "a\0", 'a"\nb', 'a",\r\n\r;b'])
    notes |= st.text('a,;|"', min_size=1)
    lines = st.tuples(st.sampled_from(list(spellings)), notes, st.sampled_from(list(spellings)))
    rows = [("1", "x", "-1")] * 250 + data.draw(st.lists(lines, max_size=6))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows([NAMES, *rows])
    content = text.getvalue().removesuffix(data.draw(st.sampled_from(["", end])))
    table = load_table(saved(content), drop=["b"])
    check(table.frame, [[spellings[a], spellings[c]] for a, _, c in rows], ["a", "c"])
    assert table.dropped["b"].tolist() == [note for _, note, _ in rows]


def test_many_different_cells_stay_apart(saved):
    """They outgrow codes of one and of two bytes."""
    notes = ["p" * (1 + i % 20) + str(i * 7919 % 35_000) + "q" * (i % 3) for i in range(70_000)]
    text = "a,b\n" + "".join(f"{i % 3 % 2},{note}\n" for i, note in enumerate(notes))
    table = load_table(saved(text), drop=["b"])
    assert table.dropped["b"].tolist() == notes
    check(table.frame, np.arange(70_000)[:, None] % 3 % 2, ["a"])


@pytest.mark.parametrize(("last", "message"), [(b"\x81", "not text"), (b"1" * 51, "than 50")])
def test_the_last_line_of_a_long_file_is_checked_too(saved, monkeypatch, last, message):
    monkeypatch.setattr("boltzmann.tables.delimited.MAX_LINE", 50)
    with pytest.raises(ValueError, match=message):
        read_table(saved((CLEAN + BODY * 13_334).encode() + last))


@pytest.mark.parametrize("last", ["1,?,0", "1,,0,", "1, ,0", '1,"",0'])
def test_single_characters_are_split_like_any_cells(saved, last):
    frame = read_table(saved("a,b,c\n" + "1,0,1\n0,1,?\n" * 150 + last))
    check(frame, [[1, 0, 1], [0, 1, NAN]] * 150 + [[1, NAN, 0]], NAMES)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("1,0\n1,0,1,0\n", "Line 40004 has 2 cells"),
        ("1,0,1,0\n", "Line 40004 has 4 cells"),
        ("1,7,0\n", "'7' in line 40004"),
        ("\n1,7,0\n", "'7' in line 40005"),
        ('1,"0,1\n', "starts on line 40004"),
    ],
)
def test_a_fault_deep_in_a_file_is_placed(saved, lines, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved("a,b,c\n" + BODY * 13_334 + lines + BODY * 10))


def test_a_column_called_hash_is_not_written_as_a_comment(tmp_path):
    frame = pd.DataFrame({"#": [0.0, 1], "a": [1.0, 0]})
    (tmp_path / "t.csv").write_text(csv_text(frame))
    assert read_table(tmp_path / "t.csv").to_dict("list") == frame.to_dict("list")
