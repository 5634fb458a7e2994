"""Several workers for one device: how many, and which checks each is given.

Checks spend most of their time in a compiler, on one core.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from operator import attrgetter
from typing import NamedTuple, TypeVar

from gpuconform.areas import Area, declared
from gpuconform.process.child import Stop
from gpuconform.report.model import DeviceInfo
from gpuconform.runner.job import Planned

T = TypeVar("T")

USUAL_FOR_A_DEVICE = 4
_MOST_FOR_A_GPU = 12
_MOST_HELPERS = 12
_GPU_BYTES_EACH = 3 * 2**30


def workers_at(device: DeviceInfo, workers: int) -> int:
    """Return how many of these workers may use a device at once.

    A GPU's checks mostly wait for the host, so it gets half of many, and helpers get the rest.
    """
    room = min(workers, _contexts_at(device))
    half = 0 if device.kind == "cpu" else min(room // 2, _MOST_FOR_A_GPU)
    return max(min(room, USUAL_FOR_A_DEVICE), half, 1)


def workers_beside_gpus(device: DeviceInfo) -> int:
    """Return how many processes are of use to a CPU. The host has only one costly area."""
    return 1 if device.backend == "host" else USUAL_FOR_A_DEVICE + 1


def helpers_at(device: DeviceInfo, workers: int, slots: int, askers: int = 1) -> int:
    """Return how many processes each of the ``askers`` among ``slots`` workers may start.

    A worker that waits for its helpers frees a core, but not a GPU's context.
    """
    spare = (min(workers, _contexts_at(device)) - slots) // max(min(askers, slots), 1)
    return max(min(spare + (device.kind == "cpu"), _MOST_HELPERS), 0)


def may_share_caches(device: DeviceInfo) -> bool:
    """Tell whether several processes may write one compile cache, as they do in any MPI job."""
    return device.family == "nvidia"


def _contexts_at(device: DeviceInfo) -> int:
    if device.kind == "cpu" or device.backend == "sass":  # Its interpreter needs no context.
        return USUAL_FOR_A_DEVICE + _MOST_HELPERS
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


class Bundle(NamedTuple):
    """The checks of one process."""

    checks: list[Planned]
    cost: float

    @property
    def cache(self) -> str | None:
        """The name of its own compile cache, unless it fills the benchmarks'."""
        return None if any(area_of(c).precompiles for c in self.checks) else self.checks[0].area

    @property
    def wants_helpers(self) -> bool:
        return any(area_of(check).helpers for check in self.checks)


def bundles(
    checks: Sequence[Planned], most: int | None = None, divides: bool = False
) -> list[Bundle]:
    """Divide checks among processes: one an area, or at most ``most`` of about equal cost.

    The division does not depend on timing, so each process has the same history in every run on
    a machine. Only where it ``divides`` areas may two processes need the same compile cache.
    """
    by_area: dict[str, list[Planned]] = {}
    for check in checks:
        is_joint = area_of(check).precompiles and not divides
        by_area.setdefault("" if is_joint else check.area, []).append(check)
    wholes = [Bundle(own, cost_of(own)) for own in by_area.values()]
    pieces = [part for whole in wholes for part in _parts(whole)] if divides else wholes
    costliest_first = sorted(pieces, key=attrgetter("cost"), reverse=True)
    dealt = costliest_first[:most]
    for piece in costliest_first[len(dealt) :]:
        at = min(range(len(dealt)), key=lambda at: dealt[at].cost)
        dealt[at] = Bundle(dealt[at].checks + piece.checks, dealt[at].cost + piece.cost)
    places = {check.id: place for place, check in enumerate(checks)}
    return [Bundle(sorted(own, key=lambda c: places[c.id]), cost) for own, cost in dealt]


def _parts(area: Bundle) -> list[Bundle]:
    """Checks with the same parameters mostly need the same programs, and so stay together."""
    alike: dict[str, list[Planned]] = {}
    for check in area.checks:
        alike.setdefault(check.id.partition("[")[2] or check.file, []).append(check)
    groups = list(alike.values())
    count = min(area_of(area.checks[0]).parts, len(groups))
    return [Bundle([*chain(*groups[at::count])], area.cost / count) for at in range(count)]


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
