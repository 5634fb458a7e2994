"""What a kernel's parameters are, as far as a driver or a PTX module tells."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, IntFlag, auto
from functools import cached_property

HANDLE_SIZE = struct.calcsize("P")


class AddressSpace(IntEnum):
    """Numbered as ``clGetKernelArgInfo`` answers, since compilers disagree about their own."""

    GLOBAL = 0x119B
    LOCAL = 0x119C
    CONSTANT = 0x119D
    PRIVATE = 0x119E


class Access(IntEnum):
    READ_ONLY = 0x11A0
    WRITE_ONLY = 0x11A1
    READ_WRITE = 0x11A2
    NONE = 0x11A3


class Qualifier(IntFlag):
    NONE = 0
    CONST = 1
    RESTRICT = 2
    VOLATILE = 4
    PIPE = 8


class Kind(Enum):
    """What a parameter holds. Signedness is ignored, and a union is a struct."""

    INVALID = auto()
    """A type that no kernel may take."""
    OPAQUE = auto()
    """A type that is not told, or is hidden behind a typedef."""
    INT8 = auto()
    INT16 = auto()
    INT32 = auto()
    INT64 = auto()
    HALF = auto()
    FLOAT = auto()
    DOUBLE = auto()
    BUFFER = auto()
    IMAGE_2D = auto()
    IMAGE_3D = auto()
    SAMPLER = auto()
    STRUCT = auto()


IMAGES = frozenset({Kind.IMAGE_2D, Kind.IMAGE_3D})
_LANE_SIZES = {
    Kind.INVALID: 0,
    Kind.INT8: 1,
    Kind.INT16: 2,
    Kind.INT32: 4,
    Kind.INT64: 8,
    Kind.HALF: 2,
    Kind.FLOAT: 4,
    Kind.DOUBLE: 8,
    Kind.BUFFER: HANDLE_SIZE,
    Kind.IMAGE_2D: HANDLE_SIZE,
    Kind.IMAGE_3D: HANDLE_SIZE,
    Kind.SAMPLER: 4,
}


@dataclass(frozen=True)
class Parameter:
    """One parameter. ``None`` means that its source does not tell."""

    kind: Kind = Kind.OPAQUE
    space: AddressSpace | None = None
    """PTX tells no space for an integer, which may also be a pointer or a local-memory offset."""
    width: int = 1
    target_size: int | None = None
    """Needed only for structs and opaque types: the kind gives the size of the others."""
    target_alignment: int | None = None
    name: str = ""
    type_name: str = ""
    access: Access = Access.NONE
    qualifiers: Qualifier = Qualifier.NONE

    @property
    def value_size(self) -> int | None:
        """The bytes in one lane."""
        return _LANE_SIZES.get(self.kind, self.target_size)

    @cached_property
    def size(self) -> int | None:
        """The bytes that a value must have. Three lanes occupy four; a sampler is a handle."""
        if self.kind is Kind.SAMPLER:
            return HANDLE_SIZE
        lanes = 4 if self.width == 3 else self.width
        return None if self.value_size is None else self.value_size * lanes

    @property
    def alignment(self) -> int | None:
        return self.target_alignment or (self.size if self.kind in _LANE_SIZES else None)

    def matches(self, other: "Parameter") -> bool:
        return (self.width, self.space, self.kind) == (other.width, other.space, other.kind)

    def __str__(self) -> str:
        return f"{self.type_name or self.kind.name.lower()} {self.name}".strip()


Signature = tuple[Parameter, ...]


def signatures_match(first: Signature, second: Signature) -> bool:
    """Tell whether two kernels agree in every parameter's width, space and kind."""
    return len(first) == len(second) and all(map(Parameter.matches, first, second))


def sized_signature(sizes: Iterable[int | None]) -> Signature:
    """Return the signature of a kernel that tells at most the sizes of its parameters."""
    return tuple(Parameter(target_size=size) for size in sizes)
