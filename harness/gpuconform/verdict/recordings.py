"""The speed of a recorded program as a whole, from the speeds of its launches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpuconform.report.model import DeviceReport
from gpuconform.report.verdict import Code, Effect, Reason, Speed
from gpuconform.verdict.policy.rules import SpeedPolicy
from gpuconform.verdict.policy.waivers import Waivers
from gpuconform.verdict.wording import slowdown

_BENCHMARKS = ("custom.launch_time[", "custom.operator_time[")
_ON_ITS_OWN = 1.5
"""A launch that is this much slower counts whatever its share, since other input may lean on it."""
_ONE_PROCESS = 2.0
"""How far off a launch's time may be if it does not gate, and so is measured once."""
_OF_SPEED = (Code.SLOWER, Code.SPEED_CONFOUNDED, Code.SPEED_UNCLEAR)


def with_program_speeds(
    reasons: list[Reason],
    report: DeviceReport,
    speeds: Sequence[Speed],
    policy: SpeedPolicy,
    waivers: Waivers,
) -> list[Reason]:
    """Weigh each program's launches by their shares of its time, and say how that has changed.

    The sentence leads the reason of the launch that costs most, or else is a note of its own.
    """
    details = {r.id: r.details for r in report.checks if r.id.startswith(_BENCHMARKS)}
    by_program = defaultdict(list)
    for speed in speeds:
        if "share" in details.get(speed.id, {}):
            by_program[details[speed.id]["recording"]].append(speed)
    for name, own in by_program.items():
        if not any(speed.judged for speed in own):
            continue
        weight = sum(details[speed.id]["share"] for speed in own)
        shares = {speed.id: details[speed.id]["share"] / weight for speed in own}
        program = _Program(own, shares, policy)
        reasons = program.weigh(reasons)
        reasons += (waivers.apply(r, report.device) for r in program.doubts(report.device.id))
        change = program.change({speed.id: details[speed.id]["kernel"] for speed in own})
        sentence = f"your program {name}: {change}"
        slower = (r for r in reasons if r.code is Code.SLOWER and r.subject in shares)
        if worst := max(slower, key=lambda each: program.costs[each.subject or ""], default=None):
            told = replace(worst, message=f"{sentence}; {worst.message}")
            reasons = [told, *(each for each in reasons if each is not worst)]
        else:
            reasons = [*reasons, Reason(Code.REMARK, Effect.NOTE, sentence, report.device.id)]
    return reasons


class _Program:
    def __init__(
        self, speeds: Sequence[Speed], shares: dict[str, float], policy: SpeedPolicy
    ) -> None:
        self._speeds, self._shares, self._policy = {s.id: s for s in speeds}, shares, policy
        self.costs = {speed.id: shares[speed.id] * (speed.ratio - 1) for speed in speeds}
        """What each launch adds to the program's time."""

    def weigh(self, reasons: list[Reason]) -> list[Reason]:
        """Make warnings of the mild slowdowns, if the whole program stays within the threshold."""
        ratios = {}
        for reason in reasons:
            speed = self._speeds.get(reason.subject or "")
            if speed and speed.high and reason.code in _OF_SPEED and not reason.waived:
                ratios[speed.id] = speed.high if reason.code is Code.SPEED_UNCLEAR else speed.ratio
        costs = self.costs | {name: self._shares[name] * (r - 1) for name, r in ratios.items()}
        gating = sum(cost for name, cost in costs.items() if self._speeds[name].judged)
        if max(gating, sum(costs.values())) > self._policy.threshold:
            return reasons

        def weighed(reason: Reason) -> Reason:
            name = reason.subject or ""
            is_mild = reason.code in _OF_SPEED and ratios.get(name, _ON_ITS_OWN) < _ON_ITS_OWN
            if not is_mild or self._policy.of(name) != self._policy:
                return reason
            message = f"{reason.message}, which keeps your program within the threshold"
            return Reason(Code.REMARK, Effect.WARNING, message, reason.device, name)

        return list(map(weighed, reasons))

    def doubts(self, device_id: str) -> Iterator[Reason]:
        """Launches that were too light to gate may have become heavy."""
        light = [speed for speed in self._speeds.values() if not speed.judged]
        least = sum(self._shares[each.id] * (each.ratio / _ONE_PROCESS - 1) for each in light)
        if least > self._policy.threshold:
            worst = max(light, key=lambda speed: self.costs[speed.id])
            added = slowdown(1 + sum(self.costs[speed.id] for speed in light))
            message = (
                f"launches that were measured only once make your program {added} slower, "
                f"above all {worst.id}, which is {slowdown(worst.ratio)} slower"
            )
            advice = "Repeat the run. If this stays, the slowdown is real."
            yield Reason(
                Code.SPEED_CONFOUNDED, Effect.INCONCLUSIVE, message, device_id, worst.id, advice
            )

    def change(self, kernels: dict[str, str]) -> str:
        by_kernel: dict[str, float] = defaultdict(float)
        for name, cost in self.costs.items():
            by_kernel[kernels[name]] += cost
        ratio, cost_of = 1 + sum(by_kernel.values()), by_kernel.__getitem__
        if not any(s.judged and s.status in ("slower", "faster") for s in self._speeds.values()):
            return f"no gating launch has measurably changed (estimate {ratio:.2f}× the time)"
        if ratio < 1:
            return f"{slowdown(1 / ratio)} faster, mostly in {min(by_kernel, key=cost_of)}"
        return f"{slowdown(ratio)} slower, mostly in {max(by_kernel, key=cost_of)}"
