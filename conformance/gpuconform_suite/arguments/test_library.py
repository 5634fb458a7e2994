"""gpuconform's own validation of arguments, which is all that guards a CUDA launch."""

from collections.abc import Callable

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import Argument, KernelDevice
from gpuconform.checks import CudaDevice, assert_equal, examples, library
from gpuconform.checks.predictions import refused_by_library
from gpuconform.kernel import (
    Access,
    AddressSpace,
    ArgInfo,
    ArgumentError,
    ArgumentList,
    LocalMemory,
    Qualifier,
    opencl_parameter,
    ptx_signature,
)
from gpuconform.scalars import SCALARS, WIDTHS
from gpuconform.target import OPENCL_C
from gpuconform_suite.arguments.layout import layout_of
from gpuconform_suite.arguments.model import Number
from gpuconform_suite.arguments.programs import PASSING

pytestmark = [*library("kernel arguments"), examples(smoke=25, standard=200, full=2000)]

numbers = st.builds(Number, st.sampled_from(list(SCALARS)), st.sampled_from(WIDTHS))
# For the kernel ``remember``: an index, and what must not be set there.
MISUSES: dict[str, Callable[[KernelDevice], tuple[int, Argument]]] = {
    "index": lambda _: (6, np.uint32(0)),
    "size": lambda _: (3, np.uint64(0)),
    "short_vector": lambda _: (4, np.zeros(3, np.uint32)),
    "buffer_for_a_scalar": lambda device: (3, device.allocate(4)),
    "number_for_a_pointer": lambda _: (0, np.uint64(64)),
    "local_for_a_pointer": lambda _: (0, LocalMemory(8)),
    "null_for_a_scalar": lambda _: (3, None),
}


def list_of(types: list[Number]) -> ArgumentList:
    private = ArgInfo(AddressSpace.PRIVATE, Access.NONE, "", Qualifier.NONE, "")
    infos = (
        private._replace(type_name=OPENCL_C.spelling(number.lane, number.width)) for number in types
    )
    return ArgumentList("k", tuple(map(opencl_parameter, infos)))


@given(number=numbers, size=st.integers(0, 130))
def test_library_takes_only_the_size_of_the_type(number: Number, size: int) -> None:
    arguments, value = list_of([number]), bytes(range(layout_of(number, OPENCL_C).size))
    arguments.set(0, value)
    if size != len(value):
        with refused_by_library(ArgumentError):
            arguments.set(0, bytes(size))
    lanes = b"".join(arguments.lane(0, lane) for lane in range(number.width))
    assert_equal(
        lanes, value[: number.width * SCALARS[number.lane].size], "the lanes that are kept"
    )


@given(indices=st.lists(st.integers(0, 3), max_size=8))
def test_library_copies_values_and_tracks_unset_ones(indices: list[int]) -> None:
    arguments, value = list_of([Number("uint")] * 4), np.zeros(1, np.uint32)
    expected = {}
    for index in indices:
        value += 1
        arguments.set(index, value)
        expected[index] = value.tobytes()
    assert_equal(arguments.values, expected, "the values")
    assert_equal(arguments.specified, len(expected) == 4, "whether all are set")


@given(sizes=st.lists(st.integers(1, 4096), max_size=8))
def test_library_reads_parameters_from_ptx(sizes: list[int]) -> None:
    declared = ",\n".join(f".param .align 1 .b8 p{i}[{size}]" for i, size in enumerate(sizes))
    ptx = f".entry k2(.param .u8 x) {{}} // .entry k()\n.visible .entry k({declared}) {{ ret; }}"
    assert_equal([parameter.size for parameter in ptx_signature(ptx, "k")], sizes, "the sizes")


@pytest.mark.parametrize("case", MISUSES)
def test_library_refuses_before_the_launch(cuda: CudaDevice, case: str) -> None:
    kernel = cuda.load(cuda.spec_for(PASSING, "remember"))
    with refused_by_library(ArgumentError):
        kernel.set_argument(*MISUSES[case](cuda))
