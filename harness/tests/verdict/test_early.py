"""What is said before a run ends must hold when it has ended; and when a benchmark may stop."""

import pytest

from gpuconform.report.model import Telemetry
from gpuconform.verdict import Policy
from gpuconform.verdict.early import EarlyVerdict, promise_of_areas, seen_passing
from gpuconform.verdict.speed.remeasure import is_calm
from support.reports import benchmark, check, gpu, report, run


def unfinished(*numbers):
    return run(*(report(gpu(n, driver_version="2")) for n in numbers), complete=False)


@pytest.mark.parametrize(
    ("old", "new", "is_certain"),
    [
        (check(), check(outcome="fail"), True),
        (check(), check(outcome="skip"), True),
        (check(), check(outcome="fail", known_issue="of the new driver"), True),
        (check(), check(outcome="error"), False),
        (check(), check(), False),
        (check(outcome="fail"), check(outcome="fail"), False),
        (check(outcome="fail", recurrence="intermittent"), check(outcome="fail"), False),
        (check("launch.other"), check(outcome="fail"), False),
    ],
)
def test_only_what_no_repeat_can_undo_is_certain(old, new, is_certain):
    early = EarlyVerdict([run(report(checks=[old, check("memory.yet_to_run")]))], Policy())
    assert bool(early.certain(unfinished(0), gpu(0).id, new)) == is_certain


def test_a_lost_gpu_is_certain_before_any_check():
    early = EarlyVerdict([run(*(report(gpu(n), [check()]) for n in (0, 1)))], Policy())
    assert early.certain(unfinished(0, 1), None, None) is None
    assert early.certain(unfinished(0), None, None).startswith("NO-GO is certain")


def test_cheap_areas_and_those_with_faults_promise_most():
    checks = [check("gemm.a", seconds=50), check("launch.a", seconds=5)]
    checks += [check("images.a", "fail", seconds=5)]
    promise = promise_of_areas([run(report(checks=checks))])
    assert sorted(promise, key=promise.get) == ["gemm", "launch", "images"]


@pytest.mark.parametrize(
    ("fields", "telemetry", "expected"),
    [
        ({"noise": 0.002}, [], True),
        ({"noise": 0.02}, [], False),
        ({"noise": 0.02, "clock": "host"}, [], True),
        ({"noise": 0.2, "clock": "host"}, [], False),
        ({"noise": 0.02, "clock": "host", "controls": [1.0] * 5 + [1.5]}, [], False),
        ({"noise": 0.002}, [Telemetry(throttling=["thermal"]), *[Telemetry()] * 5], False),
    ],
)
def test_six_processes_do_only_if_they_agree_and_were_undisturbed(fields, telemetry, expected):
    own = report()
    own.telemetry = telemetry
    assert is_calm(benchmark(processes=6, **fields), own, Policy()) == expected


def test_a_failure_that_went_away_when_repeated_was_seen_passing():
    checks = [check(f"launch.{how}", "fail", recurrence=how) for how in ("intermittent", "steady")]
    baseline = run(report(checks=[*checks, check("launch.right")]))
    assert seen_passing([baseline]) == {"launch.intermittent", "launch.right"}
