from dataclasses import replace

import pytest

from gpuconform.device import (
    DeviceDescription,
    Dim3,
    Launch,
    LaunchError,
    calculate_dimensionality,
    divide_ceil,
    thread_dim_ok,
    validate_launch,
)

GPU = DeviceDescription(
    thread_dim_limit=Dim3(1024, 1024, 64),
    block_dim_limit=Dim3(2**31 - 1, 65535, 65535),
    threads_per_block_limit=1024,
)


def test_ceiling_division_is_exact_past_floats():
    assert divide_ceil(2**64 + 1, 2) == 2**63 + 1
    with pytest.raises(LaunchError):
        divide_ceil(1, 0)


@pytest.mark.parametrize(
    ("elements", "kernel_limit", "threads", "blocks"),
    [(1000, None, 1000, 1), (1025, None, 1024, 2), (0, None, 1024, 0), (1000, 256, 256, 4)],
)
def test_dimensionality(elements, kernel_limit, threads, blocks):
    expected = Launch(Dim3(blocks), Dim3(threads))
    assert calculate_dimensionality(GPU, elements, kernel_limit) == expected


@pytest.mark.parametrize(("gpu", "elements"), [(GPU, -1), (GPU, 2**41), (DeviceDescription(), 1)])
def test_elements_that_cannot_be_covered(gpu, elements):
    with pytest.raises(LaunchError):
        calculate_dimensionality(gpu, elements)


@pytest.mark.parametrize("group", [(0,), (-4, -4), (1, 1, 65), (64, 17), (2**32, 2**32)])
def test_groups_that_do_not_fit(group):
    assert not thread_dim_ok(GPU, Dim3(*group))


@pytest.mark.parametrize(
    ("launch", "limits", "complaint"),
    [
        (Launch(Dim3(1), Dim3(512)), {"kernel_limit": 256}, "at most 256"),
        (Launch(Dim3(1, 65536), Dim3(1)), {}, r"grid of \(1, 65536, 1\)"),
        (Launch(Dim3(1), Dim3(8)), {"required": Dim3(4, 2)}, r"requires groups of \(4, 2, 1\)"),
        (Launch(Dim3(2**22), Dim3(1024)), {}, "overflow 32 bits"),
    ],
)
def test_a_refusal_names_the_limit(launch, limits, complaint):
    with pytest.raises(LaunchError, match=complaint):
        validate_launch(replace(GPU, device_address_bits=32), launch, **limits)
