"""Autograd wrappers around the kernels. dispatch.py picks what runs."""

from rnn_torch.ops import operator  # noqa: F401  It registers itself with torch.
