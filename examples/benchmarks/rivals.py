"""Other ways to do the same work, each as fast as we could make it."""

import numba
import numpy as np

import boltzmann as bz


def float32(model):
    arrays = model.weights, model.visible_biases, model.hidden_biases
    return [np.array(array, np.float32) for array in arrays]


def numpy_block_gibbs(model, visible, n_sweeps, clamp=None):
    """In-place float32 products. A unit is on if u (1 + exp(-field)) < 1."""
    W, b, c = float32(model)
    scale, rng = np.float32(model.unit_type.scale), np.random.Generator(np.random.SFC64(0))
    v, h = np.array(visible, np.float32), np.empty((len(visible), len(c)), np.float32)
    layers = [
        (v, -scale * W, -scale * c, h, np.empty_like(h)),
        (h, np.ascontiguousarray(-scale * W.T), -scale * b, v, np.empty_like(v)),
    ]
    held = None if clamp is None else ~np.isnan(clamp)

    @np.errstate(over="ignore")
    def run():
        for _ in range(n_sweeps):
            for source, matrix, bias, out, noise in layers:
                np.matmul(source, matrix, out=out)
                out += bias
                np.exp(out, out=out)
                out += 1
                out *= rng.random(out=noise, dtype=np.float32)
                np.less(out, 1, out=out)
                if scale == 2:
                    out += out - 1
            if held is not None:
                np.copyto(v, clamp, where=held, casting="same_kind")

    return run


def jax_block_gibbs(model, visible, n_sweeps):
    """One jitted scan. Threefry is JAX's fastest generator on a CPU."""
    import jax

    W, b, c = map(jax.numpy.asarray, float32(model))

    def draw(key, field):
        return (jax.random.uniform(key, field.shape) < jax.nn.sigmoid(field)).astype(field.dtype)

    @jax.jit
    def sweeps(v, keys, W):
        return jax.lax.scan(
            lambda v, k: (draw(k[1], draw(k[0], v @ W + c) @ W.T + b), None), v, keys
        )

    start = jax.numpy.asarray(visible, "float32")
    keys = jax.random.split(jax.random.key(0), (n_sweeps, 2))
    return lambda: sweeps(start, keys, W)[0].block_until_ready()


def sklearn_block_gibbs(model, visible, n_sweeps):
    from sklearn.neural_network import BernoulliRBM

    rbm = BernoulliRBM(model.n_hidden, random_state=0)
    W, rbm.intercept_visible_, rbm.intercept_hidden_ = float32(model)
    rbm.components_ = np.ascontiguousarray(W.T)

    def run():
        v = visible
        for _ in range(n_sweeps):
            v = rbm.gibbs(v.astype(np.float32))

    return run


def sklearn_epoch(data, n_hidden, batch_size):
    from sklearn.neural_network import BernoulliRBM

    floats = data.astype(np.float32)
    rbm = BernoulliRBM(
        n_hidden, learning_rate=0.05, batch_size=batch_size, n_iter=1, random_state=0
    )
    return lambda: rbm.fit(floats)


def plain_torch_pcd(batches, n_hidden):
    """PCD-1 as a textbook has it, in float32 with no autograd."""
    import torch

    batches = torch.from_numpy(batches)
    _, size, n_visible = batches.shape

    @torch.inference_mode()
    def run():
        W, b, c = (
            0.01 * torch.randn(n_visible, n_hidden),
            torch.zeros(n_visible),
            torch.zeros(n_hidden),
        )
        of_chains = torch.zeros(size, n_hidden)
        for batch in batches:
            v = torch.bernoulli(torch.sigmoid(torch.bernoulli(of_chains) @ W.T + b))
            of_data, of_chains = torch.sigmoid(batch @ W + c), torch.sigmoid(v @ W + c)
            W += 0.05 / size * (batch.T @ of_data - v.T @ of_chains)
            b += 0.05 * (batch - v).mean(0)
            c += 0.05 * (of_data - of_chains).mean(0)

    return run


def tuned_torch_pcd(batches, n_hidden):
    """Do the same in place, with one product for both terms and one for the couplings' step."""
    import torch

    batches = torch.from_numpy(batches)
    _, size, n_visible = batches.shape
    rate = 0.05 / size

    @torch.inference_mode()
    def run():
        W, b, c = (
            0.01 * torch.randn(n_visible, n_hidden),
            torch.zeros(n_visible),
            torch.zeros(n_hidden),
        )
        h = torch.zeros(size, n_hidden)
        for batch in batches:
            v = torch.addmm(b, h, W.T).sigmoid_().gt_(torch.rand(size, n_visible))
            both = torch.cat([batch, v])
            chances = torch.addmm(c, both, W).sigmoid_()
            h = torch.rand(size, n_hidden).lt_(chances[size:])
            chances[size:].neg_()
            W.addmm_(both.T, chances, alpha=rate)
            b.add_((batch - v).sum(0), alpha=rate)
            c.add_(chances.sum(0), alpha=rate)

    return run


@numba.njit(parallel=True, fastmath=True)
def _cached_field_sweeps(J, b, states, n_sweeps, off):
    for chain in numba.prange(len(states)):
        x, fields = states[chain], b.copy()
        for i in range(len(b)):
            if x[i]:
                for j in range(len(b)):
                    fields[j] += x[i] * J[i, j]
        for _ in range(n_sweeps):
            for i in range(len(b)):
                odds_off = np.exp((off - np.float32(1)) * fields[i])
                new = np.float32(1) if np.random.random() * (1 + odds_off) < 1 else off  # noqa: NPY002
                if new != x[i]:
                    change, x[i] = new - x[i], new
                    for j in range(len(b)):
                        fields[j] += change * J[i, j]


def numba_sequential_gibbs(model, states, n_sweeps, beta=1.0):
    """Chains in parallel, each caching its fields and adding a row of J per flip."""
    J, b = (np.array(beta * array, np.float32) for array in (model.couplings, model.biases))
    off = np.float32(model.unit_type.off)
    return lambda: _cached_field_sweeps(J, b, np.array(states, np.float32), n_sweeps, off)


def dwave_gibbs(model, n_chains, n_sweeps):
    """Hold simulated annealing at β = 1, with Gibbs acceptance. It uses one thread."""
    from dwave.samplers import SimulatedAnnealingSampler

    bqm = bz.to_dimod(model)
    return lambda: SimulatedAnnealingSampler().sample(
        bqm,
        num_reads=n_chains,
        beta_schedule_type="custom",
        beta_schedule=np.ones(n_sweeps),
        proposal_acceptance_criteria="Gibbs",
        seed=0,
    )


def rbms_model(model):
    import torch
    from rbms.bernoulli_bernoulli.classes import BBRBM

    return BBRBM(*map(torch.from_numpy, float32(model)))


def rbms_exact(model):
    import torch
    from rbms.partition_function.exact import compute_partition_function

    n, rbm = model.n_hidden, rbms_model(model)
    states = ((torch.arange(2**n)[:, None] >> torch.arange(n)) & 1).float()
    return lambda: compute_partition_function(rbm, states)


def rbms_ais(model, n_chains, n_temperatures):
    from rbms.partition_function.ais import compute_partition_function_ais

    rbm = rbms_model(model)
    return lambda: compute_partition_function_ais(n_chains, n_temperatures, rbm)


def thrml_gibbs(model, side, n_chains, n_sweeps):
    """Jit the chequerboard sweep, mapped over chains."""
    import jax
    from thrml import Block, SamplingSchedule, SpinNode, sample_states
    from thrml.models import IsingEBM, IsingSamplingProgram, hinton_init

    nodes = [SpinNode() for _ in range(model.n_units)]
    edges = [(nodes[i], nodes[j]) for i, j in zip(*model.graph.edges(), strict=True)]
    arrays = model.biases, model.parameters[model.n_units :], 1.0
    ising = IsingEBM(nodes, edges, *(jax.numpy.asarray(array, "float32") for array in arrays))
    colours = np.indices((side, side)).sum(axis=0).ravel() % 2
    blocks = [Block([nodes[i] for i in np.flatnonzero(colours == colour)]) for colour in (0, 1)]
    program, schedule = IsingSamplingProgram(ising, blocks, []), SamplingSchedule(n_sweeps, 1, 1)
    start = hinton_init(jax.random.key(0), ising, blocks, (n_chains,))
    keys = jax.random.split(jax.random.key(1), n_chains)
    run = jax.jit(
        jax.vmap(lambda key, state: sample_states(key, program, schedule, state, [], blocks))
    )
    return lambda: jax.block_until_ready(run(keys, start))


def numpy_features(model, data, dtype, as_free_energy):
    """Work in place, on pieces that stay in cache."""
    W, b, c = (
        np.array(array, dtype)
        for array in (model.weights, model.visible_biases, model.hidden_biases)
    )

    @np.errstate(over="ignore")
    def run():
        out = np.empty(len(data) if as_free_energy else (len(data), len(c)), dtype)
        for start in range(0, len(data), 1000):
            rows = slice(start, start + 1000)
            v = data[rows].astype(dtype)
            x = v @ W
            x += c
            if as_free_energy:
                linear = np.maximum(x, 0).sum(axis=1) + v @ b
                np.exp(np.negative(np.abs(x, out=x), out=x), out=x)
                x += 1
                out[rows] = -linear - np.log(x, out=x).sum(axis=1)
            else:
                np.exp(np.negative(x, out=x), out=x)
                x += 1
                np.reciprocal(x, out=out[rows])
        return out

    return run
