import warnings
from contextlib import suppress
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from known_models import fitted_rbms

import boltzmann as bz
from boltzmann.backends import get_backend

matplotlib.use("Agg")
# Optional, so that the GPU tests run where only pytest is installed.
with suppress(ImportError):
    from hypothesis import settings

    settings.register_profile(
        "seeded", derandomize=True, deadline=None, max_examples=40, database=None
    )
    settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder with plants, mushrooms and genomes805.npz")


@pytest.fixture(scope="session")
def fitted(request):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bz.ReliabilityWarning)
        return list(fitted_rbms(request.config.getoption("data")))


@pytest.fixture
def annealed(monkeypatch):
    """Draw by annealing, however cheap exact draws would be."""
    monkeypatch.setattr("boltzmann.sampling.equilibrium.QUICK_TERMS", 0)


@pytest.fixture
def only_the_low_mode(monkeypatch):
    """Spoil the search: all probes count as one basin, in which nearly every unit is off."""

    def one_basin(means, *_):
        means[...] = 0.03
        return np.zeros(means.shape[:2], np.intp), np.ones(means.shape[:2], bool)

    monkeypatch.setattr("boltzmann.sampling.basins._group", one_basin)


@pytest.fixture
def short_search(monkeypatch):
    """Look for basins so briefly that the software card can."""
    for name in ("origins._MOST_TIMES", "survey._MOST_SETTLING_SWEEPS", "origins._FROM_COINS"):
        monkeypatch.setattr(f"boltzmann.sampling.{name}", 1 if "TIMES" in name else 6)


def on_a_card(*names):
    return [pytest.param(name, marks=pytest.mark.gpu) for name in names]


def usable(device):
    try:
        get_backend(device)
    except (ImportError, RuntimeError) as error:
        pytest.skip(str(error))
    return device


@pytest.fixture(params=["cpu", *on_a_card("cuda")])
def device(request):
    return usable(request.param)


@pytest.fixture
def threads(monkeypatch):
    """Set the thread count, with every request split however small it is."""
    for name in ("_WORK_PER_THREAD", "_WORK_PER_MEMBER"):
        monkeypatch.setattr(f"boltzmann.backends.cpu.toolkit.threads.{name}", 1)
    before = bz.get_num_threads()
    yield bz.set_num_threads
    bz.set_num_threads(before)


@pytest.fixture
def cuda():
    return usable("cuda")


@pytest.fixture(params=["lanes", "tiles", "tables", *on_a_card("cuda", "cublas")])
def kernel(request, monkeypatch):
    """A device, with small dense models held to each of its kernels in turn."""
    if request.param in ("cuda", "cublas"):
        usable("cuda")
        if request.param == "cublas":
            monkeypatch.setattr("boltzmann.backends.cuda.tensor_cores.OLDEST_CARD", 10**6)
        return "cuda"
    if request.param != "lanes":
        monkeypatch.setattr("boltzmann.backends.cpu.backend.MOST_EDGES_IN_LANES", -1)
        cost = 0.0 if request.param == "tables" else 1000.0
        for name in ("LOOK_UP_COST", "TABLE_COST"):
            monkeypatch.setattr(f"boltzmann.backends.cpu.dense.nibble_sums.{name}", cost)
    return "cpu"
