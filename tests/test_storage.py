import io
import json
import os
import zipfile

import numpy as np
import pytest
from cases import both_units, every_topology, pair, run_python
from hypothesis import given
from hypothesis import strategies as st

import boltzmann as bz

MODEL = pair(("sparse", 5, 2), "spin")[0].with_names(["=1+1", 7, ("a", 1), "é", None])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.bm"
    bz.save(MODEL, path)
    return path


@every_topology
@both_units
def test_a_model_comes_back_whole(shape, units, tmp_path):
    model, _ = pair(shape, units)
    for each in (model, bz.BoltzmannMachine(model.graph, units=units)):
        bz.save(each, tmp_path / "model")
        loaded = bz.load(tmp_path / "model")
        assert loaded == each
        assert type(loaded) is type(each)
    assert os.listdir(tmp_path) == ["model"]


@given(st.data())
def test_a_damaged_file_is_refused_or_gives_the_same_model(saved, data):
    raw = bytearray(saved.read_bytes())
    if data.draw(st.booleans()):
        raw = raw[: data.draw(st.integers(0, len(raw) - 1))]
    else:
        raw[data.draw(st.integers(0, len(raw) - 1))] ^= data.draw(st.integers(1, 255))
    (path := saved.with_name("damaged")).write_bytes(raw)
    try:
        assert bz.load(path) == MODEL
    except bz.ModelFileError as error:
        assert str(path) in str(error)


def npy(array=None, shape=None):
    buffer = io.BytesIO()
    if shape:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(buffer, header)
    else:
        np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("header", "members", "message"),
    [
        ({"version": 3}, {}, "newer.*Upgrade"),
        (
            {"graph": {"kind": "full", "sizes": [10**9, 0], "labels": None}},
            {},
            r"claims [\d,]+ param",
        ),
        ({"class": "RBM"}, {}, "not the graph of RBM"),
        ({}, {"parameters.npy": npy(shape=(10**12,))}, "8,000.0 GB"),
        ({}, {"parameters.npy": npy(np.array([print], object))}, "allow_pickle"),
        ({}, {"parameters.npy": npy(MODEL.parameters * np.nan)}, "finite"),
    ],
)
def test_a_file_with_wrong_claims_is_refused(saved, tmp_path, header, members, message):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "model", "w") as new:
        members = members | {
            "header.json": json.dumps(json.loads(old.read("header.json")) | header)
        }
        for name in old.namelist():
            new.writestr(name, members.get(name, old.read(name)))
    with pytest.raises(bz.ModelFileError, match=message):
        bz.load(tmp_path / "model")


@pytest.mark.skipif(os.name != "posix", reason="uses file size limits and signals")
@pytest.mark.parametrize("fate", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_a_save_that_is_cut_short_leaves_the_old_file(fate, tmp_path):
    bz.save(MODEL, path := tmp_path / "model")
    with pytest.raises(RuntimeError, match="File too large" if fate == "SIG_IGN" else "^$"):
        run_python(
            f"import resource, signal, boltzmann as bz\n"
            f"signal.signal(signal.SIGXFSZ, signal.{fate})\n"
            "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
            "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))\n"
            f"bz.save(bz.RBM(200, 200), {str(path)!r})"
        )
    assert bz.load(path) == MODEL
    assert fate == "SIG_DFL" or os.listdir(tmp_path) == ["model"]


def test_a_copy_keeps_the_offset_unless_given_another():
    model = bz.RBM.from_weights(np.ones((2, 2)), offset=3.0).with_names("ab")
    assert model.with_parameters(model.parameters) == model
    assert model.with_parameters(model.parameters, offset=0).offset == 0
    assert (model.to_full().offset, model.to_full().names) == (3, ("a", "b"))


def test_a_mere_start_keeps_its_parameters(tmp_path):
    bz.save(MODEL.as_untrained(), tmp_path / "model")
    assert bz.load(tmp_path / "model") == MODEL.as_untrained()
