"""How soon a long call hears Ctrl-C."""

import _thread
import signal
import threading
import time
from functools import partial

import numpy as np
from races import glass, mnist, published_rbm, spin_glass
from timing import duration

import boltzmann as bz

from_coins = partial(bz.sample, start="random")


def delay_of(call, seconds):
    """Press Ctrl-C after some seconds, and time what follows."""
    timer, due = threading.Timer(seconds, _thread.interrupt_main), time.perf_counter() + seconds
    try:
        timer.start()
        call()
    except KeyboardInterrupt:
        return time.perf_counter() - due
    timer.cancel()
    raise RuntimeError("The call ended before it was interrupted.")


def print_table(folder):
    rbm, data, grid = published_rbm(folder), mnist(folder), spin_glass(1000)
    full, small = glass(4000), glass(36)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gappy = np.where(np.arange(784) % 2, np.nan, data[:5000])
    calls = {
        "`sample`, RBM, 100,000 chains": lambda: from_coins(rbm, 100_000, 1000),
        "`sample`, full, 4,000 units": lambda: from_coins(full, 2000, 1000),
        "`sample`, lattice, a million units": lambda: from_coins(grid, 100, 10**4),
        "`sample`, tempering": lambda: from_coins(rbm, 100, 10**4, tempering=True),
        "`train` on MNIST": lambda: bz.train(bz.RBM(784, 500), data),
        "`train` by pseudo-likelihood": lambda: bz.train(
            bz.FullBM(784), data, method=bz.PseudoLikelihood()
        ),
        "AIS": lambda: bz.log_partition(rbm, method=bz.AIS(1000, 10**5)),
        "Exact log Z, 36 units": lambda: bz.log_partition(small, method="exact"),
        "`impute`": lambda: bz.impute(rbm, gappy),
    }
    print("\n| Call | Longest wait after Ctrl-C, of four |\n|---|---|")
    for name, call in calls.items():
        delay_of(call, 3)  # compiles
        worst = max(delay_of(call, seconds) for seconds in (0.31, 0.67, 1.13, 1.79))
        print(f"| {name} | {duration(worst)} |", flush=True)
