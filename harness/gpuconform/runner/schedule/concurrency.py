"""Several workers for one device: how many, and which checks each is given.

Checks spend most of their time in a compiler, on one core.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from gpuconform.areas import Area, declared
from gpuconform.process.child import Stop
from gpuconform.report.model import DeviceInfo
from gpuconform.runner.job import Planned

T = TypeVar("T")

MOST_FOR_A_DEVICE = 4
_MOST_HELPERS = 12
_GPU_BYTES_EACH = 3 * 2**30


def workers_at(device: DeviceInfo, workers: int) -> int:
    """Return how many of these workers may use a device at once."""
    return max(min(workers, _contexts_at(device), MOST_FOR_A_DEVICE), 1)


def helpers_at(device: DeviceInfo, workers: int, slots: int) -> int:
    """Return how many processes one of a device's ``slots`` workers may start beside itself.

    A worker that waits for its helpers frees a core, but not a GPU's context.
    """
    spare = min(workers, _contexts_at(device)) - slots + (device.kind == "cpu")
    return max(min(spare, _MOST_HELPERS), 0)


def _contexts_at(device: DeviceInfo) -> int:
    if device.kind == "cpu":
        return MOST_FOR_A_DEVICE + _MOST_HELPERS
    return (
        1 if device.in_use else device.description.get("device_memory_size", 0) // _GPU_BYTES_EACH
    )


def area_of(check: Planned) -> Area:
    return declared().get(check.area, Area())


def may_share(check: Planned) -> bool:
    """Tell whether other workers may use the check's device while it runs."""
    return check.shipped and not area_of(check).is_exclusive(check.id)


def cost_of(checks: Iterable[Planned]) -> float:
    return sum({check.area: area_of(check).cost for check in checks}.values())


def work_of(checks: Sequence[Planned]) -> dict[str, float]:
    """Share out each area's cost among its checks. Benchmarks count by the round."""
    untimed = [check for check in checks if not check.timed]
    counts = Counter(check.area for check in untimed)
    return {check.id: area_of(check).cost / counts[check.area] for check in untimed}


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

    def unless_stopped(item: T) -> None:
        stop.check()
        work(item)

    on_threads(unless_stopped, items, stop, threads)


def on_threads(
    work: Callable[[T], None], items: Sequence[T], stop: Stop, threads: int | None = None
) -> None:
    """Begin every item, even after an error, since the others may be waiting for it."""
    errors: list[Exception] = []

    def attempt(item: T) -> None:
        try:
            work(item)
        except Exception as error:
            errors.append(error)
            stop.request(str(error))

    with ThreadPoolExecutor(max(len(items) if threads is None else threads, 1)) as pool:
        list(pool.map(attempt, items))
    if errors:
        raise errors[0]
