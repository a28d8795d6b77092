"""Fused kernels, which table.py lists. A module's `forward` calls them, as nn.RNN calls cuDNN."""
