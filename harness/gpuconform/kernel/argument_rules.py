"""What the standard says about a call to ``clSetKernelArg``."""

from collections.abc import Iterator

from gpuconform.kernel.faults import Fault, Version
from gpuconform.kernel.signature import (
    HANDLE_SIZE,
    IMAGES,
    Access,
    AddressSpace,
    Kind,
    Parameter,
    Signature,
)
from gpuconform.kernel.values import DeviceObject
from gpuconform.target.statuses import ClStatus

RawValue = DeviceObject | bytes | None
"""What ``arg_value`` points at: a valid handle, other bytes, or nothing."""

# This version allows empty local memory, and drops the clause on values that are not valid.
_RELAXED_FROM = (3, 1)


def argument_faults(
    signature: Signature, index: int, size: int, value: RawValue, version: Version
) -> list[Fault]:
    """Return every rule that the call breaks; none if it must succeed."""
    if not 0 <= index < len(signature):
        return [Fault(ClStatus.INVALID_ARG_INDEX, f"there are {len(signature)} arguments")]
    parameter = signature[index]
    strict = version < _RELAXED_FROM
    if parameter.space is AddressSpace.LOCAL:
        return list(_local_faults(size, value, strict))
    faults: list[Fault] = []
    if parameter.kind in _OBJECT_RULES:
        faults.extend(_OBJECT_RULES[parameter.kind](parameter, value))
    elif value is None:
        faults.append(Fault(ClStatus.INVALID_ARG_VALUE, "it needs a value", strict))
    if parameter.size not in (None, size):
        reason = f"it takes {parameter.size} bytes, not {size}"
        faults.append(Fault(ClStatus.INVALID_ARG_SIZE, reason))
    return faults


def _local_faults(size: int, value: RawValue, strict: bool) -> Iterator[Fault]:
    if value is not None:
        yield Fault(ClStatus.INVALID_ARG_VALUE, "local memory takes a size and no value", strict)
    if size < (1 if strict else 0):
        yield Fault(ClStatus.INVALID_ARG_SIZE, f"local memory cannot have {size} bytes")


def _buffer_faults(parameter: Parameter, value: RawValue) -> Iterator[Fault]:
    if value not in (None, bytes(HANDLE_SIZE)) and not _is_of_kind(value, Kind.BUFFER):
        yield from _invalid(ClStatus.INVALID_MEM_OBJECT, "it takes a buffer")


def _image_faults(parameter: Parameter, value: RawValue) -> Iterator[Fault]:
    if not isinstance(value, DeviceObject) or value.kind is not parameter.kind:
        yield from _invalid(ClStatus.INVALID_MEM_OBJECT, "it takes an image of that shape")
    elif {value.access, parameter.access} == {Access.READ_ONLY, Access.WRITE_ONLY}:
        yield Fault(ClStatus.INVALID_ARG_VALUE, "its qualifier contradicts the image's flags")


def _sampler_faults(parameter: Parameter, value: RawValue) -> Iterator[Fault]:
    if not _is_of_kind(value, Kind.SAMPLER):
        yield from _invalid(ClStatus.INVALID_SAMPLER, "it takes a sampler")


def _invalid(status: ClStatus, reason: str) -> Iterator[Fault]:
    """Up to OpenCL 3.0 a general clause also covers any value that is not valid."""
    yield Fault(status, reason)
    yield Fault(ClStatus.INVALID_ARG_VALUE, reason)


def _is_of_kind(value: RawValue, kind: Kind) -> bool:
    return isinstance(value, DeviceObject) and value.kind is kind


_OBJECT_RULES = {
    Kind.BUFFER: _buffer_faults,
    Kind.SAMPLER: _sampler_faults,
    **dict.fromkeys(IMAGES, _image_faults),
}
