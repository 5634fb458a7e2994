"""CUDA modules, from PTX or a cubin."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gpuconform.backends.cuda import cubin, raw
from gpuconform.backends.cuda.kernel import CudaKernel
from gpuconform.backends.interface import Program
from gpuconform.backends.status import DriverError
from gpuconform.loader import Format

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice

_LOG_BYTES = 16384


class JitLog:
    """The buffers into which the driver's compiler writes, and the options that name them."""

    def __init__(self) -> None:
        self._errors = bytearray(_LOG_BYTES)
        self._notes = bytearray(_LOG_BYTES)

    def __str__(self) -> str:
        return f"{raw.as_text(self._errors)}\n{raw.as_text(self._notes)}".strip()

    @contextmanager
    def capture(self) -> Iterator[tuple[int, list[Any], list[Any]]]:
        """Give the count, options and values for a JIT call, and add the log to its error."""
        option = raw.api.CUjit_option
        options = {
            option.CU_JIT_ERROR_LOG_BUFFER: self._errors,
            option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: _LOG_BYTES,
            option.CU_JIT_INFO_LOG_BUFFER: self._notes,
            option.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: _LOG_BYTES,
        }
        try:
            yield len(options), list(options), list(options.values())
        except DriverError as error:
            raise DriverError(error.call, error.status, str(self) or error.log) from None


class CudaProgram(Program):
    def __init__(self, device: "CudaDevice", kind: Format, image: bytes) -> None:
        if kind is Format.CUBIN:
            cubin.require_whole(image)
        self.device = device
        self.format = kind
        self.image = image
        log = JitLog()
        with log.capture() as options:
            self.handle = device.call("cuModuleLoadDataEx", image + b"\0", *options)
        self.log = str(log)
        raw.destroy_with(self, "cuModuleUnload", self.handle)

    def kernel(self, name: str) -> CudaKernel:
        return CudaKernel(self, name)

    def binary(self) -> bytes:
        return self.image if self.format is Format.CUBIN else self._linked

    @cached_property
    def _linked(self) -> bytes:
        """A module does not give its code back, so the driver's linker compiles the PTX again."""
        text = self.image + b"\0"
        ptx = raw.api.CUjitInputType.CU_JIT_INPUT_PTX
        with JitLog().capture() as options:
            link = self.device.call("cuLinkCreate", *options)
            try:
                raw.call("cuLinkAddData", link, ptx, text, len(text), b"kernel.ptx", 0, [], [])
                return ctypes.string_at(*raw.call("cuLinkComplete", link))
            finally:
                raw.call("cuLinkDestroy", link)
