"""A small fit in NumPy: in place, and with no checks."""

import numpy as np


def sigmoid(x):
    np.exp(np.negative(x, out=x), out=x)
    x += 1
    return np.reciprocal(x, out=x)


def cd_epoch(model, rows, batch_size):
    """Train in float32, as we do."""
    rng, rate = np.random.Generator(np.random.SFC64(0)), np.float32(0.01 / batch_size)

    def drawn(chances):
        return (rng.random(chances.shape, np.float32) < chances).astype(np.float32)

    def run():
        W = rng.standard_normal(model.weights.shape, np.float32) / 100
        b, c = (np.zeros(n, np.float32) for n in W.shape)
        for batch in np.array_split(rng.permutation(len(rows)), len(rows) // batch_size):
            v = rows[batch].astype(np.float32)
            h = sigmoid(v @ W + c)
            next_v = drawn(sigmoid(drawn(h) @ W.T + b))
            next_h = sigmoid(next_v @ W + c)
            W += np.vstack([v, next_v]).T @ (np.vstack([h, -next_h]) * rate)
            b += rate * (v - next_v).sum(axis=0)
            c += rate * (h - next_h).sum(axis=0)

    return run
