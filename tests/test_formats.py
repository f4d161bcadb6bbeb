"""Files that earlier releases wrote."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from formats.write import MODELS, ROWS, RUNS

import boltzmann as bz
from boltzmann.cli.main import main

FORMATS = Path(__file__).with_name("formats")
RELEASED = FORMATS / "0.2.0"


def test_a_model_of_0_1_0_opens():
    model = bz.load(FORMATS / "version1.bm")
    assert (model.names, model.units, model.offset) == (("a", ("b", 1)), "spin", 0.5)
    assert model.couplings.tolist() == [[0, 0, 2], [0, 0, 0], [2, 0, 0]]
    assert model.biases.tolist() == [0.25, -1, 3]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_of_0_2_0_opens_unchanged(name):
    model, expected = bz.load(RELEASED / f"{name}.bm"), MODELS[name]
    np.testing.assert_allclose(model.parameters, expected.parameters, rtol=1e-14)
    assert model == (
        expected.with_parameters(model.parameters) if expected.is_trained else expected
    )
    assert type(model) is type(expected)


def test_a_model_of_0_2_0_keeps_its_table(capsys):
    main(["sample", str(RELEASED / "table.bm"), "-n", "50", "--seed", "0"])
    header, *rows = capsys.readouterr().out.split()
    assert (header, set(",".join(rows).split(","))) == ("calm,tidy", {"y", "n"})


OLD_RUNS = {f"0.2.0/{name}": (model, ROWS, options) for name, (model, options, _) in RUNS.items()}
OLD_RUNS["version1"] = (
    bz.RBM(4, 2),
    (np.arange(40)[:, None] >> np.arange(4)) & 1,
    {"method": bz.Tempering(1, 4, 3), "epochs": 5, "batch_size": 10},
)


@pytest.mark.parametrize("name", OLD_RUNS)
def test_a_checkpoint_of_format_1_is_carried_on_from_its_model_and_kept(name, tmp_path):
    (model, rows, options), original = OLD_RUNS[name], FORMATS / f"{name}.checkpoint"
    path, reached = shutil.copy(original, tmp_path / "run.bm"), bz.load(original)
    (tmp_path / "run.format1.bm").write_text("someone else's")
    options = options | {"checkpoint": path, "monitor": bz.Monitor(keep_models=True)}
    for change in ({"model": bz.RBM(4, 3)}, {"seed": 99}):
        with pytest.raises(FileExistsError, match="another model"):
            bz.train(**{"model": model, "data": rows} | options | change)
    fit = bz.train(model, rows, **options)
    np.testing.assert_allclose(fit.history.models[0].parameters, reached.parameters, atol=1e-5)
    assert bz.log_likelihood(fit.model, rows).value > bz.log_likelihood(reached, rows).value - 0.02
    assert bz.load(path) == fit.model == bz.train(model, rows, **options).model
    assert {file.name: file.read_bytes() for file in tmp_path.glob("run.format*")} == {
        "run.format1.bm": b"someone else's",
        "run.format1-1.bm": original.read_bytes(),
    }
