"""Seeded models whose log Z is known from a formula that shares nothing with the package."""

import numpy as np
from cases import model_of, pair
from reference import Reference
from scipy import sparse
from scipy.special import expit, gammaln, logsumexp, softmax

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
    model = bz.RBM.from_weights(W, visible_biases=b, hidden_biases=c)
    return model, rbm_sums(model)[0]


def rbm_sums(rbm):
    """log Z and the visible means of a 0/1 RBM, from all states of its hidden units."""
    parts, means = [], []
    for first in range(0, 2**rbm.n_hidden, 1024):
        numbers = np.arange(first, min(first + 1024, 2**rbm.n_hidden))
        h = (numbers[:, None] >> np.arange(rbm.n_hidden)) & 1
        fields = h @ rbm.weights.T + rbm.visible_biases
        logs = h @ rbm.hidden_biases + np.logaddexp(0, fields).sum(axis=1)
        parts.append(logsumexp(logs))
        means.append(softmax(logs) @ expit(fields))
    return logsumexp(parts) - rbm.offset, softmax(parts) @ means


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


def hidden_mode(seed=None, n=100, m=40, w=0.3, b=-8.4):
    """An RBM with nearly all its weight in a narrow mode, far from all on and all off.

    Returns it, its log Z, and the visible units whose states were renamed to hide the mode.
    """
    rng, k = np.random.default_rng(seed), np.arange(m + 1)
    f, g = (np.arange(size) % 2 if seed is None else rng.integers(2, size=size) for size in (n, m))
    model = bz.RBM.from_weights(
        w * np.outer(1 - 2 * f, 1 - 2 * g),
        visible_biases=(1 - 2 * f) * (b + w * g.sum()),
        hidden_biases=(1 - 2 * g) * (b + w * f.sum()),
        offset=-(w * f.sum() * g.sum() + b * f.sum() + b * g.sum()),
    )
    ways = gammaln(m + 1) - gammaln(k + 1) - gammaln(m - k + 1)
    return model, logsumexp(ways + b * k + n * np.logaddexp(0, b + w * k)), f > 0


class Clusters:
    """An RBM with one hidden unit on at a time, nearly: a mixture of independent units."""

    def __init__(self, shares=(0.55, 0.3, 0.15), noise=(0.02, 0.2, 0.08), n=90, seed=0):
        rng, noise = np.random.default_rng(seed), np.array(noise)[:, None]
        self.shares = np.array(shares)
        self.means = np.where(rng.random((len(shares), n)) < 0.5, noise, 1 - noise)
        self.log_odds = np.log(self.means / (1 - self.means))
        self.biases = np.log(self.shares) + np.log1p(-self.means).sum(axis=1)

    def model(self):
        """Hidden units that repel each other make it exactly the mixture, with log Z = 40."""
        (k, n), big = self.means.shape, 40
        J = np.zeros((n + k, n + k))
        J[n:, :n], J[n:, n:] = self.log_odds, -1000 * np.tri(k, k=-1)
        b = np.r_[np.zeros(n), self.biases + n * np.log(2) + big]
        return bz.BoltzmannMachine.from_couplings(J + J.T, b, k, offset=n * np.log(2))

    def posterior(self, rows):
        on, off = rows == 1, rows == 0
        logs = np.log(self.shares) + on @ np.log(self.means).T + off @ np.log1p(-self.means).T
        return softmax(logs, axis=1), logsumexp(logs, axis=1)

    def rows(self, n_rows, seed=0):
        rng = np.random.default_rng(seed)
        chances = self.means[rng.choice(len(self.shares), n_rows, p=self.shares)]
        return 1.0 * (rng.random(chances.shape) < chances)


def fitted_rbms(folder):
    """Yield (name, RBM trained with the defaults), on the digits and on the sets in a folder."""
    from sklearn.datasets import load_digits

    tables = {"digits": load_digits().data > 7}
    for name in ("plants", "mushrooms", "genomes805") if folder else ():
        arrays = np.load(folder / f"{name}.npz")
        tables[name] = arrays["train" if "train" in arrays else arrays.files[0]]
    for name, rows in tables.items():
        for n_hidden in (6, 11, 16):
            yield name, bz.train(bz.RBM(rows.shape[1], n_hidden), rows, seed=0).model


def calibration_set(every=1, fitted=()):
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
        *[("strong", hidden_mode, seed) for seed in range(8)],
    ]
    for kind, make, *arguments in makers[::every]:
        yield kind, *make(*arguments)[:2]
    for _, model in fitted:
        yield "strong", model, rbm_sums(model)[0]
