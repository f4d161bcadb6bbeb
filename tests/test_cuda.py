import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cases import run_python

HELPERS = Path(__file__).with_name("cuda_without_gpu")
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
def test_the_unpatched_simulator_runs_the_kernels():
    assert run_python(SAMPLE, NUMBA_ENABLE_CUDASIM="1") == "(2, 2)\n"


@pytest.mark.slow
def test_kernels_pass_in_the_simulator_and_compile_for_sm_90(tmp_path):
    launches = tmp_path / "launches"
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "LAUNCHES": str(launches)}
    command = [sys.executable, "-m", "pytest", "-q", "--durations=5", HELPERS / "simulated.py"]
    subprocess.run(command, env=environment, check=True)

    command = [sys.executable, HELPERS / "compile_offline.py", launches]
    report = json.loads(subprocess.check_output(command))
    print(report)
    for name, versions in report.items():
        assert any(not version["given_float64"] for version in versions), name
        for version in versions:
            assert version["cubin_bytes"] > 0
            assert version["spilled_bytes"] == 0, name
            assert version["registers"] * 512 <= 2**16, name
            assert version["given_float64"] or not version["float64_instructions"], name
