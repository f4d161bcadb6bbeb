import numpy as np
import pandas as pd
import pytest
from cases import both_units, coin_rows, every_topology, pair, with_gaps
from numpy.testing import assert_allclose
from scipy import sparse

import boltzmann as bz


def fixed_point(ref, values):
    """Update the unknown units' means one at a time, and return all conditionals."""
    means = np.c_[values, np.full((len(values), ref.n - ref.n_visible), np.nan)]
    free = np.isnan(means)
    means[free] = (1 + ref.off) / 2
    for i in np.tile(np.arange(ref.n), 100):
        means[free[:, i], i] = ref.off + (1 - ref.off) * ref.conditional(means)[free[:, i], i]
    return ref.conditional(means)


@every_topology
@both_units
def test_grey_levels_act_by_their_means(shape, units):
    model, ref = pair(shape, units)
    n, grey = ref.n_visible, np.random.default_rng(0).random((5, ref.n_visible))
    means = np.array([ref.moments(row)[0] for row in ref.off + (1 - ref.off) * grey])
    hidden = (means[:, n:] - ref.off) / (1 - ref.off)
    assert_allclose(model.hidden_probabilities(grey), hidden, atol=1e-9)
    assert_allclose(model.reconstruct(grey), ref.conditional(means)[:, :n], atol=1e-9)
    assert_allclose(bz.features(model, grey[0], layer=0), ref.conditional(means)[0, :n], atol=1e-9)


def test_grey_levels_come_in_every_kind_of_table():
    model, grey = pair(("rbm", 4, 3))[0].with_names("abcd"), 0.75 * coin_rows(6, 4)
    frame = pd.DataFrame(grey, columns=list("abcd"))[list("dcba")]
    for form in (frame, sparse.csr_array(grey), grey.astype("f2"), grey.reshape(2, 3, 4)):
        for call in (model.hidden_probabilities, lambda rows: bz.features(model, rows)):
            assert_allclose(call(form).reshape(6, 3), model.hidden_probabilities(grey))
    assert bz.plot.hidden_activity(model, frame).images[0].get_array().shape == (6, 3)


@both_units
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_each_layer_of_a_large_deep_machine_solves_the_mean_field_equations(units, gaps):
    model, ref = pair(("deep", 10, 90), units, scale=0.5)
    rows = with_gaps(coin_rows(6, 10, ref.off), gaps)
    expected = fixed_point(ref, rows)
    assert_allclose(bz.features(model, rows), expected[:, 10:], atol=1e-4)
    for layer, part in ((0, slice(10)), (1, slice(10, 55)), (-1, slice(55, 100))):
        assert_allclose(bz.features(model, rows, layer=layer), expected[:, part], atol=1e-4)


def test_complete_rows_are_exact_where_that_is_cheap_unless_asked():
    model, ref = pair(("deep", 3, 4))
    rows = np.array([[0, 1, 1], [1, np.nan, 0]])
    approximate = fixed_point(ref, rows)[:, 3:]
    assert_allclose(bz.features(model, rows), [ref.moments(rows[0])[0][3:], approximate[1]], 1e-4)
    assert_allclose(bz.features(model, rows, exact=False), approximate, 1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.to_spin().hidden_probabilities([0.0, 1, 0]), 'units="binary"'),
        (lambda m: bz.features(m.to_spin(), [0.0, 1, 0]), 'units="binary"'),
        (lambda m: bz.features(m, [-1, 1, 1]), 'units="spin"'),
        (lambda m: m.reconstruct([-0.5, 0.5, 1]), "from -0.5 to 1"),
        (lambda m: m.reconstruct([np.nan, 0.5, 1]), "complete rows"),
        (lambda m: m.free_energy([0.2, 0.5, 1]), "Threshold grey"),
        (lambda m: bz.features(m, [0, 1, 1], layer=3), "layer must be from -3 to 2"),
        (lambda m: bz.features(bz.FullBM(3), [0, 1, 1]), "no hidden units"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(pair(("deep", 3, 4))[0])
