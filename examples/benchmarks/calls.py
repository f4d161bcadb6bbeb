"""Time every public call and command, on inputs of three sizes, and print a Markdown table.

Where NumPy or another library can do the same work, that is timed beside it.
"""

import argparse
import contextlib
import io
import re
import tempfile
import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import plain
from inputs import SIZES, Inputs
from timing import duration, quick_times

import boltzmann as bz
from boltzmann.cli.main import main
from boltzmann.sklearn import BoltzmannTransformer


def models(x):
    rbm, full, grid, v, h = x.rbm, x.full, x.grid, x.rows, x.hidden
    J, edges, W = full.couplings, np.column_stack(grid.graph.edges()), rbm.weights
    yield "`RBM.from_weights`", lambda: bz.RBM.from_weights(W)
    yield "`FullBM.from_weights`", lambda: bz.FullBM.from_weights(J)
    yield "`from_couplings`, dense", lambda: bz.BoltzmannMachine.from_couplings(J)
    yield "`from_couplings`, sparse", partial(grid.from_couplings, grid.sparse_couplings)
    yield "`from_edges`", lambda: grid.from_edges(edges, 0.3, grid.biases)
    yield "`Graph.lattice`", lambda: bz.Graph.lattice(x.size.side, x.size.side)
    network = nx.from_scipy_sparse_array(grid.sparse_couplings)
    yield "`from_networkx`", lambda: bz.from_networkx(network)
    yield "`to_dimod`", lambda: bz.to_dimod(grid)
    yield "`from_dimod`", partial(bz.from_dimod, bz.to_dimod(grid))
    yield "`couplings`", lambda: full.couplings
    yield "`sparse_couplings`", lambda: full.sparse_couplings
    yield "`to_spin`", full.to_spin
    yield "`to_full`", rbm.to_full
    bz.save(full, x.folder / "full.bm")
    yield "`save`", lambda: bz.save(full, x.folder / "full.bm")
    yield "`load`", lambda: bz.load(x.folder / "full.bm")
    yield "`energy`, full", lambda: full.energy(v), plain.energy(full, v)
    yield "`energy`, lattice", lambda: grid.energy(x.grid_rows), plain.energy(grid, x.grid_rows)
    yield "`free_energy`", lambda: rbm.free_energy(v), plain.free_energy(rbm, v)
    yield "`free_energy`, one row", lambda: rbm.free_energy(v[0]), plain.free_energy(rbm, v[:1])
    for call, rows, layers in (
        (full.conditional_probabilities, v, [(J, full.biases)]),
        (rbm.hidden_probabilities, v, [(W, rbm.hidden_biases)]),
        (rbm.visible_probabilities, h, [(W.T, rbm.visible_biases)]),
        (rbm.reconstruct, v, [(W, rbm.hidden_biases), (W.T, rbm.visible_biases)]),
    ):
        yield f"`{call.__name__}`", partial(call, rows), plain.sigmoids(rows, layers)


def sampling(x):
    sample = partial(bz.sample, n_chains=50, n_sweeps=x.size.sweeps, start="random", seed=0)
    for kind, model in (("RBM", x.rbm), ("full", x.full), ("lattice", x.grid), ("deep", x.deep)):
        yield f"`sample`, {kind}", lambda model=model: sample(model).states
    yield "`sample`, RBM, from equilibrium", lambda: sample(x.rbm, start=None).states
    yield "`sample`, one sweep more", partial(bz.sample, x.rbm, None, 1, start=sample(x.rbm))
    yield "`sample`, draws", lambda: sample(x.full, draws=True).draws
    yield "`sample`, energies", lambda: sample(x.full, energies=True)
    yield "`sample`, moments", lambda: sample(x.full, moments=True).moments.pairs
    ladder = bz.ParallelTempering(tuning_sweeps=16)
    yield "`sample`, 16 temperatures", lambda: sample(x.full, tempering=ladder)
    yield "`diagnose`", lambda: bz.diagnose(x.run)
    yield "`check`", lambda: bz.check(x.rbm, x.rows, x.few, n_samples=x.size.rows, seed=0)
    yield "`impute`", lambda: bz.impute(x.rbm, x.gappy, seed=0)
    yield "`impute`, 3 draws", lambda: bz.impute(x.full, x.gappy, n_draws=3, seed=0)


def likelihoods(x):
    ais, v = bz.AIS(100, x.size.sweeps), x.rows
    yield "`log_partition`", lambda: bz.log_partition(x.rbm, seed=0)
    yield "`log_partition`, full, short AIS", lambda: bz.log_partition(x.full, method=ais, seed=0)
    rbm_z, deep_z = (bz.log_partition(model, method=ais, seed=0) for model in (x.rbm, x.deep))
    yield "`log_likelihood` given Z", lambda: bz.log_likelihood(x.rbm, v, method=rbm_z)
    with_gaps = partial(bz.log_likelihood, x.rbm, x.gappy, method=rbm_z, seed=0)
    yield "`log_likelihood` given Z, gaps", with_gaps
    yield "`mean_field_bound` given Z", lambda: bz.mean_field_bound(x.deep, x.few, method=deep_z)
    for kind, model, rows in (("full", x.full, v), ("RBM", x.rbm, x.few[:100])):
        ours = partial(bz.pseudo_likelihood, model, rows)
        yield f"`pseudo_likelihood`, {kind}", ours, plain.pseudo_likelihood(model, rows)
    yield "`effective_couplings`", lambda: bz.effective_couplings(x.rbm, v[:4])


def training(x):
    n, v = x.rbm.n_visible, x.rows
    train = partial(bz.train, seed=0, epochs=1, batch_size=100)
    rbm, full = bz.RBM(n, x.rbm.n_hidden), bz.FullBM(n)
    steps = {"method": bz.CD(1), "optimizer": bz.SGD(0.01)}
    yield "`train`, a CD-1 epoch", lambda: train(rbm, v, **steps), plain.cd_epoch(rbm, v, 100)
    yield "`train`, a CD-1 epoch, full", lambda: train(full, v, **steps)
    yield "`train`, a default epoch", lambda: train(rbm, v)
    yield "`train`, a default epoch, gaps", partial(train, rbm, x.with_gaps(v))
    yield (
        "`train`, a default epoch, grey",
        partial(train, rbm, v * np.float32(0.9), grey_levels=True),
    )
    yield "`train`, a default epoch, lattice", lambda: train(x.grid, x.grid_rows)
    method = bz.PseudoLikelihood(max_iterations=3)
    yield "`train`, 3 steps of pseudo-likelihood", lambda: bz.train(full, v, method=method, seed=0)
    yield "`gradient`", lambda: bz.gradient(x.rbm, v, seed=0)
    yield "`record_singular_values`", lambda: bz.record_singular_values(x.fit)
    yield "`compare`, one epoch", lambda: x.compare()
    transformer = BoltzmannTransformer(rbm.n_hidden, epochs=1, random_state=0).fit(v[:100])
    yield "`BoltzmannTransformer.fit`", lambda: transformer.fit(v)
    yield "`BoltzmannTransformer.partial_fit`", lambda: transformer.partial_fit(v[:100])
    layer = x.rbm.weights, x.rbm.hidden_biases
    features = plain.sigmoids(v, [layer])
    yield "`BoltzmannTransformer.transform`", lambda: transformer.transform(v), features


def tables(x):
    for kind, path in x.files.items():
        rival = pd.read_excel if kind == "xlsx" else np.load if kind == "npy" else pd.read_csv
        others = [] if kind == "npy" else [partial(rival, path)]
        yield f"`read_table`, {kind}", partial(bz.read_table, path), *others


def figures(x):
    plot = bz.plot

    def drawn(function, *arguments, **options):
        def draw():
            function(*arguments, **options).figure.savefig(io.BytesIO())
            plt.close("all")

        return f"`plot.{function.__name__}`", draw

    yield drawn(plot.weights, x.full, cluster=True)
    for function in (plot.hinton, plot.weight_histogram, plot.graph):
        yield drawn(function, x.rbm)
    for function in (plot.energy, plot.autocorrelation, plot.samples):
        yield drawn(function, x.run)
    for function in (plot.free_energies, plot.hidden_activity):
        yield drawn(function, x.rbm, x.rows)
    for function in (plot.training, plot.singular_values):
        yield drawn(function, x.fit)
    yield drawn(plot.inpainting, x.rbm, x.gappy)
    yield drawn(plot.landscape, bz.RBM.from_weights(x.rbm.weights[: x.size.side // 12 + 4, :9]))
    yield drawn(plot.ais_weights, bz.log_partition(x.rbm, method=bz.AIS(100, 100), seed=0))
    yield drawn(plot.check, bz.check(x.run, x.rows, x.few, seed=0))
    yield drawn(plot.comparison, x.compare())
    yield "`report`", lambda: bz.report(x.fit, x.folder / "a.html", train=x.few, seed=0)


def commands(x):
    """Leave out the start of Python, which `cpu.py --only processes` measures."""
    table, model, out = x.files["0/1 CSV"], x.folder / "rbm.bm", x.folder / "out"
    gappy, few = x.write_csv("gappy", x.gappy), x.write_csv("few", x.few)

    def command(*words):
        def run():
            with contextlib.redirect_stdout(io.StringIO()):
                assert main([*map(str, words), "--seed", "0", "--quiet"]) == 0

        return f"`boltzmann {words[0]}`", run

    kind = "--model", "rbm", "--hidden", x.rbm.n_hidden
    name, train = command("train", table, *kind, "--epochs", 1, "--out", model)
    train()
    yield name, train
    yield command("sample", model)
    yield command("score", model, table)
    yield command("impute", model, gappy)
    yield command("report", model, few, "--out", out)
    yield command("compare", few, "--epochs", 1, "--seeds", 1)


def timed(group, size, pattern):
    with tempfile.TemporaryDirectory() as folder:
        for name, *contestants in group(Inputs(size, Path(folder))):
            if re.search(pattern, name):
                ours, *others = quick_times(contestants)
                yield name, duration(ours) + "".join(f" (**{t / ours:.1f}×**)" for t in others)


GROUPS = (models, sampling, likelihoods, training, tables, figures, commands)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[group.__name__ for group in GROUPS])
    parser.add_argument("--calls", default="", help="a pattern for the calls' names")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", bz.ReliabilityWarning)
    print(f"| Call | {' | '.join(SIZES)} |\n|---|---|---|---|")
    for group in GROUPS:
        if group.__name__ in (arguments.only or [group.__name__]):
            columns = (timed(group, size, arguments.calls) for size in SIZES.values())
            for cells in zip(*columns, strict=True):
                print(f"| {cells[0][0]} | {' | '.join(time for _, time in cells)} |", flush=True)
