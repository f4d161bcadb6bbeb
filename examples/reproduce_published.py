"""Train one recipe per benchmark data set, and print its test score beside the published ones.

Each NAME.npz in the folder holds the published split as `train`, `valid` and `test`.
docs/results.md gives the sources of the data and of the published scores.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import boltzmann as bz


def semi(n_visible, n_hidden):
    return bz.BoltzmannMachine(bz.Graph.semi_restricted(n_visible, n_hidden))


def long_run(epochs, rate, k, **penalty):
    optimizer = bz.Adam(rate, beta1=0.0, average=0.3)
    return {
        "method": bz.PCD(k, 128),
        "optimizer": optimizer,
        "penalty": bz.Penalty(**penalty),
        "epochs": epochs,
    }


# The model, the options of `train`, and the best published scores: of a Boltzmann machine or
# Markov network, and of any model. With no options, the defaults choose on the validation rows.
RECIPES = {
    "nltcs": (bz.RBM(16, 100), {}, -6.00, -5.99),
    "adult": (bz.FullBM(123), {}, -14.90, -13.12),
    "mushrooms": (semi(112, 50), {}, -13.17, -9.55),
    "plants": (bz.RBM(69, 100), {}, -12.80, -12.32),
    "baudio": (semi(100, 50), {}, -40.32, -38.67),
    "dna_nade": (bz.FullBM(180), {}, -90.15, -79.66),
    "ocr_letters": (semi(128, 500), long_run(150, 0.02, 10, l1=2e-5), -27.70, -27.22),
    "nips": (bz.RBM(500, 200), {}, -270.70, -270.70),
    "caltech101_silhouettes": (
        semi(784, 200),
        long_run(110, 0.003, 10, weight_decay=6e-3),
        -114.75,
        -97.6,
    ),
    "mnist_static": (bz.RBM(784, 500), long_run(400, 0.007, 10, l1=6e-5), -86.34, -79.20),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("sets", nargs="*", default=list(RECIPES))
parser.add_argument("--defaults", action="store_true", help="ignore the recipes' options")
parser.add_argument("--save", type=Path, help="folder in which to keep the models")
arguments = parser.parse_intermixed_args()

print("| Data | Model | Test | Seconds | Published machine | Published best |\n" + "|---" * 6 + "|")
for name in arguments.sets:
    (model, options, *published), data = RECIPES[name], np.load(arguments.data / f"{name}.npz")
    started = time.perf_counter()
    if options and not arguments.defaults:
        # Nothing is left to choose, so the validation rows are trained on too.
        fit = bz.train(model, np.vstack([data["train"], data["valid"]]), seed=0, **options)
    else:
        fit = bz.train(model, data["train"], validation=data["valid"], seed=0)
    seconds = time.perf_counter() - started
    if arguments.save:
        bz.save(fit.model, arguments.save / f"{name}.bm")
    score = bz.log_likelihood(fit.model, data["test"], seed=0)
    cells = (
        name,
        fit.model,
        f"{score:.2f}",
        f"{seconds:.0f}",
        *(f"{each:.2f}" for each in published),
    )
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
