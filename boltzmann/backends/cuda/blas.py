"""Matrix products by cuBLAS, at the full precision of their type."""

from typing import NamedTuple

import numpy as np

from boltzmann.backends.cuda.launching import Work
from boltzmann.backends.cuda.toolchain import cupy
from boltzmann.backends.interface import Array

_cublas = cupy.cuda.cublas
# The pedantic types rule out TF32, whatever CUPY_TF32 or the handle's mode ask for.
_KINDS = {
    "f": (cupy.cuda.runtime.CUDA_R_32F, _cublas.CUBLAS_COMPUTE_32F_PEDANTIC),
    "d": (cupy.cuda.runtime.CUDA_R_64F, _cublas.CUBLAS_COMPUTE_64F_PEDANTIC),
}
_ONE_AND_ZERO = {kind: np.array([1, 0], kind) for kind in _KINDS}


class _Operand(NamedTuple):
    is_transposed: int
    address: int
    stride: int


def product(left: Array, right: Array, out: Array) -> Work:
    """Bind ``out = left @ right``, for matrices that are slices or transposes of C arrays."""
    (kind, compute), (m, k), n = _KINDS[out.dtype.char], left.shape, right.shape[1]
    one = _ONE_AND_ZERO[out.dtype.char].ctypes.data
    # cuBLAS stores by columns, so it is asked for the transpose.
    a, b, c = _operand(right), _operand(left), _operand(out)
    arguments = (
        *(a.is_transposed, b.is_transposed, n, m, k, one),
        *(a.address, kind, a.stride, b.address, kind, b.stride, one + out.itemsize),
        *(c.address, kind, c.stride, compute, _cublas.CUBLAS_GEMM_DEFAULT),
    )

    def multiply(stream: int, step: int) -> None:
        _cublas.gemmEx(cupy.cuda.get_cublas_handle(), *arguments)  # on CuPy's current stream

    return multiply


def _operand(matrix: Array) -> _Operand:
    (n_rows, n_columns), (down, across) = matrix.shape, matrix.strides
    if n_columns > 1 and across != matrix.itemsize:
        return _Operand(1, matrix.data.ptr, across // matrix.itemsize)
    return _Operand(0, matrix.data.ptr, down // matrix.itemsize if n_rows > 1 else n_columns)
