"""Making a recorded launch again, with the code and the argument bytes that the program gave."""

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from gpuconform.backends.cuda.device import CudaDevice
from gpuconform.backends.cuda.kernel import CudaKernel
from gpuconform.backends.cuda.memory import CudaBuffer
from gpuconform.backends.cuda.parameters import Parameters
from gpuconform.backends.cuda.program import CudaProgram
from gpuconform.loader import Format

if TYPE_CHECKING:
    from gpuconform.custom.recordings import Argument, CudaLaunch, Memory, Origin

Array = NDArray[Any]
_BINARIES = (b"\x7fELF", b"\x50\xed\x55\xba")


def architecture(device: CudaDevice) -> str:
    return "sm_{}{}".format(*device.capability)


def is_model_of(device: CudaDevice, origin: "Origin") -> bool:
    return (device.identity.name, architecture(device)) == (origin.name, origin.platform)


def build(device: CudaDevice, image: bytes) -> CudaProgram:
    return device.build(Format.CUBIN if image.startswith(_BINARIES) else Format.PTX, image)


class Replay:
    """A launch with its kernel and its memory on the device."""

    def __init__(self, launch: "CudaLaunch", program: CudaProgram) -> None:
        self._launch, self._program, self._device = launch, program, program.device
        self._kernel = _Kernel(program, launch.symbol)
        self._memories = [self._allocate(memory) for memory in launch.memories]
        self._kernel.give([self._relocated(each) for each in launch.arguments], launch.shared_bytes)

    def run(self, contents: Sequence[Array]) -> list[Array]:
        """Launch on memory with these contents, and return what it holds afterwards."""
        self.fill(contents)
        self.enqueue()
        self._device.synchronize()
        results = [each.copy() for each in contents]
        for memory, result in zip(self._memories, results, strict=True):
            memory.read_into(result)
        return results

    def fill(self, contents: Sequence[Array]) -> None:
        for memory, content in zip(self._memories, contents, strict=True):
            memory.write(content)

    def enqueue(self) -> None:
        launch, device = self._launch, self._device
        shape = *launch.grid, *launch.block, launch.shared_bytes
        given = self._kernel.handle, *shape, device.stream, self._kernel.parameters().address
        if launch.is_cooperative:
            device.call("cuLaunchCooperativeKernel", *given)
        else:
            device.call("cuLaunchKernel", *given, 0)

    def _allocate(self, memory: "Memory") -> CudaBuffer:
        if not memory.symbol:
            return self._device.allocate(memory.size)
        name = memory.symbol.encode("latin1")
        address, size = self._device.call("cuModuleGetGlobal", self._program.handle, name)
        return CudaBuffer(self._device, address, size)

    def _relocated(self, argument: "Argument") -> bytes:
        value = bytearray.fromhex(argument.value)
        for at, memory, offset in argument.pointers:
            struct.pack_into("Q", value, at, self._memories[memory].pointer + offset)
        return bytes(value)


class _Kernel(CudaKernel):
    def give(self, values: Sequence[bytes], shared_bytes: int) -> None:
        """Take the arguments as the driver does, with no regard to their types."""
        self._allow_shared(shared_bytes)
        self._packed = Parameters(values)
