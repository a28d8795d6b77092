"""Fused kernels. The CPU ones are Numba over NumPy arrays and import no torch."""
