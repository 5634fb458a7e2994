"""A kernel that faults is reported with the right status, and harms no other process."""

from typing import cast

import numpy as np
import pytest

from gpuconform.backends import CuStatus, DriverError
from gpuconform.backends.interface import Argument
from gpuconform.backends.status import status_name
from gpuconform.checks import (
    CudaDevice,
    Guarded,
    NonconformanceError,
    assert_exact,
    clause,
    current_device,
    disruptive,
    made_of,
    observe,
    skip_for,
)
from gpuconform.checks.isolated import Isolated
from gpuconform_suite.shared.advance import SOURCE, Advance
from gpuconform_suite.stability.programs import FAULTS

_STATUSES = {
    "illegal_address": [CuStatus.ILLEGAL_ADDRESS],
    "misaligned_address": [CuStatus.MISALIGNED_ADDRESS],
    # NVIDIA's documents say only that a trap aborts the kernel.
    "trap": [CuStatus.LAUNCH_FAILED, CuStatus.ILLEGAL_INSTRUCTION],
}


def provoke(fault: str) -> tuple[int, int]:
    """Return the status of the wait for a kernel that faults, and that of a later allocation."""
    cuda = cast(CudaDevice, current_device())
    buffer = cuda.allocate(256)
    launches: dict[str, tuple[str, list[Argument]]] = {
        "illegal_address": ("store_at", [None, np.uint32(16)]),
        "misaligned_address": ("store_at", [buffer, np.uint32(1)]),
        "trap": ("trap_if", [np.uint32(1)]),
    }
    name, arguments = launches[fault]
    kernel = cuda.kernel(FAULTS, name)
    statuses = [0, 0]
    try:
        kernel.launch_over(1, *arguments, group=1)
        cuda.synchronize()
    except DriverError as error:
        statuses[0] = error.status
    try:
        cuda.allocate(2**22)
    except DriverError as error:
        statuses[1] = error.status
    return statuses[0], statuses[1]


def compute(where: str) -> None:
    cuda = cast(CudaDevice, current_device())
    words, work = np.arange(200, dtype=np.uint32), Advance(200, rounds=5)
    state = Guarded.holding(cuda, words)
    work.run(cuda.kernel(SOURCE, "advance"), state.buffer, state.buffer)
    assert_exact(state.read(), work.result(words), f"a kernel's result {where}")


@disruptive()
@clause("CUDA Driver API, CUresult")
@made_of(FAULTS, SOURCE)
@pytest.mark.parametrize("fault", _STATUSES)
def test_fault_is_reported_and_contained(cuda: CudaDevice, fault: str) -> None:
    """This process stands by with memory of its own, while another faults, exits and returns."""
    if cuda.attributes.get("COMPUTE_MODE"):
        skip_for("the default compute mode, in which a second process may use the GPU")
    words = np.arange(2**16, dtype=np.uint32)
    kept = Guarded.holding(cuda, words)
    with Isolated() as process:
        status, later = process.call(provoke, fault)
        process.exit()
        _require_status(status, _STATUSES[fault], "the wait for the kernel")
        _require_status(later, [status], "a later call in the lost context")
        observe("status", status_name(status, "cuda"))
        assert_exact(kept.read(), words, "the memory of a process that stood by")
        compute("in a process that stood by")
        process.call(compute, "in a new process")


def _require_status(status: int, allowed: list[CuStatus] | list[int], what: str) -> None:
    if status not in allowed:
        expected = " or ".join(status_name(each, "cuda") for each in allowed)
        actual = status_name(status, "cuda") if status else "success"
        raise NonconformanceError(
            "wrong-status" if status else "fault-unreported",
            f"{what} returned {actual}, not {expected}",
            expected=expected,
            actual=actual,
            status=status or None,
        )
