"""Seeded models whose log Z is known from a formula that shares nothing with the package."""

import numpy as np
from cases import model_of, pair
from reference import Reference
from scipy import sparse
from scipy.special import gammaln, logsumexp

import boltzmann as bz

SHAPES = [
    ("rbm", 10, 6), ("full", 15, 0), ("full", 9, 6), ("semi", 9, 6),
    ("deep", 6, 9), ("sparse", 13, 3),
]  # fmt: skip


def small(seed, scale):
    model, ref = pair(SHAPES[seed % len(SHAPES)], ("binary", "spin")[seed // 6 % 2], scale, seed)
    return model, ref.log_z()


def wide_rbm(seed, scale, n_visible=784, n_hidden=20):
    rng = np.random.default_rng(seed)
    W = rng.normal(0, scale, (n_visible, n_hidden))
    b, c = rng.normal(0, 0.5, n_visible) - W.sum(1) / 2, rng.normal(0, 0.5, n_hidden) - W.sum(0) / 2
    parts = []
    for first in range(0, 2**n_hidden, 1024):
        h = (np.arange(first, first + 1024)[:, None] >> np.arange(n_hidden)) & 1
        parts.append(logsumexp(h @ c + np.log1p(np.exp(h @ W.T + b)).sum(axis=1)))
    return bz.RBM.from_weights(W, visible_biases=b, hidden_biases=c), logsumexp(parts)


def chain(seed, scale, n=1000):
    """Spins in a row, summed by transfer matrices."""
    rng = np.random.default_rng(seed)
    J, b, s = rng.normal(0, scale, n - 1), rng.normal(0, 0.3, n), np.array([-1, 1])
    message = b[0] * s
    for coupling, bias in zip(J, b[1:], strict=True):
        message = logsumexp(message[:, None] + coupling * np.outer(s, s), axis=0) + bias * s
    couplings = sparse.diags_array([J, J], offsets=[-1, 1])
    return bz.BoltzmannMachine.from_couplings(couplings, b, units="spin"), logsumexp(message)


def curie_weiss(n=100, J=0.075, b=-3.5, flips=None):
    """Equal couplings, summed by the number of units on. `flips` renames some units' states."""
    k = np.arange(n + 1)
    log_z = logsumexp(
        gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1) + J * k * (k - 1) / 2 + b * k
    )
    flips = np.zeros(n) if flips is None else flips
    matrix, signs = J * (1 - np.eye(n)), 1 - 2 * flips
    offset = -flips @ matrix @ flips / 2 - b * flips.sum()
    ref = Reference(matrix * np.outer(signs, signs), signs * (b + matrix @ flips), n, 0, offset)
    return model_of(ref, "full"), log_z


def two_modes(seed):
    """Two far-apart modes whose weights differ by a few nats, or by many."""
    rng = np.random.default_rng(seed)
    n, strength = rng.integers(30, 100), rng.uniform(6, 12)
    tilt = rng.normal(0, (1, 4, 15)[seed % 3]) / n
    flips = rng.integers(2, size=n) if seed % 2 else None
    return curie_weiss(n, strength / (n - 1), tilt - strength / 2, flips)


def calibration_set(every=1):
    """Yield (kind, model, log Z)."""
    makers = [
        *[("weak", small, seed, 0.4) for seed in range(66)],
        *[("weak", wide_rbm, seed, 0.1, 200, 12) for seed in range(12)],
        *[("weak", chain, seed, 0.3) for seed in range(6)],
        *[("weak", wide_rbm, seed, 0.08) for seed in range(1)],
        *[("strong", small, seed, (3, 6, 12)[seed // 24]) for seed in range(72)],
        *[("strong", wide_rbm, seed, 1.0, 100, 12) for seed in range(12)],
        *[("strong", chain, seed, 1.5) for seed in range(4)],
        *[("strong", two_modes, seed) for seed in range(30)],
        ("strong", wide_rbm, 1, 0.3),
        ("strong", curie_weiss),
    ]
    for kind, make, *arguments in makers[::every]:
        yield kind, *make(*arguments)
