"""The models in NumPy, with every gradient written out. Numbers like (2) cite docs/bptt.md."""
