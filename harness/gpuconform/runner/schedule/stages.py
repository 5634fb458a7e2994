"""The steps of one run: its stages of checks, and its rounds of benchmarks."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from gpuconform.report.identity import hardware_names
from gpuconform.report.model import AREAS
from gpuconform.report.text import counted
from gpuconform.runner.job import FIRST_TIME, Planned, Repeat
from gpuconform.runner.locks import Locks
from gpuconform.runner.schedule import concurrency
from gpuconform.runner.schedule.lane import BesideOthers, Lane, SharingTheDevice
from gpuconform.runner.schedule.recorder import Progress
from gpuconform.runner.schedule.repeats import (
    is_known_and_worth_repeating,
    is_worth_repeating,
    repeat_of,
)
from gpuconform.runner.schedule.supervisor import (
    DeviceDiedError,
    NotOpenedError,
    Sink,
    WorkerConfig,
)

_PROCESSES_PER_SERVER = 2
"""Of one benchmark. Forks share Python's addresses, and a rare layout slows it for good."""

Chosen = dict[str, list[str]]
"""Benchmark ids by device id."""
Stage = Callable[[], None]
Due = Callable[[Lane], list[Planned]]
"""Returns the benchmarks that a device is to run next."""


class Schedule:
    """The run's devices divide its budget of processes."""

    def __init__(
        self, lanes: list[Lane], config: WorkerConfig, locks: Locks, progress: Progress
    ) -> None:
        self.lanes = lanes
        self._locks = locks
        self._progress = progress
        self._stop, self._forks, self._budget = config.stop, config.forks, config.budget
        self._workers = max(config.budget // max(len(_by_hardware(lanes)), 1), 1)
        self._served: Counter[tuple[str, str]] = Counter()

    @property
    def rounds(self) -> int:
        return max((lane.rounds for lane in self.lanes), default=1)

    def begin(self) -> list[Stage]:
        """Announce the work, and return the stages of checks: at least one."""
        for lane in self.lanes:
            lane.checks = lane.recorder.without_quirks(lane.checks)
            repeats = sum(check.primary for check in lane.checks) * (lane.rounds - 1)
            self._progress.planned(lane.device_id, len(lane.checks) + repeats)
        checks = [check for lane in self.lanes for check in lane.in_areas(AREAS)]
        spreads = self.rounds > 1 and any(c.primary for lane in self.lanes for c in lane.checks)
        shares_devices = self._budget > 1
        shared = _areas([c for c in checks if shares_devices and concurrency.may_share(c)])
        apart = _areas([c for c in checks if not (shares_devices and concurrency.may_share(c))])
        # With nothing to spread, few processes are cheapest: each loads the compiler anew.
        sharing = concurrency.in_two_stages(shared) if spreads else [shared]
        turns = [[area] for area in apart] if spreads and apart else [apart]
        return [
            *(
                partial(self._side_by_side, partial(self._run_shared, a, spreads))
                for a in sharing
                if a
            ),
            *(partial(self._side_by_side, partial(self._run_areas, a), each=2) for a in turns),
        ]

    def benchmark(self, due: Due) -> None:
        """Give each benchmark that is due one more process.

        Those that a GPU's own clock times run on all GPUs at once. A benchmark's clock is known
        only once it has run, so a new one runs on the first GPU alone.
        """
        self._vary_addresses(due)
        gpus = [lane for lane in self.lanes if lane.device.kind != "cpu"]
        may_join = gpus if len(_by_hardware(gpus)) > 1 else []
        together: dict[str, list[Planned]] = {}
        for lane in self.lanes:
            known = _timed_by_device(lane, may_join)
            checks = due(lane)
            together[lane.device_id] = [c for c in checks if c.id in known and not c.alone]
            if in_turn := [check for check in checks if check not in together[lane.device_id]]:
                with self._locks.for_benchmarks():
                    self._supervise(lane, in_turn)

        def take_turns(lanes: list[Lane]) -> None:
            for lane in lanes:
                self._supervise(lane, together[lane.device_id], BesideOthers(lane))

        if groups := list(_by_hardware([g for g in gpus if together[g.device_id]]).values()):
            with self._locks.for_benchmarks():
                concurrency.at_once(take_turns, groups, self._budget, self._stop)

    def finish(self) -> None:
        """Run what needs the machine to itself, and try each failure again."""
        for lane in self.lanes:
            self._run(lane, [check for check in lane.checks if check.alone and not check.timed])
        self._side_by_side(self._confirm_failures, each=2)

    def again(self, chosen: Chosen, rounds: int, why: str) -> Due:
        """Announce more rounds of some benchmarks, and return what is due in each."""
        for lane in self.lanes:
            if lane.rounds > 1 and (count := len(chosen.get(lane.device_id, ()))):
                what = counted(count, "benchmark")
                self._progress.say(f"{lane.device_id}: measuring {what} again, {why}")
                self._progress.planned(lane.device_id, count * rounds)
        return partial(_due_again, chosen)

    def _vary_addresses(self, due: Due) -> None:
        """Change the fork servers if a benchmark that is due has had its share of them."""
        wanted = [(lane.device_id, check.id) for lane in self.lanes for check in due(lane)]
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
            slots = concurrency.workers_at(sharing[0].device, self._workers)
            due = [
                (lane, list(filter(concurrency.may_share, lane.in_areas(areas))))
                for lane in sharing
            ]
            tasks = [
                (lane, bundle)
                for lane, checks in due
                for bundle in concurrency.bundles(checks, None if by_area else slots)
            ]
            tasks.sort(key=lambda task: concurrency.cost_of(task[1]), reverse=True)
            helpers = concurrency.helpers_at(
                sharing[0].device, self._workers, min(slots, len(tasks))
            )
            with self._locks.for_checks(sharing[0].device):
                concurrency.at_once(partial(self._share, helpers), tasks, slots, self._stop)
            for lane, checks in due:
                self._run(lane, [c for c in checks if not lane.recorder.result_of(c.id)])

    def _share(self, helpers: int, task: tuple[Lane, list[Planned]]) -> None:
        """Run a bundle, and repeat its known issues while their programs are in its cache.

        No two processes write one compile cache at once, which not every driver survives.
        """
        lane, checks = task
        keeps_cache = any(concurrency.area_of(check).precompiles for check in checks)
        supervisor = (
            lane.supervisor if keeps_cache else lane.supervisor.with_own_cache(checks[0].area)
        )
        try:
            if not lane.recorder.report.died:
                supervisor.run(checks, SharingTheDevice(lane), helpers=helpers)
                with lane.lock:
                    known = [c for c in lane.where(is_known_and_worth_repeating) if c in checks]
                    repeat = self._announce_repeat(lane, known)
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
            failed = lane.where(is_worth_repeating)
            self._run(lane, failed, self._announce_repeat(lane, failed))

    def _announce_repeat(self, lane: Lane, failed: Sequence[Planned]) -> Repeat:
        self._progress.planned(lane.device_id, len(failed))
        return repeat_of(list(filter(None, (lane.recorder.result_of(c.id) for c in failed))))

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
    ) -> None:
        if lane.recorder.report.died:
            return
        try:
            helpers = concurrency.helpers_at(lane.device, self._workers, 1)
            lane.supervisor.run(checks, sink or lane.recorder, repeat, helpers)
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
        concurrency.at_once(work, groups, self._budget // max(self._workers, each), self._stop)


def due_in_round(number: int, lane: Lane) -> list[Planned]:
    """Return every benchmark in the first round, and later the primary ones that have passed."""
    if number == 0:
        return [check for check in lane.checks if check.timed]
    return lane.recorder.due(lane.checks) if number < lane.rounds else []


def still_owed(lane: Lane) -> list[Planned]:
    """Return the benchmarks for which the user asked for more processes than there are rounds."""
    return lane.recorder.owed(lane.checks) if lane.rounds > 1 else []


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


def _timed_by_device(lane: Lane, gpus: Sequence[Lane]) -> set[str]:
    """Return the benchmarks that the device's clock timed on this GPU, or else on its like."""
    if not any(gpu is lane for gpu in gpus):
        return set()
    kind = lane.device.backend, lane.device.family
    alike = [gpu for gpu in gpus if (gpu.device.backend, gpu.device.family) == kind]
    clocks = {b.id: b.clock for gpu in (*alike, lane) for b in gpu.recorder.report.benchmarks}
    return {name for name, clock in clocks.items() if clock == "device"}
