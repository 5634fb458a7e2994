"""Running many programs ahead in a pool, and reporting each as a sub-case in its turn."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gpuconform.backends import KernelDevice
from gpuconform.checks import NonconformanceError, note, sub_case, suite_options
from gpuconform.checks.context import current_target
from gpuconform.checks.export import is_exporting
from gpuconform.checks.known import known_issue
from gpuconform_suite.compiler import finds
from gpuconform_suite.compiler.batch import Batch
from gpuconform_suite.compiler.groups import grouped, traits
from gpuconform_suite.compiler.pool import Pool, patience
from gpuconform_suite.compiler.themes import Draw
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.verify import (
    Failure,
    Fault,
    diagnosed,
    failure_of,
    fault_in,
    known_causes,
    limits_of,
    manner,
    shrunk,
)

_BATCH, _FEWEST = 20, 10
"""Programs in one build, if there is one process; with more, smaller builds keep them all busy."""
_MOST_FINDS = 50
KIND = "miscompiled"
"""Of every failure. A program that writes astray gives a wrong result in one run and a crash in
the next, which a gate must not take for a worse driver. The status tells them apart."""


class Effort(NamedTuple):
    """How many failures of a check are shrunk, and what each may cost."""

    failures: int
    builds: int = 0
    seconds: float = 0
    hangs: bool = False
    """Whether hangs are among them, whose every step takes seconds."""
    known: int | None = None
    """If given, a known issue is shrunk only for a wrong result, and while the whole run has
    shrunk fewer failures than this."""


class Campaign:
    def __init__(
        self, device: KernelDevice, pool: Pool, leaders: list[Failure], effort: Effort
    ) -> None:
        """``leaders`` holds the shrunk failures of all of a run's campaigns."""
        self._device, self._pool, self._leaders, self._effort = device, pool, leaders, effort
        self._limits, self._causes = limits_of(device), known_causes()
        self._failures: dict[str, Failure] = {}
        self._finds: list[str] = []
        self._unbuilt: set[Batch] = set()
        """Their programs are built one by one."""
        self._shrunk = 0

    def run(self, draws: Iterable[Draw], company: Sequence[Draw] = ()) -> None:
        """``company`` holds these draws and other checks', which share a build if they are few."""
        ahead: deque[tuple[Draw, Callable[[], Failure | None]]] = deque()
        count, draws, size = 0, iter(draws), max(_BATCH // self._pool.width, _FEWEST)
        size = size if self._device.favours_large_programs else 1
        while some := list(islice(draws, size)):
            built = company if size > 1 and 0 < len(company) <= _BATCH else some
            batch = Batch(tuple(draw.plan() for draw in built), self._limits)
            works = [partial(self._attempt, batch, built.index(draw), draw) for draw in some]
            ahead.extend(zip(some, self._pool.start_each(works), strict=True))
            count += len(some)
            while len(ahead) > (size + 1) * self._pool.width:
                sub_case(ahead[0][0].name, self._report, *ahead.popleft())
        for draw, result in ahead:
            sub_case(draw.name, self._report, draw, result)
        note("programs", count)
        if self._failures:
            note(
                "failures, by what their shrunk programs share",
                grouped(self._failures, self._leaders),
            )
            note("manifests for --custom", self._finds)

    def _attempt(self, batch: Batch, index: int, draw: Draw) -> Failure | None:
        plan, pool = draw.plan(), self._pool
        may_spin = "guards" in plan.features and "guarded-barrier" in self._causes
        seconds = patience(awaits_hang=not may_spin)

        def alone(limits: Limits) -> Fault | None:
            return pool.fault_of(
                partial(Batch((plan,), limits).check, 0, may_spin=may_spin), seconds
            )

        def in_batch(limits: Limits) -> Fault | None:
            if limits != batch.limits:
                return alone(limits)
            return pool.fault_of(partial(batch.check, index, may_spin=may_spin), seconds)

        # A process that was lost took its kernels with it, so each program asks for the build.
        is_alone = len(batch.plans) == 1 or batch in self._unbuilt
        if is_alone := is_alone or bool(pool.fault_of(partial(batch.build, index))):
            self._unbuilt.add(batch)
        if not (failure := failure_of(plan, self._limits, alone if is_alone else in_batch)):
            return None
        failure = diagnosed(failure, self._causes, pool.attempt)
        if is_alone or failure.cause or manner(failure.fault) == "timeout":
            return failure
        # What is reported, shrunk and replayed is the program on its own.
        return failure_of(plan, self._limits, alone) or replace(failure, needs_company=True)

    def _report(self, draw: Draw, result: Callable[[], Failure | None]) -> None:
        if (failure := result()) is None:
            return
        if self._is_worth_shrinking(draw, failure):
            self._shrunk += 1
            attempt = partial(self._pool.attempt, awaits_hang=manner(failure.fault) == "timeout")
            limits = self._effort.builds, self._effort.seconds
            failure = self._pool.start(shrunk, failure, attempt, *limits)()
            if failure.is_shrunk:
                self._leaders.append(failure)
        self._failures[draw.name] = failure
        if (folder := suite_options().run_folder) and self._effort.failures:
            self._keep(draw, failure, Path(folder))
        if is_exporting() and (fault := fault_in(self._device, failure.program)):
            fault.args = (failure.description(),)
            raise fault
        raise _error(failure)

    def _is_worth_shrinking(self, draw: Draw, failure: Failure) -> bool:
        """Half of the effort is kept for failures that are like none that has been shrunk."""
        effort, how = self._effort, manner(failure.fault)
        is_futile = failure.needs_company or (how == "timeout" and not effort.hangs)
        if is_futile or self._shrunk >= effort.failures:
            return False
        is_new = not any(traits(failure) >= traits(leader) for leader in self._leaders)
        if effort.known is not None and known_issue(draw.name, _error(failure)):
            return how == "wrong-value" and is_new and len(self._leaders) < effort.known
        return is_new or 2 * self._shrunk < effort.failures

    def _keep(self, draw: Draw, failure: Failure, run_folder: Path) -> None:
        if failure.is_shrunk or (suite_options().minutes and len(self._finds) < _MOST_FINDS):
            folder = run_folder / "finds" / current_target().device_id
            name = f"{draw.theme}-{draw.seed}-{draw.number}"
            path = finds.keep(failure.program, self._device.dialect, folder, name)
            self._finds.append(str(path.relative_to(run_folder)))


def _error(failure: Failure) -> NonconformanceError:
    fault, how = failure.fault, manner(failure.fault)
    expected, actual = (getattr(fault, name, None) for name in ("expected", "actual"))
    error = NonconformanceError(
        KIND, failure.description(), expected=expected or "a result", actual=actual or how
    )
    error.signature.status, error.signature.cause = how, failure.cause
    return error
