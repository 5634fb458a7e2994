"""The libraries on which applications run: CuPy, cuBLASLt, Numba and pyopencl's arrays."""
