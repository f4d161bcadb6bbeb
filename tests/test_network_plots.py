"""`plot.graph`, and edge tables as networks and matrices."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from legibility import drawn_texts, faults
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform

import boltzmann as bz

# Three cliques of four, interleaved, and three units with no edge.
GROUP = np.r_[np.arange(12) % 3, 3, 4, 5]
NAMES = [f"u{i}" for i in range(15)]
J = (GROUP[:, None] == GROUP) * (1 + np.add.outer(np.arange(15), np.arange(15)) / 50)
J[0, 3] = J[3, 0] = -1.2
np.fill_diagonal(J, 0)
MODEL = bz.FullBM.from_couplings(J).with_names(NAMES)


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def table_of(signal):
    """Certain edges where there is a signal, and noise elsewhere."""
    i, j = np.triu_indices(15, 1)
    coupling = np.where(signal[i, j], signal[i, j], np.random.default_rng(0).normal(0, 0.1, 105))
    columns = {"first": np.take(NAMES, i), "second": np.take(NAMES, j), "coupling": coupling}
    columns |= {"low": coupling - 0.5, "high": coupling + 0.5, "informed": True}
    return pd.DataFrame(columns | {"q_value": np.where(signal[i, j], 0.01, 0.6)})


def with_uninformed(table):
    table = table.copy()
    table.loc[104, ["coupling", "low", "high", "q_value", "informed"]] = 40, 1, np.inf, 0, False
    return table


def places(ax):
    """The units' places, for a drawing with no groups."""
    return np.concatenate([line.get_xydata() for line in ax.lines[:2]])


def coloured(ax):
    return [lines for lines in ax.collections if lines.get_array() is not None]


def test_coupled_units_are_near_and_lone_ones_at_the_rim():
    at = places(ax := bz.plot.graph(MODEL))
    apart, radii = squareform(pdist(at)), np.hypot(*at.T)
    assert apart[J != 0].max() < apart[:12, :12][J[:12, :12] + np.eye(12) == 0].min()
    assert_allclose(radii[12:], radii[12])
    assert radii[12] > radii[:12].max()
    assert_allclose(np.sort(coloured(ax)[0].get_array()), np.sort(J[np.triu(J) != 0]))
    assert_array_equal(places(bz.plot.graph(MODEL)), at)


def test_a_lattice_unfolds_and_layers_stay_columns():
    lattice = bz.Graph.lattice(6, 6)
    apart = squareform(pdist(places(bz.plot.graph(lattice))))
    assert apart[lattice.edges()].max() < 1.3 * apart[apart > 0].min()
    x = places(bz.plot.graph(bz.Graph.layered(4, 3, 2)))[:, 0]
    assert_array_equal(x, np.repeat([-1, 0, 1], [4, 3, 2]))


def test_only_certain_edges_decide_the_layout_and_the_colours():
    expected, table = places(bz.plot.graph(MODEL)), with_uninformed(table_of(J))
    for frame, uncertain, n_coloured, n_grey in [
        (table, "fade", 18, 15),
        (table, "hide", 18, 0),
        (table, "show", 104, 1),
        (table.drop(columns="q_value"), "hide", 18, 0),
    ]:
        ax = bz.plot.graph(frame, uncertain=uncertain)
        (lines,) = coloured(ax)
        assert len(lines.get_array()) == n_coloured
        assert sum(len(each.get_segments()) for each in ax.collections) == n_coloured + n_grey
        assert lines.get_clim()[1] <= J.max()
        assert_allclose(places(ax), expected)
        assert "18 of 105" in ax.get_title()
        assert "cannot inform 1" in ax.get_title()


def test_noise_looks_like_nothing():
    ax = bz.plot.graph(with_uninformed(table_of(0 * J)))
    assert not coloured(ax)
    assert_allclose(np.hypot(*places(ax).T), 1)
    assert "no coupling is distinguishable from noise" in ax.get_title()
    empty = bz.plot.graph(MODEL.with_parameters(0 * MODEL.parameters))
    assert not empty.collections
    assert empty.get_title() == "every coupling is zero"


def test_groups_go_by_name_or_in_order():
    labels = [f"${group}_" if group < 3 else None for group in GROUP]
    by_name = pd.Series(labels, NAMES)
    for groups in labels, by_name[::-1], by_name[:12].to_dict(), pd.Series(labels):
        ax = bz.plot.graph(MODEL, groups=groups, positions=np.arange(30).reshape(15, 2))
        legend = ax.get_legend()
        assert [text.get_text() for text in legend.get_texts()] == [r"\$0_", r"\$1_", r"\$2_"]
        for group, key in enumerate(legend.legend_handles):
            dots = next(line for line in ax.lines if line.get_color() == key.get_color())
            assert_array_equal(dots.get_xdata() / 2, np.flatnonzero(group == GROUP))


def test_a_layout_and_a_scale_can_be_shared():
    first = bz.plot.graph(MODEL, limit=3)
    backwards = bz.FullBM.from_couplings(np.ones((15, 15)) - np.eye(15)).with_names(NAMES[::-1])
    by_name = dict(zip(NAMES, places(first), strict=True))
    for positions in first, by_name, pd.DataFrame(by_name).T:
        ax = bz.plot.graph(backwards, positions=positions, limit=3)
        assert_array_equal(places(ax), places(first)[::-1])
        assert coloured(ax)[0].get_clim() == coloured(first)[0].get_clim() == (-3, 3)


def test_a_table_as_a_matrix_shares_order_and_scale_and_mutes_doubt():
    first = bz.plot.weights(MODEL, cluster=True)
    ax = bz.plot.weights(with_uninformed(table_of(J)), order=first, limit=2)
    order = [NAMES.index(label.get_text()) for label in first.get_yticklabels()]
    assert order != sorted(order)
    (cells, veil), expected = (image.get_array() for image in ax.images), J[np.ix_(order, order)]
    is_clear = veil[..., 3] == 0
    assert_array_equal(is_clear, (expected != 0) | np.eye(15, dtype=bool))
    assert_allclose(cells[is_clear], expected[is_clear])
    assert veil[order.index(13), order.index(14), 3] == 1
    assert ax.images[0].get_clim() == (-2, 2)


@pytest.mark.parametrize(
    ("function", "source", "options", "message"),
    [
        ("graph", MODEL, {"uncertain": "dim"}, "one of"),
        ("graph", MODEL, {"groups": "AB"}, "list, a dict or a Series"),
        ("graph", MODEL, {"groups": [1, 2]}, "15 labels"),
        ("graph", MODEL, {"groups": {"A": NAMES}}, "by the unit's name"),
        ("graph", MODEL, {"positions": {"u0": (0, 0)}}, "lacks the units 'u1'"),
        ("graph", MODEL, {"limit": 0}, "above 0"),
        ("graph", pd.DataFrame(J), {}, "needs the columns"),
        ("graph", pd.concat([table_of(J)] * 2), {}, "Drop the row of 'u0', 'u1'"),
        ("graph", table_of(J).assign(coupling=np.nan), {}, "finite"),
        ("graph", table_of(J)[:0], {}, "empty"),
        ("weights", MODEL, {"order": NAMES[1:]}, "lacks 'u0'"),
        ("weights", table_of(J), {"kind": "filters"}, "pass the model"),
    ],
)
def test_bad_input_is_refused_before_a_figure_is_made(function, source, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(bz.plot, function)(source, **options)
    assert not plt.get_fignums()


def hubs(n, name):
    generator = np.random.default_rng(0)
    pull = generator.exponential(size=n)
    couplings = np.triu(generator.normal(size=(n, n)) * np.outer(pull, pull), 1) / 20
    return bz.FullBM.from_couplings(couplings + couplings.T).with_names(map(name.format, range(n)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["v{}", "the long name of item {}"])
@pytest.mark.parametrize("kind", ["network", "columns", "matrix"])
def test_150_units_are_all_named_legibly(kind, name):
    model = hubs(150, name)
    if kind == "columns":
        model = bz.RBM.from_weights(model.couplings[:145, :5]).with_names(model.names[:145])
    ax = bz.plot.weights(model, cluster=True) if kind == "matrix" else bz.plot.graph(model)
    texts = drawn_texts(ax.figure)
    assert not faults(ax.figure, texts)
    assert set(model.names) <= {text.get_text() for text in texts}


def test_crowded_names_are_a_legible_subset_of_the_real_ones():
    model = hubs(220, "v{}")
    ax = bz.plot.weights(model, cluster=True)
    assert not faults(ax.figure)
    assert 30 < len(ax.get_yticks()) < 220
    norms = np.square(ax.images[0].get_array()).sum(axis=1)[ax.get_yticks()]
    units = [model.names.index(label.get_text()) for label in ax.get_yticklabels()]
    assert_allclose(norms, np.square(model.couplings).sum(axis=1)[units])
    ax.set_ylim(19.5, 9.5)
    assert_array_equal(ax.get_yticks(), range(10, 20))
