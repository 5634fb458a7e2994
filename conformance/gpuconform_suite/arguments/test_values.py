"""Numbers, vectors, structs and unions arrive in the kernel bit for bit."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    assert_equal,
    clause,
    examples,
    made_of,
    needs,
    require,
)
from gpuconform.loader import Format
from gpuconform.scalars import SCALARS
from gpuconform.target import CUDA_C
from gpuconform_suite.arguments.echo import assert_echoed, echo_source
from gpuconform_suite.arguments.layout import aligned, layout_of
from gpuconform_suite.arguments.model import OPTIONAL, Member, Number, Type, numbers, records
from gpuconform_suite.arguments.programs import SIGNATURES, echo_programs, fixed_source, struct

pytestmark = [
    clause("OpenCL API, Setting Kernel Arguments", cuda="CUDA Driver API, cuLaunchKernel"),
    needs("int64"),
    made_of(echo_programs),
]

POINTER_BYTES = 8
# Each kernel costs a compilation, so smoke takes one type of each size, and draws none.
NOT_IN_SMOKE = {"uchar", "short", "uint", "ulong", "struct", *OPTIONAL}
seeds = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=STANDARD if n in NOT_IN_SMOKE else ()) for n in SIGNATURES]
)
def test_value_arrives(device: KernelDevice, name: str) -> None:
    if name in OPTIONAL:
        require(device, *SCALARS[name].needs)
    kernel = device.kernel(fixed_source(device.dialect, name), f"echo_{name}")
    for seed in range(4):
        assert_echoed(kernel, SIGNATURES[name], seed, apart=True)


def within_limit(device: KernelDevice, types: list[Type]) -> tuple[list[Type], int]:
    """Return the types that fit the device's limit, with their padding, and the bytes left."""
    limit = device.description.parameter_bytes_limit
    kept, used = [], POINTER_BYTES
    for type_ in types:
        size, alignment, _ = layout_of(type_, device.dialect)
        if aligned(used, alignment) + size + 2 * POINTER_BYTES <= (limit or 0):
            kept.append(type_)
            used = aligned(used, alignment) + size
    return kept, (limit or 0) - aligned(used, POINTER_BYTES)


def assert_generated_echo(device: KernelDevice, types: list[Type], seed: int) -> None:
    source = echo_source(device.dialect, {"echo": types})
    assert_echoed(device.load(device.spec_for(source, "echo")), types, seed)


@STANDARD
@examples(smoke=1, standard=5, full=200)
@given(types=st.lists(numbers, min_size=6, max_size=24), seed=seeds)
def test_generated_numbers_arrive(device: KernelDevice, types: list[Type], seed: int) -> None:
    assert_generated_echo(device, within_limit(device, types)[0], seed)


@STANDARD
@examples(smoke=1, standard=10, full=300)
@given(types=st.lists(records(3) | numbers, min_size=2, max_size=6), fill=st.booleans(), seed=seeds)
def test_generated_structs_arrive(
    device: KernelDevice, types: list[Type], fill: bool, seed: int
) -> None:
    """With ``fill``, a last struct takes all that is left of the parameter limit."""
    kept, left = within_limit(device, types)
    filler = struct(Member(Number("ulong"), left // 8 if fill else 1))
    assert_generated_echo(device, [*kept, filler], seed)


@clause("CUDA Driver API, cuFuncGetParamInfo")
def test_parameter_sizes_agree_with_the_ptx(cuda: CudaDevice) -> None:
    program = cuda.build(Format.PTX, cuda.ptx_for(fixed_source(CUDA_C, "struct")).encode())
    for name in sorted(SIGNATURES.keys() - OPTIONAL):
        kernel = program.kernel(f"echo_{name}")
        sizes = POINTER_BYTES, *(layout_of(t, CUDA_C).size for t in SIGNATURES[name])
        assert_equal(tuple(p.size for p in kernel.signature), sizes, f"the PTX's sizes for {name}")
        assert_equal(kernel.parameter_sizes, sizes, f"the driver's sizes for {name}")
