"""Users' outputs for which the baseline's output is the expectation.

A run compares them with the baselines that it was given, which need not be this gate's. So a gate
sets those comparisons aside, and makes its own from the stored artifacts.
"""

import json
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpuconform.report.model import CheckResult, Signature, StoredOutput
from gpuconform.report.results import JSON, disagreement
from gpuconform.report.store import ReportError, load_artifact
from gpuconform.report.sub_cases import summed_up
from gpuconform.report.verdict import Code, Effect, Reason, worst_first
from gpuconform.verdict.baselines import BaselineDevice, Match
from gpuconform.verdict.policy.waivers import Waivers


def without_comparisons(result: CheckResult) -> CheckResult:
    """Return the result as it would be, had its run been given no baseline."""
    if result.outcome != "fail" or not result.outputs:
        return result
    comparisons = {output.sub_case for output in result.outputs.values()}
    others = [case for case in result.sub_cases if case.name not in comparisons]
    return summed_up(result, others, result.passed_sub_cases) if result.sub_cases else result


def output_reasons(match: Match, waivers: Waivers) -> Iterator[Reason]:
    """Yield at most one reason for each check with stored outputs."""
    for new in (result for result in match.report.checks if result.outputs):
        olds = _counterparts(match.baselines, new) or _counterparts(match.in_reserve, new)
        found = (r for earlier, old in olds for r in _compare(earlier, old, match, new, waivers))
        if reasons := worst_first(found):
            yield reasons[0]


def _counterparts(
    baselines: Sequence[BaselineDevice], new: CheckResult
) -> list[tuple[BaselineDevice, CheckResult]]:
    return [
        (earlier, old)
        for earlier in baselines
        for old in earlier.report.checks
        if (old.id, old.revision) == (new.id, new.revision)
    ]


def _stricter(first: StoredOutput, second: StoredOutput) -> StoredOutput:
    """A tolerance that was widened after the baseline must not let the candidate through."""
    return replace(first, rtol=min(first.rtol, second.rtol), atol=min(first.atol, second.atol))


def _compare(
    earlier: BaselineDevice, old: CheckResult, match: Match, new: CheckResult, waivers: Waivers
) -> Iterator[Reason]:
    device = match.device

    def not_compared(why: str) -> Reason:
        message = f"{new.id} has an output that cannot be compared with the baseline's: {why}"
        reason = Reason(Code.OUTPUT_NOT_COMPARED, Effect.INCONCLUSIVE, message, device.id, new.id)
        return waivers.apply(reason, device)

    for name, digest in new.artifacts.items():
        described = (result.outputs.get(name) for result in (new, old))
        typed = [each for each in described if each and each.dtype]
        output = _stricter(typed[0], typed[-1]) if typed else None
        if old.artifacts.get(name) == digest or name not in new.outputs:
            continue
        if name not in old.artifacts:
            yield not_compared("the baseline stored none")
        elif output:
            try:
                before = load_artifact(earlier.run.folder, old.artifacts[name])
                failure = mismatch(new, output, before, load_artifact(match.run.folder, digest))
            except (ReportError, TypeError, ValueError) as error:
                yield not_compared(str(error))
            else:
                yield from _drift(failure, match, waivers)
        elif name in new.fingerprints or _was_compared(earlier, match):
            differs = name in new.fingerprints or new is not without_comparisons(new)
            message = new.message or "its bits differ from the baseline's"
            yield from _drift(replace(new, message=message) if differs else None, match, waivers)
        else:
            yield not_compared("neither run stored its tolerance")


def _was_compared(earlier: BaselineDevice, match: Match) -> bool:
    """Tell whether the candidate's run was given this baseline, and no other."""
    return [folder for folder, _ in match.report.baselines] == [str(earlier.run.folder.resolve())]


def _drift(failure: CheckResult | None, match: Match, waivers: Waivers) -> Iterator[Reason]:
    if failure:
        message = f"{failure.id} no longer gives the baseline's output: {failure.message}"
        reason = Reason(Code.NUMERIC_DRIFT, Effect.NO_GO, message, match.device.id, failure.id)
        yield waivers.apply(reason, match.device, failure)


def mismatch(
    new: CheckResult, output: StoredOutput, before: bytes, after: bytes
) -> CheckResult | None:
    if output.dtype == JSON:
        found = disagreement(json.loads(before), json.loads(after), output.rtol, output.atol)
    else:
        found = _array_disagreement(output, before, after)
    if found is None:
        return None
    message = f"{output.sub_case}: {found[0]}"
    return replace(
        new, outcome="fail", message=message, signature=found[1], sub_case=output.sub_case
    )


def _array_disagreement(
    output: StoredOutput, before: bytes, after: bytes
) -> tuple[str, Signature] | None:
    import numpy as np  # Most gates compare no arrays, and start faster without it.

    from gpuconform import tolerance

    expected, actual = (np.frombuffer(data, output.dtype) for data in (before, after))
    is_exact = output.rtol == output.atol == 0
    bound = tolerance.relative_bound(expected, output.rtol, output.atol)
    shares = tolerance.error_shares(actual, expected, bound)
    wrong = tolerance.differing(actual, expected) if is_exact else shares > 1
    if not wrong.any():
        return None
    at = int(wrong.argmax())
    message = (
        f"{np.count_nonzero(wrong)} of {wrong.size} elements differ; "
        f"element {at} was {expected[at]!s}, and is {actual[at]!s}"
    )
    signature = Signature(
        kind="wrong-value" if is_exact else "inaccurate",
        worst_error=None if is_exact else float(shares.max()),
    )
    return message, signature
