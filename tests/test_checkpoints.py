import _thread
import itertools
import os
import shutil
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from cases import coin_rows, planted, run_python, with_gaps

import boltzmann as bz
from boltzmann.training.phases import Phases

pytestmark = pytest.mark.filterwarnings("ignore::boltzmann.ReliabilityWarning")
_, DATA, VALID = planted(("rbm", 6, 3), 101)
CALLS = {
    "pcd": (bz.RBM(6, 3), {"epochs": 20}),
    "cd": (bz.FullBM(6, 2), {"epochs": 20, "method": bz.CD(2), "optimizer": bz.SGD(0.1, 0.5)}),
    "tempering": (bz.RBM(6, 3), {"epochs": 20, "method": bz.Tempering(1, 8, 4)}),
    "nested": (bz.FullBM(6, 2), {"validation": VALID[:100]}),
    "search": (bz.RBM(6, 3), {"epochs": 5, "validation": VALID[:100]}),
}


def without_times(fit):
    return [record | {"seconds": 0} for record in fit.history.records]


@pytest.mark.parametrize("name", CALLS)
def test_a_run_interrupted_inside_its_updates_resumes_to_the_same_bits(name, tmp_path, monkeypatch):
    model, options = CALLS[name]
    monkeypatch.setattr("boltzmann.training.recipe._MOST_UPDATES", 30)
    options = options | {"data": with_gaps(DATA, 0.1), "batch_size": 20}
    whole, calls, estimate = bz.train(model, seed=4, **options), itertools.count(1), Phases.estimate

    def sometimes_interrupted(*arguments):
        estimate(*arguments)
        if next(calls) % 23 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(Phases, "estimate", sometimes_interrupted)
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
    for change in ({"data": DATA[1:]}, {"epochs": 2}, {"seed": 1}, {"model": bz.RBM(6, 4)}):
        with pytest.raises(FileExistsError, match="another model, data, seed or settings"):
            bz.train(**{"model": bz.RBM(6, 3), "data": DATA, "epochs": 1} | change, checkpoint=path)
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


def test_a_final_run_that_falls_apart_is_repeated_more_gently(tmp_path, monkeypatch):
    monkeypatch.setattr("boltzmann.training.recipe._SHORTEST_TRIAL", 10)
    monkeypatch.setattr("boltzmann.training.session._CLEARLY", -100)
    options = {
        "data": DATA,
        "validation": VALID[:100],
        "epochs": 30,
        "checkpoint": tmp_path / "run",
    }
    fit, resumed = (bz.train(bz.RBM(6, 3), seed=0, **options) for _ in range(2))
    assert fit.trials[-1].recipe.n_updates == 30
    assert fit.history["learning_rate"].max() < 0.51 * fit.trials[-1].recipe.optimizer.learning_rate
    assert (resumed.model, resumed.trials) == (fit.model, fit.trials)


def test_a_run_that_a_callback_stopped_goes_on(tmp_path):
    options = {"data": DATA, "epochs": 9, "seed": 0}
    bz.train(bz.RBM(6, 3), checkpoint=tmp_path / "run", callbacks=[lambda fit: True], **options)
    resumed = bz.train(bz.RBM(6, 3), checkpoint=tmp_path / "run", **options)
    assert resumed.model == bz.train(bz.RBM(6, 3), **options).model


def test_a_checkpoint_of_format_1_still_resumes(tmp_path):
    path = shutil.copy(Path(__file__).with_name("formats") / "version1.checkpoint", tmp_path)
    data = (np.arange(40)[:, None] >> np.arange(4)) & 1
    options = {"method": bz.Tempering(1, 4, 3), "epochs": 5, "batch_size": 10}
    fit = bz.train(bz.RBM(4, 2), data, checkpoint=path, **options)
    assert fit.history["seconds"][0] == pytest.approx(0.00943522)  # from the file, so not repeated
    assert (fit.seed, fit.history["update"].tolist()) == (3, [4, 8, 12, 16, 20])
    # What the version that wrote the file got without an interruption.
    assert fit.model.biases[:3] == pytest.approx([0.19385, 0.05767, 0.07324], abs=1e-4)


def test_a_checkpoint_of_0_2_0_keeps_its_weaker_penalty(tmp_path):
    path = shutil.copy(Path(__file__).with_name("formats") / "many_rows.checkpoint", tmp_path)
    data = (np.arange(20_000)[:, None] >> np.arange(4)) & 1
    for _ in range(2):  # the second time, from the file that the first one wrote
        fit = bz.train(bz.RBM(4, 2), data, epochs=2, checkpoint=path)
        assert (fit.recipe.penalty.weight_decay, fit.history["update"][-1]) == (2 / 20_000, 158)
