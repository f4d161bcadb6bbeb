"""Time categorical machines against adabmDCA 2.0, and score them on sequence families.

The folder has RF00379.fasta.gz, and DHFR/, BLAT/ and RF00162/, each with its alignment and
distances.csv.gz (pairs of columns, from 1). BLAT/ also has mutations.csv.gz.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from timing import Race, print_header, run_race

import boltzmann as bz
from boltzmann import sequences

# The call that one update of adabmDCA makes.
CHAINS, SWEEPS = 2000, 10
# What adabmDCA reports for RF00379, to a Pearson correlation of 0.95 on its own chains.
PUBLISHED_UPDATES = 2243


def family_in(folder, name):
    (path,) = [*folder.glob(f"{name}/alignment.*"), *folder.glob(f"{name}.fasta.gz")]
    family = sequences.read_alignment(path)
    blank = bz.FullBM(len(family.positions), levels=family.alphabet)
    return family, sequences.weights(family.codes), blank


def their_parameters(model):
    import torch

    n, q = model.n_visible, model.levels[0]
    shaped = {
        "bias": model.biases.reshape(n, q),
        "coupling_matrix": model.couplings.reshape(n, q, n, q),
    }
    return {name: torch.tensor(values, dtype=torch.float32) for name, values in shaped.items()}


def sweep_race(n, q):
    import torch
    from adabmDCA.numba_kernels.sampling import sample_categorical

    blank, rng = bz.FullBM(n, levels=q), np.random.default_rng(0)
    # Weak couplings keep chains moving, which is the worst case for our kernels.
    model = blank.with_parameters(rng.normal(0, 0.05, len(blank.parameters)))
    start, theirs = rng.integers(q, size=(CHAINS, n)), their_parameters(model)
    tensor, count = torch.tensor(start, dtype=torch.int32), CHAINS * SWEEPS
    ours = lambda: bz.sample(model, n_sweeps=SWEEPS, start=start, seed=0).visible, count
    rivals = {"adabmDCA": (lambda: sample_categorical("gibbs", tensor, theirs, SWEEPS), count)}
    return Race(f"Gibbs, {n}×{q}", "chain-sweep", ours, rivals, rounds=3)


def sweeps(_):
    print_header()
    for sizes in ((53, 21), (159, 21), (253, 21), (136, 5)):
        run_race(sweep_race(*sizes))


def pseudo(folder):
    import torch
    from adabmDCA.plm import fit_plm

    family, weights, blank = family_in(folder, "RF00162")
    n, q, found = blank.n_visible, len(family.alphabet), {}
    decay = 0.4 * (n - 1) / weights.sum()

    def field_penalty(parameters):
        """Compute 0.01 Σ h² per effective row, in the gauge where it is least."""
        h, slopes = parameters[: n * q].reshape(n, q), np.zeros(len(parameters))
        slopes[: n * q] = 0.02 * (h - h.mean(axis=1, keepdims=True)).ravel() / weights.sum()
        return slopes @ parameters / 2, slopes

    def ours():
        # From a given start, as adabmDCA has, the biases of levels that are never seen move too.
        counts = np.stack([weights @ (family.codes == level) for level in range(q)], axis=1)
        start = blank.with_parameters(
            np.r_[np.log(counts + 1 / q).ravel(), blank.parameters[n * q :]]
        )
        options = {"penalty": bz.Penalty(weight_decay=decay, function=field_penalty), "seed": 0}
        method = bz.PseudoLikelihood()
        found["ours"] = bz.train(
            start, family.codes, sample_weight=weights, method=method, **options
        )

    def theirs():
        found["theirs"] = fit_plm(torch.tensor(family.codes), torch.tensor(weights), q)

    print_header()
    rivals = {"adabmDCA": (theirs, 1)}
    run_race(Race("Pseudo-likelihood, RF00162", "fit", (ours, 1), rivals, rounds=2))
    model = found["ours"].model
    loss = -np.average(bz.pseudo_likelihood(model, family.codes).per_row, weights=weights)
    loss += (
        decay / 2 * np.square(model.parameters[n * q :]).sum() + field_penalty(model.parameters)[0]
    )
    print(f"\nObjective: ours {loss:.4f}, adabmDCA's {found['theirs'].objective:.4f}\n")


def their_update(family, weights, model, sampler):
    """Time one update of adabmDCA's PCD, as its training loop makes it."""
    import torch
    from adabmDCA import stats
    from adabmDCA.numba_kernels.sampling import onehot_sampler
    from adabmDCA.training import update_params

    data = torch.nn.functional.one_hot(torch.tensor(family.codes).long()).float()
    counts = stats.get_freq_single_point, stats.get_freq_two_points
    fi, fij = (count(data, torch.tensor(weights).float()) for count in counts)
    chains, parameters, times = data[:CHAINS], their_parameters(model), []
    mask = 1 - torch.eye(model.n_visible)[:, None, :, None].expand(fij.shape)
    for _ in range(6):
        started = time.perf_counter()
        chains = onehot_sampler(sampler)(chains, parameters, SWEEPS)
        pi, pij = (count(chains) for count in counts)
        stats.get_correlation_two_points(fij=fij, pij=pij, fi=fi, pi=pi)
        parameters = update_params(fi, fij, pi, pij, parameters, mask, lr=0.01)
        times.append(time.perf_counter() - started)
    return min(times)


def generative(folder):
    family, weights, blank = family_in(folder, "RF00379")
    short = {"method": bz.PCD(10, 500, calibrate=True), "batch_size": 1000, "epochs": 250}
    short |= {
        "optimizer": bz.Adam(0.01, 0.0, average=0.3),
        "penalty": bz.Penalty(weight_decay=0.005),
    }
    for name, options in (("Default", {}), ("Short", short)):
        started = time.perf_counter()
        model = bz.train(blank, family.codes, sample_weight=weights, seed=0, **options).model
        seconds = time.perf_counter() - started
        pearson = bz.check(model, family.codes, sample_weight=weights, seed=0).pearson
        print(f"{name} fit of RF00379: {seconds:.1f} s, Pearson {pearson:.3f} on fresh samples")
    for sampler in ("metropolized_gibbs", "metropolis"):
        each = their_update(family, weights, model, sampler)
        print(f"adabmDCA, {sampler}: {each:.3f} s an update, so {each * PUBLISHED_UPDATES:.0f} s")


def families(folder):
    for name in ("RF00162", "DHFR", "BLAT"):
        family, weights, blank = family_in(folder, name)
        started, method = time.process_time(), bz.PseudoLikelihood()
        model = bz.train(blank, family.codes, sample_weight=weights, method=method, seed=0).model
        seconds, peak = time.process_time() - started, resource.getrusage(0).ru_maxrss / 1e6
        pairs = pd.read_csv(folder / name / "distances.csv.gz")
        pairs = pairs[family.positions[pairs.j - 1] - family.positions[pairs.i - 1] > 4]
        scores = bz.coupling_scores(model, leave_out=0)[pairs.i - 1, pairs.j - 1]
        distances = pairs.get("c_beta", pairs.min_heavy).to_numpy()
        found = np.mean(distances[np.argsort(-scores)[: model.n_visible]] < 8)
        print(
            f"{name}: {weights.sum():.1f} effective rows, {seconds:.1f} CPU-seconds, a peak of "
            f"{peak:.2f} GB so far, {found:.3f} of the top L"
        )
    changes = pd.read_csv(folder / name / "mutations.csv.gz").dropna(subset=["column", "fitness"])
    levels = [family.alphabet.index(mutant[-1]) for mutant in changes.mutant]
    effects = bz.mutation_effects(model, family.codes[0])[changes.column.astype(int) - 1, levels]
    print(f"{name}: Spearman {spearmanr(effects, changes.fitness)[0]:.3f}")


PARTS = {part.__name__: part for part in (families, sweeps, pseudo, generative)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
arguments = parser.parse_args()
for part in arguments.parts:
    if part != "families":
        import torch

        torch.set_num_threads(bz.get_num_threads())  # adabmDCA's kernels follow it
    PARTS[part](arguments.folder)
