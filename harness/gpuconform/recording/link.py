"""Building hooks around ``link.h``, and speaking with them inside the user's program."""

import ctypes
import os
import re
import shlex
import socket
import struct
import subprocess
import sys
from collections.abc import Mapping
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


class UnrecordableError(GpuconformError):
    """Says why something is left out of a recording."""


def build(library: Path, indices: Mapping[str, int], *inputs: str | Path) -> None:
    """Compile a library, whose source may name these functions' indices and the limits."""
    constants = {**indices, "SLOTS": SLOTS, "SHAPES": SHAPES, "VARIANTS": VARIANTS}
    names = ",".join(f"{name}={value}" for name, value in constants.items())
    header = library.with_suffix(".h")
    header.write_text(f"enum {{{names}}};\n")
    command = [*shlex.split(os.environ.get("CC") or "cc"), "-O1", "-shared", "-fPIC", "-pthread"]
    command += ["-D_GNU_SOURCE", *map(str, ["-include", header, *inputs, "-o", library]), "-ldl"]
    try:
        subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError) as error:
        why = getattr(error, "stderr", b"").decode(errors="replace")[-300:] or error
        raise UnrecordableError(f"recording it takes a C compiler, `cc` or $CC: {why}") from None


def library_named(name: str, variables: dict[str, str]) -> Path | None:
    """Have the dynamic linker say what it would load, which runs none of its code."""
    listing = subprocess.run(
        [sys.executable],
        env=variables | {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": name},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    found = re.search(rf"{name} => (.+) \(0x", os.fsdecode(listing.stdout))
    return Path(found[1]).resolve() if found else None


def prepend(variables: dict[str, str], name: str, path: Path) -> None:
    variables[name] = os.pathsep.join(filter(None, [str(path), variables.get(name)]))


def create_slots(folder: Path) -> None:
    with (folder / "slots").open("wb") as file:
        file.truncate(SLOTS * _SLOT_WORDS * 8)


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

    def __init__(self, link: socket.socket, indices: Mapping[str, int]) -> None:
        self._link, self._indices = link, indices
        credentials = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self.pid: int = struct.unpack("3i", credentials)[0]
        news: tuple[int, ...] = struct.unpack("16Q", self._receive(128))
        self.function = next(name for name, index in indices.items() if index == news[0])
        self.result = news[1]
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
        """Call the driver, and return its result with the scratch memory, which begins as sent."""
        mask = sum(isinstance(each, Scratch) << place for place, each in enumerate(arguments))
        words = [each.offset if isinstance(each, Scratch) else each for each in arguments]
        self._request(_CALL, self._indices[name], len(sent) + room, len(sent), mask, *words)
        self._link.sendall(sent)
        return self._word(), self._receive(len(sent) + room)

    def call(self, name: str, *arguments: int | Scratch, room: int = 0, sent: bytes = b"") -> bytes:
        result, data = self.invoke(name, *arguments, room=room, sent=sent)
        if status := ctypes.c_int32(result).value:
            raise UnrecordableError(f"{name} returned {status}")
        return data[len(sent) :]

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
