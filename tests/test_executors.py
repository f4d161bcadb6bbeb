import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from cases import coin_rows, pair, planted, with_gaps
from numpy.testing import assert_array_equal

import boltzmann as bz


@pytest.fixture(
    scope="module",
    params=["threads", *(pytest.param(p, marks=pytest.mark.slow) for p in ("spawn", "dask"))],
)
def executor(request):
    if request.param == "dask":
        from distributed import Client

        options = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
        with Client(n_workers=2, threads_per_worker=1, **options) as client:
            yield client.get_executor()
    elif request.param == "spawn":
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield pool
    else:
        with ThreadPoolExecutor(3) as pool:
            yield pool


@pytest.mark.parametrize(
    "shape", [("rbm", 150, 70), ("full", 70, 7), ("sparse", 90, 0), ("rbm", 5, 4)], ids=str
)
def test_spread_chains_give_the_same_run(shape, executor):
    model, ref = pair(shape, scale=0.3)
    options = {
        "clamp": with_gaps(coin_rows(130, ref.n), 0.9),
        "draws": True,
        "moments": True,
        "seed": 0,
    }
    runs = []
    for where in (None, executor):
        first = bz.sample(model, n_sweeps=9, executor=where, **options)
        runs.append(bz.sample(model, n_sweeps=20, start=first, executor=where, **options))
    assert_array_equal(runs[0].draws, runs[1].draws)
    assert_array_equal(runs[0].moments.pairs, runs[1].moments.pairs)
    assert runs[0].moments.energy == runs[1].moments.energy


def test_spread_ais_gives_the_same_estimate(executor):
    model, _ = pair(("full", 30, 45), scale=0.1)
    here, there = (
        bz.log_likelihood(model, coin_rows(12, 30), seed=0, executor=e) for e in (None, executor)
    )
    assert here.method == "clamped AIS and AIS"
    assert_array_equal(here.per_row, there.per_row)
    assert repr(here) == repr(there)


def test_spread_fits_give_the_same_comparison(executor):
    _, train, test = planted(("rbm", 6, 3), 200)
    models, options = (
        {"full": bz.FullBM(6), "rbm": bz.RBM(6, 2)},
        {"epochs": 30, "seeds": 2, "seed": 0},
    )
    here, there = (bz.compare(models, train, test, executor=e, **options) for e in (None, executor))
    assert here.models == there.models
    assert np.array_equal(here.to_frame()["stderr"], there.to_frame()["stderr"])
