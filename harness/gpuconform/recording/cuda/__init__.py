"""Recording the kernels that a program gives the CUDA driver itself, as CuPy and Numba do."""
