"""What a module's PTX, cubin or fat binary tells about its kernels."""

import re
import struct
from contextlib import suppress

import numpy as np

from gpuconform.backends.cuda import cubin
from gpuconform.errors import GpuconformError
from gpuconform.kernel import ptx_signature
from gpuconform.recording.link import Caller

_ELF, _FATBIN = b"\x7fELF", b"\x50\xed\x55\xba"
_SYMBOL = struct.Struct("<IBxH8xQ")
_VARIABLE_KINDS = (1, 13)
_PTX_VARIABLE = re.compile(r"^\s*(?:\.\w+\s+)?\.(?:global|const)\s[^;=\[]*?([\w$]+)\s*[\[;=]", re.M)
_ATOMIC_OPCODES = [*range(0x18A, 0x18F), *range(0x1A2, 0x1AA)]
"""The low nine bits of ATOM, ATOMS, ATOMG, RED and REDG, since Volta."""
_LEFT_OPEN = re.compile(
    r"\.approx|\.full|\b(atom|red|\w*mma|tex|tld4)\.|activemask|%\w*(clock|timer)"
)
_MAY_FUSE = r"\b(?:{})(?:\.ftz|\.sat)*\.b?f(?:16|32|64)"


def is_ptx(code: bytes) -> bool:
    return not code.startswith((_ELF, _FATBIN))


def peek(caller: Caller, address: int) -> bytes:
    """Read an image that the driver has accepted, and whose length only its headers tell."""
    if is_ptx(start := caller.peek(address, 4)):
        return caller.peek(address)
    if start == _FATBIN:
        return caller.peek(address, cubin._fatbin_extent(caller.peek(address, 16)))
    header = struct.unpack("<32xQQ6xHHHH2x", caller.peek(address, 64))
    tables = header[0] + header[2] * header[3], header[1] + header[4] * header[5]
    image = caller.peek(address, max(tables))
    return caller.peek(address, max(cubin._elf_extent(image), len(image)))


def parameter_sizes(code: bytes, symbol: str) -> list[int] | None:
    with suppress(GpuconformError):
        if not is_ptx(code):
            return list(cubin.parameter_sizes(code, symbol))
        return [each.target_size or 8 for each in ptx_signature(code.decode("latin1"), symbol)]
    return None


def variables(code: bytes) -> list[str]:
    """Name those in global and constant memory, but for C++'s empty objects."""
    if is_ptx(code):
        return _PTX_VARIABLE.findall(code.decode("latin1"))
    if code.startswith(_FATBIN):
        return []
    names = cubin.section_named(code, ".strtab")
    return [
        names[at : names.index(0, at)].decode("latin1")
        for at, kind, section, size in _SYMBOL.iter_unpack(cubin.section_named(code, ".symtab"))
        if kind & 0xF in _VARIABLE_KINDS and section and size > 1
    ]


def is_fixed(code: bytes, symbol: str) -> bool:
    """Tell whether every driver must give the same bits, on one architecture and without races."""
    if is_ptx(code):
        parts = re.split(r"(?=\.(?:entry|func)\b)", re.sub(r"//.*", "", code.decode("latin1")))
        others = re.compile(rf"\.entry\s+(?!{re.escape(symbol)}(?![\w$]))")
        text = "".join(part for part in parts if not others.match(part))
        may_fuse = all(re.search(_MAY_FUSE.format(each), text) for each in ("mul", "add|sub"))
        return not (may_fuse or _LEFT_OPEN.search(text))
    if code.startswith(_FATBIN):
        return False
    # A cubin has been compiled to its end, so that only the order of its atomics is open.
    names = set(cubin.section_named(code, ".shstrtab").decode("latin1").split("\0"))
    functions = {name.removeprefix(".text.") for name in names if name.startswith(".text.")}
    for name in (
        each for each in functions if each == symbol or f".nv.constant0.{each}" not in names
    ):
        words = np.frombuffer(cubin.section_named(code, f".text.{name}"), "<u8")
        if np.isin(words[::2] & 0x1FF, _ATOMIC_OPCODES).any():
            return False
    return True


def plain_name(symbol: str) -> str:
    """Return the last name in a mangled one, such as Numba's, without its tags and types."""
    found, name = re.match(r"_Z(N?)L?", symbol), symbol
    rest = symbol[found.end() :] if found else ""
    while found and (length := re.match(r"\d+", rest)):
        end = length.end() + int(length[0])
        name, rest = rest[length.end() : end], rest[end:] * bool(found[1])
    return name
