#!/usr/bin/env bash
# Run the tests on a real card, then the GPU benchmark. Nothing needs to be installed from here.
set -euo pipefail
cd "$(dirname "$0")/../.."
export PYTHONPATH=$PWD PYTHONUNBUFFERED=1
python3 -c 'import boltzmann as bz; bz.sample(bz.RBM(2, 2), device="cuda")'
python3 -m pytest -q -m 'gpu and not slow' tests/test_{sampling,gradient,training,annealing,tempering,missing}.py
python3 examples/benchmarks/gpu.py
