"""Time the calls that users wait for, and print Markdown rows.

With --against, each call is also run by the package in another checkout, in turns.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import plain
from timing import duration, quick_times

import boltzmann as bz


def fits(folder, sets):
    """Time a default fit and its score."""

    def fit_and_score(model, data):
        fit = bz.train(model, data["train"], seed=0)
        return f"{bz.log_likelihood(fit.model, data['test'], seed=0).value:.2f}"

    for name in sets:
        data = dict(np.load(folder / f"{name}.npz"))
        n = data["train"].shape[1]
        for kind, model in ("full", bz.FullBM(n)), ("RBM 50", bz.RBM(n, 50)):
            fit_and_score(model, {part: rows[:40] for part, rows in data.items()})  # compiles
            started = time.perf_counter()
            score = fit_and_score(model, data)
            yield (
                f"A default fit and its score: {name}, {kind}",
                time.perf_counter() - started,
                score,
            )


def calls(folder, sets):
    """Epochs with unknown units, `diagnose` and `impute`."""
    rng, data = np.random.default_rng(0), np.load(folder / f"{sets[0]}.npz")
    rows, test, train = data["train"], data["test"][:2000], partial(bz.train, seed=0, epochs=1)
    n = rows.shape[1]

    def with_gaps(rows, share):
        return np.where(rng.random(rows.shape) < share, np.float32("nan"), rows)

    rbm, full = (train(model, rows, epochs=20).model for model in (bz.RBM(n, 50), bz.FullBM(n)))
    impute, few = partial(bz.impute, seed=0), with_gaps(test, 0.04)
    for name, call in {
        "A default epoch, 10% gaps": partial(train, bz.RBM(n, 50), with_gaps(rows, 0.1)),
        "A default epoch, 20 joined hidden units": partial(train, bz.FullBM(n, 20), rows),
        "`diagnose`": partial(bz.diagnose, bz.sample(rbm, 16, 2000, draws=True, seed=0)),
        "`impute`, full, 4% gaps": partial(impute, full, few),
        "`impute`, full, 4% gaps, 5 draws": partial(impute, full, few, n_draws=5),
        "`impute`, RBM, 4% gaps": partial(impute, rbm, few),
        "`impute`, RBM, 10% gaps": partial(impute, rbm, with_gaps(test, 0.1)),
        "`impute`, RBM, 40% gaps": partial(impute, rbm, with_gaps(test[:500], 0.4)),
    }.items():
        yield name, *quick_times([call]), ""


def small(folder, sets):
    """Epochs of CD-1, beside a plain NumPy loop."""
    rows, model = (
        (np.random.default_rng(0).random((300, 37)) < 0.25).astype(np.uint8),
        bz.RBM(37, 11),
    )
    options = {"method": bz.CD(1), "optimizer": bz.SGD(0.01), "batch_size": 100, "seed": 0}
    trainer = bz.Trainer(model, rows, **options)
    for name, call in {
        "through `train`": partial(bz.train, model, rows, epochs=1, **options),
        "by `Trainer.step`": lambda: [trainer.step() for _ in range(3)],
    }.items():
        ours, theirs = quick_times([call, plain.cd_epoch(model, rows, 100)])
        yield f"An epoch of CD-1, 37×11, 300 rows, {name}", ours, f"{theirs / ours:.2f}× NumPy"


def wide(folder, sets):
    """Compare on 200 rows of 5,000 columns: blocks of the genomes, each of other people."""
    rng, genomes = np.random.default_rng(0), np.load(folder / "genomes805.npz")["data"]
    rows = np.hstack([rng.permutation(genomes)[:300] for _ in range(7)])[:, :5000]
    full, started = bz.FullBM(5000), time.perf_counter()
    models = {"full": full, "rbm": bz.RBM.sized(5000, full.n_parameters)}
    result = bz.compare(models, rows[:200], rows[200:], seed=0, progress=True)
    print(result, file=sys.stderr)
    scores = ", ".join(f"{name} {score:.1f}" for name, score in result.to_frame()["test"].items())
    yield "`compare`, 200 rows × 5,000 columns", time.perf_counter() - started, scores


def in_checkout(checkout, group, folder, sets):
    """Run a group in a process that imports the package from a checkout."""
    command = [sys.executable, __file__, folder, "--only", group, "--json", "--sets", *sets]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    return json.loads(subprocess.check_output(command, env=environment))


GROUPS = {group.__name__: group for group in (fits, calls, small, wide)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of .npz files")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=["fits", "calls", "small"])
    parser.add_argument("--sets", nargs="+", default=["baudio", "plants", "dna_nade", "adult"])
    parser.add_argument("--against", type=Path, help="another checkout")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", bz.ReliabilityWarning)
    for group in arguments.only:
        results = list(GROUPS[group](arguments.data, arguments.sets))
        if arguments.json:
            print(json.dumps(results))
            continue
        cells = [[name, duration(seconds), note] for name, seconds, note in results]
        if arguments.against:
            others = in_checkout(arguments.against, group, arguments.data, arguments.sets)
            for line, (_, ours, _), (_, seconds, note) in zip(cells, results, others, strict=True):
                line += [duration(seconds), note, f"**{seconds / ours:.1f}×**"]
        print("\n".join(f"| {' | '.join(line)} |" for line in cells), flush=True)
