"""Gating a runner that has no baseline of its own against the pool."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from gpuconform.report.figures import why_speed_is_not_judged
from gpuconform.report.identity import board_model
from gpuconform.report.model import DeviceInfo, DeviceReport
from gpuconform.report.store import Run
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, DeviceVerdict, Effect, GateVerdict, Reason, Speed
from gpuconform.speed.model import UPPER_TAIL, Change, Estimate
from gpuconform.verdict import changes
from gpuconform.verdict.fleet.pool import Pool
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.policy.waivers import Waivers
from gpuconform.verdict.recordings import with_program_speeds
from gpuconform.verdict.speed import conditions
from gpuconform.verdict.speed.comparison import describe_slowdown, insisting_on_speed
from gpuconform.verdict.speed.timings import speed_of, timings_of
from gpuconform.verdict.wording import slowdown

_ABOUT_SPEED = {Code.SLOWER, Code.SPEED_UNCLEAR, Code.SPEED_NOT_JUDGED, Code.BUSY, Code.THROTTLED}
_ABOUT_SPEED |= {Code.SPEED_CONFOUNDED}


class NewRunner:
    """Amends a gate against a stand-in: speed is judged by the pool, and not by one machine."""

    def __init__(
        self, candidate: Run, stand_in: Run, pool: Pool, policy: Policy, waivers: Waivers
    ) -> None:
        self._run = candidate
        self._stand_in = stand_in
        self._pool = pool
        self._policy = policy
        self._waivers = waivers
        self._timings = {r.device.id: timings_of(r, candidate) for r in candidate.devices}
        self._old = {report.device.id: report.device for report in stand_in.devices}
        self.shared_errors: dict[tuple[str, str], float] = {}
        """By device and benchmark, the error of the pool's centre, which all newcomers share."""

    def amend(self, verdict: GateVerdict, false_alarm_rate: float) -> None:
        tail = false_alarm_rate / max(1, sum(map(len, self._timings.values())))
        reports = {report.device.id: report for report in self._run.devices}
        sizes = {b.id for report in self._run.devices for b in report.benchmarks if b.is_size}
        verdict.reasons = [
            self._allowing_for_size(reason)
            for reason in verdict.reasons
            if reason.code not in _ABOUT_SPEED or reason.subject in sizes
        ]
        for device in verdict.devices:
            device.speeds = []
            if device.candidate_id:
                verdict.reasons += self._judge(device, reports[device.candidate_id], tail)

    def _allowing_for_size(self, reason: Reason) -> Reason:
        """Machines of one model come with different numbers of GPUs."""
        old = self._old.get(reason.device or "")
        if reason.code is not Code.DEVICE_VANISHED or old is None:
            return reason
        if not any(_are_alike(old, report.device) for report in self._run.devices):
            return reason
        message = f"it has fewer of {old.name} than the pooled baselines of its model"
        advice = "Give a baseline of a machine of this size. --require tells a lost GPU."
        return Reason(Code.FEWER_DEVICES, Effect.INCONCLUSIVE, message, old.id, advice=advice)

    def _judge(self, verdict: DeviceVerdict, report: DeviceReport, tail: float) -> list[Reason]:
        device, reasons = report.device, []
        why = why_speed_is_not_judged(device, self._run)
        if not why:
            old = self._old.get(verdict.baseline_id or "")
            verdict.speeds = list(self._speeds(old, device, tail)) if old else []
            reasons = [self._waivers.apply(r, device) for r in self._reasons(verdict, report)]
            reasons = with_program_speeds(
                reasons, report, verdict.speeds, self._policy.speed, self._waivers
            )
            why = None if verdict.speeds else "no gating benchmark has pooled baselines"
        verdict.speed_not_judged = why
        if self._policy.speed.required:
            return insisting_on_speed(reasons, device, self._run, why)
        return reasons

    def _speeds(self, old: DeviceInfo, new: DeviceInfo, tail: float) -> Iterator[Speed]:
        for problem, timing in self._timings[new.id].items():
            if peers := self._pool.peers(old, problem):
                shared = peers.spread(tail) / math.sqrt(peers.units + 1)
                self.shared_errors[new.id, problem.id] = shared
                change = Change(
                    Estimate(peers.centre, 0, 0, peers.units), peers.against(timing, tail)
                )
                speed = speed_of(problem, change, tail, self._policy.speed, new.kind)
                yield replace(speed, high=peers.against(timing, UPPER_TAIL).upper())

    def _may_be_gross(self, speed: Speed, kind: str) -> bool:
        gross = self._policy.speed.of(speed.id).gross_ratio(kind, speed.host_clock)
        return (speed.high or math.inf) > gross

    def _reasons(self, verdict: DeviceVerdict, report: DeviceReport) -> Iterator[Reason]:
        device = report.device
        upsets = list(conditions.disturbances(report, self._policy.speed, "candidate"))
        trusted = all(self._waivers.apply(reason, device).waived for reason in upsets)
        yield from upsets if verdict.speeds else ()
        for speed in verdict.speeds:
            pooled = f"against {counted(speed.baseline_count, 'pooled machine')}"
            if speed.status == "slower":
                effect = Effect.NO_GO if trusted else Effect.INCONCLUSIVE
                message = f"{describe_slowdown(speed)}, {pooled}"
                reason = Reason(Code.SLOWER, effect, message, device.id, speed.id)
                reason.factor = speed.ratio
                other = changes.inside_timing(self._stand_in.info, self._run.info, device)
                if other and speed.host_clock:
                    reason.code, reason.effect = Code.SPEED_CONFOUNDED, Effect.INCONCLUSIVE
                    reason.message += f", but {listed(other)} changed too"
                yield reason
            elif self._may_be_gross(speed, device.kind):
                message = f"{speed.id} may be up to {slowdown(speed.high or 1)} slower, {pooled}"
                advice = "Add baselines of more machines of this model, or more new runners."
                yield Reason(
                    Code.SPEED_UNCLEAR, Effect.INCONCLUSIVE, message, device.id, speed.id, advice
                )
        judged = {speed.id for speed in verdict.speeds}
        if rest := [each.id for each in self._timings[device.id] if each.id not in judged]:
            why = "no pooled baseline has a like measurement"
            message = f"{counted(len(rest), 'benchmark')} not judged, as {why}: {listed(rest)}"
            yield Reason(Code.SPEED_NOT_JUDGED, Effect.WARNING, message, device.id)


def _are_alike(old: DeviceInfo, new: DeviceInfo) -> bool:
    first, second = ((d.backend, d.family, board_model(d), d.partition) for d in (old, new))
    return first == second
