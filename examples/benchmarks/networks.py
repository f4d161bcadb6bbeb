"""How often the couplings' intervals hold, what the sparse fit finds, and how long both take.

python networks.py accuracy
python networks.py speed TABLE [TABLE ...]   # .npy files of complete 0/1 rows; needs R's glmnet
"""

import subprocess
import sys
import tempfile
import timeit
import warnings
from pathlib import Path

import numpy as np

import boltzmann as bz

# IsingFit's method, and each variable's plain logistic regression with its standard errors.
RIVALS = """
suppressMessages(library(glmnet))
files <- commandArgs(TRUE); x <- as.matrix(read.table(files[1])); n <- ncol(x)
lasso <- function(i) {
  path <- glmnet(x[, -i], x[, i], family = "binomial")
  path$beta[, which.min(deviance(path) + path$df * (log(nrow(x)) + 0.5 * log(n - 1)))] != 0
}
plain <- function(i) diag(chol2inv(glm.fit(cbind(1, x[, -i]), x[, i], family = binomial())$R))
kept <- matrix(FALSE, n, n); invisible(lasso(1))
cat(system.time(for (i in 1:n) kept[i, -i] <- lasso(i))[3], system.time(lapply(1:n, plain))[3])
write.table(1 * (kept & t(kept)), files[2], row.names = FALSE, col.names = FALSE)
"""
# Units, edges, typical |J|, rows, share of cells missing, copies of each row, and repeats.
PLANTED = [
    (10, 45, 0.6, 500, 0, 1, 40),
    (10, 45, 0.6, 500, 0.25, 1, 40),
    (30, 60, 1.0, 1000, 0, 1, 5),
    (30, 60, 1.0, 1000, 0.2, 1, 5),
    (15, 30, 1.5, 400, 0, 5, 20),
]


def planted(n, n_edges, size, n_rows, gaps, seed):
    generator, upper = np.random.default_rng(seed), np.triu_indices(n, 1)
    values, J = np.zeros(len(upper[0])), np.zeros((n, n))
    edges = generator.choice(len(values), n_edges, replace=False)
    values[edges] = size * generator.choice([-1, 1], n_edges) * generator.uniform(0.5, 1.5, n_edges)
    J[upper] = J.T[upper] = values
    model = bz.FullBM.from_couplings(J, generator.normal(0, 0.6, n) - J.sum(axis=1) / 2)
    rows = bz.sample(model, n_rows, seed=seed).visible
    return values, np.where(generator.random(rows.shape) < gaps, np.nan, rows)


def accuracy():
    print("| Units, edges, size of J | Rows | Missing | Covered | Strong found | False | Noise |")
    for n, n_edges, size, n_rows, gaps, copies, repeats in PLANTED:
        groups = np.arange(n_rows * copies) // copies if copies > 1 else None
        found, n_empty = [], 0
        for seed in range(repeats):
            truth, rows = planted(n, n_edges, size, n_rows, gaps, seed)
            rows, options = rows.repeat(copies, axis=0), {"groups": groups, "seed": seed}
            table = bz.edge_table(bz.train(bz.FullBM(n), rows, **options).model, rows, **options)
            kept = bz.sparse_network(rows, **options).model.parameters[n:] != 0
            found.append([truth, (table["low"] <= truth) & (truth <= table["high"]), kept])
        for seed in range(100):
            noise = planted(n, 0, 0, n_rows, gaps, seed)[1].repeat(copies, axis=0)
            n_empty += bz.sparse_network(noise, groups=groups, seed=seed).edges.empty
        truth, covered, kept = np.hstack(found)
        strong, false = kept[np.abs(truth) >= size].mean(), (truth[kept > 0] == 0).mean()
        cells = f"{gaps:.0%} | {covered.mean():.1%} | {strong:.0%} | {false:.1%} | {n_empty}%"
        print(f"| {n}, {n_edges}, {size} | {n_rows:,} × {copies} | {cells} |", flush=True)


def speed(path):
    rows = np.load(path)
    model = bz.train(bz.FullBM(rows.shape[1]), rows, epochs=20, checks=False, seed=0).model
    calls = lambda: bz.sparse_network(rows), lambda: bz.edge_table(model, rows)
    ours = [min(timeit.repeat(call, number=1, repeat=2)) for call in calls]
    with tempfile.TemporaryDirectory() as folder:
        script, table, answer = (Path(folder, name) for name in ("rivals.R", "rows", "edges"))
        script.write_text(RIVALS)
        np.savetxt(table, rows, "%d")
        printed = subprocess.run(
            ["Rscript", script, table, answer], capture_output=True, check=True
        )
        theirs = np.triu(np.loadtxt(answer)) > 0
    kept = np.triu(bz.sparse_network(rows).model.couplings) != 0
    print(
        f"{path} {rows.shape}: {kept.sum()} edges, R {theirs.sum()}, both {(kept & theirs).sum()}"
    )
    for name, own, rival in zip(("sparse", "table"), ours, printed.stdout.split(), strict=True):
        print(
            f"  {name}: {own:.2f} s, R {float(rival):.2f} s, {float(rival) / own:.1f}×", flush=True
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", bz.ReliabilityWarning)
    if sys.argv[1:2] == ["speed"]:
        for table in sys.argv[2:]:
            speed(table)
    else:
        accuracy()
