"""What CuPy and pyopencl.array both offer gives NumPy's results."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.backends.optional import array_library
from gpuconform.checks import (
    FULL,
    STANDARD,
    assert_exact,
    assert_within,
    backends,
    clause,
    needs,
    sized,
)
from gpuconform_suite.libraries.inputs import length, whole_numbers
from gpuconform_suite.shared.optional import installed

pytestmark = [
    backends("cuda", "opencl"),
    clause("pyopencl.array computes what NumPy does", cuda="CuPy computes what NumPy does"),
]

CUDA = backends("cuda")
# Each type costs a CPU driver several compilations, so OpenCL has fewer of them.
OTHER_TYPES = [
    pytest.param("float32", marks=[CUDA, STANDARD]),
    pytest.param("int64", marks=[CUDA, STANDARD]),
    pytest.param("float64", marks=[FULL, needs("fp64")]),
]


def namespace(device: KernelDevice, *parts: str) -> AbstractContextManager[Any]:
    return installed(array_library(device, *parts))


@pytest.mark.parametrize("dtype", ["int32", *OTHER_TYPES])
def test_element_wise_arithmetic(device: KernelDevice, dtype: str) -> None:
    a, b = (whole_numbers(seed, length(device), 2000, dtype) for seed in (1, 2))
    with namespace(device) as xp:
        on_device = xp.asarray(a)
        result = xp.asnumpy(on_device * xp.asarray(b) + on_device)
    assert_exact(result + 0, a * b + a + 0, "a * b + a", {"a": a, "b": b})


@FULL
def test_square_root(device: KernelDevice) -> None:
    """The bound is 4 ulp, which is the widest that either API allows."""
    x = np.random.default_rng(3).uniform(1e-3, 1e3, length(device)).astype(np.float32)
    with namespace(device) as xp:
        roots = xp.asnumpy(xp.sqrt(xp.asarray(x)))
    expected = np.sqrt(x.astype(np.float64))
    assert_within(roots, expected, 4 * np.spacing(expected.astype(np.float32)), "sqrt", {"x": x})


@FULL
def test_gather(device: KernelDevice) -> None:
    values = whole_numbers(4, length(device), 2**20, np.int32)
    order = np.random.default_rng(4).permutation(values.size).astype(np.int32)
    with namespace(device) as xp:
        taken = xp.asnumpy(xp.take(xp.asarray(values), xp.asarray(order)))
    assert_exact(taken, values[order], "the gathered values", {"index": order})


@STANDARD
@pytest.mark.parametrize("dtype", ["int32", *OTHER_TYPES])
def test_sum(device: KernelDevice, dtype: str) -> None:
    """No element is zero, so each counts, and the whole stays below 2²⁴."""
    values = (np.abs(whole_numbers(5, length(device), 3, np.int32)) + 1).astype(dtype)
    with namespace(device, "reduce") as xp:
        total = xp.asnumpy(xp.sum(xp.asarray(values)))
    assert_exact(np.atleast_1d(total), values.astype(np.int64).sum(), "the sum")


@FULL
@pytest.mark.parametrize(("name", "extreme"), [("min", -5000), ("max", 5000)], ids=["min", "max"])
def test_extreme(device: KernelDevice, name: str, extreme: int) -> None:
    count = length(device)
    with namespace(device, "reduce") as xp:
        for place in (0, count // 3, count - 1):
            values = whole_numbers(place, count, 4000, np.float32)
            values[place] = extreme
            found = xp.asnumpy(getattr(xp, name)(xp.asarray(values)))
            assert_exact(np.atleast_1d(found), extreme, f"the {name}, at element {place}")


@pytest.mark.parametrize("dtype", [pytest.param("int32", marks=FULL), *OTHER_TYPES])
def test_scan(device: KernelDevice, dtype: str) -> None:
    values = (np.abs(whole_numbers(6, length(device), 3, np.int32)) + 1).astype(dtype)
    with namespace(device, "reduce") as xp:
        sums = xp.asnumpy(xp.cumsum(xp.asarray(values)))
    assert_exact(sums, np.cumsum(values.astype(np.int64)), "the running sums")


@pytest.mark.parametrize(
    "dtype",
    [
        pytest.param("uint32", marks=FULL),
        pytest.param("int64", marks=[CUDA, STANDARD]),
        pytest.param("float32", marks=[CUDA, STANDARD]),
    ],
)
def test_sort(device: KernelDevice, dtype: str) -> None:
    keys = np.random.default_rng(7).integers(-(2**31), 2**31, length(device)).astype(dtype)
    with namespace(device, "reduce") as xp:
        ordered = xp.asnumpy(xp.sort(xp.asarray(keys)))
    assert_exact(ordered, np.sort(keys), "the sorted keys")


@STANDARD
def test_random_numbers(device: KernelDevice) -> None:
    """A sound generator leaves a bin seven standard deviations off once in 10¹⁰ seeds."""
    count, bins = sized(device, 2**20, cpu=2**16, emulator=2**12), 16
    with namespace(device, "random") as xp:
        first, again, other = (
            xp.asnumpy(xp.random.RandomState(seed).random_sample(count)) for seed in (8, 8, 9)
        )
    assert_exact(again, first, "the numbers from the same seed")
    assert (first == other).mean() < 0.01, "two seeds gave the same numbers"
    assert 0 <= first.min() <= first.max() <= 1, "a number lies outside [0, 1]"
    counts, _edges = np.histogram(first, bins, (0, 1))
    assert_within(counts, count / bins, 7 * np.sqrt(count / bins), "the numbers in each bin")
