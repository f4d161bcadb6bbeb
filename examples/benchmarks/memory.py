"""Peak memory of a process that trains one epoch on MNIST, given as uint8. Linux only."""

import re
import sys
from pathlib import Path

import numpy as np

import boltzmann as bz

data = np.load(Path(sys.argv[1]) / "mnist_static.npz")["train"]
bz.train(bz.RBM(784, 500), data, method=bz.PCD(1), optimizer=bz.SGD(), epochs=1, batch_size=64)
print(round(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6))
