"""The host CPU, which runs the library itself and the Numba kernels."""
