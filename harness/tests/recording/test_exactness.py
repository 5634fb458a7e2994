"""Which kernels leave a driver no choice in their bits."""

import pytest

from gpuconform.backends.cuda import nvrtc
from gpuconform.loader import Source
from gpuconform.recording.cuda import code
from gpuconform.recording.opencl.exactness import Code, is_fixed_il
from gpuconform_suite.shared import spirv

OPENCL = """
#define ROOT native_sqrt
#define MAC(a, b) ((a) * (b) + x[0])
typedef float real;
real helper(real a) { return a + 1.0f; }
kernel void other(global float *x) { x[0] = sin(x[1]); }
kernel void __attribute__((reqd_work_group_size(8, 1, 1)))
f(global float *x, global float *y, const int n)
{
    int i = get_group_id(0) * n + get_local_id(0) / 2;  // x * y + z
    %s;
}
"""
CUDA = """
__constant__ float table[4];
extern "C" __global__ void other(float *x) { atomicAdd(x, __sinf(x[1])); }
extern "C" __global__ void f(float *x, double *y, int *n) { int i = threadIdx.x; %s; }
"""


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("y[i] = x[i * n + 1]", True),
        ("y[i] = x[i] > y[i] ? x[i] : 0.5f", True),
        ("y[i] = x[i] * y[i]", True),
        ("for (int k = 0; k < n * 2; k += 2) y[i] += helper(x[k])", True),
        ("y[i] = fma(x[i], 2e-3f, floor(y[i]))", True),
        ("y[i] += x[i] * 2", False),
        ("float t = x[i] * n; y[i] = helper(t)", False),
        ("real a = x[0], b = a; { int b = 0; } b = b * b + 1", False),
        ("y[i] = x[i] / 3", False),
        ("y[i] = x[(int)(y[0] / 3)]", False),
        ("y[i] = x[i] * 0.1", False),
        ("y[i] = MAC(n, n)", False),
        ("y[i] = ROOT(x[i])", False),
        ("y[i] = sqrt(x[i])", False),
        ("y[atomic_inc((global int *)x)] = 1", False),
    ],
)
def test_opencl_source(statement, expected):
    assert Code(OPENCL % statement, "").is_fixed("f") == expected


def test_options_and_pragmas_change_what_is_fixed():
    assert not Code(OPENCL % "y[i] = x[i] + 1", "-cl-fast-relaxed-math").is_fixed("f")
    assert Code(OPENCL % "y[i] = x[i] / 3", "-cl-fp32-correctly-rounded-divide-sqrt").is_fixed("f")
    assert Code("#pragma OPENCL FP_CONTRACT OFF" + OPENCL % "y[i] += x[i] * 2", "").is_fixed("f")
    assert not Code(OPENCL % "y[i] = STEP", "-DSTEP=x[0]/3").is_fixed("f")
    assert not Code(OPENCL % "", "").is_fixed("made_by_a_macro")


def test_spirv():
    module, division = spirv.module(0, 64).tobytes(), (1 << 16 | 136).to_bytes(4, "little")
    assert is_fixed_il(module, "")
    assert not is_fixed_il(module + division, "")


@pytest.mark.parametrize(
    ("statement", "as_ptx", "as_cubin"),
    [
        ("x[i] = x[i] / table[i]", True, True),
        ("x[i] = __expf(x[i])", False, True),
        ("atomicAdd(x, x[i])", False, False),
        ("y[i] = atomicAdd(y, y[i])", False, False),
        ("n[i] = atomicCAS(n, i, 1)", False, False),
        ("__shared__ int s; n[i] = atomicExch(&s, i)", False, False),
    ],
)
def test_cuda_code(statement, as_ptx, as_cubin):
    source = Source(CUDA % statement)
    assert code.is_fixed(nvrtc.to_ptx(source, (9, 0)).encode(), "f") == as_ptx
    for capability in (7, 5), (9, 0), (12, 0):
        assert code.is_fixed(nvrtc.to_cubin(source, capability), "f") == as_cubin


@pytest.mark.parametrize(
    ("symbol", "name"),
    [("add", "add"), ("_Z5scaleIdEvPT_", "scale"), ("_ZN8__main__5saxpyB2v1B4cw51Ef", "saxpy")],
)
def test_a_kernel_is_named_without_its_types(symbol, name):
    assert code.plain_name(symbol) == name
