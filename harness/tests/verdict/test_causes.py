"""Reasons by cause, in the order of their harm."""

import io
import tomllib

import msgspec
import pytest
from rich.console import Console

from gpuconform.compare.comparison import compare_runs
from gpuconform.compare.summing_up import sum_up
from gpuconform.report.model import Signature, Telemetry
from gpuconform.verdict import Policy, causes, gate, judge_run
from gpuconform.verdict.policy.exemption import PLACEHOLDER, Exemption
from gpuconform.views import publish
from support.reports import benchmark, check, gpu, report, run, with_sub_cases

ISSUE = Exemption(
    check="numerics.*",
    sub_case="a",
    driver="==580",
    reason="A shift is folded wrongly.",
    link="https://example.org/1",
    fixed_in="581",
    workaround="Build with -O1.",
)
ERROR_CODE = check("runtime.status", "fail", signature=Signature(kind="wrong-status"))
FAILURES = [
    ERROR_CODE,
    check("launch.ends", "crash"),
    with_sub_cases("numerics.first", a=10, b=None),
    with_sub_cases("numerics.second", a=20),
    check("custom.ours", "fail"),
]


@pytest.fixture
def sides(monkeypatch):
    monkeypatch.setattr(causes, "known_issues", lambda: [ISSUE])
    names = "benchmarks.gemm", "benchmarks.rnn"
    old = report(gpu(), [check(each.id) for each in FAILURES], list(map(benchmark, names)))
    device = gpu(driver_version="580.65.06", capabilities=[])
    return run(old), run(report(device, FAILURES, [benchmark(name, 2e-3) for name in names]))


def test_causes_are_ranked_by_harm(sides):
    verdict = gate(sides[:1], sides[1], Policy())
    assert [(cause.harm, len(cause.subjects)) for cause in verdict.causes] == [
        ("own-work", 1),
        ("wrong-results", 2),
        ("crash", 1),
        ("crash", 1),
        ("lost-feature", 2),
        ("slowdown", 2),
        ("error-code", 1),
    ]
    assert "custom.ours" in verdict.headline


def test_a_waiver_accepts_its_cause_and_no_other(sides):
    found = gate(sides[:1], sides[1], Policy()).causes
    for cause in found:
        policy = msgspec.convert(tomllib.loads(cause.waiver.replace(PLACEHOLDER, "Fine.")), Policy)
        left = gate(sides[:1], sides[1], policy).causes
        others = [each for each in found if each is not cause]
        assert [(c.harm, c.subjects) for c in left] == [(c.harm, c.subjects) for c in others]


def test_every_view_has_the_same_order(sides, tmp_path):
    verdict = gate(sides[:1], sides[1], Policy())
    publish.write_verdict(tmp_path, verdict, sides[1])
    console = Console(file=io.StringIO(), width=120)
    publish.show(console, verdict, sides[1])
    files = [(tmp_path / f"gate.{suffix}").read_text() for suffix in ("md", "html")]
    marks = ["custom.ours", ISSUE.reason, "launch.ends", "is gone", "slower", "runtime.status"]
    for text in (console.file.getvalue(), *files):
        places = [text.index(mark) for mark in marks]
        assert places == sorted(places)
    assert all("example.org/1" in text and ISSUE.workaround in text for text in files)


@pytest.mark.parametrize(
    ("failure", "is_said"), [(check(outcome="fail"), True), (ERROR_CODE, False)]
)
def test_a_pass_names_known_wrong_results(failure, is_said):
    known = msgspec.structs.replace(failure, known_issue="It is known.")
    verdict = judge_run(run(report(checks=[known, check("runtime.other")])), Policy())
    assert verdict.headline.startswith("PASS")
    assert ("silent wrong results" in verdict.headline) == is_said


def test_compare_ranks_by_harm_and_marks_a_disturbed_run():
    busy = [Telemetry(foreign_cpu_share=0.77)]
    wrong = report(gpu(0), [check(outcome="fail")], [benchmark()])
    lenient = report(gpu(1), [ERROR_CODE], [benchmark(seconds=1e-2)], telemetry=busy)
    comparison, console = compare_runs([run(wrong, lenient)]), Console(record=True, width=200)
    publish.print_overview(console, comparison)
    assert sum_up(comparison).ranking == [2, 1]
    text = console.export_text()
    assert "77% of the CPU" in text
    assert "in a disturbed run" in text
