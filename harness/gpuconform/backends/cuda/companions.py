"""NVIDIA's libraries that come apart from the driver, in wheels or in a toolkit."""

import ctypes
from functools import cache

from gpuconform.backends.libraries import MissingLibraryError


@cache
def load(name: str) -> ctypes.CDLL:
    """Load a library by its published name, such as ``cuFFT``."""
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    stem = "cublasLt" if name == "cuBLASLt" else name.lower()
    try:
        return ctypes.CDLL(load_nvidia_dynamic_lib(stem).abs_path)
    except DynamicLibNotFoundError:
        raise MissingLibraryError(name) from None
