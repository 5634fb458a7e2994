"""Whether one failure is worse than another, and whether both sides had the same inputs."""

import re

from gpuconform.report.model import CheckResult, Examples, Signature
from gpuconform.report.verdict import Harm

ERROR_GROWTH = 2.0
MEANINGLESS_ERROR = 1e6
"""A result this far beyond its bound is garbage, and garbage differs from run to run."""
_WIDENING = 2.0
_WIDENING_SHARE = 0.25
_FEW_ELEMENTS = 3
"""A failure is clearly wider at twice the share of elements, or at a quarter of them more; but
not by so few."""
_MILDER_KINDS = {
    ("accepted", "wrong-status"),
    ("wrong-value", "inaccurate"),
    ("wrong-value", "below-minimum"),
}


_LENIENT_KINDS = {"accepted", "wrong-status", "below-minimum"}
_HARMS = {
    "exit": Harm.CRASH,
    "leak": Harm.SLOWDOWN,
    **dict.fromkeys(("driver-error", "exception", "no-program"), Harm.LOST_FEATURE),
    **dict.fromkeys(("not-called", "launch-does-not-fit"), Harm.LOST_FEATURE),
    **dict.fromkeys(("wrong-time", "called", "fault-unreported"), Harm.ERROR_CODE),
}
"""By the kind of a signature. Any other kind is taken for the worst, a wrong result."""
_AREAS_OF_QUERIES = {"runtime", "loading", "arguments"}
"""In these, a wrong value that is no element of an output is the answer to a query."""
STATUS_TELLS = {"driver-error", "exception", "exit"}
"""The kinds in which another status is another fault. Corrupt memory ends in any signal."""
_INCIDENTAL = re.compile(r"0x\w+|\d+(?:[.:/-]\d+)+\w*|\d{4,}|\d+ ?m?s\b|/\S*(?:tmp|gpuconform-)\S*")
"""Addresses, times, process ids and scratch paths. Small counts, as of failed tests, are not."""


def is_lenient(part: CheckResult) -> bool:
    """Tell whether a failure is in how invalid input is met, or in a stated minimum."""
    if part.area == "custom":
        return False  # A user's own check says what that user needs.
    if part.outcome in ("crash", "timeout"):
        return part.invalid_input
    return part.outcome == "fail" and bool(part.signature and part.signature.kind in _LENIENT_KINDS)


def harm_of(part: CheckResult) -> Harm:
    """Say what a failure would do to a program."""
    signature = part.signature or Signature(kind="")
    if part.is_users:
        return Harm.OWN_WORK
    if part.ending in ("crash", "timeout"):
        return Harm.CRASH
    if is_lenient(part) or part.invalid_input or part.area == "description":
        return Harm.ERROR_CODE
    if signature.kind == "miscompiled":  # Its status says how.
        return Harm.WRONG_RESULTS if signature.status == "wrong-value" else Harm.LOST_FEATURE
    if signature.kind == "wrong-value" and not signature.extent and part.area in _AREAS_OF_QUERIES:
        return Harm.ERROR_CODE
    return _HARMS.get(signature.kind, Harm.WRONG_RESULTS)


def fails_otherwise(old: CheckResult, new: CheckResult) -> str | None:
    """A failure excuses only the same failure, or one that can harm no valid program."""
    if is_lenient(new):
        return None
    if old.outcome != new.outcome:
        return f"its outcome in the baseline was {old.outcome}"
    before, after = old.signature, new.signature
    if before and after and before.kind in STATUS_TELLS and before.status != after.status:
        return f"its status went from {before.status} to {after.status}"
    return None


def says_otherwise(old: CheckResult, new: CheckResult) -> bool:
    """Of a user's program we know only what it printed, and how it ended."""
    if not new.is_users or (new.signature and (new.signature.worst_error or new.signature.extent)):
        return False
    before, after = (f"{r.message}\n{r.stderr * (not r.sub_case)}" for r in (old, new))
    return _INCIDENTAL.sub("", before).split() != _INCIDENTAL.sub("", after).split()


def widest_like(share: float) -> float:
    return min(_WIDENING * share, share + _WIDENING_SHARE)


def how_worse(old: CheckResult, new: CheckResult) -> str | None:
    """Compare two failures. A crash or a timeout is worse than any other."""
    if old.outcome != "fail":
        return None
    if new.outcome != "fail":
        return "it only failed in the baseline"
    if old.signature is None or new.signature is None:
        return None
    return _worse_kind(old.signature, new.signature) or _larger_error(old, new) or _wider(old, new)


def examples_differ(old: Examples | None, new: Examples | None) -> bool:
    """Whether the record proves that the sides drew different inputs.

    A side stops at its first failure, perhaps in the midst of its draws, so its last example
    proves nothing.
    """
    if old is None or new is None:
        return False
    whole = max(min(old.count, new.count) - 1, 0).bit_length()
    return any(a != b for a, b in zip(old.trail[:whole], new.trail[:whole], strict=False))


def went_further(old: Examples | None, new: Examples | None) -> bool:
    """Whether the candidate stopped at an example that the baseline never reached."""
    return old is not None and new is not None and new.count > old.count


def _worse_kind(old: Signature, new: Signature) -> str | None:
    if old.kind == new.kind or (old.kind, new.kind) in _MILDER_KINDS:
        return None
    return f"its failure went from {old.kind} to {new.kind}"


def _larger_error(old: CheckResult, new: CheckResult) -> str | None:
    before, after = (result.signature and result.signature.worst_error for result in (old, new))
    if not before or not after or before > MEANINGLESS_ERROR or old.recurrence == "intermittent":
        return None
    if after > ERROR_GROWTH * before:
        return f"its error grew from {before:.3g} to {after:.3g} times the bound"
    return None


def _wider(old: CheckResult, new: CheckResult) -> str | None:
    """Only a failure that repeats exactly has an extent to compare."""
    before, after = (result.signature and result.signature.extent for result in (old, new))
    if not before or not after or old.varies or old.recurrence == "intermittent":
        return None
    if old.examples and new.examples and old.examples.count != new.examples.count:
        is_sooner = new.examples.count < old.examples.count and new.recurrence == "steady"
        return "it fails on an example that passed" if is_sooner else None
    widest = widest_like(before.share)
    if after.share > widest and after.wrong > before.share * after.total + _FEW_ELEMENTS:
        return (
            f"{before.wrong:,} of {before.total:,} elements were wrong, "
            f"and {after.wrong:,} of {after.total:,} are"
        )
    return None
