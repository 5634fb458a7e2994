"""An OpenCL device, with its context and queue."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import pyopencl as cl

from gpuconform.backends.buffer import allocation_size
from gpuconform.backends.interface import KernelDevice
from gpuconform.backends.opencl import describe, placement, raw
from gpuconform.backends.opencl.api import Api, Handle
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.opencl.kernel import OpenCLKernel
from gpuconform.backends.opencl.memory import OpenCLBuffer
from gpuconform.backends.opencl.program import OpenCLProgram
from gpuconform.backends.opencl.queue import Queue
from gpuconform.kernel import Access
from gpuconform.loader import Candidate, Format, MultiKernelLoaderSpec, Source, opencl_candidates

if TYPE_CHECKING:
    from gpuconform.backends.opencl.images import Image, Sampler
    from gpuconform.backends.opencl.runtime import OpenCLRuntime


class OpenCLDevice(KernelDevice):
    binary_format = Format.OPENCL_BINARY

    @driver_errors()
    def __init__(self, handle: cl.Device, parent: "OpenCLDevice | None" = None) -> None:
        super().__init__()
        self.parent = parent
        self.handle = handle
        self.identity = describe.identify(handle)
        self.description = describe.describe(handle, self.identity)
        self.capabilities = describe.read_capabilities(handle)
        self.is_simulator = self.identity.family == "oclgrind"
        self.is_emulator = self.identity.name.startswith("llvmpipe")
        # PoCL pays dearly for each program. Other compilers slow down faster than a kernel grows.
        self.favours_large_programs = self.identity.family == "pocl"
        self.view_alignment = max(handle.mem_base_addr_align // 8, 1)
        claimed = re.match(r"OpenCL (\d+)\.(\d+)", handle.version)
        self.version = (int(claimed[1]), int(claimed[2])) if claimed else (1, 0)
        """The version of the standard that the device claims, and is judged by."""
        self.context = cl.Context([handle])
        self.queue = Queue(self.context, handle)

    @driver_errors()
    def queries(self) -> dict[str, Any]:
        return describe.read_queries(self.handle)

    @driver_errors()
    def sub_device(self) -> "OpenCLDevice":
        """Return one compute unit as a device of its own. It needs ``sub_devices``."""
        parts = self.handle.create_sub_devices([cl.device_partition_property.EQUALLY, 1])
        return OpenCLDevice(parts[0], self)

    @cached_property
    def runtime(self) -> "OpenCLRuntime":
        from gpuconform.backends.opencl.runtime import OpenCLRuntime

        return OpenCLRuntime(self)

    @cached_property
    def api(self) -> Api:
        """The whole C API, on this device's context and queue."""
        handles = self.handle.platform, self.handle, self.context, self.queue.handle
        return Api(*(Handle(each.int_ptr) for each in handles))

    def image(self, size: tuple[int, ...], access: Access = Access.READ_WRITE) -> "Image":
        from gpuconform.backends.opencl.images import Image

        return Image(self, size, access)

    def sampler(self, to_edge: bool = True) -> "Sampler":
        from gpuconform.backends.opencl.images import Sampler

        return Sampler(self, to_edge)

    def toolchain(self) -> dict[str, str]:
        return {}  # The compiler is part of the driver.

    def free_memory(self) -> int:
        return placement.free_memory(self.handle, self.identity)

    @property
    def knows_free_memory(self) -> bool:
        return placement.measured_free_memory(self.handle, self.identity) is not None

    @cached_property
    def has_watchdog(self) -> bool:
        return self.identity.kind != "cpu" and placement.is_watched(self.handle, self.identity)

    def kernel(self, source: Source, name: str) -> OpenCLKernel:
        return cast(OpenCLKernel, super().kernel(source, name))

    def in_newer_language(self, source: Source, *features: str) -> Source | None:
        """Select OpenCL C 2.0, or 3.0 where the device has one of these optional features."""
        if self.version >= (3, 0):
            has_one = not features or self.capabilities.intersection(features)
            return source.with_options("-cl-std=CL3.0") if has_one else None
        # OpenCL C 2.0 has all that 3.0 made optional, though an extension may still be needed.
        extensions = {name for name in features if name.startswith("cl_")}
        is_2_0 = self.queries().get("OPENCL_C_VERSION", "").startswith("OpenCL C 2")
        suits = is_2_0 and extensions <= self.capabilities
        return source.with_options("-cl-std=CL2.0") if suits else None

    def spec_for(self, source: Source, name: str) -> MultiKernelLoaderSpec:
        # Without this option a driver need not tell the signature, by which we validate.
        arg_info = ("-cl-kernel-arg-info",) if self.version >= (1, 2) else ()
        spec = MultiKernelLoaderSpec(name, options=(*source.options, *arg_info))
        return spec.add_opencl_text_in_memory(source.full_text)

    def candidates(self, spec: MultiKernelLoaderSpec) -> Iterator[Candidate]:
        return opencl_candidates(spec)

    def build(self, kind: Format, image: bytes, options: Sequence[str] = ()) -> OpenCLProgram:
        return OpenCLProgram(self, kind, image, options)

    def allocate(self, nbytes: int) -> OpenCLBuffer:
        nbytes, flags = allocation_size(nbytes), cl.mem_flags.READ_WRITE
        self.require_room(nbytes)
        pointer = raw.create("clCreateBuffer", self.context.int_ptr, flags, nbytes, None)
        return OpenCLBuffer(self.queue, cl.Buffer.from_int_ptr(pointer, retain=False), nbytes)

    def synchronize(self) -> None:
        self.queue.finish()

    def time(self, enqueue: Callable[[], object]) -> float:
        return self.queue.time(enqueue)
