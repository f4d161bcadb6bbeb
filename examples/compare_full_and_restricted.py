"""Train a full and a restricted machine on 4 x 4 digits, score them exactly, and draw them."""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import boltzmann as bz

pooled = load_digits().images.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16)
train, test = train_test_split(pooled > 6, test_size=0.25, random_state=0)

models = {"full": bz.FullBM(16), "restricted": bz.RBM(16, 7)}
fits = {name: bz.train(model, train, seed=0) for name, model in models.items()}
for name, fit in fits.items():
    score = bz.log_likelihood(fit.model, test)
    print(f"{name:>10}: {fit.model.n_parameters} parameters, held-out log-likelihood {score}")

folder = Path("figures")
folder.mkdir(exist_ok=True)
bz.plot.training(fits).figure.savefig(folder / "training.png")
for name, fit in fits.items():
    figure, axes = plt.subplots(1, 3, figsize=(14, 4), layout="constrained")
    bz.plot.weights(fit.model, ax=axes[0])
    bz.plot.energy(fit.model, train, ax=axes[1])
    bz.plot.samples(bz.sample(fit.model, 64, 1000, seed=0), shape=(4, 4), ax=axes[2])
    figure.suptitle(f"{name} machine: couplings, energy traces and samples")
    figure.savefig(folder / f"{name}.png")
print(f"Figures are in {folder.resolve()}")
