"""The two sides of a change as a reader wants them: sizes in units, and lists by what differs."""

import re

from gpuconform.device.description import format_bytes
from gpuconform.report.text import clipped
from gpuconform.views.content.document import Cell

_IN_BYTES = re.compile(
    r"(memory|mem|cache|alloc|allocation|constant_buffer|printf_buffer|variable|total|parameter)"
    r"_(size|bytes)|shared_memory_per_|max_pitch",
    re.IGNORECASE,
)
_VERSIONED = re.compile(r"_WITH_VERSION|_ALL_VERSIONS|NUMERIC_VERSION")
_PACKED_VERSION = re.compile(r"(?<!\S)\d+(?=,|$)")
_SEPARATOR = re.compile(r", |;")
_SHORT_LIST = 4
_LONGEST = 600


def sides(name: str, before: str | None, after: str | None) -> list[Cell]:
    if _VERSIONED.search(name):
        before, after = (side and _PACKED_VERSION.sub(_unpacked, side) for side in (before, after))
    return [_side(name, before, after), _side(name, after, before)]


def _side(name: str, text: str | None, other: str | None) -> Cell:
    if not text:
        return Cell("absent" if text is None else "empty", "muted")
    if _IN_BYTES.search(name) and text.isascii() and text.isdigit() and 3 < len(text) < 20:
        return Cell(format_bytes(int(text)), note=f"{int(text):,} bytes")
    ours, theirs = (list(filter(None, _SEPARATOR.split(side or ""))) for side in (text, other))
    own = [item for item in ours if item not in theirs]
    if max(len(ours), len(theirs)) > _SHORT_LIST and len(own) < len(ours) and {*ours} != {*theirs}:
        shared = f"the {len(ours) - len(own):,} that both have"
        if not own:
            return Cell(f"only {shared}", "muted")
        return Cell(clipped(", ".join(own), _LONGEST), note=f"and {shared}")
    return Cell(clipped(", ".join(ours), _LONGEST))


def _unpacked(found: re.Match[str]) -> str:
    """OpenCL's cl_version has 10 bits of major, 10 of minor and 12 of patch."""
    packed = int(found[0])
    return f"{packed >> 22}.{packed >> 12 & 0x3FF}.{packed & 0xFFF}"
