"""Score `bz.train(model, train, validation=valid)` with nothing tuned, as a Markdown table."""

import argparse
import time
from pathlib import Path

import numpy as np

import boltzmann as bz

SETS = ["mushrooms", "dna_nade", "adult", "nltcs", "plants", "baudio", "ocr_letters"]
MODELS = {
    "fully visible": bz.FullBM,
    "RBM 100": lambda n: bz.RBM(n, 100),
    "semi-restricted 50": lambda n: bz.BoltzmannMachine(bz.Graph.semi_restricted(n, 50)),
    "full, 20 hidden": lambda n: bz.FullBM(n, 20),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="folder of .npz files with train, valid and test")
parser.add_argument("sets", nargs="*", default=SETS)
parser.add_argument("--save", type=Path, help="folder in which to keep the models")
arguments = parser.parse_intermixed_args()

print(f"| Data | {' | '.join(MODELS)} |\n{'|---' * (len(MODELS) + 1)}|")
for name in arguments.sets:
    data, cells = dict(np.load(arguments.data / f"{name}.npz")), []
    for label, make in MODELS.items():
        started = time.perf_counter()
        fit = bz.train(
            make(data["train"].shape[1]), data["train"], validation=data["valid"], seed=0
        )
        seconds = time.perf_counter() - started
        if arguments.save:
            bz.save(fit.model, arguments.save / f"{name} {label}.bm")
        score = bz.log_likelihood(fit.model, data["test"], seed=0)
        cells.append(f"{score:.2f} ({seconds:.0f} s)")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
