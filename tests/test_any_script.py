"""What a user's script may do around the package."""

import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import joblib
import pytest
from cases import coin_rows, pair, planted, run_python
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import boltzmann as bz

posix = pytest.mark.skipif(os.name != "posix", reason="uses fork, signals or affinity")


def work(seed):
    """Use both the team and the pool, at sizes at which they share the work out."""
    model = bz.train(
        bz.RBM(300, 260), coin_rows(256, 300), optimizer=bz.SGD(), epochs=5, seed=seed
    ).model
    return model, bz.sample(model, 3000, 5, seed=seed).bits.tolist()


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "how",
    [
        "fork",
        "threads",
        *(pytest.param(how, marks=pytest.mark.slow) for how in ("spawn", "joblib")),
    ],
)
def test_calls_from_other_processes_and_threads_give_the_same_bits(how):
    expected = [work(seed) for seed in range(3)]
    if how == "joblib":
        got = joblib.Parallel(2)(joblib.delayed(work)(seed) for seed in range(3))
    elif how == "threads":
        with ThreadPoolExecutor(3) as pool:
            got = list(pool.map(work, range(3)))
    else:
        with multiprocessing.get_context(how).Pool(2) as pool:
            got = pool.map_async(work, range(3)).get(200)
    assert got == expected


def test_results_pickle():
    model, train, test = planted(("rbm", 6, 3), 100)
    run = bz.sample(model, 4, 200, draws=True, moments=True, tempering=True, seed=0)
    results = [
        run,
        bz.train(model, train, epochs=2, seed=0),
        bz.log_likelihood(model, test, method=bz.AIS(), seed=0),
        bz.check(run, train, test),
        bz.diagnose(run),
    ]
    copies = pickle.loads(pickle.dumps(results))
    assert repr(copies) == repr(results)
    assert_array_equal(copies[0].draws, run.draws)
    assert copies[1].model == results[1].model


@posix
def test_the_thread_count_follows_affinity_and_the_environment():
    show = "import boltzmann as bz; print(bz.get_num_threads())"
    pin = (
        "import os; os.environ.pop('NUMBA_NUM_THREADS', 0)\n"
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    )
    assert run_python(show, NUMBA_NUM_THREADS="3") == "3\n"
    assert run_python(f"{pin}; {show}") == "1\n"


def test_the_thread_count_follows_the_quota_of_a_container():
    code = (
        "import os; os.environ.pop('NUMBA_NUM_THREADS', 0)\n"
        "from joblib.externals.loky.backend import context\n"
        "context._cpu_count_cgroup = lambda n_cores: 1\n"
        "import boltzmann as bz; print(bz.get_num_threads())"
    )
    assert run_python(code) == "1\n"


LONG_CALLS = {
    "sampling": "bz.sample(model, 500, n)",
    "one chain": "bz.sample(model, 1, 100 * n)",
    "tempering": "bz.sample(model, 50, 1, tempering=bz.ParallelTempering(tuning_sweeps=n))",
    "training": "bz.train(model, np.eye(300), optimizer=bz.SGD(0), epochs=n)",
    "one long update": "bz.train(model, np.eye(300), method=bz.PCD(100 * n, 1), epochs=1)",
    "AIS": "bz.log_partition(model, method=bz.AIS(100, n))",
}


@posix
@pytest.mark.slow
@pytest.mark.parametrize("call", LONG_CALLS.values(), ids=LONG_CALLS)
def test_ctrl_c_stops_a_call_that_would_take_hours(call):
    code = (
        "import signal, numpy as np, boltzmann as bz\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "model = bz.RBM.from_weights(np.random.default_rng(0).normal(0, 0.1, (300, 200)))\n"
        f"for n in (2, 10**7):\n    print(flush=True)\n    {call}"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        try:
            child.stdout.readline(), child.stdout.readline()
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert "Interrupt" in child.communicate(timeout=5)[1]
        finally:
            child.kill()


def test_many_short_calls_start_few_threads():
    code = (
        "import threading, numpy as np, boltzmann as bz\n"
        "bz.set_num_threads(8)\n"
        "model, rows = bz.RBM(300, 200), np.eye(300)\n"
        "for _ in range(300): model.free_energy(rows)\n"
        "print(threading.active_count())"
    )
    assert 1 < int(run_python(code)) <= 17


@pytest.fixture
def installed(tmp_path):
    """A copy of the package with no compiled kernels."""
    shutil.copytree(
        Path(bz.__file__).parent, tmp_path / "boltzmann", ignore=lambda *_: ["__pycache__"]
    )
    return tmp_path / "boltzmann"


def in_copy(installed, code, **environment):
    header = "import os, sys; os.environ.pop('NUMBA_CACHE_DIR', 0)\n"
    header += f"sys.path.insert(0, {str(installed.parent)!r})"
    return run_python(f"{header}\nimport boltzmann as bz, numpy as np\n{code}", **environment)


SIGMOID = (
    "from boltzmann.backends.cpu.exact.enumeration import apply_sigmoid\n"
    "x = np.full(16, -1.0); apply_sigmoid(x)\n"
    "print(x[0].round(4), len(apply_sigmoid.stats.cache_hits))"
)


@posix
def test_it_runs_where_no_cache_can_be_written(installed):
    # A file in a folder's place stops even root.
    for folder in [installed, *(path for path in installed.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], os.devnull)
    assert in_copy(installed, SIGMOID, **nowhere) == "0.2689 0\n"


@pytest.mark.slow
def test_an_upgrade_of_a_callee_never_runs_the_stale_kernel(installed):
    assert [in_copy(installed, SIGMOID) for _ in range(2)] == ["0.2689 0\n", "0.2689 1\n"]
    callee = installed / "backends" / "cpu" / "toolkit" / "vector_math.py"
    callee.write_text(
        callee.read_text("utf-8").replace("x - 2.0 * max(x, 0.0)", "x * 0.0"), "utf-8"
    )
    assert in_copy(installed, SIGMOID) == "0.5 0\n"


@pytest.mark.slow
@pytest.mark.parametrize("overrun", ["load(x, (n,), 16)", "store(x, (n,), load(x, (0,), 16))"])
def test_with_bounds_checks_a_vector_overrun_fails_even_on_a_helper(overrun):
    code = (
        "import numba, numpy as np\n"
        "from boltzmann.backends.cpu.toolkit.simd import load, store\n"
        "from boltzmann.backends.cpu.toolkit.team import new_board, shared\n"
        f"@shared\ndef task(share, n_shares, x, n):\n    if share:\n        {overrun}\n"
        "run = numba.njit(lambda board, x, n: task(board, (x, n)))\n"
        "run(new_board(2), np.zeros(20), 4)\n"
        "try: run(new_board(2), np.zeros(20), 5)\n"
        "except IndexError: print('caught')"
    )
    assert run_python(code, NUMBA_BOUNDSCHECK="1") == "caught\n"


@pytest.mark.parametrize(
    "call",
    [
        lambda model, rows, n: bz.sample(model, 50, 100 * n, moments="edges", thin=1, seed=0),
        lambda model, rows, n: bz.train(
            model, rows[:600], optimizer=bz.SGD(0), epochs=100 * n + 0.5, seed=0
        ),
        lambda model, rows, n: model.free_energy(rows[: 2000 * n]),
        lambda model, rows, n: bz.sample(model, 2000 * n, 3, seed=0),
    ],
    ids=["sweeps", "epochs", "rows", "chains"],
)
@pytest.mark.filterwarnings("ignore::boltzmann.ReliabilityWarning")
def test_ten_times_the_work_needs_little_more_memory(call, monkeypatch):
    monkeypatch.setattr("boltzmann.sampling.recorder._WORDS_PER_CALL", 2**14)
    (model, _), rows, peaks = pair(("rbm", 200, 60), scale=0.1), coin_rows(20_000, 200), []
    for n in (1, 1, 10):
        tracemalloc.start()
        result = call(model, rows, n)
        kept, peak = tracemalloc.get_traced_memory()
        peaks.append(peak - kept * isinstance(result, bz.Run))
        tracemalloc.stop()
    # The packed rows take 1/50 of the space of the 32 MB that were given.
    assert peaks[2] < peaks[1] + 3e6


def test_overlapping_fits_leave_the_blas_threads_as_they_were():
    first_is_in, second_is_in, first_is_out = (threading.Event() for _ in range(3))

    def fit(entered, may_leave):
        def pause(_):
            entered.set()
            assert may_leave.wait(60)

        bz.train(bz.FullBM(4), coin_rows(50, 4), penalty=bz.Penalty(), callbacks=pause)

    fit(threading.Event(), SimpleNamespace(wait=bool))  # loads SciPy's BLAS too
    with threadpool_limits(3, "blas"), ThreadPoolExecutor(1) as pool:
        before = threadpool_info()
        second = pool.submit(lambda: first_is_in.wait(60) and fit(second_is_in, first_is_out))
        fit(first_is_in, second_is_in)
        first_is_out.set()
        second.result()
        assert threadpool_info()[0] == before[0]
