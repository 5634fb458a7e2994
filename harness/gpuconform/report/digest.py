"""Reading many runs without decoding the same passed checks, and every sample, again and again.

A run stores ``digest.json`` beside its reports. It is only a short cut: an entry counts for the
very bytes that it was made from, and any other report is read whole.
"""

import hashlib
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from gpuconform import __version__
from gpuconform.report import store
from gpuconform.report.figures import process_figures
from gpuconform.report.model import Benchmark, CheckResult, DeviceReport
from gpuconform.report.store import Run

DIGEST = "digest.json"
_MOST_KEPT = 32


@dataclass(eq=False)
class Passes:
    """A report's checks that simply passed, less what only a reader sees, such as their seconds."""

    key: str
    results: list[CheckResult | None]
    """In the report's order. ``None`` stands for each of its other checks."""


class DigestedRun(NamedTuple):
    rest: Run
    """Its reports lack their ``passes``, and may have only the figure of each process."""
    passes: list[Passes]
    """For each report. Equal ones are mostly one object, which must not be changed."""


class _Entry(msgspec.Struct):
    checksum: int
    passes: str
    rest: msgspec.Raw


_known: dict[str, Passes] = {}


def save_digest(folder: Path) -> None:
    """Digest the reports as they are stored."""
    entries = {}

    def digested(data: bytes, path: Path) -> DeviceReport:
        report = store.decode_report(data, path)
        passes = _take_passes(report)
        report.benchmarks = list(map(_condensed, report.benchmarks))
        entry = entries[path.name] = _Entry(0, passes.key, msgspec.Raw(msgspec.json.encode(report)))
        entry.checksum = _checksum(entry, data)
        return report

    store.load_run(folder, digested)
    store.write_atomically(folder / DIGEST, msgspec.json.encode(entries))


def load_digested(folder: Path) -> DigestedRun:
    entries: dict[str, _Entry] = {}
    with suppress(OSError, ValueError, RecursionError):
        entries = msgspec.json.decode((folder / DIGEST).read_bytes(), type=dict[str, _Entry])
    found: dict[str, Passes] = {}

    def read(data: bytes, path: Path) -> DeviceReport:
        entry = entries.get(path.name)
        if not (entry and entry.passes in _known and entry.checksum == _checksum(entry, data)):
            return store.decode_report(data, path)
        report = store.decode_report(bytes(entry.rest), path)
        found[report.device.id] = _known[entry.passes]
        return report

    run = store.load_run(folder, read)
    return DigestedRun(run, [found.get(r.device.id) or _take_passes(r) for r in run.devices])


def _checksum(entry: _Entry, report: bytes) -> int:
    """Another version may digest otherwise."""
    own = zlib.crc32(entry.rest, zlib.crc32(f"{__version__} {entry.passes} {len(report)}".encode()))
    return zlib.crc32(report, own)


def _take_passes(report: DeviceReport) -> Passes:
    """Move the simple passes out of a report.

    Users' checks have details that are judged, and observations of links name each GPU's peers.
    """
    timed = {benchmark.check_id for benchmark in report.benchmarks if benchmark.primary}
    is_regular = len({each.id for each in report.checks}) == len(report.checks)
    results: list[CheckResult | None] = []
    others = []
    for each in report.checks:
        is_simple = is_regular and each.outcome == "pass" and each.area != "custom"
        is_simple = is_simple and not (each.observations and each.area == "interconnect")
        has_parts = each.sub_cases or each.outputs or each.artifacts
        if is_simple and not (has_parts or each.missing or each.id in timed):
            each.seconds, each.stderr = 0.0, ""
            each.details.clear()
            results.append(each)
        else:
            results.append(None)
            others.append(each)
    report.checks = others
    key = hashlib.sha256(msgspec.json.encode(results)).hexdigest()
    _known[key] = _known.pop(key, Passes(key, results))
    if len(_known) > _MOST_KEPT:
        del _known[next(iter(_known))]
    return _known[key]


def _condensed(benchmark: Benchmark) -> Benchmark:
    """Keep one sample of each process, where that gives the same figures."""
    figures = process_figures(benchmark)
    short = replace(benchmark, samples=[[each] if each else [] for each in figures])
    is_same = not benchmark.is_size and any(figures) and process_figures(short) == figures
    return short if is_same else benchmark
