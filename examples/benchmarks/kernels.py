"""Race each CPU kernel against the one that would do its work if it were gone."""

from functools import partial
from unittest import mock

from plain_pool import plain_pool
from races import mnist, random_rbm, sampling, spin_glass
from timing import Race

import boltzmann as bz
from boltzmann.backends.cpu import backend
from boltzmann.backends.cpu.dense import kernels as tiled
from boltzmann.backends.cpu.dense import nibble_sums
from boltzmann.backends.cpu.sparse import kernels as sparse

DENSE, TINY = partial(random_rbm, 784, 500), partial(random_rbm, 16, 8)
GRID = partial(spin_glass, 64)


def race(work, make, n_chains, n_sweeps, other, *change):
    """Give each side its own model, since a model keeps the kernel that it chose."""
    start = bz.sample(make(), n_chains, 10, start="random", seed=0).states
    run, amount = sampling(make(), start, n_sweeps)
    rival = {other: (mock.patch.object(*change)(run), amount)}
    return Race(work, "chain-sweep", sampling(make(), start, n_sweeps), rival)


def kernels(folder):
    no_tables, all_tables = ((nibble_sums, "cost_per_block", lambda _, c=c: c) for c in (99, 0))
    yield race("Look-up: 784×500, half on, 1,024 chains", DENSE, 1024, 30, "row sums", *no_tables)
    yield race("Row sums: 784×500, half on, 4 chains", DENSE, 4, 1000, "look-up", *all_tables)
    in_tiles = backend, "SparseKernels", partial(tiled.TiledKernels, n_chains=256)
    yield race("Lanes: 16×8, 4,096 chains", TINY, 4096, 500, "row sums", *in_tiles)
    yield race("Lanes: 64×64 glass, 256 chains", GRID, 256, 50, "row sums", *in_tiles)
    in_lanes = sparse, "_FEW_CHAINS", 0
    yield race("Single chains: 64×64 glass, 1 chain", GRID, 1, 1000, "lanes", *in_lanes)


def team(folder):
    rows = mnist(folder)[:10_000]
    for name, model, k, size in (
        ("PCD-1, 784×500", bz.RBM(784, 500), 1, 64),
        ("PCD-1, 784×500", bz.RBM(784, 500), 1, 512),
        ("PCD-10, 784×500", bz.RBM(784, 500), 10, 128),
        ("PCD-10, 196×100", bz.RBM(196, 100), 10, 128),
        ("PCD-10, full machine of 196", bz.FullBM(196), 10, 128),
    ):

        def run(model=model, k=k, size=size):
            data = rows[:, :: 784 // model.n_visible]
            trainer = bz.Trainer(model, data, method=bz.PCD(k), batch_size=size, seed=0)
            for _ in range(300):
                trainer.step()
            return trainer.model

        assert run() == plain_pool()(run)()
        rival = {"plain pool": (plain_pool()(run), 300)}
        yield Race(f"Team: {name}, batches of {size}", "update", (run, 300), rival)
