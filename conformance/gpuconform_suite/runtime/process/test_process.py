"""The driver leaves the process around it in order."""

import ctypes
import gc
import sys
import time
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import psutil
import pytest

from gpuconform.backends import KernelDevice, load_driver
from gpuconform.backends.runtime import runtime_of
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    NonconformanceError,
    assert_equal,
    assert_exact,
    backends,
    clause,
    current_device,
    made_of,
    sub_case,
)
from gpuconform.checks.context import current_target
from gpuconform.checks.isolated import Isolated
from gpuconform_suite.runtime.programs import TALLY
from gpuconform_suite.runtime.sharing import second_context

_WINDOWS, _CYCLES = 3, 4
_SETTLING_SECONDS = 2
_kept: list[object] = []


def floating_point_mode() -> dict[str, Any]:
    """Return this thread's mode, as the C library and some arithmetic show it."""
    libm, smallest = ctypes.CDLL("libm.so.6"), sys.float_info.min
    subnormal = np.array([1], np.uint64).view(np.float64)[0]
    one, half_ulp = np.longdouble(1), np.longdouble(2) ** -60
    with np.errstate(all="ignore"):
        return {
            "rounding": libm.fegetround(),
            "rounding of sums": [(sign + sign * 3 * 2.0**-54).hex() for sign in (1.0, -1.0)],
            "traps": libm.fegetexcept(),
            "flushes results": not np.float64(smallest / 4).view(np.uint64),
            "flushes operands": not np.float64(subnormal * 2.0**100).view(np.uint64),
            "long double keeps 61 bits": bool(one + half_ulp > one),
        }


def work() -> None:
    """Build and run a kernel, and leave its objects alive as most programs do."""
    device = cast(KernelDevice, current_device())
    counter, stream = device.upload(np.zeros(1, np.uint32)), runtime_of(device).stream()
    device.kernel(TALLY, "tally").launch_over(1, counter, group=1)
    assert_exact(counter.read(np.uint32), 1, "the count of a kernel in a new process")
    _kept.extend([counter, stream])


@STANDARD
@clause("A library ends no process, and restores its caller's floating-point mode (C11, 7.6)")
@made_of(TALLY)
def test_new_process_works_and_ends_in_order(device: KernelDevice) -> None:
    def exit_after_work() -> None:
        process.call(work, seconds=120)
        process.exit()

    with Isolated() as process:
        before = process.call(floating_point_mode)
        with second_context(device):
            process.call(work, seconds=120)
        after = process.call(floating_point_mode)
        sub_case("floating-point mode", assert_equal, after, before, "the floating-point mode")
        sub_case("exit status", exit_after_work)


def queue(device: KernelDevice) -> None:
    buffer = device.allocate(4096)
    with runtime_of(device).stream() as stream:
        stream.fill(buffer, b"\1", 0, buffer.nbytes)
        stream.mark().wait()
    buffer.release()


def program(device: KernelDevice) -> None:
    candidate = next(device.candidates(spec := device.spec_for(TALLY, "tally")))
    kernel = device.build(candidate.format, candidate.read(), spec.options).kernel("tally")
    counter = device.upload(np.zeros(1, np.uint32))
    kernel.launch_over(1, counter, group=1)
    assert_exact(counter.read(np.uint32), 1, "the count of a new program's kernel")


def opencl_context(device: KernelDevice) -> None:
    target = current_target()
    with second_context(device):
        other = load_driver(target.backend).open_device(target.index)
    queue(cast(KernelDevice, other))


def cuda_context(device: CudaDevice) -> None:
    with second_context(device):
        device.api.cuCtxDestroy(device.api.create_context())


def _counts() -> dict[str, int]:
    gc.collect()
    process = psutil.Process()
    return {"file descriptors": process.num_fds(), "threads": process.num_threads()}


def require_steady_counts(cycle: Callable[[], object]) -> None:
    """Fail if a count grows in every window. A pool stops growing; a leak does not."""
    cycle()
    history = [_counts()]
    growing = list(history[0])
    for _ in range(_WINDOWS):
        for _ in range(_CYCLES):
            cycle()
        deadline = time.monotonic() + _SETTLING_SECONDS
        while True:  # A thread may end some time after its object was released.
            now = _counts()
            growing = [name for name in growing if now[name] - history[-1][name] >= _CYCLES]
            if not growing:
                return
            if time.monotonic() > deadline:
                break
            time.sleep(0.2)
        history.append(now)
    counts = ", ".join(str(each[growing[0]]) for each in history)
    message = f"the process's {growing[0]} grow with every {_CYCLES} cycles: {counts}"
    raise NonconformanceError("leak", message)


@clause(
    "OpenCL API, clReleaseContext and the other releases",
    cuda="CUDA Driver API, cuCtxDestroy and the other releases",
)
@made_of(TALLY)
@pytest.mark.parametrize(
    "life",
    [
        queue,
        pytest.param(program, marks=STANDARD),
        pytest.param(opencl_context, marks=[STANDARD, backends("opencl")]),
        pytest.param(cuda_context, marks=[STANDARD, backends("cuda")]),
    ],
)
def test_descriptors_and_threads_are_returned(
    device: KernelDevice, life: Callable[[Any], None]
) -> None:
    require_steady_counts(lambda: life(device))
