"""Kernels for sparse or tiny graphs, on neighbour lists."""
