"""Each invalid call to ``clSetKernelArg`` gets its error. Nothing here is launched."""

import pytest

from gpuconform.checks import (
    STANDARD,
    OpenCLDevice,
    backends,
    clause,
    invalid_input,
    made_of,
    needs,
    sub_case,
)
from gpuconform.checks.predictions import as_predicted
from gpuconform.kernel import HANDLE_SIZE, Access, argument_faults
from gpuconform.kernel.argument_rules import RawValue
from gpuconform_suite.arguments.declarations import DECLARED, SHIFT_IMAGE, index_of
from gpuconform_suite.arguments.programs import PROBES

pytestmark = [backends("opencl"), clause("OpenCL API, clSetKernelArg"), made_of(PROBES)]

# The checks that start at the standard profile crash several drivers, and a new worker is costly.
NULL_HANDLE = bytes(HANDLE_SIZE)
SIGNATURES = {"declared": DECLARED, "shift_image": SHIFT_IMAGE}
# The parameter, the size and the value.
Call = tuple[str, int, bytes | None]
WRONG_SIZES: dict[str, Call] = {
    "8_bytes_for_a_typedef_of_float": ("scale", 8, bytes(8)),
    "3_bytes_for_a_scalar_of_4": ("count", 3, bytes(3)),
    "12_bytes_for_float3": ("direction", 12, bytes(12)),
    "8_bytes_for_int4": ("corners", 8, bytes(8)),
    "short_struct": ("both", 4, bytes(4)),
    "long_struct": ("both", 12, bytes(12)),
    "half_a_buffer_handle": ("out", HANDLE_SIZE // 2, NULL_HANDLE),
}
NULLS: dict[str, Call] = {
    "global": ("out", HANDLE_SIZE, None),
    "constant": ("table", HANDLE_SIZE, None),
    "global_handle": ("out", HANDLE_SIZE, NULL_HANDLE),
}


def set_as_predicted(
    device: OpenCLDevice, parameter: str | int, size: int, value: RawValue, name: str = "declared"
) -> None:
    """The prediction rests on the source's declaration, not on what the driver says about it."""
    signature = SIGNATURES[name]
    index = parameter if isinstance(parameter, int) else index_of(signature, parameter)
    kernel = device.kernel(PROBES, name).program.kernel(name)
    with as_predicted(argument_faults(signature, index, size, value, device.version)):
        kernel.unvalidated.set_arg(index, size, value)


@pytest.mark.parametrize(
    "index",
    [
        pytest.param(len(DECLARED), id="count"),
        pytest.param(2**32 - 1, id="largest", marks=STANDARD),
    ],
)
@invalid_input()
def test_index_past_the_last_is_refused(opencl: OpenCLDevice, index: int) -> None:
    set_as_predicted(opencl, index, 4, bytes(4))


@invalid_input()
def test_wrong_sized_scalar_is_refused(opencl: OpenCLDevice) -> None:
    """Three bytes are a check of their own: drivers mistake them for a vector of three."""
    for size in (1, 2, *range(5, 65)):
        sub_case(f"{size} bytes", set_as_predicted, opencl, "count", size, bytes(size))


@pytest.mark.parametrize("case", WRONG_SIZES)
@invalid_input()
def test_wrong_size_is_refused(opencl: OpenCLDevice, case: str) -> None:
    set_as_predicted(opencl, *WRONG_SIZES[case])


@pytest.mark.parametrize("case", NULLS)
def test_null_buffer_is_accepted(opencl: OpenCLDevice, case: str) -> None:
    set_as_predicted(opencl, *NULLS[case])


@invalid_input()
def test_null_value_for_a_scalar_is_refused(opencl: OpenCLDevice) -> None:
    set_as_predicted(opencl, "count", 4, None)


@invalid_input()
def test_value_for_local_memory_is_refused(opencl: OpenCLDevice) -> None:
    set_as_predicted(opencl, "scratch", 4, bytes(4))


@invalid_input()
def test_empty_local_memory_is_legal_only_from_3_1(opencl: OpenCLDevice) -> None:
    set_as_predicted(opencl, "scratch", 0, None)


@STANDARD
@needs("images")
@pytest.mark.parametrize("value", [None, NULL_HANDLE], ids=["value", "handle"])
@pytest.mark.parametrize("parameter", ["from", "sampler"], ids=["image", "sampler"])
@invalid_input()
def test_null_object_is_refused(opencl: OpenCLDevice, parameter: str, value: RawValue) -> None:
    set_as_predicted(opencl, parameter, HANDLE_SIZE, value, "shift_image")


@needs("images")
@pytest.mark.parametrize("parameter", ["from", "sampler"], ids=["image", "sampler"])
@invalid_input()
def test_buffer_for_another_object_is_refused(opencl: OpenCLDevice, parameter: str) -> None:
    set_as_predicted(opencl, parameter, HANDLE_SIZE, opencl.allocate(64), "shift_image")


@STANDARD
@needs("images")
@invalid_input()
def test_wrong_sized_sampler_is_refused(opencl: OpenCLDevice) -> None:
    set_as_predicted(opencl, "sampler", 2 * HANDLE_SIZE, opencl.sampler(), "shift_image")


@needs("images")
@pytest.mark.parametrize(
    ("parameter", "access"),
    [("from", Access.WRITE_ONLY), ("to", Access.READ_ONLY)],
    ids=["read_only", "write_only"],
)
@invalid_input()
def test_image_with_contrary_flags_is_refused(
    opencl: OpenCLDevice, parameter: str, access: Access
) -> None:
    set_as_predicted(opencl, parameter, HANDLE_SIZE, opencl.image((4, 4), access), "shift_image")
