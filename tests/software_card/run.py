"""Run Python on the software card, a stand-in CUDA driver. It is built on first use.

Usage: python tests/software_card/run.py -m pytest -m "gpu and small"
"""

import hashlib
import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).with_name("card")

# Calls with nothing to do on a card that finishes all work at once. A call that is neither
# here nor in driver.c prints its name and returns "not supported".
NOTHING_TO_DO = {
    "cuCtxSetCacheConfig", "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxReset", "cuEventDestroy",
    "cuEventQuery", "cuEventSynchronize", "cuFuncSetCacheConfig", "cuKernelSetCacheConfig",
    "cuLibraryUnload", "cuModuleUnload", "cuStreamDestroy", "cudaEventDestroy", "cudaEventQuery",
    "cudaEventSynchronize", "cudaGetLastError", "cudaGraphUpload", "cudaStreamDestroy",
    "cublasDestroy", "cublasSetWorkspace",
}  # fmt: skip


def installed(package, pattern):
    spec = importlib.util.find_spec(package)
    folders = spec.submodule_search_locations if spec else []
    for folder in folders:
        for path in Path(folder).glob(pattern):
            return path
    sys.exit(
        f"software card: {sys.executable} has no {package}/{pattern}. Install the `cuda` extra."
    )


def build_folder():
    """Name a folder after all that the build depends on, so that a stale one is never used."""
    default = Path(os.environ.get("TMPDIR") or "/tmp") / f"software-card-{os.getuid()}"
    scratch = Path(os.environ.get("SOFTWARE_CARD_SCRATCH") or default).absolute()
    if scratch.exists() and scratch.stat().st_uid != os.getuid():
        sys.exit(f"software card: {scratch} belongs to another user. Set SOFTWARE_CARD_SCRATCH.")
    key = hashlib.sha256()
    for package, pattern in (
        ("cupy_backends", "cuda/api/runtime.*.so"),
        ("cuda", "bindings/cyruntime.*.so"),
    ):
        library = installed(package, pattern).resolve()
        key.update(f"{library} {library.stat().st_mtime_ns}".encode())
    for source in [Path(__file__), *sorted(SOURCES.glob("*.*"))]:
        key.update(source.read_bytes())
    return scratch / key.hexdigest()[:12]


def symbols(*arguments):
    return subprocess.check_output(["nm", *arguments], text=True)


def plain(name):
    return re.sub(r"(_v\d+)?(_pt[sd][zs])?$", "", name)


def function(name, *instructions):
    return f".globl {name}\n.type {name}, @function\n{name}:\n" + "".join(
        f" {i}\n" for i in instructions
    )


def gcc(folder, library, *arguments):
    options = [
        "-O2",
        "-Wall",
        "-U_FORTIFY_SOURCE",
        "-shared",
        "-fPIC",
        "-Wl,-Bsymbolic,-z,noexecstack,-rpath,$ORIGIN",
    ]
    command = ["gcc", *options, f"-Wl,-soname,{library}", "-o", library, *arguments]
    subprocess.run(command, cwd=folder, check=True)


def write_entry_points(folder, names):
    """Give each call an entry point that counts it, then jumps to its implementation."""
    written = set(re.findall(r"\bdo_(cu\w+)", (SOURCES / "driver.c").read_text()))
    code = ""
    for index, name in enumerate(names):
        if name in written:
            action = [f"jmp do_{name}@PLT"]
        elif name in NOTHING_TO_DO:
            action = ["xor %eax, %eax", "ret"]
        else:
            action = [f"lea .Lname{index}(%rip), %rdi", "jmp unsupported@PLT"]
        code += function(f"card_{name}", f"lock incq card_counts+{8 * index}(%rip)", *action)
        code += f'.Lname{index}: .string "{name}"\n'
        if re.match("cu[A-Z]", name):
            code += "".join(
                function(name + v, f"jmp card_{name}@PLT") for v in ("", "_v2", "_v3", "_v4")
            )
    code += f".bss\n.align 8\n.globl card_counts\ncard_counts: .zero {8 * len(names)}\n"
    (folder / "entry_points.s").write_text(code)


def setup():
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("software card: it needs Linux on x86-64.")
    if not (shutil.which("gcc") and shutil.which("nm")):
        sys.exit("software card: it needs gcc and nm (Debian's gcc and binutils).")
    folder = build_folder()
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder / "ready").exists():
        build(folder)
        (folder / "ready").touch()
    return folder


def build(folder):
    from cuda.bindings import cyruntime

    (folder / "kernels").mkdir(parents=True, exist_ok=True)
    for source in SOURCES.glob("*.*"):
        shutil.copyfile(source, folder / source.name)
    header = installed("nvidia", "cu13/include/cuda.h").read_text()
    driver = re.findall(r"CUresult\s+CUDAAPI\s+(cu\w+)", header)
    runtime = [name for name in cyruntime.__pyx_capi__ if re.match("cuda[A-Z]", name)]
    # CuPy 14.2 holds the runtime and links to cuBLAS. 14.3 goes through cuda.bindings and nvmath.
    listing = symbols(installed("cupy_backends", "cuda/api/runtime.*.so"))
    inside = re.findall(r"^(\w+) [tT] (cuda[A-Z]\w+|PyInit_runtime)$", listing, re.M)
    listing = symbols("-D", installed("cupy_backends", "cuda/libs/cublas.*.so"))
    blas = re.findall(r" U (cublas\w+)", listing)
    if not blas:
        bindings = (
            installed("nvmath", "bindings/_internal/cublas.*.so").read_bytes().decode("latin-1")
        )
        blas = re.findall(r"(?<=\0)cublas[A-Z]\w+(?=\0)", bindings, re.A)
    blas = {*blas, "cublasSetWorkspace_v2"}
    names = [*driver, *runtime, *blas, *(name for _, name in inside)]
    names = sorted({plain(name) for name in names if name.startswith("cu")})
    (folder / "calls.txt").write_text("\n".join(names))
    (folder / "runtime.txt").write_text(
        "\n".join(f"{name} {plain(name)} {at}" for at, name in inside)
    )
    write_entry_points(folder, names)
    gcc(folder, "libcuda.so.1", "driver.c", "threads.c", "entry_points.s", "-ldl", "-lpthread")
    (folder / "blas.s").write_text(
        "".join(function(n, f"jmp card_{plain(n)}@PLT") for n in sorted(blas))
    )
    (folder / "blas.map").write_text("libcublas.so.13 { global: *; };")
    gcc(folder, "libcublas.so.13", "blas.s", "libcuda.so.1", "-Wl,--version-script=blas.map")
    gcc(folder, "libcublasLt.so.13", "-x", "c", os.devnull)


def run(arguments):
    folder = setup()
    if os.environ.get("SOFTWARE_CARD_ORDER", "forward") not in ("forward", "reverse"):
        sys.exit("software card: SOFTWARE_CARD_ORDER must be forward or reverse.")
    environment = dict(os.environ, CUPY_COMPILE_WITH_PTX="1", CUPY_ACCELERATORS="")
    environment["CUPY_CACHE_DIR"] = str(folder / "cupy")
    for name in ("LD_LIBRARY_PATH", "PYTHONPATH"):
        environment[name] = os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))
    os.execve(sys.executable, [sys.executable, *arguments], environment)


if __name__ == "__main__":
    run(sys.argv[1:])
