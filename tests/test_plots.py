import io
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from cases import pair, planted, with_gaps
from legibility import faults
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

import boltzmann as bz
from boltzmann.plot.canvas import figure_of, png_from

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


def new_axes(kind):
    layout = "constrained" if kind == "constrained" else None
    return None if kind == "own" else plt.subplots(figsize=(4.5, 4), layout=layout)[1]


@pytest.mark.slow
@pytest.mark.parametrize("name", bz.plot.__all__)
def test_no_text_is_cut_off_or_covered(name):
    arguments = FIGURES[name]()
    for kind in ("own", "plain", "constrained"):
        assert not faults(getattr(bz.plot, name)(*arguments, ax=new_axes(kind)).figure), kind


LONG = MODEL.with_names([f"the long name of item {i}" for i in range(6)])


@pytest.mark.parametrize("kind", ["own", "plain", "constrained"])
def test_long_names_and_the_colour_bar_stay_inside(kind):
    assert not faults(bz.plot.weights(LONG, ax=new_axes(kind)).figure)


def test_tight_layout_afterwards_cuts_nothing_off():
    figure = bz.plot.weights(LONG, ax=new_axes("plain")).figure
    figure.tight_layout()
    assert not faults(figure)


def test_a_colour_bar_stays_off_the_next_axes():
    figure, axes = plt.subplots(1, 2, figsize=(9, 4))
    left, right = (bz.plot.weights(LONG, ax=ax).get_tightbbox() for ax in axes)
    assert 0 <= left.x0 < left.x1 <= right.x0 < right.x1 <= figure.bbox.x1


@pytest.mark.parametrize("size", [None, (5.0, 5.0)])
def test_nothing_touches_the_border_of_a_png(size):
    pixels = plt.imread(
        io.BytesIO(png_from(figure_of(lambda ax: bz.plot.weights(LONG, ax=ax), size)))
    )
    assert (pixels[[0, -1]] == 1).all()
    assert (pixels[:, [0, -1]] == 1).all()


def test_named_figures_can_still_be_pickled_and_relabelled():
    for ax in bz.plot.graph(LONG), bz.plot.weights(LONG):
        copy = pickle.loads(pickle.dumps(ax))
    copy.set_yticklabels("abcdefgh")
    assert [text.get_text() for text in copy.get_yticklabels()] == list("abcdefgh")


def test_long_numbers_on_ticks_stay_apart():
    history = bz.History([{"epoch": 1.25e5 * i + 1e5, "coupling_rms": i} for i in range(4)])
    ax = bz.plot.training(history, ax=plt.subplots(figsize=(3.6, 3))[1])
    assert not faults(ax.figure)
    assert len(ax.get_xticks()) >= 2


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


def deep():
    model = bz.BoltzmannMachine(bz.Graph.layered(64, 3, 2))
    return model.with_parameters(np.random.default_rng(0).normal(size=len(model.parameters)))


def test_deep_filters_are_projected_in_a_band_of_their_own():
    J, ax = deep().couplings, bz.plot.weights(deep())
    projected = J[67:, 64:67] @ J[64:67, :64]
    projected *= np.sqrt(np.mean(J[64:67, :64] ** 2) / np.mean(projected**2))
    strongest = projected[np.square(projected).sum(axis=1).argmax()]
    assert_allclose(ax.images[0].get_array()[27:51:3, 1:25:3], strongest.reshape(8, 8))
    assert [text.get_text()[:8] for text in ax.get_yticklabels()] == ["hidden 1", "hidden 2"]


def test_matrices_mark_every_layer():
    for ax, expected in [
        (bz.plot.weights(deep(), kind="matrix"), {63.5, 66.5}),
        (bz.plot.hidden_activity(deep(), np.eye(64)), {2.5}),
    ]:
        assert {line.get_xdata()[0] for line in ax.lines} - {0} == expected


def test_labels_joined_to_pixels_are_a_strip_below_the_filters():
    noise = np.random.default_rng(0).normal(size=(154, 12))
    W = np.r_[
        gaussian_filter(noise[:144].reshape(12, 12, 12), (1, 1, 0)).reshape(144, 12), noise[144:]
    ]
    sheet = bz.plot.weights(bz.RBM.from_weights(W)).images[0].get_array()
    first = W[:, np.square(W).sum(axis=0).argmax()]
    assert_allclose(sheet[1:25:2, 1:25:2].ravel(), first[:144])
    assert_allclose(pd.unique(sheet[26, 1:25].data), first[144:])
    # As many columns that are no image are not taken for one, unless the user says so.
    plain = bz.RBM.from_weights(noise)
    assert bz.plot.weights(plain).images[0].get_array().shape == (154, 12)
    assert bz.plot.weights(plain, shape=(12, 12)).images[0].get_array().shape == sheet.shape


def test_a_hinton_diagram_of_64_by_20_is_no_strip():
    model = bz.RBM.from_weights(np.random.default_rng(0).normal(size=(64, 20)))
    for each in model, model.with_names(f"v{i}" for i in range(64)):
        ax = bz.plot.hinton(each)
        ax.figure.get_layout_engine().execute(ax.figure)
        assert len(ax.collections[0].get_paths()) == 64 * 20
        assert np.prod(ax.get_position().size) > 0.55


def test_snapshots_are_percentiles_or_ordered_colours():
    models = tuple(MODEL.with_parameters(i * MODEL.parameters) for i in range(9))
    history = bz.History([{"update": 10.0 * i} for i in range(9)], models)
    (median,) = bz.plot.weight_histogram(history).lines
    assert_allclose(median.get_xydata(), np.outer(range(9), [10, np.median(MODEL.parameters[8:])]))
    ax = bz.plot.energy(dict.fromkeys(range(9), traced()))
    lightness = [np.dot(line.get_color()[:3], [0.21, 0.72, 0.07]) for line in ax.lines]
    assert (np.diff(lightness) > 0).all()
    assert not ax.get_legend()
    assert [text.get_text() for text in ax.child_axes[0].get_yticklabels()] == list("012345678")


def test_training_has_three_clocks_and_room_for_a_short_run():
    def history(n):
        columns = {"update": np.arange(n + 1) * 30.0, "epoch": np.arange(n + 1) * 10.0}
        columns |= {"seconds": np.arange(n + 1) / 7, "train_log_likelihood": np.arange(n + 1)}
        frame = pd.DataFrame(columns).assign(validation_log_likelihood=np.nan)
        return bz.History(frame.to_dict("records"))

    for against in "epoch", "update", "seconds":
        ax = bz.plot.training({"short": history(3), "long": history(100)}, against=against)
        assert_array_equal(ax.lines[0].get_xdata(), history(3)[against])
        ends = (ax.transData - ax.transAxes).transform(ax.lines[0].get_xydata()[[0, -1]])
        assert np.ptp(ends[:, 0]) > 0.2  # on a linear axis, 0.03
        assert [text.get_text() for text in ax.get_legend().texts] == [
            "short, train",
            "long, train",
        ]


def test_a_legend_lists_only_curves_that_are_there():
    gappy = np.where(np.arange(len(TRAIN))[:, None] % 6 == np.arange(6), np.nan, TRAIN)
    ax = bz.plot.check(bz.check(traced(), gappy, TEST), "active units")
    assert [text.get_text() for text in ax.get_legend().texts] == ["model", "test"]
    assert "no train row is complete" in ax.get_title()


def test_autocorrelation_finds_a_slow_pair_that_the_energy_hides():
    J = np.zeros((30, 30))
    J[17, 23] = J[23, 17] = 2.0
    run = bz.sample(bz.FullBM.from_couplings(J, units="spin"), 20, 400, draws=True, seed=0)
    ax = bz.plot.autocorrelation(run)
    unit = int(ax.get_legend().texts[1].get_text().split()[-1])
    assert unit in (17, 23)
    x = run.draws[:, :, unit] - run.draws[:, :, unit].mean()
    _, energy, slowest = (line.get_ydata() for line in ax.lines)
    assert_allclose(slowest[5], np.mean(x[:, 5:] * x[:, :-5]) / x.var(), rtol=1e-4)
    assert slowest[5] > 0.5 > 10 * energy[5]
    assert "draws=True" in bz.plot.autocorrelation(traced()).get_title()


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
