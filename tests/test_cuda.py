"""What holds of the CUDA back end with no card."""

import pytest
from cases import run_python

SAMPLE = "import boltzmann as bz; print(bz.sample(bz.FullBM(2), 2, 1, device='cuda').states.shape)"


def test_importing_the_package_and_using_the_cpu_never_touch_cuda():
    code = "import sys, boltzmann as bz; bz.sample(bz.RBM(2, 2)); print(*sys.modules)"
    loaded = set(run_python(code).split())
    assert not loaded & {"cupy", "numba.cuda", "boltzmann.backends.cuda", "matplotlib", "pandas"}


@pytest.mark.parametrize("package", ["numba_cuda", "cupy"])
def test_a_missing_package_is_named(package):
    with pytest.raises(RuntimeError, match=r"ImportError.*needs the packages.*\.\[cuda\]"):
        run_python(f"import sys; sys.modules[{package!r}] = None; {SAMPLE}")


@pytest.mark.slow
def test_a_missing_driver_or_card_is_named():
    with pytest.raises(RuntimeError, match="no usable NVIDIA driver and GPU"):
        run_python(SAMPLE, CUDA_VISIBLE_DEVICES="")


@pytest.mark.slow
@pytest.mark.parametrize("change", ["pass", "del np.row_stack"])
def test_numpy_is_left_as_it_was(change):
    # Numba itself goes by NumPy's version, so it is imported before a later NumPy is feigned.
    code = (
        f"import numba.np.arrayobj, numpy as np\nif 'row_stack' in vars(np): {change}\n"
        "before = vars(np).get('row_stack')\n"
        "import boltzmann.backends.cuda.backend\n"
        "print(vars(np).get('row_stack') is before)"
    )
    assert run_python(code) == "True\n"
