"""Compile each launch that the simulator saw to an sm_90 cubin, and print a report as JSON."""

import json
import pickle
import re
import sys
from pathlib import Path
from types import SimpleNamespace

from cuda.bindings import nvjitlink
from numba.cuda import dispatcher
from numba.cuda.typing.typeof import typeof

from boltzmann.backends.cuda import kernels
from boltzmann.backends.cuda.toolchain import cuda


def link(ptx):
    handle = nvjitlink.create(2, ["-arch=sm_90", "-verbose"])
    nvjitlink.add_data(handle, nvjitlink.InputType.PTX, ptx.encode(), len(ptx.encode()), "kernel")
    nvjitlink.complete(handle)
    log = bytearray(nvjitlink.get_info_log_size(handle))
    nvjitlink.get_info_log(handle, log)
    return nvjitlink.get_linked_cubin_size(handle), log.decode()


# Device functions ask the current card which architecture to compile for.
dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
report = {name: [] for name, each in vars(kernels).items() if hasattr(each, "py_func")}
report = {name: found for name, found in report.items() if not name.startswith("_")}
for name, arguments in pickle.loads(Path(sys.argv[1]).read_bytes()):
    signature = tuple(map(typeof, arguments))
    ptx, _ = cuda.compile_ptx(getattr(kernels, name).py_func, signature, cc=(9, 0))
    size, log = link(ptx)
    report[name].append(
        {
            "given_float64": "float64" in str(signature),
            "float64_instructions": ptx.count(".f64"),
            "cubin_bytes": size,
            "registers": max(map(int, re.findall(r"[Uu]sed (\d+) registers", log))),
            "spilled_bytes": max(map(int, re.findall(r"(\d+) bytes (?:spill|stack frame)", log))),
        }
    )
print(json.dumps(report))
