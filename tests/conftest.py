from contextlib import suppress

import matplotlib
import pytest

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
        monkeypatch.setattr(f"boltzmann.backends.cpu.threads.{name}", 1)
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
            monkeypatch.setattr(f"boltzmann.backends.cpu.nibble_sums.{name}", cost)
    return "cpu"
