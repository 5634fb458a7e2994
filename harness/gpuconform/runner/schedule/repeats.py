"""Running a failure again in a fresh process, and what the two results show together."""

from collections.abc import Sequence

from gpuconform.report.model import FAILING, CheckResult, SubCase
from gpuconform.report.sub_cases import failing_parts, part_named, parts, summed_up
from gpuconform.runner.job import EVERY_CALL, Repeat


def is_worth_repeating(result: CheckResult, was_seen_passing: bool = True) -> bool:
    """A known issue is, only where a gate goes by the answer.

    That is where a baseline has seen the check pass, or where the failure has a size, which
    later runs are held to unless it varies.
    """
    telling = (part for part in failing_parts(result) if not _teaches_little(part))
    return any(was_seen_passing or not part.known_issue or _has_size(part) for part in telling)


def is_known(result: CheckResult) -> bool:
    return all(part.known_issue for part in failing_parts(result))


def repeat_of(failed: Sequence[CheckResult]) -> Repeat:
    """Return what makes a worker repeat these failures on the inputs that showed them."""
    left_out = {result.id: left_out_of_repeat(result) for result in failed}
    return Repeat(
        inputs={r.id: r.counterexample for r in failed if r.counterexample is not None},
        skipped=left_out,
        sub_cases={
            result.id: [c.name for c in result.sub_cases if c.name not in left_out[result.id]]
            for result in failed
        },
    )


def left_out_of_repeat(result: CheckResult) -> dict[str, int]:
    """Return the sub-cases to pass over when the check is repeated."""
    costly = (part for part in failing_parts(result) if _teaches_little(part))
    return {part.sub_case: EVERY_CALL for part in costly if part.sub_case}


def combined(first: CheckResult, again: CheckResult) -> CheckResult:
    """Return the result that stands. A failure in either process is a failure."""
    if was_killed(first) and not was_killed(again):
        return again
    if first.outcome not in FAILING:
        if again.outcome in ("pass", "skip"):
            return first
        first, again = again, first
    if not first.sub_cases:
        _note_recurrence(first, again)
        return first
    left_out = left_out_of_repeat(first) if again.outcome == "pass" else {}
    for case, part in zip(first.sub_cases, parts(first), strict=True):
        # The repeat of a property is given only the first failure's example.
        if case.name not in left_out and part.counterexample == first.counterexample:
            _note_recurrence(case, part_named(again, case.name))
    return summed_up(first, first.sub_cases, first.passed_sub_cases)


def _teaches_little(part: CheckResult) -> bool:
    """A hang would cost its timeout again, and a known crash a process."""
    lost_a_process = part.outcome == "crash" or (part.signature and part.signature.ended_process)
    is_known_loss = lost_a_process and part.known_issue
    return bool(part.recurrence or part.outcome == "timeout" or is_known_loss)


def _has_size(part: CheckResult) -> bool:
    return bool(part.signature and (part.signature.extent or part.signature.worst_error))


def was_killed(result: CheckResult) -> bool:
    """No driver sends SIGKILL. Unless it recurs, it is the machine's doing."""
    signatures = [part.signature for part in failing_parts(result)]
    return bool(signatures) and all(s and s.status == "SIGKILL" for s in signatures)


def _note_recurrence(failure: CheckResult | SubCase, again: CheckResult | None) -> None:
    if again is None or failure.outcome not in FAILING:
        return
    if again.outcome == "pass":
        failure.recurrence = "intermittent"
    elif again.outcome in FAILING:
        failure.recurrence = "steady"
        # A property stores the extent of its first failure, and is repeated on its smallest.
        if failure.signature and again.signature and failure.counterexample is None:
            failure.varies = failure.signature.extent != again.signature.extent
