"""Following a program object from its source, through builds and binaries, to its kernels."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from gpuconform.recording.link import Caller

_INCLUDE = re.compile(
    rb'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"'
    rb'|^[ \t]*#[ \t]*include[ \t]*("[^"\n]+"|<[^>\n]+>|\w+(?:\([^)\n]*\))?)'
    rb'|^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+("[^"\n]+"|[\w./<>-]+)(?=\s)',
    re.MULTILINE | re.DOTALL,
)
_ONCE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_FOLDER = re.compile(r"""(?:^|\s)-I\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
_MACRO = re.compile(rb"""(?:^|\s)-D\s*(\w+)=("[^"]*"|\S+)""")
_CACHE_BREAKER = re.compile(rb"\s*__constant int pyopencl_defeat_cache_\w+ = 0;")
_BINARY_SIZES = 0x1165


@dataclass(frozen=True)
class Text:
    code: bytes
    is_il: bool = False
    options: str = ""
    constants: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Lineage:
    """What a program object was made from. It has no units if that is unknown."""

    units: tuple[Text, ...] = ()
    link_options: str | None = None
    written: Text | None = None
    """As the program gave it, so that it can be built again with other options."""

    @property
    def identity(self) -> int:
        digest = hashlib.sha256(repr((self.units, self.link_options)).encode()).digest()
        return int.from_bytes(digest[:8])


def with_headers(
    code: bytes,
    folders: Sequence[Path],
    given: Mapping[bytes, bytes],
    macros: dict[bytes, bytes],
    within: tuple[Path, ...] = (),
) -> bytes:
    """Write each header in where it is included, since a runner will not have the files."""

    def written_in(match: re.Match[bytes]) -> bytes:
        if match[2]:  # With two definitions, only the compiler knows which one holds.
            macros[match[2]] = match[3] if macros.get(match[2], match[3]) == match[3] else b"?"
        if not match[1]:
            return match[0]
        header = _header_named(match[1], macros)
        name = Path(os.fsdecode(header))
        beside = [each.parent for each in within[-1:] if not match[1].startswith(b"<")]
        found = ((f / name).resolve() for f in (*beside, *folders) if (f / name).is_file())
        if (path := name if header in given else next(found, None)) is None:
            return match[0]
        if path in within:
            return b""
        text = given[header] if header in given else path.read_bytes()
        text, once = _ONCE.subn(b"", text.removeprefix(b"\xef\xbb\xbf"))
        guard = b"ONCE_" + hashlib.sha256(text).hexdigest()[:16].encode()
        text = with_headers(text, folders, given, macros, (*within, path)) + b"\n"
        return b"#ifndef %b\n#define %b\n%b#endif\n" % (guard, guard, text) if once else text

    return _INCLUDE.sub(written_in, code)


def _header_named(operand: bytes, macros: Mapping[bytes, bytes]) -> bytes:
    """A macro may give the name. One that takes an argument is read as quoting it."""
    if operand[:1] not in b'"<':
        operand = re.sub(rb"\w+\((.*)\)", rb"\1", operand)
        operand = re.sub(rb"\w+", lambda word: macros.get(word[0], word[0]), operand)
    return operand.translate(None, b'"<>\\').strip()


class Programs:
    def __init__(self) -> None:
        self._by_handle: dict[tuple[int, int], Lineage] = {}
        self._by_binary: dict[bytes, Lineage] = {}

    def of(self, caller: Caller, handle: int) -> Lineage:
        return self._by_handle.get((caller.pid, handle), Lineage())

    def follow(self, caller: Caller) -> int:
        """Take in a call that concerns a program, and return the program's identity."""
        if caller.function == "clGetProgramInfo":
            self._note_binaries(caller)
            return 0
        lineage = self._by_handle[caller.pid, caller.result] = self._after(caller)
        return lineage.identity

    def _after(self, caller: Caller) -> Lineage:
        given, old = caller.arguments, self.of(caller, caller.result)
        match caller.function:
            case "clCreateProgramWithSource":
                count = caller.count(1)
                sizes = caller.words(given[3], count) or [0] * count
                parts = map(caller.peek, caller.words(given[2], count), sizes)
                code = b"".join(part.rstrip(b"\0") for part in parts)
                return Lineage(written=Text(_CACHE_BREAKER.sub(b"", code)))
            case "clCreateProgramWithIL":
                return Lineage(written=Text(caller.peek(given[1], given[2]), is_il=True))
            case "clCreateProgramWithBinary":
                binary = caller.peek(*caller.words(given[4], 1), *caller.words(given[3], 1))
                known = self._by_binary.get(hashlib.sha256(binary).digest(), Lineage())
                return replace(known, written=None)
            case "clSetProgramSpecializationConstant" if old.written:
                value = {caller.count(1): caller.peek(given[3], given[2]).hex()}
                return Lineage(
                    written=replace(old.written, constants=old.written.constants | value)
                )
            case "clBuildProgram" | "clCompileProgram" if old.written:
                return Lineage((self._compiled(caller, old.written),), written=old.written)
            case "clLinkProgram":
                inputs = [self.of(caller, h).units for h in caller.words(given[5], caller.count(4))]
                options = caller.peek(given[3]).decode(errors="replace")
                return Lineage(sum(inputs, ()) if all(inputs) else (), options)
            case "clCreateProgramWithBuiltInKernels":
                return Lineage()
        return old

    def _compiled(self, caller: Caller, written: Text) -> Text:
        options = caller.peek(caller.arguments[3]).decode(errors="replace")
        here = Path(psutil.Process(caller.pid).cwd())
        folders = [*(here / "".join(groups) for groups in _FOLDER.findall(options)), here]
        count = caller.count(4) if caller.function == "clCompileProgram" else 0
        handles, names = (caller.words(address, count) for address in caller.arguments[5:7])
        given = {
            caller.peek(name): header.code
            for name, handle in zip(names, handles, strict=False)
            if (header := self.of(caller, handle).written)
        }
        code, macros = written.code, dict(_MACRO.findall(options.encode()))
        code = code if written.is_il else with_headers(code, folders, given, macros)
        return replace(written, code=code, options=_FOLDER.sub("", options).strip())

    def _note_binaries(self, caller: Caller) -> None:
        program = caller.arguments[0]
        sizes = memoryview(caller.query("clGetProgramInfo", program, _BINARY_SIZES)).cast("Q")
        for address, size in zip(caller.words(caller.arguments[3], len(sizes)), sizes, strict=True):
            if address and size and self.of(caller, program).units:
                digest = hashlib.sha256(caller.peek(address, size)).digest()
                self._by_binary[digest] = self.of(caller, program)
