"""PyTorch and JAX formulations for a GPU. Each function returns {name: one synchronous call}."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import torch

PRECISIONS = {"": "highest", " TF32": "high"}
VERSIONS = f"PyTorch {torch.__version__}, JAX {jax.__version__}"


def on_torch(*arrays):
    return [torch.tensor(np.array(array), dtype=torch.float32, device="cuda") for array in arrays]


def replayed(step, count, precision):
    """Capture a step as a CUDA graph, so that PyTorch pays nothing to launch its kernels."""
    torch.set_float32_matmul_precision(precision)
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def run():
        for _ in range(count):
            graph.replay()
        torch.cuda.synchronize()

    return run


def scanned(step, state, count, precision):
    """Compile `count` steps into one scan, with the card's own random number generator."""
    keys = jax.random.split(jax.random.key(0, impl="rbg"), count)
    state = jax.tree.map(lambda array: jnp.asarray(array, "float32"), state)
    with jax.default_matmul_precision(precision):
        loop = jax.jit(
            lambda state, keys: jax.lax.scan(lambda s, k: (step(s, k), None), state, keys)
        )
        compiled = loop.lower(state, keys).compile()
    return lambda: jax.block_until_ready(compiled(state, keys))


def both(torch_step, jax_step, state, count, precisions=PRECISIONS):
    torch_step = functools.partial(torch_step, *on_torch(*state))
    return {
        name + suffix: make(precision)
        for suffix, precision in precisions.items()
        for name, make in (
            ("PyTorch", lambda precision: replayed(torch_step, count, precision)),
            ("JAX", lambda precision: scanned(jax_step, state, count, precision)),
        )
    }


def torch_sweep(v, W, b, c):
    h = torch.addmm(c, v, W).sigmoid_().bernoulli()
    torch.bernoulli(torch.addmm(b, h, W.T).sigmoid_(), out=v)


def jax_sweep(state, key):
    (v, W, b, c), (first, second) = state, jax.random.split(key)
    h = jax.random.bernoulli(first, jax.nn.sigmoid(v @ W + c)).astype(v.dtype)
    return jax.random.bernoulli(second, jax.nn.sigmoid(h @ W.T + b)).astype(v.dtype), W, b, c


def block_gibbs(model, visible, n_sweeps):
    state = visible, model.weights, model.visible_biases, model.hidden_biases
    return both(torch_sweep, jax_sweep, state, n_sweeps)


def sequential_gibbs(model, states, n_sweeps):
    """One matrix-vector product per unit, on states laid out as (unit, chain)."""

    def torch_step(x, J, b):
        thresholds = torch.rand_like(x).logit_() - b[:, None]
        for i in range(len(b)):
            torch.gt(J[i] @ x, thresholds[i], out=x[i])

    def jax_step(state, key):
        x, J, b = state
        thresholds = jax.random.logistic(key, x.shape) - b[:, None]

        def update(i, x):
            return x.at[i].set((J[i] @ x > thresholds[i]).astype(x.dtype))

        return jax.lax.fori_loop(0, len(b), update, x, unroll=8), J, b

    state = np.ascontiguousarray(states.T), model.couplings, model.biases
    return both(torch_step, jax_step, state, n_sweeps, {"": "highest"})


def pcd(model, batch, k, n_updates):
    """Update on one resident batch, which spares the rivals all data handling."""
    rate = 0.01 / len(batch)

    def torch_step(data, v, W, b, c):
        for _ in range(k):
            torch_sweep(v, W, b, c)
        positive, negative = (torch.addmm(c, x, W).sigmoid_() for x in (data, v))
        W.addmm_(data.T, positive, alpha=rate).addmm_(v.T, negative, alpha=-rate)
        b.add_((data - v).sum(0), alpha=rate)
        c.add_((positive - negative).sum(0), alpha=rate)

    def jax_step(state, key):
        data, *state = state
        v, W, b, c = functools.reduce(jax_sweep, jax.random.split(key, k), state)
        positive, negative = (jax.nn.sigmoid(x @ W + c) for x in (data, v))
        W += rate * (data.T @ positive - v.T @ negative)
        return data, v, W, b + rate * (data - v).sum(0), c + rate * (positive - negative).sum(0)

    state = batch, batch, model.weights, model.visible_biases, model.hidden_biases
    return both(torch_step, jax_step, state, n_updates)
