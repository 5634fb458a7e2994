"""Every atomic gives the right result, and loses no update under contention."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import clause, from_profile, needs, pick, skip_for, sub_case
from gpuconform.checks.context import current_target
from gpuconform.report.model import ProfileName
from gpuconform_suite.concurrency import atomic_operations as operations
from gpuconform_suite.concurrency.atomic_trials import Trial
from gpuconform_suite.concurrency.language import in_newer_opencl_c
from gpuconform_suite.concurrency.threads import threads_apart

pytestmark = clause("OpenCL C, Atomic Functions", cuda="CUDA Programming Guide, Atomic Functions")

FIRST_PROFILE: dict[operations.Dialect, ProfileName] = {
    operations.OPENCL_32: "smoke",
    operations.OPENCL_64: "standard",
    operations.OPENCL_C11: "standard",
    operations.CUDA_32: "smoke",
    operations.CUDA_64: "smoke",
}


def cases() -> Iterator[Any]:
    """Yield this backend's cases alone, or pytest would number the ids that both APIs share."""
    for dialect, profile in FIRST_PROFILE.items():
        if dialect.backend != current_target().backend:
            continue
        marks = [from_profile(profile), needs(*dialect.needs)]
        by_type = {"int": dialect.signed_operations, "uint": dialect.unsigned_operations}
        for kind, names in by_type.items():
            dtype = np.dtype(f"{kind}{dialect.bits}")
            for name in names:
                label = f"{dialect.prefix}{name}-{dtype}"
                yield pytest.param(dialect, name, dtype, id=label, marks=marks)


@pytest.mark.parametrize("space", ["global", "local"])
@pytest.mark.parametrize(("dialect", "operation", "dtype"), list(cases()))
def test_atomic(
    device: KernelDevice, dialect: operations.Dialect, operation: str, dtype: Any, space: str
) -> None:
    source = dialect.source
    if dialect is operations.OPENCL_C11:
        source = in_newer_opencl_c(device, source, "__opencl_c_atomic_scope_device")
    is_double = operation == "float_add" and dialect.bits == 64
    if is_double and (device.description.cuda_compute_capability or (0, 0)) < (6, 0):
        skip_for("compute capability 6.0")
    trial = Trial(device.kernel(source, "atomics"), operation, dtype, in_local=space == "local")
    sub_case("uncontended", trial.check_alone)
    if device.is_simulator:
        sub_case("contended", trial.check_contended, groups=2, steps=2, seed=0)
    elif device.identity.kind == "cpu":
        sub_case("contended", trial.check_contended, groups=pick(8, 32, 256), steps=8, seed=0)
        if not trial.in_local:
            with threads_apart():
                sub_case("contended", trial.check_sustained, cpu_seconds=pick(0.025, 0.03, 0.5))
    else:
        for seed in range(pick(2, 4, 30)):
            sub_case("contended", trial.check_contended, groups=256, steps=8, seed=seed)
