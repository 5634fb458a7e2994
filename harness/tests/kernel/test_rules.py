"""The predictions, against the standard's tables written out as numbers."""

from dataclasses import replace

import pytest

from gpuconform.device import Dim3
from gpuconform.kernel import (
    Access,
    DeviceObject,
    Kind,
    LaunchState,
    NDRange,
    argument_faults,
    launch_faults,
    query_faults,
)
from gpuconform_suite.arguments.declarations import DECLARED, SHIFT_IMAGE, index_of

SIGNATURE = DECLARED + SHIFT_IMAGE
STATE = LaunchState(version=(3, 0), axis_limits=(256, 256, 64), device_limit=256, kernel_limit=128)
ONE = NDRange(1, (1,), (1,))


def made(kind, access=Access.READ_WRITE):
    return type("Made", (DeviceObject,), {"kind": kind, "access": access})()


def codes(faults):
    """Return the statuses, with those that are not mandatory as text."""
    return {fault.status if fault.mandatory else f"{fault.status:d}?" for fault in faults}


@pytest.mark.parametrize(
    ("name", "size", "value", "version", "expected"),
    [
        ("scratch", 0, None, (3, 0), {-51}),
        ("scratch", 0, None, (3, 1), set()),
        ("scratch", 4, b"four", (3, 0), {-50}),
        ("scratch", 4, b"four", (3, 1), {"-50?"}),
        ("count", 4, None, (1, 2), {-50}),
        ("count", 4, None, (3, 1), {"-50?"}),
        ("count", 8, bytes(8), (3, 1), {-51}),
        ("direction", 12, bytes(12), (3, 0), {-51}),
        ("direction", 16, bytes(16), (3, 0), set()),
        ("table", 8, None, (3, 0), set()),
        ("out", 8, bytes(8), (3, 0), set()),
        ("out", 8, made(Kind.SAMPLER), (3, 0), {-38, -50}),
        ("from", 8, None, (3, 0), {-38, -50}),
        ("from", 8, made(Kind.IMAGE_3D), (3, 0), {-38, -50}),
        ("from", 8, made(Kind.IMAGE_2D, Access.WRITE_ONLY), (3, 0), {-50}),
        ("to", 8, made(Kind.IMAGE_2D), (3, 0), set()),
        ("sampler", 4, made(Kind.SAMPLER), (3, 0), {-51}),
        ("sampler", 8, bytes(8), (3, 0), {-41, -50}),
    ],
)
def test_set_arg(name, size, value, version, expected):
    faults = argument_faults(SIGNATURE, index_of(SIGNATURE, name), size, value, version)
    assert codes(faults) == expected


def test_the_index_equal_to_the_count_is_out_of_range():
    assert codes(argument_faults(SIGNATURE, len(SIGNATURE), 4, b"four", (3, 0))) == {-49}


@pytest.mark.parametrize(
    ("changes", "shape", "expected"),
    [
        ({}, NDRange(3, (256, 4, 2), (64, 2, 1), (9, 9, 9)), set()),
        ({"valid_kernel": False}, ONE, {-48}),
        ({"built_for_device": False, "same_context": False}, ONE, {-45, -34}),
        ({"arguments_specified": False}, ONE, {-52}),
        ({"sub_buffers_aligned": False, "images_fit": False}, ONE, {-13, -40}),
        ({}, NDRange(0, ()), {-53}),
        ({}, NDRange(4, (1, 1, 1, 1)), {-53}),
        ({"required_group": Dim3(4), "version": (2, 0)}, NDRange(1, (4,)), {"-54?"}),
        ({"required_group": Dim3(4)}, NDRange(1, (8,)), set()),
        ({"required_group": Dim3(4)}, NDRange(1, (6,)), {-54}),
        ({"required_group": Dim3(4, 2)}, NDRange(1, (8,)), {-54}),
        ({"required_group": Dim3(4)}, NDRange(1, (4,), (4,)), set()),
        ({"required_group": Dim3(4, 2)}, NDRange(1, (4,), (4,)), {-54}),
        ({"version": (2, 0)}, NDRange(1, None), {-63}),
        ({"version": (2, 1)}, NDRange(2, (4, 0)), set()),
        ({}, NDRange(1, (4,), (0,)), {"-54?"}),
        ({"version": (3, 1)}, NDRange(1, (4,), (0,)), {-54}),
        ({}, NDRange(1, (5,), (2,)), {-54}),
        ({"non_uniform": True}, NDRange(1, (5,), (2,)), set()),
        ({}, NDRange(3, (1, 1, 65), (1, 1, 65)), {-55}),
        ({}, NDRange(1, (129,), (129,)), {-54}),
        ({"version": (1, 2)}, NDRange(1, (129,), (129,)), {"-54?"}),
        ({}, NDRange(1, (257,), (257,)), {-54, -55}),
        ({}, NDRange(1, (2,), None, (2**64 - 2,)), {-56}),
        ({"version": (1, 0)}, NDRange(1, (2,), None, (0,)), {-56}),
        ({"address_bits": 32}, NDRange(1, (2**32,)), {-63}),
    ],
)
def test_launch(changes, shape, expected):
    assert codes(launch_faults(replace(STATE, **changes), shape)) == expected


@pytest.mark.parametrize(
    ("answer", "capacity", "expected"),
    [(b"k\0", None, set()), (b"k\0", 2, set()), (b"k\0", 1, {-30}), (None, 64, {-30})],
)
def test_query(answer, capacity, expected):
    assert codes(query_faults(answer, capacity)) == expected
