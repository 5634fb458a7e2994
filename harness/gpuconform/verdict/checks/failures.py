"""Whether one failure is worse than another, and whether both sides had the same inputs."""

from gpuconform.report.model import CheckResult, Examples, Signature

_ERROR_GROWTH = 2.0
_MEANINGLESS_ERROR = 1e6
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


def how_worse(old: CheckResult, new: CheckResult) -> str | None:
    """Compare two failures. Crashes and timeouts are equally bad, and worse than any other."""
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
    if not before or not after or before > _MEANINGLESS_ERROR or old.recurrence == "intermittent":
        return None
    if after > _ERROR_GROWTH * before:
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
    widest = min(_WIDENING * before.share, before.share + _WIDENING_SHARE)
    if after.share > widest and after.wrong > before.share * after.total + _FEW_ELEMENTS:
        return (
            f"{before.wrong:,} of {before.total:,} elements were wrong, "
            f"and {after.wrong:,} of {after.total:,} are"
        )
    return None
