"""The real kernels and host code in the simulator. tests/test_cuda.py runs this file."""

import os
import pickle
from pathlib import Path

import card
import numpy as np
import pytest
from cases import both_units, coin_rows, every_topology, pair, visiting_order, with_gaps
from numpy.testing import assert_allclose, assert_array_equal
from reference import logistic_of, philox
from test_gradient import test_the_data_term_is_exact_at_ragged_sizes  # noqa: F401
from test_sampling import (  # noqa: F401
    test_a_fully_clamped_model_does_not_move,
    test_draws_and_energies,
)
from test_tempering import (  # noqa: F401
    test_round_trips_on_a_flat_ladder_take_twice_its_length,
)
from test_training import (  # noqa: F401
    test_adam_follows_its_formula,
    test_sgd_momentum_decay_and_averaging_follow_their_formulas,
    test_the_centred_gradient_follows_its_formula,
)

import boltzmann as bz
from boltzmann.backends.cuda import kernels, machine, toolchain
from boltzmann.backends.cuda.backend import CudaBackend
from boltzmann.noise import Purpose, Stream


@pytest.fixture
def device():
    return "cuda"


@pytest.fixture
def kernel():
    return "cuda"


@pytest.fixture(scope="module", autouse=True)
def keep_launches():
    yield
    launches = [(name, arguments) for (name, *_), arguments in card.launches.items()]
    Path(os.environ["LAUNCHES"]).write_bytes(pickle.dumps(launches))


@every_topology
def test_chains_stay_at_the_exact_distribution_and_leave_a_wrong_one(shape):
    model, ref = pair(shape, "spin" if shape[2] % 2 else "binary")
    start = ref.draw(1200, np.random.default_rng(1))
    run = bz.sample(model, n_sweeps=2, start=start, seed=2, device="cuda")
    assert ref.p_value(run.states, ref.probabilities()) > 1e-3
    assert ref.p_value(run.states, ref.probabilities(0.5)) < 1e-3
    assert (run.states != start).any(axis=1).mean() > 0.5


def noise_words(model):
    """For each unit, the unit that numbers its Philox call, and which word it takes."""
    turns = visiting_order(model)
    blocks = [np.flatnonzero(turns == colour) for colour in set(turns)]
    if not model.graph.is_sparse:
        blocks += [g for g in model.graph.groups if not model.graph.count_edges_among(g)]
    return {i: (int(units[k - k % 4]), k % 4) for units in blocks for k, i in enumerate(units)}


@both_units
@pytest.mark.parametrize(
    "shape",
    [
        *[("full", 1, 0), ("full", 31, 2), ("full", 65, 0), ("full", 513, 3), ("rbm", 1, 1)],
        *[
            ("rbm", 63, 66),
            ("semi", 33, 7),
            ("deep", 5, 70),
            ("sparse", 130, 9),
            ("edgeless", 5, 1),
        ],
    ],
    ids=str,
)
def test_each_update_is_the_reference_update_on_the_same_noise(shape, units, monkeypatch):
    model, ref = pair(shape, units, scale=2 / np.sqrt(sum(shape[1:])))
    monkeypatch.setattr(machine, "CELLS_AT_ONCE", 2 * ref.n)
    x, betas, key = coin_rows(3, ref.n, ref.off), [0.7, 1.3], Stream.of(5, Purpose.GIBBS).key
    clamp = np.where(np.random.default_rng(0).random(x.shape) < 0.2, x, np.nan)
    options = {"clamp": clamp, "device": "cuda", "draws": True, "energies": True}
    first = bz.sample(model, n_sweeps=1, start=x, beta=betas[0], seed=5, **options)
    runs = first, bz.sample(model, n_sweeps=1, start=first, beta=betas[1], **options)
    words = noise_words(model)
    for sweep, (run, beta) in enumerate(zip(runs, betas, strict=True)):
        for i in np.argsort(visiting_order(model), kind="stable"):
            for chain in np.flatnonzero(np.isnan(clamp[:, i])).tolist():
                counter = words[i][0], chain, sweep, Purpose.GIBBS
                noise = logistic_of(philox(counter, (key % 2**32, key >> 32))[words[i][1]])
                field = beta * (1 - ref.off) * (x[chain] @ ref.J[i] + ref.b[i])
                x[chain, i] = 1 if field > noise else ref.off
        assert_array_equal(run.states, x)
        assert_array_equal(run.draws[:, 0], x)
        assert_allclose(run.energies[:, 0], ref.energy(x), atol=2e-3)


@pytest.mark.parametrize("shape", [("full", 40, 3), ("rbm", 9, 5), ("sparse", 30, 0)], ids=str)
def test_a_quench_in_float64_is_the_deterministic_descent(shape, monkeypatch):
    monkeypatch.setattr(kernels, "PANEL", 16)
    model, ref = pair(shape)
    x = coin_rows(4, ref.n)
    run = bz.sample(model, n_sweeps=2, start=x, beta=1e12, seed=0, device="cuda")
    for i in np.tile(np.argsort(visiting_order(model), kind="stable"), 2):
        x[:, i] = x @ ref.J[i] + ref.b[i] > 0
    assert_array_equal(run.states, x)


@pytest.mark.parametrize("resident", [True, False])
@pytest.mark.parametrize("model", [bz.RBM(4, 2), bz.FullBM(4), bz.FullBM(4, 2)], ids=repr)
def test_training_learns_without_waiting_for_the_card(model, resident, monkeypatch):
    monkeypatch.setattr("boltzmann.training.batches.RESIDENT_BYTES", 2**20 * resident)
    transfers = []
    for name in ("to_device", "to_host", "wait"):

        def counted(*arguments, real=getattr(CudaBackend, name)):  # noqa: B008
            transfers.append(real)
            return real(*arguments)

        monkeypatch.setattr(CudaBackend, name, counted)
    data, counts = coin_rows(800, 1) != (np.random.default_rng(1).random((800, 4)) < 0.1), []
    options = {
        "method": bz.CD(2, clamped_sweeps=1),
        "optimizer": bz.Adam(0.5, beta1=0),
        "batch_size": 16,
    }
    for size in (400, 800):
        transfers.clear()
        fit = bz.train(model, data[:size], epochs=1, seed=0, device="cuda", **options)
        counts.append(len(transfers))
    assert counts[0] == counts[1]
    assert bz.log_likelihood(fit.model, data).value > -4 * np.log(2) + 0.5


@pytest.mark.filterwarnings("ignore::boltzmann.ReliabilityWarning")
@pytest.mark.parametrize("shape", [("rbm", 4, 3), ("full", 4, 3), ("deep", 3, 4), ("sparse", 5, 2)])
def test_ais_matches_enumeration(shape, monkeypatch):
    monkeypatch.setattr("boltzmann.likelihood.ais._SETTLING_SWEEPS", 1)
    model, ref = pair(shape)
    got = bz.log_partition(model, method=bz.AIS(150, 4), seed=0, device="cuda")
    assert abs(got.value - ref.log_z()) < 3.5 * got.stderr < 0.3


@pytest.mark.filterwarnings("ignore::boltzmann.ReliabilityWarning")
def test_gaps_grey_levels_tempering_sparsity_and_checkpoints_run_on_the_card(tmp_path):
    levels = with_gaps(np.tile([0.0, 0.9, 0.5], (12, 1)), 0.2)
    options = {
        "method": bz.Tempering(1, 3, 3, clamped_sweeps=1),
        "penalty": bz.Penalty(sparsity_target=0.01, sparsity_cost=10),
        "optimizer": bz.Adam(0.5),
    } | {
        "grey_levels": True,
        "epochs": 8,
        "checkpoint": tmp_path / "run",
        "seed": 0,
        "device": "cuda",
    }
    fit, resumed = (bz.train(bz.RBM(3, 2), levels, **options) for _ in range(2))
    assert fit.model == resumed.model
    assert fit.model.hidden_probabilities([0, 1, 1]).max() < 0.3


def test_too_little_memory_is_named(monkeypatch):
    monkeypatch.setattr(toolchain, "free_bytes", lambda: 1e6)
    with pytest.raises(MemoryError, match=r"GB of GPU memory"):
        bz.sample(pair(("full", 1000, 0))[0], 1, 1, device="cuda")
