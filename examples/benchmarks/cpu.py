"""Time the CPU kernels beside their rivals, and print Markdown tables."""

import argparse
from pathlib import Path

import processes
from races import GROUPS
from timing import print_header, run_race

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "data", type=Path, help="folder with mnist_static.npz and rbm_mnist_cd25_500.npz"
)
parser.add_argument("--only", nargs="+", choices=[*GROUPS, "processes"])
arguments = parser.parse_args()

print_header()
for name in arguments.only or [*GROUPS, "processes"]:
    if name == "processes":
        processes.print_table(arguments.data)
    else:
        for race in GROUPS[name](arguments.data):
            run_race(race)
