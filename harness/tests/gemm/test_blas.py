import numpy as np
import pytest

from gpuconform.backends import ClStatus, DriverError
from gpuconform.gemm import Gemm, GemmError, GemmProblem, Op, Operand, Status, blas, types
from gpuconform.gemm.library import generic_library
from gpuconform.gemm.types import Element

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
C = np.arange(8, dtype=np.float32).reshape(2, 4) * 10


@pytest.fixture(scope="module")
def handle(opencl):
    return Gemm(opencl, [generic_library()])


@pytest.fixture
def call(handle, opencl):
    """Make a valid 2×4×3 call with some arguments replaced, and return its status."""

    def make(function, shape=(), **changes):
        sizes = {"types": types.FLOAT, "m": 2, "n": 4, "k": 3} | dict(shape)
        a, b, c, d = (opencl.upload(x.ravel("F")) for x in (A, B, C, C * np.nan))
        arguments = {"handle": handle, "alpha": 2, "a": a, "b": b, "beta": 3, "c": c}
        if function is blas.gemm_ex:
            arguments["d"] = c if changes.pop("aliased", False) else d
        try:
            function(problem=GemmProblem(**sizes), **arguments | changes)
        except GemmError as error:
            return error.status
        return arguments.get("d", c).read(np.float32).reshape(4, 2).T

    return make


@pytest.mark.parametrize("function", [blas.gemm, blas.gemm_ex])
@pytest.mark.parametrize(
    ("shape", "changes", "status"),
    [
        ({"op_a": 7}, {"handle": None}, Status.INVALID_HANDLE),
        ({"op_b": 114, "m": -1}, {}, Status.INVALID_VALUE),
        ({"m": 0, "k": -1}, {}, Status.INVALID_SIZE),
        ({"batch": -1}, {"beta": None}, Status.INVALID_SIZE),
        ({"lda": 1, "n": 0}, {"a": None}, Status.INVALID_SIZE),
        ({"op_a": Op.T, "lda": 2}, {}, Status.INVALID_SIZE),
        ({"op_b": Op.T, "ldb": 3}, {}, Status.INVALID_SIZE),
        ({"ldc": 1}, {}, Status.INVALID_SIZE),
        ({"k": 0}, {"beta": None}, Status.INVALID_POINTER),
        ({}, {"alpha": None, "beta": 1}, Status.INVALID_POINTER),
        ({}, {"a": None}, Status.INVALID_POINTER),
        ({}, {"c": None}, Status.INVALID_POINTER),
        ({"ldb": 100}, {}, Status.INVALID_SIZE),
        ({}, {"alpha": 1j}, Status.INVALID_VALUE),
        ({"types": types.INT8X4}, {}, Status.INVALID_SIZE),
        ({"types": types.INT8X4, "k": 4, "op_a": Op.C, "lda": 6}, {}, Status.INVALID_SIZE),
    ],
)
def test_refusals_come_in_order(call, function, shape, changes, status):
    assert call(function, shape, **changes) is status


@pytest.mark.parametrize(
    ("shape", "changes"),
    [
        ({"m": 0}, {"alpha": None, "beta": None}),
        ({"batch": 0}, {"alpha": None, "beta": None}),
        ({"k": 0}, {"alpha": None, "beta": 1}),
        ({}, {"alpha": 0, "beta": 1}),
    ],
)
def test_quick_returns_examine_no_matrix(call, shape, changes):
    np.testing.assert_array_equal(call(blas.gemm, shape, a=None, b=None, c=None, **changes), C)


def test_aliasing_needs_equal_layout_then_equal_type(call):
    assert call(blas.gemm_ex, {"ldd": 3}, aliased=True, c_type=Element.F16) is Status.INVALID_SIZE
    assert call(blas.gemm_ex, aliased=True, c_type=Element.F16) is Status.INVALID_VALUE
    assert call(blas.gemm_ex, c_type=Element.F16) is Status.NOT_IMPLEMENTED


def test_results(call, opencl):
    np.testing.assert_array_equal(call(blas.gemm), 2 * A @ B + 3 * C)
    np.testing.assert_array_equal(call(blas.gemm_ex, beta=0, c=None), 2 * A @ B)
    np.testing.assert_array_equal(call(blas.gemm_ex, alpha=0, a=None, b=None), 3 * C)
    np.testing.assert_array_equal(call(blas.gemm_ex, {"k": 0}, alpha=None, beta=1), C)
    resident = opencl.upload(np.float32([-4]))
    np.testing.assert_array_equal(call(blas.gemm, alpha=resident, beta=resident), -4 * (A @ B + C))


def test_an_offset_beyond_the_buffer_is_refused(call, opencl):
    assert call(blas.gemm, a=Operand(opencl.upload(A), 1)) is Status.INVALID_SIZE


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (ClStatus.MEM_OBJECT_ALLOCATION_FAILURE, Status.MEMORY_ERROR),
        (ClStatus.OUT_OF_RESOURCES, Status.INTERNAL_ERROR),
    ],
)
def test_driver_errors_have_a_status(call, monkeypatch, code, status):
    def fail(*_):
        raise DriverError("clEnqueueNDRangeKernel", code)

    monkeypatch.setattr(Gemm, "plan", fail)
    assert call(blas.gemm) is status


def test_int8x4_takes_the_documented_layout(handle, opencl):
    m, n, k = 3, 2, 8
    a, b = np.arange(m * k).reshape(m, k) - 9, np.arange(k * n).reshape(k, n) - 128
    packed = np.zeros(m * k, np.int8)
    for i, depth in np.ndindex(m, k):
        packed[depth % 4 + 4 * (i + depth // 4 * m)] = a[i, depth]
    d = opencl.allocate(4 * m * n)
    inputs = opencl.upload(packed), opencl.upload(b.ravel("F").astype(np.int8))
    blas.gemm(handle, GemmProblem(types.INT8X4, m, n, k), 1, *inputs, 0, d)
    np.testing.assert_array_equal(d.read(np.int32).reshape(n, m).T, a @ b)
