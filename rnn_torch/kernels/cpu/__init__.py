"""Numba kernels. Nothing here imports torch."""
