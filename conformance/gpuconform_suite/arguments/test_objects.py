"""Buffers and sub-buffers in every address space, images and samplers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.typing import NDArray

from gpuconform.backends import Buffer, Kernel, KernelDevice
from gpuconform.checks import (
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_equal,
    assert_exact,
    clause,
    made_of,
    needs,
)
from gpuconform.device import Dim3, Launch
from gpuconform.kernel import Access, KernelDefinition, LocalMemory
from gpuconform_suite.arguments.programs import PASSING, PROBES

pytestmark = [
    clause("OpenCL API, Setting Kernel Arguments", cuda="CUDA Driver API, cuLaunchKernel"),
    made_of(PASSING, PROBES),
]

ONE = Dim3(1)


def random_words(seed: int, *shape: int) -> NDArray[np.uint32]:
    return np.random.default_rng(seed).integers(1, 2**32, shape, np.uint32)


def placed(device: KernelDevice, words: NDArray[np.uint32], step: int | None) -> Buffer:
    """Upload to a buffer, or to a sub-buffer ``step`` alignments into one."""
    if step is None:
        return device.upload(words)
    before = np.zeros(step * device.view_alignment, np.uint8)
    return device.upload(np.append(before, words.view(np.uint8))).view(before.size, words.nbytes)


@pytest.mark.parametrize("whole", [True, False], ids=["buffer", "sub_buffer"])
@given(count=st.integers(1, 300), step=st.integers(1, 3), seed=st.integers(0, 2**32 - 1))
def test_pointers_arrive_in_every_space(
    device: KernelDevice, whole: bool, count: int, step: int, seed: int
) -> None:
    words, table = random_words(seed, 2, count)
    inputs = [placed(device, data, None if whole else step) for data in (words, table)]
    out, scratch = Guarded(device, np.uint32, count), (LocalMemory(count), LocalMemory(4 * count))
    kernel = device.kernel(PASSING, "through_spaces")
    group = Dim3(min(16, kernel.group_size_limit))
    kernel.launch(Launch(ONE, group), out.buffer, *inputs, *scratch, np.uint32(count))
    assert_exact(out.read(), (table + words % 256)[::-1], "what passed through the three spaces")


@needs("images")
@pytest.mark.parametrize("to_edge", [True, False], ids=["clamp_to_edge", "clamp"])
def test_2d_images_and_sampler_arrive(opencl: OpenCLDevice, to_edge: bool) -> None:
    size, pixels = (7, 5), random_words(2, 5, 7, 4)
    source, target = opencl.image(size, Access.READ_ONLY), opencl.image(size, Access.WRITE_ONLY)
    source.write(pixels)
    target.write(np.full_like(pixels, 0xEBEBEBEB))
    kernel = opencl.kernel(PROBES, "shift_image")
    kernel.launch(Launch(Dim3(*size), ONE), source, target, opencl.sampler(to_edge))
    expected = np.pad(pixels, ((0, 0), (1, 0), (0, 0)), "edge" if to_edge else "constant")
    assert_exact(target.read(), expected[:, :-1], "the shifted image")


@STANDARD
@needs("images")
def test_3d_image_arrives(opencl: OpenCLDevice) -> None:
    size, pixels = Dim3(5, 4, 3), random_words(3, 3, 4, 5, 4)
    source, out = opencl.image(size, Access.READ_ONLY), Guarded(opencl, np.uint32, pixels.shape)
    source.write(pixels)
    kernel = opencl.kernel(PROBES, "read_volume")
    kernel.launch(Launch(size, ONE), source, out.buffer, opencl.sampler())
    assert_exact(out.read(), pixels, "the pixels read")


@STANDARD
@needs("sub_devices")
@clause("OpenCL API, Partitioning a Device")
def test_sub_device_has_its_parents_signature(opencl: OpenCLDevice) -> None:
    part = opencl.sub_device()
    definition = KernelDefinition[Kernel]("remember").add_function(
        opencl.kernel(PASSING, "remember")
    )
    inherited, own = definition.function_for(part), part.kernel(PASSING, "remember")
    assert_equal(own.signature, inherited.signature, "the signature on the sub-device")
    out, lanes = Guarded(part, np.uint32, 4), np.array([1, 2, 4, 8], np.uint32)
    for index, value in enumerate(
        (out.buffer, np.uint32(0), np.uint8(7), np.uint32(9), lanes, None)
    ):
        definition.arguments.set(index, value)
    definition.add_function(own).enqueue(part, Launch(ONE, ONE))
    assert_exact(out.read(), [7, 9, 15, 0], "the arguments on the sub-device")
