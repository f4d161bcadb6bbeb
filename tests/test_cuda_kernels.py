"""The CUDA kernels against the reference, on the same noise and at sizes that fit no tile."""

import numpy as np
import pytest
from cases import both_units, coin_rows, every_topology, model_of, pair, visiting_order, with_gaps
from numpy.testing import assert_allclose, assert_array_equal
from reference import logistic_of, philox

import boltzmann as bz
from boltzmann.backends import get_backend
from boltzmann.backends.interface import Annealing, Sweeps
from boltzmann.structure.bits import pack, unpack
from boltzmann.support.noise import Purpose, Stream

pytestmark = [pytest.mark.gpu, pytest.mark.small, pytest.mark.usefixtures("cuda", "short_search")]
CUDA = "boltzmann.backends.cuda"
STREAM = Stream.of(5, Purpose.GIBBS)
DENSE = [
    *[("full", 1, 0), ("full", 31, 2), ("full", 65, 0), ("full", 290, 3), ("rbm", 1, 1)],
    *[("rbm", 63, 66), ("rbm", 259, 5), ("semi", 33, 7), ("deep", 5, 70), ("holed", 40, 5)],
]
SPARSE = [("sparse", 7, 2), ("sparse", 400, 9), ("edgeless", 5, 1)]
CASES = [
    *((shape, way) for shape in DENSE for way in (0, 1, 2, "cublas")),
    *((s, 0) for s in SPARSE),
]
every_kernel = pytest.mark.parametrize(("shape", "way"), CASES, ids=str)


@pytest.fixture
def force(cuda, monkeypatch):
    """Hold dense graphs to cuBLAS, or to one shape of the tensor-core kernels."""

    from boltzmann.backends.cuda.dense import ANNEALING_SHAPES, SHAPES

    def force(way):
        if way == "cublas":
            monkeypatch.setattr(f"{CUDA}.tensor_cores.OLDEST_CARD", 10**6)
        else:
            monkeypatch.setattr(f"{CUDA}.dense.SHAPES", [SHAPES[way]])
            monkeypatch.setattr(f"{CUDA}.dense.ANNEALING_SHAPES", [ANNEALING_SHAPES[way]])

    return force


def weakly_coupled(shape, units="binary"):
    is_holed = shape[0] == "holed"
    _, ref = pair(("full", *shape[1:]) if is_holed else shape, units, 2 / np.sqrt(sum(shape[1:])))
    if is_holed:
        ref.J[np.add.outer(range(ref.n), range(ref.n)) % 3 == 0] = 0
    return model_of(ref, shape[0]), ref


def noise_of(n_chains, n_units, sweep):
    (chain, unit), key = np.indices((n_chains, n_units), np.uint64), divmod(STREAM.key, 2**32)[::-1]
    words = philox((unit // 2, chain // 2, sweep, STREAM.purpose), key)
    return logistic_of(np.choose((unit % 2 + 2 * (chain % 2)).astype(int), words))


def draw(ref, x, units, is_free, beta, noise, base):
    for i in units:
        field = beta * (1 - ref.off) * (x @ ref.J[i] + ref.b[i]) + (1 - beta) * base[:, i]
        x[:, i] = np.where(is_free[:, i], np.where(field > noise[:, i], 1, ref.off), x[:, i])


@both_units
@every_kernel
def test_each_update_is_the_reference_update_on_the_same_noise(
    shape, way, units, force, monkeypatch
):
    force(way)
    model, ref = weakly_coupled(shape, units)
    monkeypatch.setattr(f"{CUDA}.kernels.CELLS_AT_ONCE", 20 * 64 * -(-ref.n // 64))
    x, betas = coin_rows(23, ref.n, ref.off), [0.7, 1.3, 1.0]
    clamp = with_gaps(x, 0.8)
    options = {"clamp": clamp, "device": "cuda", "draws": True, "energies": True, "seed": 5}
    run = bz.sample(model, n_sweeps=3, start=x, beta=betas, **options)
    order = np.argsort(visiting_order(model), kind="stable")
    for sweep, beta in enumerate(betas):
        draw(ref, x, order, np.isnan(clamp), beta, noise_of(*x.shape, sweep), 0 * x)
        assert_array_equal(run.draws[:, sweep], x)
        assert_allclose(run.energies[:, sweep], ref.energy(x), atol=2e-4)


@every_kernel
def test_annealing_follows_its_definition(shape, way, force):
    force(way)
    (model, ref), backend = weakly_coupled(shape), get_backend("cuda")
    rng, betas = np.random.default_rng(1), np.array([0.1, 0.3, 0.8, 0.9])
    x, is_free = coin_rows(35, ref.n), rng.random((35, ref.n)) < 0.8
    bases, which = rng.normal(size=(3, ref.n)), rng.integers(3, size=35)
    base = bases[which]
    kernels = model.on_bits.kernels(backend, np.float32)
    chains, free = kernels.chains(backend.to_device(pack(x > 0))), backend.to_device(pack(is_free))
    annealing = Annealing(
        backend.to_device(bases), backend.to_device(which), backend.xp.ones(len(x))
    )
    schedule = backend.to_device(betas[:, None])
    kernels.sweep(chains, Sweeps(STREAM, 7, 3, schedule, free, annealing=annealing))

    order, last = np.argsort(visiting_order(model), kind="stable"), model.graph.last_block
    is_summed = is_free & (np.arange(ref.n) >= last.start)

    def log_f(beta):
        kept = x * ~is_summed
        summed = np.logaddexp(0, (1 - beta) * base + beta * (kept @ ref.J + ref.b))
        rest = summed * is_summed + (1 - beta) * base * kept
        return rest.sum(axis=1) - beta * ref.energy(kept) + beta * ref.offset

    log_weights = 1.0
    for step in range(3):
        noise = noise_of(*x.shape, 7 + step)
        draw(ref, x, order[order < last.start], is_free, betas[step], noise, base)
        log_weights += log_f(betas[step + 1]) - log_f(betas[step])
        draw(ref, x, last, is_free, betas[step + 1], noise, base)
    assert_array_equal(unpack(backend.to_host(chains.bits), ref.n), x)
    assert_allclose(backend.to_host(annealing.log_weights), log_weights, atol=1e-4)


@every_topology
def test_chains_stay_at_the_exact_distribution_and_leave_a_wrong_one(shape):
    model, ref = pair(shape, "spin" if shape[2] % 2 else "binary")
    start = ref.draw(1200, np.random.default_rng(1))
    run = bz.sample(model, n_sweeps=2, start=start, seed=2, device="cuda")
    assert ref.p_value(run.states, ref.probabilities()) > 1e-3
    assert ref.p_value(run.states, ref.probabilities(0.5)) < 1e-3
    assert (run.states != start).any(axis=1).mean() > 0.5


def tensor_core_fields(W, visible):
    from boltzmann.backends.cuda.dense import TensorWiring
    from boltzmann.backends.cuda.drawing import States, Table
    from boltzmann.backends.cuda.wiring import Source

    xp, graph = get_backend("cuda").xp, bz.Graph.restricted(*W.shape)
    if not TensorWiring.suits(graph, W.dtype):
        pytest.skip("this card has no int8 tensor cores")
    wiring, out = TensorWiring(graph, W.dtype), xp.empty((len(visible), W.shape[1]), W.dtype)
    parameters = xp.asarray(np.r_[np.zeros(graph.n_units), W.ravel()], W.dtype)
    bits = xp.asarray(pack(np.pad(visible > 0, ((0, 0), (0, W.shape[1])))))
    source, table = (
        Source(parameters, 1.0, xp.zeros(graph.n_units + 64)),
        Table(out, *W.shape[::-1]),
    )
    for launch in wiring.load(source) + wiring.fields(
        table, States(bits, *bits.shape), len(W), None
    ):
        launch()
    return out.get()


def test_fields_are_as_accurate_as_float32_on_every_row():
    rng = np.random.default_rng(0)
    W = np.c_[rng.normal(0, 0.03, (784, 12)), rng.standard_cauchy((784, 4))].astype(np.float32)
    W[5, :8] = 3, -30, 300, -4000, 1e6, -1e9, 1e-30, 0
    W[:, 8] *= 1e-12
    visible = coin_rows(200, 784)
    exact = visible @ W.astype(np.float64)
    float32 = np.add.accumulate(visible.astype(np.float32)[:, :, None] * W, axis=1)[:, -1]
    ours = tensor_core_fields(W, visible)
    assert (abs(ours - exact).max(axis=0) <= abs(float32 - exact).max(axis=0)).all()
    # Where a huge coupling is off, the small ones keep far more than float32 of it would.
    assert abs(ours - exact)[visible[:, 5] == 0, :4].max() < 5e-5


@pytest.mark.parametrize("sign", [1, -1])
def test_the_longest_row_of_the_largest_digits_does_not_overflow(sign):
    from boltzmann.backends.cuda.tensor_cores import MOST_SOURCES

    # In quanta of 2⁻³⁰ the two lower digits of all but the first coupling are 127.
    W = np.full((MOST_SOURCES - 1, 1), sign * 32512 / 2**30, np.float32)
    W[0] = 0.5
    assert_allclose(tensor_core_fields(W, np.ones((1, len(W)))), [W.sum(0, np.float64)], rtol=2e-7)


@pytest.mark.parametrize("shape", [("rbm", 40, 37), ("semi", 33, 7)], ids=str)
@pytest.mark.filterwarnings("ignore::boltzmann.ReliabilityWarning")
def test_every_shape_gives_the_same_bits(shape, force, monkeypatch):
    results = []
    for way in (2, 1, 0):
        force(way)
        got = bz.log_partition(
            weakly_coupled(shape)[0], method=bz.AIS(50, 5), seed=0, device="cuda"
        )
        results.append(got.per_chain["forward"].tolist())
    assert results[0] == results[1] == results[2]
