"""The speed of a recorded program as a whole, from the speeds of its launches."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from gpuconform.report.model import DeviceReport
from gpuconform.report.verdict import Code, Effect, Reason, Speed
from gpuconform.verdict.wording import slowdown

_BENCHMARKS = ("custom.launch_time[", "custom.operator_time[")


def with_program_speeds(
    reasons: list[Reason], report: DeviceReport, speeds: Sequence[Speed]
) -> list[Reason]:
    """Say how each program's time has changed. The launches decide; this only sums them up.

    The sentence leads the reason of the launch that costs most, or else is a note of its own.
    """
    details = {r.id: r.details for r in report.checks if r.id.startswith(_BENCHMARKS)}
    by_program = defaultdict(list)
    for speed in speeds:
        if "share" in details.get(speed.id, {}):
            by_program[details[speed.id]["recording"]].append(speed)
    for program, own in by_program.items():
        if not any(speed.judged for speed in own):
            continue
        weight = sum(details[speed.id]["share"] for speed in own)
        costs = {s.id: details[s.id]["share"] / weight * (s.ratio - 1) for s in own}
        by_kernel: dict[str, float] = defaultdict(float)
        for name, cost in costs.items():
            by_kernel[details[name]["kernel"]] += cost
        is_told = any(speed.judged and speed.status in ("slower", "faster") for speed in own)
        sentence = f"your program {program}: {_change(by_kernel, is_told)}"
        slower = [r for r in reasons if r.code is Code.SLOWER and r.subject in costs]
        if worst := max(slower, key=lambda reason: costs[reason.subject or ""], default=None):
            told = replace(worst, message=f"{sentence}; {worst.message}")
            reasons = [told, *(each for each in reasons if each is not worst)]
        else:
            reasons = [*reasons, Reason(Code.REMARK, Effect.NOTE, sentence, report.device.id)]
    return reasons


def _change(by_kernel: dict[str, float], is_told_from_noise: bool) -> str:
    ratio = 1 + sum(by_kernel.values())
    if not is_told_from_noise:
        return f"no launch has measurably changed its speed (estimate {ratio:.2f}× the time)"
    if ratio < 1:
        return (
            f"{slowdown(1 / ratio)} faster, mostly in {min(by_kernel, key=by_kernel.__getitem__)}"
        )
    return f"{slowdown(ratio)} slower, mostly in {max(by_kernel, key=by_kernel.__getitem__)}"
