"""Sweep a square Ising ferromagnet through its transition, beside Onsager's exact energy."""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import ellipk

import boltzmann as bz

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--side", type=int, default=64)
side = parser.parse_args().side

n, edges = side**2, np.column_stack(bz.Graph.lattice(side, side, periodic=True).edges())
ising = bz.BoltzmannMachine.from_edges(edges, 1.0, np.zeros(n), units="spin")
betas = np.linspace(0.3, 0.6, 16)
options = {"start": np.ones(n), "moments": "edges", "burn_in": 1000, "seed": 0}
moments = [bz.sample(ising, 32, 3000, beta=beta, **options).moments for beta in betas]

fine = np.linspace(0.3, 0.6, 300)
k = 2 * np.sinh(2 * fine) / np.cosh(2 * fine) ** 2
onsager = -(1 + 2 / np.pi * (2 * np.tanh(2 * fine) ** 2 - 1) * ellipk(k**2)) / np.tanh(2 * fine)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
left.plot(fine, onsager, color="black", label="Onsager")
left.plot(betas, [each.energy / n for each in moments], "o", label=f"{side}×{side}")
left.set(xlabel="β", ylabel="energy per spin")
left.legend()
right.plot(betas, betas**2 * [each.energy_variance / n for each in moments], "o-")
right.axvline(np.arcsinh(1) / 2, color="black", linestyle=":")
right.set(xlabel="β", ylabel="heat capacity per spin")
figure.savefig("ising.png")
print("Wrote ising.png")
