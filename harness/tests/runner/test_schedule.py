"""The order of a run, with supervisors that only note what they are asked."""

import math
import threading
from unittest.mock import MagicMock, Mock

import pytest

from gpuconform.report.model import Benchmark, CheckResult, DeviceReport
from gpuconform.runner.job import Planned
from gpuconform.runner.process import Stop
from gpuconform.runner.recorder import Recorder
from gpuconform.runner.schedule import EXTRA_ROUNDS, Lane, Schedule
from support import reports

CHECKS = [
    Planned("launch.a", "launch", "", 1, False),
    Planned("memory.a", "memory", "", 1, False),
    Planned("benchmarks.main", "benchmarks", "", 1, True, timed=True),
    Planned("benchmarks.minor", "benchmarks", "", 1, False, timed=True),
]


class Supervisor:
    def __init__(self, outcome=lambda check, process: "pass"):
        self.processes = []
        self._outcome = outcome

    def run(self, checks, sink, **_):
        self.processes.append([check.id for check in checks])
        for check in checks:
            outcome = self._outcome(check, len(self.processes))
            timed = check.area == "benchmarks" and outcome == "pass"
            sink.finished(
                CheckResult(id=check.id, area=check.area, outcome=outcome, message=""),
                Benchmark(id=check.id, unit="s", samples=[[1.0]]) if timed else None,
            )


def lane(folder, device, supervisor, rounds=4):
    report = DeviceReport(format=1, complete=False, device=device, checks=[], benchmarks=[])
    recorder = Recorder(report, folder, folder, lambda *_: None, Mock())
    return Lane(CHECKS, rounds, supervisor, recorder)


def schedule(*lanes):
    return Schedule(list(lanes), MagicMock(), Stop(), Mock())


def test_benchmark_processes_are_spread_between_the_areas(tmp_path):
    only = lane(tmp_path, reports.cpu(), Supervisor())
    plan = schedule(only)
    plan.run()
    main = ["benchmarks.main"]
    assert only.supervisor.processes == [
        *(["launch.a"], [*main, "benchmarks.minor"], main),
        *(["memory.a"], main, main),
    ]
    plan.measure_again({only.device_id: main})
    assert [len(b.samples) for b in only.recorder.report.benchmarks] == [4 + EXTRA_ROUNDS, 1]


@pytest.mark.parametrize(
    ("disturbed_rounds", "deadline", "added"),
    [(0, math.inf, 0), (3, math.inf, 3), (100, math.inf, EXTRA_ROUNDS), (3, -math.inf, 0)],
)
def test_processes_are_added_while_the_machine_is_disturbed_and_there_is_time(
    tmp_path, disturbed_rounds, deadline, added
):
    only = lane(tmp_path, reports.cpu(), Supervisor())
    plan = schedule(only)
    plan.run()
    answers = iter([{only.device_id: ["benchmarks.main"]}] * disturbed_rounds)
    plan.outlast_disturbance(lambda: next(answers, {}), deadline)
    assert [len(b.samples) for b in only.recorder.report.benchmarks] == [4 + added, 1]


def test_a_wrong_result_in_a_later_process_overturns_the_pass(tmp_path):
    only = lane(tmp_path, reports.cpu(), Supervisor(lambda _, n: "fail" if n == 3 else "pass"))
    schedule(only).run()
    result = only.recorder.result_of("benchmarks.main")
    assert (result.outcome, result.recurrence) == ("fail", "intermittent")


def test_a_check_on_two_gpus_has_the_machine_to_itself(tmp_path):
    locks, only = MagicMock(), lane(tmp_path, reports.gpu(0), Supervisor(), rounds=1)
    only.checks = [Planned("memory.two", "memory", "", 1, False, alone=True), *CHECKS[:2]]
    Schedule([only], locks, Stop(), Mock()).run()
    assert only.supervisor.processes == [["launch.a", "memory.a"], ["memory.two"]]
    entered = [name for name, _, _ in locks.mock_calls if name.endswith("__enter__")]
    assert entered == ["for_checks().__enter__", "for_benchmarks().__enter__"]


def test_separate_gpus_run_their_checks_at_once(tmp_path):
    meeting = threading.Barrier(2, timeout=20)

    def meet(check, _):
        if check.area != "benchmarks":
            meeting.wait()
        return "pass"

    lanes = [lane(tmp_path, reports.gpu(n), Supervisor(meet)) for n in range(2)]
    schedule(*lanes).run()
    assert [len(each.recorder.report.checks) for each in lanes] == [len(CHECKS)] * 2
