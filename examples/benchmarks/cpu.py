"""Time the CPU kernels beside their rivals, and print Markdown tables."""

import argparse
from pathlib import Path

import interrupts
import processes
from kernels import kernels, team
from races import GROUPS
from timing import print_header, run_race

RACES = GROUPS | {"kernels": kernels, "team": team}
TABLES = {
    "processes": lambda folder: processes.print_table(folder, arguments.against),
    "ctrl-c": interrupts.print_table,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "data", type=Path, help="folder with mnist_static.npz and rbm_mnist_cd25_500.npz"
)
parser.add_argument("--only", nargs="+", choices=[*RACES, *TABLES])
parser.add_argument("--against", type=Path, help="a checkout of 0.2.0, to start beside this one")
arguments = parser.parse_args()

print_header()
for name in arguments.only or [*RACES, *TABLES]:
    if name in TABLES:
        TABLES[name](arguments.data)
    else:
        for race in RACES[name](arguments.data):
            run_race(race)
