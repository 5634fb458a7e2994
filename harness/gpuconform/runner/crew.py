"""Several workers for one device: how many, and which checks each is given.

Checks spend most of their time in a compiler, on one core.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

from gpuconform.areas import Area, declared
from gpuconform.errors import InputError
from gpuconform.report.model import DeviceInfo
from gpuconform.runner.job import Planned
from gpuconform.runner.process import Stop

T = TypeVar("T")

WORKERS_VARIABLE = "GPUCONFORM_WORKERS"
MOST_FOR_A_DEVICE = 4
_HOST_BYTES_EACH = 2**30
_GPU_BYTES_EACH = 3 * 2**30
_CGROUP = Path("/sys/fs/cgroup")


def most_workers() -> int:
    """Return how many workers this machine has cores and memory for, unless the user says."""
    if text := os.environ.get(WORKERS_VARIABLE):
        if not (text.isascii() and text.isdigit() and len(text) < 5 and int(text)):
            raise InputError(f"{WORKERS_VARIABLE} takes a number from 1 to 9999, not {text!r}")
        return int(text)
    cores, memory = len(os.sched_getaffinity(0)), psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # Without a limit, these files hold "max".
        memory = min(memory, int((_CGROUP / "memory.max").read_text()))
    with suppress(OSError, ValueError):
        quota, period = map(int, (_CGROUP / "cpu.max").read_text().split())
        cores = min(cores, quota // period)
    return max(min(cores, memory // _HOST_BYTES_EACH), 1)


def seats_at(device: DeviceInfo, workers: int) -> int:
    """Return how many of these workers may use a device at once."""
    if device.kind != "cpu":
        workers = min(workers, device.description.get("device_memory_size", 0) // _GPU_BYTES_EACH)
    return max(min(workers, MOST_FOR_A_DEVICE), 1)


def area_of(check: Planned) -> Area:
    return declared().get(check.area, Area())


def may_share(check: Planned) -> bool:
    """Tell whether other workers may use the check's device while it runs."""
    return check.shipped and not area_of(check).is_exclusive(check.id)


def cost_of(checks: Iterable[Planned]) -> float:
    return sum({check.area: area_of(check).cost for check in checks}.values())


def in_two_stages(areas: list[str]) -> list[list[str]]:
    """Put first the areas that build the benchmarks' programs, and cheap ones to run meanwhile."""
    costs = {name: declared()[name].cost for name in areas}
    first = [name for name in areas if declared()[name].precompiles]
    room = sum(costs.pop(name) for name in first) or Area().cost
    for name in sorted(costs, key=costs.__getitem__):
        if (room := room - costs[name]) >= 0:
            first.append(name)
    return [first, [name for name in areas if name not in first]]


def bundles(checks: Sequence[Planned], most: int | None = None) -> list[list[Planned]]:
    """Divide checks among processes: one an area, or at most ``most`` of about equal cost.

    An area is never divided, since its checks share programs. The division does not depend on
    timing, so each process has the same history in every run on a machine.
    """
    by_area: dict[str, list[Planned]] = {}
    for check in checks:
        by_area.setdefault("" if area_of(check).precompiles else check.area, []).append(check)
    costliest_first = sorted(by_area.values(), key=cost_of, reverse=True)
    dealt = costliest_first[:most]
    for bundle in costliest_first[len(dealt) :]:
        min(dealt, key=cost_of).extend(bundle)
    places = {check.id: place for place, check in enumerate(checks)}
    return [sorted(bundle, key=lambda check: places[check.id]) for bundle in dealt]


def at_once(work: Callable[[T], None], items: Sequence[T], threads: int, stop: Stop) -> None:
    """Work through the items in order on several threads. The first error stops them all."""
    errors: list[Exception] = []

    def attempt(item: T) -> None:
        try:
            stop.check()
            work(item)
        except Exception as error:
            errors.append(error)
            stop.request(str(error))

    with ThreadPoolExecutor(max(threads, 1)) as pool:
        list(pool.map(attempt, items))
    if errors:
        raise errors[0]
