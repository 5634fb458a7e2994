"""What both APIs offer beyond a device's own queue: more queues, events and pinned memory.

``runtime_of(device)`` is the way in. Features of one API alone are in that backend's modules.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.interface import Argument, Kernel, KernelDevice
from gpuconform.device import Dim3, Launch

Bytes = NDArray[np.uint8]
Memory = Buffer | Bytes
"""One end of a copy: device memory, or a contiguous host array."""


class Placement(NamedTuple):
    """Where a box lies in memory that is seen as slices of ``rows`` rows of ``pitch`` bytes."""

    origin: Dim3
    pitch: int
    rows: int


class Event(ABC):
    """A point in a stream, reached when the command before it has finished."""

    @abstractmethod
    def wait(self) -> None: ...

    @abstractmethod
    def reached(self) -> bool:
        """Ask the driver, without waiting."""

    @abstractmethod
    def seconds_since(self, earlier: Self) -> float:
        """Return the time between two reached events by the device's clock."""


class Stream(ABC):
    """An OpenCL command queue or a CUDA stream, which a ``with`` block finishes and releases.

    No command waits, and a stream is not ordered against the device's own queue. The caller
    keeps buffers and host arrays alive, and host arrays unchanged, until the command finishes.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.finish()
        finally:
            self.release()

    @abstractmethod
    def copy(
        self, target: Memory, source: Memory, nbytes: int, offset: int = 0, source_offset: int = 0
    ) -> None:
        """Copy to, from or within the device."""

    @abstractmethod
    def copy_box(
        self, target: Memory, source: Memory, extent: Dim3, to: Placement, out_of: Placement
    ) -> None:
        """Copy ``extent`` (bytes, rows, slices) to, from or within the device."""

    @abstractmethod
    def fill(self, target: Buffer, pattern: bytes, offset: int, nbytes: int) -> None: ...

    @abstractmethod
    def launch(self, kernel: Kernel, launch: Launch, *arguments: Argument) -> None: ...

    @abstractmethod
    def mark(self) -> Event:
        """Submit the commands so far, and return the event that follows the last."""

    @abstractmethod
    def wait_for(self, *events: Event) -> None:
        """Make the next command wait for events, which may be of other streams."""

    @abstractmethod
    def held(self) -> AbstractContextManager[Event]:
        """Delay the block's commands, so that whatever fails to wait for them overtakes them.

        The block is given the event that ends the delay. It must not wait for this stream.
        """

    @abstractmethod
    def synchronize(self) -> None:
        """Make the API's one call that waits for a stream, and nothing else."""

    def finish(self) -> None:
        """Wait for every command, and raise if one failed."""
        self.synchronize()

    @abstractmethod
    def release(self) -> None: ...


class Runtime(ABC):
    @abstractmethod
    def stream(self) -> Stream:
        """Create an in-order stream."""

    @abstractmethod
    def pinned(self, nbytes: int) -> Bytes:
        """Return page-locked host memory, which is freed with its last view."""


def runtime_of(device: KernelDevice) -> Runtime:
    module = import_module(f"{device.backend.package}.runtime")
    open_runtime: Callable[[KernelDevice], Runtime] = module.open_runtime
    return open_runtime(device)
