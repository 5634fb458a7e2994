"""Our calls against a library with cuBLAS's prototypes, which prints what it is given."""

import ctypes
import subprocess
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from gpuconform.backends import Buffer, DriverError
from gpuconform.backends.cuda import cublas
from gpuconform.gemm import GemmProblem, Op, Operand, types
from gpuconform.gemm.vendor import CublasGemm

LIBRARY = r"""
#include <stdio.h>
typedef const char *P;
typedef const float *F;
char seen[256];
int status, mode;
int cublasCreate_v2(void **handle) { *handle = seen; return 0; }
int cublasSetStream_v2(void *handle, void *stream) { return stream != (void *)77; }
int cublasSetMathMode(void *handle, int value) { mode = value; return 0; }
int cublasGemmStridedBatchedEx(void *handle, int ta, int tb, int m, int n, int k, F alpha,
    P a, int at, int lda, long long sa, P b, int bt, int ldb, long long sb, F beta,
    P c, int ct, int ldc, long long sc, int batch, int compute, int algorithm)
{
    sprintf(handle, "%d%d %dx%dx%dx%d %g %g %p:%d:%d:%lld %p:%d:%d:%lld %p:%d:%d:%lld %d %d",
            ta, tb, m, n, k, batch, *alpha, *beta, a, at, lda, sa, b, bt, ldb, sb, c, ct, ldc, sc,
            compute, algorithm);
    return status;
}
int cublasGemmEx(void *handle, int ta, int tb, int m, int n, int k, F alpha, P a, int at,
    int lda, P b, int bt, int ldb, F beta, P c, int ct, int ldc, int compute, int algorithm)
{
    return cublasGemmStridedBatchedEx(handle, ta, tb, m, n, k, alpha, a, at, lda, 0, b, bt, ldb, 0,
                                      beta, c, ct, ldc, 0, 1, compute, algorithm);
}
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    path = tmp_path / "libcublas.so"
    compiler = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(compiler, input=LIBRARY, text=True, check=True)
    monkeypatch.setattr(cublas, "_load", lambda: ctypes.CDLL(path))
    return ctypes.CDLL(path)


def call(library, problem):
    device = SimpleNamespace(stream=77, call=lambda _: None, synchronize=lambda: None)
    buffers = (Mock(Buffer, pointer=i << 40, nbytes=9999, origin=(i, 0)) for i in (1, 2, 3))
    operands = [Operand(buffer, 8) for buffer in buffers]
    CublasGemm(device).bind(problem, *operands)()
    return (ctypes.c_char * 256).in_dll(library, "seen").value.decode()


def test_arguments_arrive_in_place(library):
    batched = GemmProblem(types.BFLOAT16, 2, 3, 4, Op.C, batch=5, lda=6, alpha=1.5, beta=-2)
    assert call(library, batched) == (
        "10 2x3x4x5 1.5 -2 0x10000000010:14:6:12 0x20000000010:14:4:12 0x30000000010:14:2:6 68 -1"
    )
    assert call(library, GemmProblem(types.COMPLEX_FLOAT, 2, 3, 4, Op.N, Op.C)) == (
        "02 2x3x4x1 1 0 0x10000000040:4:2:0 0x20000000040:4:3:0 0x30000000040:4:2:0 68 -1"
    )
    assert ctypes.c_int.in_dll(library, "mode").value == 16


@pytest.mark.parametrize(
    ("status", "error", "name"),
    [(13, DriverError, "EXECUTION_FAILED"), (15, cublas.CublasUnavailableError, "NOT_SUPPORTED")],
)
def test_only_a_failure_is_the_devices(library, status, error, name):
    ctypes.c_int.in_dll(library, "status").value = status
    with pytest.raises(error, match=f"cublasGemmEx returned CUBLAS_STATUS_{name}"):
        call(library, GemmProblem(types.FLOAT, 1, 1, 1))
