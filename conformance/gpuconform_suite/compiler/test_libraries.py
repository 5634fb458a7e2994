"""The kernels that real libraries generate must give NumPy's results."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pytest

from gpuconform.backends import DriverError
from gpuconform.checks import (
    STANDARD,
    OpenCLDevice,
    assert_exact,
    assert_within,
    clause,
    needs,
    reaches,
    sized,
    sub_case,
)
from gpuconform.checks.sub_cases import SubCaseSkippedError
from gpuconform_suite.shared.forms import Array
from gpuconform_suite.shared.optional import installed

if TYPE_CHECKING:
    from gpuconform.backends.opencl.libraries import Libraries

Shape = tuple[int, ...]


def drawn(kind: str, shape: Shape, below: int = 1000) -> Array:
    return np.random.default_rng(shape).integers(0, below, shape).astype(kind)


def bitonic_sort(library: "Libraries", kind: str, shape: Shape) -> None:
    keys, axis = drawn(kind, shape), int(np.argmax(shape))
    assert_exact(library.bitonic_sort(keys, axis), np.sort(keys, axis), "the sorted keys")


def radix_sort(library: "Libraries", kind: str, shape: Shape) -> None:
    keys = drawn(kind, shape)
    assert_exact(library.radix_argsort(keys, 10), np.argsort(keys, kind="stable"), "the order")


def scan(library: "Libraries", kind: str, shape: Shape) -> None:
    values = drawn(kind, shape, 100)
    assert_exact(library.running_sums(values), np.cumsum(values, dtype=kind), "the sums")


def segmented_scan(library: "Libraries", kind: str, shape: Shape) -> None:
    values, starts = drawn(kind, shape), drawn("uint8", shape, 97) % 31 == 0
    starts[0] = True
    sums = [np.cumsum(part, dtype=kind) for part in np.split(values, np.flatnonzero(starts))]
    assert_exact(library.running_sums(values, starts.view("u1")), np.concatenate(sums), "the sums")


def compaction(library: "Libraries", kind: str, shape: Shape) -> None:
    values = drawn(kind, shape, 3)
    kept, expected = library.without_repeats(values), values[np.diff(values, prepend=3) != 0]
    assert_exact(np.array([len(kept)]), len(expected), "the count")
    assert_exact(kept, expected, "what is kept")


def reduction(library: "Libraries", kind: str, shape: Shape) -> None:
    values = drawn(kind, shape, 100)
    assert_exact(library.reduced(values, "a + b").ravel(), values.sum(dtype=kind), "the sum")


def vkfft(library: "Libraries", kind: str, shape: Shape) -> None:
    real, imaginary = drawn("float64", (2, *shape)) - 500
    values = real + 1j * imaginary
    expected, actual = np.fft.fftn(values), library.vkfft(values.astype(kind))
    # VkFFT takes single-precision twiddles from native_sin, whose accuracy the standard leaves
    # open. So a thousandth of a typical result tells a wrong one, and asks for no accuracy.
    bound = np.linalg.norm(values) * (2.0**-10 if kind == "complex64" else 2.0**-30)
    assert_within(actual.view(actual.real.dtype), expected.view(float), bound, "the transform")


def loopy(library: "Libraries", kind: str, shape: Shape) -> None:
    rows, depth, columns = shape
    left, right = drawn(kind, (rows, depth), 16), drawn(kind, (depth, columns), 16)
    assert_exact(library.loopy_product(left, right, 8), left @ right, "the product")


def clblast(library: "Libraries", kind: str, shape: Shape) -> None:
    """One length makes a dot product, two a matrix times a vector, and three a matrix product."""
    left, right = drawn(kind, shape[:2], 16), drawn(kind, shape[1:] or shape, 13)
    product = library.clblast_product(left, right)
    assert_exact(product.ravel(), np.ravel(left @ right), "the product")


def tinygrad(library: "Libraries", kind: str, shape: Shape) -> None:
    def layer(x: Any, weights: Any) -> Any:
        """NumPy and tinygrad read it alike."""
        hidden = (x @ weights - 56 * len(weights)).clip(0, 255)
        return (hidden - hidden.max(axis=1).reshape(-1, 1)).cumsum(1).T + hidden.sum(axis=1)

    x, weights = drawn(kind, shape[:2], 16), drawn(kind, shape[1:], 16)
    assert_exact(library.tinygrad(layer, x, weights), layer(x, weights), "the layer's output")


class Routine(NamedTuple):
    check: Callable[["Libraries", str, Shape], None]
    cases: list[tuple[str, Shape]]
    """Types and shapes. Sums of these stay exact in every type."""
    on_a_cpu: int = 1
    """How many of them the standard profile runs where builds are slow."""
    modules: tuple[str, ...] = ()
    interpreted: int = 512
    """The greatest length on an interpreter."""


_LINES: list[tuple[str, Shape]] = [("int32", (5003,)), ("float32", (70001,)), ("int64", (257,))]
_TRANSFORMS: list[Shape] = [(64,), (100,), (343,), (143,), (127,), (24, 40), (4096,), (6, 10, 14)]
_PRODUCTS: list[Shape] = [(5003,), (67, 301), (128, 256), (37, 29, 43), (1030, 1000, 1010)]
"""CLBlast has other kernels for round sizes, and for large matrices."""
_BEYOND_LIMITS = (-54, -55, -2046)
"""Of a group's size, of one of its axes, and CLBlast's own for local memory."""
ROUTINES = {
    "bitonic_sort": Routine(
        bitonic_sort,
        [("int32", (2, 512, 3)), ("float32", (64,)), ("uint64", (2048, 2)), ("int16", (5, 32))],
    ),
    "radix_sort": Routine(radix_sort, [("uint32", (5003,)), ("uint16", (70001,))]),
    "scan": Routine(scan, _LINES[1:] + _LINES[:1]),
    "segmented_scan": Routine(segmented_scan, _LINES),
    "compaction": Routine(compaction, _LINES),
    "reduction": Routine(reduction, _LINES),
    "vkfft": Routine(
        vkfft, [(k, s) for s in _TRANSFORMS for k in ("complex64", "complex128")], 8, ("pyvkfft",)
    ),
    "loopy": Routine(loopy, [("float32", (37, 29, 43)), ("int32", (64, 64, 64))], 1, ("loopy",)),
    "clblast": Routine(
        clblast, [(k, s) for k in ("float32", "float64") for s in _PRODUCTS], 1, ("clblast",), 48
    ),
    "tinygrad": Routine(
        tinygrad,
        [("float32", (16, 256, 48)), ("int32", (37, 29, 43)), ("float32", (128, 64, 512))],
        1,
        ("tinygrad",),
        48,
    ),
}


@STANDARD
@needs("int64")
@clause("OpenCL C, Operators; Synchronization Functions; Address Space Qualifiers")
@pytest.mark.parametrize("name", ROUTINES)
def test_library(opencl: OpenCLDevice, name: str) -> None:
    from gpuconform.backends.opencl.libraries import session

    routine = ROUTINES[name]

    def check(*case: Any) -> None:
        try:
            with session(opencl) as library:
                routine.check(library, *case)
        except DriverError as error:
            # Some libraries choose their groups without asking what the device allows.
            if routine.modules and error.status in _BEYOND_LIMITS:
                raise SubCaseSkippedError(f"{name} asks more than the device allows") from None
            raise

    with installed(session(opencl, *routine.modules)):
        count = None if reaches("full") else sized(opencl, None, cpu=routine.on_a_cpu)
        longest = sized(opencl, 2**20, interpreter=routine.interpreted)
        for kind, lengths in routine.cases[:count]:
            shape = tuple(min(length, longest) for length in lengths)
            if kind not in ("complex128", "float64") or "fp64" in opencl.capabilities:
                sub_case(f"{kind}, {' x '.join(map(str, shape))}", check, kind, shape)
