"""Kernels as people write them must give NumPy's results, in each spelling and size."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pytest

from gpuconform.backends import DriverError, Kernel, KernelDevice
from gpuconform.checks import (
    STANDARD,
    Guarded,
    NonconformanceError,
    assert_exact,
    assert_within,
    clause,
    made_of,
    needs,
    note,
    pick,
    reaches,
    sized,
    sub_case,
    sub_cases,
)
from gpuconform.checks.export import is_exporting
from gpuconform.checks.known import known_issue
from gpuconform.device import Dim3, Launch
from gpuconform_suite.compiler.batch import built_together
from gpuconform_suite.compiler.pool import Pool, patience
from gpuconform_suite.compiler.usual import KERNELS, source_of
from gpuconform_suite.shared.foreseen import cut_spin_short, is_loss_foreseen
from gpuconform_suite.shared.random_programs.verify import OUT_OF_RESOURCES, Fault

GROUPS = 2
_WRONG = NonconformanceError("wrong-value", "")
IN_SMOKE = ("reduction", "scan", "sort")


class Case(NamedTuple):
    name: str
    way: int
    size: int
    optimise: bool = True


@lru_cache(maxsize=1)
def built(case: Case, device: KernelDevice) -> Kernel:
    source = source_of(case.name, case.way, case.size)
    if not (case.optimise and sized(device, True, interpreter=False)):
        source = source.with_options(device.dialect.options.unoptimised)
    return device.load(device.spec_for(source, "usual"))


@lru_cache(maxsize=1)
def built_at_once(cases: tuple[Case, ...], device: KernelDevice) -> dict[Case, Kernel]:
    """If the build fails, that of each case will tell which is at fault."""
    texts = {case: source_of(case.name, case.way, case.size, common=()).text for case in cases}
    try:
        return built_together(device, texts, "usual", ()) if len(cases) > 1 else {}
    except DriverError:
        return {}


def build(case: Case, device: KernelDevice) -> None:
    built(case, device)


def check_kernel(
    case: Case, device: KernelDevice, company: tuple[Case, ...] = (), may_spin: bool = False
) -> None:
    name, way, size, _ = case
    kernel, usual = built_at_once(company, device).get(case) or built(case, device), KERNELS[name]
    size = size or min(kernel.group_size_limit, sized(device, 2**14, interpreter=32))
    if size > kernel.group_size_limit:
        note(f"groups of {size}", "larger than the kernel's limit")
        return
    random = np.random.default_rng(size)
    inputs = np.array([usual.draw(random, size) for _ in range(GROUPS)])
    expected = np.array([usual.reference(row, way) for row in inputs])
    out = Guarded(device, inputs.dtype, expected.shape)
    try:
        kernel.launch(
            Launch(Dim3(GROUPS), Dim3(size)), out.buffer, device.upload(inputs), np.uint32(size)
        )
    except DriverError as error:
        if error.name not in OUT_OF_RESOURCES or size <= 256:
            raise
        note(f"groups of {size}", error.name)  # The standard allows this refusal.
        return
    if may_spin:
        cut_spin_short(device)
    if inputs.dtype.kind == "f":
        # Half an ulp for each of 2 N terms; 4 ulp twice for exp or rsqrt; 3 for a quotient.
        assert_within(out.read(), expected, (size + 16) * 2.0**-23 * np.abs(expected), name)
    else:
        assert_exact(out.read(), expected, name)


def check_apart(pool: Pool, case: Case) -> None:
    """In another process, where a hang costs seconds and not the check's timeout."""
    is_known = is_loss_foreseen()
    check = partial(check_kernel, case, may_spin=is_known)

    def attempt() -> Fault | None:
        fault = pool.fault_of(partial(build, case))
        return fault or pool.fault_of(check, patience(awaits_hang=not is_known))

    if fault := pool.start(attempt)():
        raise fault


@needs("int64")
@clause(
    "OpenCL C, Operators; Synchronization Functions; Address Space Qualifiers",
    cuda="CUDA Programming Guide, C++ Language Extensions",
)
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name, marks=[made_of(source_of(name, 0, 1)), *[STANDARD] * (name not in IN_SMOKE)]
        )
        for name in KERNELS
    ],
)
def test_usual(device: KernelDevice, pool: Pool, name: str) -> None:
    usual, cases = KERNELS[name], {}
    ways = list(usual.ways.items())
    for way, (spelling, sizes) in enumerate(
        ways[:1] if usual.may_spin and not reaches("full") else ways
    ):
        # Where builds are slow, each spelling gets one size, and the next spelling another.
        one = [sizes[way % len(sizes)]]
        for size in pick(one[way:], sized(device, [*sizes], cpu=one), [*sizes]):
            cases[f"{spelling}, groups of {size or 'the largest size'}"] = Case(name, way, size)
        if reaches("full"):
            cases[f"{spelling}, unoptimised"] = Case(name, way, sizes[0], optimise=False)
    ledger = sub_cases.current()
    # After a crash, and to repeat a new failure, each is built alone: none is to fail for another.
    is_new = not all(known_issue(label, _WRONG) for label in ledger.repeated)
    is_alone = ledger.skipped or ledger.only or is_new or is_exporting()
    company = tuple(c for c in cases.values() if c.optimise and device.favours_large_programs)
    for label, case in cases.items():
        if usual.may_spin and not is_exporting():
            sub_case(label, check_apart, pool, case)
        else:
            sub_case(label, check_kernel, case, device, () if is_alone else company)
