"""The work that is timed. Each function yields races, through this package's public calls."""

import warnings

import numpy as np
import plain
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
    )


def rbm_race(label, model, n_chains, clamp=None, with_jax=False):
    start = bz.sample(model, n_chains, 5, start="random", clamp=clamp, seed=0).visible
    n_sweeps = int(np.clip(1e10 / (n_chains * (model.n_parameters + 2000)), 3, 2000))
    others = {"NumPy": rivals.numpy_block_gibbs(model, start, n_sweeps, clamp)}
    if with_jax:
        others["JAX"] = rivals.jax_block_gibbs(model, start, n_sweeps)
    return Race(
        f"Block Gibbs, {model.n_visible:,}×{model.n_hidden:,}{label}, "
        f"{n_chains:,} chain{'s' * (n_chains > 1)}",
        "chain-sweep",
        sampling(model, start, n_sweeps, clamp=clamp),
        {name: (run, n_chains * n_sweeps) for name, run in others.items()},
    )


def shapes(folder):
    yield rbm_race(", half on", random_rbm(784, 500), 1024, with_jax=True)
    for sizes in ((16, 8), (123, 77)):
        for n_chains in (1, 4096):
            yield rbm_race("", random_rbm(*sizes), n_chains)
    yield rbm_race(", ±1 units", random_rbm(784, 500, "spin"), 1024)
    half = np.where(np.arange(784) % 2, np.nan, 1.0)
    yield rbm_race(", half clamped", random_rbm(784, 500), 1024, half)


def large(folder):
    for sizes in ((2000, 1000), (10_000, 200)):
        for n_chains in (1, 16, 100, 4096):
            yield rbm_race("", random_rbm(*sizes), n_chains)


def repeated(function, count=200):
    return lambda: [function() for _ in range(count)], count


def small(folder):
    model = random_rbm(37, 11)
    rows = bz.sample(model, 3, 5, start="random", seed=0).visible
    for name, start in (("given rows", rows), ("fair coins", "random"), ("exact draws", None)):
        yield Race(
            f"`sample`, 37×11, 3 chains, 20 sweeps, from {name}",
            "call",
            repeated(lambda start=start: bz.sample(model, 3, 20, start=start, seed=0).states),
            {"NumPy": repeated(rivals.numpy_block_gibbs(model, rows, 20))},
        )
    blank, data = bz.RBM(23, 11), (np.random.default_rng(0).random((300, 23)) < 0.25).view(np.uint8)
    steps = {"method": bz.CD(1), "optimizer": bz.SGD(0.01), "epochs": 1, "batch_size": 100}
    yield Race(
        "`train`, 23×11, an epoch of CD-1 on 300 rows",
        "call",
        repeated(lambda: bz.train(blank, data, seed=0, **steps), 20),
        {"NumPy": repeated(plain.cd_epoch(blank, data, 100), 20)},
    )


def sequential(folder):
    for n, n_sweeps in ((30, 3000), (120, 1000), (784, 100), (1900, 30)):
        model = glass(n)
        for beta in (1, 20) if n == 784 else (1,):
            start = bz.sample(model, 256, 10, start="random", beta=beta, seed=0).states
            others = {
                "Numba": (
                    rivals.numba_sequential_gibbs(model, start, n_sweeps, beta),
                    256 * n_sweeps,
                )
            }
            if beta == 1 and n > 100:
                others["dwave-samplers"] = rivals.dwave_gibbs(model, 4, 8 * n_sweeps), 32 * n_sweeps
            yield Race(
                f"Sequential Gibbs, dense glass of {n:,}, β = {beta}, 256 chains",
                "chain-sweep",
                sampling(model, start, n_sweeps, beta=beta),
                others,
            )


def spin_glass(side):
    graph = bz.Graph.lattice(side, side, periodic=True)
    J = np.random.default_rng(0).choice([-0.5, 0.5], graph.n_edges)
    return bz.BoltzmannMachine(graph, units="spin").with_parameters(np.r_[np.zeros(side**2), J])


def lattice(folder):
    model = spin_glass(64)
    start = bz.sample(model, 256, 5, start="random", seed=0).states
    yield Race(
        "64×64 glass, 256 chains",
        "unit update",
        (sampling(model, start, 300)[0], 256 * 300 * 4096),
        {"THRML": (rivals.thrml_gibbs(model, 64, 256, 50), 256 * 50 * 4096)},
    )
    yield Race(
        "64×64 glass, 1 chain",
        "unit update",
        (sampling(model, start[:1], 3000)[0], 3000 * 4096),
        {"dwave-samplers": (rivals.dwave_gibbs(model, 1, 3000), 3000 * 4096)},
    )


def annealing(folder):
    model, data, method = published_rbm(folder), mnist(folder)[::50], bz.AIS(100, 3000)
    warnings.simplefilter("ignore", bz.ReliabilityWarning)
    yield Race(
        "AIS, published MNIST RBM, 100 chains × 3,000 temperatures (ours with its reverse runs)",
        "call",
        (lambda: bz.log_partition(model, data, method=method, seed=0, progress=False), 1),
        {"rbms": (rivals.rbms_ais(model, 100, 3000), 1)},
        rounds=1,
    )


def features(folder):
    model, data = published_rbm(folder), mnist(folder)
    for name, ours in (
        ("Hidden features", model.hidden_probabilities),
        ("Free energies", model.free_energy),
    ):
        others = {
            f"NumPy {dtype}": (
                rivals.numpy_features(model, data, dtype, name == "Free energies"),
                1,
            )
            for dtype in ("float32", "float64")
        }
        yield Race(
            f"{name}, 50,000 MNIST rows",
            "call",
            (lambda ours=ours: ours(data), 1),
            others,
        )


def threads(folder):
    run, amount = sampling(published_rbm(folder), mnist(folder)[::48][:1024], 100)

    def on(n_threads):
        before = bz.get_num_threads()
        bz.set_num_threads(n_threads)
        run()
        bz.set_num_threads(before)

    one = {"one thread": (lambda: on(1), amount)}
    yield Race(
        "Block Gibbs on two threads, 1,024 chains",
        "chain-sweep",
        (lambda: on(2), amount),
        one,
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
        )


def by_hand(folder):
    from sklearn.datasets import load_digits

    for data, n_hidden in ((load_digits().data > 7, 32), (mnist(folder), 200)):
        picks = np.random.default_rng(0).integers(len(data), size=(1000, 64))
        batches, model = data[picks].astype(np.float32), bz.RBM(data.shape[1], n_hidden)

        def loop(batches=batches, model=model):
            trainer = bz.Trainer(model, batches[0], method=bz.PCD(1), seed=0)
            for batch in batches:
                trainer.parameters += 0.05 * trainer.gradient(batch)

        yield Race(
            f"A hand-written PCD-1 loop, {model.n_visible}×{n_hidden}, batches of 64",
            "update",
            (loop, len(batches)),
            {
                "plain PyTorch": (rivals.plain_torch_pcd(batches, n_hidden), len(batches)),
                "tuned PyTorch": (rivals.tuned_torch_pcd(batches, n_hidden), len(batches)),
            },
        )


def exact(folder):
    W = random_rbm(784, 18).weights
    yield Race(
        "Exact log Z, 784×18",
        "call",
        (lambda: bz.log_partition(bz.RBM.from_weights(W)), 1),
        {"rbms": (rivals.rbms_exact(bz.RBM.from_weights(W)), 1)},
        rounds=2,
    )


GROUPS = {
    group.__name__: group
    for group in (
        block,
        shapes,
        large,
        small,
        sequential,
        lattice,
        training,
        by_hand,
        exact,
        annealing,
        features,
        threads,
    )
}
