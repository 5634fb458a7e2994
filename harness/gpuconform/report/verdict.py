"""What a judgement of one run, of an upgrade or of a fleet consists of."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from gpuconform.report.account import Account
from gpuconform.report.model import FORMAT
from gpuconform.speed.model import Status


class Decision(StrEnum):
    """Listed worst first. For a run with no baseline, GO is a pass and NO-GO a failure."""

    NO_GO = "NO-GO"
    INCONCLUSIVE = "INCONCLUSIVE"
    GO = "GO"

    def as_word(self, good: str = "PASS", bad: str = "FAIL") -> str:
        """Return the word for a verdict that is not about an upgrade."""
        return {Decision.GO: good, Decision.NO_GO: bad}.get(self, self.value)

    @property
    def exit_status(self) -> int:
        return {Decision.GO: 0, Decision.NO_GO: 1, Decision.INCONCLUSIVE: 3}[self]


class Effect(StrEnum):
    """What a reason does to the decision, worst first."""

    NO_GO = "no-go"
    INCONCLUSIVE = "inconclusive"
    WARNING = "warning"
    NOTE = "note"


class Code(StrEnum):
    """Why a reason was given. Within one effect and harm, reasons are listed in this order."""

    DEVICE_VANISHED = "device-vanished"
    DEVICE_DIED = "device-died"
    HARDWARE_ERROR = "hardware-error"
    REQUIREMENT_UNMET = "requirement-unmet"
    CHECK_REGRESSED = "check-regressed"
    CHECK_WORSENED = "check-worsened"
    CHECK_FAILED = "check-failed"
    FAULT_REMAINS = "fault-remains"
    CAPABILITY_LOST = "capability-lost"
    LIMIT_LOWERED = "limit-lowered"
    CHECK_NOW_SKIPPED = "check-now-skipped"
    CHECK_MISSING = "check-missing"
    SLOWER = "slower"
    MORE_MEMORY = "more-memory"
    FLOOR_MISSED = "floor-missed"
    REPORT_UNREADABLE = "report-unreadable"
    RUNNER_MISSING = "runner-missing"
    RUNNER_SICK = "runner-sick"
    NO_BASELINE = "no-baseline"
    UNFINISHED = "unfinished"
    DISCOVERY_FAILED = "discovery-failed"
    NOTHING_TESTED = "nothing-tested"
    SETTINGS_DIFFER = "settings-differ"
    CHECK_DROPPED = "check-dropped"
    CHECK_EDITED = "check-edited"
    FAILS_OTHERWISE = "fails-otherwise"
    TOOLCHAIN_CHANGED = "toolchain-changed"
    FEWER_DEVICES = "fewer-devices"
    HARDWARE_DIFFERS = "hardware-differs"
    OWN_ERROR = "own-error"
    NEW_CHECK_FAILS = "new-check-fails"
    EXAMPLES_DIFFER = "examples-differ"
    AREA_WITHOUT_PASS = "area-without-pass"
    MEMORY_TAKEN = "memory-taken"
    THROTTLED = "throttled"
    BUSY = "busy"
    SPEED_UNCLEAR = "speed-unclear"
    SPEED_CONFOUNDED = "speed-confounded"
    UNACCOUNTED = "unaccounted"
    NOT_TESTED = "not-tested"
    UNFIT_BASELINE = "unfit-baseline"
    LENIENT = "lenient"
    DEVICE_RENAMED = "device-renamed"
    MACHINE_CHANGED = "machine-changed"
    FLOOR_NOT_JUDGED = "floor-not-judged"
    OUTLIER = "outlier"
    NUMERIC_DRIFT = "numeric-drift"
    OUTPUT_NOT_COMPARED = "output-not-compared"
    DRIVER_UNCHANGED = "driver-unchanged"
    CANDIDATE_OLDER = "candidate-older"
    WAIVER_EXPIRED = "waiver-expired"
    WAIVER_UNUSED = "waiver-unused"
    NEW_DEVICE = "new-device"
    FAULT_ACCEPTED = "fault-accepted"
    KNOWN_ISSUE = "known-issue"
    SPEED_NOT_JUDGED = "speed-not-judged"
    REMARK = "remark"


class Harm(StrEnum):
    """What a fault does to those who use the device, worst first."""

    MACHINE = "machine"
    OWN_WORK = "own-work"
    WRONG_RESULTS = "wrong-results"
    CRASH = "crash"
    LOST_FEATURE = "lost-feature"
    SLOWDOWN = "slowdown"
    ERROR_CODE = "error-code"

    @property
    def rank(self) -> int:
        return list(Harm).index(self)

    @property
    def words(self) -> str:
        return {
            Harm.OWN_WORK: "your own work",
            Harm.WRONG_RESULTS: "silent wrong results",
            Harm.CRASH: "crash or hang",
            Harm.ERROR_CODE: "error code or query",
        }.get(self, self.value.replace("-", " "))


OF_FAILURES = (Code.CHECK_REGRESSED, Code.CHECK_WORSENED, Code.CHECK_FAILED)
_HARMS: dict[str, Harm] = {
    **dict.fromkeys((*OF_FAILURES, Code.NUMERIC_DRIFT), Harm.WRONG_RESULTS),
    **dict.fromkeys((Code.CAPABILITY_LOST, Code.LIMIT_LOWERED), Harm.LOST_FEATURE),
    **dict.fromkeys((Code.CHECK_NOW_SKIPPED, Code.CHECK_MISSING), Harm.LOST_FEATURE),
    **dict.fromkeys((Code.SLOWER, Code.MORE_MEMORY, Code.FLOOR_MISSED), Harm.SLOWDOWN),
    Code.OUTLIER: Harm.SLOWDOWN,
}


class Reason(Struct):
    code: Code
    effect: Effect
    message: str
    """What happened. It names the subject, but not the device."""
    device: str | None = None
    """The device's id in the candidate, or in the baseline if it vanished."""
    subject: str | None = None
    """The id of the check or benchmark, ``capability.NAME`` or ``limit.NAME``."""
    advice: str | None = None
    """What to do about it."""
    waived: str | None = None
    """The reason of the user's waiver that made this a note."""
    runners: list[str] = field(default_factory=list)
    """In a fleet, the runners that it concerns."""
    sub_case: str | None = None
    """The first of the subject's sub-cases that it concerns."""
    waiver: str | None = None
    """For a NO-GO that a waiver can accept: that waiver, as TOML to paste into the policy."""
    factor: float | None = None
    """How many times slower, larger or lower the subject has become."""
    subjects: list[str] = field(default_factory=list)
    """In place of ``subject``, where it concerns several checks."""
    inherited: str | None = None
    """For a fault that remains from a baseline: the code that it had there."""
    sub_cases: list[str] = field(default_factory=list)
    """All of the subject's sub-cases that it concerns."""
    accepted: str | None = None
    """For a fault that was accepted with the baseline: by whom, when and why."""
    bounds: dict[str, float] = field(default_factory=dict)
    """For an accepted fault: a waiver's bounds, as the baseline sets them."""
    causes: dict[str, Harm] = field(default_factory=dict)
    """For a fault: its harms, by the sentence of each known issue. That of the rest is empty."""

    @property
    def first_code(self) -> str:
        return self.inherited or self.code

    @property
    def harm(self) -> Harm:
        """The worst that it does, if it is a fault."""
        by_code = _HARMS.get(self.first_code, Harm.MACHINE)
        return min(self.causes.values(), key=lambda harm: harm.rank, default=by_code)


class Cause(Struct, kw_only=True):
    """The NO-GO reasons that one fault of a driver is known or likely to explain."""

    harm: Harm
    summary: str
    """The known issue's sentence, or else the first reason's message."""
    known: bool
    link: str | None = None
    fixed_in: str | None = None
    workaround: str | None = None
    subjects: list[str]
    waiver: str | None = None
    """One waiver for all of it, as TOML."""
    reasons: list[Reason]
    """A reason whose sub-cases have several causes is divided among them."""
    parts: list["Cause"] = field(default_factory=list)
    """The causes, all of one harm, that it gathers so that a verdict has at most ten."""

    @property
    def title(self) -> str:
        return f"{self.harm.words}: {self.summary}" if self.known or self.parts else self.summary


ChangeKind = Literal[
    "driver",
    "toolchain",
    "system",
    "machine",
    "variable",
    "input",
    "limit",
    "description",
    "capability",
    "observation",
    "fingerprint",
    "error-share",
]


class Change(Struct, kw_only=True):
    """Something that differs between the two sides. ``None`` means absent."""

    kind: ChangeKind
    name: str
    before: str | None
    after: str | None


class Speed(Struct, kw_only=True):
    """One benchmark on both sides. Ratios are candidate time / baseline time: 1.2 is slower."""

    id: str
    status: Status
    ratio: float
    low: float | None
    high: float | None
    """``low`` to ``high`` is the interval; it has no ends if a side has too few processes."""
    error: float = 0.0
    """Of the ratio's logarithm, with what the machine may have added."""
    judged: bool
    """Whether it had a say in the decision."""
    baseline_seconds: float
    candidate_seconds: float
    baseline_count: int
    candidate_count: int
    """Processes; in a fleet, runners."""
    unit: str
    work: float | None = None
    host_clock: bool = False
    """Whether the host's clock timed it, so that it shares the host's noise."""


class DeviceVerdict(Struct, kw_only=True):
    """A pair of devices, or one that has no partner."""

    id: str
    baseline_id: str | None
    candidate_id: str | None
    name: str
    model: str
    backend: str
    family: str
    kind: str
    partition: str | None = None
    driver_before: str | None
    driver_after: str | None
    decision: Decision = Decision.GO
    compared: int = 0
    """Checks with a result of the same revision on both sides."""
    already_failing: list[str] = field(default_factory=list)
    mended: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    revised: list[str] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    speeds: list[Speed] = field(default_factory=list)
    speed_not_judged: str | None = None
    """Why no benchmark of this device had a say, such as ``smoke profile``."""
    slowdown_not_ruled_out: float | None = None
    """The highest ``high`` among the judged benchmarks."""


class RunSummary(Struct, kw_only=True):
    folder: str
    run_id: str
    runner: str
    started: str
    profile: str
    accepted: str | None = None
    """For a baseline of the store: by whom and when."""


class Verdict(Struct, kw_only=True):
    """What all verdicts share, and the whole verdict on a run with no baseline."""

    format: int = FORMAT
    kind: str = "run"
    """The command that gave it, and the stem of its files."""
    decision: Decision
    headline: str
    """The first line, which begins with the decision (for a single run: PASS, FAIL…)."""
    reasons: list[Reason]
    """Worst first."""
    causes: list[Cause] = field(default_factory=list)
    """The NO-GO reasons by cause, the most harmful first."""
    account: Account = field(default_factory=Account)
    guidance: str = ""
    """What to make of a first run on a driver that has no known issues."""
    policy: dict[str, Any] = field(default_factory=dict)
    """The policy that was applied, with its defaults filled in."""
    policy_sha256: str = ""
    """Of ``policy`` as compact JSON with sorted keys."""


class GateVerdict(Verdict, kw_only=True):
    kind: str = "gate"
    baselines: list[RunSummary]
    candidate: RunSummary
    devices: list[DeviceVerdict]
    changes: list[Change]
    """Those of the environment. Each device lists its own."""
    slowdown_threshold: float
    """As a ratio: 1.05."""
    speed_summary: str
    """One sentence: the largest slowdown not ruled out, or why speed was not judged."""
    left_out: str = ""
    """What the candidate's profile and selection did not test."""
    accepted: list[Cause] = field(default_factory=list)
    """The baseline's accepted faults that are not mended."""


class GroupVerdict(Struct, kw_only=True):
    """All of a fleet's devices of one model that went from one driver to another."""

    model: str
    backend: str
    family: str
    partition: str | None
    driver_before: str
    driver_after: str
    decision: Decision
    runners: int
    devices: int
    reasons: list[Reason]
    speeds: list[Speed]
    """Pooled over the runners."""
    slowdown_not_ruled_out: float | None = None

    @property
    def name(self) -> str:
        model = " ".join(filter(None, [self.model, self.partition]))
        return f"{model} ({self.backend}, {self.driver_before} → {self.driver_after})"


class RunnerVerdict(Struct, kw_only=True):
    name: str
    decision: Decision
    summary: str
    """Its worst reason, or an empty string."""


class FleetVerdict(Verdict, kw_only=True):
    """Its ``reasons`` concern the whole fleet, or whole runners. Each group has its own."""

    kind: str = "fleet"
    groups: list[GroupVerdict]
    runners: list[RunnerVerdict]
    """Worst first, as are the groups."""
    slowdown_threshold: float


def across(groups: Sequence[GroupVerdict], of_the_fleet: Iterable[Reason]) -> list[Reason]:
    """Return the groups' reasons, and those of the fleet's that do not repeat one of them."""
    # The device moves into the message: across runners, its id alone names none.
    placed = [
        replace(
            r, message=" ".join(filter(None, [f"{group.name}:", r.device, r.message])), device=None
        )
        for group in groups
        for r in group.reasons
    ]
    repeated = tuple(group.reasons[0].message for group in groups if group.reasons)
    return worst_first([*placed, *(r for r in of_the_fleet if not r.message.endswith(repeated))])


def decide(reasons: Iterable[Reason]) -> Decision:
    effects = {reason.effect for reason in reasons}
    if Effect.NO_GO in effects:
        return Decision.NO_GO
    return Decision.INCONCLUSIVE if Effect.INCONCLUSIVE in effects else Decision.GO


def worst_first(reasons: Iterable[Reason]) -> list[Reason]:
    effects, codes = list(Effect), list(Code)

    def rank(reason: Reason) -> tuple[int, int, int]:
        harm = reason.harm.rank if reason.effect is Effect.NO_GO else 0
        return effects.index(reason.effect), harm, codes.index(reason.code)

    return sorted(reasons, key=rank)


class Lag(Struct, kw_only=True):
    """A benchmark in which a device is clearly slower than its peers."""

    runner: str
    device: str
    benchmark: str
    ratio: float
    """Its time over the peers' median."""
    value: float
    typical: float
    """The peers' median. Like ``value``, it is in ``unit``."""
    unit: str
    peers: str
    """Who they are, such as ``the 7 other devices of its machine``."""


class BenchmarkRange(Struct, kw_only=True):
    """One benchmark over the devices of a model that solved the same problem."""

    id: str
    unit: str
    slowest: float
    median: float
    fastest: float
    devices: int


class ModelHealth(Struct, kw_only=True):
    model: str
    backend: str
    partition: str | None
    drivers: list[str]
    runners: int
    devices: int
    judged: int
    """How many of the devices had peers or a floor to be held to."""
    benchmarks: list[BenchmarkRange]


class HealthVerdict(Verdict, kw_only=True):
    """GO means healthy, and NO-GO that some device is not."""

    kind: str = "health"
    runners: list[RunnerVerdict]
    """Worst first, as are the lags."""
    lags: list[Lag]
    models: list[ModelHealth]
