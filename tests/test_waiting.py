"""What a long call shows, and what it survives: closed streams, a lost folder, a container."""

import io
import os
import shutil
import sys
import threading
import warnings
from contextlib import suppress

import numpy as np
import pytest

import boltzmann as bz
from boltzmann.support import display
from boltzmann.support.memory import memory_limit
from boltzmann.support.progress import part, progress_bar, whole_part

RNG = np.random.default_rng(0)
ROWS = (RNG.random((60, 1)) < 0.5) != (RNG.random((60, 5)) < 0.2)
GAPPY = np.where(RNG.random(ROWS.shape) < 0.2, np.nan, ROWS)
MODEL = bz.RBM.from_weights(RNG.normal(0, 0.5, (5, 3)))


@pytest.fixture
def shown(monkeypatch):
    """Each bar that is opened, with the shares that it has reached."""
    bars, reach = {}, display.Display.reach

    def noted(self, done):
        reach(self, done)
        bars.setdefault(self, []).append(self.done)

    monkeypatch.setattr(display.Display, "reach", noted)
    return bars


def test_nested_work_fills_its_share(shown):
    with progress_bar(True, "all"):
        with part(0.2), progress_bar(False, "inner", 4) as inner:
            inner.update()
            with progress_bar(None, "one step") as step:
                step.update(0.5)
        with whole_part(0.5), progress_bar(True, "uncounted") as bar:
            bar.update()
    (shares,) = shown.values()
    assert list(dict.fromkeys(np.round(shares, 6))) == [0.05, 0.075, 0.1, 0.2, 0.6, 1]


CALLS = {
    "train": lambda **o: bz.train(bz.FullBM(5), ROWS, **o),
    "compare": lambda **o: bz.compare({"a": bz.FullBM(5), "b": MODEL}, ROWS, ROWS, seeds=1, **o),
    "score": lambda **o: bz.log_likelihood(MODEL, GAPPY, method=bz.AIS(), **o),
    "impute": lambda **o: bz.impute(MODEL, GAPPY, **o),
    "check": lambda **o: bz.check(MODEL, ROWS, n_samples=500, **o),
    "gradient": lambda **o: bz.gradient(MODEL, ROWS, **o),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_has_one_bar_that_passes_through_the_middle(name, shown, capsys):
    CALLS[name](seed=0, progress=True)
    (shares,) = shown.values()
    assert any(0.1 < share < 0.95 for share in shares)
    assert shares[-1] == pytest.approx(1)
    assert capsys.readouterr().err.count("\n") == 1


def test_the_bar_is_drawn_while_the_call_is_busy(monkeypatch):
    seen = threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            if "25%" in text and "left, compiling, trial" in text:
                seen.set()

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(display, "_DELAY", 0.01)
    with progress_bar(None, "all"), part(0.5, "trial") as trial:
        trial.update(0.5)
        display.began_compiling()
        seen.wait(30)
        display.ended_compiling()
    assert seen.is_set()


def unusable(kind):
    reader, writer = os.pipe()
    os.close(reader)
    stream = io.TextIOWrapper(io.FileIO(writer, "w", closefd=False), write_through=True)
    if kind == "closed file":
        stream.close()
    if kind != "broken pipe":
        os.close(writer)
    return None if kind == "none" else stream


def write_as_python_does(message, *_):
    if sys.stderr is not None:
        with suppress(OSError):
            sys.stderr.write(str(message))


@pytest.mark.parametrize("progress", [None, True])
@pytest.mark.parametrize("kind", ["none", "closed file", "closed descriptor", "broken pipe"])
def test_a_call_that_warns_needs_no_standard_error(kind, progress, monkeypatch):
    options = {"optimizer": bz.SGD(50.0), "epochs": 5, "progress": progress, "seed": 0}
    with monkeypatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("always")
        # pytest records warnings, where Python would write them.
        patch.setattr(warnings, "showwarning", write_as_python_does)
        patch.setattr(sys, "stderr", unusable(kind))
        fit = bz.train(bz.FullBM(5), ROWS, **options)
    assert fit.problems


def test_a_checkpoint_that_cannot_be_written_does_not_lose_the_fit(tmp_path):
    options = {"epochs": 5, "seed": 0, "checks": False}
    checkpoint = bz.Checkpoint(tmp_path / "runs" / "run.bm", seconds=0)
    with pytest.raises(FileNotFoundError, match="Make it first"):
        bz.train(bz.FullBM(5), ROWS, checkpoint=checkpoint, **options)

    def remove_the_folder(fit):
        if fit.history["update"][-1] == 2:
            shutil.rmtree(tmp_path / "runs")

    (tmp_path / "runs").mkdir()
    with pytest.warns(UserWarning, match="cannot be written") as caught:
        fit = bz.train(
            bz.FullBM(5), ROWS, checkpoint=checkpoint, callbacks=remove_the_folder, **options
        )
    assert len(caught) == 1
    assert fit.model == bz.train(bz.FullBM(5), ROWS, **options).model


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": "5000"}),
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max"}),
        ("4:memory:/docker/a\n3:cpu:/", {"memory/memory.limit_in_bytes": "5000"}),
    ],
)
def test_memory_is_that_of_the_container(groups, files, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory_limit(tmp_path) == 5000 < memory_limit(tmp_path / "no container")
