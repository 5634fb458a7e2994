"""What keeps a whole run, or a whole gate, from passing."""

import subprocess
import sys

import pytest

from gpuconform.report.model import DiscoveryFailure, Selection, Telemetry
from gpuconform.report.store import ReportError, load_run
from gpuconform.verdict import Policy, gate, judge_run
from support.reports import benchmark, check, gpu, report, run, save
from support.verdicts import blocking, gate_reports, warnings

BROKEN_DRIVER = DiscoveryFailure(backend="cuda", driver="libcuda.so.1", message="SIGSEGV")
XID = Telemetry(xid_errors=[79])
TWO_EXPECTED = {"cuda": ["launch.steady", "launch.covers"]}


def with_only(*checks):
    built = report()
    built.checks = list(checks)
    return run(built)


@pytest.mark.parametrize(
    ("candidate", "status", "codes"),
    [
        (run(report()), 0, []),
        (run(report(checks=[check(outcome="crash")])), 1, ["check-failed"]),
        (run(report(checks=[check("gemm.a", "crash", known_issue="old")])), 0, []),
        (run(report(checks=[check("gemm.a", "skip")])), 0, []),
        (run(report(checks=[check(outcome="error")])), 3, ["own-error"]),
        (run(report(checks=[check("gemm.a", "fail")])), 1, ["check-failed", "area-without-pass"]),
        (run(report(died="it does not answer")), 1, ["device-died"]),
        (run(report(), unmet=["--require cuda=2: found 1"]), 1, ["requirement-unmet"]),
        (run(report(), complete=False), 3, ["unfinished"]),
        (run(report(complete=False)), 3, ["unfinished"]),
        (run(report(), discovery_failures=[BROKEN_DRIVER]), 3, ["discovery-failed"]),
        (run(report(), expected_checks=TWO_EXPECTED), 3, ["check-missing"]),
        (run(), 3, ["nothing-tested"]),
        (with_only(), 3, ["nothing-tested"]),
        (with_only(check(outcome="skip")), 3, ["nothing-tested"]),
    ],
)
def test_run_without_a_baseline(candidate, status, codes):
    verdict = judge_run(candidate, Policy())
    assert (verdict.decision.exit_status, blocking(verdict)) == (status, codes)


@pytest.mark.parametrize(
    ("candidate", "decision", "code"),
    [
        (run(report(), expected_checks=TWO_EXPECTED), "NO-GO", "check-missing"),
        (run(report(died="gone"), expected_checks=TWO_EXPECTED), "NO-GO", "device-died"),
        (run(), "NO-GO", "device-vanished"),
        (run(report(), complete=False, expected_checks=TWO_EXPECTED), "INCONCLUSIVE", "unfinished"),
        (run(complete=False, expected_devices=["cuda-l4-0"]), "INCONCLUSIVE", "unfinished"),
        (run(report(checks=[check(outcome="fail")]), complete=False), "NO-GO", "check-regressed"),
        (run(report(), profile="full"), "INCONCLUSIVE", "settings-differ"),
        (run(report(), seed=1), "INCONCLUSIVE", "settings-differ"),
        (run(report(), selection=Selection(areas=["launch"])), "INCONCLUSIVE", "settings-differ"),
        (run(report(gpu(toolchain={}), [check()])), "INCONCLUSIVE", "toolchain-changed"),
        (run(report(checks=[check()], telemetry=[XID])), "INCONCLUSIVE", "hardware-error"),
    ],
)
def test_gate_fails_closed(candidate, decision, code):
    verdict = gate([run(report(checks=[check()]))], candidate, Policy())
    assert (verdict.decision, verdict.reasons[0].code) == (decision, code)
    assert verdict.devices[0].decision == decision


@pytest.mark.parametrize("baseline", [run(report(), complete=False), run()])
def test_unusable_baseline_is_inconclusive(baseline):
    assert gate([baseline], run(report()), Policy()).decision == "INCONCLUSIVE"


def test_area_that_never_passed_is_inconclusive():
    broken = report(checks=[check("gemm.a", "fail")])
    assert blocking(gate_reports(broken, broken)) == ["area-without-pass"]


def test_order_of_the_selection_does_not_matter():
    old, new = (run(report(), selection=Selection(areas=list(order))) for order in ("ab", "ba"))
    assert gate([old], new, Policy()).headline == "GO: driver unchanged (nvidia 570.86.15)"


def test_a_new_library_under_the_same_module_is_a_changed_driver():
    old, new = (report(gpu(driver_details={"library": version})) for version in ("570.1", "580.2"))
    assert gate_reports(old, new).headline == "GO: nvidia library 570.1 → 580.2"


def test_baseline_of_an_older_driver_excuses_nothing():
    failing = [check(outcome="fail")]
    older = run(report(gpu(driver_version="535.1"), failing), started="2025-01-01T00:00:00+00:00")
    verdict = gate(
        [run(report(checks=[check()])), older],
        run(report(gpu(driver_version="580.1"), failing)),
        Policy(),
    )
    assert (blocking(verdict), warnings(verdict)) == (["check-regressed"], ["remark"])


def test_reasons_come_worst_first():
    old = report(checks=[check("launch.a"), check("launch.b")], benchmarks=[benchmark()])
    checks = [check("launch.a", "error"), check("launch.b", "fail")]
    new = report(checks=checks, benchmarks=[benchmark(seconds=2e-3)])
    assert blocking(gate_reports(old, new)) == ["check-regressed", "slower", "own-error"]


@pytest.mark.parametrize("name", ["run.json", "devices/cuda-l4-0.json"])
@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda text: text[:-20], "truncated"),
        (lambda text: "", "empty"),
        (lambda text: '{"benchmarks": []}', "not a gpuconform report"),
        (lambda text: '{"format": 99}', "upgrade gpuconform"),
    ],
)
def test_unreadable_report_is_named(tmp_path, name, spoil, complaint):
    path = save(run(report()), tmp_path) / name
    path.write_text(spoil(path.read_text()))
    with pytest.raises(ReportError, match=complaint) as raised:
        load_run(tmp_path)
    assert str(path) in str(raised.value)


def test_judging_imports_nothing_heavy():
    program = "import sys, gpuconform.verdict; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "scipy", "numba", "pyopencl", "cupy", "pytest"} & set(loaded)
