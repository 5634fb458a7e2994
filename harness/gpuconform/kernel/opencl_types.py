"""Parameters from the answers of ``clGetKernelArgInfo``."""

import re
from typing import NamedTuple

from gpuconform.kernel.signature import Access, AddressSpace, Kind, Parameter, Qualifier
from gpuconform.scalars import SCALARS

_NUMBERS = {
    name: Kind[name.upper() if scalar.is_float else f"INT{scalar.bits}"]
    for name, scalar in SCALARS.items()
    if scalar.signed
}
_NUMBER = re.compile(rf"(?:u|unsigned ?|signed ?)?({'|'.join(_NUMBERS)})(2|3|4|8|16)?")
_FORBIDDEN = ("bool", "size_t", "ptrdiff_t", "intptr_t", "uintptr_t", "event_t", "void")
_NAMED = {
    "image2d_t": Kind.IMAGE_2D,
    "image3d_t": Kind.IMAGE_3D,
    "sampler_t": Kind.SAMPLER,
    **dict.fromkeys(_FORBIDDEN, Kind.INVALID),
}


class ArgInfo(NamedTuple):
    """What a driver tells about one parameter."""

    space: AddressSpace
    access: Access
    type_name: str
    qualifiers: Qualifier
    name: str


def opencl_parameter(info: ArgInfo) -> Parameter:
    kind, width = _kind_and_width(info)
    return Parameter(kind=kind, width=width, **info._asdict())


def _kind_and_width(info: ArgInfo) -> tuple[Kind, int]:
    if info.type_name in _NAMED:
        return _NAMED[info.type_name], 1
    if info.access is not Access.NONE and not info.type_name.endswith("*"):
        return Kind.OPAQUE, 1  # Another shape of image, or a pipe.
    if info.space is not AddressSpace.PRIVATE:
        return Kind.BUFFER, 1
    if number := _NUMBER.fullmatch(info.type_name):
        return _NUMBERS[number[1]], int(number[2] or 1)
    is_struct = info.type_name.startswith(("struct ", "union "))
    return (Kind.STRUCT if is_struct else Kind.OPAQUE), 1
