"""Programs arrive as SPIR-V, in each version that the device lists."""

import numpy as np
import pytest

from gpuconform.backends import ClStatus
from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Handle
from gpuconform.checks import (
    FULL,
    STANDARD,
    OpenCLDevice,
    assert_equal,
    clause,
    invalid_input,
    made_of,
    refused_with,
    skip_for,
)
from gpuconform_suite.shared import spirv
from gpuconform_suite.shared.opencl import api_of
from gpuconform_suite.shared.opencl_work import Work

pytestmark = [STANDARD, clause("OpenCL API, Creating Program Objects"), made_of(spirv.LISTING)]


def module_for(device: OpenCLDevice, minor: int | None = None) -> bytes:
    """Return the module in a version, by default the oldest, or skip if it is not listed."""
    api = api_of(device, (2, 1))
    listed = api.text("clGetDeviceInfo", api.device, cl.DEVICE_IL_VERSION).split()
    for each in range(7) if minor is None else [minor]:
        if f"SPIR-V_1.{each}" in listed:
            return spirv.module(each, api.limit(cl.DEVICE_ADDRESS_BITS)).tobytes()
    return skip_for("SPIR-V" if minor is None else f"SPIR-V 1.{minor}")


def created(device: OpenCLDevice, module: bytes) -> Handle:
    return device.api.create("clCreateProgramWithIL", device.api.context, module, len(module))


@pytest.mark.parametrize(
    "minor",
    [pytest.param(at, id=f"1.{at}", marks=FULL if at % 4 else ()) for at in range(7)],
)
def test_spirv_program_runs(opencl: OpenCLDevice, minor: int) -> None:
    api, module = opencl.api, module_for(opencl, minor)
    program = api.build(created(opencl, module))
    work = Work(api, program)
    work.launch()
    work.verify()
    told = api.query("clGetProgramInfo", program, cl.PROGRAM_IL)
    assert_equal(told == module, True, "CL_PROGRAM_IL is the module")


def test_spirv_constant_is_specialized(opencl: OpenCLDevice) -> None:
    api = api_of(opencl, (2, 2))
    program, factor = created(opencl, module_for(opencl)), np.array(11, np.uint32)
    api.clSetProgramSpecializationConstant(program, spirv.FACTOR_ID, 4, factor)
    work = Work(api, api.build(program))
    wanted = 11 * work.expected + 7
    work.launch(7)
    work.expected = wanted
    work.verify()


@invalid_input()
def test_what_is_not_spirv_is_refused(opencl: OpenCLDevice) -> None:
    module = module_for(opencl)
    with refused_with(ClStatus.INVALID_VALUE):
        created(opencl, b"text" + module[4:])
