#!/usr/bin/env bash
# On a computer with a card: `check_gpu.sh [FOLDER]` prints the versions and the benchmark, and
# `check_gpu.sh tests` runs the tests, with pytest-xdist. The package needs no installing.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
export PYTHONPATH=$root PYTHONUNBUFFERED=1
if [ "${1:-}" != tests ]; then
    exec python3 "$root/examples/benchmarks/gpu.py" "$@"
fi
cd "$root"
# Other files import packages that their tests alone need. pytest-benchmark warns under xdist.
NUMBA_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 exec python3 -m pytest -q -m gpu -p no:benchmark \
    -n auto --maxprocesses 8 $(grep -lE 'def test.*\b(device|kernel)\b|mark\.gpu' tests/test_*.py)
