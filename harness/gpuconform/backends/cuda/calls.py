"""The whole driver API, for code that cannot import the bindings."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.cuda import raw
from gpuconform.backends.cuda.memory import CudaBuffer
from gpuconform.backends.cuda.parameters import Parameters
from gpuconform.device import Launch

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice

# The bindings for CUDA 12 give these names to older functions, which take other arguments.
_SECOND_VERSIONS = ("cuMemAdvise", "cuMemPrefetchAsync", "cuGraphAddNode")
_IPC_HANDLE_BYTES = 64


class Calls:
    """Each driver function as a method, with CUDA 13's arguments and the result of ``raw.call``.

    A ``str`` stands for the constant of that name, and a buffer for its address::

        api.cuMemsetD8(buffer, 0, buffer.nbytes)
        stack_bytes = api.cuCtxGetLimit("CU_LIMIT_STACK_SIZE")
    """

    def __init__(self, device: "CudaDevice") -> None:
        self._device = device

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in _SECOND_VERSIONS and hasattr(raw.api, f"{name}_v2"):
            name += "_v2"
        return lambda *arguments: self._device.call(name, *map(_converted, arguments))

    def constant(self, name: str) -> Any:
        return _converted(name)

    def struct(self, kind: str, /, **fields: Any) -> Any:
        """Return a zeroed structure with these fields set. A dict sets those of a member."""
        return _filled(getattr(raw.api, kind)(), fields)

    def ipc_bytes(self, handle: Any) -> bytes:
        """Return what another process needs of a ``CUipcMemHandle`` or ``CUipcEventHandle``."""
        return ctypes.string_at(handle.getPtr(), _IPC_HANDLE_BYTES)

    def ipc_handle(self, kind: str, data: bytes) -> Any:
        handle = self.struct(kind)
        ctypes.memmove(handle.getPtr(), data, _IPC_HANDLE_BYTES)
        return handle

    def create_context(self) -> Any:
        """Create a context and push it on this thread's stack."""
        is_cuda_12 = hasattr(raw.api, "cuCtxCreate_v4")
        return self.cuCtxCreate(*([] if is_cuda_12 else [None]), 0, self._device.handle)

    def pack(self, *arguments: Buffer | np.generic) -> Parameters:
        """Pack a kernel's arguments, which nothing compares with its parameters."""
        return Parameters(
            [cast(CudaBuffer, a) if isinstance(a, Buffer) else a.tobytes() for a in arguments]
        )

    def launch(self, function: Any, shape: Launch, stream: Any, packed: Parameters) -> None:
        self.cuLaunchKernel(function, *shape.blocks, *shape.threads, 0, stream, packed.address, 0)

    def address(self, memory: Buffer | NDArray[Any]) -> int:
        return memory.ctypes.data if isinstance(memory, np.ndarray) else _converted(memory)

    def buffer_at(self, address: Any, nbytes: int) -> CudaBuffer:
        """Wrap memory that the caller goes on owning."""
        return CudaBuffer(self._device, address, nbytes)


def _converted(value: Any) -> Any:
    if isinstance(value, str):
        return _members()[value] if value in _members() else getattr(raw.api, value)
    if isinstance(value, list):
        return [_converted(item) for item in value]
    return value.pointer if isinstance(value, CudaBuffer) else value


def _filled(struct: Any, fields: dict[str, Any]) -> Any:
    for name, value in fields.items():
        if isinstance(value, dict):
            _filled(getattr(struct, name), value)
        else:
            setattr(struct, name, _converted(value))
    return struct


@cache
def _members() -> dict[str, Any]:
    enums = (getattr(kind, "__members__", {}) for kind in vars(raw.api).values())
    return {name: member for members in enums for name, member in members.items()}
