"""Reasons by cause, in the order of their harm."""

import io
import json
import re
import tomllib

import msgspec
import pytest
from rich.console import Console

from gpuconform.compare.comparison import compare_runs
from gpuconform.compare.summing_up import sum_up
from gpuconform.report.model import Examples, Signature, Telemetry
from gpuconform.report.verdict import Harm
from gpuconform.verdict import Policy, causes, gate, judge_fleet, judge_health, judge_run
from gpuconform.verdict.policy.exemption import PLACEHOLDER, Exemption
from gpuconform.views import publish
from support.reports import benchmark, check, gpu, host, report, run, save, with_sub_cases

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


def accepting(cause):
    return msgspec.convert(tomllib.loads(cause.waiver.replace(PLACEHOLDER, "Fine.")), Policy)


def test_a_waiver_accepts_its_cause_and_no_other(sides):
    found = gate(sides[:1], sides[1], Policy()).causes
    for cause in found:
        left = gate(sides[:1], sides[1], accepting(cause)).causes
        others = [each for each in found if each is not cause]
        assert [(c.harm, c.subjects) for c in left] == [(c.harm, c.subjects) for c in others]


def many_faults(driver="580.65.06", **fields):
    """A run with 30 causes: every area is wrong in one check, and crashes in another."""
    ending = {"wrong": "fail", "ends": "crash"} if driver != "570" else {}
    checks = [
        check(f"{area}.{name}", ending.get(name, "pass"))
        for area in map("area{}".format, range(14))
        for name in ("wrong", "ends", "passes")
    ]
    checks += [with_sub_cases(f"numerics.{n}", a=10 * bool(ending)) for n in ("first", "second")]
    checks.append(ERROR_CODE if ending else check(ERROR_CODE.id))
    return run(report(gpu(driver_version=driver), [*checks, check("numerics.passes")]), **fields)


def judged(kind, folder):
    """Return a verdict of that kind on those faults, and its run if it has one."""
    candidate = many_faults()
    if kind == "gate":
        return gate([many_faults("570")], candidate, Policy()), candidate
    for name in ("gpu-1", "gpu-2"):
        save(many_faults("570", runner=name), folder / "old" / name)
        save(many_faults(runner=name), folder / "new" / name)
    if kind == "fleet":
        return judge_fleet(folder / "old", folder / "new", Policy()), None
    return judge_health([folder / "new"], Policy()), None


@pytest.mark.parametrize("kind", ["gate", "fleet", "health"])
@pytest.mark.usefixtures("sides")
def test_every_view_has_the_same_ten_groups(kind, tmp_path):
    verdict, candidate = judged(kind, tmp_path)
    publish.write_verdict(tmp_path, verdict, candidate)
    stored, markdown, page = (
        (tmp_path / f"{kind}.{suffix}").read_text() for suffix in ("json", "md", "html")
    )
    groups = json.loads(stored)["causes"]
    assert (len(groups), groups[0]["summary"]) == (10, ISSUE.reason)
    faults = {each.id for each in many_faults().devices[0].checks if each.outcome != "pass"}
    if kind == "health":  # With no precedent, a wrong status only warns.
        faults.remove(ERROR_CODE.id)
    assert {subject for group in groups for subject in group["subjects"]} == faults
    assert all(subject in page for subject in faults)
    assert all(ISSUE.link in text and ISSUE.workaround in text for text in (markdown, page))

    console = Console(file=io.StringIO(), width=400)
    publish.show(console, verdict, candidate)
    label = "(?:no-go|fail)"
    on_screen = re.findall(rf"^  {label}\b(.*)", console.file.getvalue(), re.MULTILINE)
    in_markdown = re.findall(rf"^- \*\*{label}\*\*(.*)", markdown, re.MULTILINE)
    on_page = re.findall(r'data-item[^>]*>\s*<summary>\s*<span class="badge bad">(.*\n.*)', page)
    for titles in (on_screen, in_markdown, on_page):
        for title, group in zip(titles, groups, strict=True):
            assert Harm(group["harm"]).words in title
            assert group["summary"][:30] in title.replace("\\", "")


@pytest.mark.parametrize("width", [60, 80, 200])
@pytest.mark.usefixtures("sides")
def test_ten_groups_fit_one_screen(width, tmp_path):
    console = Console(file=io.StringIO(), width=width)
    publish.show(console, *judged("gate", tmp_path))
    lines = console.file.getvalue().splitlines()
    assert sum(line.startswith("  no-go") for line in lines) == 10
    assert sum(-(-len(line) // width) for line in lines) <= 22


@pytest.mark.usefixtures("sides")
def test_a_gathered_group_has_one_waiver_and_a_report_for_each_cause(tmp_path):
    verdict, candidate = judged("gate", tmp_path)
    assert len(list(causes.one_by_one(verdict.causes))) == 30
    (crashes,) = (cause for cause in verdict.causes if cause.harm is Harm.CRASH)
    assert (len(crashes.parts), crashes.waiver.count("[[waiver]]")) == (14, 1)
    left = gate([many_faults("570")], candidate, accepting(crashes)).causes
    assert {cause.harm for cause in left} == {Harm.WRONG_RESULTS, Harm.ERROR_CODE}


def test_crashes_on_invalid_calls_are_one_group_after_the_other_crashes():
    invalid = [check(f"{area}.bad", "crash", invalid_input=True) for area in ("memory", "launch")]
    failures = [*invalid, check("launch.ends", "crash")]
    old, new = (
        run(report(checks=[check(each.id) for each in failures])),
        run(report(checks=failures)),
    )
    found = gate([old], new, Policy()).causes
    assert [cause.subjects for cause in found] == [["launch.ends"], ["memory.bad", "launch.bad"]]


def test_one_error_is_one_cause_in_whatever_area():
    refused = Signature(kind="driver-error", status="CUDA_ERROR_INVALID_PTX")
    failures = [check(f"{area}.builds", "fail", signature=refused) for area in ("gemm", "rnn")]
    (cause,) = judge_run(run(report(checks=failures)), Policy()).causes
    assert cause.subjects == ["gemm.builds", "rnn.builds"]


def test_errors_with_one_message_are_told_once():
    errors = [check(f"launch.n{number}", "error", message="no pytest") for number in range(105)]
    built, console = run(report(checks=errors)), Console(record=True, width=200)
    publish.show(console, judge_run(built, Policy()), built)
    (line,) = (each for each in console.export_text().splitlines() if "no pytest" in each)
    assert "105 checks" in line


def test_a_program_that_hangs_is_not_said_to_fail():
    hung = check(outcome="fail", signature=Signature(kind="miscompiled", status="timeout"))
    (cause,) = judge_run(run(report(checks=[hung])), Policy()).causes
    assert (cause.harm, "times out" in cause.summary) == (Harm.CRASH, True)


def test_a_program_that_only_a_deeper_profile_draws_is_no_regression():
    drawn = Examples(count=1, digest="d")
    old = run(report(checks=[check("ptx.generated", examples=drawn)]), profile="smoke")
    failed = msgspec.structs.replace(with_sub_cases("ptx.generated", p63=1), examples=drawn)
    decisions = [
        gate([old], run(report(checks=[failed]), profile=profile), Policy()).decision
        for profile in ("smoke", "standard")
    ]
    assert decisions == ["NO-GO", "INCONCLUSIVE"]


@pytest.mark.parametrize(
    ("failure", "is_said"), [(check(outcome="fail"), True), (ERROR_CODE, False)]
)
def test_a_pass_names_known_wrong_results(failure, is_said):
    known = msgspec.structs.replace(failure, known_issue="It is known.")
    built, console = run(report(checks=[known, check("runtime.other")])), Console(record=True)
    publish.show(console, verdict := judge_run(built, Policy()), built)
    assert (known.id in console.export_text()) == is_said
    assert verdict.headline.startswith("PASS")
    assert ("silent wrong results" in verdict.headline) == is_said


def test_compare_ranks_by_harm_and_marks_a_disturbed_run():
    busy = [Telemetry(foreign_cpu_share=0.77)]
    wrong = report(gpu(0), [check(outcome="fail")], [benchmark()])
    lenient = report(gpu(1), [ERROR_CODE], [benchmark(seconds=1e-2)], telemetry=busy)
    comparison = compare_runs([run(wrong, lenient, report(host()))])
    console = Console(record=True, width=200)
    publish.print_overview(console, comparison)
    assert sum_up(comparison).ranking == [2, 1]
    text = console.export_text()
    assert "of 3 checks, silent wrong results (1)" in text
    assert "77% of the CPU" in text
    assert "in a disturbed run" in text
