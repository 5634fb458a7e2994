"""One verdict for the devices of one model that had the same upgrade."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpuconform.report.text import counted
from gpuconform.report.verdict import (
    Code,
    Effect,
    GroupVerdict,
    Reason,
    Speed,
    decide,
    worst_first,
)
from gpuconform.verdict.fleet import pooling
from gpuconform.verdict.fleet.members import (
    DISTURBANCES,
    Example,
    Finding,
    GroupKey,
    Member,
    finding_of,
)
from gpuconform.verdict.policy.rules import SpeedPolicy
from gpuconform.verdict.policy.waivers import Waivers
from gpuconform.verdict.recordings import programs
from gpuconform.verdict.speed.comparison import describe_slowdown, not_ruled_out
from gpuconform.verdict.wording import slowdown

_ISOLATED_SHARE = 0.01
_NOTABLE_RATIO = 1.01


class Group:
    def __init__(
        self, key: GroupKey, members: Sequence[Member], policy: SpeedPolicy, waivers: Waivers
    ) -> None:
        self._key = key
        self._members = members
        self._policy = policy
        self._waivers = waivers
        self._runners = len({member.runner for member in members})
        self.measured = pooling.measured_by(members)

    def judge(self, tail: float) -> GroupVerdict:
        """``tail`` is the chance of a false alarm that each pooled benchmark is allowed."""
        pooled, laggards = {}, {}
        for name, members in self.measured.items():
            found, policy = pooling.measurements(name, members), self._policy.of(name)
            pooled[name] = pooling.pool(found, tail, policy)
            laggards[name] = list(pooling.laggards_among(found, tail, policy))
        enough = [each for each in pooled.values() if each.candidate_count >= pooling.LEAST_RUNNERS]
        shared = list(filter(None, map(self._shared_slowdown, enough)))
        for program in programs(pooling.launches(self._members), enough, self._policy):
            shared = program.judge(shared)
        explained = {reason.subject for reason in shared if reason.code is Code.SLOWER}
        reasons = shared + list(pooling.outliers(laggards))
        for example, runners in self._findings():
            if not (example.reason.code is Code.SLOWER and example.reason.subject in explained):
                reasons.append(self._weigh(example, runners, pooled))
        worst = not_ruled_out(list(pooled.values()))
        return GroupVerdict(
            model=self._key.model,
            backend=self._key.backend,
            family=self._key.family,
            partition=self._key.partition,
            driver_before=self._key.driver_before,
            driver_after=self._key.driver_after,
            decision=decide(reasons),
            runners=self._runners,
            devices=len(self._members),
            reasons=worst_first(reasons),
            speeds=list(pooled.values()),
            slowdown_not_ruled_out=worst.high if worst else None,
        )

    def _findings(self) -> Iterator[tuple[Example, list[str]]]:
        examples: dict[Finding, Example] = {}
        runners: dict[Finding, set[str]] = defaultdict(set)
        for member in self._members:
            for example in member.examples:
                finding = finding_of(example.reason)
                examples.setdefault(finding, example)
                runners[finding].add(member.runner)
        for finding, example in examples.items():
            yield example, sorted(runners[finding])

    def _shared_slowdown(self, speed: Speed) -> Reason | None:
        lead = f"pooled over {counted(speed.candidate_count, 'runner')}, "
        if speed.status == "slower":
            message = lead + describe_slowdown(speed)
            reason = Reason(
                Code.SLOWER, Effect.NO_GO, message, subject=speed.id, factor=speed.ratio
            )
            waived = [self._waivers.apply(reason, m.device) for m in self.measured[speed.id]]
            return worst_first(waived)[0]
        if speed.low and speed.low > _NOTABLE_RATIO:
            threshold = slowdown(self._policy.slow_ratio)
            message = f"{lead}{describe_slowdown(speed)}, which is not shown to exceed {threshold}"
            return Reason(Code.REMARK, Effect.WARNING, message, subject=speed.id)
        return None

    def _weigh(self, example: Example, runners: list[str], pooled: dict[str, Speed]) -> Reason:
        """Blame the driver for what runners share, and a runner for what it alone shows."""
        where = example.runner
        if len(runners) > 1:
            where = f"{len(runners)} of {self._runners} runners, such as {example.runner}"
        message = f"on {where}: {example.reason.message}"
        reason = replace(example.reason, message=message, runners=runners)
        if reason.effect is Effect.NO_GO and self._is_isolated(runners):
            healthy = counted(self._runners - len(runners), "other runner")
            return replace(
                reason,
                code=Code.RUNNER_SICK,
                effect=Effect.INCONCLUSIVE,
                waiver=None,
                message=f"{message} (not seen on {healthy})",
                advice="Suspect the machine before the driver: examine it, and run it again.",
            )
        if reason.effect is Effect.INCONCLUSIVE and self._peers_settle(reason, pooled):
            return replace(reason, effect=Effect.WARNING)
        return reason

    def _is_isolated(self, runners: list[str]) -> bool:
        few = max(1, _ISOLATED_SHARE * self._runners)
        return self._runners >= pooling.LEAST_RUNNERS and len(runners) <= few

    def _peers_settle(self, reason: Reason, pooled: dict[str, Speed]) -> bool:
        """In a large fleet some runner is always noisy or busy. The others may answer for it."""
        if reason.code in DISTURBANCES:
            return bool(pooled) and all(map(self._is_settled, pooled.values()))
        about_speed = reason.code in (Code.SPEED_UNCLEAR, Code.SLOWER)
        return about_speed and reason.subject in pooled and self._is_settled(pooled[reason.subject])

    def _is_settled(self, speed: Speed) -> bool:
        enough = speed.candidate_count >= max(pooling.LEAST_RUNNERS, self._runners / 2)
        gross = self._policy.of(speed.id).gross_ratio(self._key.kind, speed.host_clock)
        return enough and speed.high is not None and speed.high <= gross
