"""Compare a full and a restricted machine of the same size on 8 x 8 digits, and draw them."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import boltzmann as bz

digits = np.random.default_rng(0).permutation(load_digits().data > 7)
train, valid, test = np.split(digits, [1100, 1400])

full = bz.FullBM(64)
models = {"full": full, "restricted": bz.RBM.sized(64, full.n_parameters)}
result = bz.compare(models, train, test, validation=valid, seeds=2, seed=0)
print(result)

folder = Path("figures")
folder.mkdir(exist_ok=True)
result.plot().figure.savefig(folder / "comparison.png")
figure, rows = plt.subplots(2, 3, figsize=(12, 7), layout="constrained")
for axes, (name, model) in zip(rows, result.models.items(), strict=True):
    bz.plot.weights(model, ax=axes[0]).set_title(f"{name}: couplings")
    bz.plot.energy(model, train, ax=axes[1]).set_title(f"{name}: energy traces")
    bz.plot.samples(bz.sample(model, 64, 1000, seed=0), ax=axes[2]).set_title(f"{name}: samples")
figure.savefig(folder / "machines.png", dpi=80)
print(f"\nFigures are in {folder.resolve()}")
