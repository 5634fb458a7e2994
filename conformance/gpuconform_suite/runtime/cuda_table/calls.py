"""Making the call that a case describes, and judging what comes of it."""

import gc
from collections.abc import Iterable, Sequence
from functools import cache

from gpuconform.backends import CuStatus, DriverError
from gpuconform.backends.cuda.table import abi, declared
from gpuconform.checks import CudaDevice, NonconformanceError, note, observe, skip_for, sub_case
from gpuconform.checks.requirements import Lacking
from gpuconform.checks.sub_cases import SubCaseSkippedError
from gpuconform_suite.runtime.cuda_table.cases import Case, rows
from gpuconform_suite.runtime.cuda_table.scene import Call, Scene, status_of
from gpuconform_suite.shared.cuda_features import require_function


@cache
def missing_export(cuda: CudaDevice, group: str) -> str | None:
    """Return a function of the group that the driver lacks, although its version has it."""
    functions = {name: declared().function[name] for name in rows()}
    due = (
        name
        for name, each in functions.items()
        if each.group == group and declared().version_of(each.symbol) <= cuda.version
    )
    return next((name for name in due if not abi.entry_point(name)), None)


def answer(parent: Scene, case: Case) -> str:
    """Return the status of the case's call, once a valid one is seen to have had its effect."""
    gc.disable()  # A buffer's finalizer would call the driver, and spoil a capture.
    try:
        with parent.child() as scene:
            call = Call(scene, case.function)
            call.prepare(rows()[case.function].setup, case.before)
            status = status_of(call.make)
            if status == case.status:
                call.run(case.after)
            if status == case.status == "SUCCESS":
                call.run(rows()[case.function].tells)
            return status
    finally:
        gc.enable()


def judge(case: Case, status: str) -> None:
    if status == case.status or case.demand == "open":
        return
    wanted = case.status if case.demand == "errors" else "an error"
    if status == "SUCCESS":
        message = f"the driver accepted a call for which the standard requires {wanted}"
        raise NonconformanceError("accepted", message, expected=wanted, actual="success")
    code = declared().value["CUresult"].get(f"CUDA_ERROR_{status}", 999)
    if wanted == "SUCCESS":
        raise DriverError(case.function, code, backend="cuda")
    if case.demand == "errors":
        message = f"{case.function} returned {status}, where the standard requires {wanted}"
        raise NonconformanceError(
            "wrong-status", message, expected=wanted, actual=status, status=code
        )


def _may_be_lacking(function: str) -> bool:
    return "NOT_SUPPORTED" in declared().function[function].errors


def each_case(cuda: CudaDevice, cases: Sequence[Case]) -> None:
    """Judge every case that the driver's version and the GPU allow, each as a sub-case.

    Where NVIDIA names no status, one that the table does not expect is an observation.
    """
    if missing := missing_export(cuda, declared().function[cases[0].function].group):
        require_function(missing)
    cuda.synchronize()  # This also makes its context the current one.
    unexpected: dict[str, str] = {}
    untried: list[str] = []

    def judge_if_possible(case: Case) -> None:
        try:
            judge(case, status := answer(parent, case))
        except Lacking:
            untried.append(case.name)
            return
        except DriverError as error:
            # NVIDIA does not say which systems lack what. A gate still sees the new skip.
            if error.status == CuStatus.NOT_SUPPORTED and _may_be_lacking(error.call):
                raise SubCaseSkippedError(str(error)) from None
            raise
        if status != case.status:
            unexpected[case.name] = status

    with Scene(cuda.version, cuda.ordinal) as parent:
        for case in cases:
            sub_case(case.name, judge_if_possible, case)
    if len(untried) == len(cases):
        skip_for(f"what {cases[0].function} and its group need")
    observe("other_answers", unexpected)
    note("cases_not_tried", len(untried))


def require_all(cuda: CudaDevice, cases: Iterable[Case]) -> None:
    cuda.synchronize()
    with Scene(cuda.version, cuda.ordinal) as parent:
        for case in cases:
            judge(case, answer(parent, case))


def answers_before_initialisation(names: list[str]) -> dict[str, str]:
    """Call each function with zeros and pointers to zeros. Nothing may have called ``cuInit``."""
    answers = {}
    for name in filter(abi.entry_point, names):
        kinds, arguments = declared().function[name].parameters, abi.Arguments()
        pointers = {each: bytes(1024) for each, kind in kinds.items() if kind.endswith("*")}
        answers[name] = status_of(abi.invoke, name, arguments.prepare(name, pointers))
    return answers
