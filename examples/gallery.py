"""Draw the manual's figures on the UCI digits and breast-cancer data that scikit-learn bundles."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits

import boltzmann as bz

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, nargs="?", default=Path("figures"))
folder = parser.parse_args().folder
folder.mkdir(exist_ok=True)

digits = np.random.default_rng(0).permutation(load_digits().data > 7)
train, valid, test = np.split(digits, [1100, 1400])
options = {"validation": valid, "penalty": bz.Penalty(weight_decay=0.002), "seed": 0}
watched = {"callbacks": [bz.record_singular_values], "monitor": bz.Monitor(keep_models=True)}
fit = bz.train(bz.RBM(64, 36), train, **watched, **options)
rbm = fit.model
deep = bz.train(bz.BoltzmannMachine(bz.Graph.layered(64, 24, 12)), train, **options).model
checked = bz.check(rbm, train, test, seed=0)
rivals = {"RBM 36": rbm, "RBM 24": bz.RBM(64, 24), "full": bz.FullBM(64)}
compared = bz.compare(rivals, train, test, seeds=2, **options)

measures = load_breast_cancer(as_frame=True).data
high = measures > measures.median()
shuffled = high.apply(np.random.default_rng(0).permutation)
full, of_noise = (bz.train(bz.FullBM(30), rows, seed=0).model for rows in (high, shuffled))
small = bz.train(bz.FullBM(10), high.iloc[:, :10], seed=0).model
found = bz.basins(full, high, seed=0)


def networks(ax):
    kinds = [next(word for word in ("mean", "error", "worst") if word in name) for name in high]
    first = bz.plot.graph(bz.sparse_network(high).model, groups=kinds, ax=ax[0])
    bz.plot.graph(bz.edge_table(full, high), groups=kinds, positions=first, ax=ax[1])
    bz.plot.graph(bz.edge_table(of_noise, shuffled), groups=kinds, ax=ax[2])


def weights(ax):
    bz.plot.weights(small, cluster=True, ax=ax[0])
    bz.plot.weights(rbm, ax=ax[1])
    bz.plot.weights(deep, ax=ax[2])
    bz.plot.hinton(small, ax=ax[3])
    bz.plot.weight_histogram(fit, ax=ax[4])
    bz.plot.singular_values(fit, ax=ax[5])


def energy(ax):
    bz.plot.thermodynamics(bz.thermodynamics(full, data=high, seed=0), ax=ax[0])
    bz.plot.basins(found, ax=ax[1])
    bz.plot.projection(found, high, ax=ax[2])
    bz.plot.free_energies(rbm, train, test, ax=ax[3])
    bz.plot.landscape(small, ax=ax[4])
    bz.plot.ais_weights(bz.log_partition(rbm, train, seed=0), ax=ax[5])


def chains(ax):
    bz.plot.energy(rbm, train, ax=ax[0])
    bz.plot.autocorrelation(rbm, ax=ax[1])
    bz.plot.training(fit, ax=ax[2])


def data(ax):
    bz.plot.hidden_activity(rbm, test, ax=ax[0])
    bz.plot.samples(bz.sample(rbm, 49, seed=0), ax=ax[1])
    bz.plot.inpainting(rbm, np.where(np.arange(64) < 32, test, np.nan), test, n_rows=6, ax=ax[2])
    bz.plot.check(checked, "pairs", ax=ax[3])
    bz.plot.check(checked, "active units", ax=ax[4])
    bz.plot.comparison(compared, ax=ax[5])


SHEETS = {networks: (1, 21, 7), weights: (2, 15, 9), energy: (2, 16, 9), chains: (1, 15, 4)}
for draw, (n_lines, *size) in (SHEETS | {data: (2, 15, 8.5)}).items():
    figure = plt.figure(figsize=size, layout="constrained")
    draw([part.add_subplot() for part in figure.subfigures(n_lines, 3).flat])
    figure.savefig(folder / f"gallery_{draw.__name__}.png", dpi=80)
print(f"Figures are in {folder.resolve()}")
