"""cuBLASLt's products in the narrow types, which run on a GPU's newest tensor cores."""

from typing import NamedTuple

import numpy as np
import pytest

from gpuconform.backends import Buffer
from gpuconform.backends.cuda import cublas_lt
from gpuconform.checks import (
    FULL,
    STANDARD,
    CudaDevice,
    Guarded,
    assert_exact,
    clause,
    needs,
    note,
    pick,
    require_memory,
    sized,
    skip_for,
    sub_case,
)
from gpuconform_suite.libraries.inputs import whole_numbers
from gpuconform_suite.shared.optional import installed

pytestmark = clause("cuBLAS, cublasLtMatmul")


class Types(NamedTuple):
    a: str
    b: str
    largest: int
    """A's elements reach this, which uses every bit of the type. B's are -1, 0 and 1."""


TYPES = [
    pytest.param(Types("float32", "float32", 2047), id="tf32", marks=needs("tf32")),
    pytest.param(
        Types("float16", "float16", 2047), id="fp16", marks=[STANDARD, needs("tensor_cores")]
    ),
    pytest.param(Types("bfloat16", "bfloat16", 255), id="bf16", marks=[STANDARD, needs("bf16")]),
    pytest.param(
        Types("float8_e4m3fn", "float8_e4m3fn", 15), id="e4m3", marks=[STANDARD, needs("fp8")]
    ),
    pytest.param(
        Types("float8_e5m2", "float8_e4m3fn", 7), id="e5m2", marks=[STANDARD, needs("fp8")]
    ),
    pytest.param(Types("int8", "int8", 127), id="int8", marks=[STANDARD, needs("tensor_cores")]),
]
SHAPES = {"square": (1024, 1024, 512), "ragged": (272, 1040, 208), "thin": (2048, 16, 512)}


@pytest.fixture(autouse=True)
def narrow_types() -> None:
    """Give NumPy the names of bfloat16 and FP8. The import is too slow for every collection."""
    import ml_dtypes  # noqa: F401


def proposals(product: cublas_lt.Product, most: int) -> list[cublas_lt.Algorithm]:
    return product.algorithms(most) or skip_for("a cuBLASLt algorithm for these types")


@pytest.mark.parametrize(
    "shape", ["ragged", *(pytest.param(name, marks=STANDARD) for name in ("square", "thin"))]
)
@pytest.mark.parametrize("types", TYPES)
def test_every_proposed_algorithm_is_exact(cuda: CudaDevice, types: Types, shape: str) -> None:
    """The sums stay below 2²⁰, and in FP8, whose accumulators are short, below 2¹³."""
    m, n, k = sized(cuda, SHAPES[shape], interpreter=(32, 16, 48))
    problem = cublas_lt.Problem(types.a, types.b, m, n, k)
    a, b = whole_numbers(1, (m, k), types.largest, types.a), whole_numbers(2, (n, k), 1, types.b)
    expected = b.astype(np.float64) @ a.astype(np.float64).T + 0
    operands = cuda.upload(a), cuda.upload(b)

    def multiply(algorithm: cublas_lt.Algorithm) -> None:
        out = Guarded(cuda, problem.output, (n, m))
        product.enqueue(algorithm, *operands, out.buffer)
        assert_exact(out.read() + 0, expected, "the product")

    with installed(cublas_lt.product(cuda, problem)) as product:
        best, *others = proposals(product, pick(2, 8, 32))
        note("algorithms", 1 + len(others))
        sub_case("the first proposal", multiply, best)
        for algorithm in others:
            sub_case("the other proposals", multiply, algorithm)


@FULL
@needs("bf16")
def test_product_of_more_than_2_31_elements(cuda: CudaDevice) -> None:
    """The columns on either side of element 2³¹ show an index that was kept in 32 bits."""
    m, n, k = sized(cuda, (2**16, 2**15 + 64, 32), interpreter=(32, 96, 16))
    require_memory(cuda, 4 * m * n + cublas_lt.WORKSPACE_BYTES)
    a, b = whole_numbers(3, (m, k), 255, "bfloat16"), whole_numbers(4, (n, k), 1, "bfloat16")
    operands = cuda.upload(a), cuda.upload(b)
    out: Buffer = cuda.allocate(4 * m * n)
    out.fill(b"\xff")
    problem = cublas_lt.Problem("bfloat16", "bfloat16", m, n, k)
    with installed(cublas_lt.product(cuda, problem)) as product:
        product.enqueue(proposals(product, 1)[0], *operands, out)
    for column in (0, n // 4, n // 2, n - 65, n - 64, n - 1):
        expected = a.astype(np.float64) @ b[column].astype(np.float64) + 0
        assert_exact(out.read(np.float32, m, 4 * m * column) + 0, expected, f"column {column}")
