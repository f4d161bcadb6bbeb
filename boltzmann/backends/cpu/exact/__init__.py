"""Kernels for exact sums and counts."""
