"""Running programs by the module, and reporting each as a sub-case."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from gpuconform.checks import NonconformanceError, current_device, note, sub_case, suite_options
from gpuconform.checks.export import is_exporting
from gpuconform.checks.helpers import Helpers
from gpuconform.errors import GpuconformError
from gpuconform_suite.ptx import text
from gpuconform_suite.ptx.generator import draw
from gpuconform_suite.ptx.judging import Bench, Fault, Unjudged, bench_of
from gpuconform_suite.ptx.shrinking import Failure, cause, shrunk

MODULE_SIZE = 250
_MOST_SHRUNK = 20
"""Of each module. A compiler that fails more is broken beyond any known issue."""
_MOST_UNJUDGED = 0.02


class Finding(NamedTuple):
    """A failing program, in a form that can leave a helper's process."""

    statements: str
    cause: str
    fault: Fault


Findings = dict[int, Finding | Unjudged | None]


def numbers_named(sub_case_name: str) -> range:
    """Read ``program 7`` or ``module 0-249``."""
    first, _, last = sub_case_name.partition(" ")[2].partition("-")
    if not (first + last).isdecimal():
        raise LookupError(f"the check has no sub-case {sub_case_name!r}")
    return range(int(first), int(last or first) + 1)


def judged(theme: str, seed: int, numbers: Sequence[int]) -> Findings:
    """Run these programs as one module, and shrink those that fail."""
    bench = bench_of(current_device())
    programs = [draw(theme, seed, number) for number in numbers]
    findings: Findings = {}
    failures: dict[int, Failure] = {}
    for number, program, outcome in zip(numbers, programs, bench.confirmed(programs), strict=True):
        if isinstance(outcome, Fault):
            failures[number] = program, outcome
            findings[number] = Finding(text.statements(program), "not shrunk", outcome)
        else:
            findings[number] = outcome
    smallest = shrunk(bench.outcomes, list(failures.values())[:_MOST_SHRUNK])
    for number, (program, fault) in zip(failures, smallest, strict=False):
        if is_exporting():  # The script ends with this launch, and tests the wrong element.
            fault = fault._replace(element=getattr(bench.outcomes([program])[0], "element", None))
        findings[number] = Finding(text.statements(program), cause(program, fault), fault)
    return findings


class Campaign:
    def __init__(self, bench: Bench, theme: str, seed: int) -> None:
        self._bench, self._judged = bench, partial(judged, theme, seed)
        self._findings: Findings = {}

    def run(self, count: int, helpers: Helpers) -> None:
        """A module is a sub-case too, so that a crash of the compiler costs no other."""
        modules = [range(count)[at : at + MODULE_SIZE] for at in range(0, count, MODULE_SIZE)]
        results: list[Callable[[], Findings]] = [partial(self._judged, each) for each in modules]
        if len(modules) > 1:
            call = partial(helpers.call, seconds=suite_options().seconds_per_check)
            results = [helpers.start(call, result) for result in results]
        for numbers, result in zip(modules, results, strict=True):
            sub_case(f"module {numbers[0]}-{numbers[-1]}", self._take, result)
            for number in filter(self._findings.__contains__, numbers):
                sub_case(f"program {number}", self._report, number)
        self._sum_up()

    def repeat(self, names: Sequence[str]) -> None:
        """Run some sub-cases again. Single programs share a module, which the first one builds."""
        programs = [numbers_named(name)[0] for name in names if name.startswith("program")]

        def again(number: int) -> None:
            if number not in self._findings:
                start = programs.index(number)
                self._findings |= self._judged(programs[start : start + _MOST_SHRUNK])
            self._report(number)

        for name in names:
            if name.startswith("program"):
                sub_case(name, again, numbers_named(name)[0])
            else:
                sub_case(name, self._take, partial(self._judged, numbers_named(name)))

    def _take(self, result: Callable[[], Findings]) -> None:
        self._findings |= result()

    def _report(self, number: int) -> None:
        if isinstance(finding := self._findings[number], Finding):
            fault = finding.fault
            message = f"in `{finding.statements}` {fault.message}\n{fault.evidence}".strip()
            error = NonconformanceError(
                fault.kind, message, expected=fault.expected, actual=fault.actual
            )
            error.signature.status = finding.cause
            if is_exporting():
                error.element = fault.element
            raise error

    def _sum_up(self) -> None:
        count, findings = len(self._findings), self._findings.values()
        reasons = Counter(each.reason for each in findings if isinstance(each, Unjudged))
        note("programs", count)
        if causes := Counter(each.cause for each in findings if isinstance(each, Finding)):
            note("failures, by what their shrunk programs are made of", dict(causes))
        if self._bench.is_interpreted:
            note("results", "interpreted: no GPU has confirmed them")
            note("programs not judged", reasons.total())
        if reasons:
            note("programs not judged, by reason", dict(reasons))
        if reasons.total() > max(_MOST_UNJUDGED * count, 2):
            reason = reasons.most_common(1)[0][0]
            raise GpuconformError(
                f"{reasons.total()} of {count} programs were not judged: {reason}"
            )
