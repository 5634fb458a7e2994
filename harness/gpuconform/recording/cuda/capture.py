"""Taking down one CUDA launch, with its memory before and after, while the program waits."""

import hashlib
import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from gpuconform.custom.recordings import Argument, CudaLaunch, Memory, Origin, launch_id
from gpuconform.recording.cuda import code, shim
from gpuconform.recording.link import Caller, Scratch, UnrecordableError
from gpuconform.recording.spool import OVER_THE_LIMIT, Spool

OF_A_LIBRARY = "it is built into a program or a library, such as cuBLAS or CUB"
_LOWEST_ADDRESS, _HIGHEST_ADDRESS = 1 << 32, 1 << 48
_HOST_ADDRESSES = range(0x5000 << 32, 0x8000 << 32)
_NEAR = 1 << 40
"""A process's allocations lie this near to each other."""
_MOST_SUSPECTS = 64
_MOST_SHARE = 0.9
"""Of a recording's size. A pool's blocks are large, and PyTorch's operators are stored last."""
_MAJOR, _MINOR = 75, 76
_RELAXED = 2
_ATTRIBUTE = struct.Struct("<I4x3I52x")
_COOPERATIVE, _CLUSTER = 2, 4


@dataclass(frozen=True)
class _Code:
    """A module, or with a symbol one of its kernels."""

    image: bytes
    owner: int
    get_global: str
    symbol: str = ""
    sizes: tuple[int, ...] = ()


@dataclass(frozen=True)
class _Span:
    start: int
    size: int
    symbol: str = ""


class Follower:
    """Follows the CUDA calls of all of a program's processes."""

    launchers = shim.LAUNCHERS
    why_untold = "the program ended during it"

    def __init__(self) -> None:
        self._code: dict[tuple[int, int], _Code] = {}
        self._textures: dict[int, set[bytes]] = defaultdict(set)

    def follow(self, caller: Caller) -> int:
        """Take in a call that makes a handle. For a module, return its identity."""
        key, given = (caller.pid, caller.result), caller.arguments
        if "Load" in caller.function:
            image = _image(caller)
            is_library = "Library" in caller.function
            getter = "cuLibraryGetGlobal" if is_library else "cuModuleGetGlobal_v2"
            self._code[key] = _Code(image, caller.result, getter)
            return int.from_bytes(hashlib.sha256(image).digest()[:8])
        if "Object" in caller.function:
            self._textures[caller.pid].add(caller.result.to_bytes(8, "little"))
        elif found := self._code.get((caller.pid, given[1])):
            is_alias = caller.function in ("cuLibraryGetModule", "cuKernelGetFunction")
            self._code[key] = found if is_alias else _kernel(caller, found)
        return 0

    def name(self, caller: Caller) -> str:
        symbol = caller.peek(caller.arguments[4]).decode(errors="replace")
        return code.plain_name(symbol) or "unnamed kernels"

    def capture(self, caller: Caller, spool: Spool) -> CudaLaunch:
        handle, _, stream, parameters = caller.arguments[:4]
        if not (caller.more[3] and (kernel := self._code.get((caller.pid, handle)))):
            raise UnrecordableError(OF_A_LIBRARY)
        if kernel.sizes and not parameters:
            raise UnrecordableError("its arguments are packed into one buffer")
        values = list(map(caller.peek, caller.words(parameters, len(kernel.sizes)), kernel.sizes))
        if self._textures[caller.pid].intersection(values):
            raise UnrecordableError("it takes a texture or a surface")
        if any(caller.invoke("cuStreamIsCapturing", stream, Scratch(), room=4)[1]):
            raise UnrecordableError("it was captured in a CUDA graph")
        with _beside_captures(caller):
            return _capture(caller, kernel, values, spool)


def _image(caller: Caller) -> bytes:
    if caller.function not in ("cuModuleLoad", "cuLibraryLoadFromFile"):
        return code.peek(caller, caller.arguments[1])
    path = os.fsdecode(caller.peek(caller.arguments[1]))
    return Path(psutil.Process(caller.pid).cwd(), path).read_bytes()


def _kernel(caller: Caller, module: _Code) -> _Code:
    """Also tell the shim the sizes of its parameters, so that it can compare their values."""
    symbol = caller.peek(caller.arguments[2]).decode(errors="replace")
    if (sizes := code.parameter_sizes(module.image, symbol)) is None:
        ask = "cuKernelGetParamInfo" if "Library" in caller.function else "cuFuncGetParamInfo"
        sizes = []
        with suppress(UnrecordableError):  # One past the last.
            while True:
                given = caller.result, len(sizes), Scratch(), Scratch(8)
                sizes.append(struct.unpack("2Q", caller.call(ask, *given, room=16))[1])
        if not sizes:
            raise UnrecordableError("its parameters are unknown")
    packed = struct.pack(f"{len(sizes)}Q", *sizes)
    caller.call("noteSizes", caller.more[0], Scratch(), len(sizes), sent=packed)
    return _Code(module.image, module.owner, module.get_global, symbol, tuple(sizes))


@contextmanager
def _beside_captures(caller: Caller) -> Iterator[None]:
    """Otherwise waiting for one stream would spoil a graph that another is capturing."""

    def exchange(mode: int) -> int:
        sent = struct.pack("I", mode)
        _, old = caller.invoke("cuThreadExchangeStreamCaptureMode", Scratch(), sent=sent)
        return int.from_bytes(old, "little")

    old = exchange(_RELAXED)
    try:
        yield
    finally:
        exchange(old)


def _capture(caller: Caller, kernel: _Code, values: list[bytes], spool: Spool) -> CudaLaunch:
    stream, original = caller.arguments[2], caller.words(caller.arguments[5], 11)
    extents = struct.unpack("7I", caller.peek(caller.arguments[1], 28))
    is_cooperative, origin = _is_cooperative(caller, original), _origin(caller)
    spans: list[_Span] = []
    arguments = [_argument(caller, value, spans) for value in values]
    spans += _variables(caller, kernel)
    if sum(span.size for span in spans) > spool.most_bytes:
        raise UnrecordableError(OVER_THE_LIMIT)
    before = [_read(caller, stream, span) for span in spans]
    if any(_holds_addresses(caller, *each) for each in zip(before, spans, strict=True)):
        raise UnrecordableError("its memory holds addresses")
    caller.call(caller.function, *original)
    after = [_read(caller, stream, span) for span in spans]
    if (digests := spool.store(*before, *after, kernel.image, share=_MOST_SHARE)) is None:
        raise UnrecordableError(OVER_THE_LIMIT)
    name = code.plain_name(kernel.symbol)
    return CudaLaunch(
        # Without the code, in which a compiler leaves the names of temporary files.
        id=launch_id(name, [name, extents, kernel.sizes]),
        name=name,
        origin=origin,
        code=digests[-1],
        symbol=kernel.symbol,
        grid=extents[:3],
        block=extents[3:6],
        shared_bytes=extents[6],
        is_cooperative=is_cooperative,
        arguments=arguments,
        memories=[
            Memory(size=span.size, before=old, after=new, symbol=span.symbol)
            for span, old, new in zip(spans, digests, digests[len(spans) :], strict=False)
        ],
    )


def _is_cooperative(caller: Caller, original: list[int]) -> bool:
    if "Ex" not in caller.function:
        return "Cooperative" in caller.function
    address, count = struct.unpack("<40xQI", caller.peek(original[0], 52))
    listed = caller.peek(address, count * _ATTRIBUTE.size) if count else b""
    attributes = {kind: value for kind, *value in _ATTRIBUTE.iter_unpack(listed)}
    if max(attributes.get(_CLUSTER, [1])) > 1:
        raise UnrecordableError("it is launched in clusters")
    return bool(attributes.get(_COOPERATIVE, [0])[0])


def _origin(caller: Caller) -> Origin:
    def number(name: str, *arguments: int) -> int:
        return int.from_bytes(caller.call(name, Scratch(), *arguments, room=4), "little")

    device = number("cuCtxGetDevice")
    major, minor = (number("cuDeviceGetAttribute", each, device) for each in (_MAJOR, _MINOR))
    name = caller.call("cuDeviceGetName", Scratch(), 256, device, room=256).partition(b"\0")[0]
    return Origin(
        platform=f"sm_{major}{minor}",
        name=name.decode(errors="replace").strip(),
        driver=f"CUDA {number('cuDriverGetVersion')}",
        kind="gpu",
    )


def _allocation(caller: Caller, address: int) -> _Span | None:
    if not _LOWEST_ADDRESS <= address < _HIGHEST_ADDRESS:
        return None
    given = Scratch(), Scratch(8), address
    status, found = caller.invoke("cuMemGetAddressRange_v2", *given, room=16)
    return None if status & 0xFFFFFFFF else _Span(*struct.unpack("2Q", found))


def _argument(caller: Caller, value: bytes, spans: list[_Span]) -> Argument:
    """A word that points into an allocation is a pointer, alone or within a struct."""
    rest, pointers = bytearray(value), []
    for at in range(0, len(value) - 7, 8):
        address = int.from_bytes(value[at : at + 8], "little")
        if span := _allocation(caller, address):
            spans += [span] * (span not in spans)
            pointers.append((at, spans.index(span), address - span.start))
            rest[at : at + 8] = bytes(8)
        elif len(value) == 8 and address in _HOST_ADDRESSES:
            raise UnrecordableError("it takes the address of memory that CUDA did not allocate")
    return Argument(kind="value", value=rest.hex(), pointers=pointers)


def _variables(caller: Caller, kernel: _Code) -> Iterator[_Span]:
    for name in code.variables(kernel.image):
        sent = name.encode("latin1") + b"\0" * (8 - len(name) % 8)
        given = Scratch(len(sent)), Scratch(len(sent) + 8), kernel.owner, Scratch()
        status, found = caller.invoke(kernel.get_global, *given, room=16, sent=sent)
        start, size = struct.unpack("2Q", found[-16:])
        if not status & 0xFFFFFFFF and size > 1:
            yield _Span(start, size, name)


def _holds_addresses(caller: Caller, data: bytes, span: _Span) -> bool:
    """A replay would follow them into memory that is not its own."""
    words = np.frombuffer(data, np.uint64, len(data) // 8)
    near = words[(words > max(span.start - _NEAR, _LOWEST_ADDRESS)) & (words < span.start + _NEAR)]
    suspects = near[:: 1 + len(near) // _MOST_SUSPECTS]
    return any(_allocation(caller, int(each)) for each in suspects)


def _read(caller: Caller, stream: int, span: _Span) -> bytes:
    caller.call("cuStreamSynchronize", stream)
    return caller.call("cuMemcpyDtoH_v2", Scratch(), span.start, span.size, room=span.size)
