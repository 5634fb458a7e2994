"""Further command queues, whose commands take wait lists."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
import pyopencl as cl

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.interface import Argument, Kernel
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.opencl.kernel import OpenCLKernel
from gpuconform.backends.opencl.memory import OpenCLBuffer
from gpuconform.backends.opencl.queue import Queue
from gpuconform.backends.runtime import Bytes, Event, Memory, Placement, Stream
from gpuconform.device import Dim3, Launch

if TYPE_CHECKING:
    from gpuconform.backends.opencl.device import OpenCLDevice

_HOLD_SECONDS = 0.002
_LONGEST_HOLD_SECONDS = 1.0


class Timestamps(NamedTuple):
    """A command's life in nanoseconds of the device's clock."""

    queued: int
    submit: int
    start: int
    end: int


class OpenCLEvent(Event):
    def __init__(self, handle: cl.Event) -> None:
        self.handle = handle

    @driver_errors()
    def wait(self) -> None:
        self.handle.wait()

    @driver_errors()
    def reached(self) -> bool:
        return bool(self.handle.command_execution_status == cl.command_execution_status.COMPLETE)

    def seconds_since(self, earlier: Self) -> float:
        return (self.timestamps().end - earlier.timestamps().end) * 1e-9

    @driver_errors()
    def timestamps(self) -> Timestamps:
        return Timestamps(*(getattr(self.handle.profile, name) for name in Timestamps._fields))


class OpenCLStream(Stream):
    _holds = 0
    """How many streams are held now."""

    def __init__(self, device: "OpenCLDevice", queue: Queue, blocking: bool = False) -> None:
        self._device = device
        self._blocking = blocking
        self._queue = queue
        self._wait_list: list[cl.Event] = []
        self._last: cl.Event | None = None

    def copy(
        self, target: Memory, source: Memory, nbytes: int, offset: int = 0, source_offset: int = 0
    ) -> None:
        options: dict[str, Any]
        if isinstance(source, np.ndarray):
            source = source[source_offset:][:nbytes]
            options = {"dst_offset": offset, "is_blocking": self._blocking}
        elif isinstance(target, np.ndarray):
            target = target[offset:][:nbytes]
            options = {"src_offset": source_offset, "is_blocking": self._blocking}
        else:
            options = {"byte_count": nbytes, "dst_offset": offset, "src_offset": source_offset}
        self._enqueue(cl.enqueue_copy, _native(target), _native(source), **options)

    def copy_box(
        self, target: Memory, source: Memory, extent: Dim3, to: Placement, out_of: Placement
    ) -> None:
        blocking = {"is_blocking": self._blocking}
        if isinstance(source, np.ndarray):
            options = _placed("buffer", to) | _placed("host", out_of) | blocking
        elif isinstance(target, np.ndarray):
            options = _placed("host", to) | _placed("buffer", out_of) | blocking
        else:
            options = _placed("dst", to) | _placed("src", out_of)
        self._enqueue(cl.enqueue_copy, _native(target), _native(source), region=extent, **options)

    def fill(self, target: Buffer, pattern: bytes, offset: int, nbytes: int) -> None:
        self._enqueue(cl.enqueue_fill_buffer, _native(target), pattern, offset, nbytes)

    def launch(self, kernel: Kernel, launch: Launch, *arguments: Argument) -> None:
        kernel.set_arguments(*arguments)
        handle = cast(OpenCLKernel, kernel).handle
        self._enqueue(cl.enqueue_nd_range_kernel, handle, launch.global_size, launch.threads)

    def marker(self) -> None:
        """Enqueue a command that ends with its wait list, or without one, with all before it."""
        self._enqueue(cl.enqueue_marker)

    def barrier(self) -> None:
        """Enqueue a marker that also holds back every later command."""
        self._enqueue(cl.enqueue_barrier)

    def migrate(self, buffer: Buffer, to_host: bool) -> None:
        flags = cl.mem_migration_flags.HOST if to_host else 0
        self._enqueue(cl.enqueue_migrate_mem_objects, [_native(buffer)], flags)

    @driver_errors()
    def map(self, buffer: Buffer, access: str, offset: int, nbytes: int) -> Bytes:
        """Map a range for ``access``, a flag's name. It is valid once the command has ended."""
        flags = getattr(cl.map_flags, access)
        view, event = cl.enqueue_map_buffer(
            self._queue.handle,
            _native(buffer),
            flags,
            offset,
            (nbytes,),
            np.uint8,
            wait_for=self._wait_list,
            is_blocking=self._blocking,
        )
        self._track(event)
        return cast(Bytes, view)

    def unmap(self, view: Bytes) -> None:
        self._enqueue(cast(cl.MemoryMap, view.base).release)

    @driver_errors()
    def mark(self) -> OpenCLEvent:
        if self._last is None or self._wait_list:
            self.marker()
        # Oclgrind runs the queue inside clFlush, which then cannot return during a hold.
        if not (self._device.is_simulator and OpenCLStream._holds):
            self._queue.handle.flush()
        return OpenCLEvent(self._last)

    def wait_for(self, *events: Event) -> None:
        self._wait_list += [cast(OpenCLEvent, event).handle for event in events]

    @contextmanager
    def held(self) -> Iterator[OpenCLEvent]:
        """Hold the block's first command with a user event, until just after the block."""
        block_ended = threading.Event()
        with driver_errors(), ThreadPoolExecutor(1) as opener:
            gate = cl.UserEvent(self._device.context)
            self._wait_list.append(gate)
            opened = opener.submit(_open_after, block_ended, gate)
            OpenCLStream._holds += 1
            try:
                yield OpenCLEvent(gate)
                self.mark()
            finally:
                OpenCLStream._holds -= 1
                block_ended.set()
            opened.result()

    @driver_errors()
    def synchronize(self) -> None:
        self._queue.handle.finish()

    def finish(self) -> None:
        self._queue.finish()

    def release(self) -> None:
        # pyopencl releases a queue or an event with its last reference.
        del self._queue, self._last

    @driver_errors()
    def _enqueue(self, command: Callable[..., cl.Event], *arguments: Any, **options: Any) -> None:
        self._track(command(self._queue.handle, *arguments, wait_for=self._wait_list, **options))

    def _track(self, event: cl.Event) -> None:
        self._queue.track(event)
        self._last, self._wait_list = event, []


def _open_after(block_ended: threading.Event, gate: cl.UserEvent) -> None:
    # A driver may block in any call, so a block that does not end must not be waited for.
    block_ended.wait(_LONGEST_HOLD_SECONDS)
    time.sleep(_HOLD_SECONDS)
    gate.set_status(cl.command_execution_status.COMPLETE)


def _native(memory: Memory) -> Any:
    return memory.handle if isinstance(memory, OpenCLBuffer) else memory


def _placed(side: str, placement: Placement) -> dict[str, Any]:
    pitches = (placement.pitch, placement.pitch * placement.rows)
    return {f"{side}_origin": placement.origin, f"{side}_pitches": pitches}
