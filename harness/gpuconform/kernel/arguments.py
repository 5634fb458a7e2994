"""A kernel's arguments: validated, copied when set, and kept across launches."""

import numpy as np

from gpuconform.inputs import whole_number
from gpuconform.kernel.argument_rules import argument_faults
from gpuconform.kernel.faults import ArgumentError, Fault, Version
from gpuconform.kernel.signature import (
    HANDLE_SIZE,
    IMAGES,
    AddressSpace,
    Kind,
    Parameter,
    Signature,
)
from gpuconform.kernel.values import DeviceObject, LocalMemory, Value
from gpuconform.target.statuses import ClStatus

_LOCAL_OFFSET_SIZE = 4
_REMEMBERED_SHAPES = 256
_BY_VALUE = np.generic, np.ndarray
# NumPy's kinds of scalar that have the right size for a parameter, but not its meaning.
_MISTAKEN_SCALARS = {Kind.INT32: "fc", Kind.INT64: "fc", Kind.FLOAT: "iu", Kind.DOUBLE: "iuc"}


class ArgumentList:
    """The values set so far. CUDA validates none, so this is all that guards a launch there."""

    def __init__(self, kernel_name: str, signature: Signature, version: Version = (1, 2)) -> None:
        self.kernel_name = kernel_name
        self.signature = signature
        self.values: dict[int, Value] = {}
        """By index; an argument that is not defined has no entry."""
        self._version = version
        self._accepted: set[tuple[object, ...]] = set()

    @property
    def specified(self) -> bool:
        """Whether every argument is defined."""
        return len(self.values) == len(self.signature)

    @property
    def has_locals(self) -> bool:
        declared = any(parameter.space is AddressSpace.LOCAL for parameter in self.signature)
        return declared or bool(self.local_indices)

    @property
    def local_indices(self) -> list[int]:
        """The arguments that are set to local memory."""
        return [index for index, value in self.values.items() if isinstance(value, LocalMemory)]

    @property
    def local_bytes(self) -> int:
        return sum(v.nbytes for v in self.values.values() if isinstance(v, LocalMemory))

    def set(self, index: int, argument: object) -> None:
        """Define an argument. After an error it keeps its previous value."""
        self.values[index] = self.validated(index, argument)

    def validated(self, index: int, argument: object) -> Value:
        """Return the copy to keep, or raise ``ArgumentError``."""
        if type(index) is not int:
            index = whole_number("index", index, ArgumentError)
        value: Value
        shape: tuple[object, ...]
        if isinstance(argument, DeviceObject):
            value, shape = argument, (index, id(argument.kind), id(argument.access))
        elif isinstance(argument, np.number):
            # A scalar's own tobytes first makes an array of it.
            value, shape = argument.data.tobytes(), (index, type(argument))
        elif isinstance(argument, _BY_VALUE):
            value, shape = (
                argument.tobytes(),
                (index, type(argument), argument.dtype, argument.size),
            )
        else:
            return self._checked(index, argument, self._copy(index, argument))
        # Launches repeat, and the rules depend only on the argument's type and size.
        if shape not in self._accepted:
            self._checked(index, argument, value)
            if len(self._accepted) < _REMEMBERED_SHAPES:
                self._accepted.add(shape)
        return value

    def lane(self, index: int, lane: int) -> bytes:
        """Return one lane of a by-value argument, which is zeros until it is defined."""
        parameter = self.signature[index]
        size = parameter.value_size
        value = self.values.get(index, bytes(parameter.size or 0))
        if size is None or not isinstance(value, bytes) or not 0 <= lane < parameter.width:
            raise self._error(index, Fault(ClStatus.INVALID_VALUE, f"it has no lane {lane}"))
        return value[lane * size : (lane + 1) * size]

    def require_specified(self) -> None:
        if len(self.values) != len(self.signature):
            unset = next(i for i in range(len(self.signature)) if i not in self.values)
            raise self._error(unset, Fault(ClStatus.INVALID_KERNEL_ARGS, "it is not set"))

    def _copy(self, index: int, argument: object) -> Value:
        if argument is None or isinstance(argument, LocalMemory):
            return argument
        if isinstance(argument, bytes | bytearray):
            return bytes(argument)
        reason = f"a Python {type(argument).__name__} has no fixed size: pass a NumPy value"
        raise self._error(index, Fault(ClStatus.INVALID_ARG_VALUE, reason))

    def _checked(self, index: int, argument: object, value: Value) -> Value:
        faults = self._faults(index, argument, value)
        if faults:
            raise self._error(index, faults[0])
        return value

    def _faults(self, index: int, argument: object, value: Value) -> list[Fault]:
        if 0 <= index < len(self.signature):
            parameter = self.signature[index]
            if parameter.space is None and _may_stand_for(parameter, value):
                return []
            if reason := _mistake(parameter, argument):
                return [Fault(ClStatus.INVALID_ARG_VALUE, reason)]
        if isinstance(value, LocalMemory):
            return argument_faults(self.signature, index, value.nbytes, None, self._version)
        size = len(value) if isinstance(value, bytes) else HANDLE_SIZE
        return argument_faults(self.signature, index, size, value, self._version)

    def _error(self, index: int, fault: Fault) -> ArgumentError:
        declared = f" ({self.signature[index]})" if 0 <= index < len(self.signature) else ""
        message = f"argument {index}{declared} of {self.kernel_name}: {fault.reason}"
        return ArgumentError(message, fault.status)


def _may_stand_for(parameter: Parameter, value: Value) -> bool:
    """Tell whether a parameter of untold space could be this pointer or local-memory offset."""
    if isinstance(value, bytes):
        return False
    if isinstance(value, LocalMemory):
        fits = parameter.size in (None, _LOCAL_OFFSET_SIZE) and value.nbytes > 0
        return fits and parameter.kind in (Kind.OPAQUE, Kind.INT32)
    return parameter.size in (None, HANDLE_SIZE) and parameter.kind in (Kind.OPAQUE, Kind.INT64)


def _mistake(parameter: Parameter, argument: object) -> str | None:
    """Name a mix-up that no driver can notice, because the sizes happen to agree."""
    if isinstance(argument, np.ndarray) and (
        argument.dtype.hasobject or not argument.dtype.isnative
    ):
        return f"it takes numbers in this machine's byte order, not {argument.dtype.str}"
    is_local = parameter.space is AddressSpace.LOCAL
    if isinstance(argument, LocalMemory) != is_local:
        return "it takes LocalMemory" if is_local else "it takes no local memory"
    by_value = parameter.space in (None, AddressSpace.PRIVATE) and parameter.kind not in IMAGES
    if isinstance(argument, DeviceObject) and argument.kind is not Kind.SAMPLER and by_value:
        return "it takes no memory object"
    if isinstance(argument, np.generic | np.ndarray) and parameter.kind is Kind.BUFFER:
        return "it takes a buffer: upload the array first"
    mistaken = _MISTAKEN_SCALARS.get(parameter.kind, "") if parameter.width == 1 else ""
    is_scalar = isinstance(argument, np.generic | np.ndarray) and argument.size == 1
    if is_scalar and (dtype := np.asarray(argument).dtype).kind in mistaken:
        return f"it takes no {dtype}"
    return None
