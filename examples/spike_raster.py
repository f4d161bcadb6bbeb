"""Ask whether pairwise couplings explain the triplets and bursts of a spike raster."""

import argparse

import matplotlib.pyplot as plt
import numpy as np

import boltzmann as bz

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", nargs="?", help="time bins by cells; by default a simulated raster")
arguments = parser.parse_args()

rng = np.random.default_rng(0)
if arguments.table:
    spikes = bz.read_table(arguments.table).to_numpy()
else:
    # Cells share an input that comes in bursts, which no pairwise model can express exactly.
    drive = rng.exponential(size=(40_000, 1)) * rng.uniform(0.5, 1.2, 14)
    spikes = rng.logistic(size=drive.shape) < drive - 3.5
# Neighbouring bins are alike, so the test rows are one later stretch.
train, test = np.array_split(spikes, 2)

model = bz.train(bz.FullBM(train.shape[1]), train, seed=0).model
result = bz.check(model, train, test, seed=0)
print(result)

figure, axes = plt.subplots(1, 4, figsize=(15, 3.8), layout="constrained")
bz.plot.samples(train, n_rows=200, ax=axes[0]).set_ylabel("time bin")
for ax, statistic in zip(axes[1:], ("pairs", "triplets", "active units"), strict=True):
    bz.plot.check(result, statistic, ax=ax)
figure.savefig("spikes.png", dpi=80)
