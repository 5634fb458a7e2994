"""OpenCL programs and kernels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyopencl as cl

from gpuconform.backends.interface import Program
from gpuconform.backends.opencl import raw
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.opencl.kernel import OpenCLKernel
from gpuconform.backends.status import DriverError
from gpuconform.kernel import Signature
from gpuconform.loader import Format

if TYPE_CHECKING:
    from gpuconform.backends.opencl.device import OpenCLDevice


@driver_errors()
def create_program(device: "OpenCLDevice", kind: Format, image: bytes) -> Any:
    """Return a program that is not yet built."""
    if kind is Format.OPENCL_BINARY:
        return cl._cl._Program(device.context, [device.handle], [image])
    return cl._cl._Program(device.context, image.decode(errors="replace"))


class OpenCLProgram(Program):
    """Built by a raw call, since pyopencl adds options, a cache and warnings of its own."""

    @driver_errors()
    def __init__(
        self, device: "OpenCLDevice", kind: Format, image: bytes, options: Sequence[str]
    ) -> None:
        self.device = device
        self.signatures: dict[str, Signature] = {}
        """Of the kernels made so far."""
        self.handle = create_program(device, kind, image)
        joined = " ".join(options).encode()
        try:
            raw.call("clBuildProgram", self.handle.int_ptr, 0, None, joined, None, None)
        except DriverError as error:
            raise DriverError(error.call, error.status, self._build_log()) from None
        self.log = self._build_log()

    def kernel(self, name: str) -> OpenCLKernel:
        return OpenCLKernel(self, name)

    @driver_errors()
    def binary(self) -> bytes:
        return bytes(self.handle.get_info(cl.program_info.BINARIES)[0])

    def _build_log(self) -> str:
        handles = self.handle.int_ptr, self.device.handle.int_ptr
        try:
            return raw.as_text(
                raw.query("clGetProgramBuildInfo", *handles, cl.program_build_info.LOG)
            )
        except DriverError as error:
            return f"(no build log: {error})"
