"""The CUDA back end: Numba kernels, with CuPy for arrays and matrix products."""
