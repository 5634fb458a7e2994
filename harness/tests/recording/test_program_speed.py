"""Weighing a recorded program's launches by their shares of its time."""

from types import SimpleNamespace as Fields

import pytest

from gpuconform.report.verdict import Code, Effect, Reason, decide
from gpuconform.verdict import Policy, gate, judge_fleet
from gpuconform.verdict.policy.rules import BenchmarkPolicy, SpeedPolicy
from gpuconform.verdict.recordings import with_program_speeds
from support.reports import benchmark, check, gpu, host, report, run, save

FINDINGS = {
    "slower": (Code.SLOWER, Effect.NO_GO),
    "unclear": (Code.SPEED_UNCLEAR, Effect.INCONCLUSIVE),
}


def weighed(launches, **policy):
    """Each launch has a share, a ratio and a status. One that is `once` does not gate."""
    checks, speeds, reasons = [], [], []
    rest = 1 - sum(share for share, _, _ in launches), 1.0, "same"
    for kernel, (share, ratio, status) in zip("abc", [*launches, rest], strict=False):
        name = f"custom.launch_time[{kernel}]"
        details = {"recording": "md", "kernel": kernel, "share": share}
        checks.append(Fields(id=name, outcome="pass", details=details))
        high = None if status == "once" else ratio * 1.2
        speeds.append(Fields(id=name, ratio=ratio, high=high, judged=bool(high), status=status))
        if status in FINDINGS:
            reasons.append(Reason(*FINDINGS[status], status, "d", name))
    own, waivers = Fields(checks=checks, device=Fields(id="d")), Fields(apply=lambda r, _: r)
    return with_program_speeds(reasons, own, speeds, SpeedPolicy(**policy), waivers)


def test_the_launch_that_costs_most_leads():
    first, second = weighed([(0.01, 3.0, "slower"), (0.1, 2.0, "slower")])
    assert first.message == "your program md: 12.0% slower, mostly in b; slower"
    assert (first.effect, second.effect) == (Effect.NO_GO, Effect.NO_GO)


@pytest.mark.parametrize(
    ("launches", "decision"),
    [
        ([(0.02, 1.3, "slower")], "GO"),
        ([(0.2, 1.3, "slower")], "NO-GO"),
        ([(0.1, 1.3, "slower"), (0.1, 1.3, "slower")], "NO-GO"),
        ([(0.2, 1.3, "slower"), (0.5, 0.5, "faster")], "GO"),
        ([(0.01, 2.0, "slower"), (0.5, 0.5, "faster")], "NO-GO"),
        ([(0.02, 1.3, "slower"), (0.6, 1.3, "once")], "NO-GO"),
        ([(0.2, 1.3, "slower"), (0.6, 0.5, "once")], "NO-GO"),
        ([(0.02, 1.0, "unclear")], "GO"),
        ([(0.5, 1.0, "unclear")], "INCONCLUSIVE"),
        ([(0.005, 4.0, "once")], "GO"),
        ([(0.005, 100.0, "once")], "INCONCLUSIVE"),
    ],
)
def test_the_whole_program_decides_unless_a_launch_is_far_slower(launches, decision):
    assert decide(weighed(launches)) == decision


def test_a_launch_with_its_own_threshold_is_judged_alone():
    own = BenchmarkPolicy(id="custom.launch_time[a]", threshold=0.1)
    assert decide(weighed([(0.02, 1.3, "slower")], benchmarks=(own,))) == "NO-GO"


def recorded(number, driver, ratios=(1, 1, 1)):
    """Two launches gate, with 10% and 20% of the program. The rest is measured once."""
    checks, timings = [], []
    for kernel, share, ratio in zip("abc", (0.1, 0.2, 0.7), ratios, strict=True):
        name = f"custom.launch_time[{kernel}]"
        details = {"recording": "md", "kernel": kernel, "share": share}
        checks.append(check(name, timed=True, details=details))
        once = {"primary": False, "processes": 1} if kernel == "c" else {}
        timings.append(benchmark(name, ratio * 1e-3, seed=f"{number}{driver}{kernel}", **once))
    return run(report(gpu(number, driver_version=driver), checks, timings), runner=f"n{number}")


@pytest.mark.parametrize(
    ("ratios", "decision", "of_new_runners"),
    [
        ((1.3, 1, 1), "GO", "GO"),
        ((1.6, 0.8, 1), "NO-GO", "NO-GO"),
        ((1.3, 1.3, 1), "NO-GO", "NO-GO"),
        ((1.3, 1, 1.2), "NO-GO", "GO"),  # The pool has only what gates.
        ((1, 1, 4), "INCONCLUSIVE", "GO"),
    ],
)
def test_a_fleet_weighs_as_a_gate_does(tmp_path, ratios, decision, of_new_runners):
    assert gate([recorded(0, "570")], recorded(0, "580", ratios), Policy()).decision == decision
    for n in range(6):
        save(recorded(n, "570"), tmp_path / "old" / str(n))
        save(recorded(n, "580", ratios), tmp_path / "new" / str(n))
        save(recorded(n + 6, "580", ratios), tmp_path / "others" / str(n))
    verdict = judge_fleet(tmp_path / "old", tmp_path / "new", Policy())
    assert verdict.decision == decision
    if decision == "NO-GO":
        assert "your program md" in verdict.reasons[0].message
        assert "pooled over 6 runners" in verdict.reasons[0].message
    others = judge_fleet(tmp_path / "old", tmp_path / "others", Policy(), autoscaled=True)
    assert others.decision == of_new_runners


@pytest.mark.parametrize(
    ("device", "headline"),
    [
        (host(), "GO: PyTorch 2.8.0 → 2.13.0; no GPU tested"),
        (gpu(), "GO: driver unchanged (nvidia 570.86.15), PyTorch 2.8.0 → 2.13.0"),
    ],
)
def test_the_headline_names_another_pytorch(device, headline):
    old, new = (
        run(report(device, [check("custom.pytorch[md]", observations={"PyTorch": version})]))
        for version in ("2.8.0", "2.13.0")
    )
    verdict = gate([old], new, Policy())
    assert verdict.headline == headline
    is_warned = any(reason.code is Code.DRIVER_UNCHANGED for reason in verdict.reasons)
    assert is_warned == (device.backend != "host")
