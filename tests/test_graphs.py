import tracemalloc

import networkx as nx
import numpy as np
import pytest
from cases import both_units, coin_rows, every_topology, pair
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ellipk
from sklearn.neural_network import BernoulliRBM

import boltzmann as bz


def edge_set(graph):
    labels = graph.labels or range(graph.n_units)
    return {frozenset((labels[i], labels[j])) for i, j in zip(*graph.edges(), strict=True)}


@given(st.lists(st.tuples(st.integers(1, 5), st.booleans()), min_size=1, max_size=3))
def test_lattices_have_the_edges_of_networkx_grids(axes):
    sides, periodic = zip(*axes, strict=True)
    grid = nx.grid_graph(sides[::-1], periodic=periodic[::-1])
    expected = {
        frozenset(np.ravel_multi_index(np.transpose(e).reshape(-1, 2), sides))
        for e in grid.edges
        if e[0] != e[1]
    }
    assert edge_set(bz.Graph.lattice(*sides, periodic=periodic)) == expected


@given(
    st.dictionaries(st.frozensets(st.integers(0, 11), min_size=2, max_size=2), st.floats(-3, 3)),
    st.randoms(),
)
def test_direction_order_and_repeats_of_edges_do_not_matter(values, random):
    listed = [(random.sample(sorted(edge), 2), J) for edge, J in [*values.items()] * 2]
    random.shuffle(listed)
    edges, J = np.array([e for e, _ in listed], int).reshape(-1, 2), [J for _, J in listed]
    model, expected = bz.BoltzmannMachine.from_edges(edges, J, np.zeros(12), 3), np.zeros((12, 12))
    for (i, j), value in listed:
        expected[i, j] = expected[j, i] = value
    assert_array_equal(model.couplings, expected)
    assert edge_set(model.graph) == set(values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bz.Graph.from_edges([(0, 1), (2, 2)], 3), r"\(2, 2\) is a self-loop"),
        (lambda: bz.Graph.from_edges([(0, 3)], 3), r"\(0, 3\) names a unit outside"),
        (lambda: bz.Graph.from_networkx(nx.Graph(["ab", "cc"])), r"\('c', 'c'\) is a self-loop"),
        (
            lambda: bz.BoltzmannMachine.from_edges([(0, 1), (1, 0)], [1, 2], [0, 0]),
            r"\(0, 1\) is given twice, as 1 and as 2",
        ),
        (
            lambda: bz.from_networkx(
                nx.DiGraph({"a": {"b": {"weight": 1}}, "b": {"a": {"weight": 2}}})
            ),
            r"\('a', 'b'\) is given twice",
        ),
        (lambda: bz.from_networkx(nx.Graph(["ab"])), "has no 'weight'"),
        (lambda: bz.Graph.from_networkx(nx.Graph(["ab"]), hidden="z"), "'z'"),
        (lambda: bz.from_sklearn(BernoulliRBM()), "fitted"),
    ],
)
def test_bad_edges_are_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_networkx_labels_are_kept(tmp_path):
    source = nx.grid_2d_graph(3, 3)
    graph = bz.Graph.from_networkx(source, hidden=[(1, 1)])
    assert edge_set(graph) == set(map(frozenset, source.edges))
    assert (graph.labels[-1], graph.n_hidden) == ((1, 1), 1)
    model = bz.train(bz.BoltzmannMachine(graph), coin_rows(50, 8), epochs=1, seed=0).model
    bz.save(model, tmp_path / "model")
    assert bz.load(tmp_path / "model").graph.labels == graph.labels
    assert model.names == graph.labels[:8]
    assert bz.Graph.from_networkx(nx.Graph([(2, 0), (1, 2)])) == bz.Graph.from_edges(
        [(0, 2), (1, 2)], 3
    )


@every_topology
@both_units
def test_dimod_conversions_keep_energies(shape, units):
    model, ref = pair(shape, units)
    states, bqm = coin_rows(9, ref.n, ref.off), bz.to_dimod(model)
    assert_allclose(bqm.energies((states, range(ref.n))), ref.energy(states))
    assert_allclose(bz.from_dimod(bqm).energy(states), ref.energy(states))


def test_dimod_labels_are_kept():
    import dimod  # here, so that the GPU tests of this file run without it

    bqm = dimod.BQM({"b": 1, "h": -2, "a": 0.5}, {("a", "b"): 3, ("h", "a"): -1}, 7, "SPIN")
    model, states = bz.from_dimod(bqm, hidden=["h"]), coin_rows(9, 3, -1)
    assert model.graph.labels[-1] == "h"
    assert_allclose(model.energy(states), bqm.energies((states, model.graph.labels)))
    assert bz.to_dimod(model) == bqm


def test_a_fitted_scikit_learn_rbm_keeps_its_energies():
    data = coin_rows(50, 6)
    fitted = BernoulliRBM(3, random_state=0).fit(data)
    model = bz.from_sklearn(fitted)
    assert_allclose(model.free_energy(data), fitted._free_energy(data))
    assert_allclose(model.hidden_probabilities(data), fitted.transform(data))


def lattice_model(sides, J, **options):
    graph = bz.Graph.lattice(*sides, **options)
    parameters = np.r_[np.zeros(graph.n_units), np.broadcast_to(J, graph.n_edges)]
    return bz.BoltzmannMachine(graph, units="spin").with_parameters(parameters)


@pytest.mark.parametrize("n_chains", [2, 16])
@pytest.mark.parametrize("beta", [0.35, 0.5])
def test_a_ferromagnet_has_onsagers_energy(beta, n_chains, device):
    k = 2 * np.sinh(2 * beta) / np.cosh(2 * beta) ** 2
    expected = -(1 + 2 / np.pi * (2 * np.tanh(2 * beta) ** 2 - 1) * ellipk(k**2)) / np.tanh(
        2 * beta
    )
    options = {"start": np.ones(64**2), "beta": beta, "burn_in": 200, "seed": 0, "device": device}
    model = lattice_model((64, 64), 1.0, periodic=True)
    run = bz.sample(model, n_chains, 200 + 16_000 // n_chains, moments="edges", **options)
    assert_allclose(run.moments.energy / 64**2, expected, atol=0.003)


@pytest.mark.parametrize("length", [8, 60])
def test_log_z_of_a_strip_matches_tree_decomposition(length):
    from dwave.samplers import TreeDecompositionSampler

    model = lattice_model((4, length), np.random.default_rng(0).normal(0, 0.6, 7 * length - 4))
    solved = TreeDecompositionSampler().sample(bz.to_dimod(model), beta=1.0, marginals=False)
    got = bz.log_partition(model, seed=0)
    assert got.method == ("exact" if length == 8 else "AIS")
    assert abs(got.value - solved.info["log_partition_function"]) < 1e-9 + 4 * got.stderr


@pytest.mark.parametrize("shape", [("sparse", 200, 0), ("rbm", 70, 70)], ids=str)
def test_a_full_machine_that_is_mostly_zeros_gets_the_sweep_of_its_edges(shape):
    own, ref = pair(shape)
    full = bz.FullBM.from_couplings(ref.J, ref.b, shape[2])
    assert full.graph.is_full
    assert_array_equal(
        *(bz.sample(each, 20, 5, start="random", seed=0).states for each in (full, own))
    )


def test_memory_is_linear_in_the_edges():
    peaks = []
    for side in (8, 100, 400):
        tracemalloc.start()
        bz.sample(lattice_model((side, side), 0.3), 1, 2, start="random", seed=0)
        peaks.append(tracemalloc.get_traced_memory()[1] / (2 * side**2))
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1] < 300
