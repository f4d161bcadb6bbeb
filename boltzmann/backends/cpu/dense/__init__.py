"""Kernels for dense graphs, on tiles of 64 units."""
