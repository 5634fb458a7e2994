"""CUDA's further streams, its memory that the host can reach, and its other GPUs."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

import numpy as np

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.cuda import raw
from gpuconform.backends.cuda.memory import CudaBuffer
from gpuconform.backends.cuda.stream import CudaStream, context_of
from gpuconform.backends.runtime import Bytes, Runtime
from gpuconform.backends.status import DriverError, MemoryTakenError
from gpuconform.target.statuses import CuStatus

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice

_ATTACH_GLOBAL = 1
_IN_USE = (CuStatus.DEVICE_UNAVAILABLE, CuStatus.OUT_OF_MEMORY)


class CudaRuntime(Runtime):
    def __init__(self, device: "CudaDevice") -> None:
        self.device = device

    def stream(self) -> CudaStream:
        return CudaStream(self.device)

    def pinned(self, nbytes: int) -> Bytes:
        address = int(self.device.call("cuMemHostAlloc", nbytes, 0))
        memory = (ctypes.c_uint8 * nbytes).from_address(address)
        raw.destroy_with(memory, "cuMemFreeHost", address)
        return np.ctypeslib.as_array(memory)

    def managed(self, nbytes: int) -> tuple[CudaBuffer, Bytes]:
        """Return managed memory, and the host's view of it, which is valid while it lives.

        The driver would grant more than is free, and evicting it can hang the whole GPU.
        """
        if nbytes > self.device.free_memory() - self.device.reserved_bytes:
            raise MemoryTakenError(nbytes)
        address = int(self.device.call("cuMemAllocManaged", nbytes, _ATTACH_GLOBAL))
        view = np.ctypeslib.as_array((ctypes.c_uint8 * nbytes).from_address(address))
        return CudaBuffer(self.device, address, nbytes).own(), view

    def other_gpu(self, ordinal: int) -> "CudaDevice | None":
        """Return another GPU, if a context of ours can shut no one else out of it."""
        peer = type(self.device)(ordinal)
        return peer if _is_shared(self.device) and _is_shared(peer) else None

    def can_open(self, peer: "CudaDevice") -> bool:
        """Tell whether other work leaves room for our context there."""
        try:
            context_of(peer)
        except DriverError as error:
            if error.status not in _IN_USE:
                raise
            return False
        return True

    def can_access(self, peer: "CudaDevice") -> bool:
        """Tell whether this GPU's kernels and copies can reach the peer's memory directly."""
        return bool(self.device.call("cuDeviceCanAccessPeer", self.device.handle, peer.handle))

    def has_atomics_on(self, peer: "CudaDevice") -> bool:
        """Tell whether the link carries every atomic operation, as NVLink does and PCIe not."""
        native = raw.api.CUdevice_P2PAttribute.CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED
        return self.can_access(peer) and bool(
            self.device.call("cuDeviceGetP2PAttribute", native, self.device.handle, peer.handle)
        )

    def copy_between(self, target: Buffer, source: Buffer) -> None:
        """Copy a whole buffer from one GPU to another, on this device's own stream."""
        to, out_of = cast(CudaBuffer, target), cast(CudaBuffer, source)
        ends = to.pointer, context_of(to.device), out_of.pointer, context_of(out_of.device)
        self.device.enqueue("cuMemcpyPeerAsync", *ends, min(to.nbytes, out_of.nbytes))

    @contextmanager
    def direct_access_to(self, peer: "CudaDevice") -> Iterator[None]:
        """Map the peer's memory for the block. Unless ``can_access``, copies stay staged."""
        if not self.can_access(peer):
            yield
            return
        context = context_of(peer)
        self.device.call("cuCtxEnablePeerAccess", context, 0)
        try:
            yield
        finally:
            self.device.call("cuCtxDisablePeerAccess", context)

    def end_access_to(self, peer: "CudaDevice") -> None:
        """Disable the access that a library may have enabled."""
        try:
            if self.can_access(peer):
                self.device.call("cuCtxDisablePeerAccess", context_of(peer))
        except DriverError as error:
            if error.status != CuStatus.PEER_ACCESS_NOT_ENABLED:
                raise


def _is_shared(device: "CudaDevice") -> bool:
    return device.attributes.get("COMPUTE_MODE") == 0 and device.identity.partition is None


open_runtime = CudaRuntime
