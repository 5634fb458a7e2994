"""One pass over a file in which the formats, and other lines, may be mixed."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from typing import TextIO

from gpuconform.errors import InputError
from gpuconform.gemm.workload import nvidia, rocblas, tunable
from gpuconform.gemm.workload.calls import (
    Call,
    Fields,
    UnusableError,
    call_from,
    integer,
    operations_of,
)
from gpuconform.gemm.workload.table import Header, write_table
from gpuconform.gemm.workload.tally import Tally
from gpuconform.inputs import as_path
from gpuconform_fixtures import ROOT

SELECTED = 12
LARGEST_FOOTPRINT = 2**40
"""No device holds this much. Each skips what is too large for it."""
MOST_RECORDS = 100_000
"""Different ones. Checking each takes far longer than counting it again."""
_LONGEST_LINE = 8192


@dataclass(frozen=True)
class Workload:
    path: Path
    selected: list[Call]
    """The most expensive distinct problems, dearest first."""
    tally: Tally

    def summary(self) -> str:
        tally = self.tally
        distinct = f"{len(tally.problems)} distinct problems"
        lines = [
            f"{self.path.name}: {tally.calls} GEMM calls, {distinct}. "
            f"These {len(self.selected)} hold {self.share(self.selected)} of the operations:",
            *(f"  {times} × {problem.label}" for problem, times in self.selected),
        ]
        if tally.uncounted:
            lines.append(f"The share leaves out {tally.uncounted} records of unreadable size.")
        lines += [f"Assumed {times} ×: {what}" for what, times in tally.assumed.items()]
        return "\n".join([*lines, *_passed_over(tally)])

    def share(self, calls: Iterable[Call]) -> str:
        """Return the percentage of all operations that these calls hold, never rounded to 100."""
        percent = 100 * sum(call.cost for call in calls) / self.tally.flops
        return f"{math.floor(percent)}%" if percent >= 10 else f"{Decimal(f'{percent:.1g}'):f}%"

    def save(self, path: Path) -> None:
        """Write the selection as a CSV file that reads back the same, and at once."""
        write_table(path, self.selected)


def read_workload(path: Path, most: int = SELECTED) -> Workload:
    """Raise ``InputError`` if the file cannot be read, or holds no usable GEMM."""
    path = as_path("path", path)
    reader = _Reader()
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            reader.read(file)
    except OSError as error:
        raise InputError(f"cannot read the workload {path}: {error.strerror}") from None
    if not reader.tally.problems:
        message = (
            f"{path} holds no usable GEMM. Expected, in UTF-8: a log of rocBLAS, hipBLASLt, cuBLAS "
            "or cuBLASLt, a TunableOp file, or a CSV file with the columns m, n and k."
        )
        raise InputError("\n".join([message, *_passed_over(reader.tally)]))
    return Workload(path, reader.tally.most_expensive(most), reader.tally)


def default_workload() -> Workload:
    """Return the shipped selection from Baidu Research's DeepBench, whole."""
    return read_workload(ROOT / "shapes" / "deepbench-gemm.csv", most=100)


class _Reader:
    def __init__(self) -> None:
        self.tally = Tally()
        self._record: nvidia.Record | None = None
        self._header: Header | None = None
        self._sums = [0, 0, 0]
        self._known: dict[str, Call | UnusableError] = {}

    def read(self, file: TextIO) -> None:
        for number, line in _joined(_lines(file)):
            if line is None:
                self.tally.pass_over(number, f"the line is over {_LONGEST_LINE} characters long")
            elif line and not self._take_log_line(number, line):
                self._take_other_line(number, line)
        self._close_record()

    def _take_log_line(self, number: int, line: str) -> bool:
        if "i!" in line and self._take_record_line(number, line):
            return True
        if "rocblas-bench" in line:
            self._count(number, partial(_bench_fields, line[line.find("rocblas-bench") :]))
        elif "hipblaslt-bench" in line:
            command = line[line.find("hipblaslt-bench") :]
            self._count(number, partial(_hipblaslt_bench_fields, command))
        elif "rocblas_function" in line or "function: matmul" in line:
            self._count(number, partial(rocblas.profile_fields, line))
        elif "blaslt]" in line and nvidia.MATMUL.search(line):
            self._count(number, partial(nvidia.matmul_fields, line))
        elif "rocblas_" in line and (trace := rocblas.TRACE.search(line)):
            self._count(number, partial(rocblas.trace_fields, line[trace.start() :]))
        elif "tunableop_" in line and ".csv" not in line:
            self._count(number, partial(tunable.fields, line))
        else:
            return bool(tunable.VALIDATOR.match(line))
        return True

    def _take_record_line(self, number: int, line: str) -> bool:
        if self._record and (argument := nvidia.RECORD_LINE.search(line)):
            self._record.add(*argument.groups())
        elif start := nvidia.RECORD_START.search(line):
            self._close_record()
            self._record = nvidia.Record(start[1], number)
        return self._record is not None

    def _take_other_line(self, number: int, line: str) -> None:
        if header := Header.parse(line):
            self._header, self._sums = header, [0, 0, 0]
            if unknown := header.misunderstood:
                raise InputError(
                    f"the column {unknown[0]!r} on line {number} of the workload looks like a "
                    "transpose, type or batch, but is not understood: call it trans_a, trans_b, "
                    "type or batch, or remove it"
                )
            for title in header.ignored:
                self.tally.pass_over(number, f"the column {title!r} is not used")
        elif self._header and not line.startswith("#"):
            if fields := self._count(number, partial(self._row, self._header, line)):
                empty = self._header.left_empty(fields)
                self.tally.assumed.update(f"the default for an empty {title!r}" for title in empty)
        else:
            self.tally.pass_over(number, "the line is no GEMM record", line)

    def _row(self, header: Header, line: str) -> Fields:
        """A total with no label shows by its sizes, and by the cells that it leaves empty."""
        fields = header.fields(line)
        sizes = [
            int(text) if (text := fields.get(n, "")).isdecimal() and len(text) < 19 else -1
            for n in "mnk"
        ]
        if sizes == self._sums and header.left_empty(fields) and self.tally.calls > 1:
            raise UnusableError("the row sums up others", line)
        self._sums = [total + size for total, size in zip(self._sums, sizes, strict=True)]
        return fields

    def _call(self, fields: Fields) -> Call:
        once = {name: text for name, text in fields.items() if name != "count"}
        if (known := self._known.get(key := repr(once))) is None:
            if len(self._known) == MOST_RECORDS:
                raise InputError(
                    f"the workload has over {MOST_RECORDS:,} different GEMMs, of which only the "
                    f"{SELECTED} dearest would be run: give a part of it"
                )
            known = self._known[key] = _checked(once)
        if isinstance(known, UnusableError):
            raise known.with_traceback(None)
        if (times := integer(fields, "count") if "count" in fields else 1) < 1:
            raise UnusableError("nothing is multiplied")
        return Call(known.problem, times)

    def _close_record(self) -> None:
        if self._record:
            self._count(self._record.line_number, self._record.fields)

    def _count(self, number: int, parse: Callable[[], Fields]) -> Fields | None:
        """Count a record, and return its fields if it can be run."""
        fields = None
        try:
            fields = parse()
            self.tally.add(self._call(fields))
        except UnusableError as error:
            self.tally.pass_over(number, str(error), error.detail)
            if fields is not None:
                self.tally.drop(operations_of(fields))
            return None
        return fields


# Logs repeat a few calls many times.
_bench_fields = lru_cache(maxsize=2048)(rocblas.bench_fields)
_hipblaslt_bench_fields = lru_cache(maxsize=2048)(rocblas.hipblaslt_bench_fields)


def _checked(fields: Fields) -> Call | UnusableError:
    try:
        call = call_from(fields)
    except UnusableError as error:
        return error.with_traceback(None)
    if call.problem.footprint > LARGEST_FOOTPRINT:
        return UnusableError("the matrices span more than 1 TiB", call.problem.label)
    return call


def _joined(lines: Iterable[str | None]) -> Iterator[tuple[int, str | None]]:
    """Number the lines, and join a shell command that backslashes continue."""
    start, command = 0, ""
    for number, line in enumerate(lines, start=1):
        if command and line and "-bench" not in line and len(command) < _LONGEST_LINE:
            number, line = start, f"{command[:-1]} {line}"
        elif command:
            yield start, command
        start, command = (
            (number, line) if line and line[-1] == "\\" and "-bench" in line else (0, "")
        )
        if not command:
            yield number, line
    if command:
        yield start, command


def _lines(file: TextIO) -> Iterator[str | None]:
    """Yield each line in lower case, or ``None`` for one that is too long to hold."""
    while line := file.readline(_LONGEST_LINE):
        if len(line) < _LONGEST_LINE or line.endswith("\n"):
            yield unicodedata.normalize("NFKC", line).strip(" \n\ufeff").lower()
            continue
        while line and not line.endswith("\n"):
            line = file.readline(_LONGEST_LINE)
        yield None


def _passed_over(tally: Tally) -> list[str]:
    lines = [f"  {entry}" for entry in tally.passed_over.values()]
    return ["Passed over:", *lines] if lines else []
