"""The entry that known issues and waivers share."""

import re
from datetime import UTC, date, datetime
from functools import cache
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from gpuconform import versions
from gpuconform.device.identity import Backend
from gpuconform.report.identity import lineage
from gpuconform.report.model import CheckResult, DeviceInfo, Signature
from gpuconform.target import backend_named

Text = Annotated[str, Meta(min_length=1)]
Patterns = Text | Annotated[tuple[Text, ...], Meta(min_length=1)]
Excusable = Literal["fail", "crash", "timeout", "skip", "missing"]
PLACEHOLDER = "Say why this is acceptable."
_OF_A_FAILURE = ("outcome", "kind", "status", "cause", "worst_error", "sub_case", "wrong_share")


class Exemption(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """It applies where every key that it gives matches."""

    check: Patterns
    reason: Text
    link: Annotated[str, Meta(pattern=r"^https?://\S+$")] | None = None
    """Of a known issue: the upstream report or fix."""
    fixed_in: Text | None = None
    workaround: Text | None = None
    backend: Backend | tuple[Backend, ...] | None = None
    family: Patterns | None = None
    device: Patterns | None = None
    driver: str | None = None
    outcome: Excusable | tuple[Excusable, ...] | None = None
    kind: Patterns | None = None
    status: Patterns | None = None
    cause: Patterns | None = None
    worst_error: Annotated[float, Meta(gt=0)] | None = None
    sub_case: Patterns | None = None
    wrong_share: Annotated[float, Meta(gt=0, le=1)] | None = None
    factor: Annotated[float, Meta(gt=1)] | None = None
    """The most times slower, larger or lower that the subject may become."""
    expires: date | None = None
    skip: bool = False
    """Whether the waiver is a quirk: the check is not run, and is reported as skipped."""

    def __post_init__(self) -> None:
        if self.reason.strip(" .").lower() in ("", PLACEHOLDER.strip(".").lower()):
            raise ValueError("`reason` is still the placeholder: say why the fault is acceptable")
        for name in _alternatives(self.backend or ()):
            backend_named(name)
        if self.skip and any(getattr(self, key) for key in _OF_A_FAILURE):
            raise ValueError(f"`skip` cannot go with any of {', '.join(_OF_A_FAILURE)}")
        if self.driver is not None:
            versions.parse_range(self.driver)

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires < datetime.now(UTC).date()

    @property
    def label(self) -> str:
        return ", ".join(_alternatives(self.check))

    def covers(
        self,
        subject: str,
        device: DeviceInfo,
        result: CheckResult | None,
        factor: float | None = None,
    ) -> bool:
        """``result`` is absent where the subject is a slowdown, a limit or a capability."""
        return (
            _matches(self.check, subject)
            and self.covers_device(device)
            and (result is not None if self.skip else self._covers_result(result))
            and (self.factor is None or (factor is not None and factor <= self.factor))
            and not self.expired
        )

    def covers_absence(self, check_id: str, device: DeviceInfo) -> bool:
        """Tell whether it names, in so many words, a check that only the baseline has."""
        says_so = self.outcome is not None and _matches(self.outcome, "missing")
        return says_so and replace(self, outcome=None).covers(check_id, device, None)

    def is_loss(self, check_id: str, sub_case: str | None, device: DeviceInfo) -> bool:
        """Tell whether it says, in so many words, that a check or sub-case ends its process."""
        said = {*_alternatives(self.kind or ()), *_alternatives(self.outcome or ())}
        return (
            bool(said & {"signal", "exit", "timeout", "crash"})
            and _matches(self.check, check_id)
            and _matches(self.sub_case, sub_case)
            and self.covers_device(device)
        )

    def names_family(self, *families: str) -> bool:
        return self.family is not None and _matches(self.family, *families)

    def covers_device(self, device: DeviceInfo) -> bool:
        return (
            _matches(self.backend, device.backend)
            and _matches(self.family, device.family, lineage(device))
            and _matches(self.device, device.id, device.name, device.model)
            and (self.driver is None or versions.in_range(device.driver_version, self.driver))
        )

    def _covers_result(self, result: CheckResult | None) -> bool:
        signature = (result and result.signature) or Signature(kind="")
        error, extent = signature.worst_error, signature.extent
        if result and result.timed and not (self.outcome or self.kind or self.status):
            return False  # It accepts a slowdown, and says nothing of a crash or a wrong result.
        return (
            _matches(self.sub_case, result.sub_case if result else None)
            and (
                self.wrong_share is None
                or (extent is not None and extent.share <= self.wrong_share)
            )
            and _matches(self.outcome, result.outcome if result else None)
            and _matches(self.kind, signature.kind)
            and _matches(self.status, signature.status)
            and _matches(self.cause, signature.cause)
            and (self.worst_error is None or (error is not None and error <= self.worst_error))
        )


def names(patterns: Patterns, subject: str) -> bool:
    """Tell whether one of the patterns, in which ``*`` stands for anything, is the subject."""
    return _matches(patterns, subject)


def _matches(patterns: Patterns | None, *texts: str | None) -> bool:
    return patterns is None or any(_compiled(patterns).fullmatch(text) for text in texts if text)


@cache
def _compiled(patterns: Patterns) -> re.Pattern[str]:
    """Not ``fnmatch``: the brackets in a check's id must stand for themselves."""
    choices = (".*".join(map(re.escape, text.split("*"))) for text in _alternatives(patterns))
    return re.compile("|".join(choices), re.DOTALL)


def _alternatives(patterns: Patterns) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else patterns
