"""Lives of driver objects. Each function prepares one, and returns it to be repeated."""

from collections.abc import Callable

import numpy as np

from gpuconform.backends import KernelDevice
from gpuconform.backends.runtime import runtime_of
from gpuconform.checks import OpenCLDevice
from gpuconform_suite.shared.advance import SOURCE, Advance

Cycle = Callable[[], object]
BUFFER_BYTES = 2**16


def buffer(device: KernelDevice) -> Cycle:
    data = np.ones(BUFFER_BYTES, np.uint8)
    return lambda: device.upload(data).release()


def sub_buffer(device: KernelDevice) -> Cycle:
    parent, data = device.allocate(BUFFER_BYTES), np.ones(64, np.uint8)
    return lambda: parent.view(device.view_alignment, data.size).write(data)


def pinned_memory(device: KernelDevice) -> Cycle:
    def cycle() -> None:
        runtime_of(device).pinned(4096).fill(1)
        device.synchronize()

    return cycle


def transfer(device: KernelDevice) -> Cycle:
    data = np.ones(4096, np.uint8)
    first, second = device.upload(data), device.upload(data)

    def cycle() -> None:
        first.write(data)
        first.fill(b"\1")
        second.copy_from(first)
        second.read_into(data)

    return cycle


def mapping(device: OpenCLDevice) -> Cycle:
    memory = device.upload(np.ones(4096, np.uint8))
    stream = device.runtime.blocking_stream()

    def cycle() -> None:
        stream.unmap(stream.map(memory, "WRITE", 0, memory.nbytes))
        stream.finish()

    return cycle


def launch(device: KernelDevice) -> Cycle:
    loaded, state = device.kernel(SOURCE, "advance"), device.upload(np.zeros(1, np.uint32))

    def cycle() -> None:
        Advance(1).run(loaded, state, state)
        device.synchronize()

    return cycle


def stream_and_event(device: KernelDevice) -> Cycle:
    memory = device.allocate(64)

    def cycle() -> None:
        with runtime_of(device).stream() as stream:
            stream.fill(memory, b"\1", 0, memory.nbytes)
            stream.mark().wait()

    return cycle


def kernel(device: OpenCLDevice) -> Cycle:
    built = device.kernel(SOURCE, "advance").program
    return lambda: device.runtime.create_and_release_kernel(built, "advance")


def program(device: KernelDevice) -> Cycle:
    """From a binary, since compilers keep caches that take thousands of builds to level off."""
    binary = device.kernel(SOURCE, "advance").program.binary()
    if device.loads_lazily:
        return lambda: device.build(device.binary_format, binary).kernel("advance")
    return lambda: device.build(device.binary_format, binary)
