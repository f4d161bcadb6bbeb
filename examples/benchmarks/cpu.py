"""Time the CPU kernels beside their rivals, and print a Markdown table."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from races import GROUPS
from timing import print_header, run_race


def peak_megabytes(folder, cache):
    command = [sys.executable, Path(__file__).with_name("memory.py"), folder]
    return int(subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "data", type=Path, help="folder with mnist_static.npz and rbm_mnist_cd25_500.npz"
)
parser.add_argument("--only", nargs="+", choices=[*GROUPS, "memory"], default=[*GROUPS, "memory"])
arguments = parser.parse_args()

print_header()
for name in arguments.only:
    if name in GROUPS:
        for race in GROUPS[name](arguments.data):
            run_race(race)
if "memory" in arguments.only:
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (peak_megabytes(arguments.data, cache) for _ in range(2))
    print(f"\nPeak memory, one epoch on uint8 MNIST: {warm} MB ({cold} MB while compiling).")
