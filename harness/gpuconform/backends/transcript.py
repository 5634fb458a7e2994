"""A script that grows by a statement before each driver call, so that a crash leaves it whole."""

import base64
import itertools
import re
import sys
import threading
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from gpuconform.errors import InputError

MOST_DATA_BYTES = 64 * 2**20
CALLS = "# The calls"
"""The line between a script's helpers and its calls."""
REFUSED = "# The driver returned "
"""It begins the line after a call that failed."""
Bytes = NDArray[np.uint8]


class ExportError(InputError):
    """A check makes a call, or moves an amount of data, that a script cannot hold."""


class WrongElement(NamedTuple):
    """The element that failed a check: a view of it, and what it should have been."""

    view: NDArray[Any]
    expected: complex
    bound: float | None
    """``None`` where only the same bits are right."""


class Complaint(NamedTuple):
    """What a failure says, other than an element."""

    status: int = 0
    is_of_status: bool = False
    """Whether the fault is that a call gave ``status``."""
    actual: str = ""
    """What the check got."""


@dataclass
class _Region:
    """Host memory that the driver reads or writes, and what the script's copy of it holds."""

    name: str
    memory: Bytes
    checksum: int
    mapped: bool = False
    in_flight: bool = True
    written_by_driver: bool = False

    def offset_of(self, address: int) -> int | None:
        offset = address - self.memory.ctypes.data
        return offset if 0 <= offset < self.memory.nbytes else None


class Transcript:
    def __init__(self, file: TextIO) -> None:
        self._file, self._writing = file, threading.Lock()
        self._numbers = itertools.count(1)
        self._regions: list[_Region] = []
        self._statuses: list[int] = []
        self._questions: list[tuple[bytes, str]] = []
        self._data_bytes = 0

    def write(self, statement: str) -> None:
        """Add a line. Calls that come after the check, and so after the file, are left out."""
        with self._writing:
            if not self._file.closed:
                print(statement, file=self._file, flush=True)

    def insert(self, statement: str, before: str) -> None:
        """Add a line ahead of one that is written already."""
        with self._writing:
            if not self._file.closed:
                text = Path(self._file.name).read_text(encoding="utf-8")
                self._file.seek(0)
                self._file.write(text.replace(f"{before}\n", f"{statement}\n{before}\n", 1))
                self._file.flush()

    def new_name(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def call(self, target: str, expression: str, perform: Callable[[], Any], waits: bool) -> Any:
        """Write a call, then make it. ``waits`` says that host memory is settled after it."""
        for region in self._regions:
            if region.mapped and not region.in_flight:
                self._copy_host_changes(region)
        self.write(f"{target}attempt(lambda: {expression})")
        self._statuses.append(0)
        try:
            return perform()
        except Exception as error:
            self._statuses[-1] = getattr(error, "status", None) or getattr(error, "code", 0)
            self.write(f"{REFUSED}{self._statuses[-1]}")
            raise
        finally:
            if waits:
                self._settle()

    def literal(self, data: bytes) -> str:
        if len(data) <= 64:
            return repr(data)
        self._data_bytes += len(packed := zlib.compress(data, 1))
        if self._data_bytes > MOST_DATA_BYTES:
            raise ExportError(
                f"the check moves over {MOST_DATA_BYTES >> 20} MiB: too much to export"
            )
        return f"unpack({base64.b85encode(packed).decode()!r})"

    def text(self, text: str) -> str:
        """Return an expression for a text. A program gets lines of its own, to stay readable."""
        if "\n" not in text:
            return repr(text)
        name = self.new_name("source")
        lines = [f"    {line!r}" for line in text.splitlines(keepends=True)]
        self.write("\n".join([f"{name} = (", *lines, ")"]))
        return name

    def host(self, array: NDArray[Any]) -> str:
        """Return the script's expression for a contiguous host array that a call is given."""
        region, offset = self._find(array.ctypes.data) or (self._adopt(array), 0)
        if offset + array.nbytes > region.memory.nbytes:
            region, offset = self._adopt(array), 0
        if not region.in_flight:
            self._copy_host_changes(region)
        region.in_flight = True
        whole = array.nbytes == region.memory.nbytes
        return region.name if whole else f"{region.name}[{offset}:{offset + array.nbytes}]"

    def host_address(self, address: int) -> str | None:
        found = self._find(address)
        return found and f"{found[0].name}.ctypes.data + {found[1]}"

    def mapped(self, name: str, array: NDArray[Any], settled: bool = False) -> None:
        """Follow memory that the driver handed out, which the check may write at any time."""
        memory = _as_bytes(array)
        checksum = zlib.crc32(memory.data) if settled else -1
        self._regions.append(_Region(name, memory, checksum, mapped=True, in_flight=not settled))

    def forget(self, name: str) -> None:
        """Stop following mapped memory, which is about to go."""
        for region in [region for region in self._regions if region.name == name]:
            self._copy_host_changes(region)
            self._regions.remove(region)

    def question(self, answer: bytes, statement: str) -> None:
        """Offer a query as the test for the fault, with the answer that it got."""
        self._questions.append((answer, statement))

    def finish(self, wrong: WrongElement | None, complaint: Complaint | None = None) -> None:
        """End with the narrowest test for the fault: of an element, a status or a query's answer.

        Where none of them is to blame alone, the test is of every output and status.
        """
        status, is_of_status, words = complaint or Complaint()
        if wrong and wrong.view.dtype.kind in "iufc" and (found := self._source_of(wrong.view)):
            (region, offset), dtype = found, wrong.view.dtype.name
            element = f"{region.name}[{offset}:{offset + wrong.view.nbytes}].view({dtype!r})[0]"
            kind = f"np.{dtype}" if wrong.bound is None else "complex"
            expected = f"{kind}('{wrong.expected!s}')"
            if wrong.bound is None:
                self.write(f"judge_element({element}, {expected})")
            else:
                self.write(f"judge_bound({element}, {expected}, float('{wrong.bound}'))")
        elif is_of_status and (not status or status in self._statuses):
            self.write(f"judge_status({status})")
        elif quoted := [text for answer, text in self._questions if _is_quoted(answer, words)]:
            self.write("\n".join([*dict.fromkeys(quoted), "conclude(not answers_differ)"]))
        else:
            self._judge_everything()

    def _judge_everything(self) -> None:
        outputs = [r for r in self._regions if r.written_by_driver and not r.mapped]
        for _, statement in () if outputs else self._questions:
            self.write(statement)
        refusals = {call: status for call, status in enumerate(self._statuses) if status}
        checksums = ", ".join(f"({region.name}, {region.checksum})" for region in outputs)
        self.write(f"judge_answers({refusals}, [{checksums}])")

    def _source_of(self, view: NDArray[Any]) -> tuple[_Region, int] | None:
        """Find an element: where it is, or else the one place that it can be a copy of."""
        if (found := self._find(view.ctypes.data)) or view.nbytes < 4:
            return found
        outputs = [(r, r.memory.tobytes()) for r in self._regions if r.written_by_driver]
        holders = [(region, data) for region, data in outputs if view.tobytes() in data]
        if holders and holders[-1][1].count(view.tobytes()) == 1:
            return holders[-1][0], holders[-1][1].index(view.tobytes())
        return None

    def _find(self, address: int) -> tuple[_Region, int] | None:
        offsets = ((region, region.offset_of(address)) for region in reversed(self._regions))
        return next(((region, at) for region, at in offsets if at is not None), None)

    def _adopt(self, array: NDArray[Any]) -> _Region:
        """Follow an array. Holding it keeps its address from being given to another."""
        memory = _as_bytes(array)
        region = _Region(self.new_name("host"), memory, zlib.crc32(memory.data))
        self.write(f"{region.name} = host_memory({self.literal(memory.tobytes())})")
        self._regions.append(region)
        return region

    def _copy_host_changes(self, region: _Region) -> None:
        if (checksum := zlib.crc32(region.memory.data)) != region.checksum:
            region.checksum = checksum
            self.write(f"{region.name}[:] = host_memory({self.literal(region.memory.tobytes())})")

    def _settle(self) -> None:
        """What changed in memory that the driver was given is the driver's doing."""
        for region in self._regions:
            if region.in_flight or region.mapped:
                checksum = zlib.crc32(region.memory.data)
                region.written_by_driver |= checksum != region.checksum
                region.checksum, region.in_flight = checksum, False


def _as_bytes(array: NDArray[Any]) -> Bytes:
    return array.reshape(-1).view(np.uint8)


def _is_quoted(answer: bytes, words: str) -> bool:
    """Tell whether a query's answer, as a number or as a text, is what a check says it got."""
    number = [str(int.from_bytes(answer, sys.byteorder))] * (len(answer) in (4, 8))
    text = answer.rstrip(b"\0").decode(errors="replace")
    forms = number + [text] * (bool(text) and text.isprintable())
    return any(re.search(rf"(?<![\w.]){re.escape(form)}(?![\w.])", words) for form in forms)
