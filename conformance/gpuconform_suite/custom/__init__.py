"""Users' own kernels, and an example that always runs."""
