from xml.etree import ElementTree

from gpuconform import verdict
from gpuconform.views.formats.junit import run_junit
from support.reports import check, report, run
from support.scenes import BROKEN, crowded_run, failure, publish_all


def junit_of(built):
    judged = verdict.judge_run(built, verdict.load_policy(None))
    return ElementTree.fromstring(run_junit(built, judged))


def outcomes(root):
    return {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")}


def test_each_outcome_has_its_element_and_is_counted():
    results = [
        check(f"gemm.{name}", name) for name in ("fail", "crash", "timeout", "skip", "error")
    ]
    built = run(report(checks=[*results, failure("gemm.known", known_issue="an old fault")]))
    built.info.expected_checks["cuda"].append("gemm.never_ran")
    root = junit_of(built)
    assert outcomes(root) == {
        "overall": ["failure"],
        "launch.steady": [],
        "gemm.fail": ["failure"],
        "gemm.crash": ["failure"],
        "gemm.timeout": ["failure"],
        "gemm.skip": ["skipped"],
        "gemm.error": ["error"],
        "gemm.known": ["skipped"],
        "gemm.never_ran": ["error"],
    }
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == list("9422")


def test_a_failure_holds_its_evidence():
    body = junit_of(run(report(checks=[failure()]))).find(f".//*[@name='{BROKEN}']/failure").text
    for part in ("count=1025", "Thread Hierarchy", "gpuconform replay", "last words"):
        assert part in body


def test_an_unfinished_or_empty_run_is_not_green():
    assert outcomes(junit_of(run(report(), complete=False)))["overall"] == ["error"]
    assert outcomes(junit_of(run()))["overall"] != []
    assert outcomes(junit_of(run(report())))["overall"] == []


def test_a_gate_fails_only_the_device_that_regressed(tmp_path):
    runs = (crowded_run(devices=2, checks=24, failures=count) for count in (0, 1))
    found = outcomes(ElementTree.parse(publish_all(*runs, tmp_path) / "gate.xml"))
    assert found == {
        "overall": ["failure"],
        "cuda-l4-0": [],
        "cuda-l4-1": ["failure"],
        "cuda-l4-1: loading.rule_0[float]": ["failure"],
    }
