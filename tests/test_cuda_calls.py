"""Public calls on a card: replays, workers, guards and default lengths."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from cases import coin_rows, pair, run_python, with_gaps
from numpy.testing import assert_array_equal

import boltzmann as bz
from boltzmann.backends import get_backend

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.small,
    pytest.mark.usefixtures("cuda", "short_search"),
    pytest.mark.filterwarnings("ignore::boltzmann.ReliabilityWarning"),
]
CUDA = "boltzmann.backends.cuda"
OPTIONS = {"device": "cuda", "seed": 0}
FROM_COINS = OPTIONS | {"start": "random"}
three_kinds = pytest.mark.parametrize(
    "shape", [("rbm", 9, 5), ("full", 9, 3), ("sparse", 20, 0)], ids=str
)


@three_kinds
def test_replayed_sweeps_equal_those_launched_one_by_one(shape, monkeypatch):
    options = {"beta": np.linspace(0.5, 1.5, 150), "draws": True, "thin": 70} | FROM_COINS
    replayed = bz.sample(pair(shape)[0], 3, 150, **options)
    monkeypatch.setattr(f"{CUDA}.launching.Script.run", lambda script, n=1: script._send(0, n))
    monkeypatch.setattr(f"{CUDA}.kernels._LAUNCHES_PER_GRAPH", 10**6)
    launched = bz.sample(pair(shape)[0], 3, 150, **options)
    assert_array_equal(replayed.draws, launched.draws)
    assert_array_equal(replayed.states, launched.states)


@three_kinds
def test_a_used_model_gives_what_a_new_one_gives(shape):
    """Each call meets the addresses of the one before, and differs from it in one thing."""
    used, ref = pair(shape)
    clamps = with_gaps(coin_rows(4, ref.n), 0.7)
    options = {"n_chains": 4, "n_sweeps": 3, "clamp": clamps[0]} | FROM_COINS
    for change in ({}, {"seed": 1}, {"clamp": clamps}, {"beta": [0.1, 1, 3]}, {"beta": 2}, {}):
        for _ in range(2):
            got = bz.sample(used, **options | change)
            assert_array_equal(got.states, bz.sample(pair(shape)[0], **options | change).states)


def test_work_follows_the_current_stream():
    (model, _), xp = pair(("semi", 9, 5)), get_backend("cuda").xp
    expected = bz.sample(model, 5, 70, energies=True, **FROM_COINS).energies
    with xp.cuda.Stream(non_blocking=True):
        assert_array_equal(bz.sample(model, 5, 70, energies=True, **FROM_COINS).energies, expected)


def test_a_model_is_loaded_on_each_device_that_is_current(monkeypatch):
    model, _ = pair(("rbm", 4, 3))
    first = model.on_bits.kernels(get_backend("cuda"), np.float32)
    with monkeypatch.context() as patch:
        patch.setattr(f"{CUDA}.toolchain.current_card", lambda: 99)
        assert model.on_bits.kernels(get_backend("cuda"), np.float32) is not first
    assert model.on_bits.kernels(get_backend("cuda"), np.float32) is first


@pytest.mark.parametrize("kind", ["threads", "spawn"])
def test_workers_give_the_same_results(kind, monkeypatch):
    monkeypatch.setattr(get_backend("cuda"), "pieces", (6, 8))
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(3) if kind == "threads" else ProcessPoolExecutor(1, spawn) as pool:
        for shape in (("rbm", 40, 9), ("full", 9, 3), ("sparse", 20, 0)):
            (model, _), results = pair(shape, scale=0.3), []
            for executor in (None, pool):
                run = bz.sample(model, 17, 70, executor=executor, **FROM_COINS)
                log_z = bz.log_partition(model, method=bz.AIS(17, 4), executor=executor, **OPTIONS)
                results.append((run.states.tolist(), log_z.per_chain["forward"].tolist()))
            assert results[0] == results[1]


@pytest.mark.parametrize(("n_chains", "n_pieces"), [(1024, 1), (20_000, 3), (10**6, 8)])
def test_workers_get_few_large_pieces(n_chains, n_pieces, monkeypatch):
    with ThreadPoolExecutor(1) as pool:
        jobs, submit = [], pool.submit
        monkeypatch.setattr(pool, "submit", lambda *job: jobs.append(job) or submit(*job))
        bz.sample(bz.RBM(2, 2), n_chains, 0, executor=pool, **FROM_COINS)
    assert len(jobs) == n_pieces


@pytest.mark.parametrize("start", ["bz.sample(model, 2, 1, device='cuda')", "cupy.zeros(1)"])
def test_a_forked_worker_is_told_to_spawn(start):
    code = (
        "import concurrent.futures as f, multiprocessing as m, cupy, boltzmann as bz\n"
        f"model = bz.RBM(2, 2); {start}\n"
        "with f.ProcessPoolExecutor(1, m.get_context('fork')) as pool:\n"
        "    print(pool.submit(bz.sample, model, device='cuda').exception())"
    )
    assert 'get_context("spawn")' in run_python(code)


def test_asking_cupy_for_tf32_changes_nothing():
    code = (
        "import numpy as np, boltzmann as bz\n"
        "from boltzmann.backends.cuda import tensor_cores\n"
        "tensor_cores.OLDEST_CARD, rng = 10**6, np.random.default_rng(0)\n"
        "model = bz.RBM.from_weights(rng.normal(size=(128, 128)))\n"
        "rows = rng.integers(2, size=(128, 128))\n"
        "print(bz.gradient(model, rows, method=bz.CD(1), seed=0, device='cuda').vector.tolist())"
    )
    assert run_python(code, CUPY_TF32="1") == run_python(code, CUPY_TF32="0")


@pytest.mark.parametrize(
    ("target", "what"),
    [
        ("kernels.for_each", "harmonies"),
        ("kernels.CudaKernels.sweep", "states"),
        ("kernels.CudaKernels.moments", "moments"),
    ],
)
@three_kinds
def test_wrong_kernels_are_caught_on_first_use(shape, target, what, monkeypatch):
    monkeypatch.setattr(get_backend("cuda"), "_checked", set())
    monkeypatch.setattr(f"{CUDA}.{target}", lambda *_: None)
    for _ in range(2):
        with pytest.raises(RuntimeError, match=rf"{what} of a known .*sm_\d+.*CuPy \d.*numba-cuda"):
            bz.sample(pair(shape)[0], 2, 1, **FROM_COINS)


def test_too_little_memory_is_named(monkeypatch):
    monkeypatch.setattr(f"{CUDA}.toolchain.free_bytes", lambda: 1e6)
    with pytest.raises(MemoryError, match=r"GB of GPU memory"):
        bz.sample(pair(("full", 1000, 0))[0], 1, 1, device="cuda")


@pytest.mark.parametrize("resident", [True, False])
@pytest.mark.parametrize("model", [bz.RBM(4, 2), bz.FullBM(4), bz.FullBM(4, 2)], ids=repr)
def test_training_learns_without_waiting_for_the_card(model, resident, monkeypatch):
    monkeypatch.setattr("boltzmann.training.batches.RESIDENT_BYTES", 2**20 * resident)
    backend, transfers = get_backend("cuda"), []
    for name in ("to_device", "to_host", "wait"):
        real = getattr(backend, name)
        monkeypatch.setattr(backend, name, lambda *a, real=real: transfers.append(0) or real(*a))
    data, counts = coin_rows(800, 1) != (np.random.default_rng(1).random((800, 4)) < 0.1), []
    recipe = {"method": bz.CD(2, clamped_sweeps=1), "optimizer": bz.Adam(0.5, beta1=0)}
    for size in (400, 800):
        transfers.clear()
        fit = bz.train(model, data[:size], epochs=1, batch_size=16, **recipe, **OPTIONS)
        counts.append(len(transfers))
    assert counts[0] == counts[1]
    assert bz.log_likelihood(fit.model, data).value > -4 * np.log(2) + 0.5


@pytest.mark.parametrize("shape", [("rbm", 4, 3), ("full", 4, 3), ("deep", 3, 4), ("sparse", 5, 2)])
def test_ais_matches_enumeration(shape):
    model, ref = pair(shape)
    got = bz.log_partition(model, method=bz.AIS(400, 4), **OPTIONS)
    assert abs(got.value - ref.log_z()) < 3.5 * got.stderr < 0.3


@pytest.mark.parametrize("shape", [("rbm", 4, 3), ("full", 4, 3), ("deep", 3, 4), ("sparse", 5, 2)])
def test_gaps_are_sampled_out_of_the_gradient(shape):
    model, ref = pair(shape)
    rows = with_gaps(coin_rows(4, ref.n_visible), 0.4)
    first, second = ref.gradient(rows)
    method = bz.PCD(8, 1000, clamped_sweeps=5)
    got = bz.gradient(model, np.tile(rows, (250, 1)), method=method, **OPTIONS)
    assert abs(got.vector - np.r_[first, second[model.graph.edges()]]).max() < 0.08


def test_draws_and_imputation_weigh_the_modes(annealed, monkeypatch):
    monkeypatch.setattr("boltzmann.backends.costs.CHEAP_TERMS", 0)
    monkeypatch.setattr("boltzmann.sampling.equilibrium._USUAL_CHAINS", 128)
    monkeypatch.setattr("boltzmann.sampling.rowwise._MOST_CHAINS", 32)
    W, b = np.full((12, 1), 10.0), np.full(12, -5.0)
    model = bz.RBM.from_weights(W, visible_biases=b, hidden_biases=[np.log(0.7 / 0.3) - 60])
    assert abs(bz.sample(model, 128, 0, **OPTIONS).hidden.mean() - 0.7) < 0.03
    assert abs(bz.impute(model, [1, 0, *[np.nan] * 10], **OPTIONS)[-1] - 0.7) < 0.03


def test_gaps_grey_levels_tempering_sparsity_and_checkpoints_run_on_the_card(tmp_path):
    levels = with_gaps(np.tile([0.0, 0.9, 0.5], (12, 1)), 0.2)
    options = {
        "method": bz.Tempering(1, 3, 3, clamped_sweeps=1),
        "penalty": bz.Penalty(sparsity_target=0.01, sparsity_cost=10),
        "optimizer": bz.Adam(0.5),
        "grey_levels": True,
        "checkpoint": tmp_path / "run",
    }
    fit, resumed = (
        bz.train(bz.RBM(3, 2), levels, epochs=8, **options, **OPTIONS) for _ in range(2)
    )
    assert fit.model == resumed.model
    assert fit.model.hidden_probabilities([0, 1, 1]).max() < 0.3


def test_default_lengths_follow_the_device_and_a_checkpoint_keeps_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr("boltzmann.training.tuning.sizes._WORK_BUDGET", 1e8)
    monkeypatch.setattr("boltzmann.training.tuning.sizes._FEWEST_IN_BUDGET", 1)
    options = {"method": bz.PCD(1, 2000), "penalty": bz.Penalty(), "seed": 0}

    def length(device, name):
        arguments = bz.RBM(20, 20), coin_rows(10, 20)
        return bz.train(*arguments, checkpoint=tmp_path / name, device=device, **options).recipe

    on_cpu, on_card = length("cpu", "a").n_updates, length("cuda", "b").n_updates
    assert on_cpu < on_card
    assert (length("cuda", "a").n_updates, length("cpu", "b").n_updates) == (on_cpu, on_card)


def test_the_budget_of_ais_follows_the_device(monkeypatch):
    monkeypatch.setattr("boltzmann.inference.ais.WORK_BUDGET", 1e7)
    monkeypatch.setattr("boltzmann.inference.ais._FEWEST_IN_BUDGET", 1)
    model, method = pair(("rbm", 60, 60))[0], bz.AIS(2)
    on_cpu, on_card = (
        bz.log_partition(model, method=method, seed=0, device=device) for device in ("cpu", "cuda")
    )
    assert on_cpu.n_temperatures < on_card.n_temperatures
