"""The little that a fleet keeps of each device, and the groups that devices fall into."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from gpuconform.report.model import DeviceInfo
from gpuconform.report.verdict import Code, DeviceVerdict, Effect, GateVerdict, Reason, Speed
from gpuconform.verdict.speed.packed import Packed

ABSENT = "absent"
"""In place of the driver version of a device that one side lacks."""

DISTURBANCES = {Code.BUSY, Code.THROTTLED}

_FIGURES = [name for name in Speed.__struct_fields__ if name != "id"]
_figures_of = attrgetter(*_FIGURES)

Finding = tuple[Code, Effect, str | None]


class GroupKey(NamedTuple):
    model: str
    backend: str
    family: str
    kind: str
    partition: str | None
    driver_before: str
    driver_after: str


class Example(NamedTuple):
    """The first reason given for a finding, which stands for those of the other runners."""

    runner: str
    reason: Reason


@dataclass(slots=True)
class Member:
    runner: str
    device: DeviceInfo
    """Just enough for a waiver to match."""
    examples: list[Example]
    disturbed: bool
    """Whether it was busy or throttled, so that its timings stay out of the pool."""
    speeds: Packed[str]
    """The judged ones that have an interval, by benchmark."""
    shared_errors: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """For a new runner, by device and benchmark: the error of the pooled baselines."""
    launches: Packed[str] | None = None
    """The fields of each recorded ``Launch``, whether or not it gates."""

    def speed(self, name: str) -> Speed:
        return Speed(id=name, **dict(zip(_FIGURES, self.speeds[name], strict=True)))


def finding_of(reason: Reason) -> Finding:
    return reason.code, reason.effect, reason.subject


class GroupIndex:
    """Collects runners' verdicts. Equal findings share one reason, which keeps memory small."""

    def __init__(self) -> None:
        self._members: dict[GroupKey, list[Member]] = defaultdict(list)
        self._examples: dict[tuple[GroupKey, Finding], Example] = {}

    def add(
        self,
        runner: str,
        verdict: GateVerdict,
        devices: dict[str, DeviceInfo],
        launches: Mapping[str, Packed[str]],
        shared_errors: Mapping[tuple[str, str], float] | None = None,
    ) -> None:
        """A reason that concerns the whole run counts against each of its devices."""
        by_device = defaultdict(list)
        for reason in verdict.reasons:
            by_device[reason.device].append(reason)
        for device in verdict.devices:
            key = _key_of(device)
            examples = [
                self._examples.setdefault((key, finding_of(reason)), Example(runner, reason))
                for reason in by_device[device.id] + by_device[None]
            ]
            disturbed = any(e.reason.code in DISTURBANCES and not e.reason.waived for e in examples)
            speeds = Packed({s.id: _figures_of(s) for s in device.speeds if s.high is not None})
            member = Member(runner, devices[device.id], examples, disturbed, speeds)
            member.shared_errors = shared_errors or {}
            member.launches = launches.get(device.id)
            self._members[key].append(member)

    def groups(self) -> dict[GroupKey, list[Member]]:
        """A vanished device has no new driver, so it joins the upgrade that most peers had."""
        merged: dict[GroupKey, list[Member]] = defaultdict(list)
        for key, members in self._members.items():
            merged[self._usual_upgrade(key) if key.driver_after == ABSENT else key] += members
        return merged

    def _usual_upgrade(self, vanished: GroupKey) -> GroupKey:
        upgrades = [
            key
            for key in self._members
            if key != vanished and key._replace(driver_after=ABSENT) == vanished
        ]
        return max(upgrades, key=lambda key: len(self._members[key]), default=vanished)


def _key_of(device: DeviceVerdict) -> GroupKey:
    return GroupKey(
        device.model,
        device.backend,
        device.family,
        device.kind,
        device.partition,
        device.driver_before or ABSENT,
        device.driver_after or ABSENT,
    )
