"""What the kernels of ``probes.ocl`` declare: the oracle for argument info and refusals."""

from dataclasses import replace

from gpuconform.kernel import Access, AddressSpace, Kind, Parameter, Qualifier, Signature

_GLOBAL = Parameter(Kind.BUFFER, AddressSpace.GLOBAL)
_BY_VALUE = Parameter(space=AddressSpace.PRIVATE)
_IMAGE = Parameter(Kind.IMAGE_2D, AddressSpace.GLOBAL, type_name="image2d_t")
_CONST = Qualifier.CONST

DECLARED: Signature = (
    replace(_GLOBAL, name="out", type_name="float*", qualifiers=Qualifier.RESTRICT),
    replace(_GLOBAL, name="in", type_name="uint*", qualifiers=_CONST | Qualifier.VOLATILE),
    Parameter(
        Kind.BUFFER, AddressSpace.CONSTANT, name="table", type_name="short*", qualifiers=_CONST
    ),
    Parameter(Kind.BUFFER, AddressSpace.LOCAL, name="scratch", type_name="int*"),
    replace(_BY_VALUE, kind=Kind.INT32, name="count", type_name="uint"),
    replace(_BY_VALUE, kind=Kind.FLOAT, name="scale", type_name="real"),
    replace(_BY_VALUE, kind=Kind.FLOAT, width=3, name="direction", type_name="float3"),
    replace(_BY_VALUE, kind=Kind.INT32, width=4, name="corners", type_name="int4"),
    replace(_BY_VALUE, kind=Kind.STRUCT, target_size=8, name="both", type_name="struct pair"),
    replace(_GLOBAL, name="fixed", type_name="int*"),
)
SHIFT_IMAGE: Signature = (
    replace(_IMAGE, name="from", access=Access.READ_ONLY),
    replace(_IMAGE, name="to", access=Access.WRITE_ONLY),
    replace(_BY_VALUE, kind=Kind.SAMPLER, name="sampler", type_name="sampler_t"),
)


def index_of(signature: Signature, name: str) -> int:
    return [parameter.name for parameter in signature].index(name)
