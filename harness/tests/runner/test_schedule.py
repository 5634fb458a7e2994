"""The order of a run, with supervisors that only note what they are asked."""

import math
import threading
import time
from functools import partial
from unittest.mock import MagicMock, Mock

import pytest
from msgspec.structs import replace

from gpuconform.errors import InputError
from gpuconform.process.child import Stop
from gpuconform.report.model import (
    Benchmark,
    CheckResult,
    DeviceReport,
    Extent,
    Missing,
    Signature,
    SubCase,
    Telemetry,
)
from gpuconform.runner.budget import most_workers
from gpuconform.runner.job import Job, Planned, Target
from gpuconform.runner.options import RunOptions
from gpuconform.runner.schedule.concurrency import bundles, helpers_at, in_two_stages, workers_at
from gpuconform.runner.schedule.lane import Lane
from gpuconform.runner.schedule.loop import EXTRA_ROUNDS, Loop
from gpuconform.runner.schedule.recorder import Recorder
from gpuconform.runner.schedule.repeats import repeat_of
from gpuconform.runner.schedule.stages import Schedule
from gpuconform.runner.schedule.supervisor import NotOpenedError, WorkerConfig
from gpuconform.verdict.policy.waivers import known_losses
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

    def beside(self, cache):
        return self

    def run(self, checks, sink, *_, **__):
        self.processes.append([check.id for check in checks])
        for check in checks:
            outcome = self._outcome(check, len(self.processes))
            timed = check.area == "benchmarks" and outcome == "pass"
            sink.finished(
                CheckResult(id=check.id, area=check.area, outcome=outcome, message=""),
                Benchmark(id=check.id, unit="s", samples=[[1.0]]) if timed else None,
            )


def lane(folder, device, supervisor, rounds=4, excuse=lambda *_: None):
    report = DeviceReport(format=1, complete=False, device=device, checks=[], benchmarks=[])
    recorder = Recorder(report, folder, folder, excuse, lambda *_: None, Mock())
    return Lane(CHECKS, rounds, supervisor, recorder)


def schedule(*lanes, workers=1, forks=None, locks=None):
    config = Mock(stop=Stop(), forks=forks, budget=workers)
    return Loop(Schedule(list(lanes), config, locks or MagicMock(), Mock()))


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


@pytest.mark.parametrize(("rounds", "closed_after"), [(1, []), (2, []), (5, [2, 4])])
def test_a_fork_server_gives_a_benchmark_two_processes(tmp_path, rounds, closed_after):
    only, counts = lane(tmp_path, reports.cpu(), Supervisor(), rounds), []
    forks = Mock(close=lambda: counts.append(len(only.recorder.report.benchmarks[0].samples)))
    plan = schedule(only, forks=forks)
    plan.run()
    plan.measure_again({})
    assert counts == closed_after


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
    schedule(only, locks=locks).run()
    assert only.supervisor.processes == [["launch.a", "memory.a"], ["memory.two"]]
    entered = [name for name, _, _ in locks.mock_calls if name.endswith("__enter__")]
    assert entered == ["for_checks().__enter__", "for_benchmarks().__enter__"]


def test_one_worker_checks_the_links_of_every_gpu(tmp_path):
    supervisor = Mock(run=Mock(side_effect=Supervisor().run))
    lanes = [lane(tmp_path, reports.gpu(number), supervisor, rounds=1) for number in range(3)]
    for each in lanes:
        each.checks = [
            Planned("custom.command[a]", "custom", "", 1, False, alone=True, command=True),
            Planned("interconnect.copy", "interconnect", "", 1, False, alone=True),
        ]
    schedule(*lanes).run()
    relays = [call.args[-1] for call in supervisor.run.call_args_list]
    assert relays[0] is not None
    assert relays == [relays[0]] * 3 + [None] * 3


def test_separate_gpus_run_their_checks_at_once(tmp_path):
    meeting = threading.Barrier(2, timeout=20)

    def meet(check, _):
        if check.area != "benchmarks":
            meeting.wait()
        return "pass"

    lanes = [lane(tmp_path, reports.gpu(n), Supervisor(meet)) for n in range(2)]
    schedule(*lanes, workers=4).run()
    assert [len(each.recorder.report.checks) for each in lanes] == [len(CHECKS)] * 2


class Crewed(Supervisor):
    """Notes which checks were in progress at once, and in which compile cache."""

    def __init__(self, during=lambda check: None, refusal=None):
        super().__init__()
        self.during, self.refusal = during, refusal
        self.active, self.company, self.caches = set(), {}, {}

    def beside(self, cache):
        return Mock(run=partial(self.run, cache=cache or "main"))

    def run(self, checks, sink, *_, cache="main", **__):
        for check in checks:
            sink.started(check)
            if self.refusal and cache != "main":
                self.refusal(check, sink)
                continue
            self.active.add(check.id)
            self.company[check.id], self.caches[check.id] = self.active - {check.id}, cache
            self.during(check)
            self.active.remove(check.id)
            sink.finished(check.result(outcome="pass", message=""), None)


def planned(*ids):
    return [Planned(name, name.partition(".")[0], "", 1, False) for name in ids]


def run_with_crew(folder, supervisor, checks, device=None):
    only = lane(folder, device or reports.cpu(), supervisor, rounds=1)
    only.checks = checks
    schedule(only, workers=2).run()
    return only.recorder.report


def test_areas_share_a_device_but_exclusive_checks_have_it_to_themselves(tmp_path):
    meeting, sharing = threading.Barrier(2, timeout=20), ("gemm.a", "numerics.a")
    exclusive = ("memory.large_copy[4MiB]", "concurrency.a", "stability.a", "custom.a")
    supervisor = Crewed(lambda check: meeting.wait() if check.id in sharing else time.sleep(0.01))
    report = run_with_crew(tmp_path, supervisor, planned(*sharing, "memory.a", *exclusive))
    assert len(report.checks) == 7
    assert supervisor.caches["gemm.a"] == "main" != supervisor.caches["numerics.a"]
    assert not any(supervisor.company[name] for name in exclusive)
    assert not set(exclusive) & set().union(*supervisor.company.values())


def test_known_issues_are_repeated_in_their_own_cache_and_other_failures_alone(tmp_path):
    processes = []

    def run(checks, sink, *_, cache="main", **__):
        processes.extend((check.id, cache, isinstance(sink, Recorder)) for check in checks)
        for check in checks:
            sink.finished(check.result(outcome="fail", message=""), None)

    supervisor = Mock(run=run, beside=lambda name: Mock(run=partial(run, cache=name)))
    only = lane(tmp_path, reports.cpu(), supervisor, 1, lambda r, _: "why" * ("known" in r.id))
    only.checks, only.seen_passing = planned("numerics.known", "numerics.new"), {"numerics.known"}
    schedule(only, workers=2).run()
    assert processes[2:] == [("numerics.known", "numerics", False), ("numerics.new", "main", True)]
    assert [result.recurrence for result in only.recorder.report.checks] == ["steady"] * 2


def test_a_repeat_does_not_name_the_sub_cases_that_hung():
    cases = [SubCase(name=outcome, outcome=outcome, message="") for outcome in ("fail", "timeout")]
    result = CheckResult(id="a.b", area="a", outcome="fail", message="", sub_cases=cases)
    repeat = repeat_of([result])
    assert repeat.sub_cases == {"a.b": ["fail"]}
    assert list(repeat.skipped["a.b"]) == ["timeout"]


def test_the_programs_of_benchmarks_are_built_before_their_first_round():
    first, second = in_two_stages(["loading", "gemm", "rnn", "numerics", "compiler"])
    assert (first, second) == (["gemm", "rnn", "loading"], ["numerics", "compiler"])


def skip_as_busy(check, sink):
    sink.finished(check.result(outcome="skip", message="", missing=Missing.FREE_MEMORY), None)


def refuse_to_open(*_):
    raise NotOpenedError("it cannot be opened")


@pytest.mark.parametrize("refusal", [skip_as_busy, refuse_to_open])
def test_what_our_other_worker_kept_from_running_is_run_alone(tmp_path, refusal):
    report = run_with_crew(tmp_path, Crewed(refusal=refusal), planned("gemm.a", "numerics.a"))
    assert [result.outcome for result in report.checks] == ["pass", "pass"]
    assert not report.died


def gpu_of(gibibytes):
    device = reports.gpu(0)
    device.description = {"device_memory_size": gibibytes * 2**30}
    return device


@pytest.mark.parametrize(
    ("gibibytes", "workers", "slots"),
    [(2, 64, 1), (8, 64, 2), (80, 3, 3), (80, 8, 4), (80, 16, 8), (80, 64, 12), (24, 64, 4)],
)
def test_a_gpu_gets_the_workers_that_its_memory_and_the_cores_hold(gibibytes, workers, slots):
    device = gpu_of(gibibytes)
    assert workers_at(device, workers) == slots
    for askers in (1, 2, 3):
        contexts = slots + min(askers, slots) * helpers_at(device, workers, slots, askers)
        assert contexts <= max(min(workers, gibibytes // 3), 1)


def test_a_sass_device_needs_no_memory_of_its_own_for_helpers():
    assert helpers_at(reports.cpu(backend="sass", kind="accelerator"), 8, 1) == 7


@pytest.mark.parametrize(("driver", "count"), [("3.1", 1), ("99.0", 0)])
def test_only_a_check_that_is_known_to_end_its_worker_is_put_off(driver, count):
    ids = ["launch.null_kernel_is_refused", "numerics.special_values[tanh-float]"]
    assert known_losses(ids, reports.cpu(driver_version=driver)) == set(ids[:count])


GEMMS = planned(*(f"gemm.{name}[{kind}]" for name in "ab" for kind in "uvwxyz"), "rnn.a")


def test_a_divided_area_keeps_together_the_checks_that_share_programs():
    parts = [[check.id for check in each.checks] for each in bundles(GEMMS, divides=True)]
    assert sorted(name for part in parts for name in part) == [check.id for check in GEMMS]
    assert ["rnn.a"] in parts
    assert len(parts) > 3
    assert all(name.replace(".a[", ".b[") in part for part in parts for name in part)


@pytest.mark.parametrize(
    ("family", "workers", "is_divided"),
    [("nvidia", 16, True), ("nvidia", 8, False), ("amd", 16, False)],
)
def test_only_a_driver_whose_cache_allows_it_has_areas_divided(
    tmp_path, family, workers, is_divided
):
    only = lane(tmp_path, replace(gpu_of(80), family=family), Supervisor(), rounds=1)
    only.checks = GEMMS
    schedule(only, workers=workers).run()
    assert (len(list(filter(None, only.supervisor.processes))) > 1) == is_divided
    assert len(only.recorder.report.checks) == len(GEMMS)


def test_the_host_leaves_a_gpu_the_workers_that_it_has_no_use_for(tmp_path):
    host = replace(reports.cpu(), id="host", backend="host")
    gpu = replace(gpu_of(80), family="nvidia")
    lanes = [lane(tmp_path, device, Supervisor(), rounds=1) for device in (gpu, host)]
    lanes[0].checks = GEMMS
    schedule(*lanes, workers=12).run()
    assert len(list(filter(None, lanes[0].supervisor.processes))) > 3


@pytest.mark.parametrize(
    ("signature", "was_seen_passing", "processes"),
    [
        (Signature(kind="accepted"), False, 1),
        (Signature(kind="accepted"), True, 2),
        (Signature(kind="wrong-value", extent=Extent(wrong=1, total=9)), False, 2),
        (Signature(kind="inaccurate", worst_error=3.0), False, 2),
    ],
)
def test_a_known_issue_is_repeated_only_where_a_gate_goes_by_the_answer(
    tmp_path, signature, was_seen_passing, processes
):
    ran = []

    def run(checks, sink, *_, **__):
        ran.extend(checks)
        for check in checks:
            sink.finished(check.result(outcome="fail", message="", signature=signature), None)

    only = lane(tmp_path, reports.cpu(), Mock(run=run), 1, lambda *_: "why")
    only.checks, only.seen_passing = planned("numerics.a"), ["numerics.a"] * was_seen_passing
    schedule(only).run()
    assert len(ran) == processes


@pytest.mark.parametrize("text", ["0", "-1", "two", "2.0", "٣"])
def test_a_bad_number_of_workers_is_refused(monkeypatch, text):
    monkeypatch.setenv("GPUCONFORM_WORKERS", text)
    with pytest.raises(InputError, match="GPUCONFORM_WORKERS"):
        most_workers()


def test_eight_gpus_start_together_and_take_turns_only_for_the_hosts_clock(tmp_path):
    clocks = {"benchmarks.main": "device", "benchmarks.minor": "host", "benchmarks.peer": "device"}
    active, relays, crews, rounds = [], [], [], 3
    meetings = [threading.Barrier(n, partial(crews.append, n), 20) for n in (7, 8)]

    def run(checks, sink, _repeat, _helpers, turn=None, relay=None):
        relays.extend(filter(None, [relay]))
        for check in checks:
            if turn and check in turn.checks:
                turn.wait()
                sink = turn.sink
            active.append(check.id)
            if isinstance(sink, Recorder):
                time.sleep(0.002)
                assert active == [check.id]
            else:
                assert check.id == "benchmarks.main"
                meetings[bool(crews)].wait()
            benchmark = Benchmark(id=check.id, unit="s", samples=[[1.0]], clock=clocks[check.id])
            sink.finished(check.result(outcome="pass", message=""), benchmark)
            sink.measured(Telemetry(foreign_cpu_share=0.0 if isinstance(sink, Recorder) else 0.9))
            active.remove(check.id)

    lanes = [lane(tmp_path, reports.gpu(n), Mock(run=run), rounds) for n in range(8)]
    for each in lanes:
        each.checks = [
            Planned(name, "benchmarks", "", 1, True, alone="peer" in name, timed=True)
            for name in clocks
        ]
    schedule(*lanes, workers=8).run()
    assert crews == [7, 8, 8]
    assert (len(relays), len(set(relays))) == (8 * rounds, rounds)
    for report in (each.recorder.report for each in lanes):
        assert {b.id: len(b.samples) for b in report.benchmarks} == dict.fromkeys(clocks, rounds)
        assert not any(reading.foreign_cpu_share for reading in report.telemetry)


@pytest.mark.parametrize(
    ("noisy_at", "processes"), [((), 6), (range(2, 99), 14), (range(6, 99), 14), ((6, 7), 8)]
)
def test_a_benchmark_stops_once_it_is_calm(tmp_path, noisy_at, processes):
    only = lane(tmp_path, reports.cpu(), Supervisor(), rounds=14)
    only.is_calm = lambda benchmark, _: len(benchmark.samples) not in noisy_at
    schedule(only).run()
    assert len(only.recorder.report.benchmarks[0].samples) == processes
    after_the_last_area = only.supervisor.processes[::-1].index(["memory.a"])
    assert after_the_last_area >= 3


def test_progress_ends_at_the_total_that_it_began_with(tmp_path):
    progress = Mock()
    only = lane(tmp_path, reports.cpu(), Supervisor(lambda _, n: "fail" if n == 1 else "pass"), 14)
    only.recorder = Recorder(
        only.recorder.report, tmp_path, tmp_path, lambda *_: None, lambda *_: None, progress
    )
    only.is_calm = lambda *_: True
    plan = Loop(Schedule([only], Mock(stop=Stop(), budget=1), MagicMock(), progress))
    plan.run()
    plan.measure_again({only.device_id: ["benchmarks.main"]})
    ((_, total),) = (call.args for call in progress.planned.mock_calls)
    assert sum(call.args[1] for call in progress.advanced.mock_calls) == pytest.approx(total)


@pytest.mark.parametrize(
    ("fail_fast", "order"),
    [(False, ["compiler", "memory", "launch"]), (True, ["memory", "launch", "compiler"])],
)
def test_promising_areas_run_first_but_for_one_that_would_end_the_run_late(
    tmp_path, fail_fast, order
):
    gpu = reports.gpu(0)
    gpu.description = {"device_memory_size": 2**32}
    only = lane(tmp_path, gpu, Supervisor(), rounds=1)
    only.checks = planned("launch.a", "memory.a", "compiler.a")
    promise = {"memory": 3, "launch": 2, "compiler": 1}
    config = Mock(stop=Stop(), budget=2, options=Mock(fail_fast=fail_fast))
    Schedule([only], config, MagicMock(), Mock(), promise)._run_shared(order, True, [only])
    assert [ids[0] for ids in only.supervisor.processes if ids] == [f"{a}.a" for a in order]


@pytest.mark.parametrize(
    ("shipped", "area", "threads"),
    [(True, "gemm", "1"), (True, "custom", None), (False, "custom", None)],
)
def test_only_our_own_checks_are_kept_to_one_blas_thread(
    tmp_path, monkeypatch, shipped, area, threads
):
    monkeypatch.setattr("gpuconform.runner.schedule.supervisor.Child", child := Mock())
    options = RunOptions(custom=["own.toml"])
    job = Job(
        mode="run", target=Target(backend="host"), options=options, areas=[area], shipped=shipped
    )
    WorkerConfig(options, tmp_path, Stop(), environ={}).start(job, "worker")
    assert child.call_args.args[3].get("OPENBLAS_NUM_THREADS") == threads
