"""CUDA kernels. The driver reads whatever it is given, so the signature is the only guard."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gpuconform.backends.cuda import cubin, raw
from gpuconform.backends.cuda.memory import CudaBuffer
from gpuconform.backends.cuda.parameters import Parameters
from gpuconform.backends.interface import Argument, Kernel
from gpuconform.backends.status import DriverError
from gpuconform.device import Launch
from gpuconform.kernel import (
    ArgumentError,
    KernelError,
    LocalMemory,
    Resources,
    Signature,
    Value,
    ptx_signature,
    sized_signature,
)
from gpuconform.loader import Format
from gpuconform.target.statuses import CuStatus

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice
    from gpuconform.backends.cuda.program import CudaProgram

_PACKED = bytes, CudaBuffer
_DYNAMIC_SHARED = "MAX_DYNAMIC_SHARED_SIZE_BYTES"
_MOST_LOCAL_BYTES = 2**24  # Far above any GPU's; a sum of such sizes still fits the API's int.


class CudaKernel(Kernel):
    device: "CudaDevice"

    def __init__(self, program: "CudaProgram", name: str) -> None:
        self.program: CudaProgram = program
        self.device = program.device
        self.name = name
        self.handle = self.device.call("cuModuleGetFunction", program.handle, name.encode())
        self.group_size_limit = self.attribute("MAX_THREADS_PER_BLOCK")
        self.registers = self.attribute("NUM_REGS")
        self.static_shared_bytes = self.attribute("SHARED_SIZE_BYTES")
        self.signature = self._read_signature()
        self._packed: Parameters | None = None
        self._reserved_bytes = 0

    def attribute(self, name: str) -> int:
        """Ask the driver for ``CU_FUNC_ATTRIBUTE_<name>``."""
        return int(self.device.call("cuFuncGetAttribute", _function_attribute(name), self.handle))

    def resources(self) -> Resources:
        return Resources(
            group_size_limit=self.group_size_limit,
            required_group=None,
            local_bytes=self.static_shared_bytes + self.arguments.local_bytes,
            private_bytes=self.attribute("LOCAL_SIZE_BYTES"),
            preferred_multiple=self.device.description.threads_per_warp or 1,
        )

    def reserve_shared(self, nbytes: int) -> None:
        """Give each block dynamic shared memory that no ``LocalMemory`` argument stands for."""
        if not 0 <= nbytes <= _MOST_LOCAL_BYTES:
            raise ArgumentError(f"{self.name} cannot have {nbytes} bytes of shared memory")
        self._reserved_bytes = nbytes
        self._packed = None

    def without_local_memory(self, arguments: Sequence[Argument]) -> Sequence[Argument]:
        self.reserve_shared(sum(a.nbytes for a in arguments if isinstance(a, LocalMemory)))
        return [argument for argument in arguments if not isinstance(argument, LocalMemory)]

    def parameters(self) -> Parameters:
        """Return the arguments packed for a launch, once all are set."""
        if self._packed is None:
            self.arguments.require_specified()
            values: list[Any] = [self.arguments.values[index] for index in range(self.arity)]
            packed = Parameters(values)
            packed.shared_bytes = max(packed.shared_bytes, self._reserved_bytes)
            self._allow_shared(packed.shared_bytes)
            self._packed = packed
        for buffer in self._packed.buffers:
            buffer.require_live()
        return self._packed

    def enqueue_on(self, stream: Any, launch: Launch) -> None:
        """Enqueue on any stream. The launch's shape reaches the driver unchecked."""
        packed = self.parameters()
        shape = (*launch.blocks, *launch.threads, packed.shared_bytes)
        self.device.call("cuLaunchKernel", self.handle, *shape, stream, packed.address, 0)

    def _enqueue(self, launch: Launch) -> None:
        self.enqueue_on(self.device.stream, launch)

    def _set_argument(self, index: int, argument: Value) -> None:
        if isinstance(argument, LocalMemory):
            if argument.nbytes > _MOST_LOCAL_BYTES:
                self._refuse(index, f"{argument.nbytes} bytes of local memory")
        elif not (argument is None or isinstance(argument, _PACKED)):
            self._refuse(index, f"a {type(argument).__name__}")
        self._packed = None

    def _refuse(self, index: int, what: str) -> None:
        raise ArgumentError(f"argument {index} of {self.name} cannot be {what}")

    def _read_signature(self) -> Signature:
        """PTX tells types and pointers; for a cubin there are only sizes."""
        if self.program.format is Format.PTX:
            with suppress(KernelError):
                return ptx_signature(self.program.image.decode(errors="replace"), self.name)
        return sized_signature(self.parameter_sizes)

    def _allow_shared(self, nbytes: int) -> None:
        """Opt in to more than 48 KiB. Other kernel objects share the limit, so it only grows."""
        if nbytes and nbytes > self.attribute(_DYNAMIC_SHARED):
            raw.call(
                "cuFuncSetAttribute", self.handle, _function_attribute(_DYNAMIC_SHARED), nbytes
            )

    @cached_property
    def parameter_sizes(self) -> tuple[int, ...]:
        """The bytes of each parameter, as the driver tells them."""
        sizes: list[int] = []
        try:
            while True:
                sizes.append(raw.call("cuFuncGetParamInfo", self.handle, len(sizes))[1])
        except DriverError as error:
            if error.status == CuStatus.INVALID_VALUE:  # One past the last parameter.
                return tuple(sizes)
            if error.status == CuStatus.NOT_SUPPORTED:  # Before CUDA 12.4.
                return cubin.parameter_sizes(self.program.binary(), self.name)
            raise


def _function_attribute(name: str) -> Any:
    return getattr(raw.api.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
