"""NVRTC, and reading what it writes. No driver is involved."""

from importlib import import_module

import pytest

from gpuconform.backends import ToolchainError
from gpuconform.backends.cuda import cubin, nvrtc, ptx_version
from gpuconform.loader import Source, SpecError
from gpuconform.report.model import AREAS

TARGETS = pytest.mark.parametrize("target", [(7, 5), (9, 0), (12, 0)], ids="sm_{0[0]}{0[1]}".format)
PARAMETERS = Source("""
template <int N> struct Words { int word[N]; };
__device__ int table[100000];
KERNEL void none() {}
KERNEL void small(int *out, char a, Words<500> b) { *out = b.word[a] + table[a]++; }
KERNEL void large(int *out, Words<5000> a, short b) { *out = a.word[b]; }
""")


@TARGETS
@pytest.mark.parametrize("area", [area for area in AREAS if area != "custom"])
def test_every_program_compiles(area, target):
    programs = list(import_module(f"gpuconform_suite.{area}.programs").cuda_programs())
    assert programs
    for source in dict.fromkeys(programs):
        # Only the assembler checks inline PTX and resources, which it does without optimising.
        assert b".text." in nvrtc.to_cubin(source.with_options("--ptxas-options=-O0"), target)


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
