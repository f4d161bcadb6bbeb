"""Hide a tenth of a table's known cells, and fill them beside scikit-learn's nearest neighbours."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.impute import KNNImputer

import boltzmann as bz

NEIGHBOURS = 20
TABLES = {"house-votes-84.data": {"drop": ["Class"]}, "epi_exported.csv": {"on": 2, "off": 1}}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help=f"folder with {' and '.join(TABLES)}")
parser.add_argument("--masks", type=int, default=20)
arguments = parser.parse_args()


def log_loss(truth, probabilities):
    return -np.log(np.where(truth == 1, probabilities, 1 - probabilities)).mean()


print("| Table | boltzmann | 20 nearest neighbours | Masks won |\n|---|---|---|---|")
for name, options in TABLES.items():
    table, losses = bz.read_table(arguments.data / name, **options).to_numpy(), []
    for seed in range(arguments.masks):
        hidden = ~np.isnan(table) & (np.random.default_rng(seed).random(table.shape) < 0.1)
        shown = np.where(hidden, np.nan, table)
        model = bz.train(
            bz.FullBM(table.shape[1]), shown, epochs=1500 * 256 / len(table), seed=seed
        ).model
        ours = bz.impute(model, shown, seed=seed)[hidden]
        votes = KNNImputer(n_neighbors=NEIGHBOURS).fit_transform(shown)[hidden]
        # A unanimous wrong vote would cost infinity. The neighbours get their best smoothing.
        smoothed = ((NEIGHBOURS * votes + a) / (NEIGHBOURS + 2 * a) for a in (0.1, 0.25, 0.5, 1, 2))
        losses.append(
            [log_loss(table[hidden], ours), min(log_loss(table[hidden], p) for p in smoothed)]
        )
    ours, theirs = np.transpose(losses)
    won = f"{(ours < theirs).sum()} of {len(ours)}"
    print(f"| {name} | {ours.mean():.3f} | {theirs.mean():.3f} | {won} |", flush=True)
