"""Local memory and allocations work at the stated limit, and are refused beyond it."""

import numpy as np

from gpuconform.backends import ClStatus, DriverError, Kernel, KernelDevice
from gpuconform.checks import (
    CudaDevice,
    Guarded,
    OpenCLDevice,
    assert_exact,
    clause,
    invalid_input,
    made_of,
    note,
    refused_with,
    skip_for,
    suite_options,
)
from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform.kernel import LocalMemory
from gpuconform.report.model import Missing
from gpuconform_suite.description.programs import LIMITS
from gpuconform_suite.description.stated import stated

pytestmark = made_of(LIMITS)

LOCAL = clause(
    "OpenCL API, CL_DEVICE_LOCAL_MEM_SIZE; clEnqueueNDRangeKernel: CL_OUT_OF_RESOURCES",
    cuda="CUDA Driver API, cuLaunchKernel; cuFuncSetAttribute",
)
ALLOCATION = clause("OpenCL API, clCreateBuffer", cuda="CUDA Driver API, cuMemAlloc")
LARGEST_ALIGNMENT = 128
EXHAUSTED = ClStatus.OUT_OF_RESOURCES, ClStatus.OUT_OF_HOST_MEMORY


def local_kernel(device: KernelDevice) -> Kernel:
    return device.load(device.spec_for(LIMITS, "through_local"))


def local_limit(device: KernelDevice) -> int:
    return stated(device.description.shared_memory_per_block, "local memory size")


def one_group(kernel: Kernel) -> Launch:
    return Launch(Dim3(1), Dim3(min(64, kernel.group_size_limit)))


def assert_local_memory_holds(device: KernelDevice, limit: int) -> None:
    """Use all of the limit that the kernel does not need for itself."""
    kernel = local_kernel(device)
    own = divide_ceil(kernel.resources().local_bytes, LARGEST_ALIGNMENT) * LARGEST_ALIGNMENT
    words = (limit - own) // 4
    out = Guarded(device, np.uint32, words)
    kernel.launch(one_group(kernel), out.buffer, np.uint32(words), LocalMemory(4 * words))
    assert_exact(out.read(), np.arange(words)[::-1], f"{4 * words} bytes of local memory")


def assert_local_memory_refused(device: KernelDevice, nbytes: int, *statuses: int) -> None:
    """A call must fail with one of these, or else the command, whose error is the driver's own."""
    kernel, out = local_kernel(device), device.allocate(4)
    with refused_with(*statuses):
        kernel.set_arguments(out, np.uint32(0), LocalMemory(nbytes))
        kernel.enqueue_unchecked(one_group(kernel))
        try:
            device.synchronize()
        except DriverError as error:
            if error.sticky:
                raise
            raise DriverError(error.call, statuses[0] if statuses else error.status) from None


@LOCAL
def test_local_memory_works_at_the_limit(device: KernelDevice) -> None:
    assert_local_memory_holds(device, local_limit(device))


@LOCAL
@invalid_input()
def test_local_argument_of_four_times_the_limit_is_refused(opencl: OpenCLDevice) -> None:
    assert_local_memory_refused(opencl, 4 * local_limit(opencl), *EXHAUSTED)


def opt_in_limit(device: CudaDevice) -> int:
    return max(device.attributes.get("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN", 0), local_limit(device))


@LOCAL
def test_shared_memory_works_at_the_opt_in_limit(cuda: CudaDevice) -> None:
    assert_local_memory_holds(cuda, opt_in_limit(cuda))


@LOCAL
@invalid_input()
def test_shared_memory_beyond_the_limit_is_refused(cuda: CudaDevice) -> None:
    assert_local_memory_refused(cuda, opt_in_limit(cuda) + 4)


@ALLOCATION
def test_allocation_works_at_the_limit(opencl: OpenCLDevice) -> None:
    """Only the two ends are touched. On a GPU more than a quarter of memory is disruptive."""
    nbytes = stated(opencl.description.allocation_size_limit, "largest allocation")
    if opencl.identity.kind != "cpu" and not suite_options().disruptive:
        nbytes = min(nbytes, stated(opencl.description.device_memory_size, "memory size") // 4)
    note("bytes", nbytes)
    ends = {0: np.arange(64, dtype=np.uint8), nbytes - 64: np.arange(64, 128, dtype=np.uint8)}
    try:
        buffer = opencl.allocate(nbytes)
        for offset, data in ends.items():
            buffer.write(data, offset)
    except DriverError as error:
        if error.out_of_memory or error.status in EXHAUSTED:
            skip_for(Missing.FREE_MEMORY)
        raise
    for offset, data in ends.items():
        assert_exact(buffer.read(np.uint8, 64, offset), data, f"the bytes at {offset}")
    buffer.release()


@ALLOCATION
@invalid_input()
def test_allocation_beyond_the_limit_is_refused(device: KernelDevice) -> None:
    limit = stated(device.description.allocation_size_limit, "largest allocation")
    with refused_with(*device.backend.refusals.oversized_allocation):
        device.allocate(limit + 1).release()
