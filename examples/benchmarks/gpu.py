"""Time the CUDA back end beside PyTorch and JAX on the same card, and beside our own CPU one."""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
from races import glass, mnist, published_rbm, random_rbm
from timing import Race, print_header, run_race

import boltzmann as bz

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # three libraries share the card
import gpu_rivals

from boltzmann.backends.cuda.toolchain import describe_card

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", type=Path, help="of the MNIST files, for fitted models")
folder = parser.parse_args().folder
options = {"device": "cuda", "seed": 0, "progress": False}
on_cpu = options | {"device": "cpu"}
rng = np.random.default_rng(0)


def race(work, unit, ours, rivals, amount):
    contestants = {name: (run, amount) for name, run in rivals.items()}
    run_race(Race(work, unit, ours, contestants, rounds=2))


def sweeps(model, n_chains, n_sweeps, start="random", options=options):
    """Time from packed states to packed states, as the rivals' states stay on the card too."""
    warm = bz.sample(model, n_chains, 5, start=start, **options)
    return warm, (lambda: bz.sample(model, n_sweeps=n_sweeps, start=warm, **options), n_sweeps)


def block_gibbs(name, model, n_chains, n_sweeps, start="random"):
    warm, ours = sweeps(model, n_chains, n_sweeps, start)
    rivals = gpu_rivals.block_gibbs(model, warm.visible, n_sweeps)
    race(f"Block Gibbs, {name}, {n_chains:,} chains", "sweep", ours, rivals, n_sweeps)


def sequential_gibbs(name, model, start="random"):
    warm, ours = sweeps(model, 1024, 200, start)
    rivals = gpu_rivals.sequential_gibbs(model, warm.states, 5)
    race(f"Sequential Gibbs, {name}, 1,024 chains", "sweep", ours, rivals, 5)


def pcd(model, k, n_batches, epochs):
    """Ours is the whole call: it reads and shuffles the rows, keeps a history and judges."""
    data = rng.integers(2, size=(1024 * n_batches, model.n_visible), dtype=bool)
    recipe = {"method": bz.PCD(k), "optimizer": bz.SGD(0.01), "epochs": epochs, "batch_size": 1024}
    ours = lambda: bz.train(model, data, **recipe, **options), n_batches * epochs
    work = f"PCD-{k}, 784×500, batches of 1,024, {ours[1]:,} updates on {len(data):,} rows"
    race(work, "update", ours, gpu_rivals.pcd(model, data[:1024], k, 500), 500)


def against_cpu(name, model, n_chains, n_sweeps):
    rival = {"CPU": sweeps(model, n_chains, n_sweeps, options=on_cpu)[1][0]}
    work = f"{name}, {n_chains:,} chain{'s' * (n_chains > 1)}"
    race(work, "sweep", sweeps(model, n_chains, n_sweeps)[1], rival, n_sweeps)


def annealing(name, model):
    def run(options):
        return lambda: bz.log_partition(model, method=bz.AIS(128, 3000), **options)

    work = f"AIS, {name}, 128 chains × 3,000 temperatures"
    race(work, "call", (run(options), 1), {"CPU": run(on_cpu)}, 1)


warnings.simplefilter("ignore", bz.ReliabilityWarning)
print(f"{describe_card()}, {gpu_rivals.VERSIONS}; {bz.get_num_threads()} CPU threads\n")
print_header()
rbm, lattice = random_rbm(784, 500), bz.BoltzmannMachine(bz.Graph.lattice(64, 64))
block_gibbs("784×500", rbm, 1024, 2000)
block_gibbs("784×500", rbm, 65536, 200)
block_gibbs("123×77", random_rbm(123, 77), 300, 2000)
block_gibbs("2,000×1,000", random_rbm(2000, 1000), 5000, 300)
for n in (784, 4000):
    sequential_gibbs(f"glass of {n:,}", glass(n))
pcd(rbm, 10, 50, 300)
pcd(rbm, 10, 500, 1)
pcd(rbm, 1, 50, 300)
annealing("784×500", rbm)
against_cpu(
    "64×64 glass", lattice.with_parameters(rng.normal(size=lattice.n_parameters)), 256, 2000
)
against_cpu("Block Gibbs, 16×8", random_rbm(16, 8), 1, 20_000)
if folder:
    rows, fitted = mnist(folder), published_rbm(folder)
    block_gibbs("published MNIST RBM", fitted, 1024, 2000, start=rows[:1024])
    full = bz.train(bz.FullBM(784), rows, **options).model
    sequential_gibbs("full machine fitted to MNIST", full, start=rows[:1024])
    annealing("published MNIST RBM", fitted)
