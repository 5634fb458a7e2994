import pytest

from gpuconform.backends.cuda import nvrtc
from gpuconform.kernel import (
    Access,
    AddressSpace,
    ArgInfo,
    KernelError,
    Kind,
    Qualifier,
    opencl_parameter,
    ptx_signature,
)
from gpuconform.target import CUDA_C
from gpuconform_suite.arguments.layout import layout_of
from gpuconform_suite.arguments.programs import PASSING, SIGNATURES, fixed_source


@pytest.mark.parametrize(
    ("type_name", "space", "kind", "size"),
    [
        ("uchar", "PRIVATE", Kind.INT8, 1),
        ("unsigned int", "PRIVATE", Kind.INT32, 4),
        ("float3", "PRIVATE", Kind.FLOAT, 16),
        ("half16", "PRIVATE", Kind.HALF, 32),
        ("float5", "PRIVATE", Kind.OPAQUE, None),
        ("union u", "PRIVATE", Kind.STRUCT, None),
        ("size_t", "PRIVATE", Kind.INVALID, 0),
        ("sampler_t", "PRIVATE", Kind.SAMPLER, 8),
        ("size_t*", "CONSTANT", Kind.BUFFER, 8),
        ("image3d_t", "GLOBAL", Kind.IMAGE_3D, 8),
    ],
)
def test_opencl_types(type_name, space, kind, size):
    info = ArgInfo(AddressSpace[space], Access.NONE, type_name, Qualifier.NONE, "p")
    parameter = opencl_parameter(info)
    assert (parameter.kind, parameter.size) == (kind, size)


@pytest.mark.parametrize("target", [(7, 5), (12, 0)])
def test_pointers_are_found_in_real_ptx(target):
    signature = ptx_signature(nvrtc.to_ptx(PASSING, target), "remember")
    assert [parameter.size for parameter in signature] == [8, 4, 1, 4, 16, 8]
    assert [i for i, parameter in enumerate(signature) if parameter.kind is Kind.BUFFER] == [0, 5]


def test_the_layout_oracle_agrees_with_nvrtc():
    ptx = nvrtc.to_ptx(fixed_source(CUDA_C, "struct"), (9, 0))
    for name in SIGNATURES.keys() - {"half", "double"}:
        told = [(p.size, p.alignment) for p in ptx_signature(ptx, f"echo_{name}")[1:]]
        assert told == [layout_of(type_, CUDA_C)[:2] for type_ in SIGNATURES[name]]


@pytest.mark.parametrize(
    ("declaration", "kind"),
    [
        (".param .u64 .ptr.global.align 16 p", Kind.BUFFER),
        (".param .u64 .ptr .align 1 p", Kind.BUFFER),
        (".param .u64 p", Kind.INT64),
        (".param .f32 /* , */ p", Kind.FLOAT),
        (".param .b32 p", Kind.OPAQUE),
    ],
)
def test_ptx_declarations(declaration, kind):
    assert [p.kind for p in ptx_signature(f".entry k({declaration}) {{}}", "k")] == [kind]


@pytest.mark.parametrize(("ptx", "status"), [(".entry k2() {}", -46), (".entry k(.reg x) {}", -47)])
def test_ptx_that_tells_no_signature(ptx, status):
    with pytest.raises(KernelError) as refusal:
        ptx_signature(ptx, "k")
    assert refusal.value.status == status
