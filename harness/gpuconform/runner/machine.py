"""Faults of the machine, which look like a driver's and must not be blamed on one."""

import os
import resource
from pathlib import Path
from typing import NamedTuple

from gpuconform.process.child import InterruptedRunError
from gpuconform.report.model import CheckResult, DeviceInfo
from gpuconform.report.sub_cases import parts

_MIB, _GIB = 2**20, 2**30
_LEAST_FREE_BYTES = 4 * _MIB
_LEAST_FREE_INODES = 100
_INODES_OF_A_RUN = 2000
# No want of memory or descriptors makes a driver accept a bad call, or compute a wrong value.
_NOT_FOR_WANT_OF_RESOURCES = {"wrong-value", "inaccurate", "accepted"}


class _Limit(NamedTuple):
    resource: int
    what: str
    least: int
    """Below this, no run is started."""
    ample: int
    """Below this, the limit is the first suspect for a crash or an error status."""


_LIMITS = {
    "ulimit -f": _Limit(resource.RLIMIT_FSIZE, "bytes in a file", 32 * _MIB, 256 * _MIB),
    "ulimit -v": _Limit(resource.RLIMIT_AS, "bytes of address space", 2 * _GIB, 16 * _GIB),
    "ulimit -d": _Limit(resource.RLIMIT_DATA, "bytes of data", _GIB, 16 * _GIB),
    "ulimit -s": _Limit(resource.RLIMIT_STACK, "bytes of stack", _MIB, 8 * _MIB),
    "ulimit -n": _Limit(resource.RLIMIT_NOFILE, "open files", 64, 256),
    "ulimit -u": _Limit(resource.RLIMIT_NPROC, "processes and threads", 64, 512),
    "ulimit -t": _Limit(resource.RLIMIT_CPU, "seconds of CPU time", 0, 0),
}


class MachineError(InterruptedRunError):
    """The machine does not let drivers work. The message says how."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"this machine is at fault, not a driver: {cause}")


def limits(scratch: Path) -> dict[str, str]:
    """Return what a run records of the limits that it ran under."""
    found = {
        flag: "unlimited" if (value := _soft(limit)) is None else f"{value} {limit.what}"
        for flag, limit in _LIMITS.items()
    }
    return found | {"TMPDIR": "noexec" if _is_noexec(scratch) else "exec"}


def require_fit(scratch: Path) -> None:
    """Raise ``MachineError`` where no driver could get through a run."""
    _require_space(scratch, _INODES_OF_A_RUN)
    _require_limits("least")


def rule_out_for_discovery(scratch: Path) -> None:
    """Raise ``MachineError`` if the machine may be why a driver did not load or build."""
    _require_exec(scratch)
    _require_limits("ample")


def rule_out(result: CheckResult, device: DeviceInfo, scratch: Path, run_folder: Path) -> None:
    """Raise ``MachineError`` if the machine may be why a check did not pass."""
    for folder in (scratch, run_folder):
        _require_space(folder, _LEAST_FREE_INODES)
    for part in parts(result):
        if part.known_issue or part.outcome == "skip":
            continue
        # CPU drivers load each compiled kernel as a shared library from their cache.
        if device.kind == "cpu" and device.backend != "host":
            _require_exec(scratch)
        if not (part.signature and part.signature.kind in _NOT_FOR_WANT_OF_RESOURCES):
            _require_limits("ample")


def _soft(limit: _Limit) -> int | None:
    value, _ = resource.getrlimit(limit.resource)
    return None if value == resource.RLIM_INFINITY else value


def _is_noexec(folder: Path) -> bool:
    return bool(os.statvfs(folder).f_flag & os.ST_NOEXEC)


def _require_limits(level: str) -> None:
    for flag, limit in _LIMITS.items():
        if (value := _soft(limit)) is not None and value < getattr(limit, level):
            raise MachineError(
                f"{flag} allows {value:,} {limit.what}; raise it to {limit.ample:,} or more"
            )


def _require_exec(scratch: Path) -> None:
    if _is_noexec(scratch):
        raise MachineError(
            f"{scratch.parent} is mounted noexec; set TMPDIR to a folder that may hold programs"
        )


def _require_space(folder: Path, inodes: int) -> None:
    disk = os.statvfs(folder)
    if disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES:
        raise MachineError(f"the disk that holds {folder} is full")
    # A file system that allocates inodes on demand reports a total of none.
    if disk.f_files and disk.f_favail < inodes:
        raise MachineError(f"the disk that holds {folder} is out of inodes ({disk.f_favail} free)")
