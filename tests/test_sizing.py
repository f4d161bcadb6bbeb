import pytest

import boltzmann as bz

V = 7
COUNTS = {
    "restricted": [V + h + V * h for h in range(1, 99)],
    "full": [(V + h) * (V + h + 1) // 2 for h in range(99)],
    "semi_restricted": [V * (V + 1) // 2 + h + V * h for h in range(1, 99)],
    "deep": [V + a + b + V * a + a * b for a in range(1, 40) for b in (a - 1, a) if b],
    lambda v, n: bz.Graph.layered(v, 2 * n, n, n): [
        V + 4 * n + 2 * V * n + 3 * n * n for n in range(1, 40)
    ],
}


@pytest.mark.parametrize("family", COUNTS)
def test_no_member_of_the_family_is_nearer(family):
    for wanted in range(1, 500):
        model = bz.sized(family, V, wanted)
        assert model.n_parameters in COUNTS[family]
        assert abs(model.n_parameters - wanted) == min(abs(n - wanted) for n in COUNTS[family])


def test_the_classic_machines_keep_their_classes():
    assert bz.FullBM.sized(20, 325, units="spin") == bz.FullBM(20, 5, units="spin")
    assert [bz.RBM.sized(3, n).n_hidden for n in (9, 13, 17)] == [2, 2, 4]
    kinds = [type(bz.sized(family, 5, 40)) for family in ("full", "restricted", "deep")]
    assert kinds == [bz.FullBM, bz.RBM, bz.BoltzmannMachine]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("rbm", 5, 40), "one of .*restricted"),
        ((bz.RBM, 5, 40), "return a bz.Graph"),
        ((lambda v, n: bz.Graph.full(v), 5, 40), "does not grow"),
        (("full", 5, 0), "n_parameters"),
        (("full", 5.5, 40), "n_visible"),
    ],
)
def test_bad_sizes_name_the_cause(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bz.sized(*arguments)
