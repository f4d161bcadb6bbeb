from contextlib import suppress
from functools import cache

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


@cache
def why_no_gpu():
    try:
        get_backend("cuda")
    except (ImportError, RuntimeError) as error:
        return str(error)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda" and why_no_gpu():
        pytest.skip(why_no_gpu())
    return request.param


@pytest.fixture
def threads(monkeypatch):
    """Set the thread count, with every request split however small it is."""
    for name in ("_WORK_PER_THREAD", "_WORK_PER_MEMBER"):
        monkeypatch.setattr(f"boltzmann.backends.cpu.threads.{name}", 1)
    before = bz.get_num_threads()
    yield bz.set_num_threads
    bz.set_num_threads(before)
