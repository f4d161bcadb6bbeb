import matplotlib
import pytest
from hypothesis import settings

import boltzmann as bz

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["cpu"])
def device(request):
    return request.param


@pytest.fixture
def threads(monkeypatch):
    """Set the thread count, with every request split however small it is."""
    for name in ("_WORK_PER_THREAD", "_WORK_PER_MEMBER"):
        monkeypatch.setattr(f"boltzmann.backends.cpu.threads.{name}", 1)
    before = bz.get_num_threads()
    yield bz.set_num_threads
    bz.set_num_threads(before)
