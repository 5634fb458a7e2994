"""A command queue that lets no failed command pass unnoticed."""

import ctypes
from collections.abc import Callable

import pyopencl as cl

from gpuconform.backends.opencl import raw
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.status import DriverError
from gpuconform.errors import InputError


class Queue:
    """Keeps each command's event: some drivers report a failed launch nowhere else."""

    @driver_errors()
    def __init__(self, context: cl.Context, device: cl.Device, properties: int = 0) -> None:
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.handle = cl.CommandQueue(context, device, properties=profiling | properties)
        self._pending: list[cl.Event] = []
        self._timed: list[cl.Event] | None = None

    def track(self, event: cl.Event) -> None:
        self._pending.append(event)
        if self._timed is not None:
            self._timed.append(event)

    def launch(self, kernel: int | None, dimensions: int, *sizes: object) -> None:
        """Call ``clEnqueueNDRangeKernel`` with the offset, global and local size as they are."""
        event = ctypes.c_void_p()
        arguments = kernel, dimensions, *sizes, 0, None, ctypes.byref(event)
        raw.call("clEnqueueNDRangeKernel", self.handle.int_ptr, *arguments)
        if event.value:
            self.track(cl.Event.from_int_ptr(event.value, False))

    @driver_errors()
    def last_status(self) -> int:
        """Flush, and return how far the last command has come, without waiting for it."""
        self.handle.flush()
        return int(self._pending[-1].command_execution_status) if self._pending else 0

    @driver_errors()
    def finish(self) -> None:
        """Wait for every command, and raise the status of the first that failed."""
        events, self._pending = self._pending, []
        self.handle.finish()
        for event in events:
            if (status := event.command_execution_status) > 0:
                event.wait()  # rusticl 22.3 returns early from clFinish, which one check reports.
            elif status < 0:
                raise DriverError("an enqueued command", status)

    @driver_errors()
    def time(self, enqueue: Callable[[], object]) -> float:
        """Return the seconds from the start of the first command to the end of the last."""
        self.finish()
        events = self._timed = []
        try:
            enqueue()
        finally:
            self._timed = None
        self.finish()
        if not events:
            raise InputError("there is nothing to time: no command was enqueued")
        return float(events[-1].profile.end - events[0].profile.start) * 1e-9
