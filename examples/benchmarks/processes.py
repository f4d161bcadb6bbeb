"""Figures that need a process of their own: start-up times and peak memory. Linux only."""

import os
import subprocess
import sys
import tempfile

PREAMBLE = """
import re, sys, time
started = time.perf_counter()
import numpy as np
import boltzmann as bz
"""
REPORT = """
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - started, int(peak) * 1024e-6)
"""
MODEL = "bz.RBM.from_weights(np.random.default_rng(0).normal(0, 0.03, (784, 500)))"
EPOCH = """
data = np.load(sys.argv[1] + "/mnist_static.npz")["train"]
bz.train(bz.RBM(784, 500), data, method=bz.PCD(1), optimizer=bz.SGD(), epochs=1, batch_size=64)
"""
LATTICE = """
graph = bz.Graph.lattice(1000, 1000, periodic=True)
model = bz.BoltzmannMachine(graph, units="spin").with_parameters(np.full(graph.n_parameters, 0.3))
bz.sample(model, 1, 10, start="random").states
"""
# Each is this version's code, and that of 0.2.0 if it can do the same. It started from fair coins.
WORK = {
    "Import": ("", ""),
    "`sample`, 784×500, from fair coins": (
        f"bz.sample({MODEL}, start='random')",
        f"bz.sample({MODEL})",
    ),
    "`sample`, 784×500, from equilibrium": (f"bz.sample({MODEL})", None),
    "Load MNIST, and train for an epoch": (EPOCH, EPOCH),
    "Build a 1,000×1,000 lattice, and sweep it 10 times": (LATTICE, None),
}


def measure(code, folder, cache, checkout=None):
    """Return the seconds and the megabytes."""
    command = [sys.executable, "-P", "-c", PREAMBLE + code + REPORT, folder]
    changes = {"NUMBA_CACHE_DIR": cache} | ({"PYTHONPATH": str(checkout)} if checkout else {})
    return tuple(map(float, subprocess.check_output(command, env=os.environ | changes).split()))


def cold_and_warm(code, folder, checkout=None):
    with tempfile.TemporaryDirectory() as cache:
        return [measure(code, folder, cache, checkout) for _ in range(2)]


def print_table(folder, released=None):
    print("\n| A new process | Compiling | From the cache | 0.2.0, compiling |\n|---|---|---|---|")
    for work, (code, old_code) in WORK.items():
        cold, warm = cold_and_warm(code, folder)
        cells, before = [f"{seconds:.2f} s, {size:.0f} MB" for seconds, size in (cold, warm)], ""
        if released and old_code is not None:
            seconds = cold_and_warm(old_code, folder, released)[0][0]
            before = f"{seconds:.2f} s, **{seconds / cold[0]:.1f}×**"
        print(f"| {work} | {' | '.join(cells)} | {before} |", flush=True)
