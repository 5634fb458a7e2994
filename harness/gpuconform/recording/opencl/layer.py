"""Building ``layer.c``, and speaking with it inside the user's program."""

import os
import shlex
import socket
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuconform.errors import GpuconformError

SLOTS = 1 << 17
SHAPES = 32
"""The most that are recorded of one kernel."""
VARIANTS = 3
"""The most sets of scalar arguments that are recorded of one shape."""
_SLOT_WORDS = 3 + VARIANTS
_DONE, _PEEK, _CALL = range(3)
DISPATCH = {
    "clGetPlatformInfo": 1,
    "clGetDeviceInfo": 3,
    "clCreateCommandQueue": 9,
    "clGetCommandQueueInfo": 12,
    "clCreateBuffer": 14,
    "clCreateImage2D": 15,
    "clCreateImage3D": 16,
    "clReleaseMemObject": 18,
    "clGetMemObjectInfo": 20,
    "clGetImageInfo": 21,
    "clCreateSampler": 22,
    "clGetSamplerInfo": 25,
    "clCreateProgramWithSource": 26,
    "clCreateProgramWithBinary": 27,
    "clBuildProgram": 30,
    "clGetProgramInfo": 32,
    "clCreateKernel": 34,
    "clCreateKernelsInProgram": 35,
    "clSetKernelArg": 38,
    "clGetKernelInfo": 39,
    "clWaitForEvents": 41,
    "clFinish": 47,
    "clEnqueueReadBuffer": 48,
    "clEnqueueCopyBuffer": 50,
    "clEnqueueReadImage": 51,
    "clEnqueueNDRangeKernel": 59,
    "clEnqueueTask": 60,
    "clCreateFromGLBuffer": 66,
    "clCreateSubBuffer": 82,
    "clCreateUserEvent": 84,
    "clSetUserEventStatus": 85,
    "clCreateImage": 96,
    "clCreateProgramWithBuiltInKernels": 97,
    "clCompileProgram": 98,
    "clLinkProgram": 99,
    "clCreateFromGLTexture": 108,
    "clCreateCommandQueueWithProperties": 123,
    "clCreatePipe": 124,
    "clCreateSamplerWithProperties": 133,
    "clSetKernelArgSVMPointer": 134,
    "clCloneKernel": 137,
    "clCreateProgramWithIL": 138,
    "clSetProgramSpecializationConstant": 145,
    "clCreateBufferWithProperties": 146,
    "clCreateImageWithProperties": 147,
}
"""Places in ``cl_icd_dispatch``."""
_NAMES = {index: name for name, index in DISPATCH.items()}


class UnrecordableError(GpuconformError):
    """Says why something is left out of a recording."""


def install(folder: Path) -> Path:
    """Build the layer in the folder that ``GPUCONFORM_RECORDER`` will name, and return it."""
    with (folder / "slots").open("wb") as file:
        file.truncate(SLOTS * _SLOT_WORDS * 8)
    constants = DISPATCH | {"SLOTS": SLOTS, "SHAPES": SHAPES, "VARIANTS": VARIANTS}
    names = ",".join(f"{name}={value}" for name, value in constants.items())
    (folder / "constants.h").write_text(f"enum {{{names}}};\n")
    library, source = folder / "layer.so", Path(__file__).with_name("layer.c")
    command = [*shlex.split(os.environ.get("CC") or "cc"), "-O1", "-shared", "-fPIC", "-pthread"]
    command += ["-include", str(folder / "constants.h"), str(source), "-o", str(library), "-ldl"]
    try:
        subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError) as error:
        why = getattr(error, "stderr", b"").decode(errors="replace")[-300:] or error
        raise UnrecordableError(f"recording it takes a C compiler, `cc` or $CC: {why}") from None
    return library


def launch_counts(folder: Path) -> dict[int, int]:
    """Return the launches by slot. Slot 0 has those that found no other."""
    counts = np.fromfile(folder / "slots", np.uint64)[1::_SLOT_WORDS]
    return {int(slot): int(counts[slot]) for slot in np.flatnonzero(counts)}


@dataclass(frozen=True)
class Scratch:
    """As an argument, an address within the memory that goes with a remote call."""

    offset: int = 0


class Caller:
    """A thread of the program, which waits in a hooked call until it gets its answer."""

    def __init__(self, link: socket.socket) -> None:
        self._link = link
        credentials = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self.pid: int = struct.unpack("3i", credentials)[0]
        news: tuple[int, ...] = struct.unpack("16Q", self._receive(128))
        self.function, self.result = _NAMES[news[0]], news[1]
        self.arguments, self.more = news[2:11], news[11:]

    def count(self, index: int) -> int:
        """Return an argument of 32 bits."""
        return self.arguments[index] & 0xFFFFFFFF

    def answer(self, value: int) -> None:
        self._request(_DONE, value)

    def peek(self, address: int, size: int = 0) -> bytes:
        """Read the program's memory: without a size, a C string."""
        if not address:
            return b""
        self._request(_PEEK, address, size)
        return self._receive(self._word())

    def words(self, address: int, count: int) -> list[int]:
        data = self.peek(address, 8 * count) if count else b""
        return list(struct.unpack(f"{len(data) // 8}Q", data))

    def invoke(
        self, name: str, *arguments: int | Scratch, room: int = 0, sent: bytes = b""
    ) -> tuple[int, bytes]:
        """Call the driver, and return its result with the scratch memory."""
        mask = sum(isinstance(each, Scratch) << place for place, each in enumerate(arguments))
        words = [each.offset if isinstance(each, Scratch) else each for each in arguments]
        self._request(_CALL, DISPATCH[name], len(sent) + room, len(sent), mask, *words)
        self._link.sendall(sent)
        return self._word(), self._receive(len(sent) + room)[len(sent) :]

    def call(self, name: str, *arguments: int | Scratch, room: int = 0, sent: bytes = b"") -> bytes:
        result, data = self.invoke(name, *arguments, room=room, sent=sent)
        if status := result & 0xFFFFFFFF:
            raise UnrecordableError(f"{name} returned {status - (1 << 32)}")
        return data

    def query(self, name: str, handle: int, parameter: int) -> bytes:
        size = int.from_bytes(self.call(name, handle, parameter, 0, 0, Scratch(), room=8), "little")
        return self.call(name, handle, parameter, size, Scratch(), room=size) if size else b""

    def number(self, name: str, handle: int, parameter: int) -> int:
        return int.from_bytes(self.query(name, handle, parameter), "little")

    def _request(self, *words: int) -> None:
        self._link.sendall(struct.pack("16Q", *words, *[0] * (16 - len(words))))

    def _word(self) -> int:
        return int.from_bytes(self._receive(8), "little")

    def _receive(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (more := self._link.recv(min(size - len(data), 1 << 22))):
                raise UnrecordableError("the program ended during it")
            data += more
        return bytes(data)
