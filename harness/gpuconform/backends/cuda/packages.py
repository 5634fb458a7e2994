"""The versions of the host software that shapes what a CUDA driver is given."""

import ctypes
from contextlib import suppress
from functools import cache
from importlib import metadata

from gpuconform.backends.cuda import nvrtc
from gpuconform.backends.optional import MissingLibraryError
from gpuconform.backends.status import ToolchainError

# The distribution that provides each part, for CUDA 12 and for CUDA 13. The runtime's holds the
# headers that kernels include.
_DISTRIBUTIONS = {
    "cublas": ("nvidia-cublas-cu12", "nvidia-cublas"),
    "cuda-runtime": ("nvidia-cuda-runtime-cu12", "nvidia-cuda-runtime"),
    "cupy": ("cupy-cuda12x", "cupy-cuda13x"),
    "cuda-core": ("cuda-core", "cuda-core"),
    "numba-cuda": ("numba-cuda", "numba-cuda"),
    "cufft": ("nvidia-cufft-cu12", "nvidia-cufft"),
    "curand": ("nvidia-curand-cu12", "nvidia-curand"),
    "nccl": ("nvidia-nccl-cu12", "nvidia-nccl-cu13"),
    "nvcc": ("nvidia-cuda-nvcc-cu12", "nvidia-cuda-nvcc"),  # For CUDA 12 it holds NVVM.
    "nvfatbin": ("nvidia-nvfatbin-cu12", "nvidia-nvfatbin"),
    "nvjitlink": ("nvidia-nvjitlink-cu12", "nvidia-nvjitlink"),
    "nvvm": ("nvidia-nvvm", "nvidia-nvvm"),
    "nvrtc": ("nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc"),
}


def versions() -> dict[str, str]:
    """Return the version of each part that is installed."""
    found = {"cuda-bindings": metadata.version("cuda-bindings")}
    with suppress(ToolchainError):
        found["nvrtc"] = "{}.{}".format(*nvrtc.version())  # All that a toolkit's NVRTC tells.
    # Where the wheels of both are installed, the NVRTC that was loaded shows which are in use.
    is_cuda_12 = found.get("nvrtc", found["cuda-bindings"]).startswith("12.")
    for part, (for_12, for_13) in _DISTRIBUTIONS.items():
        with suppress(metadata.PackageNotFoundError):
            found[part] = metadata.version(for_12 if is_cuda_12 else for_13)
    return found


@cache
def load(name: str) -> ctypes.CDLL:
    """Load a library by its published name, such as ``cuFFT``."""
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    stem = "cublasLt" if name == "cuBLASLt" else name.lower()
    try:
        return ctypes.CDLL(load_nvidia_dynamic_lib(stem).abs_path)
    except DynamicLibNotFoundError:
        raise MissingLibraryError(name) from None
