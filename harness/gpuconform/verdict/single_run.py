"""The verdict on a run that has no baseline."""

from collections.abc import Iterator

from gpuconform.report.model import FAILING, DeviceReport
from gpuconform.report.store import Run
from gpuconform.report.text import counted
from gpuconform.report.verdict import Code, Decision, Effect, Reason, Verdict, decide, worst_first
from gpuconform.verdict import conditions, soundness
from gpuconform.verdict.policy import Policy
from gpuconform.verdict.waivers import Waivers
from gpuconform.verdict.wording import what_happened

_WORDS = {Decision.GO: "PASS", Decision.NO_GO: "FAIL", Decision.INCONCLUSIVE: "INCONCLUSIVE"}


def judge_run(run: Run, policy: Policy) -> Verdict:
    """Judge a run whose known issues have been marked."""
    waivers = Waivers(policy)
    reasons = list(soundness.run_reasons(run, policy, "the run"))
    for report in run.devices:
        reasons += soundness.device_reasons(run, report, waivers, Effect.INCONCLUSIVE)
        reasons += _check_reasons(report, waivers)
        reasons += conditions.hardware_errors(report, [], Effect.WARNING)
    # A waiver for a slowdown or a limit finds its use only in a gate.
    reasons += waivers.review(unused_effect=Effect.NOTE)
    decision = decide(reasons)
    headline = f"{_WORDS[decision]}: {_tally(run, reasons)}"
    return Verdict(decision=decision, headline=headline, reasons=worst_first(reasons))


def _check_reasons(report: DeviceReport, waivers: Waivers) -> Iterator[Reason]:
    device = report.device
    for result in report.checks:
        if result.outcome == "error":
            yield soundness.own_error(result, device.id)
        elif soundness.lacked_free_memory(result):
            yield soundness.memory_taken(result, device.id, Effect.WARNING)
        elif result.outcome in FAILING:
            if known := waivers.covering(result.id, device, result) or result.known_issue:
                message = f"{result.id} is a known issue: {known}"
                yield Reason(Code.KNOWN_ISSUE, Effect.NOTE, message, device.id, result.id)
            else:
                message = f"{result.id} {what_happened(result)}"
                yield Reason(Code.CHECK_FAILED, Effect.NO_GO, message, device.id, result.id)


def _tally(run: Run, reasons: list[Reason]) -> str:
    outcomes = [result.outcome for report in run.devices for result in report.checks]
    codes = [reason.code for reason in reasons]
    others = {
        "failed": codes.count(Code.CHECK_FAILED),
        "failed as known": codes.count(Code.KNOWN_ISSUE),
        "skipped": outcomes.count("skip"),
        "could not be run": outcomes.count("error"),
    }
    parts = [f"{counted(outcomes.count('pass'), 'check')} passed"]
    parts += [f"{count} {words}" for words, count in others.items() if count]
    has_gpu = any(report.device.kind == "gpu" for report in run.devices)
    devices = counted(len(run.devices), "device") + ("" if has_gpu else "; no GPU tested")
    return f"{', '.join(parts)}, on {devices}"
