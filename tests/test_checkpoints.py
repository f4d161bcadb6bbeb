import _thread
import itertools
import os
import signal
import threading
from dataclasses import dataclass

import numpy as np
import pytest
from cases import coin_rows, planted, run_python, with_gaps
from test_extending import Momentum, Resampled, ridge

import boltzmann as bz
from boltzmann.training.loop import Loop
from boltzmann.training.trainer import Trainer

pytestmark = pytest.mark.filterwarnings("ignore::boltzmann.ReliabilityWarning")
_, DATA, VALID = planted(("rbm", 6, 3), 101)
CALLS = {
    "pcd": (bz.RBM(6, 3), {"epochs": 20}),
    "cd": (bz.FullBM(6, 2), {"epochs": 20, "method": bz.CD(2), "optimizer": bz.SGD(0.1, 0.5)}),
    "tempering": (bz.RBM(6, 3), {"epochs": 20, "method": bz.Tempering(1, 8, 4)}),
    "nested": (bz.FullBM(6, 2), {"validation": VALID[:100]}),
    "own": (
        bz.RBM(6, 3),
        {
            "epochs": 20,
            "method": Resampled(),
            "optimizer": Momentum(0.1, average=0.5),
            "penalty": ridge(0.1),
            "frozen": np.arange(27) % 5 == 0,
            "monitor": bz.Monitor(every=7, keep_models=True),
        },
    ),
    "stuck": (bz.RBM(6, 3), {"validation": VALID[:100]}),
    "search": (bz.RBM(6, 3), {"epochs": 5, "validation": VALID[:100]}),
}


def without_times(fit):
    return str([record | {"seconds": 0} for record in fit.history.records]), fit.history.models


@pytest.mark.parametrize("name", CALLS)
def test_a_run_interrupted_inside_its_updates_resumes_to_the_same_bits(name, tmp_path, monkeypatch):
    model, options = CALLS[name]
    monkeypatch.setattr("boltzmann.training.tuning.sizes._LENGTH", (600, 30))
    if name == "stuck":
        monkeypatch.setattr("boltzmann.training.tuning.tuner._STUCK", -1)
        monkeypatch.setattr("boltzmann.training.tuning.sizes._TEMPERED_LENGTH", (600, 30))
    options = options | {"data": with_gaps(DATA, 0.1), "batch_size": 20}
    whole, calls = bz.train(model, seed=4, **options), itertools.count(1)
    step = Trainer._estimate

    def sometimes_interrupted(*arguments):
        step(*arguments)
        if next(calls) % 23 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "_estimate", sometimes_interrupted)
    for attempt in range(30):
        try:
            fit = bz.train(
                model, checkpoint=tmp_path / "run", seed=None if attempt else 4, **options
            )
            break
        except bz.Interrupted as stop:
            assert bz.load(tmp_path / "run") == stop.fit.model
    assert attempt >= 3
    assert (fit.model, fit.trials) == (whole.model, whole.trials)
    assert without_times(fit) == without_times(whole)
    assert bz.train(model, checkpoint=tmp_path / "run", **options).model == whole.model


def test_a_killed_run_resumes_to_the_same_bits(tmp_path):
    code = (
        "import os, numpy as np, boltzmann as bz\n"
        "data = np.random.default_rng(0).choice([0.0, 1.0], (100, 6))\n"
        "die = lambda fit: fit.history['epoch'][-1] == 7 and os._exit(9)\n"
        f"where = bz.Checkpoint({os.fspath(tmp_path / 'run')!r}, seconds=0)\n"
        "bz.train(bz.RBM(6, 3), data, epochs=12, checkpoint=where, callbacks=[die], seed=1)"
    )
    with pytest.raises(RuntimeError, match=r"^$"):
        run_python(code)
    seen = []
    options = {"data": coin_rows(100, 6), "epochs": 12, "seed": 1}
    resumed = bz.train(
        bz.RBM(6, 3), checkpoint=tmp_path / "run", callbacks=[seen.append], **options
    )
    assert len(seen) == 6
    assert resumed.model == bz.train(bz.RBM(6, 3), **options).model


def test_another_call_or_a_model_file_is_never_overwritten(tmp_path):
    path = tmp_path / "run"
    bz.train(bz.RBM(6, 3), DATA, epochs=1, checkpoint=path, seed=0)
    before = path.read_bytes()
    changes = {"data": DATA[1:], "epochs": 2, "seed": 1, "model": bz.RBM(6, 4), "method": bz.CD()}
    for name, value in changes.items():
        call = {"model": bz.RBM(6, 3), "data": DATA, "epochs": 1} | {name: value}
        with pytest.raises(
            FileExistsError, match=rf"another model, data, seed or settings \({name}\)"
        ):
            bz.train(**call, checkpoint=path)
    assert path.read_bytes() == before
    bz.save(bz.RBM(2, 2), path)
    with pytest.raises(FileExistsError, match="not a checkpoint"):
        bz.train(bz.RBM(6, 3), DATA, epochs=1, checkpoint=path)


@pytest.mark.parametrize("options", [{"epochs": 200}, {"method": bz.Exact(10**6, 0)}], ids=str)
def test_ctrl_c_keeps_the_work_so_far(options, request):
    # A shell starts its background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def press_soon(fit):
        if len(fit.history.records) == 2:
            _thread.interrupt_main()
            threading.Event().wait(5)

    with pytest.raises(bz.Interrupted) as stop:
        bz.train(
            bz.RBM(6, 3), DATA, penalty=bz.Penalty(), callbacks=[press_soon], seed=0, **options
        )
    assert len(stop.value.fit.history.records) == 2
    assert stop.value.fit.model.is_trained


@dataclass(frozen=True)
class Tiring(Resampled):
    """Sound for as long as a trial lasts. After `lasts` updates its chains are stuck at all-on."""

    lasts: int = 0

    def draw(self, model, data, state, seed):
        state["count"] = state.get("count", 0) + 1
        return (
            super().draw(model, data, state, seed) if state["count"] < self.lasts else 0 * data + 1
        )


@pytest.mark.parametrize("validation", [None, with_gaps(VALID[:100], 0.02)], ids=["split", "given"])
@pytest.mark.parametrize(("lasts", "falls_apart"), [(45, True), (1000, False)])
def test_a_trial_stands_in_for_a_run_that_falls_apart(
    lasts, falls_apart, validation, tmp_path, monkeypatch
):
    monkeypatch.setattr("boltzmann.training.tuning.trials._LONGEST_TRIAL", 40)
    monkeypatch.setattr("boltzmann.training.tuning.sizes._LENGTH", (600, 300))
    options = {"method": Tiring(lasts), "validation": validation, "checkpoint": tmp_path / "run"}
    fit, resumed = (bz.train(bz.RBM(6, 3), DATA, seed=0, **options) for _ in range(2))
    assert (fit.recipe.n_updates <= 40) == falls_apart
    assert any("fell apart" in each for each in fit.problems) == (
        falls_apart and validation is None
    )
    assert bz.log_likelihood(fit.model, VALID).value > -6 * np.log(2)
    assert (resumed.model, resumed.trials) == (fit.model, fit.trials)


@pytest.mark.parametrize("model", [bz.FullBM(6), bz.FullBM(6, 2)], ids=str)
@pytest.mark.parametrize("n_loops", [1, 2, 4])
def test_exact_training_resumes_between_its_trials(model, n_loops, tmp_path, monkeypatch):
    options, calls = {"data": DATA, "validation": VALID[:100], "seed": 0}, itertools.count()

    def interrupted(*arguments):
        if next(calls) == n_loops:
            raise KeyboardInterrupt
        return Loop(*arguments)

    monkeypatch.setattr("boltzmann.training.tuning.trials.Loop", interrupted)
    with pytest.raises(bz.Interrupted):
        bz.train(model, checkpoint=tmp_path / "run", **options)
    resumed, whole = (bz.train(model, checkpoint=at, **options) for at in (tmp_path / "run", None))
    assert (resumed.model, resumed.trials) == (whole.model, whole.trials)


def test_a_finished_exact_run_is_not_run_again(tmp_path):
    options = {"data": DATA, "checkpoint": tmp_path / "run", "seed": 0}
    first = bz.train(bz.FullBM(6), **options)
    again = bz.train(bz.FullBM(6), callbacks=lambda fit: pytest.fail("ran again"), **options)
    assert again.model == first.model == bz.load(tmp_path / "run")
    assert without_times(again) == without_times(first)


def test_the_score_at_a_stop_plays_no_part_after_it(tmp_path):
    options = {"optimizer": bz.Adam(0.3), "epochs": 300, "monitor": bz.Monitor(every=1)}
    options |= {"data": DATA[:25], "validation": VALID[:100], "seed": 0}
    whole = bz.train(bz.FullBM(6), **options)
    peak = whole.history["validation_log_likelihood"].argmax()
    options["checkpoint"] = tmp_path / "run"
    stop = bz.train(bz.FullBM(6), callbacks=lambda f: f.history["update"][-1] == peak, **options)
    assert stop.model != whole.model == bz.train(bz.FullBM(6), **options).model


def test_a_run_that_a_callback_stopped_goes_on(tmp_path):
    options = {"data": DATA, "epochs": 9, "seed": 0}
    bz.train(bz.RBM(6, 3), checkpoint=tmp_path / "run", callbacks=[lambda fit: True], **options)
    resumed = bz.train(bz.RBM(6, 3), checkpoint=tmp_path / "run", **options)
    assert resumed.model == bz.train(bz.RBM(6, 3), **options).model


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("optimizer", lambda x: bz.SGD(schedule=lambda done: x)),
        ("optimizer", lambda x: Momentum(0.1, x / 4)),
        ("penalty", ridge),
        ("method", Tiring),
        ("frozen", lambda x: np.arange(27) == x),
        ("monitor", bz.Monitor),
    ],
)
def test_a_call_is_known_by_its_values_and_not_by_its_objects(name, make, tmp_path):
    def train(x):
        return bz.train(
            bz.RBM(6, 3), DATA, epochs=2, checkpoint=tmp_path / "run", **{name: make(x)}
        )

    assert train(1).history["seconds"].tolist() == train(1).history["seconds"].tolist()
    with pytest.raises(FileExistsError, match=rf"\({name}\)"):
        train(2)


def test_a_newer_checkpoint_opens_as_its_model_and_is_not_resumed(tmp_path, monkeypatch):
    options = {"data": DATA, "epochs": 1, "checkpoint": tmp_path / "run"}
    with monkeypatch.context() as patch:
        patch.setattr("boltzmann.training.checkpoint.FORMAT", 3)
        model = bz.train(bz.RBM(6, 3), **options).model
    with pytest.raises(bz.ModelFileError, match="Upgrade"):
        bz.train(bz.RBM(6, 3), **options)
    assert bz.load(tmp_path / "run") == model
