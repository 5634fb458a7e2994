"""A recorded program as a whole: its speed, from those of its launches, and what runs it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gpuconform.report.model import DeviceReport
from gpuconform.report.verdict import Code, DeviceVerdict, Effect, Reason, Speed
from gpuconform.verdict.policy.rules import SpeedPolicy
from gpuconform.verdict.policy.waivers import Waivers
from gpuconform.verdict.wording import slowdown

_STARTS = "custom.pytorch["
_SOFTWARE = {"PyTorch": "PyTorch", "cuDNN": "cuDNN", "kernels": "PyTorch's kernels"}
"""By what the check that starts PyTorch observes."""
_BENCHMARKS = ("custom.launch_time[", "custom.operator_time[")
_ON_ITS_OWN = 1.5
"""A launch that is this much slower counts whatever its share, since other input may lean on it."""
_ONE_PROCESS = 2.0
"""How far off a launch's time may be if it does not gate, and so is measured once."""
_OF_SPEED = (Code.SLOWER, Code.SPEED_CONFOUNDED, Code.SPEED_UNCLEAR)


class Launch(NamedTuple):
    recording: str
    kernel: str
    share: float
    ratio: float
    """1 if it was not compared."""


def software_moves(devices: Sequence[DeviceVerdict]) -> list[str]:
    """Name what has changed of the software that replays recorded operators."""
    moves = (
        f"{name} {change.before} → {change.after}"
        for device in devices
        for change in device.changes
        if change.kind == "observation" and change.name.startswith(_STARTS)
        if (name := _SOFTWARE.get(change.name.rpartition(": ")[2]))
    )
    return list(dict.fromkeys(moves))


def launches_of(report: DeviceReport, speeds: Sequence[Speed] = ()) -> dict[str, Launch]:
    """Return the recorded launches that were timed, by benchmark."""
    ratios = {speed.id: speed.ratio for speed in speeds}
    return {
        r.id: Launch(own["recording"], own["kernel"], own["share"], ratios.get(r.id, 1.0))
        for r in report.checks
        if r.id.startswith(_BENCHMARKS) and r.outcome == "pass" and "share" in (own := r.details)
    }


def with_program_speeds(
    reasons: list[Reason],
    report: DeviceReport,
    speeds: Sequence[Speed],
    policy: SpeedPolicy,
    waivers: Waivers,
) -> list[Reason]:
    """Judge the programs of one device."""
    for program in programs(launches_of(report, speeds), speeds, policy):
        doubts = [waivers.apply(each, report.device) for each in program.doubts(report.device.id)]
        reasons = program.judge([*reasons, *doubts], report.device.id)
    return reasons


def programs(
    launches: Mapping[str, Launch], speeds: Sequence[Speed], policy: SpeedPolicy
) -> Iterator["Program"]:
    """Yield those of which a launch gates. The speeds are one device's, or pooled."""
    by_recording: dict[str, dict[str, Launch]] = defaultdict(dict)
    for name, launch in launches.items():
        by_recording[launch.recording][name] = launch
    for recording, own in by_recording.items():
        if gating := [speed for speed in speeds if speed.judged and speed.id in own]:
            yield Program(recording, own, gating, policy)


class Program:
    def __init__(
        self, name: str, launches: dict[str, Launch], gating: Sequence[Speed], policy: SpeedPolicy
    ) -> None:
        self._name, self._launches, self._policy = name, launches, policy
        self._gating = {speed.id: speed for speed in gating}
        whole = sum(launch.share for launch in launches.values())
        self._shares = {key: launch.share / whole for key, launch in launches.items()}
        self._ratios = {key: self._gating.get(key, each).ratio for key, each in launches.items()}
        self._costs = {key: self._shares[key] * (r - 1) for key, r in self._ratios.items()}
        """What each launch adds to the program's time."""

    def judge(self, reasons: list[Reason], device_id: str | None = None) -> list[Reason]:
        """Weigh the launches by their shares of the program's time, and say how that has changed.

        The sentence leads the reason of the launch that costs most, or else is a note of its own.
        """
        reasons, sentence = self._weigh(reasons), f"your program {self._name}: {self._change()}"
        slower = (r for r in reasons if r.code is Code.SLOWER and r.subject in self._launches)
        if worst := max(slower, key=lambda each: self._costs[each.subject or ""], default=None):
            told = replace(worst, message=f"{sentence}; {worst.message}")
            return [told, *(each for each in reasons if each is not worst)]
        return [*reasons, Reason(Code.REMARK, Effect.NOTE, sentence, device_id)]

    def _weigh(self, reasons: list[Reason]) -> list[Reason]:
        """Make warnings of the mild slowdowns, if the whole program stays within the threshold."""
        ratios = {}
        for reason in reasons:
            speed = self._gating.get(reason.subject or "")
            if speed and speed.high and reason.code in _OF_SPEED and not reason.waived:
                ratios[speed.id] = speed.high if reason.code is Code.SPEED_UNCLEAR else speed.ratio
        costs = self._costs | {name: self._shares[name] * (r - 1) for name, r in ratios.items()}
        gating = sum(cost for name, cost in costs.items() if name in self._gating)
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
        light = [name for name in self._launches if name not in self._gating]
        least = sum(self._shares[name] * (self._ratios[name] / _ONE_PROCESS - 1) for name in light)
        if least > self._policy.threshold:
            worst = max(light, key=self._costs.__getitem__)
            added = slowdown(1 + sum(self._costs[name] for name in light))
            message = (
                f"launches that were measured only once make your program {added} slower, "
                f"above all {worst}, which is {slowdown(self._ratios[worst])} slower"
            )
            advice = "Repeat the run. If this stays, the slowdown is real."
            yield Reason(
                Code.SPEED_CONFOUNDED, Effect.INCONCLUSIVE, message, device_id, worst, advice
            )

    def _change(self) -> str:
        by_kernel: dict[str, float] = defaultdict(float)
        for name, cost in self._costs.items():
            by_kernel[self._launches[name].kernel] += cost
        ratio, cost_of = 1 + sum(by_kernel.values()), by_kernel.__getitem__
        if not any(s.status in ("slower", "faster") for s in self._gating.values()):
            return f"no gating launch has measurably changed (estimate {ratio:.2f}× the time)"
        if ratio < 1:
            return f"{slowdown(1 / ratio)} faster, mostly in {min(by_kernel, key=cost_of)}"
        return f"{slowdown(ratio)} slower, mostly in {max(by_kernel, key=cost_of)}"
