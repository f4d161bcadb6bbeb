"""Draw every kind of figure on the UCI digits (Alpaydin and Kaynak) that scikit-learn bundles."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

import boltzmann as bz

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, nargs="?", default=Path("figures"))
folder = parser.parse_args().folder
folder.mkdir(exist_ok=True)

digits = np.random.default_rng(0).permutation(load_digits().data > 7)
train, valid, test = np.split(digits, [1100, 1400])
options = {"validation": valid, "penalty": bz.Penalty(weight_decay=0.002), "seed": 0}
fit = bz.train(bz.RBM(64, 36), train, callbacks=[bz.record_singular_values], **options)
rbm = fit.model

centre = {f"row {r}, col {c}": train[:, 8 * r + c] for r in (2, 3, 4) for c in (3, 4, 5)}
small = bz.train(bz.FullBM(9, 2), pd.DataFrame(centre), seed=0).model
traced = {
    name: bz.sample(m, 50, 2000, energies=True, burn_in=200, seed=0)
    for name, m in (("RBM", rbm), ("small", small))
}
checked = bz.check(rbm, train, test, seed=0)
compared = bz.compare(
    {"RBM 36": rbm, "RBM 24": bz.RBM(64, 24), "full": bz.FullBM(64)},
    train,
    test,
    seeds=2,
    **options,
)

sheets = {
    "weights": [
        lambda ax: bz.plot.weights(small, cluster=True, ax=ax),
        lambda ax: bz.plot.weights(rbm, ax=ax),
        lambda ax: bz.plot.hinton(small, ax=ax),
        lambda ax: bz.plot.weight_histogram(compared.models, ax=ax),
        lambda ax: bz.plot.singular_values(fit, ax=ax),
        lambda ax: bz.plot.graph(small, ax=ax),
    ],
    "energy": [
        lambda ax: bz.plot.energy(rbm, train, ax=ax),
        lambda ax: bz.plot.free_energies(rbm, train, test, ax=ax),
        lambda ax: bz.plot.autocorrelation(traced, ax=ax),
        lambda ax: bz.plot.landscape(small, ax=ax),
        lambda ax: bz.plot.ais_weights(bz.log_partition(rbm, train, seed=0), ax=ax),
        lambda ax: bz.plot.training(fit, ax=ax),
    ],
    "data": [
        lambda ax: bz.plot.hidden_activity(rbm, test, ax=ax),
        lambda ax: bz.plot.samples(traced["RBM"], n_rows=49, ax=ax),
        lambda ax: bz.plot.inpainting(
            rbm, np.where(np.arange(64) < 32, test, np.nan), test, n_rows=6, ax=ax
        ),
        lambda ax: bz.plot.check(checked, "pairs", ax=ax),
        lambda ax: bz.plot.check(checked, "active units", ax=ax),
        lambda ax: bz.plot.comparison(compared, ax=ax),
    ],
}
for name, panels in sheets.items():
    figure = plt.figure(figsize=(15, 8.5), layout="constrained")
    for part, draw in zip(figure.subfigures(2, 3).flat, panels, strict=True):
        draw(part.add_subplot())
    figure.savefig(folder / f"gallery_{name}.png", dpi=80)
print(f"Figures are in {folder.resolve()}")
