"""Kernels as people write them must give NumPy's results, in each spelling and size."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
import pytest

from gpuconform.backends import DriverError, Kernel, KernelDevice
from gpuconform.checks import (
    STANDARD,
    Guarded,
    assert_exact,
    assert_within,
    clause,
    evidence,
    made_of,
    needs,
    note,
    pick,
    reaches,
    sized,
    sub_case,
)
from gpuconform.checks.export import is_exporting
from gpuconform.checks.known import known_loss
from gpuconform.device import Dim3, Launch
from gpuconform_suite.compiler.pool import Pool
from gpuconform_suite.compiler.usual import KERNELS, source_of
from gpuconform_suite.shared.random_programs.verify import OUT_OF_RESOURCES, Fault

GROUPS = 2
IN_SMOKE = ("reduction", "scan", "sort")


@lru_cache(maxsize=1)
def built(device: KernelDevice, name: str, way: int, size: int, optimise: bool) -> Kernel:
    source = source_of(name, way, size)
    if not (optimise and sized(device, True, interpreter=False)):
        source = source.with_options(device.dialect.options.unoptimised)
    return device.load(device.spec_for(source, "usual"))


def build(device: KernelDevice, name: str, way: int, size: int, optimise: bool) -> None:
    built(device, name, way, size, optimise)


def check_kernel(device: KernelDevice, name: str, way: int, size: int, optimise: bool) -> None:
    kernel, usual = built(device, name, way, size, optimise), KERNELS[name]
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
    if inputs.dtype.kind == "f":
        # Half an ulp for each of 2 N terms; 4 ulp twice for exp or rsqrt; 3 for a quotient.
        assert_within(out.read(), expected, (size + 16) * 2.0**-23 * np.abs(expected), name)
    else:
        assert_exact(out.read(), expected, name)


def check_apart(pool: Pool, **case: Any) -> None:
    """In another process, where a hang costs seconds and not the check's timeout."""
    awaits_hang = not known_loss(evidence.current().check_id, None)

    def attempt() -> Fault | None:
        fault = pool.fault_of(partial(build, **case))
        return fault or pool.launch(partial(check_kernel, **case), awaits_hang)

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
def test_usual(request: pytest.FixtureRequest, device: KernelDevice, name: str) -> None:
    usual = KERNELS[name]
    check = partial(check_kernel, device, name=name)
    if usual.may_spin and not is_exporting():
        check = partial(check_apart, request.getfixturevalue("pool"), name=name)
    ways = list(usual.ways.items())
    for way, (spelling, sizes) in enumerate(
        ways[:1] if usual.may_spin and not reaches("full") else ways
    ):
        # Where builds are slow, each spelling gets one size, and the next spelling another.
        one = [sizes[way % len(sizes)]]
        for size in pick(one[way:], sized(device, [*sizes], cpu=one), [*sizes]):
            label = f"{spelling}, groups of {size or 'the largest size'}"
            sub_case(label, check, way=way, size=size, optimise=True)
        if reaches("full"):
            label = f"{spelling}, unoptimised"
            sub_case(label, check, way=way, size=sizes[0], optimise=False)
