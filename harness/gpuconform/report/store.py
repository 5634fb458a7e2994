"""Reading and writing run folders."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from gpuconform.errors import InputError
from gpuconform.report.migrate import kind_of_verdict, migrate_run
from gpuconform.report.model import FORMAT, DeviceInfo, DeviceReport, RunInfo
from gpuconform.report.verdict import FleetVerdict, GateVerdict, HealthVerdict

Stored = TypeVar("Stored", bound=msgspec.Struct)
StoredVerdict = GateVerdict | FleetVerdict | HealthVerdict

_VERDICTS: dict[str, type[StoredVerdict]] = {
    "gate": GateVerdict,
    "fleet": FleetVerdict,
    "health": HealthVerdict,
}
WORKLOAD = "workload.csv"
"""The problems chosen from ``--workload``, kept in the run folder."""
_SAFE_NAME = re.compile(r"\w[\w.+-]*")


class ReportError(InputError):
    """A report cannot be read. The message names the file."""


@dataclass
class Run:
    """A run folder in memory."""

    folder: Path
    info: RunInfo
    devices: list[DeviceReport]

    @property
    def complete(self) -> bool:
        return self.info.complete and all(report.complete for report in self.devices)


class _Header(msgspec.Struct):
    format: int


class _OfDevice(msgspec.Struct):
    device: DeviceInfo


def decode_report(data: bytes, path: Path) -> DeviceReport:
    return decode(data, DeviceReport, path)


def load_run(
    folder: Path | str, read: Callable[[bytes, Path], DeviceReport] = decode_report
) -> Run:
    """Read a run. Only an unfinished one may lack a device's file."""
    folder = Path(folder)
    if folder.name == "run.json" and folder.is_file():
        folder = folder.parent
    info = load_info(folder)
    devices = []
    for device_id in info.expected_devices:
        path = _inside(folder / "devices", f"{device_id}.json")
        if info.complete or path.exists():
            devices.append(report := read(_read_bytes(path), path))
            if report.device.id != device_id or report.run_id not in ("", info.run_id):
                raise ReportError(f"{path} belongs to another run or device")
    migrate_run(folder, info, devices)
    return Run(folder, info, devices)


def load_verdict(path: Path) -> StoredVerdict:
    """Read the JSON that ``gate``, ``fleet`` or ``health`` wrote."""
    try:
        stored = msgspec.json.decode(_read_bytes(path), type=dict)
        kind = _VERDICTS.get(str(kind_of_verdict(stored)))
        if kind and stored.get("format") == FORMAT:
            return msgspec.convert(stored, kind)
        cause = f"it is not what gate, fleet or health write in format {FORMAT}"
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        cause = str(error)
    raise ReportError(f"{path} is not a verdict: {cause}")


def load_info(folder: Path) -> RunInfo:
    if not (folder / "run.json").is_file():
        raise ReportError(f"{folder} is not a run folder: there is no {folder / 'run.json'}")
    return _read(folder / "run.json", RunInfo)


def load_devices(folder: Path, info: RunInfo) -> list[DeviceInfo]:
    """Read which devices a run has reports of, and none of their results."""
    paths = (_inside(folder / "devices", f"{name}.json") for name in info.expected_devices)
    return [_read(path, _OfDevice).device for path in paths if path.exists()]


def save_info(folder: Path, info: RunInfo) -> None:
    write_atomically(folder / "run.json", msgspec.json.format(msgspec.json.encode(info)))


def save_device(folder: Path, report: DeviceReport) -> None:
    write_atomically(folder / "devices" / f"{report.device.id}.json", msgspec.json.encode(report))


def save_artifact(folder: Path, data: bytes) -> str:
    """Store bytes under their SHA-256, and return it."""
    digest = hashlib.sha256(data).hexdigest()
    write_atomically(folder / "artifacts" / digest, data)
    return digest


def load_artifact(folder: Path, digest: str) -> bytes:
    path = _inside(folder / "artifacts", digest)
    data = _read_bytes(path)
    if hashlib.sha256(data).hexdigest() != digest:
        raise ReportError(f"{path} is damaged: it does not match its hash")
    return data


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file whole or not at all, so that a kill or a full disk leaves the old one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def safe_name(name: str) -> str:
    """Return a run's id, if it can be the name of a file."""
    if not _SAFE_NAME.fullmatch(name):
        raise ReportError(f"the run has an impossible id: {name!r}")
    return name


def _inside(folder: Path, name: str) -> Path:
    if not _SAFE_NAME.fullmatch(name):
        raise ReportError(f"the report in {folder.parent} names an impossible file: {name!r}")
    return folder / name


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ReportError(f"cannot read {path}: {error.strerror}") from None


def _read(path: Path, kind: type[Stored]) -> Stored:
    return decode(_read_bytes(path), kind, path)


def decode(data: bytes, kind: type[Stored], path: Path | str) -> Stored:
    """Read a stored record. ``path`` names it in errors."""
    if not data or data.isspace():
        raise ReportError(f"{path} is empty")
    try:
        try:
            stored = msgspec.json.decode(data, type=kind)
        except msgspec.ValidationError:
            _require_known_format(path, msgspec.json.decode(data, type=_Header).format)
            raise
        header = stored if hasattr(stored, "format") else msgspec.json.decode(data, type=_Header)
        _require_known_format(path, header.format)
        return stored
    except msgspec.ValidationError as error:
        raise ReportError(f"{path} is not a gpuconform report: {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ReportError(f"{path} is truncated or not JSON: {error}") from None


def _require_known_format(path: Path | str, version: int) -> None:
    if version > FORMAT:
        raise ReportError(
            f"{path} has report format {version}, and this gpuconform reads up to {FORMAT}: "
            "upgrade gpuconform"
        )
    if version < 1:
        raise ReportError(f"{path} is not a gpuconform report: there is no format {version}")
