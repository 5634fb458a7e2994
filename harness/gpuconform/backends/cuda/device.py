"""A CUDA device, with its stream in the primary context."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from gpuconform.backends.buffer import allocation_size
from gpuconform.backends.cuda import describe, libcuda, nvrtc, packages, ptx_version, raw
from gpuconform.backends.cuda.calls import Calls
from gpuconform.backends.cuda.kernel import CudaKernel
from gpuconform.backends.cuda.memory import CudaBuffer
from gpuconform.backends.cuda.program import CudaProgram
from gpuconform.backends.interface import Kernel, KernelDevice
from gpuconform.backends.status import DriverError, ToolchainError
from gpuconform.loader import (
    Candidate,
    Format,
    MultiKernelLoaderSpec,
    Source,
    compress_ptx,
    cuda_candidates,
)
from gpuconform.process.memo import once_a_run
from gpuconform.target.statuses import CuStatus

if TYPE_CHECKING:
    from gpuconform.backends.cuda.runtime import CudaRuntime

# Timed work waits this long, so that the clock does not run while Python is still submitting it.
_HEAD_START_MICROSECONDS = 500


class _CompiledSpec(MultiKernelLoaderSpec):
    """A spec whose PTX our own NVRTC wrote."""


class CudaDevice(KernelDevice):
    binary_format = Format.CUBIN
    loads_lazily = True
    view_alignment = 256  # That of an allocation, so that a view suits every vector load.

    def __init__(self, ordinal: int) -> None:
        super().__init__()
        self.ordinal = ordinal
        self.handle = self.call("cuDeviceGet", ordinal)
        self.attributes = describe.read_attributes(self.handle)
        self.capability = describe.compute_capability(self.handle)
        self.identity = describe.identify(self.handle, self.attributes)
        self.description = describe.describe(self.handle, self.identity, self.attributes)
        self.capabilities = describe.read_capabilities(self.capability, self.attributes)
        self.version = raw.api_version()
        """The newest CUDA version that the driver supports."""
        self.api = Calls(self)
        self._ptx: dict[Source, str] = {}

    def call(self, name: str, *arguments: Any) -> Any:
        """Select this device, and make a ``raw.call``."""
        raw.select(self.ordinal)
        return raw.call(name, *arguments)

    def enqueue(self, name: str, *arguments: Any) -> Any:
        """Call a function that takes a stream last, on the device's own stream."""
        return self.call(name, *arguments, self.stream)

    @cached_property
    def stream(self) -> Any:
        """A blocking stream, so that it is also ordered with calls that name no stream."""
        return self.call("cuStreamCreate", 0)

    def queries(self) -> dict[str, Any]:
        return describe.read_attributes(self.handle)

    @cached_property
    def runtime(self) -> "CudaRuntime":
        from gpuconform.backends.cuda.runtime import CudaRuntime

        return CudaRuntime(self)

    def kernel(self, source: Source, name: str) -> CudaKernel:
        return cast(CudaKernel, super().kernel(source, name))

    def toolchain(self) -> dict[str, str]:
        return packages.versions()

    def free_memory(self) -> int:
        free, _total = self.call("cuMemGetInfo")
        return int(free)

    def ptx_for(self, source: Source) -> str:
        """Compile to PTX that this GPU can run and this driver can read."""
        if source not in self._ptx:
            target = nvrtc.target_for(self.capability)
            ptx = once_a_run((source, target), lambda: nvrtc.to_ptx(source, target))
            if nvrtc.version() > self.version:
                ptx = ptx_version.at_most(ptx, ptx_version.newest_for(self.version))
            self._ptx[source] = ptx
        return self._ptx[source]

    def spec_for(self, source: Source, name: str) -> MultiKernelLoaderSpec:
        entry = nvrtc.target_for(self.capability), compress_ptx(self.ptx_for(source))
        return _CompiledSpec(name).add_cuda_compressed_ptx_in_memory([entry])

    def load(self, spec: MultiKernelLoaderSpec) -> Kernel:
        try:
            return super().load(spec)
        except DriverError as error:
            if isinstance(spec, _CompiledSpec) and self._is_too_new(error):
                raise ToolchainError(
                    "the PTX of NVRTC {}.{} is too new for a driver for CUDA {}.{}: {}".format(
                        *nvrtc.version(), *self.version, error
                    )
                ) from None
            raise

    def candidates(self, spec: MultiKernelLoaderSpec) -> Iterator[Candidate]:
        return cuda_candidates(spec, self.capability)

    def build(self, kind: Format, image: bytes, options: Sequence[str] = ()) -> CudaProgram:
        return CudaProgram(self, kind, image)

    def allocate(self, nbytes: int) -> CudaBuffer:
        nbytes = allocation_size(nbytes)
        self.require_room(nbytes)
        return CudaBuffer(self, self.call("cuMemAlloc", nbytes), nbytes).own()

    def synchronize(self) -> None:
        self.enqueue("cuStreamSynchronize")

    def time(self, enqueue: Callable[[], object]) -> float:
        start, end = self._events
        self.synchronize()
        libcuda.delay(int(self.stream), _HEAD_START_MICROSECONDS)
        self.enqueue("cuEventRecord", start)
        enqueue()
        self.enqueue("cuEventRecord", end)
        self.synchronize()
        return float(self.call("cuEventElapsedTime", start, end)) * 1e-3

    @cached_property
    def _events(self) -> tuple[Any, Any]:
        return self.call("cuEventCreate", 0), self.call("cuEventCreate", 0)

    def _is_too_new(self, error: DriverError) -> bool:
        """Tell a version that the driver cannot read from a fault of its compiler."""
        lacks_instruction = nvrtc.version() > self.version and "requires PTX ISA" in error.log
        return error.status == CuStatus.UNSUPPORTED_PTX_VERSION or lacks_instruction
