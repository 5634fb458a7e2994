"""The ways in which bytes get from one kind of memory to another."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.backends.runtime import Bytes, Stream, runtime_of
from gpuconform.checks import backends, made_of, needs
from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform.target import DeviceClass
from gpuconform_suite.memory.patterns import Pattern, addressed, shifted
from gpuconform_suite.memory.places import (
    Kind,
    buffer,
    host_backed,
    managed,
    pageable,
    pinned,
    sub_buffer,
)
from gpuconform_suite.memory.programs import BYTES_PER_ITEM, COPY_BYTES
from gpuconform_suite.memory.spans import Span

# PoCL compiles a kernel anew for 65,536 work-items or more.
_BYTES_PER_LAUNCH = 2**15 * BYTES_PER_ITEM
_GROUP = 64
_MOST_SIMULATED_BYTES = 300
_SOURCE_DATA = addressed(2)


class Transfer(NamedTuple):
    device: KernelDevice
    stream: Any
    target: Any
    source: Any
    """Each route knows what its stream can do, and which ends are buffers or host arrays."""
    span: Span

    @property
    def host_target(self) -> Bytes:
        return np.asarray(self.target)[self.span.offset :][: self.span.nbytes]

    @property
    def host_source(self) -> Bytes:
        return np.asarray(self.source)[self.span.source_offset :][: self.span.nbytes]


def by_command(transfer: Transfer) -> None:
    nbytes, offset, source_offset, _ = transfer.span
    transfer.stream.copy(transfer.target, transfer.source, nbytes, offset, source_offset)


def by_blocking_write(transfer: Transfer) -> None:
    transfer.target.write(transfer.host_source, transfer.span.offset)


def by_blocking_read(transfer: Transfer) -> None:
    transfer.source.read_into(transfer.host_target, transfer.span.source_offset)


def by_kernel(transfer: Transfer) -> None:
    kernel = transfer.device.kernel(COPY_BYTES, "copy_bytes")
    group = min(_GROUP, kernel.group_size_limit)
    nbytes, offset, source_offset, _ = transfer.span
    for done in range(0, nbytes, _BYTES_PER_LAUNCH):
        count = min(_BYTES_PER_LAUNCH, nbytes - done)
        launch = Launch(Dim3(divide_ceil(count, group * BYTES_PER_ITEM)), Dim3(group))
        where = np.uint64(offset + done), np.uint64(source_offset + done), np.uint32(count)
        transfer.stream.launch(kernel, launch, transfer.target, transfer.source, *where)


def by_mapping_source(transfer: Transfer) -> None:
    stream, span = transfer.stream, transfer.span
    view = stream.map(transfer.source, "READ", span.source_offset, span.nbytes)
    stream.finish()
    transfer.host_target[:] = view
    stream.unmap(view)


def by_mapping_target(transfer: Transfer, access: str = "WRITE") -> None:
    """A plain write map takes in the tail too, which it must preserve."""
    stream, span = transfer.stream, transfer.span
    mapped = span.nbytes + (span.tail if access == "WRITE" else 0)
    view = stream.map(transfer.target, access, span.offset, mapped)
    stream.finish()
    view[: span.nbytes] = transfer.host_source
    stream.unmap(view)


class Route(NamedTuple):
    source: Kind
    move: Callable[[Transfer], None]
    target: Kind

    def is_slow_on(self, device: KernelDevice) -> bool:
        return device.device_class is DeviceClass.INTERPRETER and self.move is by_kernel

    def check(
        self, device: KernelDevice, spans: Iterable[Span], data: Pattern = _SOURCE_DATA
    ) -> None:
        """Require each span to arrive, with nothing around it touched."""
        if self.is_slow_on(device):
            spans = (
                span._replace(nbytes=span.nbytes % _MOST_SIMULATED_BYTES + 1) for span in spans
            )
        with runtime_of(device).stream() as stream:
            for span in spans:
                self._check_span(device, stream, span, data)

    def _check_span(self, device: KernelDevice, stream: Stream, span: Span, data: Pattern) -> None:
        source = self.source(device, span.source_offset + span.nbytes + span.tail)
        target = self.target(device, span.offset + span.nbytes + span.tail)
        source.paint(data)
        moved = shifted(data, source.start + span.source_offset)
        with target.changed_to(moved, span.offset, span.nbytes, f"the target of {span}"):
            self.move(Transfer(device, stream, target.memory, source.memory, span))
            stream.finish()
        source.release()
        target.release()


def _named(name: str, route: Route, *marks: pytest.MarkDecorator) -> Any:
    needed = [needs("int64"), made_of(COPY_BYTES)] if route.move is by_kernel else []
    return pytest.param(route, id=name, marks=[*marks, *needed])


_OPENCL = backends("opencl")
_MANAGED = backends("cuda"), needs("managed_memory")
_by_replacing_map = partial(by_mapping_target, access="WRITE_INVALIDATE_REGION")

MAIN_ROUTES = [
    _named("write", Route(pageable, by_blocking_write, buffer)),
    _named("read", Route(buffer, by_blocking_read, pageable)),
    _named("pinned_write", Route(pinned, by_command, buffer)),
    _named("pinned_read", Route(buffer, by_command, pinned)),
    _named("device_copy", Route(buffer, by_command, buffer)),
    _named("kernel", Route(buffer, by_kernel, buffer)),
    _named("map_read", Route(buffer, by_mapping_source, pageable), _OPENCL),
    _named("map_write", Route(pageable, by_mapping_target, buffer), _OPENCL),
]
OTHER_ROUTES = [
    _named("async_write", Route(pageable, by_command, buffer)),
    _named("async_read", Route(buffer, by_command, pageable)),
    _named("map_invalidate", Route(pageable, _by_replacing_map, buffer), _OPENCL),
    _named("sub_buffer_write", Route(pageable, by_command, sub_buffer), _OPENCL),
    _named("sub_buffer_read", Route(sub_buffer, by_command, pageable), _OPENCL),
    _named("sub_buffer_copy", Route(sub_buffer, by_command, sub_buffer), _OPENCL),
    _named("sub_buffer_kernel", Route(sub_buffer, by_kernel, sub_buffer), _OPENCL),
    _named("sub_buffer_map", Route(pageable, by_mapping_target, sub_buffer), _OPENCL),
    _named("host_ptr_kernel", Route(host_backed, by_kernel, host_backed), _OPENCL),
    _named("host_ptr_map", Route(host_backed, by_mapping_source, pageable), _OPENCL),
    _named("managed_kernel", Route(managed, by_kernel, managed), *_MANAGED),
    _named("managed_copy", Route(managed, by_command, managed), *_MANAGED),
]
