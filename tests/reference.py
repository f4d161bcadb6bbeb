"""Slow, plain NumPy definitions that import nothing from the package."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp


@dataclass
class Reference:
    J: np.ndarray
    b: np.ndarray
    n_visible: int
    off: int = 0
    offset: float = 0.0

    @property
    def n(self):
        return len(self.b)

    def all_states(self, n=None):
        rows = itertools.product([self.off, 1], repeat=self.n if n is None else n)
        return np.array(list(rows), float)

    def index(self, states):
        """Position of each row in `all_states`."""
        return (np.asarray(states) == 1) @ (1 << np.arange(states.shape[-1])[::-1])

    def energy(self, x):
        x = np.asarray(x, float)
        return self.offset - 0.5 * ((x @ self.J) * x).sum(-1) - x @ self.b

    def log_z(self):
        return logsumexp(-self.energy(self.all_states()))

    def probabilities(self, beta=1.0, clamp=None):
        states = self.all_states()
        log_p = -beta * self.energy(states)
        if clamp is not None:
            log_p[~self.matches(states, clamp)] = -np.inf
        return np.exp(log_p - logsumexp(log_p))

    def matches(self, states, row):
        return ((states[:, : len(row)] == row) | np.isnan(row)).all(axis=1)

    def draw(self, n_rows, rng, beta=1.0, clamp=None):
        return self.all_states()[rng.choice(2**self.n, n_rows, p=self.probabilities(beta, clamp))]

    def completions(self, row):
        """Every whole state that agrees with a row's known cells."""
        row = np.r_[row, np.full(self.n - len(row), np.nan)]
        free = np.isnan(row)
        states = np.tile(row, (2 ** free.sum(), 1))
        states[:, free] = self.all_states(free.sum())
        return states

    def free_energy(self, rows):
        return np.array([-logsumexp(-self.energy(self.completions(row))) for row in rows])

    def log_likelihood(self, rows):
        return -self.free_energy(rows) - self.log_z()

    def moments(self, row=()):
        """⟨x⟩ and ⟨x xᵀ⟩ given a row's known cells."""
        states = self.completions(np.asarray(row, float))
        log_p = -self.energy(states)
        p = np.exp(log_p - logsumexp(log_p))
        return p @ states, states.T @ (p[:, None] * states)

    def gradient(self, rows):
        """Gradient of the mean log-likelihood for b, and for J as if every pair were an edge."""
        first, second = (
            np.mean(part, axis=0) for part in zip(*map(self.moments, rows), strict=True)
        )
        model_first, model_second = self.moments()
        return first - model_first, second - model_second

    def pseudo_likelihood(self, rows):
        total = np.zeros(len(rows))
        for i in range(self.n_visible):
            flipped = np.array(rows, float)
            flipped[:, i] = 1 + self.off - flipped[:, i]
            total -= np.logaddexp(0, self.free_energy(rows) - self.free_energy(flipped))
        return total

    def conditional(self, x, beta=1.0):
        return expit(beta * (1 - self.off) * (x @ self.J + self.b))

    def sweep_matrix(self, order=None):
        """Transition matrix of one sweep that updates the units one after another."""
        states, matrix = self.all_states(), np.eye(2**self.n)
        for i in range(self.n) if order is None else order:
            step, p = np.zeros_like(matrix), self.conditional(states)[:, i]
            for value, chance in ((1, p), (self.off, 1 - p)):
                moved = states.copy()
                moved[:, i] = value
                step[np.arange(len(states)), self.index(moved)] += chance
            matrix = matrix @ step
        return matrix

    def p_value(self, states, probabilities):
        """Chi-squared test of states against a distribution, with rare states pooled."""
        counts = np.bincount(self.index(states), minlength=len(probabilities))
        expected = probabilities * len(states)
        if counts[expected == 0].any():
            return 0.0
        order = np.argsort(expected)
        n_rare = max(
            np.count_nonzero(expected < 10), np.searchsorted(expected[order].cumsum(), 10) + 1
        )
        counts, expected = (
            [x[order[:n_rare]].sum(), *x[order[n_rare:]]] for x in (counts, expected)
        )
        return stats.chisquare(counts, expected).pvalue if len(counts) > 1 else 1.0


def edge_mask(topology, n_visible, n_hidden, rng):
    n = n_visible + n_hidden
    hidden = np.arange(n) >= n_visible
    layer = hidden.astype(int) + (np.arange(n) >= n_visible + (n_hidden + 1) // 2)
    upper = {
        "full": np.ones((n, n), bool),
        "rbm": hidden[:, None] != hidden,
        "semi": ~(hidden[:, None] & hidden),
        "deep": abs(layer[:, None] - layer) == 1,
        "sparse": rng.random((n, n)) < min(0.45, 4 / n),
        "edgeless": np.zeros((n, n), bool),
    }[topology]
    return np.triu(upper, 1) | np.triu(upper, 1).T


def random_reference(topology, n_visible, n_hidden, *, scale=1.0, off=0, seed=0):
    rng = np.random.default_rng(seed)
    n = n_visible + n_hidden
    upper = np.triu(rng.normal(0, scale, (n, n)), 1)
    J = (upper + upper.T) * edge_mask(topology, n_visible, n_hidden, rng) / (1 - off) ** 2
    # The biases cancel the mean field, so that no single state takes all the probability.
    b = rng.normal(0, 0.5, n) / (1 - off) - J.sum(axis=1) * (1 + off) / 2
    return Reference(J, b, n_visible, off, offset=rng.normal())


def philox(counter, key):
    """Philox4x32-10 on Python integers."""
    (c0, c1, c2, c3), (k0, k1) = counter, key
    for _ in range(10):
        (high0, low0), (high1, low1) = (
            divmod(c0 * 0xD2511F53, 2**32),
            divmod(c2 * 0xCD9E8D57, 2**32),
        )
        c0, c1, c2, c3 = high1 ^ c1 ^ k0, low1, high0 ^ c3 ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return c0, c1, c2, c3


def logistic_of(words):
    uniform = ((words >> 1) + 0.5) / 2**32
    return np.log((1 - uniform) / uniform) * np.where(words & 1, -1, 1)
