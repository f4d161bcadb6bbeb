"""Compile every kernel for each generation of card, and fail on a spill. Give this file to run.py.

NUMBA_CACHE_DIR must be empty, as a kernel from the cache cannot be compiled again.
"""

import gc
import re
import warnings

import numpy as np
import software_card

import boltzmann as bz
from boltzmann.backends.cuda import blocks, dense, tensor_cores
from boltzmann.backends.cuda.launching import Kernel

OPTIONS = {"device": "cuda", "seed": 0}
rng = np.random.default_rng(0)


def use(graph, scale=0.1, levels=None):
    blank = bz.BoltzmannMachine(graph, levels=levels)
    model = blank.with_parameters(rng.normal(0, scale, len(blank.parameters)))
    rows = rng.integers(2, size=(2, graph.n_visible))
    bz.sample(model, 2, 1, start="random", tempering=bz.ParallelTempering(2, 0), **OPTIONS)
    bz.log_partition(model, method=bz.AIS(2, 1), **OPTIONS)
    for data in (rows, np.where(np.eye(*rows.shape), np.nan, rows)):
        bz.gradient(model, data, method=bz.Tempering(1, 2, 2, clamped_sweeps=1), **OPTIONS)


warnings.simplefilter("ignore", bz.ReliabilityWarning)
for scale in (0.1, 1e4):  # float32 and float64
    use(bz.Graph.lattice(3, 3), scale)
    use(bz.Graph.semi_restricted(3, 3), scale)
    use(bz.Graph.semi_restricted(3, 3), scale, levels=3)
# Annealing only draws, so its own shapes never store fields.
idle = [blocks.kernels_for(*shape)[1] for shape in {*dense.ANNEALING_SHAPES} - {*dense.SHAPES}]
for shapes in zip(dense.SHAPES, dense.ANNEALING_SHAPES, strict=True):
    dense.SHAPES, dense.ANNEALING_SHAPES = ([shape] for shape in shapes)
    use(bz.Graph.semi_restricted(3, 3))
oldest, tensor_cores.OLDEST_CARD = tensor_cores.OLDEST_CARD, 10**6
use(bz.Graph.semi_restricted(3, 3))

for kernel in [each for each in gc.get_objects() if type(each) is Kernel and each not in idle]:
    name, registers = kernel.name, {}
    assert kernel.dispatchers, f"{name} was never used"
    for compiled in kernel.dispatchers[0].overloads.values():
        for card in (75, 80, 90):
            ptx = compiled.library.get_asm_str(cc=divmod(card, 10))
            if card < oldest and "mma.sync" in ptx:
                continue
            _, log = software_card.assemble(ptx)
            spilled = re.findall(r"(\d+) bytes (?:spill|stack)", log)
            assert spilled and not any(map(int, spilled)), f"{name} on sm_{card}: {log}"
            used = int(re.search(r"(\d+) registers", log)[1])
            registers[f"sm_{card}"] = max(used, registers.get(f"sm_{card}", 0))
    print(f"{name:32}no spills, registers {registers}")
