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
MODEL = "bz.RBM.from_weights(np.random.default_rng(0).normal(size=(784, 500)))"
EPOCH = """
data = np.load(sys.argv[1] + "/mnist_static.npz")["train"]
bz.train(bz.RBM(784, 500), data, method=bz.PCD(1), optimizer=bz.SGD(), epochs=1, batch_size=64)
"""
LATTICE = """
graph = bz.Graph.lattice({0}, {0}, periodic=True)
model = bz.BoltzmannMachine(graph, units="spin").with_parameters(np.full(graph.n_parameters, 0.3))
bz.sample(model, 1, 10, start="random").states
"""
WORK = {
    "Import": "",
    "Import and first sample, 784×500": f"bz.sample({MODEL}, start='random')",
    "Import, load MNIST as uint8, train one epoch": EPOCH,
    "Import, build a 500×500 lattice, sweep 10 times": LATTICE.format(500),
    "Import, build a 1,000×1,000 lattice, sweep 10 times": LATTICE.format(1000),
}


def measure(code, folder, cache):
    command = [sys.executable, "-c", PREAMBLE + code + REPORT, folder]
    output = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
    seconds, megabytes = map(float, output.split())
    return f"{seconds:.2f} s, {megabytes:.0f} MB"


def print_table(folder):
    print("\n| New process | Compiling | From the cache |\n|---|---|---|")
    for work, code in WORK.items():
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (measure(code, folder, cache) for _ in range(2))
        print(f"| {work} | {cold} | {warm} |", flush=True)
