"""Taking down one launch, with its memory before and after, while the program waits."""

import struct
from dataclasses import dataclass

from gpuconform.backends.opencl.raw import as_text
from gpuconform.custom.recordings import (
    Argument,
    Image,
    KernelLaunch,
    Memory,
    Origin,
    Program,
    Unit,
    launch_id,
)
from gpuconform.recording.link import Caller, Scratch, UnrecordableError
from gpuconform.recording.opencl.sources import Lineage, Programs
from gpuconform.recording.spool import OVER_THE_LIMIT, Spool

_UNSET, _VALUE, _LOCAL, _MEMORY, _SAMPLER, _SHARED = range(6)
_MEM_TYPE, _MEM_FLAGS, _MEM_SIZE = 0x1100, 0x1101, 0x1102
_MEM_CONTEXT, _MEM_PARENT, _MEM_OFFSET = 0x1106, 0x1107, 0x1108
_BUFFER, _IMAGE_OF_BUFFER, _PIPE = 0x10F0, 0x10F6, 0x10F7
_KERNEL_NAME, _KERNEL_PROGRAM = 0x1190, 0x1194
_HIDDEN_FROM_HOST = 1 << 7 | 1 << 9
_NO_SOURCE = "its program came from a binary whose source was not seen: clear the program's cache"


@dataclass
class _Span:
    """The part of a memory object that a launch's arguments cover."""

    handle: int
    start: int
    end: int
    image: Image | None = None


class Follower:
    """Follows the OpenCL calls of all of a program's processes."""

    launchers = ("clEnqueueNDRangeKernel",)
    why_untold = "a user event was pending"

    def __init__(self) -> None:
        self._programs = Programs()

    def follow(self, caller: Caller) -> int:
        return self._programs.follow(caller)

    def name(self, caller: Caller) -> str:
        return as_text(caller.query("clGetKernelInfo", caller.arguments[1], _KERNEL_NAME))

    def capture(self, caller: Caller, spool: Spool) -> KernelLaunch:
        program = caller.number("clGetKernelInfo", caller.arguments[1], _KERNEL_PROGRAM)
        return _capture(caller, self.name(caller), self._programs.of(caller, program), spool)


def _capture(caller: Caller, name: str, lineage: Lineage, spool: Spool) -> KernelLaunch:
    if not lineage.units:
        raise UnrecordableError(_NO_SOURCE)
    queue, axes, waits = caller.arguments[0], caller.count(2), caller.count(6)
    offset, global_size, local_size = (caller.words(at, axes) for at in caller.arguments[3:6])
    arguments, spans = _arguments(caller)
    if sum(span.end - span.start for span in spans) > spool.most_bytes:
        raise UnrecordableError(OVER_THE_LIMIT)
    if waits:
        caller.call("clWaitForEvents", waits, caller.arguments[7])
    caller.call("clFinish", queue)
    before = [_read(caller, queue, span) for span in spans]
    caller.call("clEnqueueNDRangeKernel", *caller.arguments)
    caller.call("clFinish", queue)
    after = [_read(caller, queue, span) for span in spans]
    digests = spool.store(*before, *after, *(unit.code for unit in lineage.units))
    if digests is None:
        raise UnrecordableError(OVER_THE_LIMIT)
    units = [
        Unit(data=digest, options=unit.options, is_il=unit.is_il, constants=unit.constants)
        for unit, digest in zip(lineage.units, digests[2 * len(spans) :], strict=True)
    ]
    program = Program(units=units, link_options=lineage.link_options)
    layout = [(each.kind, each.size, each.memory) for each in arguments]
    return KernelLaunch(
        id=launch_id(name, [program, name, global_size, local_size, layout]),
        name=name,
        origin=_origin(caller, queue),
        program=program,
        global_size=global_size,
        local_size=local_size or None,
        offset=offset or None,
        arguments=arguments,
        memories=[
            Memory(size=span.end - span.start, before=old, after=new, image=span.image)
            for span, old, new in zip(spans, digests, digests[len(spans) :], strict=False)
        ],
    )


def _origin(caller: Caller, queue: int) -> Origin:
    device = caller.number("clGetCommandQueueInfo", queue, 0x1091)
    platform = caller.number("clGetDeviceInfo", device, 0x1031)
    name, driver, extensions = (
        as_text(caller.query("clGetDeviceInfo", device, each)) for each in (0x102B, 0x102D, 0x1030)
    )
    return Origin(
        platform=as_text(caller.query("clGetPlatformInfo", platform, 0x0902)),
        name=name,
        driver=driver,
        kind="cpu" if caller.number("clGetDeviceInfo", device, 0x1000) & 2 else "gpu",
        extensions=extensions.split(),
    )


def _arguments(caller: Caller) -> tuple[list[Argument], list[_Span]]:
    count, address = caller.more[3:]
    words, arguments = caller.words(address, 5 * count), []
    spans: list[_Span] = []
    for kind, size, value, handle, _ in zip(*[iter(words)] * 5, strict=True):
        if kind in (_UNSET, _SHARED):
            raise UnrecordableError("it takes shared virtual memory, or an extension's argument")
        if kind == _MEMORY:
            arguments.append(_memory(caller, handle, spans))
        elif kind == _SAMPLER:
            a, b, c = (caller.number("clGetSamplerInfo", handle, 0x1152 + i) for i in range(3))
            arguments.append(Argument(kind="sampler", sampler=(a, b, c)))
        elif kind == _LOCAL:
            arguments.append(Argument(kind="local", size=size))
        else:
            arguments.append(Argument(kind="value", value=caller.peek(value, size).hex()))
    for argument in (each for each in arguments if each.kind == "memory"):
        argument.offset -= spans[argument.memory].start
    return arguments, spans


def _memory(caller: Caller, handle: int, spans: list[_Span]) -> Argument:
    """Sub-buffers of one buffer share a span, so that they overlap in a replay as they did."""
    kind, size, parent, offset = (
        caller.number("clGetMemObjectInfo", handle, each)
        for each in (_MEM_TYPE, _MEM_SIZE, _MEM_PARENT, _MEM_OFFSET)
    )
    if kind in (_PIPE, _IMAGE_OF_BUFFER):
        raise UnrecordableError("it takes a pipe, or an image of a buffer")
    own = _Span(parent or handle, offset, offset + size)
    if kind != _BUFFER:
        own = _image(caller, handle, kind)
    span = next((each for each in spans if each.handle == own.handle), own)
    if span is own:
        spans.append(own)
    argument = Argument(
        kind="memory", memory=spans.index(span), offset=own.start, size=own.end - own.start
    )
    span.start, span.end = min(span.start, own.start), max(span.end, own.end)
    return argument


def _image(caller: Caller, handle: int, kind: int) -> _Span:
    order, channel_type = struct.unpack("2I", caller.query("clGetImageInfo", handle, 0x1110))
    element, width, height, depth, layers = (
        caller.number("clGetImageInfo", handle, 0x1110 + each) for each in (1, 4, 5, 6, 7)
    )
    extents = {"width": width, "height": height, "depth": depth, "layers": layers}
    image = Image(type=kind, channel_order=order, channel_type=channel_type, **extents)
    x, y, z = image.region
    return _Span(handle, 0, element * x * y * z, image)


def _read(caller: Caller, queue: int, span: _Span) -> bytes:
    size = span.end - span.start
    if span.image:
        box = struct.pack("6Q", 0, 0, 0, *span.image.region)
        where = Scratch(), Scratch(24), 0, 0, Scratch(len(box))
        return caller.call("clEnqueueReadImage", queue, span.handle, 1, *where, room=size, sent=box)
    if not caller.number("clGetMemObjectInfo", span.handle, _MEM_FLAGS) & _HIDDEN_FROM_HOST:
        arguments = queue, span.handle, 1, span.start, size, Scratch()
        return caller.call("clEnqueueReadBuffer", *arguments, room=size)
    context = caller.number("clGetMemObjectInfo", span.handle, _MEM_CONTEXT)
    copy, _ = caller.invoke("clCreateBuffer", context, 1, size)
    try:
        caller.call("clEnqueueCopyBuffer", queue, span.handle, copy, span.start, 0, size)
        caller.call("clFinish", queue)
        return _read(caller, queue, _Span(copy, 0, size))
    finally:
        caller.invoke("clReleaseMemObject", copy)
