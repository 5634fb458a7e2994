"""Every atomic gives the right result, and loses no update under contention."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest

from gpuconform.checks import (
    clause,
    current_dialect,
    from_profile,
    made_of,
    needs,
    pick,
    sized,
    skip_for,
    sub_case,
)
from gpuconform_suite.concurrency import atomic_operations as operations
from gpuconform_suite.concurrency.atomic_trials import Trial
from gpuconform_suite.concurrency.threads import threads_apart

pytestmark = clause("OpenCL C, Atomic Functions", cuda="CUDA Programming Guide, Atomic Functions")


def cases() -> Iterator[Any]:
    """Yield this dialect's cases alone, or pytest would number the ids that both APIs share."""
    for atomics in (each for each in operations.ALL if each.dialect is current_dialect()):
        marks = [from_profile(atomics.profile), needs(*atomics.needs), made_of(atomics.source)]
        by_type = {"int": atomics.signed_operations, "uint": atomics.unsigned_operations}
        for kind, names in by_type.items():
            dtype = np.dtype(f"{kind}{atomics.bits}")
            for name in names:
                label = f"{atomics.prefix}{name}-{dtype}"
                yield pytest.param(atomics, name, dtype, id=label, marks=marks)


@pytest.mark.parametrize("space", ["global", "local"])
@pytest.mark.parametrize(("atomics", "operation", "dtype"), list(cases()))
def test_atomic(
    device: Any, atomics: operations.Atomics, operation: str, dtype: Any, space: str
) -> None:
    source, scope = atomics.source, "__opencl_c_atomic_scope_device"
    if atomics is operations.OPENCL_C11:
        source = device.in_newer_language(source, scope) or skip_for(scope)
    is_double = operation == "float_add" and atomics.bits == 64
    if is_double and (device.description.cuda_compute_capability or (0, 0)) < (6, 0):
        skip_for("compute capability 6.0")
    trial = Trial(device.kernel(source, "atomics"), operation, dtype, in_local=space == "local")
    sub_case("uncontended", trial.check_alone)
    on_gpu, on_cpu = (256, 8, pick(2, 4, 30)), (pick(8, 32, 256), 8, 1)
    groups, steps, seeds = sized(device, on_gpu, cpu=on_cpu, interpreter=(2, 2, 1))
    for seed in range(seeds):
        sub_case("contended", trial.check_contended, groups, steps, seed)
    seconds = sized(device, 0, cpu=pick(0.025, 0.03, 0.5), interpreter=0)
    if seconds and not trial.in_local:
        with threads_apart():
            sub_case("contended", trial.check_sustained, seconds)
