"""Slow, plain NumPy definitions for variables with levels. Nothing comes from the package."""

import itertools

import numpy as np
from reference import Reference, edge_mask
from scipy.special import logsumexp


class Potts:
    """States have a column per variable and hidden unit; J and b have a unit per level."""

    def __init__(self, topology, levels, n_hidden, scale=1.0, seed=0):
        rng, self.levels, self.n_visible = np.random.default_rng(seed), levels, len(levels)
        self.counts = [*levels, *[2] * n_hidden]
        self.node = np.arange(len(self.counts)).repeat([*levels, *[1] * n_hidden])
        mask = edge_mask(topology, len(levels), n_hidden, rng)[np.ix_(self.node, self.node)]
        upper = np.triu(rng.normal(0, scale, mask.shape), 1)
        self.J, self.b = (upper + upper.T) * mask, rng.normal(0, 0.5, len(mask))

    def one_hot(self, states):
        columns = np.moveaxis(np.asarray(states), -1, 0)
        sizes = (np.arange(n) if i < self.n_visible else [1] for i, n in enumerate(self.counts))
        parts = [column[..., None] == own for column, own in zip(columns, sizes, strict=False)]
        return np.concatenate(parts, axis=-1).astype(float)

    def energy(self, states):
        x = self.one_hot(states)
        return -0.5 * ((x @ self.J) * x).sum(-1) - x @ self.b

    def completions(self, row=()):
        row = np.r_[row, np.full(len(self.counts) - len(row), np.nan)]
        choices = (range(n) if np.isnan(x) else [x] for x, n in zip(row, self.counts, strict=True))
        return np.array(list(itertools.product(*choices)), float)

    def index(self, states):
        return np.ravel_multi_index(states.astype(int).T, self.counts)

    def probabilities(self, beta=1.0, clamp=()):
        states, out = self.completions(clamp), np.zeros(np.prod(self.counts))
        log_p = -beta * self.energy(states)
        out[self.index(states)] = np.exp(log_p - logsumexp(log_p))
        return out

    def draw(self, n_rows, rng):
        return rng.choice(self.completions(), n_rows, p=self.probabilities())

    def free_energy(self, rows):
        return np.array([-logsumexp(-self.energy(self.completions(row))) for row in rows])

    def log_z(self):
        return -self.free_energy([()])[0]

    def moments(self, row=()):
        states = self.completions(row)
        x, p = self.one_hot(states), np.exp(self.free_energy([row]) - self.energy(states))
        return p @ x, x.T @ (p[:, None] * x)

    gradient, p_value = Reference.gradient, Reference.p_value

    def effects(self, row):
        out = np.full((self.n_visible, max(self.levels)), np.nan)
        for i, n in enumerate(self.levels):
            changed = np.tile(row, (n, 1))
            changed[:, i] = range(n)
            out[i, :n] = self.free_energy([row]) - self.free_energy(changed)
        return out

    def pseudo_likelihood(self, rows):
        return np.array([-np.log(np.nansum(np.exp(self.effects(r)), axis=1)).sum() for r in rows])
