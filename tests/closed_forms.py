"""Models whose log Z is a formula in β, and the thermodynamics that follow from it."""

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

import boltzmann as bz

QUANTITIES = ["log_z", "energy", "entropy", "heat_capacity"]


def from_log_z(log_z, betas):
    rows = []
    for beta in betas:
        low, mid, high = (log_z(beta + step) for step in (-1e-4, 0, 1e-4))
        energy, variance = (low - high) / 2e-4, (low - 2 * mid + high) / 1e-8
        rows.append([mid, energy, mid + beta * energy, beta**2 * variance])
    return np.array(rows)


def from_spectrum(energies, log_counts, betas):
    rows = []
    for beta in betas:
        logs = log_counts - beta * energies
        log_z, p = logsumexp(logs), softmax(logs)
        mean = p @ energies
        rows.append([log_z, mean, log_z + beta * mean, beta**2 * p @ (energies - mean) ** 2])
    return np.array(rows)


def ferromagnet(*sides, periodic):
    graph = bz.Graph.lattice(*sides, periodic=periodic)
    parameters = np.r_[np.zeros(graph.n_units), np.ones(graph.n_edges)]
    return bz.BoltzmannMachine(graph, units="spin").with_parameters(parameters)


def open_chain(n, betas):
    truth = from_log_z(lambda b: np.log(2) + (n - 1) * np.log(2 * np.cosh(b)), betas)
    return ferromagnet(n, periodic=False), truth


def ring(n, betas):
    truth = from_log_z(lambda b: n * np.log(2 * np.cosh(b)) + np.log1p(np.tanh(b) ** n), betas)
    return ferromagnet(n, periodic=True), truth


def torus(side, betas):
    """Kaufman's formula for the square lattice with periodic ends."""

    def log_z(beta):
        angles = np.pi * np.arange(2 * side) / side
        gammas = np.arccosh(np.maximum(np.cosh(2 * beta) / np.tanh(2 * beta) - np.cos(angles), 1))
        gammas[0] = 2 * beta + np.log(np.tanh(beta))
        factors = [2 * f(side * gammas[i::2] / 2) for i in (0, 1) for f in (np.cosh, np.sinh)]
        total = logsumexp(np.log(np.abs(factors)).sum(axis=1), b=np.sign(factors).prod(axis=1))
        return total - np.log(2) + side**2 / 2 * np.log(2 * np.sinh(2 * beta))

    return ferromagnet(side, side, periodic=True), from_log_z(log_z, betas)


def mean_field_potts(n, betas):
    """Three levels and equal couplings: a first-order transition near β = 1."""
    J = 4 * np.log(2) / n
    a, b = (each.ravel() for each in np.indices((n + 1, n + 1)))
    counts = np.c_[a, b, n - a - b][a + b <= n]
    energies, ways = -J * (counts * (counts - 1)).sum(1) / 2, -gammaln(counts + 1).sum(1)
    model = bz.FullBM.from_couplings(J * np.kron(1 - np.eye(n), np.eye(3)), levels=[3] * n)
    return model, from_spectrum(energies, ways + gammaln(n + 1), betas)


def two_phases(n, betas):
    """An RBM whose one hidden unit switches n free units to a deep, narrow well at β = 1.

    The phases' energies differ by about n / 2, and no chain crosses between them.
    """
    w, k = 4.0, np.arange(n + 1)
    c = n * (np.log(2) - np.logaddexp(0, w))
    ways = np.tile(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1), 2)
    model = bz.RBM.from_weights(np.full((n, 1), w), hidden_biases=[c])
    return model, from_spectrum(np.r_[0 * k, -w * k - c], ways, betas)
