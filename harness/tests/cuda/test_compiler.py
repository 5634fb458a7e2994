"""NVRTC, and reading what it writes. Drivers' compilers are involved, but no GPU."""

import sys
from importlib import import_module

import pytest

from gpuconform.backends import ToolchainError
from gpuconform.backends.cuda import cubin, headers, nvrtc, ptx_version
from gpuconform.loader import Source, SpecError
from gpuconform.report.model import AREAS
from gpuconform_fixtures import KERNELS
from suite.snapshot import STORED as SNAPSHOTS
from support.nvidia_compilers import COMPILERS, RefusedError

TARGETS = pytest.mark.parametrize("target", [(7, 5), (9, 0), (12, 0)], ids="sm_{0[0]}{0[1]}".format)
PARAMETERS = Source("""
template <int N> struct Words { int word[N]; };
__device__ int table[100000];
KERNEL void none() {}
KERNEL void small(int *out, char a, Words<500> b) { *out = b.word[a] + table[a]++; }
KERNEL void large(int *out, Words<5000> a, short b) { *out = a.word[b]; }
""")


USUAL_HEADERS = """
#include <assert.h>
#include <cfloat>
#include <cooperative_groups.h>
#include <cstdint>
#include <cuda/atomic>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <limits.h>
#include <math.h>
#include <mma.h>
#include <stdio.h>
extern "C" __global__ void k(float *out, const __half *in, std::int32_t *count, uint64_t n)
{
    using namespace nvcuda::wmma;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, n > INT_MAX ? INFINITY : FLT_EPSILON * float(M_PI));
    store_matrix_sync(out, sum, 16, mem_row_major);
    cooperative_groups::this_thread_block().sync();
    cuda::atomic_ref<int, cuda::thread_scope_device>(*count).fetch_add(1);
    assert(n);
    printf("%f", sqrtf(__half2float(*in)));
}
"""


@pytest.mark.parametrize("compiler", COMPILERS, ids=lambda compiler: compiler.name)
@pytest.mark.parametrize(
    "area", [area for area in AREAS if area not in ("custom", "libraries", "ptx")]
)
def test_every_program_compiles(area, compiler):
    """Where a driver's compiler is not installed, NVRTC's own assembler takes its target."""
    programs = list(import_module(f"gpuconform_suite.{area}.programs").cuda_programs())
    for source in dict.fromkeys(programs):
        if compiler.path:
            image = compiler.assemble(compiler.ptx_for(source))
        else:
            image = nvrtc.to_cubin(source.with_options("--ptxas-options=-O0"), compiler.target)
        assert b".text." in image
    assert programs or " cuda" not in (SNAPSHOTS / f"{area}.txt").read_text()


@pytest.mark.parametrize("compiler", COMPILERS, ids=lambda compiler: compiler.name)
def test_real_compiler_reads_just_the_ptx_that_we_expect_of_it(compiler):
    if not compiler.path:
        pytest.skip(f"{compiler.name} is not installed: see .ci/run")
    ptx = compiler.ptx_for(Source("KERNEL void k(int *out) { *out = 1; }"))
    major, minor = ptx_version.newest_for(compiler.cuda)
    assert b".text.k" in compiler.assemble(ptx_version.relabel(ptx, (major, minor)))
    with pytest.raises(RefusedError, match="version"):
        compiler.assemble(ptx_version.relabel(ptx, (major, minor + 1)))
    with pytest.raises(RefusedError, match="nonsense"):
        compiler.assemble(ptx.replace("ret;", "nonsense;"))


def test_usual_headers_need_no_toolkit():
    assert all(
        folder.is_relative_to(sys.prefix) or folder.is_relative_to(KERNELS)
        for folder in headers.folders(nvrtc.version())
    )
    ptx = nvrtc.to_ptx(Source(USUAL_HEADERS, prelude=False), (9, 0))
    assert all(word in ptx for word in ("wmma.store", "atom.add", "vprintf"))


def test_missing_header_wheel_is_named():
    log = 'catastrophic error: cannot open source file "crt/mma.h"'
    assert "nvidia-cuda-nvcc-cu12" in headers.advice(log, (12, 9))
    assert headers.advice(log, (13, 0)) == headers.advice("syntax error", (12, 9)) == ""


def test_refused_source_gives_the_log():
    with pytest.raises(nvrtc.CompileError, match='"missing" is undefined'):
        nvrtc.to_ptx(Source("KERNEL void k() { missing(); }"), (9, 0))


def test_half_precision_headers_are_found():
    text = "#include <cuda_bf16.h>\nKERNEL void k(__half *a, __nv_bfloat16 *b) { *a = float(*b); }"
    assert "cvt.rn.f16.f32" in nvrtc.to_ptx(Source(text), (9, 0))


def test_gpu_older_than_nvrtc_names_the_extra():
    with pytest.raises(ToolchainError, match=r"gpuconform\[cuda12\]"):
        nvrtc.target_for((3, 5))


@pytest.mark.parametrize(
    ("cuda", "ptx"),
    [((12, 0), (8, 0)), ((12, 5), (8, 5)), ((12, 6), (8, 5)), ((12, 8), (8, 7)), ((13, 0), (9, 0))],
)
def test_ptx_version_of_each_release(cuda, ptx):
    assert ptx_version.newest_for(cuda) == ptx


def test_ptx_version_is_lowered_and_never_raised():
    assert ptx_version.at_most("//\n.version 8.8\n", (8, 2)) == "//\n.version 8.2\n"
    assert ptx_version.at_most("//\n.version 8.8\n", (9, 0)) == "//\n.version 8.8\n"


def test_hint_that_needs_a_later_version_goes_with_it():
    ptx = '.version 8.8\n.pragma "used_bytes_mask 0xf";\n.pragma "nounroll";'
    assert ptx_version.at_most(ptx, (8, 2)) == '.version 8.2\n\n.pragma "nounroll";'
    assert "used_bytes_mask" in ptx_version.at_most(ptx, (8, 3))


@TARGETS
def test_cubin_tells_its_parameters_and_its_extent(target):
    image = nvrtc.to_cubin(PARAMETERS, target)
    sizes = [cubin.parameter_sizes(image, name) for name in ("none", "small", "large")]
    assert sizes == [(), (8, 1, 2000), (8, 20000, 2)]
    cubin.require_whole(image)
    for length in [*range(0, len(image), 251), len(image) - 1]:
        with pytest.raises(SpecError):
            cubin.require_whole(image[:length])
