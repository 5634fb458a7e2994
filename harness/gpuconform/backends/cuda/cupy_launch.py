"""Launching through CuPy, which reaches the driver as applications do: by the CUDA runtime."""

from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, cast

import numpy as np

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.cuda import arrays
from gpuconform.device import Launch
from gpuconform.loader import Source

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice
    from gpuconform.backends.cuda.memory import CudaBuffer


def is_installed() -> bool:
    return find_spec("cupy") is not None


def launch(
    device: "CudaDevice", source: Source, name: str, shape: Launch, *arguments: Buffer | np.generic
) -> None:
    """Load a kernel's PTX with CuPy, run it and wait."""
    with arrays.session(device) as cupy, TemporaryDirectory() as folder:
        path = Path(folder, "kernel.ptx")
        path.write_text(device.ptx_for(source), encoding="utf-8")
        kernel = cupy.RawModule(path=str(path)).get_function(name)
        kernel(tuple(shape.blocks), tuple(shape.threads), tuple(map(_by_value, arguments)))
        cupy.cuda.Device().synchronize()  # While the module is still loaded.


def _by_value(argument: Buffer | np.generic) -> np.generic:
    if isinstance(argument, Buffer):
        return np.uint64(cast("CudaBuffer", argument).pointer)
    return argument
