"""Comparing a device's run of a program with the interpreter's, and shrinking a failure."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from gpuconform.backends import DriverError, Kernel, KernelDevice
from gpuconform.checks import Guarded, NonconformanceError, assert_exact, evidence, sized
from gpuconform.checks.context import current_target
from gpuconform.checks.oracle import once_for_all_devices
from gpuconform.kernel import NDRange
from gpuconform.loader import Source
from gpuconform.target import CUDA_C
from gpuconform.verdict.policy.exemption import names
from gpuconform.verdict.policy.rules import known_issues
from gpuconform_suite.shared.foreseen import cut_spin_short
from gpuconform_suite.shared.random_programs.causes import CURES, cured
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.program import SYMBOL, Program
from gpuconform_suite.shared.random_programs.shrink import Shrinker

Fault = NonconformanceError | DriverError
Attempt = Callable[[Program], Fault | None]
OUT_OF_RESOURCES = ("CL_OUT_OF_RESOURCES", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES")


class Growable(Protocol):
    """All that decides a program, beside the device's limits."""

    def program(self, limits: Limits) -> Program: ...


class GroupTooLargeError(Exception):
    """The kernel cannot have a group as large as its program's. The argument is its limit."""


@dataclass(frozen=True)
class Failure:
    program: Program
    fault: Fault
    is_shrunk: bool = False
    cause: str | None = None
    needs_company: bool = False
    """Whether it was right when it was built again, without the other kernels of its batch."""

    def description(self) -> str:
        """Return the fault and, since a gate shows one line, the gist; then the whole kernel."""
        program, (first, _, log) = self.program, str(self.fault).partition("\n")
        launch, text = program.launch, program.text()
        gist = " ".join(word for s in program.body for word in s.text().split())
        gist = f"; shrunk to {gist}" if self.is_shrunk else "; `replay --sub-case` shrinks it"
        gist = "; right when built without other kernels" if self.needs_company else gist
        first += f"; right without its {self.cause}" if self.cause else ""
        scalars = (f"{name} = {v}" for name, v in program.arguments().items() if not np.ndim(v))
        size = f"{launch.blocks} groups of" if program.has_local_size else "no local size for"
        facts = [f"{size} {launch.threads} work-items", *scalars, *program.options]
        return f"{first}{gist}\n{text}with {', '.join(facts)}\n{log}".rstrip()


def limits_of(device: KernelDevice) -> Limits:
    description, has = device.description, device.capabilities
    is_cuda = device.dialect is CUDA_C
    items = min(
        description.threads_per_block_limit or 1,
        description.thread_dim_limit.x if description.thread_dim_limit else 1,
        (description.shared_memory_per_block or 2**14) // 16,
        sized(device, 2**14, interpreter=128),
    )
    features = "cl_khr_subgroups", "__opencl_c_subgroups"
    newer = getattr(device, "in_newer_language", lambda *_: None)(Source(""), *features)
    optional = ["double"] * ("fp64" in has) + ["half"] * ("fp16" in has and not is_cuda)
    return Limits(
        items=items,
        floats=("float", *optional),
        sub_groups=() if is_cuda else newer.options if newer else None,
        unoptimised=(device.dialect.options.unoptimised,),
        # An interpreter may not know the integers of odd sizes that an optimiser makes.
        optimises=sized(device, True, interpreter=False),
        # CUDA forbids them, and OpenCL's older wording too. NVIDIA's compiler for both unrolls
        # such a loop, and a warp then waits for ever at two copies of its barrier.
        uneven_loops=not is_cuda and sized(device, False, cpu=True),
    )


def check_program(
    device: KernelDevice, program: Program, kernel: Kernel | None = None, may_spin: bool = False
) -> None:
    """Launch a program, built here unless given, and require what the interpreter computes."""
    expected = once_for_all_devices(program, program.expected)
    kernel = kernel or device.load(device.spec_for(program.source(), SYMBOL))
    if kernel.group_size_limit < program.launch.threads.volume:
        raise GroupTooLargeError(kernel.group_size_limit)
    given = program.arguments()
    outputs = {name: Guarded.holding(device, given[name]) for name in expected}
    buffers = {name: output.buffer for name, output in outputs.items()}
    kernel.set_arguments(
        *(buffers.get(n) or (device.upload(v) if np.ndim(v) else v) for n, v in given.items())
    )
    _enqueue(kernel, program)
    if may_spin:
        cut_spin_short(device)
    for name, output in outputs.items():
        assert_exact(output.read(), expected[name], name)


def _enqueue(kernel: Kernel, program: Program) -> None:
    raw: Any = getattr(kernel, "unvalidated", None)
    items = program.launch.threads.volume
    try:
        if program.has_local_size or raw is None:
            kernel.enqueue(program.launch)
        else:
            raw.enqueue(NDRange(dimensions=1, global_size=(items,)))
    except DriverError as error:
        if error.name in OUT_OF_RESOURCES and items > 256:  # The standard allows this refusal.
            raise GroupTooLargeError(items // 2) from None
        raise


def fault_in(device: KernelDevice, program: Program) -> Fault | None:
    try:
        check_program(device, program)
    except (NonconformanceError, DriverError) as fault:
        return fault
    return None


def failure_of(
    plan: Growable, limits: Limits, attempt: Callable[[Limits], Fault | None]
) -> Failure | None:
    """Try the plan's program, and grow it again for a smaller group if its kernel needs that."""
    try:
        fault = attempt(limits)
    except GroupTooLargeError as error:
        if (items := error.args[0]) < 1:
            return Failure(
                plan.program(limits),
                NonconformanceError("wrong-value", "the kernel's largest group is 0"),
            )
        sub_groups = limits.sub_groups if items % 32 == 0 else None
        return failure_of(plan, replace(limits, items=items, sub_groups=sub_groups), attempt)
    return Failure(plan.program(limits), fault) if fault else None


def known_causes() -> list[str]:
    """Return the causes that the known issues name for this check on this device."""
    check_id, device = evidence.current().check_id, current_target().info
    named = [
        issue.cause
        for issue in known_issues()
        if issue.cause and device and names(issue.check, check_id) and issue.covers_device(device)
    ]
    return [cause for cause in CURES if any(names(patterns, cause) for patterns in named)]


def diagnosed(failure: Failure, causes: Iterable[str], attempt: Attempt) -> Failure:
    """Name the first of these causes without which the device runs the program rightly."""
    for cause, program in cured(failure.program, causes):
        with suppress(GroupTooLargeError):
            if attempt(program) is None:
                return replace(failure, cause=cause)
    return failure


def shrunk(failure: Failure, attempt: Attempt, builds: int, seconds: float) -> Failure:
    """Return the smallest program that is found to fail in the same way, within both limits."""
    deadline, smallest = time.monotonic() + seconds, failure

    def fails(program: Program) -> bool:
        nonlocal builds, smallest
        builds -= 1
        try:
            fault = attempt(program)
        except GroupTooLargeError:
            return False
        if fault is None or manner(fault) != manner(failure.fault):
            return False
        smallest = replace(failure, program=program, fault=fault, is_shrunk=True)
        return True

    wrong = getattr(failure.fault, "wrong", None)
    is_of_out = wrong is not None and str(failure.fault).startswith("out")
    shrinker = Shrinker(failure.program, fails, lambda: builds > 0 and time.monotonic() < deadline)
    shrinker.shrink(int(np.argmax(wrong)) if wrong is not None and is_of_out else None)
    return smallest


def manner(fault: Fault) -> str:
    """Say how a program failed: ``wrong-value``, ``timeout``, a signal, a driver's status…"""
    if isinstance(fault, DriverError):
        return fault.name
    return fault.signature.status or fault.signature.kind
