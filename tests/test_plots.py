import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from cases import pair, planted, with_gaps
from numpy.testing import assert_allclose, assert_array_equal

import boltzmann as bz

NAMES = ["<b>", "$x_", "$a^$", "=1+1", "_under", r"\$"]
MODEL, REF = pair(("full", 6, 2))
MODEL = MODEL.with_names(NAMES)
_, TRAIN, TEST = planted(("full", 6, 2), 200)


@pytest.fixture(autouse=True)
def no_side_effects(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("show was called"))
    plt.figure()  # settles the backend
    plt.close("all")
    before = dict(plt.rcParams)
    yield
    plt.close("all")
    assert dict(plt.rcParams) == before


def fit():
    callbacks = [bz.record_singular_values]
    return bz.train(
        MODEL,
        TRAIN,
        validation=TEST[:99],
        epochs=3,
        penalty=bz.Penalty(),
        callbacks=callbacks,
        seed=0,
    )


def traced(**options):
    return bz.sample(MODEL, 20, 200, energies=True, seed=0, **options)


def compared():
    return bz.compare(
        {"$x_ <b>": MODEL, "_$a^$": MODEL.with_parameters(0.5 * MODEL.parameters).to_spin()},
        TRAIN,
        TEST,
    )


FIGURES = {
    "weights": lambda: [MODEL],
    "hinton": lambda: [MODEL],
    "weight_histogram": lambda: [dict.fromkeys(NAMES, MODEL)],
    "graph": lambda: [MODEL],
    "singular_values": lambda: [fit()],
    "training": lambda: [{"$a^$": fit()}],
    "energy": lambda: [MODEL, with_gaps(TRAIN, 0.1)],
    "autocorrelation": lambda: [{"$a^$": traced()}],
    "free_energies": lambda: [MODEL, with_gaps(TRAIN, 0.1), TEST],
    "landscape": lambda: [MODEL],
    "ais_weights": lambda: [bz.log_likelihood(MODEL, TEST, method=bz.AIS(), seed=0)],
    "hidden_activity": lambda: [MODEL, TRAIN],
    "samples": lambda: [traced()],
    "inpainting": lambda: [MODEL, with_gaps(TRAIN, 0.3), TRAIN],
    "check": lambda: [bz.check(traced(), TRAIN, TEST)],
    "comparison": lambda: [compared()],
    "sizes": lambda: [compared()],
    "thermodynamics": lambda: [{"$a^$": bz.thermodynamics(MODEL, [0.5, 1, 2])}],
    "basins": lambda: [bz.basins(MODEL, TRAIN, seed=0)],
    "projection": lambda: [traced(), TRAIN],
    "contact_map": lambda: [REF.J],
    "logos": lambda: [bz.RBM(2, 1, levels=[["$a^$", "b"]] * 2).with_parameters(np.arange(9))],
}


@pytest.mark.parametrize("name", bz.plot.__all__)
def test_each_figure_draws_on_the_given_axes_with_names_as_text(name):
    figure, (ax, untouched) = plt.subplots(1, 2)
    assert getattr(bz.plot, name)(*FIGURES[name](), ax=ax) is ax
    assert ax.has_data()
    assert not untouched.has_data()
    assert len(plt.get_fignums()) == 1
    figure.savefig(io.BytesIO())  # raises if a name is parsed as mathematics


def test_the_matrix_shows_j_on_a_scale_centred_on_zero():
    ax = bz.plot.weights(MODEL)
    assert_allclose(ax.images[0].get_array(), REF.J)
    assert ax.images[0].get_clim() == (-abs(REF.J).max(), abs(REF.J).max())
    assert ax.lines[0].get_ydata()[0] == 5.5
    assert ax.images[0].colorbar.ax.get_ylabel() == "coupling J (= 2W)"


def test_clustering_brings_coupled_units_together_with_their_names():
    J = (np.arange(6)[:, None] % 2 == np.arange(6) % 2) - np.eye(6)
    ax = bz.plot.weights(bz.FullBM.from_couplings(J).with_names("axbycz"), cluster=True)
    order = "".join(label.get_text() for label in ax.get_yticklabels())
    assert {frozenset(order[:3]), frozenset(order[3:])} == {frozenset("abc"), frozenset("xyz")}


def test_filters_come_largest_first():
    W = np.ones((64, 4)) * [1, -4, 2, 3]
    sheet = bz.plot.weights(bz.RBM.from_weights(W)).images[0].get_array()
    assert_array_equal(sheet[5::25, 5::25], [[-4, 3], [2, 1]])


def test_the_landscape_is_the_exact_free_energy():
    dots, rings, _ = bz.plot.landscape(MODEL).lines
    expected = REF.free_energy(REF.all_states(6))
    assert_allclose(np.sort(dots.get_ydata()), np.sort(expected))
    assert_allclose(rings.get_ydata()[0], expected.min())


def test_autocorrelation_matches_the_direct_sum():
    run = traced()
    x = run.energies - run.energies.mean()
    expected = [np.mean(x[:, lag:] * x[:, : 200 - lag]) / x.var() for lag in range(6)]
    assert_allclose(bz.plot.autocorrelation(run, max_lag=5).lines[1].get_ydata(), expected)


@pytest.mark.parametrize(
    "make",
    [fit, compared, pytest.param(lambda: MODEL, marks=pytest.mark.slow)],
    ids=["fit", "comparison", "model"],
)
def test_a_report_is_one_file_in_which_names_stay_text(make, tmp_path):
    train = pd.DataFrame(TRAIN, columns=NAMES)
    bz.report(
        make(), tmp_path / "page.html", train=train if make in (fit, compared) else None, seed=0
    )
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;, $x_" in page
    sources = re.findall(r'(?:src|href)="(.{21})', page)
    assert len(sources) >= 3
    assert set(sources) == {"data:image/png;base64"}
    assert not plt.get_fignums()
