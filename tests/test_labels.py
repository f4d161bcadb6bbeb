"""Labels align or are refused, whichever library carries them."""

from collections import deque

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from cases import pair
from numpy.testing import assert_allclose, assert_array_equal

import boltzmann as bz
from boltzmann.sklearn import BoltzmannTransformer
from boltzmann.structure.frames import as_array, labelled_like

NAMES, MIXED = list("abc"), list("cab")
FRAME = pd.DataFrame((np.random.default_rng(0).random((40, 3)) < [0.2, 0.5, 0.8]) * 1, None, NAMES)
MODEL = pair(("rbm", 3, 2))[0].with_names(NAMES)
J = pd.DataFrame([[0, 1, 2], [1, 0, -3], [2, -3, 0.0]], NAMES, NAMES)
B = pd.Series([-2, 0.5, 2], NAMES)
FULL = bz.FullBM.from_couplings(J.to_numpy(), B.to_numpy()).with_names(NAMES)

CARRIERS = {
    "pandas": lambda frame: frame,
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list"), nan_to_null=True).fill_nan(None),
    "Arrow": lambda frame: pa.Table.from_pandas(frame),
    "Arrow batch": lambda frame: pa.RecordBatch.from_pandas(frame),
    "xarray": xr.DataArray,
    "Series": lambda frame: [row for _, row in frame.iterrows()],
    "DataArrays": lambda frame: list(xr.DataArray(frame)),
}
READERS = {
    "train": lambda x: bz.train(FULL, x, method=bz.Exact(), seed=0).model.parameters,
    "gradient": lambda x: bz.gradient(MODEL, x, method=bz.CD(), seed=0).vector,
    "log_likelihood": lambda x: bz.log_likelihood(MODEL, x).per_row,
    "pseudo_likelihood": lambda x: bz.pseudo_likelihood(MODEL, x).per_row,
    "free_energy": MODEL.free_energy,
    "energy": FULL.energy,
    "start": lambda x: bz.sample(MODEL, start=x, n_sweeps=1, seed=0).states,
    "clamp": lambda x: bz.sample(MODEL, clamp=x, n_sweeps=1, seed=0).visible,
}
every_carrier = pytest.mark.parametrize("carry", CARRIERS.values(), ids=CARRIERS)
every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


@every_carrier
@every_reader
def test_columns_are_aligned_or_refused(carry, read):
    assert_array_equal(read(carry(FRAME[MIXED])), read(FRAME.to_numpy()))
    with pytest.raises(ValueError, match="lacks the columns 'a', 'b', 'c' and has the extra"):
        read(carry(FRAME.set_axis(list("xyz"), axis=1)))


@every_carrier
def test_training_keeps_the_names(carry):
    assert bz.train(bz.FullBM(3), carry(FRAME[MIXED]), epochs=1).model.names == tuple(MIXED)


@every_carrier
def test_gaps_are_missing_and_results_go_back_in_the_tables_order(carry):
    gappy = FRAME.mask(np.eye(40, 3, dtype=bool))
    table = carry(gappy[MIXED])
    assert_array_equal(as_array("rows", table, MODEL.names), gappy)
    back = labelled_like(table, MODEL.names, FRAME.to_numpy(float))
    assert type(back) is type(table)
    assert_array_equal(np.asarray(back), FRAME[MIXED])


@pytest.mark.parametrize("kind", ["polars", "xarray", "Series"])
def test_imputed_rows_keep_their_column_order(kind):
    assert_array_equal(np.asarray(bz.impute(MODEL, CARRIERS[kind](FRAME[MIXED]))), FRAME[MIXED])


def test_nulls_of_any_polars_type_are_missing():
    frame = pl.DataFrame({"c": [True, None], "a": [None, 1], "b": [0.0, None]})
    assert_array_equal(as_array("x", frame, MODEL.names), [[np.nan, 0, 1], [1, np.nan, np.nan]])
    with pytest.raises(TypeError, match="collect"):
        MODEL.free_energy(frame.lazy())


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table, pa.record_batch])
def test_a_frame_with_nulls_is_imputed_in_its_own_kind(kind):
    frame = kind({"c": [True, None], "a": [None, 1], "b": [0.0, None]})
    filled = bz.impute(MODEL, frame)
    assert type(filled) is type(frame)
    expected = bz.impute(MODEL, [[np.nan, 0, 1], [1, np.nan, np.nan]])
    assert_array_equal(np.transpose([filled[name] for name in NAMES]), expected)


def test_single_rows_stacks_and_rows_in_different_orders():
    row, expected = pd.Series({"c": 1, "a": 0, "b": 0}), FULL.energy([0, 0, 1])
    assert FULL.energy(row) == FULL.energy(xr.DataArray(row)) == expected
    assert FULL.energy(pl.Series([0, 0, 1])) == expected
    assert_array_equal(FULL.energy([row, row[NAMES], [0, 0, 1]]), [expected] * 3)
    assert_array_equal(FULL.energy(xr.DataArray(row).expand_dims(x=2, y=1)), [[expected]] * 2)
    assert FULL.with_names(None).energy(pd.Series({2: 1, 0: 0, 1: 0})) == expected
    held = bz.sample(FULL, 4, 2, clamp=pd.Series({"c": 1, "b": np.nan, "a": 0}), seed=0).visible
    assert_array_equal(held[:, [0, 2]], [[0, 1]] * 4)


def test_a_square_table_on_its_side_is_refused():
    for table in (FRAME[:3].T, xr.DataArray(np.eye(3), {"unit": NAMES}, ("unit", "row"))):
        with pytest.raises(ValueError, match="Transpose"):
            FULL.energy(table)


@pytest.mark.parametrize("hidden", [[3, 4], ["g", "h"]])
def test_whole_states_are_aligned(hidden):
    states = pd.DataFrame(np.eye(5), columns=NAMES + hidden)
    mixed = states[[hidden[0], *MIXED, hidden[1]]]
    assert_array_equal(MODEL.energy(mixed), MODEL.energy(np.eye(5)))
    with pytest.raises(ValueError, match="7 in row 0, column 4"):
        bz.sample(MODEL, start=[0, 0, 0, 0, 7])


@pytest.mark.parametrize("kind", [list, tuple, deque, lambda rows: [[*rows]]])
def test_masks_survive_in_a_list(kind):
    rows = np.ma.array([[1, 0, 1], [1, 0, 1]], mask=[[0, 0, 0], [1, 0, 0]])
    expected = bz.log_likelihood(FULL, [[1, 0, 1], [np.nan, 0, 1]]).value
    assert bz.log_likelihood(FULL, kind(rows)).value == expected


def fitted(rows, weights):
    penalty = bz.Penalty(weight_decay=0.01)
    return bz.train(bz.FullBM(3), rows, sample_weight=weights, penalty=penalty).model.parameters


@pytest.mark.parametrize("carry", [lambda x: x, xr.DataArray], ids=["pandas", "xarray"])
@pytest.mark.parametrize(
    "rows", [FRAME.sort_values("b"), FRAME[5:], FRAME.sample(60, replace=True, random_state=0)]
)
def test_weights_follow_the_index(carry, rows):
    expected = fitted(rows, 1 + 9 * rows.a.to_numpy())
    assert_array_equal(fitted(carry(rows), carry(1 + 9 * FRAME.a)), expected)
    assert_array_equal(fitted(carry(rows), carry(1 + 9 * rows.a)), expected)
    assert_array_equal(fitted(rows.to_numpy(), carry(1 + 9 * rows.a)), expected)


@pytest.mark.parametrize(
    ("index", "message"), [(range(1, 41), "lacks the rows 0"), ([*range(40), 0], "repeated")]
)
def test_weights_that_cannot_be_aligned_are_refused(index, message):
    with pytest.raises(ValueError, match=f"{message}.*to_numpy"):
        fitted(FRAME, pd.Series(1, index))


@pytest.mark.parametrize(
    ("matrix", "biases"),
    [
        (J, B[MIXED]),
        (J[MIXED], B),
        (J.to_numpy(), B),
        (J.reset_index(drop=True), B[MIXED]),
        (xr.DataArray(J[MIXED]), xr.DataArray(B[MIXED])),
        (pl.DataFrame(J.to_dict("list")), B[MIXED]),
    ],
)
def test_labelled_couplings_and_biases(matrix, biases):
    assert bz.FullBM.from_couplings(matrix, biases) == FULL
    assert bz.FullBM.from_weights(matrix / 2, biases) == FULL


def test_numbers_and_a_graphs_labels_set_the_order():
    numbered = pd.DataFrame(J.to_numpy()).loc[[2, 0, 1], [1, 2, 0]]
    assert bz.FullBM.from_couplings(numbered, B.set_axis(range(3))[::-1]) == FULL.with_names(None)
    graph = bz.Graph.full(3).with_labels(NAMES)
    model = bz.BoltzmannMachine.from_couplings(J.loc[MIXED, MIXED], B[::-1], graph=graph)
    assert_array_equal(model.parameters, FULL.parameters)
    partly = bz.FullBM.from_couplings(J, B, n_hidden=1)
    assert (partly.names, partly.graph.labels) == (("a", "b"), ("a", "b", "c"))


def test_a_labelled_rbm():
    W, c = pd.DataFrame(MODEL.weights, NAMES, ["g", "h"]), MODEL.hidden_biases
    b = pd.Series(MODEL.visible_biases, NAMES)
    rbm = bz.RBM.from_weights(W, visible_biases=b[MIXED], hidden_biases=pd.Series(c, [*W])[::-1])
    assert_array_equal(rbm.parameters, MODEL.parameters)
    assert (rbm.names, rbm.to_full().graph.labels) == (MODEL.names, tuple("abcgh"))
    assert_array_equal(
        rbm.visible_probabilities(pd.Series({"h": 1, "g": 0})), MODEL.visible_probabilities([0, 1])
    )
    assert bz.RBM.from_weights(W.reset_index(drop=True)).names is None


EDGES = pd.DataFrame({"i": list("aca"), "j": list("bbc")}, list("xyz"))


@pytest.mark.parametrize(
    ("edges", "values"),
    [
        ([(0, 1), (2, 1), (0, 2)], [1, -3, 2]),
        (EDGES.to_numpy().tolist(), [1, -3, 2]),
        (EDGES, pd.Series({"z": 2, "x": 1, "y": -3})),
        (EDGES, pd.Series({("b", "c"): -3, ("a", "c"): 2, ("a", "b"): 1})),
    ],
)
def test_labelled_edges(edges, values):
    assert bz.BoltzmannMachine.from_edges(edges, values, B) == FULL


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bz.FullBM.from_couplings(J, B.rename({"a": "x"})), "b lacks the labels 'a'"),
        (lambda: bz.FullBM.from_weights(J.rename(columns={"a": "x"})), "W lacks the labels 'a'"),
        (lambda: bz.FullBM.from_couplings(J.rename({"a": "b"})), "appear twice"),
        (lambda: bz.FullBM.from_couplings(J, pd.Series(0, [2, 0, 1])), "b lacks the labels"),
        (lambda: bz.RBM.from_weights(J, hidden_biases=B[:2]), "hidden_biases lacks"),
        (lambda: bz.BoltzmannMachine.from_edges([("a", "x")], 1, B), "names 'x'"),
        (lambda: bz.BoltzmannMachine.from_edges([(0, 1)], 1, pd.Series(0, [1, 2])), "names 0"),
        (lambda: bz.BoltzmannMachine.from_edges(EDGES, B, B), "J lacks the labels 'x'"),
    ],
)
def test_parameters_that_cannot_be_aligned_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_transformer_keeps_names_and_masks():
    estimator = BoltzmannTransformer(2, epochs=1, random_state=0).fit(xr.DataArray(FRAME))
    assert estimator.model_.names == tuple(NAMES)
    with pytest.raises(ValueError, match="same order"):
        estimator.transform(xr.DataArray(FRAME[MIXED]))
    rows = np.ma.array(FRAME.to_numpy(float), mask=np.eye(40, 3))
    estimator.fit(FRAME.to_numpy())
    for form in (rows, list(rows)):
        assert_allclose(estimator.transform(form), estimator.transform(rows.filled(np.nan)))
    graph = bz.Graph.restricted(3, 1).with_labels("abch")
    with pytest.raises(ValueError, match="another order"):
        BoltzmannTransformer(graph=graph).fit(FRAME[MIXED])
