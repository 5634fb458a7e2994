"""Reading cubins, which are ELF files. The driver takes one with no length, and trusts it."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from gpuconform.loader import SpecError

_ELF64 = b"\x7fELF\x02\x01"
_FATBIN = b"\x50\xed\x55\xba"
_FATBIN_HEADER = struct.Struct("<6xHQ")
_HEADER = struct.Struct("<32xQQ6xHHHHH")
_SECTION = struct.Struct("<II16xQQ24x")
_SEGMENT = struct.Struct("<8xQ16xQ16x")
# Sections that take room on the device only: NOBITS, and NVIDIA's global, local and shared.
_NOT_IN_FILE = {8, 0x70000007, 0x70000009, 0x7000000A, 0x70000015}
# The records of a kernel's .nv.info section.
_RECORD = struct.Struct("<BBH")
_HAS_PAYLOAD = 4
_PARAMETER = struct.Struct("<4xH2xI")
_SMALL_PARAMETER, _LARGE_PARAMETER = 0x17, 0x45


class _Section(NamedTuple):
    name_offset: int
    kind: int
    offset: int
    size: int


def require_whole(image: bytes) -> None:
    """Raise ``SpecError`` unless all that the image's headers point to lies inside it."""
    if not image.startswith((_ELF64, _FATBIN)):
        raise SpecError("the cubin is neither a 64-bit ELF file nor a fat binary")
    try:
        extent = _elf_extent(image) if image.startswith(_ELF64) else _fatbin_extent(image)
    except (struct.error, OverflowError):
        raise SpecError(f"the cubin is truncated: {len(image)} bytes lack its headers") from None
    if extent > len(image):
        raise SpecError(f"the cubin is truncated: it needs {extent} bytes and has {len(image)}")


def parameter_sizes(image: bytes, kernel: str) -> tuple[int, ...]:
    """Return the bytes of each of a kernel's parameters, for drivers that cannot be asked."""
    sizes = {}
    for attribute, payload in _records(section_named(image, f".nv.info.{kernel}")):
        if attribute in (_SMALL_PARAMETER, _LARGE_PARAMETER):
            ordinal, bits = _PARAMETER.unpack_from(payload)
            sizes[ordinal] = bits >> 18 if attribute == _SMALL_PARAMETER else bits & 0xFFFF
    return tuple(size for _, size in sorted(sizes.items()))


def _fatbin_extent(image: bytes) -> int:
    return sum(_FATBIN_HEADER.unpack_from(image))


def _elf_extent(image: bytes) -> int:
    start, _, step, count, *_ = _HEADER.unpack_from(image)
    segments = (_SEGMENT.unpack_from(image, start + index * step) for index in range(count))
    sections = (part for part in _sections(image) if part.kind not in _NOT_IN_FILE)
    ends = [*map(sum, segments), *(part.offset + part.size for part in sections)]
    return max(ends, default=0)


def _sections(image: bytes) -> list[_Section]:
    _, start, _, _, step, count, _ = _HEADER.unpack_from(image)
    return [_Section(*_SECTION.unpack_from(image, start + index * step)) for index in range(count)]


def section_named(image: bytes, name: str) -> bytes:
    if image.startswith(_ELF64):
        sections = _sections(image)
        names = sections[_HEADER.unpack_from(image)[-1]].offset
        for section in sections:
            if image.startswith(name.encode() + b"\0", names + section.name_offset):
                return image[section.offset : section.offset + section.size]
    raise SpecError(f"the cubin has no section {name} to tell the kernel's parameters")


def _records(section: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position + _RECORD.size <= len(section):
        form, attribute, length = _RECORD.unpack_from(section, position)
        start = position + _RECORD.size
        position = start + (length if form == _HAS_PAYLOAD else 0)
        yield attribute, section[start:position]
