"""NCCL's collectives on float32, through CuPy, among GPUs that one process drives."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from itertools import permutations
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.status import DriverError, ToolchainError
from gpuconform.target.statuses import CuStatus

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice
    from gpuconform.backends.cuda.memory import CudaBuffer

Collective = Literal["all_reduce", "all_gather", "reduce_scatter", "broadcast"]
ROOT = 0
"""The rank that broadcasts."""
_UNHANDLED_CUDA_ERROR = 1


def version() -> int | None:
    """Return NCCL's version, such as 22707, or ``None`` if it or CuPy is not installed."""
    return int(_api().get_version()) if _api() else None


class Communicator:
    """One rank on each device, in the order given. A collective goes to the device's own stream."""

    def __init__(self, devices: Sequence["CudaDevice"]) -> None:
        self.devices = devices
        self._ranks: list[Any] = []
        try:
            with _translated("ncclCommInitAll"):
                self._ranks = _api().NcclCommunicator.initAll([each.ordinal for each in devices])
        except (DriverError, ToolchainError):
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """NCCL enables peer access among the ranks of a process, and never disables it."""
        for rank in self._ranks:
            rank.destroy()
        for device, peer in permutations(self.devices, 2):
            device.runtime.end_access_to(peer)

    def enqueue(
        self, collective: Collective, sent: Sequence[Buffer], received: Sequence[Buffer]
    ) -> None:
        """Sum, gather or broadcast whole buffers, of which each rank has one on each side."""
        nccl = _api()
        method, operands = {
            "all_reduce": ("allReduce", [nccl.NCCL_SUM]),
            "all_gather": ("allGather", []),
            "reduce_scatter": ("reduceScatter", [nccl.NCCL_SUM]),
            "broadcast": ("broadcast", [ROOT]),
        }[collective]
        count = min(sent[0].nbytes, received[0].nbytes) // 4
        streams = [int(device.stream) for device in self.devices]
        with _translated(f"NCCL's {collective}"):
            nccl.groupStart()
            try:
                for rank, stream, *ends in zip(self._ranks, streams, sent, received, strict=True):
                    addresses = (cast("CudaBuffer", end).pointer for end in ends)
                    getattr(rank, method)(*addresses, count, nccl.NCCL_FLOAT32, *operands, stream)
            finally:
                nccl.groupEnd()

    def synchronize(self) -> None:
        for device in self.devices:
            device.synchronize()


@contextmanager
def _translated(call: str) -> Iterator[None]:
    """Blame the driver only for a failed CUDA call, and not for such as a full /dev/shm."""
    try:
        yield
    except _api().NcclError as error:
        message = f"{error} (set NCCL_DEBUG=WARN for the cause)"
        if error.status == _UNHANDLED_CUDA_ERROR:
            raise DriverError(call, CuStatus.UNKNOWN, message) from None
        raise ToolchainError(f"{call} failed: {message}") from None


@cache
def _api() -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # CuPy advises how to install NCCL.
            nccl = import_module("cupy.cuda.nccl")
    except ImportError:
        return None
    return nccl if nccl.available else None
