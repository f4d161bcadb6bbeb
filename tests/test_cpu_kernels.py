import gc
import math

import numba
import numpy as np
import pytest
from numba.extending import intrinsic
from numpy.testing import assert_allclose, assert_array_equal
from reference import logistic_of, philox

import boltzmann as bz
from boltzmann.backends import get_backend
from boltzmann.backends.cpu import thresholds as noise
from boltzmann.backends.cpu.toolkit.compiler import keep_apart, routine
from boltzmann.backends.cpu.toolkit.pipeline import OPTIONS, KernelCompiler
from boltzmann.backends.cpu.toolkit.simd import load, splat, store
from boltzmann.backends.cpu.toolkit.vector_math import exp32, exp64, log_ratio32
from boltzmann.backends.interface import Ascent, Step
from boltzmann.support import display


def lane_by_lane(function, values, dtype=None):
    @numba.njit
    def run(out, values):
        for at in range(0, len(values), 16):
            store(out, (at,), function(load(values, (at,), 16)))

    out = np.empty(len(values), dtype or values.dtype)
    run(out, values)
    return out


def test_the_reference_philox_gives_the_published_answer():
    counter, key = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0)
    assert philox(counter, key) == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


def test_noise_is_philox_of_unit_chain_sweep_and_purpose():
    out, key = np.empty((3, 64), np.float32), 0x0123456789ABCDEF
    numba.njit(lambda *a: noise.fill_logistic(*a))(
        out, 3, 64, 128, 3, 2**32 + 9, (np.uint64(key), 3)
    )
    words = [philox((32 + i, 5, 9, 3 + 256), (key % 2**32, key >> 32)) for i in range(16)]
    assert_allclose(np.sort(out[2]), np.sort(logistic_of(np.ravel(words))), rtol=1e-6, atol=1e-6)


def test_the_extreme_words_give_finite_noise_with_both_signs():
    words = np.resize(np.array([0, 1, 2**32 - 2, 2**32 - 1], np.uint32), 16)
    got = lane_by_lane(noise.logistic, words, np.float32)
    assert_allclose(got, logistic_of(words.astype(np.int64)), atol=1e-5)
    assert_array_equal(np.signbit(got), words & 1)


@pytest.mark.parametrize(
    ("function", "truth", "values", "tolerance"),
    [
        (exp32, np.exp, np.linspace(-20, 0, 2**14, dtype=np.float32), 1.5e-6),
        (exp64, np.exp, np.linspace(-700, 0, 2**14), 1e-13),
    ],
)
def test_vector_functions_are_accurate(function, truth, values, tolerance):
    assert_allclose(lane_by_lane(function, values), truth(values.astype(float)), rtol=tolerance)


@pytest.mark.parametrize("below", [1e-10, 0.37, 0.5, 1.0, 1.49, 15.9])
def test_the_log_of_a_ratio_is_accurate(below):
    below, values = np.float32(below), np.geomspace(1e-10, 1e10, 2**14, dtype=np.float32)
    got = lane_by_lane(numba.njit(lambda a: log_ratio32(a, splat(below, 16))), values)
    assert_allclose(got, np.log(values.astype(float) / below), rtol=2e-7, atol=1e-7)


@pytest.mark.parametrize("model", [bz.RBM(70, 37), bz.FullBM(90)], ids=["rbm", "full"])
def test_a_step_is_the_same_in_whole_vectors_and_in_what_they_leave(model):
    graph, rng = model.graph, np.random.default_rng(0)
    values, slopes, *memory = rng.normal(size=(5, graph.n_parameters)).astype(np.float32)
    memory[1] **= 2
    step = Step(*np.float32([0.1, 0.9, 0.99, 0.01, 1e-3, 0.2, 0.5, 0.25, 2]))
    is_edge = np.arange(graph.n_parameters) >= graph.n_units
    slope = slopes.astype(float) - 0.2 * is_edge * values
    velocity, square = 0.9 * memory[0] + slope, 0.99 * memory[1] + slope**2
    rate = np.where(is_edge, 0.1, 0.2) / (np.sqrt(0.01 * square) + 1e-3)
    moved = values + rate * velocity
    moved = np.sign(moved) * np.maximum(np.abs(moved) - 0.5 * rate * is_edge, 0)
    wanted = moved, velocity, square, 0.75 * memory[2] + 0.25 * moved

    kernels = get_backend("cpu").kernels(graph, model.on_bits.centring, np.float32)
    kernels.load(values, Ascent(slopes, tuple(memory), step))
    assert_allclose([values, *memory], wanted, rtol=1e-4, atol=1e-4)
    assert_array_equal(values == 0, moved == 0)


def test_compiling_shows_in_the_bar_and_leaves_the_collector_as_it_was():
    seen = []

    @intrinsic
    def note(_):
        seen.append(display._ticker.n_compiling)
        return numba.void(), lambda *_: None

    def compiled(function):
        return numba.njit(function, pipeline_class=KernelCompiler, **OPTIONS)

    compiled(lambda: note())()
    with pytest.raises(numba.TypingError):
        compiled(lambda: note() + 1)()
    assert (set(seen), display._ticker.n_compiling, gc.isenabled()) == ({1}, 0, True)


def test_a_users_own_numba_code_keeps_its_min_max_and_root():
    own = numba.njit(lambda x: (min(x), max(x[0], x[1], 7), min(x[0], 0.5), math.sqrt(x[1])))
    assert own((1, 4)) == (1, 7, 0.5, 2)


def test_a_kernels_own_copy_of_a_function_is_not_found_by_other_compiled_code():
    @routine
    def times(a, b):
        keep_apart()
        return a * b

    # LLVM specialises the kernel's copy for its one caller. The linker must not offer it to others.
    ours = numba.njit(pipeline_class=KernelCompiler, **OPTIONS)(lambda a: times(a, a))
    assert ours(3) == 9
    assert numba.njit(lambda a, b: times(a, b))(3, 5) == 15
