import io

import closed_forms
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from cases import pair, with_gaps
from known_models import Clusters, curie_weiss
from numpy.testing import assert_allclose, assert_array_equal

import boltzmann as bz

MIXTURE = Clusters()
NAMES = ["<b>", "$x_", "$a^$", *(f"q{i}" for i in range(87))]
MODEL, ROWS = MIXTURE.model().with_names(NAMES), MIXTURE.rows(600)
TRUE_LABELS = MIXTURE.posterior(ROWS)[0].argmax(axis=1)


@pytest.fixture(scope="module")
def found():
    return bz.basins(MODEL, ROWS, seed=0)


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def legend_of(ax):
    ax.figure.savefig(io.BytesIO(), format="svg")  # raises if a name is parsed as mathematics
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_mixture_gives_its_components(found):
    assert len(found) == 3
    assert found.reliable
    assert (abs(found.probabilities - MIXTURE.shares) < 4 * found.stderr).all()
    assert found.stderr.max() < 0.01
    assert_array_equal(found.states, MIXTURE.means > 0.5)
    assert_allclose(found.means, MIXTURE.means, atol=0.07)
    assert list(found.states) == NAMES
    assert_array_equal(found.assign(ROWS), TRUE_LABELS)
    assert_allclose(found.to_frame().data_share, np.bincount(TRUE_LABELS) / len(ROWS))
    assert f"{found.probabilities[2]:.3f}" in repr(found)


def test_shares_take_gaps_and_weights_and_skip_empty_rows():
    rows, weights = with_gaps(ROWS, 0.6), 1.0 + 3 * (TRUE_LABELS == 2)
    rows[0] = np.nan
    frame = pd.DataFrame(rows, columns=NAMES).iloc[:, ::-1]
    result = bz.basins(MODEL, frame, sample_weight=weights, seed=0)
    assert_array_equal(result.assign(frame), np.r_[-1, TRUE_LABELS[1:]])
    expected = np.bincount(TRUE_LABELS[1:], weights[1:]) / weights[1:].sum()
    assert_allclose(result.data_shares, expected)


def test_a_basin_with_data_and_no_probability_is_found():
    model = Clusters(shares=(1, 1e-13, 1e-13)).model()
    result = bz.basins(model, ROWS, seed=0)
    assert_allclose(result.probabilities, [1, 0, 0], atol=1e-9)
    assert_allclose(np.sort(result.data_shares), np.sort(np.bincount(TRUE_LABELS)) / len(ROWS))


def test_max_basins_keeps_the_main_division():
    assert len(bz.basins(MODEL, max_basins=2, seed=0)) == 2


@pytest.mark.parametrize(
    "model",
    [
        bz.FullBM(1),
        bz.FullBM(3),
        bz.FullBM.from_couplings(np.zeros((12, 12)), np.r_[0, np.full(11, -6)]),
        bz.RBM(200, 2),
        bz.RBM(4, 1, levels=3),
        closed_forms.ferromagnet(60, periodic=True),
    ],
    ids=str,
)
def test_no_barrier_means_one_basin(model):
    result = bz.basins(model, seed=0)
    assert_allclose(result.to_frame(), [[1, 0]], atol=1e-9)


def test_modes_that_no_chain_crosses_between_are_weighed():
    n, J, b = 60, 0.15, -4.41
    k = np.arange(n + 1)
    logs = np.cumsum(np.log(np.r_[1, k[:0:-1] / k[1:]])) + J * k * (k - 1) / 2 + b * k
    share = np.exp(logs[n // 2 :]).sum() / np.exp(logs).sum()
    result = bz.basins(curie_weiss(n, J, b)[0].to_spin(), seed=0)
    assert_array_equal(result.states, [[1] * n, [-1] * n])
    assert abs(result.probabilities[0] - share) < 4 * result.stderr[0] < 0.08


def test_levels_keep_their_labels_in_states_and_figures():
    labels = ["$a^$", "b", "c"]
    J = 0.9 * np.kron(1 - np.eye(8), np.eye(3))
    model = bz.FullBM.from_couplings(J, np.tile([0.1, 0.05, 0], 8), levels=[labels] * 8)
    result = bz.basins(model, seed=0)
    assert result.states.to_numpy().tolist() == [[label] * 8 for label in labels]
    ax = bz.plot.basins(result)
    ax.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.child_axes[0].texts][8:] == [*"bbbbbbbbcccccccc"]


@pytest.mark.slow
def test_ten_alike_clusters_are_all_told_apart():
    model = Clusters(np.full(10, 0.1), np.full(10, 0.15), n=120).model()
    assert_allclose(bz.basins(model, max_basins=20, seed=0).probabilities, [0.1] * 10, atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": [1]}, "Pass data"),
        ({"data": ROWS[:2], "sample_weight": [1, -1]}, "at least 0"),
        ({"data": ROWS[:2], "sample_weight": [1]}, "shape"),
        ({"data": np.nan * ROWS[:2]}, "no row with a known cell"),
        ({"max_basins": 0}, "max_basins"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bz.basins(MODEL, **options)


def test_the_bars_are_the_probabilities_and_the_shares(found):
    ax = bz.plot.basins(found)
    widths = [bar.get_width() for bar in ax.patches]
    assert_allclose(widths, np.r_[found.probabilities, found.data_shares])
    assert_allclose(ax.child_axes[0].images[0].get_array(), found.means)


@pytest.mark.slow
def test_the_projection_is_on_the_datas_components_with_or_without_gaps(found):
    centred = ROWS - ROWS.mean(axis=0)
    expected = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    for rows, tolerance in ((ROWS, 0.12), (with_gaps(ROWS, 0.4), 0.45)):
        ax = bz.plot.projection(found, rows)
        places = ax.lines[0].get_xydata()
        places = places * np.sign((places * expected).sum(axis=0))
        assert np.sqrt(np.mean((places - expected) ** 2)) < tolerance
        for k, samples in enumerate(ax.lines[1:]):
            of_data = ax.lines[0].get_xydata()[k == TRUE_LABELS].mean(axis=0)
            assert_allclose(samples.get_xydata().mean(axis=0), of_data, atol=0.3)
    assert legend_of(ax) == ["data", *(f"samples in basin {k}" for k in range(3))]


@pytest.mark.slow
def test_a_large_landscape_has_the_basins_at_their_depths():
    model = Clusters((0.9, 0.1), (0.1, 0.1), n=60).model()
    ax = bz.plot.landscape(model)
    assert_allclose([line.get_ydata()[0] for line in ax.lines[1:]], [0, np.log(9)], atol=0.25)
    assert np.isnan(ax.lines[0].get_ydata()[100])


def test_a_small_landscape_marks_the_complete_rows():
    model, ref = pair(("full", 6, 2), "spin")
    rows = ref.all_states(6)[[3, 40, 41]]
    marks = bz.plot.landscape(model, np.vstack([rows, np.r_[np.nan, np.ones(5)]])).lines[-1]
    assert_allclose(np.sort(marks.get_ydata()), np.sort(ref.free_energy(rows)))


def test_far_noise_does_not_squeeze_the_free_energies():
    model = curie_weiss(100, 0.0, -5)[0]
    ax = bz.plot.free_energies(model, np.eye(100))
    assert legend_of(ax) == ["train", "samples"]
    assert ax.get_xlim()[1] < 50
    assert_allclose(float(ax.get_title().split()[-3]), 250, atol=4)
    assert legend_of(bz.plot.free_energies(pair(("rbm", 4, 3))[0])) == ["samples", "noise"]


def test_rows_with_gaps_get_free_energies_that_compare():
    ax = bz.plot.free_energies(MODEL, with_gaps(ROWS, 0.3), np.nan * ROWS, noise=False)
    assert legend_of(ax) == ["train, gaps drawn", "samples"]
    shares, edges, _ = ax.patches[0].get_data()
    assert_allclose(shares @ (edges[1:] + edges[:-1]) / 2, MODEL.free_energy(ROWS).mean(), atol=0.6)


def test_thermodynamics_are_drawn_against_temperature():
    frame = bz.thermodynamics(pair(("rbm", 4, 3))[0], [2, 0, 0.5, 1])
    doubtful = frame.assign(entropy_stderr=0.5, reliable=[False, True, True, True])
    ax = bz.plot.thermodynamics({"$a^$": frame, "b": doubtful}, "entropy")
    assert_allclose(ax.lines[0].get_xydata(), np.c_[[0.5, 1, 2], frame.entropy[[0, 3, 2]]])
    assert_allclose(ax.collections[1].get_paths()[0].vertices[:, 1].max(), frame.entropy[2] + 0.98)
    assert_allclose(ax.lines[2].get_xydata(), [[0.5, frame.entropy[0]]])
    assert legend_of(ax)[1:] == ["b"]
    assert "failed a check" in ax.get_title()
    with pytest.raises(ValueError, match="quantity"):
        bz.plot.thermodynamics(frame, "pressure")
    with pytest.raises(TypeError, match=r"bz\.thermodynamics"):
        bz.plot.thermodynamics(MODEL)
