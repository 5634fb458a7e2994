"""Images for the driver's loaders, and its linker."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpuconform.backends.cuda import nvrtc
from gpuconform.checks import CudaDevice, skip_for
from gpuconform.loader import Source


def ptx_image(cuda: CudaDevice, source: Source) -> bytes:
    return cuda.ptx_for(source).encode() + b"\0"


def own_cubin(cuda: CudaDevice, source: Source) -> bytes:
    if cuda.capability not in nvrtc.capabilities():
        skip_for("an NVRTC that knows this GPU")
    return nvrtc.to_cubin(source, cuda.capability)


@contextmanager
def linker(cuda: CudaDevice) -> Iterator[Any]:
    """Give a link state. An error from the block carries the linker's log."""
    from gpuconform.backends.cuda.program import JitLog

    with JitLog().capture() as options:
        link = cuda.api.cuLinkCreate(*options)
        try:
            yield link
        finally:
            cuda.api.cuLinkDestroy(link)


def add(cuda: CudaDevice, link: Any, kind: str, image: bytes) -> None:
    cuda.api.cuLinkAddData(link, f"CU_JIT_INPUT_{kind}", image, len(image), b"input", 0, [], [])


def complete(cuda: CudaDevice, link: Any) -> bytes:
    return ctypes.string_at(*cuda.api.cuLinkComplete(link))
