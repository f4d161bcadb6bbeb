"""The calls of `calls.py` in NumPy: float64 like ours, in place, and with no checks."""

import numpy as np

ROWS_IN_CACHE = 1000


def in_pieces(function, rows, *shape):
    def run():
        out = np.empty((len(rows), *shape))
        for start in range(0, len(rows), ROWS_IN_CACHE):
            part = slice(start, start + ROWS_IN_CACHE)
            out[part] = function(rows[part].astype(np.float64))
        return out

    return run


def sigmoid(x):
    np.exp(np.negative(x, out=x), out=x)
    x += 1
    return np.reciprocal(x, out=x)


def softplus_sums(x):
    """Overflow is left unguarded, which is safe for these weak models."""
    np.exp(x, out=x)
    x += 1
    return np.log(x, out=x).sum(axis=-1)


def energy(model, rows):
    J, b = model.sparse_couplings if model.graph.is_sparse else model.couplings, model.biases
    return in_pieces(lambda x: -np.einsum("ri,ri->r", x @ J, x) / 2 - x @ b, rows)


def free_energy(model, rows):
    W, b, c = model.weights, model.visible_biases, model.hidden_biases
    return in_pieces(lambda v: -softplus_sums(v @ W + c) - v @ b, rows)


def sigmoids(rows, layers):
    def through(x):
        for matrix, bias in layers:
            x = x @ matrix
            x += bias
            sigmoid(x)
        return x

    return in_pieces(through, rows, len(layers[-1][1]))


def pseudo_likelihood(model, rows):
    if not model.n_hidden:
        J, b = model.couplings, model.biases
        return in_pieces(lambda x: -softplus_sums((x @ J + b) * (1 - 2 * x)), rows)
    W, b, c = model.weights, model.visible_biases, model.hidden_biases

    def of_row(v):
        signs, fields = 1 - 2 * v, v @ W + c
        flipped = softplus_sums(fields + signs[:, None] * W)
        return -softplus_sums(signs * b + flipped - softplus_sums(fields))

    return lambda: [of_row(v) for v in rows.astype(np.float64)]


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
