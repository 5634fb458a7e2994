"""The versions of the host software that shapes what a CUDA driver is given."""

from contextlib import suppress
from importlib import metadata

from gpuconform.backends.cuda import nvrtc
from gpuconform.backends.status import ToolchainError

# The distribution that provides each part, by the major version of CUDA.
_DISTRIBUTIONS = {
    "12": {
        "cupy": "cupy-cuda12x",
        "nvrtc": "nvidia-cuda-nvrtc-cu12",
        "cublas": "nvidia-cublas-cu12",
    },
    "13": {"cupy": "cupy-cuda13x", "nvrtc": "nvidia-cuda-nvrtc", "cublas": "nvidia-cublas"},
}


def versions() -> dict[str, str]:
    """Return the version of each part that is installed."""
    bindings = metadata.version("cuda-bindings")
    found = {"cuda-bindings": bindings}
    with suppress(ToolchainError):
        found["nvrtc"] = "{}.{}".format(*nvrtc.version())  # All that a toolkit's NVRTC tells.
    # The bindings load the libraries of their own major version.
    for part, distribution in _DISTRIBUTIONS.get(bindings.partition(".")[0], {}).items():
        with suppress(metadata.PackageNotFoundError):
            found[part] = metadata.version(distribution)
    return found
