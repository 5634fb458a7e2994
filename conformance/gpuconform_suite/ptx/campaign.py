"""Running programs by the module, and reporting each as a sub-case."""

from collections import Counter
from collections.abc import Sequence

from gpuconform.checks import NonconformanceError, note, sub_case
from gpuconform.checks.export import is_exporting
from gpuconform.errors import GpuconformError
from gpuconform_suite.ptx import text
from gpuconform_suite.ptx.generator import draw
from gpuconform_suite.ptx.judging import Bench, Fault, Unjudged
from gpuconform_suite.ptx.shrinking import Failure, cause, shrunk

MODULE_SIZE = 500
_MOST_SHRUNK = 40
"""Of each module. A compiler that fails more is broken beyond any known issue."""
_MOST_UNJUDGED = 0.02


def numbers_named(sub_case_name: str) -> range:
    """Read ``program 7`` or ``module 0-499``."""
    first, _, last = sub_case_name.partition(" ")[2].partition("-")
    if not (first + last).isdecimal():
        raise LookupError(f"the check has no sub-case {sub_case_name!r}")
    return range(int(first), int(last or first) + 1)


class Campaign:
    def __init__(self, bench: Bench, theme: str, seed: int) -> None:
        self._bench, self._theme, self._seed = bench, theme, seed
        self._errors: dict[int, NonconformanceError | None] = {}
        self._unjudged: Counter[str] = Counter()
        self._causes: Counter[str] = Counter()

    def run(self, count: int) -> None:
        """A module is a sub-case too, so that a crash of the compiler costs no other."""
        for start in range(0, count, MODULE_SIZE):
            numbers = range(start, min(start + MODULE_SIZE, count))
            sub_case(f"module {numbers[0]}-{numbers[-1]}", self._judge, numbers)
            for number in filter(self._errors.__contains__, numbers):
                sub_case(f"program {number}", self._report, number)
        self._sum_up()

    def repeat(self, names: Sequence[str]) -> None:
        """Run some sub-cases again. Single programs share a module, which the first one builds."""
        programs = [numbers_named(name)[0] for name in names if name.startswith("program")]

        def again(number: int) -> None:
            if number not in self._errors:
                start = programs.index(number)
                self._judge(programs[start : start + _MOST_SHRUNK])
            self._report(number)

        for name in names:
            if name.startswith("program"):
                sub_case(name, again, numbers_named(name)[0])
            else:
                sub_case(name, self._judge, numbers_named(name))

    def _judge(self, numbers: Sequence[int]) -> None:
        programs = [draw(self._theme, self._seed, number) for number in numbers]
        failures: dict[int, Failure] = {}
        for number, program, outcome in zip(
            numbers, programs, self._bench.confirmed(programs), strict=True
        ):
            if isinstance(outcome, Fault):
                failures[number] = program, outcome
            elif isinstance(outcome, Unjudged):
                self._unjudged[outcome.reason] += 1
        first = list(failures.values())[:_MOST_SHRUNK]
        small = dict(zip(failures, shrunk(self._bench.outcomes, first), strict=False))
        self._errors |= dict.fromkeys(numbers)
        for number, failure in failures.items():
            status = cause(*small[number]) if number in small else "not shrunk"
            self._errors[number] = self._error(small.get(number, failure), status)

    def _error(self, failure: Failure, status: str) -> NonconformanceError:
        program, fault = failure
        message = f"in `{text.statements(program)}` {fault.message}\n{fault.evidence}".strip()
        error = NonconformanceError(
            fault.kind, message, expected=fault.expected, actual=fault.actual
        )
        error.signature.status = status
        self._causes[status] += 1
        if is_exporting():  # The script ends with this launch, and tests the wrong element.
            error.element = getattr(self._bench.outcomes([program])[0], "element", None)
        return error

    def _report(self, number: int) -> None:
        if error := self._errors[number]:
            raise error

    def _sum_up(self) -> None:
        count, unjudged = len(self._errors), self._unjudged.total()
        note("programs", count)
        if self._causes:
            note("failures, by what their shrunk programs are made of", dict(self._causes))
        if self._bench.is_interpreted:
            note("results", "interpreted: no GPU has confirmed them")
            note("programs not judged", unjudged)
        if unjudged:
            note("programs not judged, by reason", dict(self._unjudged))
        if unjudged > max(_MOST_UNJUDGED * count, 2):
            reason = self._unjudged.most_common(1)[0][0]
            raise GpuconformError(f"{unjudged} of {count} programs were not judged: {reason}")
