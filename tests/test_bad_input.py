import numpy as np
import pandas as pd
import pytest
from cases import coin_rows, pair
from numpy.testing import assert_array_equal
from scipy import sparse

import boltzmann as bz

RBM = pair(("rbm", 4, 3))[0]
READERS = {
    "train": lambda x: bz.train(bz.RBM(4, 3), x, method=bz.CD(), epochs=1, seed=0).model.parameters,
    "gradient": lambda x: bz.gradient(RBM, x, method=bz.CD(), seed=0).vector,
    "log_likelihood": lambda x: bz.log_likelihood(RBM, x).per_row,
    "pseudo_likelihood": lambda x: bz.pseudo_likelihood(RBM, x).per_row,
    "free_energy": RBM.free_energy,
    "hidden_probabilities": RBM.hidden_probabilities,
    "reconstruct": RBM.reconstruct,
    "start": lambda x: bz.sample(RBM, start=x, n_sweeps=1, seed=0).states,
    "clamp": lambda x: bz.sample(RBM, clamp=x, n_sweeps=1, seed=0).states,
}
every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)
ROWS = coin_rows(12, 4)


@every_reader
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS * 255, "255.*x == 255"),
        (np.arange(48).reshape(12, 4) * 5, "Threshold 0-255"),
        (ROWS + 1, "x == 2"),
        (2 * ROWS - 1, 'units="spin"'),
        (np.linspace(0, 1, 48).reshape(12, 4), "Threshold grey"),
        (np.where(ROWS, np.inf, 0), "inf in row"),
        (ROWS[:0], "no rows"),
        ([], "no rows"),
        (ROWS[:, :3], "columns"),
        (ROWS.T, "Transpose"),
        (ROWS.reshape(12, 2, 2), "Flatten"),
        ([[0, 1, 0, 1], [0, 1]], "equal length"),
        ([["y", "n", "y", "n"]], "real numbers"),
        (ROWS + 0j, "real numbers"),
    ],
)
def test_bad_rows_name_the_cause(read, rows, message):
    if "Threshold grey" in message and read in (RBM.hidden_probabilities, RBM.reconstruct):
        rows, message = 1.5 * rows, "run from 0 to 1.5"  # these take grey levels
    with pytest.raises((ValueError, TypeError), match=message):
        read(rows)


@every_reader
def test_every_kind_of_array_works_and_is_left_unchanged(read):
    locked = ROWS.copy()
    locked.flags.writeable = False
    forms = [
        *(ROWS.astype(kind) for kind in (bool, "i1", "u1", "i8", "u8", "f2", "f4", ">f8", object)),
        np.asfortranarray(ROWS),
        np.repeat(ROWS, 2, axis=1)[:, ::2],
        locked,
    ]
    expected = read(ROWS)
    for form in forms:
        assert_array_equal(read(form), expected)
        assert_array_equal(form, ROWS)
    for form in (ROWS.tolist(), pd.DataFrame(ROWS), sparse.csc_array(ROWS)):
        assert_array_equal(read(form), expected)


def matrix(**entries):
    W = np.zeros((3, 3))
    for name, value in entries.items():
        W[int(name[1]), int(name[2])] = value
    return W


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bz.FullBM.from_weights(matrix(w12=1)), r"W\[1, 2\] = 1.0 and W\[2, 1\] = 0.0"),
        (lambda: bz.FullBM.from_weights(sparse.csr_array(matrix(w20=1))), r"W\[0, 2\]"),
        (lambda: bz.FullBM.from_weights(matrix(w11=2)), r"zero diagonal.*W\[1, 1\] = 2"),
        (lambda: bz.FullBM.from_weights(matrix(w01=np.nan, w10=np.nan)), "finite"),
        (lambda: bz.FullBM.from_weights(np.zeros((3, 2))), "square"),
        (lambda: bz.FullBM.from_weights(matrix(), np.zeros(2)), r"shape \(3,\)"),
        (lambda: bz.FullBM.from_weights(matrix(), [0, np.inf, 0]), r"b\[1\] is inf"),
        (lambda: bz.FullBM.from_weights(matrix(), n_hidden=3), "n_hidden"),
        (lambda: bz.RBM.from_weights(np.zeros((3, 2)), visible_biases=[0, 0]), "visible_biases"),
        (lambda: bz.RBM.from_couplings(matrix(w01=1, w10=1), n_hidden=1), "no such edge"),
        (lambda: bz.RBM(3, 0), "n_hidden"),
        (lambda: bz.RBM(3.5, 2), "whole number"),
        (lambda: bz.FullBM(3, units="ising"), '"spin"'),
        (lambda: bz.sample(RBM, beta=-1), "at least 0"),
        (lambda: bz.sample(RBM, beta=np.nan), "finite"),
        (lambda: bz.sample(RBM, 5, start=ROWS), "n_chains gives 5, start gives 12"),
        (lambda: bz.sample(RBM, start=[np.nan, 0, 0, 0]), "clamp="),
        (lambda: bz.sample(RBM, device="tpu"), "device"),
        (lambda: bz.sample(RBM, seed=-1), "seed"),
        (lambda: bz.train(RBM, ROWS, method="pcd"), "bz.PCD"),
        (lambda: bz.train(RBM, ROWS, epochs=0), "epochs"),
        (lambda: bz.train(ROWS, RBM), "Boltzmann machine"),
        (lambda: bz.SGD(-1), "learning_rate"),
        (lambda: bz.SGD(0.1, 1.0), "momentum"),
        (lambda: bz.CD(0), "k must"),
    ],
)
def test_bad_arguments_name_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_an_enumeration_too_large_to_finish_is_refused():
    model = bz.FullBM(4, n_hidden=60)
    for call in (model.free_energy, model.hidden_probabilities):
        with pytest.raises(bz.TooLargeError, match=r"too large to finish.*bz\."):
            call(ROWS)


@pytest.mark.parametrize(
    "call",
    [
        lambda: bz.FullBM(10**7),
        lambda: bz.sample(bz.RBM(5000, 2), 2 * 10**9),
        lambda: bz.sample(RBM, 10**4, 10**10, draws=True),
        lambda: bz.train(bz.RBM(4, 5000), ROWS, method=bz.PCD(1, 2 * 10**9)),
    ],
)
def test_a_request_that_cannot_fit_is_refused_with_its_size(call):
    with pytest.raises(MemoryError, match=r"would need [\d,.]+ GB"):
        call()
