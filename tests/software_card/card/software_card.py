"""The Python half of the software card. Scripts use `dry`, `reverse_order` and `counts`."""

import collections
import contextlib
import ctypes
import hashlib
import mmap
import os
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import ptx_to_c

_HERE = Path(__file__).parent
_driver = ctypes.CDLL(str(_HERE / "libcuda.so.1"))
# Loaded first, these take the place of the real ones that have the same names.
_blas = [ctypes.CDLL(str(_HERE / name)) for name in ("libcublasLt.so.13", "libcublas.so.13")]
_CALLS = (_HERE / "calls.txt").read_text().split()
_call_counts = (ctypes.c_uint64 * len(_CALLS)).in_dll(_driver, "card_counts")
_launch_counts = {}


@contextlib.contextmanager
def _switch(name, value):
    flag = ctypes.c_int.in_dll(_driver, name)
    before, flag.value = flag.value, value
    try:
        yield
    finally:
        flag.value = before


def dry(on=True):
    """In this block, count kernels and products but skip them. The card's arrays read as zeros."""
    return _switch("card_dry", on)


def reverse_order(on=True):
    """In this `with` block, run blocks, warps and threads from the last to the first."""
    return _switch("card_reverse", on)


def counts():
    """Count each CUDA call so far by its name, and each kernel's launches as "kernel NAME"."""
    found = collections.Counter(dict(zip(_CALLS, _call_counts, strict=False)))
    for (_, name), launches in _launch_counts.items():
        found[f"kernel {name}"] += launches.value
    return +found


def assemble(ptx):
    """Make a cubin with NVIDIA's assembler. Return it, and the log of registers and spills."""
    from cuda.bindings import nvjitlink

    def log(kind):
        text = bytearray(getattr(nvjitlink, f"get_{kind}_log_size")(linker))
        getattr(nvjitlink, f"get_{kind}_log")(linker, text)
        return text.decode().strip("\0")

    code, target = ptx.encode(), re.search(r"^\.target (\w+)", ptx, re.M)[1]
    linker = nvjitlink.create(3, [f"-arch={target}", "-verbose", "-no-cache"])
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, code, len(code), "kernel")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        return bytes(cubin), log("info")
    except nvjitlink.nvJitLinkError:
        raise ValueError(f"NVIDIA's assembler refuses this PTX: {log('error')}") from None
    finally:
        nvjitlink.destroy(linker)


def _address(function):
    return ctypes.cast(function, ctypes.c_void_p).value


def attach_bindings(cyruntime):
    """From 14.3, CuPy finds the CUDA runtime in this module's table: put ours there."""
    set_pointer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)
    set_pointer = set_pointer(("PyCapsule_SetPointer", ctypes.pythonapi))
    for name, capsule in cyruntime.__pyx_capi__.items():
        if re.match("cuda[A-Z]", name):
            set_pointer(capsule, _address(getattr(_driver, "card_" + re.sub(r"_v\d+$", "", name))))


def attach_cupy(runtime):
    """CuPy 14.2 links the CUDA runtime statically: make its functions jump to ours, in memory."""
    table = [line.split() for line in (_HERE / "runtime.txt").read_text().splitlines()]
    offsets = {name: (call, int(offset, 16)) for name, call, offset in table}
    base = _address(ctypes.CDLL(runtime.__file__).PyInit_runtime) - offsets.pop("PyInit_runtime")[1]
    if not offsets:
        return
    places = [base + offset for _, offset in offsets.values()]
    first = min(places) & -mmap.PAGESIZE
    pages = ctypes.c_void_p(first), ctypes.c_size_t(max(places) + 12 - first)
    protect = ctypes.CDLL(None).mprotect
    if protect(*pages, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC):
        raise OSError(
            "software card: this system does not allow CuPy's CUDA runtime to be redirected."
        )
    for call, offset in offsets.values():
        target = struct.pack("<Q", _address(getattr(_driver, f"card_{call}")))
        ctypes.memmove(
            base + offset, b"\x48\xb8" + target + b"\xff\xe0", 12
        )  # mov rax, target; jmp rax
    protect(*pages, mmap.PROT_READ | mmap.PROT_EXEC)


def _cubin_size(header):
    programs, sections, *sizes = struct.unpack_from("<QQ6xHHHH", header, 32)
    return max(programs + sizes[0] * sizes[1], sections + sizes[2] * sizes[3])


def _kept(content, suffix):
    return _HERE / "kernels" / (hashlib.sha256(content).hexdigest()[:24] + suffix)


def _write(path, text):
    """Write a whole file at once, since processes share the folder."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(text)
    os.replace(draft.name, path)


def attach_numba(codegen):
    """Numba hands the driver machine code: keep the PTX of each cubin under the cubin's hash."""
    get_cubin = codegen.CUDACodeLibrary.get_cubin

    def get_cubin_and_keep_ptx(self, cc=None):
        cubin = get_cubin(self, cc)
        code = bytes(cubin.code)
        path = _kept(code[: _cubin_size(code)], ".ptx")
        if not path.exists():
            _write(path, self.get_lto_ptx(cc) if self._lto else self.get_asm_str(cc))
        return cubin

    codegen.CUDACodeLibrary.get_cubin = get_cubin_and_keep_ptx


def _compile(image):
    """Turn what was given to the driver into a shared library."""
    is_cubin = ctypes.string_at(image, 4) == b"\x7fELF"
    if is_cubin:
        path = _kept(ctypes.string_at(image, _cubin_size(ctypes.string_at(image, 64))), ".ptx")
        if not path.exists():
            raise ValueError(
                "a cubin can run only if Numba compiled it on the software card. Load PTX."
            )
    ptx = (path.read_text() if is_cubin else ctypes.string_at(image).decode()).strip("\0")
    library = _kept(ptx.encode(), ".so")
    if not library.exists():
        if not is_cubin:
            assemble(ptx)
        _write(library.with_suffix(".ptx"), ptx)
        _write(library.with_suffix(".c"), ptx_to_c.translate(ptx))
        options = (
            "-w -O1 -march=native -ffp-contract=off -fno-strict-aliasing -shared -fPIC -Wl,-z,defs"
        )
        with tempfile.TemporaryDirectory(dir=library.parent) as folder:
            files = [
                library.with_suffix(".c"),
                _HERE / "libcuda.so.1",
                "-lm",
                "-o",
                f"{folder}/draft",
            ]
            subprocess.run(["gcc", *options.split(), f"-I{_HERE}", *files], check=True)
            os.replace(f"{folder}/draft", library)
    return library, re.findall(r"^[\w. ]*\.entry\s+([\w$]+)", ptx, re.M)


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ctypes.c_void_p))
def _load(image, handle):
    try:
        path, kernels = _compile(image)
        library = ctypes.CDLL(str(path))
        for name in kernels:
            _launch_counts[path, name] = ctypes.c_uint64.in_dll(library, f"kernel_{name}")
        handle[0] = library._handle
        return 0
    except BaseException as error:  # An exception cannot cross the driver.
        return _driver.fail(218, b"%s", f"{type(error).__name__}: {error}".encode())


@ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_int] * 9, *[ctypes.c_void_p] * 3, *[ctypes.c_double] * 2)
def _multiply(kind, flip_a, flip_b, m, n, k, lda, ldb, ldc, a, b, c, alpha, beta):
    """Set C to alpha op(A) op(B) + beta C, for matrices stored by columns."""
    import numpy as np

    def matrix(address, dtype, rows, columns, leading, flip=False):
        if flip:
            return matrix(address, dtype, columns, rows, leading).T
        size = np.dtype(dtype).itemsize
        memory = (ctypes.c_char * (size * max(0, leading * (columns - 1) + rows))).from_address(
            address or 0
        )
        return np.ndarray((rows, columns), dtype, memory, strides=(size, size * leading))

    try:
        given, result = {0: ("f4", "f4"), 1: ("f8", "f8"), 3: ("i1", "i4")}[kind]
        left, right = matrix(a, given, m, k, lda, flip_a), matrix(b, given, k, n, ldb, flip_b)
        out = matrix(c, result, m, n, ldc)
        if given == "i1":  # float64 holds these sums exactly
            left, right = left.astype("f8"), right.astype("f8")
        with np.errstate(all="ignore"):
            total = alpha * (left @ right) + (beta * out if beta else 0)
            out[...] = total.astype("i8") if given == "i1" else total
        return 0
    except BaseException as error:
        return _driver.fail(13, b"%s", repr(error).encode())


ctypes.c_void_p.in_dll(_driver, "card_load").value = _address(_load)
ctypes.c_void_p.in_dll(_driver, "card_multiply").value = _address(_multiply)
ctypes.c_int.in_dll(_driver, "card_reverse").value = (
    os.environ.get("SOFTWARE_CARD_ORDER") == "reverse"
)
