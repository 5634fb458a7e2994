"""Weighing a recorded program's launches by their shares of its time."""

from types import SimpleNamespace as Fields

import pytest

from gpuconform.report.verdict import Code, Effect, Reason, decide
from gpuconform.verdict.policy.rules import BenchmarkPolicy, SpeedPolicy
from gpuconform.verdict.recordings import with_program_speeds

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
        checks.append(Fields(id=name, details=details))
        high = None if status == "once" else ratio * 1.2
        speeds.append(Fields(id=name, ratio=ratio, high=high, judged=bool(high), status=status))
        if status in FINDINGS:
            reasons.append(Reason(*FINDINGS[status], status, "d", name))
    report, waivers = Fields(checks=checks, device=Fields(id="d")), Fields(apply=lambda r, _: r)
    return with_program_speeds(reasons, report, speeds, SpeedPolicy(**policy), waivers)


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
