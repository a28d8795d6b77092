"""Autograd wrappers around the kernels, and the choice between them and the plain form."""
