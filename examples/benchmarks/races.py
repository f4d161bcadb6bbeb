"""The work that is timed. Each function yields races, through this package's public calls."""

import numpy as np
import rivals
from timing import Race

import boltzmann as bz


def published_rbm(folder):
    saved = np.load(folder / "rbm_mnist_cd25_500.npz")
    return bz.RBM.from_weights(
        saved["W"], visible_biases=saved["visible_bias"], hidden_biases=saved["hidden_bias"]
    )


def mnist(folder):
    return np.load(folder / "mnist_static.npz")["train"]


def glass(n):
    """Make 0/1 units with couplings drawn from N(0, 1/n)."""
    rng = np.random.default_rng(0)
    upper = np.triu(rng.normal(0, n**-0.5, (n, n)), 1)
    return bz.FullBM.from_couplings(upper + upper.T, rng.normal(0, 0.1, n))


def random_rbm(n_visible, n_hidden, units="binary"):
    """Make an RBM in which about half of the units are on."""
    W = np.random.default_rng(0).normal(0, max(n_visible, n_hidden) ** -0.5, (n_visible, n_hidden))
    return bz.RBM.from_weights(W, units=units)


def sampling(model, start, n_sweeps, **options):
    def run():
        return bz.sample(model, n_sweeps=n_sweeps, start=start, seed=0, **options).states

    return run, len(start) * n_sweeps


def block(folder):
    model, start = published_rbm(folder), mnist(folder)[::48][:1024]
    yield Race(
        "Block Gibbs, published MNIST RBM, 1,024 chains",
        "chain-sweep",
        sampling(model, start, 100),
        {
            "NumPy": (rivals.numpy_block_gibbs(model, start, 25), 1024 * 25),
            "JAX": (rivals.jax_block_gibbs(model, start, 25), 1024 * 25),
            "scikit-learn": (rivals.sklearn_block_gibbs(model, start, 10), 1024 * 10),
        },
        {"NumPy": 2.5, "JAX": 2.5, "scikit-learn": 5},
    )


def sequential(folder):
    for n, n_sweeps in ((100, 1000), (784, 100), (2000, 30)):
        model = glass(n)
        start = bz.sample(model, 256, 10, seed=0).states
        yield Race(
            f"Sequential Gibbs, dense glass of {n:,} units, 256 chains",
            "chain-sweep",
            sampling(model, start, n_sweeps),
            {
                "Numba": (rivals.numba_sequential_gibbs(model, start, n_sweeps), 256 * n_sweeps),
                "dwave-samplers": (
                    rivals.dwave_sequential_gibbs(model, 8, 10 * n_sweeps),
                    80 * n_sweeps,
                ),
            },
            {"Numba": 2, "dwave-samplers": 8},
            rounds=5,
        )


def pcd_epoch(data, batch_size):
    options = {"method": bz.PCD(1), "optimizer": bz.SGD(0.05), "epochs": 1, "seed": 0}
    return bz.train(bz.RBM(784, 500), data, batch_size=batch_size, progress=False, **options)


def training(folder):
    data = mnist(folder)
    for size in (64, 512):
        yield Race(
            f"PCD-1 with SGD, 784×500 on MNIST, batches of {size}",
            "epoch",
            (lambda size=size: pcd_epoch(data, size), 1),
            {"scikit-learn": (rivals.sklearn_epoch(data, 500, size), 1)},
            {"scikit-learn": 3},
            rounds=4,
        )


def exact(folder):
    W = random_rbm(784, 18).weights
    yield Race(
        "Exact log Z, 784×18",
        "call",
        (lambda: bz.log_partition(bz.RBM.from_weights(W)), 1),
        {"rbms": (rivals.rbms_exact(bz.RBM.from_weights(W)), 1)},
        {"rbms": 20},
        rounds=4,
    )


GROUPS = {group.__name__: group for group in (block, sequential, training, exact)}
