"""Constant memory and parameters work at the stated limit. Only CUDA mandates an error beyond."""

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.backends import Argument, Kernel, KernelDevice
from gpuconform.backends.cuda.ptx_version import newest_for
from gpuconform.checks import (
    STANDARD,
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
)
from gpuconform.checks.predictions import answer_observed
from gpuconform.loader import Format
from gpuconform_fixtures import KERNELS
from gpuconform_suite.description.programs import (
    LIMITS,
    constant_table,
    oversized_ptx,
    parameter_block,
)
from gpuconform_suite.description.stated import stated

pytestmark = made_of(KERNELS / "description")

CONSTANT = clause(
    "OpenCL API, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE", cuda="PTX ISA, Constant State Space"
)
PARAMETERS = clause("OpenCL API, CL_DEVICE_MAX_PARAMETER_SIZE", cuda="PTX ISA, .entry")
# Where constant memory is ordinary memory, its limit is that of an allocation.
MOST_CONSTANT_BYTES = 2**24
POINTER_BYTES = 8
OLD_PTX_PARAMETER_BYTES = 4352


def constant_limit(device: KernelDevice) -> int:
    return stated(device.description.constant_memory_size, "constant memory size")


def parameter_limit(device: KernelDevice) -> int:
    return stated(device.description.parameter_bytes_limit, "limit on parameter bytes")


def pattern(nbytes: int) -> NDArray[np.uint32]:
    return np.arange(1, nbytes // 4 + 1, dtype=np.uint32) * np.uint32(2654435761)


def assert_table_is_read(kernel: Kernel, table: NDArray[np.uint32], *extra: Argument) -> None:
    out = Guarded(kernel.device, np.uint32, table.size)
    kernel.launch_over(256, out.buffer, np.uint32(table.size), *extra, group=64)
    note("bytes", table.nbytes)
    assert_exact(out.read(), table, f"{table.nbytes} bytes of constant memory")


@CONSTANT
def test_constant_buffer_works_at_the_limit(opencl: OpenCLDevice) -> None:
    table = pattern(min(constant_limit(opencl), MOST_CONSTANT_BYTES))
    assert_table_is_read(opencl.kernel(LIMITS, "from_constant"), table, opencl.upload(table))


@CONSTANT
@invalid_input()
def test_constant_buffer_beyond_the_limit_is_answered(opencl: OpenCLDevice) -> None:
    if constant_limit(opencl) > MOST_CONSTANT_BYTES:
        skip_for("a constant memory of its own")
    kernel, table = (
        opencl.kernel(LIMITS, "from_constant"),
        opencl.allocate(constant_limit(opencl) + 4),
    )
    with answer_observed():
        kernel.set_argument(2, table)
        if opencl.identity.kind == "cpu":
            kernel.launch_over(64, opencl.allocate(4), np.uint32(0), table, group=64)
            opencl.synchronize()


@CONSTANT
def test_constant_memory_works_at_the_limit(cuda: CudaDevice) -> None:
    from gpuconform.backends.cuda.memory import CudaBuffer

    table = pattern(constant_limit(cuda))
    program = cuda.build(Format.PTX, cuda.ptx_for(constant_table(table.size)).encode())
    CudaBuffer(cuda, *cuda.call("cuModuleGetGlobal", program.handle, b"table")).write(table)
    assert_table_is_read(program.kernel("from_constant"), table)


@PARAMETERS
def test_parameters_work_at_the_limit(device: KernelDevice) -> None:
    block = pattern(parameter_limit(device) - POINTER_BYTES)
    out = Guarded(device, np.uint32, block.size)
    device.kernel(parameter_block(block.size), "copy_block").launch_over(1, out.buffer, block)
    assert_exact(out.read(), block, f"a struct of {block.nbytes} bytes")


@STANDARD
@PARAMETERS
@invalid_input()
def test_parameters_beyond_the_limit_are_answered(opencl: OpenCLDevice) -> None:
    block = pattern(parameter_limit(opencl))
    with answer_observed():
        opencl.kernel(parameter_block(block.size), "copy_block").set_argument(1, block)


@pytest.mark.parametrize(
    "resource",
    [
        pytest.param("constant_bytes", marks=CONSTANT),
        pytest.param("parameter_bytes", marks=PARAMETERS),
    ],
)
@invalid_input()
def test_module_beyond_the_limit_is_refused(cuda: CudaDevice, resource: str) -> None:
    limits = {
        "constant_bytes": constant_limit(cuda),
        "parameter_bytes": max(parameter_limit(cuda), OLD_PTX_PARAMETER_BYTES),
    }
    version, target = newest_for(cuda.version), "sm_{}{}".format(*min(cuda.capability, (7, 0)))
    cuda.build(Format.PTX, oversized_ptx(version, target)).kernel("oversized")
    ptx = oversized_ptx(version, target, **{resource: limits[resource] + 4})
    with refused_with():
        cuda.build(Format.PTX, ptx).kernel("oversized")
