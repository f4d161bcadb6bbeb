"""Time the CUDA kernels beside PyTorch and JAX on the same card. It needs no data files."""

import argparse
import os

import numpy as np
from races import glass, random_rbm
from timing import Race, print_header, run_race

import boltzmann as bz

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # three libraries share the card
import gpu_rivals

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rehearse", action="store_true", help="run tiny sizes on the CPU")
rehearse = parser.parse_args().rehearse
options = {"device": "cpu" if rehearse else "cuda", "seed": 0, "progress": False}


def sized(n):
    return max(2, n // 100) if rehearse else n


def race(work, unit, ours, rivals, target):
    rivals, amount = rivals
    contestants = {name: (run, amount) for name, run in rivals.items()}
    run_race(Race(work, unit, ours, contestants, {"PyTorch": target, "JAX": target}, rounds=3))


def sweeps(model, n_chains, n_sweeps):
    """Time from packed states to packed states, as the rivals' states stay on the card too."""
    warm = bz.sample(model, n_chains, 5, **options)
    return warm, (lambda: bz.sample(model, n_sweeps=n_sweeps, start=warm, **options), n_sweeps)


print_header()
rbm = random_rbm(sized(784), sized(500))
for n_chains, n_sweeps, target in ((1024, 2000, 2), (65536, 100, 1)):
    warm, ours = sweeps(rbm, sized(n_chains), sized(n_sweeps))
    rivals = gpu_rivals.block_gibbs(rbm, warm.visible, ours[1]), ours[1]
    race(f"Block Gibbs, 784×500, {n_chains:,} chains", "sweep", ours, rivals, target)

for n in (784, 4000):
    model = glass(sized(n))
    warm, ours = sweeps(model, sized(1024), sized(100))
    rivals = gpu_rivals.sequential_gibbs(model, warm.states, 5), 5
    race(f"Sequential Gibbs, {n:,} units, 1,024 chains", "sweep", ours, rivals, 10)

size, n_updates = sized(1024), sized(500)
data = np.random.default_rng(0).integers(2, size=(size * n_updates, rbm.n_visible), dtype=bool)
recipe = {"method": bz.PCD(10), "optimizer": bz.SGD(0.01), "epochs": 1, "batch_size": size}
ours = lambda: bz.train(rbm, data, **recipe, **options), n_updates
rivals = gpu_rivals.pcd(rbm, data[:size], 10, n_updates), n_updates
race("PCD-10, 784×500, batches of 1,024", "update", ours, rivals, 2)
