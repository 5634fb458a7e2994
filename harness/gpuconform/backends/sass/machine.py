"""Running a disassembled kernel whose threads do not meet, one thread after another."""

import re
import struct
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache

from gpuconform.backends.cuda.cubin import section_named
from gpuconform.backends.sass import floats, integers
from gpuconform.backends.sass.decoding import BANK, Effect, Instruction, NotInterpretedError, Thread

PARAMETERS_AT = {80: 0x160, 86: 0x160, 89: 0x160, 90: 0x210, 100: 0x380}
"""The architectures that are known, and where each has a kernel's parameters in constant bank 0."""

_MOST_JUMPS = 10_000
_UNSET = 0xBAD0BAD0
_END = 1 << 40
_SECTION = re.compile(r"^\s*\.section\s+\.text\.(\w+)", re.MULTILINE)
_LINE = re.compile(r"^(?:\s+/\*[0-9a-f]+\*/\s+(.*?)\s*;|(\S+):)", re.MULTILINE)
_TARGET = re.compile(r"(?:(R\d+) )?`\((\S+)\)")
_PARAMETER = re.compile(r"c\[0x0\]\[(0x\w+)\]")
_NAN = re.compile(r"[-+]?[QS]NAN")
_SIZES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "32": 4, "64": 8}
_UNIFORM = "BMSK BREV FLO IADD3 IMAD ISETP LDC LEA LOP3 MOV PLOP3 POPC PRMT SEL SGXT SHF"
"""These have a twin, with a U before its name, on the registers that a warp shares."""


class FaultError(Exception):
    """A kernel left its buffers, or did not end."""


class Memory:
    """Buffers, far from each other, and placed so that their addresses carry into the high word."""

    def __init__(self, buffers: list[memoryview]) -> None:
        self._buffers = buffers
        self.addresses = [(number + 1 << 40) + 2**32 - 256 for number in range(len(buffers))]

    def at(self, address: int, size: int) -> memoryview:
        if 0 <= (number := (address >> 40) - 1) < len(self._buffers) and not address % size:
            offset, buffer = address - self.addresses[number], self._buffers[number]
            if 0 <= offset <= len(buffer) - size:
                return buffer[offset : offset + size]
        raise FaultError(f"it accesses {size} bytes at {address:#x}")


def _load(i: Instruction) -> Effect:
    i.one_of("E")
    type_ = i.one_of(*_SIZES, default="32")
    size, signed = _SIZES[type_], type_[0] == "S"
    write, address = i.writer("W" if size == 8 else "w"), i.reader("a")
    return lambda t: write(
        t, int.from_bytes(t["memory"].at(address(t), size), "little", signed=signed)
    )


def _store(i: Instruction) -> Effect:
    i.one_of("E")
    size = _SIZES[i.one_of(*_SIZES, default="32")]
    address, value = i.reader("a"), i.reader("W" if size == 8 else "w")

    def effect(t: Thread) -> None:
        t["memory"].at(address(t), size)[:] = value(t).to_bytes(8, "little")[:size]

    return effect


def _load_constant(i: Instruction) -> Effect:
    if i.has("128"):
        register, constant = re.fullmatch(r"UR(\d+)", i.take()), _PARAMETER.fullmatch(i.take())
        if not (register and constant):
            raise i.refusal()
        first, start = int(register[1]), int(constant[1], 16)
        return lambda t: t.update({f"UR{first + n}": t[start + 4 * n] for n in range(4)})
    kind = "W" if i.has("64") else "w"
    return i.compute(kind, kind, int)


def _special(i: Instruction) -> Effect:
    write, name = i.writer("W" if i.opcode == "CS2R" else "w"), i.take()
    if name not in ("SRZ", "SR_TID.X"):
        raise i.refusal(name)
    return lambda thread: write(thread, thread[name])


def _jump(i: Instruction) -> Effect:
    """A call leaves the return address to the instructions before it."""
    for modifier in {"CALL": ("REL", "NOINC"), "RET": ("REL", "NODEC")}.get(i.opcode, ()):
        i.one_of(modifier)
    i.has("U")
    holds = i.reader("p") if len(i.operands) > 1 else lambda _: 1
    if not (target := _TARGET.fullmatch(i.take())) or bool(target[1]) != (i.opcode == "RET"):
        raise i.refusal()
    register, label = target.groups()
    return lambda t: None if not holds(t) else t[register] if register else label


def _nothing(i: Instruction) -> Effect:
    """Where a warp's threads come together again makes no difference to a single one."""
    i.one_of("RECONVERGENT", "RELIABLE", default="")
    i.operands.clear()
    return lambda _: None


_RULES: dict[str, Callable[[Instruction], Effect]] = {
    **integers.RULES,
    **floats.RULES,
    **dict.fromkeys(("BRA", "CALL", "RET"), _jump),
    **dict.fromkeys(("BREAK", "BSSY", "BSYNC", "NOP"), _nothing),
    **dict.fromkeys(("CS2R", "S2R"), _special),
    "EXIT": lambda _: lambda _: _END,
    "LDC": _load_constant,
    "LDCU": _load_constant,
    "LDG": _load,
    "R2UR": integers.RULES["MOV"],
    "STG": _store,
}
_RULES |= {f"U{opcode}": _RULES[opcode] for opcode in _UNIFORM.split()}


@lru_cache(maxsize=1 << 15)
def decode(line: str) -> Effect:
    guard, _, text = line.partition(" ") if line[0] == "@" else ("", "", line)
    instruction = Instruction(text.strip())
    if instruction.opcode not in _RULES:
        raise NotInterpretedError(instruction.opcode)
    effect = _RULES[instruction.opcode](instruction)
    instruction.finish()
    if not guard:
        return effect
    holds = instruction.predicate(guard[1:])
    return lambda thread: effect(thread) if holds(thread) else None


class MachineCode:
    """One kernel, with the functions that the compiler added to it."""

    def __init__(self, name: str, disassembly: str, cubin: bytes = b"") -> None:
        self.name = name
        self.lines: list[str] = []
        self._labels: dict[str, int] = {}
        for line, label in _LINE.findall(disassembly):
            if label:
                self._labels[label] = len(self.lines)
            elif _NAN.search(line):
                code = section_named(cubin, f".text.{name}")
                self.lines.append(_with_bits_of_nan(line, code[16 * len(self.lines) :]))
            else:
                self.lines.append(line)
        has_constants = "c[0x2]" in disassembly
        self._constants = section_named(cubin, f".nv.constant2.{name}") if has_constants else b""

    def __str__(self) -> str:
        names = {place: f"{name}: " for name, place in self._labels.items() if place}
        lines = (names.get(n, "") + line for n, line in enumerate(self.lines) if line != "NOP")
        return "".join(f"    {line}\n" for line in lines)

    def run(self, architecture: int, threads: int, buffers: list[memoryview], word: int) -> None:
        """Run a block of a kernel whose parameters are pointers to the buffers, and one word."""
        effects, memory = [decode(line) for line in self.lines], Memory(buffers)
        parameters = struct.pack(f"<{len(buffers)}QI", *memory.addresses, word)
        start: Thread = {"memory": memory, "RZ": 0, "URZ": 0, "SRZ": 0, "PT": 1, "UPT": 1}
        start |= {f"{kind}{number}": 0 for kind in ("P", "UP") for number in range(7)}
        for base, data in ((PARAMETERS_AT[architecture], parameters), (2 * BANK, self._constants)):
            words = enumerate(struct.iter_unpack("<I", data))
            start |= {base + 4 * number: value for number, (value,) in words}
        for index in range(threads):
            self._run_thread(effects, defaultdict(lambda: _UNSET, start | {"SR_TID.X": index}))

    def _run_thread(self, effects: list[Effect], thread: Thread) -> None:
        place = 0
        for _ in range(_MOST_JUMPS):
            for effect in effects[place:]:
                if (target := effect(thread)) is not None:
                    break
            else:
                raise FaultError("it runs past its last instruction")
            if target == _END:
                return
            place = self._labels[target] if isinstance(target, str) else target // 16
        raise FaultError(f"it has not ended after {_MOST_JUMPS:,} jumps")


def _with_bits_of_nan(line: str, encoding: bytes) -> str:
    """The disassembler does not show which NaN a constant is. The encoding's second word does."""
    low, high = struct.unpack_from("<HH", encoding, 4)
    if "HFMA2" not in line:
        return _NAN.sub(hex(high << 16 | low), line)
    return f"{line.rsplit(',', 2)[0]}, {high:#x}, {low:#x}"


def kernels_in(disassembly: str, cubin: bytes) -> dict[str, MachineCode]:
    _, *parts = _SECTION.split(disassembly)
    return {
        name: MachineCode(name, text, cubin)
        for name, text in zip(parts[::2], parts[1::2], strict=True)
    }
