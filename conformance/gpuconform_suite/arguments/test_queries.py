"""What an OpenCL driver tells about a kernel, its parameters and its needs."""

import ctypes

import pytest

from gpuconform.backends import ClStatus, KernelDevice
from gpuconform.checks import (
    STANDARD,
    NonconformanceError,
    OpenCLDevice,
    assert_equal,
    backends,
    clause,
    invalid_input,
    made_of,
    needs,
    note,
    refused_with,
    sub_case,
)
from gpuconform.checks.predictions import answer_observed, as_predicted
from gpuconform.device import Dim3
from gpuconform.kernel import ArgInfo, LocalMemory, Parameter, query_faults
from gpuconform.loader import Format
from gpuconform_suite.arguments.declarations import DECLARED, SHIFT_IMAGE, index_of
from gpuconform_suite.arguments.programs import PASSING, PROBES

pytestmark = [backends("opencl"), made_of(PASSING, PROBES)]

ARG_INFO = clause("OpenCL API, clGetKernelArgInfo")
GROUP_INFO = clause(
    "OpenCL API, clGetKernelWorkGroupInfo", cuda="CUDA Driver API, cuFuncGetAttribute"
)
QUERIES = clause("OpenCL API, Kernel Object Queries")
TILE_BYTES = 1024
NO_SUCH_PARAMETER = 0x7FFF_0000
FUNCTION_NAME, ATTRIBUTES, ARG_NAME, WORK_GROUP_SIZE = 0x1190, 0x1195, 0x119A, 0x11B0
# Each function, and a parameter that it knows.
FUNCTIONS = {
    "clGetKernelInfo": FUNCTION_NAME,
    "clGetKernelArgInfo": ARG_NAME,
    "clGetKernelWorkGroupInfo": WORK_GROUP_SIZE,
}


@clause("OpenCL API, clGetKernelInfo")
def test_kernel_info_is_right(opencl: OpenCLDevice) -> None:
    kernel = opencl.kernel(PROBES, "declared")
    info = kernel.info()
    assert_equal(info.name, b"declared\0", "the name, with its NUL")
    assert_equal(info.argument_count, len(DECLARED), "the number of arguments")
    assert_equal(info.context, opencl.context.int_ptr, "the context")
    assert_equal(info.program, kernel.program.handle.int_ptr, "the program")
    assert info.reference_count > 0, "the reference count is 0"


@STANDARD
@clause("OpenCL API, clGetKernelInfo")
def test_attributes_are_as_declared(opencl: OpenCLDevice) -> None:
    """Spaces, and attributes that the driver adds, are not judged."""
    kernel = opencl.kernel(PROBES, "with_tile")
    told = opencl.api.text("clGetKernelInfo", kernel.pointer, ATTRIBUTES)
    declared = "reqd_work_group_size(4,2,1)"

    def require(holds: bool, fault: str) -> None:
        if not holds:
            message = f"CL_KERNEL_ATTRIBUTES {fault}: {told!r}"
            raise NonconformanceError("wrong-value", message, expected=declared, actual=told)

    sub_case("content", require, declared in told.replace(" ", ""), "lacks the required group")
    sub_case("form", require, "__attribute__" not in told, "keeps the __attribute__ around it")


@ARG_INFO
@pytest.mark.parametrize("field", ArgInfo._fields)
def test_arg_info_is_as_declared(opencl: OpenCLDevice, field: str) -> None:
    kernel = opencl.kernel(PROBES, "declared")

    def check(index: int, parameter: Parameter) -> None:
        told, declared = getattr(kernel.arg_info(index), field), getattr(parameter, field)
        if parameter.type_name.startswith("struct ") and field == "type_name":
            told = told.replace("structpair", declared)  # "With any whitespace removed."
        assert_equal(told, declared, f"the {field} of {parameter}")

    for index, parameter in enumerate(DECLARED):
        sub_case(f"parameter {parameter.name}", check, index, parameter)


@needs("images")
@ARG_INFO
def test_arg_info_of_images_is_as_declared(opencl: OpenCLDevice) -> None:
    """The address space of an image is left out: drivers read the standard in two ways."""
    kernel = opencl.kernel(PROBES, "shift_image")

    def check(index: int, parameter: Parameter) -> None:
        told = kernel.arg_info(index)
        assert_equal(told.type_name, parameter.type_name, f"the type of {parameter}")
        assert_equal(told.access, parameter.access, f"the access of {parameter}")

    for index, parameter in enumerate(SHIFT_IMAGE):
        sub_case(f"parameter {parameter.name}", check, index, parameter)


@ARG_INFO
@invalid_input()
def test_arg_info_past_the_last_is_refused(opencl: OpenCLDevice) -> None:
    kernel = opencl.kernel(PROBES, "declared")
    with refused_with(ClStatus.INVALID_ARG_INDEX):
        kernel.arg_info(len(DECLARED))


@STANDARD
@ARG_INFO
def test_arg_info_without_the_option_is_answered(opencl: OpenCLDevice) -> None:
    kernel = opencl.build(Format.OPENCL_TEXT, PASSING.full_text.encode()).kernel("remember")
    with answer_observed():
        assert_equal(kernel.arg_info(0).type_name, "uint*", "the type of the first parameter")


def ask(device: OpenCLDevice, function: str, parameter: int, capacity: int | None) -> bytes:
    """Ask about the kernel and its first argument: with no capacity, for the whole answer."""
    from gpuconform.backends.opencl import raw

    about = {"clGetKernelArgInfo": [0], "clGetKernelWorkGroupInfo": [device.handle.int_ptr]}
    subject = device.kernel(PROBES, "declared").pointer, *about.get(function, [])
    if capacity is None:
        return raw.query(function, *subject, parameter)
    answer = ctypes.create_string_buffer(capacity + 256)
    raw.call(function, *subject, parameter, capacity, answer, None)
    return answer.raw[:capacity]


@QUERIES
@pytest.mark.parametrize("function", FUNCTIONS)
@invalid_input()
def test_query_into_a_short_buffer_is_refused(opencl: OpenCLDevice, function: str) -> None:
    answer = ask(opencl, function, FUNCTIONS[function], None)
    with as_predicted(query_faults(answer, len(answer) - 1)):
        ask(opencl, function, FUNCTIONS[function], len(answer) - 1)


@QUERIES
@pytest.mark.parametrize("function", FUNCTIONS)
@invalid_input()
def test_unknown_query_is_refused(opencl: OpenCLDevice, function: str) -> None:
    with as_predicted(query_faults(None, 64)):
        ask(opencl, function, NO_SUCH_PARAMETER, 64)


@backends("cuda", "opencl")
@GROUP_INFO
def test_kernel_limit_is_within_the_devices(device: KernelDevice) -> None:
    resources = device.kernel(PASSING, "remember").resources()
    note("resources", resources._asdict())
    limit = device.description.threads_per_block_limit or 0
    assert 0 < resources.group_size_limit <= limit, f"{resources.group_size_limit} of {limit}"
    assert resources.preferred_multiple > 0, "the preferred multiple of a group's size is 0"


@GROUP_INFO
def test_required_group_is_reported(opencl: OpenCLDevice) -> None:
    for name, required in (("with_tile", Dim3(4, 2, 1)), ("declared", None)):
        told = opencl.kernel(PROBES, name).required_group
        assert_equal(told, required, f"the required group of {name}")


def assert_local_bytes(told: int, least: int, what: str) -> None:
    """A driver may add local memory of its own, so only too little is wrong."""
    if told < least:
        message = f"CL_KERNEL_LOCAL_MEM_SIZE is {told}, but {what} takes {least} bytes"
        raise NonconformanceError("wrong-value", message, expected=f">= {least}", actual=told)


@GROUP_INFO
def test_local_memory_query_counts_variables(opencl: OpenCLDevice) -> None:
    told = opencl.kernel(PROBES, "with_tile").resources().local_bytes
    assert_local_bytes(told, TILE_BYTES, "the kernel's local array")


@GROUP_INFO
def test_local_memory_query_counts_arguments(opencl: OpenCLDevice) -> None:
    kernel = opencl.kernel(PROBES, "declared")
    for nbytes in (512, 1024):
        kernel.set_argument(index_of(DECLARED, "scratch"), LocalMemory(nbytes))
        assert_local_bytes(kernel.resources().local_bytes, nbytes, "its local argument")
