"""The budget of a run: how many of its processes may be at work at once."""

import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from gpuconform.device.pci import read_text
from gpuconform.errors import InputError

WORKERS_VARIABLE = "GPUCONFORM_WORKERS"
_BYTES_EACH = 2**30


def most_workers() -> int:
    """Return one for each core and each free GiB, within the cgroup's limits, unless it is set."""
    if text := os.environ.get(WORKERS_VARIABLE):
        if not (text.isascii() and text.isdigit() and len(text) < 5 and int(text)):
            raise InputError(f"{WORKERS_VARIABLE} takes a number from 1 to 9999, not {text!r}")
        return int(text)
    machine = len(os.sched_getaffinity(0)), psutil.virtual_memory().available // _BYTES_EACH
    return max(min(*machine, *cgroup_limits()), 1)


def cgroup_limits(
    root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> Iterator[int]:
    """Yield the workers that each limit of this process's cgroup, or of one above it, allows."""
    for line in (read_text(membership) or "").splitlines():
        _, controllers, name = line.split(":", 2)
        own = Path(name.lstrip("/"))
        for folder in (root / controllers / each for each in (own, *own.parents)):
            for nbytes in _numbers(folder, "memory.max", "memory.limit_in_bytes"):
                yield nbytes // _BYTES_EACH
            match _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
                case [quota, period]:
                    yield quota // period


def _numbers(folder: Path, *names: str) -> list[int]:
    """Read the files of both versions of cgroups. No limit is written ``max`` or ``-1``."""
    words = " ".join(read_text(folder / name) or "" for name in names).split()
    return [int(word) for word in words if word.isdigit()]
