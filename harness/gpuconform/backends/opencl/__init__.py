"""The OpenCL backend: pyopencl for ordinary work, ctypes for calls that must arrive unaltered."""
