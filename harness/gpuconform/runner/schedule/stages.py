"""The steps of one run: its stages of checks, and its rounds of benchmarks."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import filterfalse, zip_longest
from operator import attrgetter

from gpuconform.report.identity import hardware_names
from gpuconform.report.model import AREAS
from gpuconform.report.text import counted
from gpuconform.runner.job import FIRST_TIME, Planned, Repeat
from gpuconform.runner.locks import Locks
from gpuconform.runner.schedule import concurrency
from gpuconform.runner.schedule.concurrency import Bundle
from gpuconform.runner.schedule.lane import BesideOthers, Lane, SharingTheDevice
from gpuconform.runner.schedule.recorder import Progress
from gpuconform.runner.schedule.repeats import is_known, repeat_of
from gpuconform.runner.schedule.sharing import Relay, Turns
from gpuconform.runner.schedule.supervisor import (
    DeviceDiedError,
    NotOpenedError,
    Sink,
    Turn,
    WorkerConfig,
    cannot_be_killed,
)

_PROCESSES_PER_SERVER = 2
"""Of one benchmark. Forks share Python's addresses, and a rare layout slows it for good."""
_SECONDS_A_BENCHMARK = 0.15

Chosen = dict[str, list[str]]
"""Benchmark ids by device id."""
Stage = Callable[[], None]
Due = Callable[[Lane], list[Planned]]
"""Returns the benchmarks that a device is to run next."""


class Schedule:
    """The run's devices divide its budget of processes. Areas of more ``promise`` run sooner."""

    def __init__(
        self,
        lanes: list[Lane],
        config: WorkerConfig,
        locks: Locks,
        progress: Progress,
        promise: Mapping[str, float] | None = None,
    ) -> None:
        self.lanes = lanes
        self._gpus = [lane for lane in lanes if lane.device.kind != "cpu"]
        self._locks = locks
        self._promise = promise or {}
        self._fails_fast = config.options.fail_fast
        self._progress = progress
        self._stop, self._forks, self._budget = config.stop, config.forks, config.budget
        self._equal_share = max(config.budget // max(len(_by_hardware(lanes)), 1), 1)
        self._served: Counter[tuple[str, str]] = Counter()

    @property
    def rounds(self) -> int:
        return max((lane.rounds for lane in self.lanes), default=1)

    def begin(self) -> list[Stage]:
        """Announce the work, and return the stages of checks: at least one."""
        for lane in self.lanes:
            lane.checks = lane.recorder.without_quirks(lane.checks)
            timed = sum(_work_in_round(number, lane) for number in range(lane.rounds))
            lane.recorder.expect(concurrency.work_of(lane.checks), timed)
        checks = [check for lane in self.lanes for check in lane.in_areas(AREAS)]
        spreads = self.rounds > 1 and any(c.primary for lane in self.lanes for c in lane.checks)
        shares_devices = self._budget > 1
        shared = _areas([c for c in checks if shares_devices and concurrency.may_share(c)])
        apart = _areas([c for c in checks if not (shares_devices and concurrency.may_share(c))])
        is_wide = any(map(self._is_wide, self.lanes))
        sharing = concurrency.in_two_stages(shared) if spreads and not is_wide else [shared]
        # Few processes are cheapest: each loads the compiler anew, and GPUs queue for contexts.
        by_area = (spreads or is_wide) and len(_by_hardware(self._gpus)) < 2
        by_promise = sorted(apart, key=self._promise_of, reverse=True)
        turns = [[area] for area in by_promise] if spreads and apart else [apart]
        return [
            *(
                partial(self._side_by_side, partial(self._run_shared, a, by_area))
                for a in sharing
                if a
            ),
            *(partial(self._side_by_side, partial(self._run_areas, a), each=2) for a in turns),
        ]

    def benchmark(self, due: Due) -> None:
        """Give each benchmark that is due one more process.

        A benchmark's clock is known only once it has run, so a new one runs on one GPU alone.
        """
        wanted = [(lane, checks) for lane in self.lanes if (checks := due(lane))]
        if not wanted:
            return
        self._vary_addresses(wanted)
        gpus = self._gpus
        may_join = gpus if len(_by_hardware(gpus)) > 1 and self._budget > 1 else []
        joint: dict[str, list[Planned]] = {}
        with self._locks.for_benchmarks():
            for lane, checks in wanted:
                own = sorted(filterfalse(_is_of_links, checks), key=attrgetter("alone"))
                if _timed_by_device(lane, may_join) is not None:
                    joint[lane.device_id] = [check for check in own if not check.alone]
                    own = [check for check in own if check.alone]
                self._supervise(lane, own)
            for crew in _crews([gpu for gpu in gpus if joint.get(gpu.device_id)], self._budget):
                work = partial(self._join, Turns(len(crew)), joint, gpus)
                concurrency.on_threads(work, crew, self._stop)
            self._run_links(wanted)

    def _run_links(self, wanted: list[tuple[Lane, list[Planned]]]) -> None:
        """What opens the other GPUs too runs in one process, which makes each context once."""
        with Relay() as relay:
            for lane, checks in wanted:
                self._supervise(lane, list(filter(_is_of_links, checks)), relay=relay)
        for lane in self.lanes:
            if child := relay.abandoned().get(lane.device_id):
                self._give_up(lane, cannot_be_killed(child))

    def _join(
        self, turns: Turns, checks: dict[str, list[Planned]], gpus: list[Lane], lane: Lane
    ) -> None:
        """One worker times by the GPU's clock beside the others, and then the rest in its turn."""
        with turns.joined() as wait:
            own, known = checks[lane.device_id], _timed_by_device(lane, gpus) or ()
            turn = Turn([check for check in own if check.id not in known], wait, lane.recorder)
            first = [check for check in own if check.id in known]
            self._supervise(lane, [*first, *turn.checks], BesideOthers(lane), turn=turn)

    def end_round(self, number: int) -> None:
        for lane in self.lanes:
            self._progress.advanced(lane.device_id, _work_in_round(number, lane))

    def finish(self) -> None:
        """Run what needs the machine to itself, and try each failure again."""
        wanted = [
            (lane, [c for c in lane.checks if c.alone and not c.timed]) for lane in self.lanes
        ]
        if any(_is_of_links(check) for _, checks in wanted for check in checks):
            with self._locks.for_benchmarks():
                self._run_links(wanted)
        for lane, checks in wanted:
            self._run(lane, list(filterfalse(_is_of_links, checks)))
        self._side_by_side(self._confirm_failures, each=2)

    def again(self, chosen: Chosen, why: str) -> Due:
        """Announce more rounds of some benchmarks, and return what is due in each."""
        for lane in self.lanes:
            if lane.rounds > 1 and (count := len(chosen.get(lane.device_id, ()))):
                what = counted(count, "benchmark")
                self._progress.say(f"{lane.device_id}: measuring {what} again, {why}")
        return partial(_due_again, chosen)

    def _promise_of(self, area: str) -> float:
        return self._promise.get(area, 0)

    def _workers_of(self, lane: Lane) -> int:
        """Beside GPUs the CPU gets no more than it can keep busy, and they divide the rest."""
        cpus = [each.device for each in self.lanes if each.device.kind == "cpu"]
        if not (cpus and self._gpus):
            return self._equal_share
        of_cpu = min(self._equal_share, max(map(concurrency.workers_beside_gpus, cpus)))
        of_gpu = max((self._budget - of_cpu) // len(_by_hardware(self._gpus)), 1)
        return of_cpu if lane.device.kind == "cpu" else of_gpu

    def _is_wide(self, lane: Lane) -> bool:
        """Tell whether a device has so many workers that the longest area would keep them idle."""
        slots = concurrency.workers_at(lane.device, self._workers_of(lane))
        return slots > concurrency.USUAL_FOR_A_DEVICE

    def _vary_addresses(self, due: list[tuple[Lane, list[Planned]]]) -> None:
        """Change the fork servers if a benchmark that is due has had its share of them."""
        wanted = [(lane.device_id, check.id) for lane, checks in due for check in checks]
        if self._forks and any(self._served[each] >= _PROCESSES_PER_SERVER for each in wanted):
            self._forks.close()
            self._served.clear()
        self._served.update(wanted)

    def _run_areas(self, areas: list[str], lanes: list[Lane]) -> None:
        """Run, a worker at a time, whatever of these areas has no result yet."""
        for lane in lanes:
            self._run(lane, [c for c in lane.in_areas(areas) if not lane.recorder.result_of(c.id)])

    def _run_shared(self, areas: list[str], by_area: bool, lanes: list[Lane]) -> None:
        """The CPU's devices share one crew. Two drivers of a GPU take turns."""
        for sharing in [lanes] if lanes[0].device.kind == "cpu" else [[lane] for lane in lanes]:
            device, workers = sharing[0].device, self._workers_of(sharing[0])
            slots = concurrency.workers_at(device, workers)
            divides = self._is_wide(sharing[0]) and concurrency.may_share_caches(device)
            due = [
                (lane, list(filter(concurrency.may_share, lane.in_areas(areas))))
                for lane in sharing
            ]
            tasks = [
                (lane, bundle)
                for lane, checks in due
                for bundle in concurrency.bundles(checks, None if by_area else slots, divides)
            ]
            long = sum(bundle.cost for _, bundle in tasks) / slots / 2
            tasks.sort(key=partial(self._urgency, long), reverse=True)
            askers = sum(bundle.wants_helpers for _, bundle in tasks)
            helpers = concurrency.helpers_at(device, workers, min(slots, len(tasks)), askers)
            with self._locks.for_checks(device):
                concurrency.at_once(partial(self._share, helpers), tasks, slots, self._stop)
            for lane, checks in due:
                self._run(lane, [c for c in checks if not lane.recorder.result_of(c.id)])

    def _urgency(self, long: float, task: tuple[Lane, Bundle]) -> tuple[float, ...]:
        """A ``long`` task would end the stage late if it waited, unless the run may end sooner."""
        checks, cost = task[1]
        is_pressing = cost > long and not self._fails_fast
        return cost * is_pressing, max(self._promise_of(c.area) for c in checks), cost

    def _share(self, helpers: int, task: tuple[Lane, Bundle]) -> None:
        """Run a bundle, and repeat its known issues while their programs are in its cache.

        Any other failure is repeated later, with the device to itself, and compiled anew.
        """
        lane, bundle = task
        checks = sorted(bundle.checks, key=lambda check: check.id in lane.losses)
        supervisor = lane.supervisor.beside(bundle.cache)
        try:
            if not lane.recorder.report.died:
                supervisor.run(checks, SharingTheDevice(lane), helpers=helpers)
                with lane.lock:
                    failed = lane.to_repeat()
                    known = [c for c in checks if c.id in failed and is_known(failed[c.id])]
                    repeat = _repeat(lane, known)
                supervisor.run(known, SharingTheDevice(lane), repeat, helpers)
        except NotOpenedError:
            pass  # It may admit one process at a time. The checks are tried again, alone.
        except DeviceDiedError as error:
            self._give_up(lane, error)
        with lane.lock:
            lane.recorder.save()

    def _confirm_failures(self, lanes: list[Lane]) -> None:
        """Repeat each failure in a fresh process, on the input that showed it."""
        for lane in lanes:
            ids = lane.to_repeat()
            failed = [check for check in lane.checks if check.id in ids]
            self._run(lane, failed, _repeat(lane, failed))

    def _run(self, lane: Lane, checks: Sequence[Planned], repeat: Repeat = FIRST_TIME) -> None:
        if checks:
            shared = self._locks.for_checks(lane.device)
            with self._locks.for_benchmarks() if any(c.alone for c in checks) else shared:
                self._supervise(lane, checks, repeat=repeat)

    def _supervise(
        self,
        lane: Lane,
        checks: Sequence[Planned],
        sink: Sink | None = None,
        repeat: Repeat = FIRST_TIME,
        turn: Turn | None = None,
        relay: Relay | None = None,
    ) -> None:
        if lane.recorder.report.died or not checks:
            return
        try:
            helpers = concurrency.helpers_at(lane.device, self._workers_of(lane), 1)
            lane.supervisor.run(checks, sink or lane.recorder, repeat, helpers, turn, relay)
        except DeviceDiedError as error:
            self._give_up(lane, error)
        lane.recorder.save()

    def _give_up(self, lane: Lane, error: DeviceDiedError) -> None:
        with lane.lock:
            if not lane.recorder.report.died:
                lane.recorder.report.died = str(error)
                self._progress.say(f"{lane.device_id}: given up on: {error}")

    def _side_by_side(self, work: Callable[[list[Lane]], None], each: int = 1) -> None:
        """Let separate GPUs work at once, as far as the budget has ``each`` processes for them.

        ``work`` gets the lanes of one. A check that has its device to itself may need two.
        """
        groups = list(_by_hardware(self.lanes).values())
        threads = self._budget // max(self._equal_share, each)
        concurrency.at_once(work, groups, threads, self._stop)


def _repeat(lane: Lane, failed: Sequence[Planned]) -> Repeat:
    return repeat_of(list(filter(None, (lane.recorder.result_of(c.id) for c in failed))))


def _work_in_round(number: int, lane: Lane) -> float:
    count = sum(check.primary if number else check.timed for check in lane.checks)
    return _SECONDS_A_BENCHMARK * count * (number < lane.rounds)


def _is_of_links(check: Planned) -> bool:
    return check.alone and check.shipped and not check.command


def _crews(lanes: Sequence[Lane], most: int) -> Iterator[list[Lane]]:
    """Yield the lanes that may work at once. Two drivers of one GPU never do."""
    for layer in zip_longest(*_by_hardware(lanes).values()):
        present = list(filter(None, layer))
        yield from (present[start : start + most] for start in range(0, len(present), most))


def _due_again(chosen: Chosen, lane: Lane) -> list[Planned]:
    names = chosen.get(lane.device_id, []) if lane.rounds > 1 else []
    return lane.recorder.due_again(lane.checks, names)


def _areas(checks: Sequence[Planned]) -> list[str]:
    present = {check.area for check in checks}
    return [area for area in AREAS if area in present]


def _by_hardware(lanes: Sequence[Lane]) -> dict[str, list[Lane]]:
    groups: dict[str, list[Lane]] = {}
    for lane in lanes:
        groups.setdefault(next(iter(hardware_names(lane.device)), "cpu"), []).append(lane)
    return groups


def _timed_by_device(lane: Lane, gpus: Sequence[Lane]) -> set[str] | None:
    """Return the benchmarks that the device's clock timed on this GPU, or else on its like.

    It is ``None`` for another device, or if none of them has run a benchmark. A size is left
    out, as it may come from the same new process as a time by the host's clock.
    """
    kind = lane.device.backend, lane.device.family
    alike = [gpu for gpu in gpus if (gpu.device.backend, gpu.device.family) == kind]
    found = {b.id: b for gpu in (*alike, lane) for b in gpu.recorder.report.benchmarks}
    if not (found and any(gpu is lane for gpu in gpus)):
        return None
    return {name for name, b in found.items() if b.clock == "device" and not b.is_size}
